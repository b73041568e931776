#include "cli/queue/selector.h"

#include <fmt/format.h>

#include "codec/fields.h"
#include "codec/groups.h"
#include "codec/top_owner.h"
#include "model/text/error.h"

namespace orslot {

Selected::Selected(LiveCluster& cluster, const std::string& selector) : all_(selector.empty()) {
  if (all_) return;
  const auto path = [&](std::string_view version, std::string_view resource) {
    return fmt::format("{}{}/{}?labelSelector={}", version,
                       cluster.ns().empty() ? "" : "/namespaces/" + UrlEscape(cluster.ns()),
                       resource, UrlEscape(selector));
  };
  const auto add_pod = [&](Value pod) {
    const OwnedPod owned = Owned(pod, ReadNamespace(pod));
    const TopOwner top_owner = TopOwnerOf(owned);
    whole_.emplace(owned.ns, TopOwner{"Pod", ReadName(pod)});
    in_part_.emplace(owned.ns, NameOfWorkload(top_owner, GroupNameOf(pod, ReadPodGroup(owned))));
    if (top_owner.kind != "Pod" || !pod["spec"]["nodeName"]) subjects_.insert(top_owner);
  };
  WithContext("--selector", [&] {
    cluster.List(path("/api/v1", "pods") +
                     "&fieldSelector=" + UrlEscape("status.phase!=Succeeded,status.phase!=Failed"),
                 "list pods" + cluster.Where(), add_pod);
  });
  cluster.ListIfAllowed(path("/apis/batch/v1", "jobs"), [&](Value job) {
    const auto has = [&](std::string_view type) {
      return FindEntry(job["status"]["conditions"], "type", type)["status"].text() == "True";
    };
    if (has("Complete") || has("Failed")) return;
    // The entries of a list have no kind.
    const TopOwner name = TopOwnerOf(
        {.pod = job["spec"]["template"], .controller = {.kind = "Job", .name = ReadName(job)}});
    whole_.emplace(ReadNamespace(job), name);
    subjects_.insert(name);
  });
}

bool Selected::Has(const std::string& ns, const TopOwner& name, const std::string& pod,
                   size_t pods) const {
  return all_ || whole_.contains({ns, name}) || whole_.contains({ns, {"Pod", pod}}) ||
         (pods > 1 && in_part_.contains({ns, name}));
}

}  // namespace orslot
