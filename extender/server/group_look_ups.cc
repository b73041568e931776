#include "extender/server/group_look_ups.h"

#include <fmt/format.h>

#include "codec/adapters/leader_worker_set.h"
#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/owners.h"
#include "extender/writes/bodies.h"
#include "extender/writes/pod_changer.h"
#include "model/text/error.h"

namespace orslot {
namespace {

// Of a group's pods, some may be on their way out while the rest run.
constexpr int kPodsListed = 16;

// Empty if there is no such object.
std::optional<Document> Get(KubeApi& api, const CallOptions& options, const std::string& path) {
  HttpResponse read = CallAndLog(api, {"GET", path}, options);
  if (read.ok()) return Document::ParseJson(std::move(read.body));
  if (read.status == 404) return std::nullopt;
  throw InputError("orslot could not look up its group: try again");
}

}  // namespace

int64_t IncarnationOfLeader(KubeApi& api, const CallOptions& options, Value worker,
                            const std::string& ns) {
  const ObjectRef owner = RefTo(ControllerOf(worker));
  if (owner.kind != "StatefulSet") return 0;
  const std::optional<Document> set = Get(api, options, PathOfController(owner, ns));
  if (set && IsLive(set->root(), owner.uid)) {
    // The StatefulSet has its leader's name.
    const std::optional<Document> leader = Get(api, options, PathOf(PodRef{ns, owner.name}));
    if (leader && IsLive(leader->root(), ControllerOf(set->root())["uid"].text()))
      return StoredIncarnationOf(leader->root());
  }
  throw InputError("its leader has gone, and the next one gets workers of its own");
}

int RunningSizeOf(KubeApi& api, const CallOptions& options, Value workload, const std::string& ns) {
  std::vector<std::string> labels;
  for (const Value label : workload["spec"]["template"]["metadata"]["labels"])
    labels.push_back(fmt::format("{}={}", label.key(), label.text()));
  const std::optional<Document> pods =
      Get(api, options,
          fmt::format("/api/v1/namespaces/{}/pods?limit={}&labelSelector={}&fieldSelector={}",
                      UrlEscape(ns), kPodsListed, UrlEscape(fmt::to_string(fmt::join(labels, ","))),
                      UrlEscape("spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed")));
  for (const Value pod : pods ? pods->root()["items"] : Value()) {
    const Value size = AnnotationsOf(pod)[annotation::kWorkerCount];
    if (size && !pod["metadata"]["deletionTimestamp"])
      return static_cast<int>(size.AsInteger(1, kMaxWorkers));
  }
  return 0;
}

}  // namespace orslot
