#include "policies/assign/sieve.h"

#include <algorithm>

#include "policies/assign/place/search.h"

namespace orslot {
namespace {

using Recurs = FailureTraits::Recurs;

template <typename... Values>
void Stir(size_t& hash, const Values&... values) {
  ((hash = (hash ^ hash >> 29 ^ std::hash<Values>()(values)) * 0x9e3779b97f4a7c15 + 1), ...);
}

// Only such a demand fits wherever a larger one does.
bool IsPlain(const Demand& demand) {
  return demand.parts.empty() && demand.fractions.empty() && !demand.whole_node &&
         !demand.one_per_node && demand.total[demand.gpu_resource] % kUnit == 0;
}

size_t FamilyOf(const Candidate& candidate, const SearchQuery& query, Checks& checks,
                const Graph& graph) {
  const PodRequirements& pod = query.prepared->requirements();
  const Tier tier = query.tier();
  size_t family = 0;
  Stir(family, candidate.suitability.get(), candidate.mix.duration.has_value(),
       candidate.duration.has_value(), query.in_group, query.prepared->complete(),
       tier.non_preemptible, tier.priority, tier.service, pod.advisory, pod.priority_class,
       pod.deadline.has_value(), pod.checkpoints);
  for (const Suitabilities::Ptr& volume : query.prepared->volumes()) Stir(family, volume.get());
  for (const auto& [name, amount] : *pod.may_claim) Stir(family, name, amount);
  const Resources counted = query.Counted().requests;
  for (const auto& [name, amount] : candidate.demand.total) {
    Stir(family, name, amount > 0, counted[name] > 0, pod.claimed[name] > 0);
  }
  for (const auto& [supply, kinds] : graph.supplies()) {
    const FitFailure failure = checks.OnSupply(candidate, supply);
    Stir(family, failure == FitFailure::kUndeliverable || failure == FitFailure::kOutOfReach);
  }
  return family;
}

// Raises the floor to those of the candidate's `amounts` that the failure is due to. Returns false
// if no larger request is sure to fail too.
bool Blame(FitFailure failure, const Checks& checks, const SearchQuery& query,
           const Candidate& candidate, std::span<const Amount> amounts,
           std::vector<Amount>& floor) {
  const Recurs recurs = TraitsOf(failure).recurs;
  const Resources& total = candidate.demand.total;
  const std::string& breached = checks.breach().resource;
  size_t i = 0;
  for (const auto& [name, amount] : total) {
    if (recurs == Recurs::kByAmounts || recurs == Recurs::kByAll ||
        (recurs == Recurs::kByBreach && name == breached)) {
      floor[i] = amounts[i];
    }
    ++i;
  }
  if (recurs == Recurs::kByAll) floor[i] = amounts[i];
  if (recurs == Recurs::kByDuration || recurs == Recurs::kByAll) floor[i + 1] = amounts[i + 1];
  // A ResourceQuota counts limits too, and only what a pod does not have already.
  const bool counts_otherwise =
      failure == FitFailure::kQuota &&
      (!IsExtended(breached) || !total.Has(breached) || query.Counted().requests[breached] > 0);
  return recurs != Recurs::kUnknown && !counts_otherwise && !candidate.demand.exclusive() &&
         query.within == GroupSpec::Within::kCluster;
}

}  // namespace

void Needs::LowerTo(const Needs& other) {
  unsifted |= other.unsifted;
  barred |= other.barred;
  const Amount* theirs = other.amounts.data();
  for (auto need = other.each.begin(); need != other.each.end() && !unsifted; ++need) {
    size_t at = 0;
    auto same = each.begin();
    for (; same != each.end() && same->family != need->family; ++same) at += same->size;
    if (same == each.end()) {
      each.push_back(*need);
      amounts.insert(amounts.end(), theirs, theirs + need->size);
    }
    for (uint32_t i = 0; i < need->size; ++i)
      amounts[at + i] = std::min(amounts[at + i], *theirs++);
    unsifted = each.size() > kMostFamiliesSummed;
  }
}

int32_t PreemptsBelow(const WorkloadRequest& request) {
  const PodRequirements& first = request.roles[0].query.prepared->requirements();
  return first.may_preempt ? first.priority : INT32_MIN;
}

Needs NeedsOf(ClusterState& cluster, const WorkloadRequest& request, ShapeSet shapes) {
  Needs needs{.preempts_below = PreemptsBelow(request),
              .unsifted = request.roles.size() > kMostRolesSifted};
  if (needs.unsifted) return needs;
  const Transaction what_if(cluster);
  size_t group = 0;
  Stir(group, request.spec.mix, request.spec.within, request.spec.sizing, request.near);
  for (uint32_t role = 0; role < request.roles.size(); ++role) {
    const SearchQuery query = request.QueryOf(request.roles[role]);
    const PreparedRequest& prepared = *query.prepared;
    Search search(what_if, query);
    for (const CandidatePtr& candidate : search.candidates()) {
      if ((candidate->mix.shapes & ~(query.mutability.allowed & shapes)) != 0) continue;
      const Demand& demand = candidate->demand;
      // Where the mixes are too many to list, each has one slot of some shape at least.
      const int slots = prepared.complete() ? 1 : candidate->slots;
      for (const auto& [name, amount] : demand.total) needs.amounts.push_back(amount / slots);
      needs.amounts.push_back(candidate->mix.duration.value_or(Duration(0)).count());
      needs.amounts.push_back(query.DurationOf(*candidate).value_or(Duration(0)).count());
      needs.amounts.push_back(request.roles[role].count);
      const size_t family = FamilyOf(*candidate, query, search.checks(), cluster.graph());
      needs.each.push_back(
          {family, candidate, role, static_cast<uint32_t>(demand.total.size() + 3), query.tier()});
      const bool is_plain = IsPlain(demand) && prepared.request().formations.empty() &&
                            prepared.request().max_slots == 1;
      Stir(group, role, family, is_plain ? nullptr : &prepared);
    }
    // Roles that have one request take one shape, if the group does not mix.
    if (request.roles.size() > 1 && !request.spec.mix) Stir(group, &prepared);
  }
  if (request.is_group()) needs.group_family = group;
  return needs;
}

Sieve::Sieve(ClusterState& cluster, std::shared_ptr<const Tenant> tenant,
             std::span<const NodeId> gains, Aim aim)
    : cluster_(cluster), tenant_(std::move(tenant)), gains_(gains), aim_(aim) {}

void Sieve::SetLine(Line line) {
  line_ = 1;
  Stir(line_, line.batch, line.user);
}

// A group that did not fit still does not, unless some member could use what has been gained.
bool Sieve::MayStart(Needs& needs, const std::function<WorkloadRequest()>& request) {
  if (!needs.barred && gains_.empty()) return false;
  if (needs.unsifted) return true;
  if (const Floor* floor =
          needs.group_family != 0 ? FloorUnder(needs.group_family, needs.amounts, true) : nullptr) {
    needs.barred |= floor->barred;
    return false;
  }
  bool barred = false;
  std::span<const Amount> left = needs.amounts;
  for (const Need& need : needs.each) {
    const std::span<const Amount> amounts = left.first(need.size);
    left = left.subspan(need.size);
    if (const Floor* floor = FloorUnder(need.family, amounts, needs.barred)) {
      barred |= floor->barred;
      continue;
    }
    const std::optional<Floor> floor = Ask(request(), need, amounts, needs.barred);
    if (!floor) return true;
    barred |= floor->barred;
    if (floor->recurs) Keep(need.family, *floor);
  }
  if (has_last_word()) needs.barred = barred;
  return false;
}

bool Sieve::RulesOut(const Needs& least) {
  if (!least.barred && gains_.empty()) return true;
  std::span<const Amount> left = least.amounts;
  return !least.unsifted && std::ranges::all_of(least.each, [&](const Need& need) {
    const Floor* floor = FloorUnder(need.family, left.first(need.size), least.barred);
    left = left.subspan(need.size);
    return floor != nullptr && !(floor->barred && has_last_word());
  });
}

bool Sieve::MayBeGuaranteed(const Needs& needs) {
  const Amount* amounts = needs.amounts.data();
  for (const Need& need : needs.each) {
    Family& family = FamilyNamed(need.family);
    if (std::exchange(family.uncovered_as_of, cluster_.version()) != cluster_.version()) {
      family.uncovered.clear();
      for (const auto& [name, amount] : need.candidate->demand.total) {
        family.uncovered.push_back(
            cluster_.guarantees().Uncovered(tenant_->team(), name, need.tier));
      }
    }
    for (size_t i = 0; i < family.uncovered.size(); ++i) {
      if (amounts[i] > 0 && amounts[i] <= family.uncovered[i]) return true;
    }
    amounts += need.size;
  }
  return needs.unsifted;
}

void Sieve::NoteRefusal(const Needs& needs, const WorkloadRequest& request,
                        const WorkloadPlan& plan) {
  const bool is_confined = !request.placed.empty() || !request.near.empty() ||
                           request.roles[0].query.within != GroupSpec::Within::kCluster;
  if (needs.group_family == 0 || is_confined || !plan.exact || plan.met_unknown_failure ||
      plan.over_quota || plan.retry.by_choice) {
    return;
  }
  Keep(needs.group_family, {.least = {needs.amounts.begin(), needs.amounts.end()},
                            .everywhere = true,
                            .barred = plan.retry.tenant_loosens,
                            .in_line = true});
}

void Sieve::Keep(size_t family, Floor floor) {
  has_floors_in_line_ |= floor.in_line;
  families_[floor.in_line ? family + line_ : family].floors.push_back(std::move(floor));
}

inline const Sieve::Floor* Sieve::FloorUnder(size_t family, std::span<const Amount> amounts,
                                             bool everywhere) {
  const auto find_among = [&](const std::vector<Floor>& floors) -> const Floor* {
    // A later floor is lower in something, and so is the likelier to hold.
    for (auto floor = floors.rbegin(); floor != floors.rend(); ++floor) {
      bool holds = (floor->everywhere || !everywhere) && floor->least.size() == amounts.size();
      for (size_t i = 0; holds && i < amounts.size(); ++i) holds = floor->least[i] <= amounts[i];
      if (holds) return &*floor;
    }
    return nullptr;
  };
  const Floor* const for_all = find_among(FamilyNamed(family).floors);
  return for_all != nullptr || !has_floors_in_line_
             ? for_all
             : find_among(FamilyNamed(family + line_).floors);
}

std::optional<Sieve::Floor> Sieve::Ask(const WorkloadRequest& request, const Need& need,
                                       std::span<const Amount> amounts, bool everywhere) {
  Floor floor{std::vector<Amount>(amounts.size()), everywhere};
  const Candidate& candidate = *need.candidate;
  SearchQuery query = request.QueryOf(request.roles[need.role]);
  query.yielding = aim_ == Aim::kYielding;
  query.minds_neighbours = false;  // The pods of one class may differ in their labels.
  if (aim_ != Aim::kGuarantee) {
    return FindsNode(query, candidate, amounts, floor) ? std::nullopt
                                                       : std::optional(std::move(floor));
  }
  for (TeamPtr team = tenant_->shared_team(); team; team = team->parent) {
    query.scope = GuaranteeScope{team};
    if (!team->guarantees.empty() && FindsNode(query, candidate, amounts, floor))
      return std::nullopt;
  }
  return floor;
}

bool Sieve::FindsNode(const SearchQuery& query, const Candidate& candidate,
                      std::span<const Amount> amounts, Floor& floor) {
  const Graph& graph = cluster_.graph();
  const std::span<const NodeId> nodes = floor.everywhere ? graph.ids() : gains_;
  cluster_.clock().CountSteps(kStepsPerPod + std::ssize(nodes) * kStepsPerNode);
  const bool listed = query.prepared->complete();
  const Suitability& suits =
      listed ? *candidate.suitability : query.prepared->suitability(candidate.mix.first_shape);
  Resources need;
  for (const Amount* amount = amounts.data(); const auto& [name, whole] : candidate.demand.total)
    need.Set(name, *amount++);
  const Graph::Glance glance = graph.GlanceAt(need);
  const Transaction what_if(cluster_);
  Checks checks(what_if, query);
  const auto fails = [&](FitFailure failure) {
    if (failure == FitFailure::kNone) return false;
    floor.recurs &= Blame(failure, checks, query, candidate, amounts, floor.least);
    floor.in_line |= TraitsOf(failure).by_place_in_line;
    return true;
  };

  Graph::Glance lacked;
  std::unordered_map<const NodeKind*, bool> barred_kinds;
  for (const NodeId node : nodes) {
    if (suits[node] != Suits::kNow) continue;
    if (!graph.MayHaveRoom(node, glance)) {
      graph.MayHaveRoom(node, {0, glance.gpus}) ? lacked.cores = glance.cores
                                                : lacked.gpus = glance.gpus;
      continue;
    }
    const auto kind = barred_kinds.find(&graph.kind(node));
    if (kind != barred_kinds.end() && kind->second) continue;
    const Room& room = graph.room(node);
    const auto scarce =
        std::ranges::find_if(need, [&](const auto& it) { return room.free[it.name] < it.amount; });
    if (scarce != need.end()) {
      floor.least[std::distance(need.begin(), scarce)] = (*scarce).amount;
    } else if (!listed) {
      return true;
    } else if (!fails(checks.OnPlace(candidate, node)) &&
               (kind != barred_kinds.end() ||
                !(barred_kinds[&graph.kind(node)] = fails(checks.OnKind(candidate, node))))) {
      if (Fits(candidate.demand, room)) return true;
      floor.recurs = false;  // By its sockets or its cards.
    }
  }
  for (Amount* least = floor.least.data(); const auto& [name, amount] : need) {
    if (name == kCpu) *least = std::max(*least, lacked.cores);
    if (name == graph.options().gpu_resource) *least = std::max(*least, lacked.gpus);
    ++least;
  }
  floor.barred |= checks.retry().tenant_loosens;
  affordable_at_ = std::min(affordable_at_, checks.retry().at);
  return false;
}

}  // namespace orslot
