#include "policies/state/teams/guarantees.h"

#include <algorithm>

#include "policies/tuning.h"

namespace orslot {

namespace {

Team& Ancestor(Team& team, const Team& which) {
  return &team == &which ? team : Ancestor(*team.parent, which);
}

const void* KeyOf(const Booking& booking) {
  return booking.gang != nullptr ? static_cast<const void*>(booking.gang) : &booking;
}

// Most pods of a cluster hold nothing that is guaranteed, and so can never be covered.
bool NeedsStanding(const Booking& booking) {
  if (!booking.team().bounded || booking.leaving()) return false;
  const auto is_held = [&](const QuotaRule& rule) { return booking.held()[rule.resource] > 0; };
  for (const Team* team = &booking.team(); team != nullptr; team = team->parent.get()) {
    if (std::ranges::any_of(team->guarantees, is_held)) return true;
  }
  return booking.gang != nullptr;
}

int PrecedenceOf(const Standing& standing) {
  return standing.at_home ? 2 : (standing.guarantor != nullptr ? 1 : 0);
}

// Each use counts under its leading rule.
std::map<const QuotaRule*, std::map<NodeId, Amount>> AmountsByRule(const Team& guarantor,
                                                                   std::span<const Use> uses,
                                                                   const Graph& graph) {
  std::map<const QuotaRule*, std::map<NodeId, Amount>> by_rule;
  for (const Use& use : uses) {
    const auto [rule, amount] = LeadingRule(guarantor.guarantees, use, graph);
    if (rule != nullptr) by_rule[rule][use.node] += amount;
  }
  return by_rule;
}

}  // namespace

void Guarantees::Reset(Time now) {
  selectors_.Reset(teams_);
  pools_.Reset(teams_, now);
  parents_.clear();
  for (const auto& [name, team] : teams_.by_name()) {
    if (team->parent) parents_[&team->root()].emplace(team->parent->name(), team->parent.get());
  }
  homes_.Clear();
  crowding_.Clear();
  holdings_.clear();
  arrivals_.clear();
  aspiring_.clear();
  protected_.clear();
  anchors_.clear();
  reserved_.clear();
  changed_roots_.clear();
}

void Guarantees::Add(Booking& booking) {
  const Standing before = std::exchange(booking.standing, {});
  booking.fits_by_size = false;
  CountUse(booking, 1);
  if (!NeedsStanding(booking)) return;
  const auto [entry, is_new] = holdings_.try_emplace(KeyOf(booking));
  Holding& holding = entry->second;
  if (is_new) holding = {booking.tenant->shared_team().get(), {.serial = ++last_serial_}};
  Unsettle(holding);
  holding.precedence = std::max(holding.precedence, PrecedenceOf(before));
  holding.members.push_back(&booking);
}

void Guarantees::Remove(Booking& booking) {
  if (NeedsStanding(booking)) {
    Holding& holding = holdings_.at(KeyOf(booking));
    const Standing before = holding.standing;
    Unsettle(holding);
    booking.standing = before;  // For Add, should it come back.
    std::erase(holding.members, &booking);
    if (holding.members.empty()) {
      arrivals_.erase(holding.rank.serial);
      holdings_.erase(KeyOf(booking));
    }
  }
  CountUse(booking, -1);
}

void Guarantees::CoverArrivals() {
  if (arrivals_.empty()) return;
  std::map<std::pair<int, Rank>, Holding*> in_order;
  for (const auto& [serial, holding] : std::exchange(arrivals_, {})) {
    Rerank(*holding);
    FileBySize(*holding);
    in_order.emplace(std::pair(-std::exchange(holding->precedence, 0), holding->rank), holding);
  }
  for (const auto& [order, holding] : in_order) Promote(*holding);
}

void Guarantees::Settle() {
  CoverArrivals();
  while (!changed_roots_.empty()) Review(*changed_roots_.extract(changed_roots_.begin()).value());
}

Guarantees::Memory Guarantees::MemoryOf(const Booking& booking) const {
  const Team& guarantor = *booking.standing.guarantor;
  if (!booking.standing.at_home) return {guarantor.name()};
  const QuotaRule* rule = LeadingRule(guarantor.guarantees, UseOf(booking), graph_).first;
  return {guarantor.name(), rule != nullptr ? homes_.SizeOf(*rule, booking.node) : 0};
}

void Guarantees::Recall(const Memories& memories) {
  std::map<uint64_t, Holding*> by_serial;
  for (auto& [key, holding] : holdings_) {
    Demote(holding);
    by_serial[holding.rank.serial] = &holding;
  }
  for (const auto& [serial, holding] : by_serial) {
    Standing& standing = holding->standing;
    const auto known = memories.find(holding->members[0]->uid);
    const TeamPtr team = known != memories.end() ? teams_.Find(known->second.guarantor) : nullptr;
    if (team && holding->team->IsWithin(*team)) {
      standing.guarantor = team.get();
      CountCover(*holding, 1);
      if (known->second.home_size) MoveIn(*holding, memories);
    }
    for (Booking* member : holding->members) member->standing = standing;
    File(*holding, standing.guarantor != holding->team || !standing.at_home);
    changed_roots_.insert(&holding->team->root());  // Tickets and pods may have gone meanwhile.
  }
}

// A group ranks as the foremost of its members.
void Guarantees::Rerank(Holding& holding) {
  Rank& rank = holding.rank = {{.priority = INT32_MIN}, kNever, kNever, {}, holding.rank.serial};
  for (const Booking* member : holding.members) {
    rank.tier = std::max(rank.tier, UseOf(*member).tier);
    rank.waited_since = std::min(rank.waited_since, member->disruption.waited_since);
    rank.started = std::min(rank.started, member->since);
    rank.name = std::max<std::string_view>(rank.name, member->name);
  }
}

void Guarantees::FileBySize(Holding& holding) {
  std::string_view resource;
  for (const Booking* member : holding.members) {
    const std::string_view own = Crowding::ResourceOf(*holding.team, member->held());
    if (resource.empty() || (!own.empty() && IsExtended(own))) resource = own;
  }
  if (resource.empty()) return;
  holding.size = 0;
  for (const Booking* member : holding.members) holding.size += member->held()[resource];
  holding.lane = &crowding_.LaneOf(*holding.team, resource);
  holding.lane->Add(holding.key(), holding.members);
}

bool Guarantees::WouldFitBySize(const Team& team, const Resources& each, int pods, Tier tier,
                                Time waited_since) const {
  const std::string_view resource = Crowding::ResourceOf(team, each);
  return !resource.empty() &&
         crowding_.LaneOf(team, resource).WouldFit({tier, each[resource] * pods, waited_since});
}

void Guarantees::CountUse(const Booking& booking, int times) {
  const Use use = UseOf(booking);
  const Use on_node{use.node, &booking.footprint.total, use.tier};  // Also once it is written off.
  pools_.CountUse(on_node, times);
  pools_.CountNonPreemptible(on_node, times);
  if (use.non_preemptible() && (booking.ticket || booking.disruption.ours) && !pools_.empty())
    CountSquatter(booking, times);
  if (!booking.team().bounded) return;
  for (Team* team = booking.tenant->shared_team().get(); team != nullptr;
       team = team->parent.get()) {
    ForEachRule(team->guarantees, use, graph_, [&](QuotaRule& rule, Amount amount) {
      rule.used += amount * times;
      if (booking.stays_apart()) rule.apart += amount * times;
    });
    for (QuotaRule& rule : team->limits) rule.used += PartOf(rule, use, graph_) * times;
  }
}

// One that strands devices does so in a home node of its team's if it can, and then keeps that.
void Guarantees::CountSquatter(const Booking& booking, int times) {
  const Use use = UseOf(booking);
  if (const auto anchor = anchors_.extract(&booking)) {
    changed_roots_.insert(&booking.team().root());  // The team may now have a home elsewhere.
    return LeaveHome(*anchor.mapped(), use.node, 0);
  }
  QuotaRule* const home = times > 0 && pools_.WouldStrand({&use, 1})
                              ? HomeFor(*booking.tenant->shared_team(), use)
                              : nullptr;
  if (home == nullptr) return pools_.CountSquatter(use, times);
  anchors_[&booking] = home;
  EnterHome(booking.team(), *home, use.node, 0, INT64_MAX);
}

void Guarantees::Unsettle(Holding& holding) {
  if (Crowding::Lane* const lane = std::exchange(holding.lane, nullptr))
    lane->Remove(holding.key());
  holding.precedence = std::max(holding.precedence, PrecedenceOf(holding.standing));
  if (holding.standing.guarantor != nullptr) changed_roots_.insert(&holding.team->root());
  Demote(holding);
  File(holding, /*aspires=*/false);
  arrivals_.emplace(holding.rank.serial, &holding);
}

// Gives it the best standing that is open to it, which is no worse than the one that it has.
void Guarantees::Promote(Holding& holding) {
  std::vector<Use> uses;
  uses.reserve(holding.members.size());
  for (const Booking* member : holding.members) uses.push_back(UseOf(*member));
  Standing& standing = holding.standing;
  const Team* better = holding.members[0]->stays_apart() ? standing.guarantor : holding.team;
  while (better != standing.guarantor && !MakeRoom(*better, holding, uses))
    better = better->parent.get();
  if (better != standing.guarantor) {
    if (standing.guarantor != nullptr || better->parent) changed_roots_.insert(&better->root());
    Demote(holding);
    standing.guarantor = better;
    CountCover(holding, 1);
    MakeHome(holding, uses);
  }
  if (standing.guarantor != nullptr && !standing.at_home &&
      NearnessOf(*standing.guarantor, uses) != HomeNodes::Nearness::kAway) {
    MoveIn(holding);
  }
  for (Booking* member : holding.members) member->standing = standing;
  File(holding, standing.guarantor != holding.team || !standing.at_home);
}

// Whether the guarantor can cover it. If that takes the cover of some that rank lower, the last of
// them lose it. They hold less than it needs if it fails, so that costs little.
bool Guarantees::MakeRoom(const Team& guarantor, const Holding& holding,
                          std::span<const Use> uses) {
  if (Covers(guarantor, uses, Basis::kAllCovered)) return true;
  std::vector<Holding*> displaced;
  Refunds refunds;
  std::vector<Amount> needs;
  for (const QuotaRule& rule : guarantor.guarantees) {
    const ByRank& others = protected_[&rule];
    for (auto last = others.rbegin(); last != others.rend(); ++last) {
      if (!(holding.rank < last->first) || last->first.tier.non_preemptible) break;
      if (needs.empty()) needs = NeedsOf(guarantor.guarantees, uses, graph_);
      const Amount need = needs[&rule - guarantor.guarantees.data()];
      if (need == 0 || need > rule.amount ||
          rule.covered - RefundTo(rule, refunds).covered + need <= rule.amount)
        break;
      if (guarantor.guarantees.size() > 1 && std::ranges::count(displaced, last->second) > 0)
        continue;
      displaced.push_back(last->second);
      for (const Booking* member : last->second->members) AddRefund(*member, refunds);
    }
  }
  if (displaced.empty() || !Covers(guarantor, uses, Basis::kAllCovered, refunds)) return false;
  for (Holding* each : displaced) Displace(*each);
  return true;
}

// Home nodes go by Tier too, or a service that starts beside its team's sweep would be the one to
// make way for another team. If it lies away, homes that hold only lower work are given up for it.
void Guarantees::MakeHome(const Holding& holding, std::span<const Use> uses) {
  const Team& guarantor = *holding.standing.guarantor;
  const auto is_lower = [&](const Standing& it) { return it.tier < holding.rank.tier; };
  const QuotaRule* const rule = LeadingRule(guarantor.guarantees, uses.back(), graph_).first;
  if (rule == nullptr || rule->protects.Below(holding.rank.tier) == 0) return;
  const std::map<NodeId, Amount> amounts = AmountsByRule(guarantor, uses, graph_)[rule];
  std::set<NodeId> seen;
  std::vector<Holding*> leaving;
  Amount given_up = 0;
  const ByRank& others = protected_[rule];
  for (auto last = others.rbegin();
       homes_.Judge(*rule, amounts, given_up) == HomeNodes::Nearness::kAway; ++last) {
    if (last == others.rend() || !is_lower(last->second->standing) ||
        seen.size() > kMostNodesWeighed + amounts.size())
      return;
    for (const Booking* member : last->second->members) {
      const NodeId node = member->node;
      if (!seen.insert(node).second || amounts.contains(node)) continue;
      std::vector<Holding*> there;
      for (const NodeUsage* usage : graph_.node(node).usages) {
        const auto& booking = static_cast<const Booking&>(*usage);
        if (booking.standing.guarantor == &guarantor && booking.standing.at_home &&
            is_lower(booking.standing) &&
            LeadingRule(guarantor.guarantees, UseOf(booking), graph_).first == rule)
          there.push_back(&holdings_.at(KeyOf(booking)));
      }
      if (there.empty() || std::ssize(there) != homes_.PodsOn(*rule, node)) continue;
      given_up += homes_.SizeOf(*rule, node);
      leaving.insert(leaving.end(), there.begin(), there.end());
    }
  }
  for (Holding* each : leaving) {
    if (!std::exchange(each->standing.at_home, false)) continue;
    MoveOut(*each);
    for (Booking* member : each->members) member->standing = each->standing;
    Aspire(*each);
  }
}

void Guarantees::Displace(Holding& holding) {
  Demote(holding);
  Aspire(holding);
}

// For one that has lost some of its standing, so that others may now take its room.
void Guarantees::Aspire(Holding& holding) {
  File(holding, /*aspires=*/true);
  displaced_.insert(holding.team->root().name());
  changed_roots_.insert(&holding.team->root());
}

void Guarantees::Demote(Holding& holding) {
  if (holding.standing.guarantor == nullptr) return;
  if (holding.standing.at_home) MoveOut(holding);
  CountCover(holding, -1);
  holding.standing = {};
  for (Booking* member : holding.members) member->standing = {};
}

void Guarantees::CountCover(Holding& holding, int times) {
  Team& guarantor = Ancestor(*holding.team, *holding.standing.guarantor);
  holding.standing.tier = holding.rank.tier;
  reserved_.clear();
  for (const Booking* member : holding.members) {
    const Use use = UseOf(*member);
    pools_.CountNonPreemptible(use, -times);
    for (Team* team = &guarantor; team != nullptr; team = team->parent.get()) {
      ForEachRule(team->guarantees, use, graph_, [&](QuotaRule& rule, Amount amount) {
        rule.covered += amount * times;
        if (team != &guarantor) return;
        rule.protects.Add(holding.rank.tier, amount * times);
        if (member->disruption.overtook != kNever) rule.overtook += amount * times;
        ByRank& others = protected_[&rule];
        times > 0 ? void(others.emplace_hint(others.end(), holding.rank, &holding))
                  : void(others.erase(holding.rank));
      });
    }
  }
}

// In the order of the nodes, as HomeNodes::Judge has found that they fit.
void Guarantees::MoveIn(Holding& holding, const Memories& memories) {
  Team& guarantor = Ancestor(*holding.team, *holding.standing.guarantor);
  std::vector<Booking*> members = holding.members;
  std::ranges::sort(members, {}, &Booking::node);
  for (const Booking* member : members) {
    const auto [rule, amount] = LeadingRule(guarantor.guarantees, UseOf(*member), graph_);
    const auto known = memories.find(member->uid);
    const std::optional<Amount> size =
        known != memories.end() ? known->second.home_size : std::nullopt;
    if (rule != nullptr)
      EnterHome(guarantor, *rule, member->node, amount, size.value_or(INT64_MAX));
  }
  holding.standing.at_home = true;
}

void Guarantees::MoveOut(const Holding& holding) {
  Team& guarantor = Ancestor(*holding.team, *holding.standing.guarantor);
  for (const Booking* member : holding.members) {
    const auto [rule, amount] = LeadingRule(guarantor.guarantees, UseOf(*member), graph_);
    if (rule != nullptr) LeaveHome(*rule, member->node, amount);
  }
}

// A new home node leaves a smaller rest of the guarantee, which may fit where the larger did not.
void Guarantees::EnterHome(const Team& team, QuotaRule& rule, NodeId node, Amount amount,
                           Amount most) {
  const Amount before = rule.on_home_nodes;
  homes_.Enter(rule, node, amount, most);
  if (rule.on_home_nodes != before && rule.on_home_nodes < rule.own)
    changed_roots_.insert(&team.root());
}

void Guarantees::LeaveHome(QuotaRule& rule, NodeId node, Amount amount) {
  if (!homes_.Leave(rule, node, amount)) return;
  for (const NodeUsage* usage : graph_.node(node).usages) {
    const auto& neighbour = static_cast<const Booking&>(*usage);
    if (neighbour.standing.guarantor != nullptr && !neighbour.standing.at_home) {
      changed_roots_.insert(&neighbour.team().root());  // It may take the home node.
    }
  }
}

void Guarantees::File(Holding& holding, bool aspires) {
  if (std::exchange(holding.aspires, aspires) == aspires) return;
  ByRank& others = aspiring_[&holding.team->root()];
  aspires ? void(others.emplace(holding.rank, &holding)) : void(others.erase(holding.rank));
}

void Guarantees::Review(const Team& root) {
  // A child that takes up its own guarantee may leave its parent's too small for what that covers.
  for (const auto& [name, parent] : parents_[&root]) {
    for (const QuotaRule& rule : parent->guarantees) {
      const ByRank& others = protected_[&rule];
      while (rule.covered > rule.amount && !others.empty()) Displace(*others.rbegin()->second);
    }
  }
  const ByRank& aspiring = aspiring_[&root];
  for (auto next = aspiring.begin(); next != aspiring.end();) Promote(*(next++)->second);
}

bool Guarantees::Covers(const Team& guarantor, std::span<const Use> uses, Basis basis,
                        const Refunds& refunds, bool barred) const {
  const std::vector<QuotaRule>& rules = guarantor.guarantees;
  if (rules.empty()) return false;
  const Tier tier = TierOf(uses);
  const std::vector<Amount> needs = NeedsOf(rules, uses, graph_);
  for (size_t i = 0; i < rules.size(); ++i) {
    if (needs[i] == 0) continue;
    const QuotaRule& rule = rules[i];
    const Refund& refund = RefundTo(rule, refunds);
    const Amount used = rule.used - refund.used;
    Amount taken = rule.covered - refund.covered;
    if (basis == Basis::kCovered || basis == Basis::kNoGrowth)
      taken -= rule.protects.Below(tier) - refund.protects.Below(tier);
    if (basis == Basis::kAllInUse) taken = used;
    if (basis == Basis::kNothing) taken = 0;
    if (taken + needs[i] + (barred ? ReservedOf(guarantor)[i] : 0) > rule.amount) return false;
    if (basis == Basis::kNoGrowth &&
        used + needs[i] > std::max(rule.amount + rule.apart, rule.used - refund.leaving))
      return false;
    // What it lends of its children's room must be able to go back.
    const Amount for_good = basis == Basis::kNothing ? 0
                                                     : rule.protects.non_preemptible() -
                                                           refund.protects.non_preemptible();
    if (tier.non_preemptible && for_good + needs[i] > rule.own) return false;
  }
  // Cores and memory come along with what is guaranteed. Other teams' devices do not.
  const auto takes_anothers_device = [&](const Use& use) {
    return std::ranges::any_of(*use.held, [&](const Resources::Entry& held) {
      return held.amount > 0 && IsExtended(held.name) && pools_.IsGuaranteed(held.name) &&
             RuleFor(rules, held.name, graph_.kind(use.node).LabelsOf(held.name, *use.held)) ==
                 nullptr;
    });
  };
  return std::ranges::count(needs, 0) < std::ssize(needs) &&
         std::ranges::none_of(uses, takes_anothers_device);
}

bool Guarantees::OutstaysCover(const Team& guarantor, std::span<const Use> uses, Time until) const {
  const std::vector<Amount> needs = NeedsOf(guarantor.guarantees, uses, graph_);
  for (size_t i = 0; i < needs.size(); ++i) {
    const QuotaRule& rule = guarantor.guarantees[i];
    Amount beyond = rule.protects.non_preemptible() + needs[i] - rule.own;
    for (const auto& [at, amount] : rule.losses) {
      if (needs[i] > 0 && (beyond += amount) > 0 && !pools_.HasRoomLater(rule, beyond, {at, until}))
        return true;
    }
  }
  return false;
}

HomeNodes::Nearness Guarantees::NearnessOf(const Team& guarantor, std::span<const Use> uses,
                                           Time overtaken) const {
  HomeNodes::Nearness farthest = HomeNodes::Nearness::kOwnHome;
  for (auto& [rule, amounts] : AmountsByRule(guarantor, uses, graph_)) {
    for (auto& [node, amount] : amounts) {
      if (overtaken == kNever) break;
      for (const NodeUsage* usage : graph_.node(node).usages) {
        const auto& booking = static_cast<const Booking&>(*usage);
        if (booking.disruption.overtook != overtaken || !booking.standing.at_home ||
            booking.standing.guarantor != &guarantor)
          continue;
        const auto [its_rule, held] = LeadingRule(guarantor.guarantees, UseOf(booking), graph_);
        if (its_rule == rule) amount -= held;
      }
    }
    farthest = std::min(farthest, homes_.Judge(*rule, amounts));
  }
  return farthest;
}

const QuotaRule* Guarantees::OverLimit(const Team& team, std::span<const Use> uses,
                                       const Refunds* refunds, bool barred) const {
  for (const QuotaRule& rule : team.limits) {
    const Amount need = PartOf(rule, uses, graph_);
    if (need == 0 || (rule.ends && refunds == nullptr)) continue;
    Amount taken = refunds != nullptr ? rule.used - RefundTo(rule, *refunds).used : 0;
    if (barred) {
      for (const auto& [node, part] : team.reservations[TeamReservation::kLimit]->parts)
        taken += PartOf(rule, Use{node, &part}, graph_);
    }
    if (taken + need > rule.amount) return &rule;
  }
  return nullptr;
}

void Guarantees::AddRefund(const Booking& booking, Refunds& refunds) const {
  const Use use = UseOf(booking);
  pools_.AddRefund({use.node, &booking.footprint.total}, refunds);
  bool covers = false;
  for (const Team* team = &booking.team(); team != nullptr; team = team->parent.get()) {
    const bool is_guarantor = team == booking.standing.guarantor;
    covers |= is_guarantor;
    ForEachRule(team->guarantees, use, graph_, [&](const QuotaRule& rule, Amount amount) {
      Refund& refund = refunds[&rule];
      refund.used += amount;
      refund.leaving += booking.leaving() ? amount : 0;
      refund.covered += covers ? amount : 0;
      if (is_guarantor) refund.protects.Add(booking.standing.tier, amount);
    });
    for (const QuotaRule& rule : team->limits) refunds[&rule].used += PartOf(rule, use, graph_);
  }
}

QuotaRule* Guarantees::HomeFor(Team& team, const Use& use) const {
  for (QuotaRule& rule : team.guarantees) {
    const Amount size = IsExtended(rule.resource) ? homes_.SizeFor(rule, use.node) : 0;
    if (size > 0 && size >= pools_.DevicesWorth(rule, use.node, *use.held)) return &rule;
  }
  return team.parent ? HomeFor(*team.parent, use) : nullptr;
}

// By rule. The team's pods on a reserved node will hand their cover to the holder as they end, so
// only the room that has drained there must be kept of the guarantee too.
const std::vector<Amount>& Guarantees::ReservedOf(const Team& guarantor) const {
  const std::vector<QuotaRule>& rules = guarantor.guarantees;
  const auto [entry, is_new] = reserved_.try_emplace(&guarantor, rules.size());
  std::vector<Amount>& reserved = entry->second;
  if (!is_new) return reserved;
  const TeamReservation& reservation = *guarantor.reservations[TeamReservation::kGuarantee];
  for (const auto& [id, part] : reservation.parts) {
    const NodeId node = id;
    std::vector<Use> covered;
    for (const NodeUsage* usage : graph_.node(node).usages) {
      const auto& booking = static_cast<const Booking&>(*usage);
      if (booking.standing.guarantor == &guarantor &&
          booking.disruption.overtook != reservation.holder.since)
        covered.push_back(UseOf(booking));
    }
    const std::vector<Amount> taken = NeedsOf(rules, covered, graph_);
    ForEachRule(rules, Use{node, &part}, graph_, [&](const QuotaRule& rule, Amount need) {
      const size_t i = &rule - rules.data();
      const Amount drained =
          graph_.kind(node).Selected(rule.resource, rule.node_selector) - taken[i];
      reserved[i] += std::clamp<Amount>(drained, 0, need);
    });
  }
  return reserved;
}

}  // namespace orslot
