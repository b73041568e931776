#include "policies/assign/preempt/ties.h"

#include <algorithm>
#include <set>

namespace orslot {
namespace {

// Kubernetes keeps all above this for its two system classes.
constexpr int32_t kHighestUserPriority = 1'000'000'000;

auto OwnedBy(const Booking& booking) {
  const auto& owned = booking.tenant->owned();
  if (owned.empty()) return std::pair(owned.end(), owned.end());
  return owned.equal_range(
      Owner{.uid = booking.tenant->name() + "/" + std::string(booking.uid)}.uid_hash());
}

}  // namespace

bool HasDependents(const Booking& booking) {
  const auto [first, end] = OwnedBy(booking);
  return first != end || booking.sharers.is_set();
}

std::vector<const Booking*> TiedTo(const ClusterState& cluster, const Booking& booking) {
  std::vector<const Booking*> tied = booking.workload();
  const auto has_dependents = [](const Booking* it) { return HasDependents(*it); };
  if (std::ranges::none_of(tied, has_dependents)) return tied;

  std::set<const Booking*> known(tied.begin(), tied.end());
  const auto add = [&](const Booking& dependent) {
    if (known.contains(&dependent)) return;
    for (const Booking* member : dependent.workload()) {
      if (known.insert(member).second) tied.push_back(member);
    }
  };
  for (size_t next = 0; next < tied.size();) {
    const Booking& one = *tied[next++];
    for (auto [owned, end] = OwnedBy(one); owned != end; ++owned) add(*owned->second);
    const std::vector<const NodeUsage*>& beside = cluster.graph().node(one.node).usages;
    for (const std::string& uid : *one.sharers) {
      const auto sharer = std::ranges::find(
          beside, uid, [](const NodeUsage* it) { return ClusterState::BookingOf(it).uid; });
      if (sharer == beside.end()) return {};
      add(ClusterState::BookingOf(*sharer));
    }
  }
  return tied;
}

int SurplusOf(const Booking& booking, const std::function<bool(const Booking&)>& gone) {
  if (booking.gang == nullptr || booking.disruption.workers == 0 ||
      std::ssize(booking.gang->members) <= booking.disruption.workers)
    return 0;
  int running = 0;
  int needed = 0;
  for (const Booking* member : booking.gang->members) {
    running += member->ticket || member->leaving() || (gone && gone(*member)) ? 0 : 1;
    needed = std::max(needed, member->disruption.workers);
  }
  return std::max(running - needed, 0);
}

bool IsVital(const ClusterState& cluster, const Booking& booking) {
  const std::string& ns = booking.tenant->name();
  return booking.priority > kHighestUserPriority || ns == "kube-system" ||
         ns == cluster.config().own_namespace;
}

}  // namespace orslot
