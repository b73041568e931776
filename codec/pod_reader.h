// Reads pods, and workloads' pod templates, with orslot's annotations on them.

#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include <map>
#include "codec/adapters/adapter.h"
#include "model/pod/pod.h"
#include "model/text/document.h"
#include "policies/config.h"

namespace orslot {

// Remembers the requests that it has parsed, so each thread needs its own.
class PodReader {
 public:
  explicit PodReader(PodOptions options) : options_(std::move(options)) {}

  // A pod that exists. What is wrong in orslot's annotations goes into Pod::problem, since the pod
  // holds its resources all the same. Throws InputError only if it is no pod.
  Pod Read(Value pod);

  // A pod that is being created in `ns`, as its user wrote it: if it is a copy of a pod that has a
  // shape, the shape is taken out again. Throws InputError for anything wrong.
  Pod ReadNew(Value pod, const std::string& ns);

  // As ReadNew, for a Pod, or for one pod of a Job, CronJob, Deployment, ReplicaSet or StatefulSet.
  // Also refuses a workload that can never have all its workers at once.
  // `replicas` stands in for its own.
  Pod ReadWorkload(Value object, const std::string& ns, std::optional<int> replicas = {});

 private:
  enum class Stage { kTemplate, kSuspendedTemplate, kNew, kStored };

  Pod ReadAlone(Value object, const std::string& ns, Stage stage);
  Pod ReadPending(const OwnedPod& owned, Pod pod, Stage stage);
  std::shared_ptr<const GroupMember> ReadMember(const OwnedPod& owned, const Pod& pod);
  std::shared_ptr<const Pod> ReadAsWaiting(const OwnedPod& owned, const Pod& pod);
  std::shared_ptr<const TopOwner> ReadWorkloadName(const OwnedPod& owned, const Pod& pod);
  std::shared_ptr<const Labels> ReadUsageLabels(Value all);
  void Tolerate(Stage stage, PodRequirements& requirements) const;
  std::shared_ptr<const Request> RequestOf(Value annotations, std::string& source);

  PodOptions options_;
  std::unordered_map<std::string, std::shared_ptr<const Request>> requests_;
  size_t remembered_bytes_ = 0;
  std::map<Labels, std::shared_ptr<const Labels>> usage_labels_;
  std::shared_ptr<const TopOwner> last_name_;
};

// As PodRequirements::source.
std::string SourceOf(Value annotations);

// Whether it has an or_slot, under either name.
bool HasShapes(Value pod);
// Whether a pod's annotations ask for orslot.
bool IsAnnotated(Value pod);
// The same, or it is in a PodGroup and names our scheduler.
bool AsksForUs(Value pod, const PodOptions& options);
// The pod template of a workload, or the object itself if it has none.
Value TemplateOf(Value object);

}  // namespace orslot
