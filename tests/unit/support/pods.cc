#include "tests/unit/support/pods.h"

#include "codec/fields.h"
#include "extender/kube/page.h"
#include "extender/server/thread_reader.h"
#include "model/text/json.h"
#include "tests/unit/support/fake_api_server.h"

namespace orslot {
namespace {

Document Parse(const std::string& object) {
  return object.starts_with("{\"") ? Document::ParseJson(object) : Document::Parse(object);
}

}  // namespace

NodeSpec NodeWith(std::string name, int cores, int gpus, int shared_gpus) {
  return {.name = std::move(name),
          .allocatable = {{"cpu", cores * kUnit}, {"pods", 6 * kUnit}, {kGpu, gpus * kUnit}},
          .shared_gpus = shared_gpus};
}

std::string PodTemplate::ToJson() const {
  JsonObject notes = JsonObject::Of(annotations);
  notes.Add("orslot.io/or_slot", request);
  if (workers > 0) {
    notes.Add("orslot.io/workers", std::to_string(workers)).Add("orslot.io/group", group);
  }
  if (!job.empty()) notes.Add("batch.kubernetes.io/job-completion-index", std::to_string(index));
  const bool of_job = owner == Owner::kJob;
  JsonObject metadata{{of_job ? "generateName" : "name", of_job ? name + "-" : name},
                      {"namespace", ns},
                      {"annotations", notes}};
  if (!labels.empty()) metadata.Add("labels", JsonObject::Of(labels));
  if (of_job) metadata.Add("finalizers", JsonArray{"batch.kubernetes.io/job-tracking"});
  if (owner != Owner::kNone) {
    metadata.Add("ownerReferences",
                 JsonArray{JsonObject{{"apiVersion", of_job ? "batch/v1" : "apps/v1"},
                                      {"kind", of_job ? "Job" : "StatefulSet"},
                                      {"name", owner_name()},
                                      {"uid", owner_name()},
                                      {"controller", true}}});
  }
  const JsonObject plain{{"priority", priority},
                         {"containers", JsonArray{JsonObject{{"name", "main"}, {"image", "own"}}}}};
  const std::string merged =
      spec == "{}" ? plain.text() : ApplyMergePatch(plain.text(), Json(Parse(spec).root()).text());
  return JsonObject{{"metadata", metadata}, {"spec", Json::Raw(merged)}}.text();
}

std::string PodTemplate::OwnerPath() const {
  if (owner == Owner::kNone) return "";
  return owner == Owner::kJob ? "/apis/batch/v1/namespaces/" + ns + "/jobs/" + owner_name()
                              : "/apis/apps/v1/namespaces/" + ns + "/statefulsets/" + name;
}

std::string PodTemplate::OwnerJson() const {
  return JsonObject{{"metadata", JsonObject{{"uid", owner_name()}}}}.text();
}

Pod ReadPod(const std::string& object) {
  return ThreadPodReader({kGpu}).Read(ParseApiJson(object).root());
}

Pod ReadNewPod(const std::string& object) {
  const Document pod = Parse(object);
  return ThreadPodReader({kGpu}).ReadNew(pod.root(), ReadNamespace(pod.root()));
}

}  // namespace orslot
