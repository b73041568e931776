#include "policies/inspect/viewer.h"

#include <algorithm>

#include "policies/assign/place/forecast.h"
#include "policies/history/run_book.h"
#include "policies/state/teams/team_usage.h"

namespace orslot::view {
namespace {

Resources ContainerGets(const PreparedRequest& prepared, const Candidate& candidate) {
  return Deliver(prepared.requirements(), candidate.mix, /*applied=*/{}).resources.requests;
}

Room Shown(Room room) {
  room.free = room.free.WithoutTypeCounters();
  return room;
}

// Empty if none of its pods waits. The one that is held back most speaks for it.
std::optional<WaitingWorkload> ViewOf(const Workload& workload, const Queue& queue,
                                      const Reporter& reporter) {
  const auto rank = [](const QueuedPod& pod) {
    return std::tuple(!pod.is<state::Blocked>(), !pod.is<state::Queued>(), pod.key());
  };
  const QueuedPod* speaker = nullptr;
  std::vector<WaitingWorkload::Member> pods;
  for (const QueuedPod* member : workload.members()) {
    if (!member->WaitsFor()) continue;
    pods.push_back({member->ref().name, member->attempts().idle_since()});
    if (speaker == nullptr || rank(*member) < rank(*speaker)) speaker = member;
  }
  if (speaker == nullptr) return std::nullopt;

  const Pending& pending = speaker->pending();
  const Reporter::Answer answer = reporter.AnswerFor(*speaker);
  const Allocation* const allocation = speaker->prepared().tenant().allocation();
  return WaitingWorkload{speaker->ref().ns,
                         pending.top_owner,
                         *pending.group_name,
                         std::move(pods),
                         speaker->key(),
                         answer ? answer->reason : *speaker->WaitsFor(),
                         answer,
                         speaker->is<state::Queued>() ? queue.classes().Of(workload)->id : 0,
                         speaker->is<state::Blocked>()
                             ? ExpectedStart()
                             : speaker->reported().start.value_or(ExpectedStart()),
                         allocation != nullptr ? allocation->name : speaker->ref().ns};
}

BalanceView ViewOf(const ClusterState& cluster, TeamUsage usage) {
  const Team& team = *usage.team;
  const Account& account = cluster.AccountOf(team);
  BalanceView view = BalanceView::Of(*team.allocation(), account.status(), cluster.now());
  view.burn = account.burn();
  view.runs_out = account.WhenEmpty();
  view.in_use = std::move(usage.in_use);
  view.borrowed = std::move(usage.borrowed);
  view.words = std::move(usage.words);
  view.valid = team.mistake.empty();
  view.guarantee_fits = usage.overcommitment.empty();
  view.guarantee_kept = team.obstruction.empty();
  view.effective = usage.ignored.empty();
  view.recent_use_by = team.users.Heaviest(cluster.now());
  view.namespaces.clear();
  for (const Tenant* tenant : cluster.TenantsOf(team)) view.namespaces.push_back(tenant->name());
  return view;
}

// A parent's cover is no safety where its children have guarantees, since they can take that back.
bool IsSafelyCovered(const ClusterState& cluster, const Booking& booking) {
  const Team* const guarantor = cluster.guarantees().StandingOf(booking).guarantor;
  const auto is_undivided = [](const QuotaRule& rule) { return rule.own == rule.amount; };
  return guarantor != nullptr &&
         (guarantor == &booking.team() || std::ranges::all_of(guarantor->guarantees, is_undivided));
}

RunningWorkload ViewOf(const ClusterState& cluster, const Booking& first) {
  RunningWorkload view{.ns = first.tenant->name(),
                       .name = first.NameOfWorkload(),
                       .pod = first.name,
                       .id = RunRecord::IdOf(first.uid),
                       .shape = first.shape,
                       .covered = IsSafelyCovered(cluster, first),
                       .since = first.since,
                       .end = first.until,
                       .waited = first.waited};
  for (const Booking* member : first.workload()) {
    if (member->ticket) continue;
    ++view.pods;
    view.nodes.push_back(cluster.graph().node(member->node).spec.name);
    view.since = std::min(view.since, member->since);
    view.end = std::max(view.end, member->until);
  }
  std::ranges::sort(view.nodes);
  view.nodes.erase(std::unique(view.nodes.begin(), view.nodes.end()), view.nodes.end());
  view.nodes.resize(std::min(view.nodes.size(), kMostNodesOfARun));
  return view;
}

// If nothing else were to start.
Time EarliestStart(ClusterState& cluster, const SearchQuery& query, const Obstacle& obstacle) {
  if (obstacle.failure == FitFailure::kBalance) return obstacle.until;
  if (obstacle.failure != FitFailure::kRoom) return kNever;
  const std::optional<Forecast> forecast = SoonestFor(cluster, query, *obstacle.candidate);
  return forecast && forecast->declared ? forecast->ready : kNever;
}

}  // namespace

QueueSummary Summary(const ClusterState& cluster, const Queue& queue) {
  return {cluster.graph().ids().size(), cluster.reservations().count(),
          static_cast<size_t>(queue.tally().ticketed + queue.tally().clearing), queue.pods().size(),
          std::min({queue.next_timer(), queue.waitlist().next_retry(), cluster.next_change()})};
}

WaitingView Waiting(const ClusterState& cluster, const Queue& queue) {
  Time oldest = cluster.now();
  for (const auto& [key, queued] : queue.classes().in_order()) {
    oldest = std::min(oldest, queued->head().first().attempts().idle_since());
  }
  return {queue.waiting(), cluster.now() - oldest};
}

Task<QueueListing> List(const ClusterState& cluster, const Queue& queue, const Reporter& reporter) {
  QueueListing listing{cluster.now()};
  listing.workloads.reserve(queue.pods().size());
  for (Workload::Id id; const Workload* workload = queue.WorkloadAfter(id);) {
    id = workload->id();
    cluster.clock().CountSteps(kStepsPerGlance * (std::ssize(workload->members()) + 1));
    if (auto waiting = ViewOf(*workload, queue, reporter))
      listing.workloads.push_back(std::move(*waiting));
    co_yield kPause;
  }
  co_return listing;
}

std::optional<NodeView> NodeNamed(const ClusterState& cluster, const Queue& queue,
                                  std::string_view name) {
  const std::optional<NodeId> id = cluster.graph().Find(name);
  if (!id) return std::nullopt;
  const Node& node = cluster.graph().node(*id);
  const auto ref_of = [&](PodSerial serial) {
    return queue.pods().contains(serial) ? queue.pods().at(serial).ref() : PodRef();
  };

  NodeView view{.taints = node.spec.taints};
  for (const NodeUsage* usage : node.usages) {
    const Booking& booking = ClusterState::BookingOf(usage);
    PodRef pod = booking.pod();
    if (booking.ticket) pod.name = ref_of(booking.holder).name;
    view.holders.push_back({std::move(pod), booking.shape,
                            booking.footprint.total.WithoutTypeCounters(), booking.since,
                            booking.until, booking.ticket});
  }
  if (const Reservation* reserved = cluster.reservations().On(*id)) {
    view.reservation = {ref_of(reserved->holder.serial), reserved->ready};
  }
  return view;
}

// From the back, since a booking that goes has its place taken by the last. So none is missed.
RunningSlice Running(const ClusterState& cluster, const std::string& ns, size_t left) {
  constexpr size_t kBookingsPerSlice = 500;
  const auto tenant = cluster.tenants().find(ns);
  if (tenant == cluster.tenants().end()) return {};
  const auto& bookings = tenant->second->bookings();
  left = std::min(left, bookings.size());
  RunningSlice slice{.left = left - std::min(left, kBookingsPerSlice)};
  while (left > slice.left) {
    const Booking& booking = *bookings[--left];
    if (booking.ticket || booking.daemon || booking.disruption.is_claim) continue;
    if (booking.gang == nullptr ||
        *std::ranges::find(booking.gang->members, false, &Booking::ticket) == &booking)
      slice.workloads.push_back(ViewOf(cluster, booking));
  }
  return slice;
}

NodesView Nodes(const ClusterState& cluster) {
  const Graph& graph = cluster.graph();
  NodesView view;
  view.nodes.reserve(graph.ids().size());
  std::vector<std::optional<size_t>> load_of_state(graph.id_limit() + 1);
  std::map<const NodeKind*, std::shared_ptr<const Room>> empty_of_kind;
  for (const NodeId id : graph.ids()) {
    std::optional<size_t>& load = load_of_state[graph.state_number(id)];
    if (!load) {
      std::shared_ptr<const Room>& empty = empty_of_kind[&graph.kind(id)];
      if (!empty) empty = std::make_shared<Room>(Shown(graph.kind(id).empty));
      load = view.loads.size();
      view.loads.push_back({empty, Shown(graph.room(id))});
    }
    const Node& node = graph.node(id);
    view.nodes.push_back(
        {node.spec.name, node.zone, node.rack, *load, cluster.reservations().IsClosed(id)});
    view.nodes.back().maintenance = cluster.calendar().NextOn(id, cluster.now());
    for (const Taint& taint : node.spec.taints) view.nodes.back().taints.push_back(taint.key);
  }
  return view;
}

std::vector<ResourceTotal> Totals(const ClusterState& cluster) {
  const Graph& graph = cluster.graph();
  std::vector<ResourceTotal> totals;
  const auto total_of = [&](const std::string& name) -> ResourceTotal& {
    const auto found = std::ranges::find(totals, name, &ResourceTotal::name);
    return found != totals.end() ? *found : totals.emplace_back(ResourceTotal{name});
  };
  for (const auto& [kind, nodes] : graph.kinds()) {
    for (const auto& [name, amount] : kind.empty.free) {
      total_of(name).capacity += __int128{amount} * nodes;
    }
  }
  for (std::span<const NodeId> left = graph.ids(); !left.empty(); left = left.subspan(1)) {
    graph.Prefetch(left);
    const bool reserved = cluster.reservations().IsClosed(left.front());
    for (const auto& [name, amount] : graph.room(left.front()).free) {
      ResourceTotal& total = total_of(name);
      total.free += amount;
      total.reserved += reserved ? amount : 0;
    }
  }
  std::erase_if(totals, [](const ResourceTotal& total) { return IsTypeCounter(total.name); });
  return totals;
}

std::vector<BalanceView> Balances(const ClusterState& cluster) {
  std::vector<BalanceView> balances;
  for (TeamUsage& usage : UsageOfTeams(cluster))
    balances.push_back(ViewOf(cluster, std::move(usage)));
  return balances;
}

Statement StatementOf(const ClusterState& cluster, UsageLedger& usage, const std::string& ns) {
  Statement statement{
      .now = cluster.now(), .usage = usage.RecordsOf(ns), .labels = cluster.config().usage_labels};
  if (const TeamPtr team = cluster.teams().OwnerOf(ns)) {
    statement.balance = ViewOf(cluster, UsageOfTeam(cluster, *team));
  }
  return statement;
}

std::optional<TicketView> TicketOf(const Queue& queue, const std::string& id) {
  const QueuedPod* pod = queue.FindPod(id);
  if (pod == nullptr) pod = queue.FindAdmission(id);
  if (pod == nullptr || pod->ticket() == nullptr) return std::nullopt;
  const Ticket& ticket = *pod->ticket();
  Footprint footprint = ticket.booking().footprint;
  footprint.total = footprint.total.WithoutTypeCounters();
  return TicketView{ticket.label(),
                    ticket.node_name(),
                    ContainerGets(*ticket.prepared(), *ticket.candidate()),
                    ticket.prepared()->HeldIn(ticket.applied()).requests,
                    std::move(footprint),
                    ticket.booking().meter.rate};
}

Diagnosis Diagnose(ClusterState& cluster, const Observation& pod) {
  const PreparedPtr& prepared = pod.prepared;
  const Time now = cluster.now();
  const SearchQuery query{.prepared = prepared,
                          .mutability = {TimelyShapes(prepared->request(), now, now)},
                          .key = {prepared->requirements().priority,
                                  now,
                                  UINT64_MAX,
                                  false,
                                  {},
                                  Category::Of(prepared->tenant(), *pod.pending).line},
                          .yielding = prepared->tenant().yields(),
                          .labels = LabelsOf(pod.pending)};
  const Transaction what_if(cluster);
  const std::vector<Obstacle> obstacles = FindObstacles(what_if, query).Finish();
  Diagnosis diagnosis{{}, Summarize(obstacles, *prepared, /*with_free_amounts=*/true).message};
  Time earliest = kNever;
  for (const Obstacle& obstacle : obstacles) {
    earliest = std::min(earliest, EarliestStart(cluster, query, obstacle));
    diagnosis.verdicts.push_back({obstacle.candidate->mix.label,
                                  ContainerGets(*prepared, *obstacle.candidate),
                                  obstacle.failure == FitFailure::kNone,
                                  Describe(obstacle, *prepared, /*with_free_amounts=*/true)});
  }
  if (!pod.missing_claim.empty()) {
    diagnosis.summary = pod.missing_claim;
    for (Diagnosis::Verdict& verdict : diagnosis.verdicts) {
      if (verdict.fits) verdict = {verdict.shape, verdict.container, false, pod.missing_claim};
    }
  } else if (earliest != kNever)
    diagnosis.summary += StartNote({std::chrono::ceil<std::chrono::seconds>(earliest)});
  return diagnosis;
}

}  // namespace orslot::view
