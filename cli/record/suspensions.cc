#include "cli/record/suspensions.h"

#include <algorithm>

#include "codec/fields.h"

namespace orslot {
namespace {

size_t CountOf(Value count) {
  return count ? static_cast<size_t>(count.AsInteger(0, INT32_MAX)) : 1;
}

Time CreationOf(Value object, Time now) {
  return ReadTime(object["metadata"]["creationTimestamp"]).value_or(now);
}

}  // namespace

void Suspensions::SetJob(Value job, Time now) {
  const std::string uid = job["metadata"]["uid"].str();
  const Value condition = FindEntry(job["status"]["conditions"], "type", "Suspended");
  const bool waits = job["spec"]["suspend"].text() == "true";
  if (!waits && !condition && !waits_.contains(uid)) return;
  // The condition follows the spec a moment later.
  const bool agrees = condition["status"].text() == (waits ? "True" : "False");
  Follow(uid, CreationOf(job, now), waits,
         agrees ? ReadTime(condition["lastTransitionTime"]) : std::nullopt,
         CountOf(job["spec"]["parallelism"]), now);
}

void Suspensions::SetWorkload(Value workload, Time now) {
  const Value admitted = FindEntry(workload["status"]["conditions"], "type", "Admitted");
  size_t pods = 0;
  for (const Value set : workload["spec"]["podSets"]) pods += CountOf(set["count"]);
  for (const Value owner : workload["metadata"]["ownerReferences"]) {
    if (owner["kind"].text() == "Job" || owner["kind"].text() == "Pod") continue;
    Follow(owner["uid"].str(), CreationOf(workload, now), admitted["status"].text() != "True",
           ReadTime(admitted["lastTransitionTime"]), pods, now);
  }
}

void Suspensions::Follow(const std::string& uid, Time created, bool waits,
                         std::optional<Time> changed, size_t pods, Time now) {
  std::vector<Wait>& all = waits_[uid];
  const Time at = changed.value_or(std::chrono::floor<std::chrono::seconds>(now));
  if (all.empty()) {
    all.push_back({created});
  } else if (waits && all.back().to != kNever) {
    all.push_back({at});
  }
  if (!waits && all.back().to == kNever) all.back() = {all.back().from, at, pods};
}

const Suspensions::Wait* Suspensions::Before(const std::string& owner_uid, Time created) const {
  const auto all = waits_.find(owner_uid);
  if (all == waits_.end()) return nullptr;
  // Its end may have been heard of after the first pod was made, so only its beginning is compared.
  const auto after = std::ranges::upper_bound(all->second, created, {}, &Wait::from);
  return after != all->second.begin() && std::prev(after)->to != kNever ? &*std::prev(after)
                                                                        : nullptr;
}

}  // namespace orslot
