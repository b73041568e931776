#include "policies/cycle/reserver.h"

#include <fmt/format.h>

#include <algorithm>

namespace orslot {
namespace {

Duration FirstStay(const SchedulerConfig& config) {
  return std::max(config.starvation_after / 4, kShortestStay);
}

}  // namespace

Task<Time> Reserver::Review() {
  if (config_.reserved_share <= 0) co_return kNever;
  work_ = 0;
  std::erase_if(stays_, [&](const auto& stay) { return queue_.Find(stay.first) == nullptr; });

  Time next = kNever;
  std::set<QueueKey> kept;
  size_t used = 0;
  for (std::optional<QueueKey> key; used < budget() && (key = NextStarving(key, next));) {
    Time again_at = co_await Reconsider(*key, used == 0 ? SIZE_MAX : budget() - used);
    next = std::min(next, again_at);
    used += cluster_.reservations().Of(*key).size();
    if (!cluster_.reservations().Of(*key).empty()) kept.insert(*key);
    clock_.CountSteps(kStepsPerGlance);
    co_yield kPause;
  }
  std::vector<QueueKey> ended;
  for (const auto& [holder, reserved] : cluster_.reservations().by_holder()) {
    if (kept.contains(holder) || cluster_.reservations().On(reserved[0])->expires != kNever)
      continue;
    ended.push_back(holder);
  }
  for (const QueueKey& holder : ended) cluster_.Unreserve(holder);
  co_return next;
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
  const auto& classes = queue_.classes().in_order();
  for (auto queued = after ? classes.upper_bound(*after) : classes.begin();
       queued != classes.end();) {
    QueueKey key = queued->first;
    const Time starves =
        key.since + (key.bumped != Time() ? Duration(0) : config_.starvation_after);
    if (starves > clock_.now()) {
      next = std::min(next, starves);
      key.since = kNever;  // Those of its rank behind it are younger.
      queued = classes.upper_bound(key);
    } else if (has_searched_enough() && cluster_.reservations().Of(key).empty()) {
      next = clock_.now();
      const auto& holders = cluster_.reservations().by_holder();
      const auto holder = holders.upper_bound(key);
      queued = holder != holders.end() ? classes.lower_bound(holder->first) : classes.end();
    } else if (queued->second->head().complete()) {
      return key;
    } else {
      ++queued;
    }
  }
  return std::nullopt;
}

const Workload* Reserver::HeadAt(const QueueKey& key) const {
  const auto queued = queue_.classes().in_order().find(key);
  if (queued == queue_.classes().in_order().end()) return nullptr;
  return queued->second->head().complete() ? &queued->second->head() : nullptr;
}

Task<Time> Reserver::Reconsider(QueueKey key, size_t most_nodes) {
  const Workload* workload = HeadAt(key);
  if (workload == nullptr) co_return kNever;
  const Time now = clock_.now();
  const Graph& graph = cluster_.graph();
  const Reservations& reservations = cluster_.reservations();
  const auto patient_request = [&] {
    WorkloadRequest request = workload->NextLineup(graph).request;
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
  std::optional<Prospect> found = co_await ProspectOf(cluster_, patient_request());
  const auto has_gone = [&](NodeId node) { return !graph.node(node).present; };
  workload = HeadAt(key);
  if (workload == nullptr || (found && std::ranges::any_of(found->nodes, has_gone))) co_return now;
  if (found && found->nodes.size() > most_nodes) found.reset();
  if (found && found->nodes.size() > budget()) {
    stay.reserved = true;
    co_return stay.until = KeepBeyondBudget(key, *found);
  }
  // A move wastes what has been drained, so it must halve the wait.
  if (current && (!found || (found->ready - now) * 2 > current->ready - now)) found = current;
  if (found && !std::ranges::equal(found->nodes, reservations.Of(key))) {
    if (!reservations.Of(key).empty()) ++stay.moves;
    outbox_.Note(workload->first().ref(),
                 fmt::format("starving: reserves {}{}", graph.node(found->nodes[0]).spec.name,
                             found->nodes.size() > 1 ? " and other nodes" : ""));
  }
  Keep(key, found);

  // It stays twice as long after each move, so that at last a node has the time to drain.
  stay.until = now + FirstStay(config_) * (1 << std::min(stay.moves, kMostStayDoublings));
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
  if (restoring_ && !prospect.declared && prospect.has_free_node) stay.patience = 2 * wait;
  if (cluster_.reservations().Of(key).empty()) {
    outbox_.Note(HeadAt(key)->first().ref(),
                 fmt::format("starving: reserves {} nodes", prospect.nodes.size()));
  }
  const Duration patience = std::max({stay.patience, config_.starvation_after, kLeastPatience});
  const Time next = now + FirstStay(config_);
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
  if (prospect) {
    cluster_.Reserve({key, prospect->declared ? prospect->ready : kNever}, prospect->nodes, open);
  } else {
    cluster_.Unreserve(key);
  }
}

}  // namespace orslot
