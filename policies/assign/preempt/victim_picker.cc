#include "policies/assign/preempt/victim_picker.h"

#include <algorithm>
#include <queue>

#include "model/match/fit.h"

namespace orslot {
namespace {

// Makes fewer victims the better, where they would lose nothing or cost nothing.
constexpr double kLeastWork = 1e-9;

// The resource of which the largest share is missing.
const Resources::Entry& Scarcest(const Demand& demand, const Room& room) {
  return *std::ranges::max_element(demand.total, {}, [&](const Resources::Entry& need) {
    return 1 - static_cast<double>(room.free[need.name] + 1) / static_cast<double>(need.amount + 1);
  });
}

Loss Per(Loss loss, Amount amount) {
  loss.work /= static_cast<double>(std::max<Amount>(amount, 1));
  return loss;
}

bool AreAlike(const Assignment& a, const Assignment& b) {
  return a.prepared == b.prepared && a.applied == b.applied;
}

}  // namespace

Loss Loss::Of(const Booking& booking, Time now) {
  if (booking.leaving()) {
    const Disruption& disruption = booking.disruption;
    const bool lingers =
        !booking.doomed && !disruption.marked && disruption.gone_by > now + kLongGrace;
    return {lingers ? INT32_MAX : INT32_MIN};
  }
  const double price = std::max(RateToDouble(booking.meter.rate), kLeastWork);
  return {booking.priority, booking.disruption.returns ? 0 : 1,
          price * (Seconds(booking.Unsaved(now)) + kLeastWork)};
}

Loss& Loss::operator+=(const Loss& other) {
  priority = std::max(priority, other.priority);
  pods += other.pods;
  work += other.work;
  return *this;
}

std::optional<WorkloadPlan> VictimPicker::Pick(const WorkloadPlan& plan, bool anywhere) {
  std::span<const Assignment> left = plan.assignments;
  for (const Role& role : request_.roles) {
    const size_t count = request_.chooses_size() ? left.size() : role.count;
    for (std::span<const Assignment> own = left.first(count); !own.empty();) {
      size_t alike = 1;
      while (anywhere && alike < own.size() && AreAlike(own[0], own[alike])) ++alike;
      if (!AssignAll(own.first(alike), Open(request_.QueryOf(role), own[0], anywhere)))
        return std::nullopt;
      own = own.subspan(alike);
    }
    left = left.subspan(count);
  }
  if (!KeepToTeamQuota()) return std::nullopt;

  // One that was taken for a later assignment may have made an earlier one needless.
  std::ranges::stable_sort(victims_, std::greater(), [&](const Victim& it) { return LossOf(it); });
  WorkloadPlan picked{.cost = plan.cost, .scope = plan.scope};
  for (const Victim& victim : victims_) {
    if (!Reprieve(victim)) std::ranges::copy(victim, std::back_inserter(picked.victims));
  }
  picked.assignments = what_if_.assumptions();
  return picked;
}

// With `anywhere`, to all nodes that give the same shape as `like` at no higher a price, in the
// same zone or rack.
const VictimPicker::Batch& VictimPicker::Open(SearchQuery query, const Assignment& like,
                                              bool anywhere) {
  query.prepared = like.prepared;
  query.within = std::max(query.within, request_.spec.within);
  query.beside = like.node;
  Batch& batch = batches_.emplace_back(what_if_, std::move(query));
  Checks checks(all_gone_, batch.query);
  const Candidate& candidate = *like.candidate;
  const Rate rate = cluster_.RateOf(candidate.demand.total, like.node);
  std::map<const NodeKind*, bool> serves;
  for (const NodeId node : anywhere ? graph_.ids() : std::span(&like.node, 1)) {
    const NodeKind& kind = graph_.kind(node);
    const auto [known, is_new] = serves.try_emplace(&kind);
    if (is_new) {
      known->second = checks.OnKind(candidate, node) == FitFailure::kNone &&
                      like.prepared->Apply(candidate, kind.supply) == like.applied &&
                      cluster_.RateOf(candidate.demand.total, node) <= rate &&
                      cluster_.guarantees().AreAlike(node, like.node);
    }
    if (known->second && checks.OnPlace(candidate, node) == FitFailure::kNone)
      batch.nodes.push_back(node);
  }
  return batch;
}

bool VictimPicker::AssignAll(std::span<const Assignment> alike, const Batch& batch) {
  const Candidate& candidate = *alike[0].candidate;
  const Demand& demand = candidate.demand;
  const std::vector<NodeId>& open = batch.nodes;
  using Bid = std::pair<Loss, NodeId>;
  std::priority_queue<Bid, std::vector<Bid>, std::greater<>> bids;
  for (const NodeId node : open) {
    if (!evictable_[node].empty() || graph_.room(node).free.Covers(demand.total)) {
      bids.emplace(Estimate(demand, node), node);
    }
  }
  for (size_t i = 0; i < alike.size(); ++i) {
    std::optional<Choice> best;
    std::map<NodeId, Loss> weighed;
    while (!bids.empty() &&
           (!best || (bids.top().first < best->loss && weighed.size() < kMostNodesWeighed))) {
      const NodeId node = bids.top().second;
      bids.pop();
      std::optional<Choice> choice = Choose(batch, candidate, node, alike.size() - i);
      if (!choice) continue;
      weighed[node] = choice->loss;
      if (!best || choice->loss < best->loss) best = std::move(choice);
    }
    if (!best) return false;

    std::set<NodeId> changed = {best->node};
    for (Victim& victim : best->victims) {
      for (const Booking* member : victim) changed.insert(member->node);
      Take(std::move(victim));
    }
    what_if_.Assume(alike[i]);
    batch_of_.push_back(&batch);
    what_if_.Lift(batch_of_.size() - 1);
    if (!TryAssign(batch_of_.size() - 1, best->node)) return false;
    for (const NodeId node : changed) {
      if (std::ranges::binary_search(open, node)) weighed[node] = Estimate(demand, node);
    }
    for (const auto& [node, loss] : weighed) bids.emplace(loss, node);
  }
  return true;
}

// By one resource alone, and without the rest of any group. Mostly at or below what Choose finds.
Loss VictimPicker::Estimate(const Demand& demand, NodeId node) const {
  cluster_.clock().CountSteps(std::ssize(evictable_[node]) * kStepsPerNode);
  const Room& room = what_if_.room(node);
  const auto& [resource, need] = Scarcest(demand, room);
  std::vector<std::pair<Loss, Amount>> offers;
  for (const Booking* booking : evictable_[node]) {
    const Amount amount = booking->footprint.total[resource];
    if (amount == 0 || what_if_.IsEvicted(*booking)) continue;
    offers.emplace_back(Per(Loss::Of(*booking, cluster_.now()), amount), amount);
  }
  std::ranges::sort(offers);
  Loss loss;
  Amount missing = need - room.free[resource];
  for (auto offer = offers.begin(); offer != offers.end() && missing > 0; ++offer) {
    auto [part, amount] = *offer;
    part.work *= static_cast<double>(amount);
    loss += part;
    missing -= amount;
  }
  return loss;
}

// As kube-scheduler does: takes all away, and puts back as many as fit, the dearest first. That is
// tried by what each would lose in all, and by what it would lose for its size.
std::optional<VictimPicker::Choice> VictimPicker::Choose(const Batch& batch,
                                                         const Candidate& candidate, NodeId node,
                                                         size_t members_left) {
  const Demand& demand = candidate.demand;
  if (demand.one_per_node && !what_if_.AssumedOn(node).empty()) return std::nullopt;
  struct Occupant {
    Victim victim;
    Victim here;  // The part of it that is on this node.
    Loss loss;
    Amount size = 0;
    bool protected_by_budget = false;
  };
  const std::string resource = Scarcest(demand, what_if_.room(node)).name;
  std::vector<Occupant> occupants;
  std::vector<const Booking*> all;
  for (const Booking* booking : evictable_[node]) {
    if (what_if_.IsEvicted(*booking) || std::ranges::count(all, booking) > 0) continue;
    Occupant occupant{VictimOf(*booking)};
    if (!allowances_.Allow(occupant.victim)) continue;
    // A group's other nodes may serve the members that are still to be assigned.
    occupant.loss = Per(LossOf(occupant.victim),
                        static_cast<Amount>(std::min(occupant.victim.size(), members_left)));
    for (const Booking* member : occupant.victim) {
      if (member->node != node) continue;
      occupant.size += member->footprint.total[resource];
      occupant.here.push_back(member);
      all.push_back(member);
    }
    occupant.protected_by_budget = !booking->tenant->pdbs().empty();
    occupants.push_back(std::move(occupant));
  }
  cluster_.clock().CountSteps(std::ssize(occupants) * kStepsPerNode * kStepsPerNode);

  const auto fits = [&] { return batch.checks.FitsBeside(candidate, node); };
  std::optional<Choice> best;
  const auto put_back_by = [&](auto dearness) {
    std::ranges::stable_sort(occupants, std::greater(), dearness);
    Choice choice{{}, node};
    Victim going;
    for (const Booking* booking : all) what_if_.Vacate(*booking);
    const bool serves = fits();
    for (const Occupant& occupant : occupants) {
      if (serves && what_if_.RestoreIf(occupant.here, fits)) continue;
      choice.loss += occupant.loss;
      choice.victims.push_back(occupant.victim);
      std::ranges::copy(occupant.victim, std::back_inserter(going));
    }
    for (const Booking* booking : going) {
      if (booking->node == node) what_if_.Restore(*booking);
    }
    if (serves && allowances_.Allow(going) && (!best || choice.loss < best->loss))
      best = std::move(choice);
    return serves;
  };
  if (!put_back_by([](const Occupant& it) { return it.loss; })) return std::nullopt;
  put_back_by([](const Occupant& it) { return Per(it.loss, it.size); });
  if (!best)
    put_back_by([](const Occupant& it) { return std::pair(it.protected_by_budget, -it.size); });
  return best;
}

// A team at its limit has room only in place of its own pods, wherever those are.
bool VictimPicker::KeepToTeamQuota() {
  if (IsWithinTeamQuota()) return true;
  const Team& root = request_.tenant().team().root();
  std::multimap<Loss, const Booking*> relatives;
  for (const std::vector<const Booking*>& bookings : evictable_) {
    for (const Booking* booking : bookings) {
      if (booking->team().IsWithin(root))
        relatives.emplace(Loss::Of(*booking, cluster_.now()), booking);
    }
  }
  return std::ranges::any_of(relatives, [&](const auto& relative) {
    if (what_if_.IsEvicted(*relative.second)) return false;
    Victim victim = VictimOf(*relative.second);
    if (!allowances_.Allow(victim)) return false;
    Take(std::move(victim));
    return IsWithinTeamQuota();
  });
}

bool VictimPicker::IsWithinTeamQuota() const {
  const SearchQuery& query = request_.roles[0].query;
  Transaction refunded(cluster_);
  if (!HasTeamQuota(refunded, query)) return true;
  const Team& root = request_.tenant().team().root();
  for (const Victim& victim : victims_) {
    cluster_.clock().CountSteps(std::ssize(victim) * kStepsPerNode);
    if (!victim[0]->team().IsWithin(root) || !what_if_.IsEvicted(*victim[0])) continue;
    for (const Booking* member : victim) refunded.Refund(*member);
  }
  return JudgeTeamQuota(refunded, query, what_if_.assumptions()).failure == FitFailure::kNone;
}

// Leaves it running if the assignments on its nodes fit there still, or where other victims make
// room.
bool VictimPicker::Reprieve(const Victim& victim) {
  std::map<size_t, Assignment> displaced;
  for (const Booking* member : victim) {
    what_if_.Restore(*member);
    for (const size_t index : what_if_.AssumedOn(member->node))
      displaced.emplace(index, what_if_.assumptions()[index]);
  }
  for (const auto& [index, assignment] : displaced) what_if_.Lift(index);
  const auto fits_again = [&](const auto& entry) {
    const auto fits_on = [&](NodeId node) { return TryAssign(entry.first, node); };
    return fits_on(entry.second.node) || std::ranges::any_of(cleared_, fits_on);
  };
  const bool is_relative = victim[0]->team().IsWithin(request_.tenant().team().root());
  if (std::ranges::all_of(displaced, fits_again) &&
      ((displaced.empty() && !is_relative) || IsWithinTeamQuota())) {
    return true;
  }
  for (auto& [index, was] : displaced) what_if_.Put(index, was.node, std::move(was.footprint));
  for (const Booking* member : victim) what_if_.Vacate(*member);
  return false;
}

// For an assumption that has been lifted.
bool VictimPicker::TryAssign(size_t index, NodeId node) {
  const Batch& batch = *batch_of_[index];
  const Candidate& candidate = *what_if_.assumptions()[index].candidate;
  if (!std::ranges::binary_search(batch.nodes, node) || !batch.checks.FitsBeside(candidate, node) ||
      (candidate.demand.one_per_node && !what_if_.AssumedOn(node).empty())) {
    return false;
  }
  std::optional<Footprint> footprint = Place(candidate.demand, what_if_.room(node));
  if (footprint) what_if_.Put(index, node, std::move(*footprint));
  return footprint.has_value();
}

void VictimPicker::Take(Victim victim) {
  allowances_.Take(victim);
  for (const Booking* member : victim) {
    what_if_.Vacate(*member);
    cleared_.insert(member->node);
  }
  victims_.push_back(std::move(victim));
}

// One that is on its way out anyway takes nobody along.
VictimPicker::Victim VictimPicker::VictimOf(const Booking& booking) {
  if (booking.leaving()) return {&booking};
  Victim members = booking.workload();
  std::erase_if(members, [](const Booking* member) { return member->leaving(); });
  return members;
}

Loss VictimPicker::LossOf(const Victim& victim) const {
  Loss loss;
  for (const Booking* member : victim) loss += Loss::Of(*member, cluster_.now());
  return loss;
}

}  // namespace orslot
