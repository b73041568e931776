#include "policies/state/cluster_state.h"

#include <algorithm>

namespace orslot {
namespace {

// An autoscaler adds a GPU node for pods with GPUs, and other shapes must not fill it meanwhile.
Taint GpusNotReady() { return {"orslot.io/gpus-not-ready", "", "NoSchedule"}; }

// As Graph::Prefetch, for a loop over every booking. GCC would drop a call of it, as of no effect.
[[gnu::always_inline]] inline void Prefetch(std::span<Booking* const> coming) {
  constexpr size_t kTurnsAhead = 8;
  if (coming.size() <= 2 * kTurnsAhead) return;
  const Booking& later = *coming[2 * kTurnsAhead];
  for (const void* part :
       std::initializer_list<const void*>{&later.footprint, &later.tenant, &later.disruption,
                                          &later.disruption.gone_by, &later.standing, &later.most})
    __builtin_prefetch(part);
  coming[kTurnsAhead]->footprint.total.Prefetch();
}

}  // namespace

ClusterState::ClusterState(const SchedulerConfig& config, Clock& clock)
    : config_(config),
      clock_(clock),
      graph_(GraphOptionsOf(config_)),
      placement_(MakePlacement(config_, graph_)) {}

const Throughput& ClusterState::throughput() const {
  if (std::exchange(throughput_version_, graph_.kinds_version()) != graph_.kinds_version()) {
    throughput_ = ThroughputOf(graph_, config_.prices);
  }
  return throughput_;
}

const Guarantees& ClusterState::guarantees() const {
  if (std::exchange(team_quotas_changed_, false)) {
    teams_.Resolve(now());
    guarantees_.Reset(now());
    for (const auto& [name, tenant] : tenants_) {
      for (std::span<Booking* const> left = tenant->bookings(); !left.empty();
           left = left.subspan(1)) {
        Prefetch(left);
        guarantees_.Add(*left.front());
      }
    }
  }
  guarantees_.Settle();
  return guarantees_;
}

const Account& ClusterState::AccountOf(const Team& team) const {
  team.account.Advance(now());
  return team.account;
}

std::vector<const Tenant*> ClusterState::TenantsOf(const Team& team) const {
  std::vector<const Tenant*> tenants;
  for (const std::string& ns : team.allocation()->namespaces()) {
    const Tenant& tenant = *tenants_.find(ns)->second;
    if (&tenant.team() == &team) tenants.push_back(&tenant);
  }
  return tenants;
}

Rate ClusterState::RateOf(const Resources& resources, NodeId node) const {
  return config_.prices.RateOn(graph_.kind(node), resources);
}

Duration ClusterState::EstimateFor(std::optional<Duration> duration) const {
  return std::max(duration.value_or(config_.default_duration), kShortestEstimate);
}

Time ClusterState::next_change() const {
  return std::min({starting_.empty() ? kNever : starting_.begin()->first,
                   calendar_.empty() ? kNever : calendar_.next_change().first, RulesChange()});
}

Time ClusterState::RulesChange() const {
  if (!rules_change_) rules_change_ = teams_.NextChangeAfter(rules_as_of_);
  return *rules_change_;
}

void ClusterState::FollowClock() {
  congestion_.Advance(now());
  while (!calendar_.empty() && calendar_.next_change().first <= now()) {
    const NodeId node = calendar_.next_change().second;
    calendar_.Follow(node, now());
    graph_.NoteGain(node);
    changes_.nodes = true;
  }
  if (RulesChange() <= now()) {
    rules_change_.reset();
    rules_as_of_ = now();
    team_quotas_changed_ = true;
    graph_.NoteGainEverywhere();
    NoteNewVictims();
    for (const auto& [name, team] : teams_.by_name()) {
      NoteAccountChange(*team);
      Loosen(*team);
    }
  }
  while (!starting_.empty() && starting_.begin()->first <= now()) {
    const std::optional<NodeId> node =
        graph_.Find(starting_.extract(starting_.begin()).value().second);
    if (!node) continue;
    NodeSpec spec = graph_.node(*node).spec;
    std::erase(spec.taints, GpusNotReady());
    SetNode(std::move(spec));
  }
}

ClusterChanges ClusterState::TakeChanges() {
  for (const std::string& name : guarantees_.TakeDisplaced()) {
    if (const TeamPtr root = teams_.Find(name)) WakeFamily(*root);
  }
  changes_.gained = graph_.TakeGains();
  changes_.sightings = pod_index_.TakeSightings();
  return std::exchange(changes_, {});
}

bool ClusterState::has_changes() const {
  return graph_.has_gains() || !changes_.loosened.empty() || changes_.nodes || changes_.pods ||
         changes_.victims || pod_index_.has_sightings() || guarantees_.has_displaced();
}

bool ClusterState::SetNode(NodeSpec node) {
  if (const std::optional<NodeId> known = graph_.Find(node.name)) {
    for (const auto& [name, amount] : Resources(node.unready)) {
      if (amount == 0) node.unready.Set(name, graph_.kind(*known).recovered.free[name]);
    }
  }
  const std::string& gpu = config_.gpu_resource;
  const Time started_by = node.created + kNodeStartup;
  if (config_.autoscaling && started_by > now() && node.unready[gpu] > 0 &&
      node.allocatable[gpu] == 0 && !graph_.HasDevices(node.name, gpu)) {
    node.taints.push_back(GpusNotReady());
    starting_.emplace(started_by, node.name);
  }
  const NodeId id = graph_.Mention(node.name);
  const uint64_t kinds = graph_.kinds_version();
  const bool changed = graph_.SetNode(std::move(node));
  NoteKindChange(id, kinds);
  calendar_.Follow(id, now());
  changes_.nodes |= changed;
  if (changed) pod_index_.NoteNewTopology();
  return changed;
}

void ClusterState::RemoveNode(NodeId node) {
  if (const Reservation* reservation = reservations_.On(node)) {
    Unreserve(QueueKey(reservation->holder));
  }
  for (const std::string& name : std::set(reserving_teams_)) {
    for (const std::optional<TeamReservation>& kept : teams_.Find(name)->reservations) {
      if (kept && kept->parts.contains(node)) EndReservationsOf(QueueKey(kept->holder));
    }
  }
  const uint64_t kinds = graph_.kinds_version();
  graph_.RemoveNode(node);
  NoteKindChange(node, kinds);
  calendar_.Follow(node, now());
  changes_.nodes = true;
  pod_index_.NoteNewTopology();
}

void ClusterState::SetTopology(const std::string& node, std::vector<Resources> sockets) {
  graph_.SetTopology(node, std::move(sockets));
}

std::optional<NodeId> ClusterState::SetDevices(const std::string& node,
                                               std::vector<DeviceStock> stocks) {
  const uint64_t kinds = graph_.kinds_version();
  const bool changed = graph_.SetDevices(node, std::move(stocks));
  const std::optional<NodeId> id = changed ? graph_.Find(node) : std::nullopt;
  if (!id) return id;
  NoteKindChange(*id, kinds);
  changes_.nodes = true;
  NodeSpec spec = graph_.node(*id).spec;
  if (std::erase(spec.taints, GpusNotReady()) > 0) SetNode(std::move(spec));
  return id;
}

const std::shared_ptr<Tenant>& ClusterState::TenantNamed(const std::string& name) {
  std::shared_ptr<Tenant>& tenant = tenants_[name];
  if (!tenant) tenant = std::make_shared<Tenant>(name, NewTeam());
  return tenant;
}

void ClusterState::SetNamespace(const std::string& name, bool exists, bool managed) {
  Tenant& tenant = *TenantNamed(name);
  tenant.exists_ = exists;
  tenant.managed_ = managed;
}

void ClusterState::SetNamespaceLabels(const std::string& name, LabelDigests labels) {
  LabelDigests& kept = TenantNamed(name)->labels_;
  if (kept == labels) return;
  kept = std::move(labels);
  pod_index_.NoteNewTopology();
}

void ClusterState::ForgetUnusedTenants() {
  std::erase_if(tenants_, [](const auto& entry) {
    const Tenant& tenant = *entry.second;
    return entry.second.use_count() == 1 && !tenant.exists() && tenant.allocation() == nullptr &&
           tenant.constraints().empty() && tenant.pdbs().empty();
  });
}

void ClusterState::SetQuota(Quota quota) {
  Tenant& tenant = *TenantNamed(quota.ns);
  tenant.constraints_.quotas[std::string(quota.name)] = std::move(quota);
  Loosen(tenant.name());
}

void ClusterState::RemoveQuota(const std::string& ns, const std::string& name) {
  TenantNamed(ns)->constraints_.quotas.erase(name);
  Loosen(ns);
}

void ClusterState::SetLimitRange(LimitRange range) {
  LimitRange& kept = TenantNamed(range.ns)->constraints_.ranges[range.name];
  kept = std::move(range);
  graph_.NoteGainEverywhere();
}

void ClusterState::RemoveLimitRange(const std::string& ns, const std::string& name) {
  TenantNamed(ns)->constraints_.ranges.erase(name);
  graph_.NoteGainEverywhere();
}

void ClusterState::SetPdb(DisruptionBudget budget) {
  Tenant& tenant = *TenantNamed(budget.ns);
  const auto known = tenant.pdbs_.by_name().find(budget.name);
  const DisruptionBudget* const kept =
      known != tenant.pdbs_.by_name().end() ? &known->second : nullptr;
  if (kept != nullptr && *kept == budget) return;
  NoteNewVictims();
  const bool shields_the_same = kept != nullptr && kept->selector == budget.selector &&
                                kept->forbids_all == budget.forbids_all;
  const Sketch reach =
      budget.selector.sketch() & (kept != nullptr ? kept->selector.sketch() : kEverySketch);
  tenant.pdbs_.Set(std::move(budget));
  if (!shields_the_same) FollowBudgets(tenant, reach);
}

void ClusterState::RemovePdb(const std::string& ns, const std::string& name) {
  Tenant& tenant = *TenantNamed(ns);
  const auto known = tenant.pdbs_.by_name().find(name);
  if (known == tenant.pdbs_.by_name().end()) return;
  const Sketch reach = known->second.selector.sketch();
  tenant.pdbs_.Remove(name);
  FollowBudgets(tenant, reach);
  NoteNewVictims();
}

void ClusterState::SetAllocation(const Allocation& allocation, bool afresh) {
  const AllocationSpec& spec = allocation.spec;
  TeamPtr team = teams_.Find(allocation.name);
  std::vector<std::string> namespaces;
  if (team) {
    namespaces = team->allocation()->namespaces();
    teams_.Remove(*team);
  }
  const bool new_team_quota = !team || afresh || team->spec().team_quota != spec.team_quota;
  if (new_team_quota || team->spec().keywords != spec.keywords ||
      team->spec().when_empty != spec.when_empty) {
    graph_.NoteGainEverywhere();
  }
  team_quotas_changed_ |= new_team_quota;
  if (new_team_quota) {
    rules_change_.reset();
    rules_as_of_ = now();
    ++lines_version_;
  }
  for (const auto* rules : {&spec.team_quota.guaranteed, &spec.team_quota.limit}) {
    for (const ResourceRule& rule : *rules) {
      for (const auto& [key, value] : rule.node_selector) graph_.TellKindsBy(key);
    }
  }

  if (!team) team = NewTeam();
  if (afresh) team->account.RemoveAllocation();
  team->account.SetAllocation(allocation, now());
  teams_.Add(team);

  if (afresh || team->users.label() != spec.share_by) {
    ++lines_version_;
    team->users.SetLabel(spec.share_by);
    if (afresh && allocation.status)
      team->users.Load(allocation.status->recent_use_by, allocation.status->as_of.value_or(now()));
  }
  std::ranges::copy(allocation.namespaces(), std::back_inserter(namespaces));
  for (const std::string& ns : namespaces) Reassign(ns, afresh);
  RecountUsers(*team);
  borrowers_.erase(allocation.name);
  if (spec.has_credits && spec.when_empty == WhenEmpty::kBorrow) borrowers_.insert(allocation.name);
  NoteAccountChange(*team);
  Loosen(*team);
  NoteNewVictims();
}

void ClusterState::RemoveAllocation(const std::string& name) {
  ReserveInTeam(name, TeamReservation::kGuarantee, std::nullopt);
  ReserveInTeam(name, TeamReservation::kLimit, std::nullopt);
  const TeamPtr team = teams_.Find(name);
  teams_.Remove(*team);
  borrowers_.erase(name);
  ++lines_version_;

  team_quotas_changed_ = true;
  team->guarantees.clear();  // A paused plan may keep the team, and these point into its parent's.
  for (const std::string& ns : team->allocation()->namespaces()) Reassign(ns, false);
  graph_.NoteGainEverywhere();
}

void ClusterState::CountInQuota(Tenant& tenant, const Resources& before, const Resources& after) {
  NamespaceConstraints& constraints = tenant.constraints_;
  constraints.requested -= before;
  constraints.requested += after;
  if (!constraints.quotas.empty() && !after.Covers(before)) Loosen(tenant.name());
}

void ClusterState::Book(Booking& booking, const std::string& group) {
  Tenant& tenant = *booking.tenant;
  Team& team = *tenant.team_;
  graph_.Add(booking);
  booking.meter.rate = RateOf(booking.held(), booking.node);
  booking.shielded = tenant.Shields(booking.disruption.labels);
  booking.index = static_cast<uint32_t>(tenant.bookings_.size());
  tenant.bookings_.push_back(&booking);
  tenant.sketches_.emplace_back();
  Index(booking, /*indexed=*/true);
  Enlist(booking, group);
  Count(booking, /*counted=*/true);
  ++bookings_by_priority_[booking.priority];
  if (booking.until != kNever) tenant.declared_ends_.insert(booking.until);
  team.account.Open(booking.meter);
  team.held += booking.held();
  NoteAccountChange(team);
  if (booking.ticket) return;  // The queue counts its pod in the quota.
  // Before a borrower can take the cover that its ticket has just given up.
  if (!team_quotas_changed_) guarantees_.CoverArrivals();
  CountInQuota(tenant, {}, booking.requests());

  changes_.pods = changes_.victims = true;
}

void ClusterState::Release(Booking& booking, Time ended, bool gains) {
  Tenant& tenant = *booking.tenant;
  Team& team = *tenant.team_;
  SetDeclaredEnd(booking, kNever);
  Count(booking, /*counted=*/false);
  Enlist(booking, "");
  (tenant.bookings_[booking.index] = tenant.bookings_.back())->index = booking.index;
  tenant.bookings_.pop_back();
  tenant.sketches_[booking.index] = tenant.sketches_.back();
  tenant.sketches_.pop_back();
  Index(booking, /*indexed=*/false);
  graph_.Remove(booking, gains);
  if (--bookings_by_priority_[booking.priority] == 0) bookings_by_priority_.erase(booking.priority);
  team.account.Close(booking.meter, ended);
  team.held -= booking.held();
  NoteAccountChange(team);
  if (booking.ticket) return;
  CountInQuota(tenant, booking.requests(), {});
  changes_.pods = true;
}

void ClusterState::SetGroup(Booking& booking, const std::string& group) {
  if (booking.gang != nullptr ? booking.gang->key == group : group.empty()) return;
  Count(booking, /*counted=*/false);
  Enlist(booking, "");
  Enlist(booking, group);
  Count(booking, /*counted=*/true);
}

void ClusterState::SetDisruption(Booking& booking, const Disruption& disruption) {
  const Disruption& known = booking.disruption;
  const auto indexed_by = [](const Disruption& it) {
    return std::tie(it.labels, it.owner, it.owned_by_pod, it.gone_by);
  };
  const bool reindexes = indexed_by(known) != indexed_by(disruption);
  const auto ranked_by = [](const Disruption& it) {
    return std::tie(it.ours, it.preemptible, it.gone_by, it.waited_since, it.overtook);
  };
  const bool shielded = reindexes ? booking.tenant->Shields(disruption.labels) : booking.shielded;
  const bool bears_on_cover =
      ranked_by(known) != ranked_by(disruption) || shielded != booking.shielded;
  if (!booking.ticket &&
      (reindexes || (known.health != disruption.health && !booking.tenant->pdbs().empty())))
    NoteNewVictims();

  const auto copy = [&](Booking& its) {
    its.disruption = disruption;
    its.shielded = shielded;
  };
  if (reindexes) Index(booking, /*indexed=*/false);
  bears_on_cover ? Amend(booking, copy) : copy(booking);
  if (reindexes) Index(booking, /*indexed=*/true);
}

void ClusterState::SetRank(Booking& booking, const QueueKey& pod) {
  if (booking.disruption.waited_since == pod.since && booking.endless == !pod.line.batch) return;
  Count(booking, /*counted=*/false);
  booking.disruption.waited_since = pod.since;
  booking.endless = !pod.line.batch;
  Count(booking, /*counted=*/true);
}

void ClusterState::StartMeter(Booking& booking, Time at) {
  const Team& team = booking.team();
  team.account.Start(booking.meter, at);
  NoteAccountChange(team);
  // At the cap, only a pod that uses its estimate up lets more accrue.
  if (team.allocation() != nullptr && team.spec().max) Loosen(team);
}

void ClusterState::SetDeclaredEnd(Booking& booking, Time until) {
  Tenant& tenant = *booking.tenant;
  const bool was_overrunning = tenant.overrunning(now());
  if (booking.until != kNever)
    tenant.declared_ends_.erase(tenant.declared_ends_.find(booking.until));
  booking.until = until;
  ++edits_;
  if (until != kNever) tenant.declared_ends_.insert(until);

  if (!was_overrunning || tenant.overrunning(now())) return;
  for (const auto& [holder, nodes] : reservations_.by_holder()) {
    for (const NodeId node : nodes) graph_.NoteGain(node);  // The namespace may backfill again.
  }
  if (tenant.allocation() != nullptr && !reserving_teams_.empty()) WakeFamily(tenant.team());
}

void ClusterState::ReplayMeters(std::span<const Run> runs) {
  struct Event {
    Time at;
    bool ends = false;
    Booking* booking = nullptr;
  };
  std::vector<Event> events;
  team_quotas_changed_ =
      true;  // So that the oldest pods are covered, and not the first to be listed.
  for (const auto& [booking, from, to] : runs) {
    booking->standing = {};
    Account& account = booking->team().account;
    if (!to) {  // Its node, and so its price, may have been unknown when it was listed.
      account.Close(booking->meter, now());
      CountUser(*booking, -1);
      booking->meter.rate = RateOf(booking->held(), booking->node);
      CountUser(*booking, 1);
    }
    account.Open(booking->meter);
    if (from) events.push_back({*from, false, booking});
    if (to) events.push_back({*to, true, booking});
  }
  std::ranges::sort(events, {}, &Event::at);
  for (const auto& [at, ends, booking] : events) {
    Account& account = booking->team().account;
    if (ends) {
      account.Close(booking->meter, at);
    } else {
      account.Start(booking->meter, at);
    }
  }
}

void ClusterState::Reserve(const Reservation& reservation, std::vector<NodeId> nodes,
                           std::span<const NodeId> open) {
  const auto stays = [&](NodeId node) {
    return reservations_.IsClosed(node) != std::ranges::binary_search(open, node);
  };
  if (std::ranges::equal(nodes, reservations_.Of(reservation.holder)) &&
      reservations_.On(nodes[0])->ready == reservation.ready && std::ranges::all_of(nodes, stays)) {
    return;
  }
  Unreserve(reservation.holder);
  for (const NodeId node : nodes) {
    if (const Reservation* other = reservations_.On(node)) Unreserve(QueueKey(other->holder));
  }
  reservations_.Add(reservation, std::move(nodes), open);
}

void ClusterState::Unreserve(const QueueKey& holder) {
  for (const NodeId node : reservations_.Remove(holder)) graph_.NoteGain(node);
}

void ClusterState::ReserveInTeam(const std::string& team, TeamReservation::Of of,
                                 std::optional<TeamReservation> reservation) {
  Team& own = *teams_.Find(team);
  if (own.reservations[of] == reservation) return;
  if (reservation) reserved_teams_[reservation->holder.serial].insert(team);
  if (of == TeamReservation::kGuarantee && own.reservations[of]) {
    for (const auto& [node, part] : own.reservations[of]->parts) {
      guarantors_on_.erase({node, team});
      graph_.NoteGain(node);
    }
  }
  if (of == TeamReservation::kGuarantee && reservation) {
    for (const auto& [node, part] : reservation->parts) guarantors_on_.emplace(node, team);
    // Those that are crowded out may now pass it.
    for (const NodeId node : reservations_.Of(reservation->holder)) graph_.NoteGain(node);
  }
  own.reservations[of] = std::move(reservation);
  own.reservations[0] || own.reservations[1] ? void(reserving_teams_.insert(team))
                                             : void(reserving_teams_.erase(team));
  guarantees_.NoteNewReservation();
  WakeFamily(own);  // The holder too, which may now evict more.
}

bool ClusterState::ReservesInGuarantee(const QueueKey& holder) const {
  const auto teams = reserved_teams_.find(holder.serial);
  return teams != reserved_teams_.end() &&
         std::ranges::any_of(teams->second, [&](const std::string& name) {
           const TeamPtr team = teams_.Find(name);
           if (!team) return false;
           const auto& kept = team->reservations[TeamReservation::kGuarantee];
           return kept && kept->holder == holder;
         });
}

std::vector<TeamPtr> ClusterState::GuarantorsReserving(NodeId node) const {
  std::vector<TeamPtr> teams;
  for (auto each = guarantors_on_.lower_bound({node, ""});
       each != guarantors_on_.end() && each->first == node; ++each)
    teams.push_back(teams_.Find(each->second));
  return teams;
}

void ClusterState::EndReservationsOf(const QueueKey& holder) {
  Unreserve(holder);
  const auto teams = reserved_teams_.extract(holder.serial);
  if (!teams) return;
  for (const std::string& name : teams.mapped()) {
    const TeamPtr team = teams_.Find(name);
    if (!team) continue;
    for (const TeamReservation::Of of : {TeamReservation::kGuarantee, TeamReservation::kLimit}) {
      const std::optional<TeamReservation>& kept = team->reservations[of];
      if (kept && kept->holder.serial == holder.serial)
        ReserveInTeam(team->name(), of, std::nullopt);
    }
  }
}

void ClusterState::SetHolders(const Team& team, std::span<const QueueKey> holders) {
  if (!team.users.SetHolders(holders, now())) return;
  Loosen(team);
  for (const QueueKey& holder : holders) {
    for (const NodeId node : reservations_.Of(holder)) graph_.NoteGain(node);
  }
}

void ClusterState::SetObstruction(const std::string& team, const std::string& words) {
  const TeamPtr own = teams_.Find(team);
  if (own && std::exchange(own->obstruction, words) != words) NoteAccountChange(*own);
}

void ClusterState::Recall(const std::string& team, const Users& users) {
  Team& own = *teams_.Find(team);
  own.users = users;
  RecountUsers(own);
}

TeamPtr ClusterState::NewTeam() const {
  return std::make_shared<Team>(EstimateFor({}), config_.usage_half_life);
}

// Its running pods' meters go along. A new Allocation pays from its creation, unless another has.
void ClusterState::Reassign(const std::string& ns, bool to_new_allocation) {
  Tenant& tenant = *TenantNamed(ns);
  TeamPtr next = teams_.OwnerOf(ns);
  if (next == tenant.team_ || (!next && tenant.allocation() == nullptr)) return;
  if (!next) next = NewTeam();
  for (const Booking* booking : tenant.bookings_) CountUser(*booking, -1);
  const TeamPtr left = std::exchange(tenant.team_, next);
  ++lines_version_;
  const Time paid_until = to_new_allocation && left->allocation() == nullptr ? Time::min() : now();
  for (Booking* booking : tenant.bookings_) {
    const std::optional<Time> started = booking->meter.started;
    left->account.Close(booking->meter, now());
    left->held -= booking->held();
    next->held += booking->held();
    CountUser(*booking, 1);
    next->account.Open(booking->meter);
    if (!started) continue;
    next->account.Advance(now());
    next->account.Start(booking->meter, *started, paid_until);
  }
  team_quotas_changed_ = true;
  NoteAccountChange(*left);
  NoteAccountChange(*next);
}

void ClusterState::Loosen(const std::string& ns) {
  changes_.loosened.insert(ns);
  ++edits_;
}

void ClusterState::Loosen(const Team& team) {
  for (const std::string& ns : team.allocation()->namespaces()) Loosen(ns);
}

// With the teams below it.
void ClusterState::WakeFamily(const Team& team) {
  for (const auto& [name, other] : teams_.by_name()) {
    if (other->IsWithin(team)) Loosen(*other);
  }
}

// For the pods that a selector with the sketch `reach` may select.
void ClusterState::FollowBudgets(Tenant& tenant, Sketch reach) {
  ++lines_version_;
  for (size_t i = 0; i < tenant.bookings_.size(); ++i) {
    if (!MayMatch(reach, tenant.sketches_[i])) continue;
    Booking* const booking = tenant.bookings_[i];
    const bool shielded = tenant.Shields(booking->disruption.labels);
    if (shielded == booking->shielded) continue;
    Amend(*booking, [&](Booking& its) { its.shielded = shielded; });
    graph_.NoteGain(booking->node);  // Others that cannot be evicted may have room now.
  }
}

void ClusterState::CountUser(const Booking& booking, int times) {
  Users& users = booking.team().users;
  users.Count(users.Of(booking.disruption.labels), booking.meter.rate * times, now());
}

void ClusterState::RecountUsers(const Team& team) {
  if (team.users.label().empty()) return;
  team.users.StopAll(now());
  for (const Tenant* tenant : TenantsOf(team)) {
    for (const Booking* booking : tenant->bookings()) CountUser(*booking, 1);
  }
}

void ClusterState::NoteAccountChange(const Team& team) {
  if (team.allocation() == nullptr) return;
  changed_accounts_.insert(team.name());
  if (team.spec().max_debt) ++debts_version_;
}

// Its bookings may now fall under other rules.
void ClusterState::NoteKindChange(NodeId node, uint64_t kinds_before) {
  if (graph_.kinds_version() == kinds_before || graph_.node(node).usages.empty()) return;
  team_quotas_changed_ |= std::ranges::any_of(
      teams_.by_name(), [](const auto& entry) { return entry.second->bounded; });
}

void ClusterState::Count(Booking& booking, bool counted) {
  if (team_quotas_changed_) return;
  counted ? guarantees_.Add(booking) : guarantees_.Remove(booking);
}

void ClusterState::Index(Booking& booking, bool indexed) {
  Tenant& tenant = *booking.tenant;
  const Disruption& disruption = booking.disruption;
  indexed ? pod_index_.Add(booking) : pod_index_.Remove(booking);
  CountUser(booking, indexed ? 1 : -1);
  if (indexed) tenant.sketches_[booking.index] = SketchOfPod(tenant.name(), disruption.labels);
  if (!disruption.owned_by_pod) return;
  if (indexed) {
    tenant.owned_.emplace(disruption.owner, &booking);
  } else {
    const auto is_it = [&](const auto& entry) { return entry.second == &booking; };
    tenant.owned_.erase(
        std::find_if(tenant.owned_.lower_bound(disruption.owner), tenant.owned_.end(), is_it));
  }
}

// With no `group`, takes it out of its gang.
void ClusterState::Enlist(Booking& booking, const std::string& group) {
  if (!group.empty()) {
    booking.gang = &gangs_.try_emplace(group, Gang{group}).first->second;
    booking.gang->members.push_back(&booking);
  } else if (Gang* const left = std::exchange(booking.gang, nullptr)) {
    std::erase(left->members, &booking);
    if (left->members.empty()) gangs_.erase(gangs_.find(left->key));
  }
}

}  // namespace orslot
