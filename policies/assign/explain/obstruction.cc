#include "policies/assign/explain/obstruction.h"

#include <fmt/format.h>
#include <array>

#include "model/match/knapsack.h"
#include "policies/assign/place/checks.h"
#include "policies/tuning.h"

namespace orslot {

namespace {

// The cause is the first without which, and without those before it, the workload would fit.
enum Cause : uint8_t {
  kNoCause,
  kMinRunTime,
  kBudget,
  kForeign,
  kNonPreemptible,
  kUnavailable,
  kCauses
};

// kCauses for a pod that has a right to its room.
Cause CauseIn(const ClusterState& cluster, const Booking& booking, const Team& team) {
  if (booking.daemon || booking.ticket ||
      cluster.guarantees().StandingOf(booking).guarantor != nullptr)
    return kCauses;
  const Disruption& pod = booking.disruption;
  if (booking.leaving()) return booking.written_off ? kUnavailable : kNoCause;
  if (!pod.ours) return kForeign;
  if (!pod.preemptible) return &booking.team() == &team ? kCauses : kNonPreemptible;
  if (booking.budgets().first != nullptr) return kBudget;
  return booking.since + cluster.config().min_run_time > cluster.now() ? kMinRunTime : kNoCause;
}

std::string WordsFor(Cause cause, const std::string& node) {
  constexpr std::array<std::string_view, kCauses> kWords = {
      "",
      "borrowers have not run for minRunTime",
      "a PodDisruptionBudget protects borrowers",
      "pods that orslot did not bind, such as another scheduler's, hold its room",
      "pods that are not preemptible hold its room",
      "nodes are cordoned, not ready or unreachable"};
  return cause == kNoCause ? "" : fmt::format("{}, as on {}", kWords[cause], node);
}

// How many members would fit without each cause. It goes by amounts alone.
struct Census {
  std::array<int64_t, kCauses> members{};
  std::array<std::string, kCauses> example;  // A node on which that cause makes a difference.

  void Add(const ClusterState& cluster, const Team& team, const Candidate& candidate, NodeId node) {
    const Graph& graph = cluster.graph();
    std::array<Resources, kCauses + 1> held;
    for (const NodeUsage* usage : graph.node(node).usages) {
      held[CauseIn(cluster, ClusterState::BookingOf(usage), team)] += usage->footprint.total;
    }
    Resources free = graph.room(node).free;
    int64_t before = 0;
    for (int cause = kNoCause; cause < kCauses; ++cause) {
      free += held[cause];
      const bool serves = (*candidate.suitability)[node] == Suits::kNow || cause == kUnavailable;
      const int64_t fit = serves ? TimesCovered(candidate.demand.total, free, kMaxWorkers) : 0;
      members[cause] += fit;
      if (std::exchange(before, fit) < fit && example[cause].empty())
        example[cause] = graph.node(node).spec.name;
    }
  }
};

}  // namespace

Task<std::string> FindObstruction(ClusterState& cluster, WorkloadRequest request) {
  const Graph& graph = cluster.graph();
  const Role& role = *std::ranges::max_element(request.roles, {}, &Role::count);
  const TeamPtr team = request.tenant().shared_team();
  if (!team->bounded || !role.query.mutability.may_evict) co_return "";

  std::pair<Cause, std::string> least(kCauses, "");
  bool is_owed = false;
  for (const CandidatePtr& candidate : role.query.prepared->candidates()) {
    if ((candidate->mix.shapes & ~role.query.mutability.allowed) != 0) continue;
    Resources whole;
    for (const auto& [name, amount] : candidate->demand.total) whole.Set(name, amount * role.count);
    const auto is_guaranteed_on = [&](NodeId node) {
      const Use use{node, &whole, role.query.tier()};
      const Team* guarantor = team.get();
      while (guarantor != nullptr &&
             !cluster.guarantees().Covers(*guarantor, {&use, 1}, Guarantees::Basis::kAllInUse))
        guarantor = guarantor->parent.get();
      return guarantor != nullptr;
    };
    Census census;
    std::map<const NodeKind*, bool> guaranteed;
    const std::vector<NodeId> nodes = graph.ids();  // They may change in a pause.
    for (const NodeId node : nodes) {
      cluster.clock().CountSteps(kStepsPerNode);
      if ((*candidate->suitability)[node] < Suits::kOnceRecovered) continue;
      const auto [known, is_new] = guaranteed.try_emplace(&graph.kind(node));
      if (is_new) known->second = is_guaranteed_on(node);
      if (!known->second) continue;
      is_owed = true;
      census.Add(cluster, *team, *candidate, node);
      cluster.clock().CountSteps(std::ssize(graph.node(node).usages) * kStepsPerCheck);
      if (census.members[kNoCause] >= role.count) co_return "";
      co_yield kPause;
    }
    const auto cause =
        Cause(std::ranges::lower_bound(census.members, role.count) - census.members.begin());
    if (cause < least.first) least = {cause, WordsFor(cause, census.example[cause])};
  }
  if (least.first != kCauses || !is_owed) co_return least.second;
  const bool lacks_nodes = !cluster.guarantees().pools().Overcommitment(*team).empty();
  co_return lacks_nodes ? "the nodes have less than the teams are guaranteed" : "";
}

}  // namespace orslot
