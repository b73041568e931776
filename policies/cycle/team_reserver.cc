#include "policies/cycle/team_reserver.h"

#include <fmt/format.h>

#include "policies/assign/preempt/team_forecast.h"
#include "policies/cycle/starving.h"

namespace orslot {

namespace {

constexpr std::array kReservable = {TeamReservation::kGuarantee, TeamReservation::kLimit};

bool HasOwnOrder(const Team& team) { return team.bounded || !team.users.label().empty(); }

bool HoldsAny(const Team& team, const QueueKey& workload) {
  const auto is_its = [&](const auto& kept) { return kept && kept->holder == workload; };
  return std::ranges::any_of(team.reservations, is_its) ||
         (team.parent && HoldsAny(*team.parent, workload));
}

}  // namespace

Task<Time> TeamReserver::Review() {
  if (config_.reserved_share <= 0 || cluster_.teams().by_name().empty()) co_return kNever;
  const uint64_t version = queue_.version() + cluster_.version();
  if (unvisited_.empty() && walked_as_of_ == version && next_walk_ > clock_.now())
    co_return next_walk_;
  if (unvisited_.empty() && ration_.next() > clock_.now()) co_return ration_.next();
  if (unvisited_.empty()) {
    next_walk_ = kNever;
    walked_as_of_ = version;
    unvisited_ = co_await FindStarving();
    ration_.Spend(clock_.now(), Ration::RestAfter(std::ssize(unvisited_) * kStepsPerPod));
  }
  for (work_ = 0; !unvisited_.empty() && work_ < kNodesPerReview; unvisited_.pop_front()) {
    const Starving& next = unvisited_.front();
    for (const TeamReservation::Of of : kReservable) {
      for (TeamPtr team = next.team; team; team = team->parent) {
        const bool has_rules =
            !(of == TeamReservation::kGuarantee ? team->guarantees : team->limits).empty();
        if (!has_rules || taken_.contains({team->name(), of})) continue;
        const bool reserves = co_await Reconsider(next.key, team, of);
        if (reserves) taken_.emplace(team->name(), of);
        if (reserves && of == TeamReservation::kGuarantee) break;  // One guarantee covers it.
      }
    }
    clock_.CountSteps(kStepsPerCheck);
    co_yield kPause;
  }
  if (unvisited_.empty()) EndWalk();
  co_return unvisited_.empty() ? next_walk_ : clock_.now();
}

void TeamReserver::Restore() {
  restoring_ = true;
  for (int reviews = 0; reviews < kReviewsAtRestart && Review().Finish() <= clock_.now();)
    ++reviews;
  restoring_ = false;
}

// Of the teams that have rules or `shareBy`, in the order that holds within a team.
Task<std::deque<TeamReserver::Starving>> TeamReserver::FindStarving() {
  std::deque<Starving> found;
  const ClassesInOrder& classes = queue_.classes().in_order();
  const auto& teams = cluster_.guarantees().teams().by_name();
  if (std::ranges::none_of(teams, [](const auto& it) { return HasOwnOrder(*it.second); }))
    co_return found;
  size_t read = 0;
  for (auto queued = classes.begin();
       (queued = FirstStarving(cluster_, classes, queued, next_walk_)) != classes.end();) {
    const QueueKey key = queued->first;
    const TeamPtr& team = queued->second->head().first().prepared().tenant().shared_team();
    if (HasOwnOrder(*team)) found.push_back({key, team});
    ++queued;
    clock_.CountSteps(kStepsPerGlance);
    if (++read % kClassesPerReview != 0) continue;
    co_yield kPause;
    queued = classes.upper_bound(key);
  }
  const auto is_ahead = [](const Starving& a, const Starving& b) {
    return a.key.IsAheadInTeam(b.key);
  };
  if (!std::ranges::is_sorted(found, is_ahead)) std::ranges::sort(found, is_ahead);
  TakeTurns(found);
  co_return found;
}

// Reorders the workloads of each team that has `shareBy`, within the places that they have. One
// that has the team's reservation keeps it, or users who are about equal would take it from each
// other.
void TeamReserver::TakeTurns(std::deque<Starving>& starving) const {
  std::map<const Team*, std::vector<size_t>> places;
  for (size_t i = 0; i < starving.size(); ++i) {
    if (!starving[i].team->users.label().empty()) places[starving[i].team.get()].push_back(i);
  }
  for (const auto& [team, own] : places) {
    std::vector<std::pair<std::pair<bool, double>, Starving>> ranked;
    for (const size_t place : own) {
      const QueueKey& key = starving[place].key;
      const double use = team->users.RecentUse(key.line.user, clock_.now());
      ranked.emplace_back(std::pair(!HoldsAny(*team, key), use), starving[place]);
    }
    std::ranges::stable_sort(ranked, [](const auto& a, const auto& b) {
      return std::pair(b.second.key.Level(), a.first) < std::pair(a.second.key.Level(), b.first);
    });
    for (size_t i = 0; i < own.size(); ++i) starving[own[i]] = ranked[i].second;
    team->users.SetNextToReserve(ranked[0].second.key.line.user);
  }
}

void TeamReserver::EndWalk() {
  std::erase_if(stays_, [&](const auto& stay) { return queue_.Find(stay.first.first) == nullptr; });
  for (const std::string& team : std::set(cluster_.reserving_teams())) {
    for (const TeamReservation::Of of : kReservable) {
      if (!taken_.contains({team, of})) cluster_.ReserveInTeam(team, of, std::nullopt);
    }
  }
  taken_.clear();
}

Task<bool> TeamReserver::Reconsider(QueueKey key, TeamPtr team, TeamReservation::Of of) {
  const Workload* const workload = HeadAt(queue_.classes(), key);
  clock_.CountSteps(kStepsPerGlance);
  if (workload == nullptr) next_walk_ = clock_.now();
  if (workload == nullptr || workload->first().attempts().vain.is_set()) co_return false;
  // One that holds out, like one that kube-scheduler has refused, would keep room for nothing.
  const Lane::Entry* const refused = queue_.waitlist().Find(queue_.classes().Of(*workload)->id);
  if (refused != nullptr && refused->holds_out) co_return false;
  const Time now = clock_.now();
  const Graph& graph = cluster_.graph();
  const std::optional<TeamReservation>& kept = team->reservations[of];
  const bool holds = kept && kept->holder == key;
  Stay& stay = stays_[{key.serial, {team->name(), of}}];

  const bool is_hopeless = !stay.reserved && stay.searched_as_of == cluster_.version();
  const Time due =
      stay.next_search + (is_hopeless ? config_.starvation_after * kHopelessRests : Duration(0));
  if (stay.reserved == holds && due > now) {
    next_walk_ = std::min(next_walk_, due);
    co_return holds;
  }

  const size_t work = queue_.classes().Of(*workload)->work(graph);
  const PodRef pod = workload->first().ref();
  const int64_t pods = std::ssize(workload->first().prepared().tenant().bookings());
  ration_.Spend(now, Ration::RestAfter(pods * kStepsPerGlance));
  const WorkloadRequest request = workload->NextLineup(graph).request;
  const bool is_saved = of == TeamReservation::kGuarantee && workload->first().exists();
  const std::string saved = *workload->first().pending().reserved_in_team;
  std::optional<Prospect> found;
  if (restoring_ && is_saved && !saved.empty()) {
    found = co_await ProspectInTeam(cluster_, ConfinedTo(saved, request, graph), team, of, {});
    if (found) stay.moves_after = now + StayAfter(0, config_);
  } else if (holds && !request.is_group()) {
    const NodeId node = kept->parts.begin()->first;
    found = co_await ProspectInTeam(cluster_, request, team, of, node);
  } else if (holds && of == TeamReservation::kGuarantee) {
    std::vector<NodeId> nodes;
    for (const auto& part : kept->parts) nodes.push_back(part.first);
    const WorkloadRequest there = ConfinedTo(NamesOf(nodes, graph), request, graph);
    found = co_await ProspectInTeam(cluster_, there, team, of, std::nullopt);
  }
  if (!found || (stay.moves_after <= now && found->ready > now)) {
    work_ += work;
    std::optional<Prospect> other =
        co_await ProspectInTeam(cluster_, request, team, of, std::nullopt);
    if (!found || (other && other->nodes != found->nodes && IsWorthAMove(*found, *other, now))) {
      stay.moves_after = now + StayAfter(found ? ++stay.moves : stay.moves, config_);
      found = std::move(other);
    }
  }
  const auto has_gone = [&](NodeId node) { return !graph.node(node).present; };
  if (HeadAt(queue_.classes(), key) == nullptr || cluster_.teams().Find(team->name()) != team ||
      !request.tenant().team().IsWithin(*team) ||
      (found && std::ranges::any_of(found->nodes, has_gone))) {
    next_walk_ = now;
    co_return false;
  }

  stay.reserved = found.has_value();
  if (stay.reserved) {
    if (!holds)
      outbox_.Note(pod, fmt::format("starving: reserves within the Allocation {}", team->name()));
    const Prospect& prospect = *found;
    const auto is_kept = [&](NodeId node) { return holds && kept->parts.contains(node); };
    if (is_saved && !std::ranges::all_of(prospect.nodes, is_kept)) {
      std::string names = NamesOf(prospect.nodes, graph);
      if (!restoring_ || names != saved)
        outbox_.Emit(action::SaveReservation{pod, /*in_team=*/true, std::move(names)});
    }
    // Room that is there now has no time by which others could be gone.
    const Time ready = prospect.declared && prospect.ready > now ? prospect.ready : kNever;
    cluster_.ReserveInTeam(
        team->name(), of,
        TeamReservation{key, request.tenant().team().name(), ready, prospect.parts});
  } else if (holds) {
    cluster_.ReserveInTeam(team->name(), of, std::nullopt);
  }
  // All search at the same moments, which saves reviews.
  const Duration period = StayAfter(0, config_);
  stay.next_search = now + period - now.time_since_epoch() % period;
  stay.searched_as_of = cluster_.version();
  next_walk_ = std::min(next_walk_, stay.next_search);
  co_return stay.reserved;
}

void TeamReserver::NoteHolders() {
  if (cluster_.teams().by_name().empty()) return;
  std::map<std::string, std::vector<QueueKey>> by_team;
  for (const std::string& team : std::exchange(sharing_, {})) by_team[team];
  const auto add = [&](const QueueKey& holder) {
    const QueuedPod* const pod = queue_.Find(holder.serial);
    if (pod == nullptr || pod->prepared().tenant().team().users.label().empty() || holder.rejoins)
      return;
    by_team[*sharing_.insert(pod->prepared().tenant().team().name()).first].push_back(holder);
  };
  for (const auto& [holder, nodes] : cluster_.reservations().by_holder()) add(holder);
  for (const std::string& team : cluster_.reserving_teams()) {
    for (const std::optional<TeamReservation>& kept : cluster_.teams().Find(team)->reservations) {
      if (kept) add(kept->holder);
    }
  }
  for (const auto& [name, holders] : by_team) {
    if (const TeamPtr team = cluster_.teams().Find(name)) cluster_.SetHolders(*team, holders);
  }
}

}  // namespace orslot
