#include "policies/cycle/reserver.h"
#include "policies/cycle/starving.h"

#include <fmt/format.h>

#include <algorithm>

namespace orslot {

namespace {

// Ends the saved names while some of those nodes are open. No node can have such a name.
constexpr std::string_view kPartlyOpen = ",?";

}  // namespace

Task<Time> Reserver::Review() {
  if (config_.reserved_share <= 0) co_return kNever;
  work_ = 0;
  std::erase_if(stays_, [&](const auto& stay) { return queue_.Find(stay.first) == nullptr; });

  Walk walk;
  // Users whose turn it is not get what is left of the budget.
  std::vector<QueueKey> out_of_turn;
  const std::map<const Team*, Digest> turns = UsersWhoHold();
  for (std::optional<QueueKey> key; walk.used < budget() && (key = NextStarving(key, walk.next));) {
    if (IsInTurn(*key, turns)) {
      co_await Visit(*key, walk);
    } else if (out_of_turn.size() < kClassesPerReview) {
      out_of_turn.push_back(*key);
    }
    clock_.CountSteps(kStepsPerGlance);
    co_yield kPause;
  }
  for (const QueueKey& key : out_of_turn) {
    if (walk.used < budget()) co_await Visit(key, walk);
  }
  std::vector<QueueKey> ended;
  for (const auto& [holder, reserved] : cluster_.reservations().by_holder()) {
    if (!walk.kept.contains(holder)) ended.push_back(holder);
  }
  for (const QueueKey& holder : ended) cluster_.Unreserve(holder);
  co_return walk.next;
}

Task<> Reserver::Visit(QueueKey key, Walk& walk) {
  const Time again_at = co_await Reconsider(key, walk.used == 0 ? SIZE_MAX : budget() - walk.used);
  walk.next = std::min(walk.next, again_at);
  walk.used += cluster_.reservations().Of(key).size();
  if (!cluster_.reservations().Of(key).empty()) walk.kept.insert(key);
  co_return Done();
}

// For each team that has `shareBy` and a reservation, the user of its foremost.
std::map<const Team*, Digest> Reserver::UsersWhoHold() const {
  std::map<const Team*, Digest> users;
  for (const auto& [holder, nodes] : cluster_.reservations().by_holder()) {
    const QueuedPod* const pod = queue_.Find(holder.serial);
    if (pod != nullptr && !pod->prepared().tenant().team().users.label().empty())
      users.emplace(&pod->prepared().tenant().team(), holder.line.user);
  }
  return users;
}

// A colleague's older workload takes no reservation away, and the next goes to the lightest user.
bool Reserver::IsInTurn(const QueueKey& key, const std::map<const Team*, Digest>& holding) const {
  const Team& team = queue_.Find(key.serial)->prepared().tenant().team();
  if (team.users.label().empty() || !cluster_.reservations().Of(key).empty()) return true;
  const auto holder = holding.find(&team);
  return key.line.user == team.users.next_to_reserve() &&
         (holder == holding.end() || holder->second == key.line.user);
}

void Reserver::Restore() {
  restoring_ = true;
  for (int reviews = 0; reviews < kReviewsAtRestart && Review().Finish() <= clock_.now();)
    ++reviews;
  restoring_ = false;
}

// Brings `next` forward to when another begins to starve, or can be searched for.
std::optional<QueueKey> Reserver::NextStarving(const std::optional<QueueKey>& after,
                                               Time& next) const {
  const ClassesInOrder& classes = queue_.classes().in_order();
  const auto& holders = cluster_.reservations().by_holder();
  for (auto queued = after ? classes.upper_bound(*after) : classes.begin();
       (queued = FirstStarving(cluster_, classes, queued, next)) != classes.end();) {
    if (!has_searched_enough() || holders.contains(queued->first)) return queued->first;
    next = clock_.now();
    const auto holder = holders.upper_bound(queued->first);
    queued = holder != holders.end() ? classes.lower_bound(holder->first) : classes.end();
  }
  return std::nullopt;
}

Task<Time> Reserver::Reconsider(QueueKey key, size_t most_nodes) {
  const Workload* workload = HeadAt(queue_.classes(), key);
  if (workload == nullptr) co_return kNever;
  const Time now = clock_.now();
  const Graph& graph = cluster_.graph();
  const Reservations& reservations = cluster_.reservations();
  const auto patient_request = [&] {
    WorkloadRequest request = LineupOf(*workload).request;
    for (Role& role : request.roles) role.query.may_backfill = false;
    return request;
  };

  Stay& stay = stays_[key.serial];
  std::optional<Prospect> current;
  if (!workload->is_group() && !reservations.Of(key).empty()) {
    const NodeId node = reservations.Of(key)[0];
    if (reservations.by_holder().size() > kFewReservations && stay.until > now &&
        graph.changed_at(node) <= stay.renewed_as_of && stay.renewed + kBetweenRenewals > now) {
      co_return stay.until;
    }
    clock_.CountSteps(kStepsPerPod);
    current = ProspectOn(cluster_, patient_request().roles[0].query, node);
    Keep(key, current);
    stay.renewed = now;
    stay.renewed_as_of = graph.version();
  }
  if (stay.reserved && reservations.Of(key).empty()) {
    stay.until = {};
    stay.reserved = false;
  }
  if (stay.until > now || has_searched_enough()) co_return std::max(stay.until, now);
  work_ += queue_.classes().Of(*workload)->work(graph);
  std::optional<Prospect> found;
  if (const std::string saved = *workload->first().pending().reserved; restoring_ && !saved.empty())
    found = ProspectOf(cluster_, ConfinedTo(saved, patient_request(), graph)).Finish();
  if (!found) found = co_await ProspectOf(cluster_, patient_request());
  const auto has_gone = [&](NodeId node) { return !graph.node(node).present; };
  workload = HeadAt(queue_.classes(), key);
  if (workload == nullptr || (found && std::ranges::any_of(found->nodes, has_gone))) co_return now;
  if (found && found->nodes.size() > most_nodes) found.reset();
  if (found && found->nodes.size() > budget()) {
    stay.reserved = true;
    co_return stay.until = KeepBeyondBudget(key, *found);
  }

  if (current && (!found || !IsWorthAMove(*current, *found, now))) found = current;
  if (found && !std::ranges::equal(found->nodes, reservations.Of(key))) {
    if (!reservations.Of(key).empty()) ++stay.moves;
    outbox_.Note(workload->first().ref(),
                 fmt::format("starving: reserves {}{}", graph.node(found->nodes[0]).spec.name,
                             found->nodes.size() > 1 ? " and other nodes" : ""));
  }
  Keep(key, found);

  stay.until = now + StayAfter(stay.moves, config_);
  stay.reserved = found.has_value();
  co_return stay.until;
}

size_t Reserver::budget() const {
  const auto nodes = static_cast<double>(cluster_.graph().ids().size());
  return std::max<size_t>(1, static_cast<size_t>(nodes * config_.reserved_share));
}

// While its start is far off, it keeps only the nodes that will be free last. Others' long pods may
// then come onto the rest, so once those are all that it waits for, it grows more patient.
Time Reserver::KeepBeyondBudget(const QueueKey& key, const Prospect& prospect) {
  const Time now = clock_.now();
  const Duration wait = prospect.ready - now;
  Stay& stay = stays_[key.serial];
  if (!prospect.declared && now - wait > stay.opened) {
    stay.patience = 2 * std::max(stay.patience, wait);
    stay.opened = kNever;
  }
  // An earlier leader may have grown as patient as it took to drain some of them.
  const std::string& saved = *queue_.Find(key.serial)->pending().reserved;
  const bool was_closed = saved.empty() ? prospect.has_free_node : !saved.ends_with(kPartlyOpen);
  if (restoring_ && !prospect.declared && was_closed) stay.patience = 2 * wait;
  if (cluster_.reservations().Of(key).empty()) {
    outbox_.Note(HeadAt(queue_.classes(), key)->first().ref(),
                 fmt::format("starving: reserves {} nodes", prospect.nodes.size()));
  }
  const Duration patience = std::max({stay.patience, config_.starvation_after, kLeastPatience});
  const Time next = now + StayAfter(0, config_);
  if (wait <= patience) {
    Keep(key, prospect);
    return next;
  }
  std::vector<NodeId> open = prospect.by_readiness;
  open.resize(open.size() - budget());
  std::ranges::sort(open);
  Keep(key, prospect, open);
  stay.opened = std::min(stay.opened, now);
  return prospect.declared ? std::min(next, prospect.ready - patience) : next;
}

void Reserver::Keep(const QueueKey& key, const std::optional<Prospect>& prospect,
                    std::span<const NodeId> open) {
  if (!prospect) return cluster_.Unreserve(key);
  const Reservations& reservations = cluster_.reservations();
  const auto is_closed = [&](NodeId node) { return reservations.IsClosed(node); };
  if (!std::ranges::equal(prospect->nodes, reservations.Of(key)) ||
      open.empty() != std::ranges::all_of(prospect->nodes, is_closed)) {
    const QueuedPod& pod = *queue_.Find(key.serial);
    std::string names = NamesOf(prospect->nodes, cluster_.graph());
    if (!open.empty()) names += kPartlyOpen;
    if (pod.exists() && (!restoring_ || names != *pod.pending().reserved))
      outbox_.Emit(action::SaveReservation{pod.ref(), /*in_team=*/false, std::move(names)});
  }
  cluster_.Reserve({key, prospect->declared ? prospect->ready : kNever}, prospect->nodes, open);
}

}  // namespace orslot
