#include "cli/match/request_file.h"

#include <algorithm>
#include <vector>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/pod_reader.h"
#include "model/text/error.h"
#include "model/text/json.h"
#include "model/text/text.h"
#include "policies/selection/selection.h"

namespace orslot {
namespace {

bool IsObject(Value value) { return value["kind"] || value["metadata"] || value["spec"]; }

void CollectWorkloads(Value object, std::vector<Value>& workloads) {
  if (!object.is_map()) object.Fail("expected a Kubernetes object");
  for (const Value item : object.ExpectMap()["items"]) CollectWorkloads(item, workloads);
  if (object["kind"].text() == "Pod" || TemplateOf(object)["spec"]["containers"]) {
    workloads.push_back(object);
  }
}

Pod PodAround(const std::string& value, const PodOptions& options, const std::string& ns) {
  // Read here first, so that errors name the file's lines and no annotation.
  const Request request = ParseRequest(value, {options.gpu_resource});
  WithContext("select", [&] { SelectionNamed(request.select); });
  JsonObject annotations{{annotation::kOrSlot, value}};
  JsonObject metadata;
  if (request.chooses_size) {
    annotations.Add("batch.kubernetes.io/job-completion-index", "0");
    metadata.Add(
        "ownerReferences",
        JsonArray{JsonObject{{"apiVersion", "batch/v1"}, {"kind", "Job"}, {"controller", true}}});
  } else if (request.nodes > 1) {
    annotations.Add(annotation::kWorkers, std::to_string(request.nodes));
    annotations.Add(annotation::kGroup, "jobspec");
  }
  const JsonObject pod{
      {"metadata", metadata.Add("annotations", annotations)},
      {"spec", JsonObject{{"containers", JsonArray{JsonObject{{"name", "main"}}}}}}};
  return PodReader(options).ReadNew(Document::ParseJson(pod.text()).root(), ns);
}

}  // namespace

Pod ParseRequestFile(std::string_view text, const PodOptions& options, const Cluster& cluster,
                     const std::string& default_ns) {
  const std::vector<Document> documents = Document::ParseAll(text);
  if (std::ranges::none_of(documents, IsObject, &Document::root)) {
    return PodAround(ToUtf8(text), options, default_ns);
  }
  std::vector<Value> workloads;
  for (const Document& document : documents) CollectWorkloads(document.root(), workloads);
  if (workloads.empty()) throw InputError("it has no pod, and no workload with a pod template");
  if (workloads.size() > 1) workloads[1].Fail("a second pod or workload begins; give only one");
  const std::string ns =
      workloads[0]["metadata"]["namespace"] ? ReadNamespace(workloads[0]) : default_ns;
  const ShapeProfile* const profile = cluster.profiles.For(TemplateOf(workloads[0]), [&] {
    const auto known = cluster.namespace_labels.find(ns);
    return known != cluster.namespace_labels.end() ? known->second : Labels();
  });
  if (profile == nullptr) return PodReader(options).ReadWorkload(workloads[0], ns);
  return PodReader(options).ReadWorkload(WithProfile(workloads[0], *profile).root(), ns);
}

}  // namespace orslot
