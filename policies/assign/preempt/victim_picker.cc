#include "policies/assign/preempt/victim_picker.h"

#include <algorithm>
#include <queue>

#include "model/match/fit.h"
#include "policies/assign/preempt/ties.h"

namespace orslot {
namespace {

// Makes fewer victims the better, where they would lose nothing or cost nothing.
constexpr double kLeastWork = 1e-9;

// The resource of which the largest share is missing.
Resources::Entry Scarcest(const Demand& demand, const Room& room) {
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
  const double price = std::max(RateToDouble(booking.meter.rate), kLeastWork) *
                       (booking.fits_by_size ? kWeightIfItFitsBySize : 1);
  const Duration to_stop = booking.disruption.started ? booking.disruption.grace : Duration(0);
  return {booking.priority, booking.disruption.returns ? 0 : 1, to_stop > kLongGrace,
          price * (Seconds(booking.Unsaved(now) + to_stop) + kLeastWork)};
}

Loss& Loss::operator+=(const Loss& other) {
  priority = std::max(priority, other.priority);
  pods += other.pods;
  slow |= other.slow;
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
  SearchQuery by_itself = batch.query;
  by_itself.minds_neighbours = false;  // Those depend on the members before it.
  Checks checks(all_gone_, by_itself);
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

// Among pods that are tied to others, it tries both: only those that can go alone, and all with
// their ties.
std::optional<VictimPicker::Choice> VictimPicker::Choose(const Batch& batch,
                                                         const Candidate& candidate, NodeId node,
                                                         size_t members_left) {
  if (candidate.demand.one_per_node && !what_if_.AssumedOn(node).empty()) return std::nullopt;
  std::vector<const Booking*> in_the_way = InTheWay(batch, node);
  // Those come first, since they take others of the rest along.
  const auto rest = std::stable_partition(in_the_way.begin(), in_the_way.end(),
                                          [](const Booking* it) { return HasDependents(*it); });
  const bool has_parts =
      rest != in_the_way.begin() ||
      std::any_of(rest, in_the_way.end(), [&](const Booking* it) { return SurplusLeft(*it) > 0; });

  std::optional<Choice> best = ChooseAmong(
      OccupantsOf(in_the_way, /*in_parts=*/false, members_left), batch, candidate, node);
  if (!has_parts) return best;
  std::ranges::stable_sort(in_the_way, {},
                           [&](const Booking* it) { return Loss::Of(*it, cluster_.now()); });
  std::optional<Choice> parts =
      ChooseAmong(OccupantsOf(in_the_way, /*in_parts=*/true, members_left), batch, candidate, node);
  return std::move(parts && (!best || parts->loss <= best->loss) ? parts : best);
}

// Those that may be evicted and have not been: on the node, and those elsewhere whose
// anti-affinity reaches that far.
std::vector<const Booking*> VictimPicker::InTheWay(const Batch& batch, NodeId node) const {
  std::vector<const Booking*> found = evictable_[node];
  if (const Neighbours* neighbours = batch.checks.neighbours()) {
    std::set<const Booking*> seen;  // Several rules may count one.
    std::ranges::copy_if(
        neighbours->InTheWayOf(node), std::back_inserter(found), [&](const Booking* it) {
          return std::ranges::count(evictable_[it->node], it) > 0 && seen.insert(it).second;
        });
  }
  std::erase_if(found, [&](const Booking* it) { return what_if_.IsEvicted(*it); });
  return found;
}

std::vector<VictimPicker::Occupant> VictimPicker::OccupantsOf(
    std::span<const Booking* const> in_the_way, bool in_parts, size_t members_left) {
  std::vector<Occupant> occupants;
  std::vector<const Booking*> left(in_the_way.rbegin(), in_the_way.rend());
  std::map<const Gang*, int> spared;
  while (!left.empty()) {
    const Booking& booking = *left.back();
    const int surplus = in_parts ? SurplusLeft(booking) : 0;
    Occupant occupant{surplus > 0 ? Victim{&booking} : VictimOf(booking)};
    const bool can_go = !in_parts || (!HasDependents(booking) &&
                                      (surplus == 0 || spared[booking.gang]++ < surplus));
    if (!can_go || !allowances_.Allow(occupant.victim)) {
      left.pop_back();
      continue;
    }
    // A group's other nodes may serve the members that are still to be assigned.
    occupant.loss = Per(LossOf(occupant.victim),
                        static_cast<Amount>(std::min(occupant.victim.size(), members_left)));
    for (const Booking* member : occupant.victim) {
      if (std::erase(left, member) > 0) occupant.here.push_back(member);
    }
    occupants.push_back(std::move(occupant));
  }
  return occupants;
}

// As kube-scheduler does: takes all away, and puts back as many as fit, the dearest first. That is
// tried by what each would lose in all, and by what it would lose for its size.
std::optional<VictimPicker::Choice> VictimPicker::ChooseAmong(std::vector<Occupant> occupants,
                                                              const Batch& batch,
                                                              const Candidate& candidate,
                                                              NodeId node) {
  cluster_.clock().CountSteps(std::ssize(occupants) * kStepsPerNode * kStepsPerNode);
  const std::string resource = Scarcest(candidate.demand, what_if_.room(node)).name;
  const auto size_of = [&](const Occupant& occupant) {
    Amount size = 0;
    for (const Booking* it : occupant.here)
      size += it->node == node ? it->footprint.total[resource] : 0;
    return size;
  };
  const auto fits = [&] { return batch.checks.FitsBeside(candidate, node); };

  std::optional<Choice> best;
  const auto put_back_by = [&](auto dearness) {
    std::ranges::stable_sort(occupants, std::greater(), dearness);
    Choice choice{{}, node};
    Victim going;
    Victim vacated;
    for (const Occupant& occupant : occupants) {
      for (const Booking* booking : occupant.here) what_if_.Vacate(*booking);
    }
    const bool serves = fits();
    for (const Occupant& occupant : occupants) {
      if (serves && what_if_.RestoreIf(occupant.here, node, fits)) continue;
      choice.loss += occupant.loss;
      choice.victims.push_back(occupant.victim);
      std::ranges::copy(occupant.victim, std::back_inserter(going));
      std::ranges::copy(occupant.here, std::back_inserter(vacated));
    }
    for (const Booking* booking : vacated) what_if_.Restore(*booking);
    if (serves && allowances_.Allow(going) && (!best || choice.loss < best->loss))
      best = std::move(choice);
    return serves;
  };
  if (!put_back_by([](const Occupant& it) { return it.loss; })) return std::nullopt;
  put_back_by([&](const Occupant& it) { return Per(it.loss, size_of(it)); });
  if (best) return best;
  put_back_by([&](const Occupant& it) {
    return std::pair(!it.here[0]->tenant->pdbs().empty(), -size_of(it));
  });
  return best;
}

int VictimPicker::SurplusLeft(const Booking& booking) const {
  return booking.leaving()
             ? 0
             : SurplusOf(booking, [&](const Booking& it) { return what_if_.IsEvicted(it); });
}

// A team at its limit has room only in place of its own pods, wherever those are.
bool VictimPicker::KeepToTeamQuota() {
  if (IsWithinTeamQuota()) return true;
  const Team& team = request_.tenant().team();
  // A reservation that lacks cover gets none from a borrower's end.
  const bool lacks_cover = request_.roles[0].query.scope && request_.roles[0].query.scope->reserved;
  std::multimap<std::pair<bool, Loss>, const Booking*> relatives;
  for (const std::vector<const Booking*>& bookings : evictable_) {
    for (const Booking* booking : bookings) {
      if (!BearsOnTeamQuota(cluster_, *booking, team)) continue;
      const bool helps_less =
          lacks_cover && cluster_.guarantees().StandingOf(*booking).guarantor == nullptr;
      relatives.emplace(std::pair(helps_less, Loss::Of(*booking, cluster_.now())), booking);
    }
  }
  return std::ranges::any_of(relatives, [&](const auto& relative) {
    if (what_if_.IsEvicted(*relative.second)) return false;
    const bool alone = SurplusLeft(*relative.second) > 0 && !HasDependents(*relative.second);
    Victim victim = alone ? Victim{relative.second} : VictimOf(*relative.second);
    if (!allowances_.Allow(victim)) return false;
    Take(std::move(victim));
    return IsWithinTeamQuota();
  });
}

bool VictimPicker::IsWithinTeamQuota() const {
  const SearchQuery& query = request_.roles[0].query;
  Transaction refunded(cluster_);
  if (!HasTeamQuota(refunded, query)) return true;
  const Team& team = request_.tenant().team();
  for (const Victim& victim : victims_) {
    cluster_.clock().CountSteps(std::ssize(victim) * kStepsPerNode);
    if (!BearsOnTeamQuota(cluster_, *victim[0], team) || !what_if_.IsEvicted(*victim[0])) continue;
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
  const auto minds_it = [&](const Batch& batch) {
    const Neighbours* neighbours = batch.checks.neighbours();
    return neighbours != nullptr &&
           std::ranges::any_of(victim, [&](const Booking* it) { return neighbours->Minds(*it); });
  };
  const bool is_minded = std::ranges::any_of(batches_, minds_it);
  for (size_t index = 0; is_minded && index < what_if_.assumptions().size(); ++index) {
    displaced.emplace(index, what_if_.assumptions()[index]);
  }
  for (const auto& [index, assignment] : displaced) what_if_.Lift(index);
  const auto fits_again = [&](const auto& entry) {
    const auto fits_on = [&](NodeId node) { return TryAssign(entry.first, node); };
    return fits_on(entry.second.node) ||
           (!request_.pod_rules && std::ranges::any_of(cleared_, fits_on));
  };
  const bool is_relative = BearsOnTeamQuota(cluster_, *victim[0], request_.tenant().team());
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

// Earlier victims that are tied to it become a part of it, so that none is reprieved alone.
void VictimPicker::Take(Victim victim) {
  const auto is_taken = [&](const Booking* it) { return what_if_.IsEvicted(*it); };
  for (auto part = victims_.begin();
       part != victims_.end() && std::ranges::any_of(victim, is_taken);) {
    if (std::ranges::find_first_of(*part, victim) == part->end()) {
      ++part;
      continue;
    }
    allowances_.Take(*part, -1);
    for (const Booking* member : *part) {
      what_if_.Restore(*member);
      if (std::ranges::count(victim, member) == 0) victim.push_back(member);
    }
    part = victims_.erase(part);
  }
  allowances_.Take(victim);
  for (const Booking* member : victim) {
    what_if_.Vacate(*member);
    cleared_.insert(member->node);
  }
  victims_.push_back(std::move(victim));
}

// One that is on its way out anyway takes nobody along.
VictimPicker::Victim VictimPicker::VictimOf(const Booking& booking) const {
  if (booking.leaving()) return {&booking};
  Victim members = TiedTo(cluster_, booking);
  std::erase_if(members, [](const Booking* member) { return member->leaving(); });
  return members;
}

Loss VictimPicker::LossOf(const Victim& victim) const {
  Loss loss;
  for (const Booking* member : victim) loss += Loss::Of(*member, cluster_.now());
  return loss;
}

}  // namespace orslot
