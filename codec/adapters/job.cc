// A Job's group is the pods that it runs at once. Its status counts those that have succeeded, also
// once they have been deleted.

#include <algorithm>

#include "codec/adapters/registry.h"
#include "codec/fields.h"

namespace orslot {
namespace {

constexpr std::string_view kJobs = "jobs.batch";

std::optional<FoundGroup> FindJob(const OwnedPod& member) {
  if (member.owner.kind != Owner::Kind::kJob) return std::nullopt;
  return FoundGroup::Declared(KeyOfOwner(member.owner.uid), {kJobs, member.controller});
}

std::optional<Declared> ReadJob(Value job) {
  if (!HasRequest(job["spec"]["template"])) return std::nullopt;
  return Declared{KeyOfOwner(ReadNamespace(job) + "/" + job["metadata"]["uid"].str()),
                  {.stages = {std::max(PodsOfJob(job["spec"]), 1)},
                   .succeeded = ReadPodCount(job["status"]["succeeded"], 0),
                   .replicas = PodsOfJob(job["spec"]) > 0 && !HasStopped(job) ? 1 : 0}};
}

}  // namespace

int PodsOfJob(Value spec) {
  return std::min(ReadPodCount(spec["parallelism"], 1),
                  ReadPodCount(spec["completions"], kMaxWorkers));
}

Adapter JobAdapter() { return {kJobs, {"/apis/batch/v1/jobs"}, FindJob, ReadJob}; }

}  // namespace orslot
