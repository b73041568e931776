#include "policies/state/teams/guarantees.h"

#include <algorithm>
#include <utility>

namespace orslot {
namespace {

// Calls `visit` with each rule under which something of `use` falls, and that amount.
template <typename Rules, typename Visit>
void ForEachRule(Rules& rules, const Use& use, const Graph& graph, Visit visit) {
  if (rules.empty()) return;
  for (const auto& [name, amount] : *use.held) {
    auto* rule =
        amount > 0 ? RuleFor(rules, name, graph.kind(use.node).LabelsOf(name, *use.held)) : nullptr;
    if (rule != nullptr) visit(*rule, amount);
  }
}

// By rule.
std::vector<Amount> NeedsOf(const std::vector<QuotaRule>& rules, std::span<const Use> uses,
                            const Graph& graph) {
  std::vector<Amount> needs(rules.size());
  for (const Use& use : uses) {
    ForEachRule(rules, use, graph, [&](const QuotaRule& rule, Amount amount) {
      needs[&rule - rules.data()] += amount;
    });
  }
  return needs;
}

// The rule in whose home nodes a pod lies: that of a device before that of cores or memory.
template <typename Rules>
auto LeadingRule(Rules& rules, const Use& use, const Graph& graph) {
  std::pair<decltype(rules.data()), Amount> leading;
  ForEachRule(rules, use, graph, [&](auto& rule, Amount amount) {
    const bool leads = leading.first == nullptr ||
                       (IsExtended(rule.resource) && !IsExtended(leading.first->resource));
    if (leads) leading = {&rule, amount};
  });
  return leading;
}

Refund RefundTo(const QuotaRule& rule, const Refunds& refunds) {
  const auto found = refunds.find(&rule);
  return found != refunds.end() ? found->second : Refund();
}

Team& Ancestor(Team& team, const Team& which) {
  return &team == &which ? team : Ancestor(*team.parent, which);
}

const void* KeyOf(const Booking& booking) {
  return booking.gang != nullptr ? static_cast<const void*>(booking.gang) : &booking;
}

int PrecedenceOf(const Standing& standing) {
  return standing.at_home ? 2 : (standing.guarantor != nullptr ? 1 : 0);
}

bool IsOvercovered(const Team& team) {
  return std::ranges::any_of(team.guarantees,
                             [](const QuotaRule& rule) { return rule.covered > rule.amount; });
}

}  // namespace

void Guarantees::Reset() {
  pools_.Reset(teams_);
  selectors_.clear();
  for (const auto& [name, team] : teams_.by_name()) {
    for (const QuotaRule& rule : team->guarantees) selectors_.insert(rule.node_selector);
    for (const QuotaRule& rule : team->limits) selectors_.insert(rule.node_selector);
  }
  homes_.Clear();
  holdings_.clear();
  arrivals_.clear();
  aspiring_.clear();
  changed_roots_.clear();
}

void Guarantees::Add(Booking& booking) {
  const Standing before = std::exchange(booking.standing, {});
  CountUse(booking, 1);
  if (!booking.team().bounded || booking.leaving()) return;
  const auto [entry, is_new] = holdings_.try_emplace(KeyOf(booking));
  Holding& holding = entry->second;
  if (is_new) holding = {booking.tenant->shared_team().get(), ++last_serial_};
  Unsettle(holding);
  holding.precedence = std::max(holding.precedence, PrecedenceOf(before));
  holding.members.push_back(&booking);
}

void Guarantees::Remove(Booking& booking) {
  if (booking.team().bounded && !booking.leaving()) {
    Holding& holding = holdings_.at(KeyOf(booking));
    const Standing before = holding.standing;
    Unsettle(holding);
    booking.standing = before;  // For Add, should it come back.
    std::erase(holding.members, &booking);
    if (holding.members.empty()) {
      arrivals_.erase(holding.serial);
      holdings_.erase(KeyOf(booking));
    }
  }
  CountUse(booking, -1);
}

void Guarantees::CoverArrivals() {
  if (arrivals_.empty()) return;
  std::map<std::pair<int, Rank>, Holding*> in_order;
  for (const auto& [serial, holding] : std::exchange(arrivals_, {})) {
    in_order.emplace(std::pair(-std::exchange(holding->precedence, 0), RankOf(*holding)), holding);
  }
  for (const auto& [order, holding] : in_order) Promote(*holding);
}

void Guarantees::Settle() {
  CoverArrivals();
  while (!changed_roots_.empty()) Review(*changed_roots_.extract(changed_roots_.begin()).value());
}

bool Guarantees::Covers(const Team& guarantor, std::span<const Use> uses, Basis basis,
                        const Refunds& refunds) const {
  const std::vector<QuotaRule>& rules = guarantor.guarantees;
  if (rules.empty()) return false;
  const bool non_preemptible = std::ranges::any_of(uses, &Use::non_preemptible);
  const std::vector<Amount> needs = NeedsOf(rules, uses, graph_);
  for (size_t i = 0; i < rules.size(); ++i) {
    if (needs[i] == 0) continue;
    const QuotaRule& rule = rules[i];
    const Refund refund = RefundTo(rule, refunds);
    const Amount taken =
        basis == Basis::kCovered ? rule.covered - refund.covered : rule.used - refund.used;
    if (taken + needs[i] > rule.amount) return false;
    // What it lends of its children's room must be able to go back.
    if (non_preemptible && rule.non_preemptible - refund.non_preemptible + needs[i] > rule.own)
      return false;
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

const Team* Guarantees::GuarantorFor(const Team& team, std::span<const Use> uses,
                                     const Refunds& refunds) const {
  const Team* each = &team;
  while (each != nullptr && !Covers(*each, uses, Basis::kCovered, refunds))
    each = each->parent.get();
  return each;
}

HomeNodes::Nearness Guarantees::NearnessOf(const Team& guarantor, std::span<const Use> uses) const {
  std::map<const QuotaRule*, std::map<NodeId, Amount>> by_rule;
  for (const Use& use : uses) {
    const auto [rule, amount] = LeadingRule(guarantor.guarantees, use, graph_);
    if (rule != nullptr) by_rule[rule][use.node] += amount;
  }
  HomeNodes::Nearness farthest = HomeNodes::Nearness::kOwnHome;
  for (const auto& [rule, amounts] : by_rule) {
    farthest = std::min(farthest, homes_.Judge(*rule, amounts));
  }
  return farthest;
}

bool Guarantees::AreAlike(NodeId a, NodeId b) const {
  return std::ranges::all_of(selectors_, [&](const Labels& selector) {
    const auto selects = [&](const NodeKind& kind) {
      return HasAll(kind.labels, selector) ||
             std::ranges::any_of(kind.devices,
                                 [&](const auto& it) { return HasAll(it.labels, selector); });
    };
    return selects(graph_.kind(a)) == selects(graph_.kind(b));
  });
}

std::optional<Breach> Guarantees::OverLimit(const Team& team, std::span<const Use> uses,
                                            const Refunds* refunds) const {
  for (const Team* each = &team; each != nullptr; each = each->parent.get()) {
    const std::vector<Amount> needs = NeedsOf(each->limits, uses, graph_);
    for (size_t i = 0; i < needs.size(); ++i) {
      const QuotaRule& rule = each->limits[i];
      const Amount taken = refunds != nullptr ? rule.used - RefundTo(rule, *refunds).used : 0;
      if (needs[i] > 0 && taken + needs[i] > rule.amount)
        return Breach{each->name(), rule.resource};
    }
  }
  return std::nullopt;
}

void Guarantees::AddRefund(const Booking& booking, Refunds& refunds) const {
  bool covers = false;
  for (const Team* team = &booking.team(); team != nullptr; team = team->parent.get()) {
    const bool is_guarantor = team == booking.standing.guarantor;
    covers |= is_guarantor;
    const auto refund = [&](const QuotaRule& rule, Amount amount) {
      refunds[&rule].used += amount;
      refunds[&rule].covered += covers ? amount : 0;
      refunds[&rule].non_preemptible += is_guarantor && booking.non_preemptible() ? amount : 0;
    };
    ForEachRule(team->guarantees, UseOf(booking), graph_, refund);
    ForEachRule(team->limits, UseOf(booking), graph_, refund);
  }
}

Guarantees::Memory Guarantees::MemoryOf(const Booking& booking) const {
  const auto& [guarantor, at_home] = booking.standing;
  if (!at_home) return {guarantor->name()};
  const QuotaRule* rule = LeadingRule(guarantor->guarantees, UseOf(booking), graph_).first;
  return {guarantor->name(), rule != nullptr ? homes_.SizeOf(*rule, booking.node) : 0};
}

void Guarantees::Recall(const Memories& memories) {
  std::map<uint64_t, Holding*> by_serial;
  for (auto& [key, holding] : holdings_) {
    Demote(holding);
    by_serial[holding.serial] = &holding;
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

Guarantees::Rank Guarantees::RankOf(const Holding& holding) {
  const Booking& first = *holding.members[0];
  return {!first.non_preemptible(), !first.ticket, -int64_t{first.priority}, first.since,
          holding.serial};
}

void Guarantees::CountUse(const Booking& booking, int times) {
  pools_.CountNonPreemptible(UseOf(booking), times);
  if (!booking.team().bounded) return;
  const auto count = [&](QuotaRule& rule, Amount amount) { rule.used += amount * times; };
  for (Team* team = booking.tenant->shared_team().get(); team != nullptr;
       team = team->parent.get()) {
    ForEachRule(team->guarantees, UseOf(booking), graph_, count);
    ForEachRule(team->limits, UseOf(booking), graph_, count);
  }
}

void Guarantees::Unsettle(Holding& holding) {
  holding.precedence = std::max(holding.precedence, PrecedenceOf(holding.standing));
  if (holding.standing.guarantor != nullptr) changed_roots_.insert(&holding.team->root());
  Demote(holding);
  File(holding, /*aspires=*/false);
  arrivals_.emplace(holding.serial, &holding);
}

// Gives it the best standing that is open to it, which is no worse than the one that it has.
void Guarantees::Promote(Holding& holding) {
  std::vector<Use> uses;
  uses.reserve(holding.members.size());
  for (const Booking* member : holding.members) uses.push_back(UseOf(*member));
  Standing& standing = holding.standing;
  const Team* better = GuarantorFor(*holding.team, uses);
  if (better != nullptr && better != standing.guarantor &&
      (standing.guarantor == nullptr || better->IsWithin(*standing.guarantor))) {
    if (standing.guarantor != nullptr || better->parent) changed_roots_.insert(&better->root());
    Demote(holding);
    standing.guarantor = better;
    CountCover(holding, 1);
  }
  if (standing.guarantor != nullptr && !standing.at_home &&
      NearnessOf(*standing.guarantor, uses) != HomeNodes::Nearness::kAway) {
    MoveIn(holding);
  }
  for (Booking* member : holding.members) member->standing = standing;
  File(holding, standing.guarantor != holding.team || !standing.at_home);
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
  for (const Booking* member : holding.members) {
    const Use use = UseOf(*member);
    pools_.CountNonPreemptible(use, -times);
    for (Team* team = &guarantor; team != nullptr; team = team->parent.get()) {
      ForEachRule(team->guarantees, use, graph_, [&](QuotaRule& rule, Amount amount) {
        rule.covered += amount * times;
        if (team == &guarantor && use.non_preemptible) rule.non_preemptible += amount * times;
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
    if (rule != nullptr) homes_.Enter(*rule, member->node, amount, size.value_or(INT64_MAX));
  }
  holding.standing.at_home = true;
}

void Guarantees::MoveOut(const Holding& holding) {
  Team& guarantor = Ancestor(*holding.team, *holding.standing.guarantor);
  for (const Booking* member : holding.members) {
    const auto [rule, amount] = LeadingRule(guarantor.guarantees, UseOf(*member), graph_);
    if (rule == nullptr || !homes_.Leave(*rule, member->node, amount)) continue;
    for (const NodeUsage* usage : graph_.node(member->node).usages) {
      const auto& neighbour = static_cast<const Booking&>(*usage);
      if (neighbour.standing.guarantor != nullptr && !neighbour.standing.at_home) {
        changed_roots_.insert(&neighbour.team().root());  // It may take the home node.
      }
    }
  }
}

void Guarantees::File(Holding& holding, bool aspires) {
  if (aspires == holding.rank.has_value()) return;
  std::map<Rank, Holding*>& others = aspiring_[&holding.team->root()];
  if (aspires) {
    others.emplace(holding.rank.emplace(RankOf(holding)), &holding);
  } else {
    others.erase(*std::exchange(holding.rank, std::nullopt));
  }
}

// A child that takes up its own guarantee may leave its parent's too small for what that has lent.
void Guarantees::Review(const Team& root) {
  std::vector<Holding*> holdings;
  for (const auto& [rank, holding] : aspiring_[&root]) holdings.push_back(holding);
  for (auto last = holdings.rbegin(); last != holdings.rend(); ++last) {
    const Team* guarantor = (*last)->standing.guarantor;
    if (guarantor != nullptr && guarantor != (*last)->team && IsOvercovered(*guarantor)) {
      Demote(**last);
    }
  }
  for (Holding* holding : holdings) Promote(*holding);
}

}  // namespace orslot
