#include "policies/snapshot/take.h"

#include <algorithm>
#include <set>
#include "policies/assign/place/forecast.h"
#include "policies/snapshot/inside.h"

namespace orslot {
namespace {

using Inside = Snapshot::Inside;

struct Ending {
  Time at = kNever;
  bool guess = false;
};

Ending EndingOf(const Booking& booking, const RunTimes& run_times, Time now) {
  if (booking.leaving()) {
    return {booking.doomed ? now : std::max(booking.disruption.gone_by, now)};
  }
  if (booking.until != kNever) return {ExpectedEnd(booking, now), booking.until < now};
  const std::optional<Duration> guess =
      run_times.Guess(booking.run_time_key, booking.shape, booking.speed);
  if (!guess || booking.endless) return {};
  return {booking.since + *guess >= now ? booking.since + *guess : ExpectedEnd(booking, now), true};
}

Pod PodOf(const Booking& booking, const std::string& node, const Queue& queue) {
  std::optional<Duration> duration;
  if (booking.until != kNever) duration = booking.until - booking.since;
  Pod pod{.ref = booking.pod(),
          .node = node,
          .daemon = booking.daemon,
          .endless = booking.endless,
          .priority = booking.priority,
          .requests = booking.requests(),
          .created = booking.since,
          .started = booking.since,
          .grant = Grant{booking.shape, booking.footprint, booking.since, duration},
          .disruption = booking.disruption,
          .anti_affinity = booking.anti_affinity};
  pod.disruption.marked = false;
  pod.disruption.place =
      Owner{.place = pod.ref.uid}.place_hash();  // Its successor's, in the start estimator.
  const Workload* group = booking.gang != nullptr ? queue.FindGroup(booking.gang->key) : nullptr;
  if (group == nullptr) return pod;
  const auto entry = group->roster().members().find(pod.ref.uid);
  if (entry == group->roster().members().end()) return pod;
  const Roster::Member& member = entry->second;
  pod.deleting = member.stage == Roster::Stage::kLeaving;
  pod.grant->workers = member.workers;
  pod.member = std::make_shared<GroupMember>(GroupMember{{.key = booking.gang->key,
                                                          .workers = member.workers,
                                                          .part = member.part,
                                                          .incarnation = member.incarnation},
                                                         member.role,
                                                         member.returns});
  return pod;
}

// How many waiting pods of each namespace are copied. What some do not need goes to the others.
size_t PartOfEach(const Queue& queue) {
  std::map<std::string_view, size_t> by_namespace;
  for (const auto& [key, pods] : queue.waiting()) by_namespace[key.first] += pods;
  std::multiset<size_t> needs;
  for (const auto& [ns, pods] : by_namespace) needs.insert(pods);
  size_t left = kMostWaitingInSnapshot;
  for (; needs.size() > 1 && *needs.begin() * needs.size() <= left; needs.erase(needs.begin())) {
    left -= *needs.begin();
  }
  return left / needs.size();
}

// A pod that nothing can evict, for all of a node's pods that stay.
class Lump {
 public:
  void Add(const Booking& booking) {
    const Footprint& more = booking.footprint;
    footprint_.total += more.total;
    std::ranges::copy(more.sockets, std::back_inserter(footprint_.sockets));
    std::ranges::copy(more.cards, std::back_inserter(footprint_.cards));
    footprint_.whole_node |= more.whole_node;
    daemons_ &= booking.daemon;
  }

  bool empty() const { return footprint_.total.empty(); }
  Pod On(const std::string& node, Time now) && {
    return {.ref = {"", node, "node/" + node},
            .node = node,
            .daemon = daemons_,
            .endless = true,
            .priority = INT32_MAX,
            .grant = Grant{"", std::move(footprint_), now}};
  }

 private:
  Footprint footprint_;
  bool daemons_ = true;
};

// What orslot does not model, or does not decide, cannot be foreseen.
bool IsForeseeable(const QueuedPod& pod) {
  return pod.exists() && !pod.leaving() && !pod.has_refusals() &&
         !pod.is<state::Blocked, state::Unclaimed>();
}

// Its claims' devices and its volumes are in its requirements already.
std::shared_ptr<const Pending> PendingOf(const QueuedPod& pod) {
  const Pending& own = pod.pending();
  if (own.AllClaims().empty() && own.volumes.empty() && own.unschedulable.empty() &&
      own.nominated.empty())
    return pod.observed().pending;
  auto pending = std::make_shared<Pending>(own);
  pending->claims.clear();
  pending->volumes.clear();
  pending->our_claim = pending->unschedulable = pending->nominated = "";
  return pending;
}

Snapshot::Waiting WaitingOf(const QueuedPod& pod, const RunTimes& run_times) {
  Snapshot::Waiting waiting{pod.ref(), pod.attempts().lineage.since,
                            pod.prepared().shared_requirements(), PendingOf(pod)};
  const Pending* const pending = waiting.pending.get();
  if (const std::optional<Duration> any = run_times.Guess(pending->run_time_key, "");
      any && pending->owner.kind != Owner::Kind::kReplicated) {
    waiting.guesses[""] = *any;
    for (const Shape& shape : pod.prepared().request().shapes) {
      waiting.guesses[shape.label] =
          *run_times.Guess(pending->run_time_key, shape.label, shape.speed);
    }
  }
  return waiting;
}

class SnapshotTaker {
 public:
  explicit SnapshotTaker(const VerbContext& context)
      : context_(context),
        cluster_(context.cluster),
        graph_(cluster_.graph()),
        queue_(context.queue) {}

  Task<Snapshot> Run() {
    std::vector<Workload::Id> chosen_ids = co_await ChooseWorkloads();
    if (chosen_ids.empty()) co_return std::move(snapshot_);

    co_await CopyNodes();
    for (const Workload::Id& id : chosen_ids) {
      const auto workload = queue_.workloads().find(id);
      if (workload != queue_.workloads().end()) CopyWorkload(workload->second);
      co_yield kPause;
    }
    co_await AdvanceAccounts();
    CopyTeams();
    CopyReservations();
    inside_.next_serial = queue_.next_serial();
    inside_.congestion = cluster_.congestion().memory();
    inside_.placement = cluster_.placement().Memory();
    snapshot_.now = cluster_.now();
    snapshot_.inside = std::make_shared<Inside>(std::move(inside_));
    co_return std::move(snapshot_);
  }

 private:
  // Empty if none of them waits.
  Task<std::vector<Workload::Id>> ChooseWorkloads() {
    struct Front {
      std::map<QueueKey, std::pair<Workload::Id, size_t>> workloads;  // With their sizes.
      size_t pods = 0;
    };
    if (queue_.waiting().empty()) co_return {};
    const size_t part = PartOfEach(queue_);

    std::map<std::string, Front> fronts;
    for (Workload::Id id; const Workload* workload = queue_.WorkloadAfter(id);) {
      id = workload->id();
      const QueuedPods& members = workload->members();
      cluster_.clock().CountSteps(kStepsPerGlance * (std::ssize(members) + 1));
      const auto first =
          std::ranges::find_if(members, [](const QueuedPod* it) { return IsForeseeable(*it); });
      if (first == members.end()) {
        LeaveOut(id);
      } else {
        Front& front = fronts[(*first)->ref().ns];
        front.workloads[(*first)->key()] = {id, members.size()};
        for (front.pods += members.size(); front.pods > part && front.workloads.size() > 1;) {
          const auto last = front.workloads.extract(std::prev(front.workloads.end()));
          front.pods -= last.mapped().second;
          LeaveOut(last.mapped().first);
        }
      }
      co_yield kPause;
    }
    std::vector<Workload::Id> chosen;
    for (const auto& [ns, front] : fronts) {
      for (const auto& [key, workload] : front.workloads) chosen.push_back(workload.first);
    }
    co_return chosen;
  }

  // Only if its pods do not know that yet.
  void LeaveOut(const Workload::Id& id) {
    const auto workload = queue_.workloads().find(id);
    if (workload == queue_.workloads().end()) return;
    for (const QueuedPod* member : workload->second.members()) {
      if (!member->exists() || member->reported().start == ExpectedStart()) continue;
      snapshot_.left_out.push_back(member->ref().uid);
      return;
    }
  }

  void CopyWorkload(const Workload& workload) {
    for (const QueuedPod* member : workload.members()) {
      if (!IsForeseeable(*member)) continue;
      cluster_.clock().CountSteps(2 * kStepsPerPod);
      snapshot_.waiting.push_back(WaitingOf(*member, context_.bound.run_times()));
      inside_.places.push_back({member->serial(), member->attempts(), member->marks().bumped});
      // The rest are made once it has chosen how many.
      if (member->pending().group.sizing == GroupSpec::Sizing::kChosen && workload.started() == 0)
        return;
    }
    if (const auto& declared = workload.circumstances().declared) {
      inside_.declarations[workload.id().first] = *declared;
    }
  }

  Task<> CopyNodes() {
    const std::vector<NodeId> nodes = graph_.ids();
    std::vector<Time> ends;
    for (const NodeId node : nodes) {
      for (const NodeUsage* usage : graph_.node(node).usages) ends.push_back(Ends(*usage).at);
      cluster_.clock().CountSteps(std::ssize(graph_.node(node).usages) * kStepsPerGlance);
      co_yield kPause;
    }
    std::optional<Time> horizon;
    if (ends.size() > kMostRunningInSnapshot) {
      const auto nth = ends.begin() + kMostRunningInSnapshot;
      std::nth_element(ends.begin(), nth, ends.end());
      horizon = *nth;
    }
    for (const NodeId node : nodes) {
      if (graph_.node(node).present) CopyNode(graph_.node(node), horizon);
      co_yield kPause;
    }
    co_return Done();
  }

  void CopyNode(const Node& node, std::optional<Time> horizon) {
    const std::string& name = node.spec.name;
    inside_.nodes.push_back({node.spec, graph_.TopologyOf(name), graph_.DevicesOf(name)});
    cluster_.clock().CountSteps(kStepsPerPod + std::ssize(node.usages) * kStepsPerGlance);
    Lump lump;
    for (const NodeUsage* usage : node.usages) {
      if (usage->ticket) continue;  // Its pod is among those that wait.
      const Booking& booking = ClusterState::BookingOf(usage);
      const Ending ending = Ends(booking);
      if (horizon && ending.at >= *horizon) {
        lump.Add(booking);
        continue;
      }
      cluster_.clock().CountSteps(kStepsPerPod);
      snapshot_.running.push_back({PodOf(booking, name, queue_), ending.at, ending.guess});
      const Guarantees& guarantees = cluster_.guarantees();
      if (guarantees.StandingOf(booking).guarantor != nullptr) {
        inside_.standings.emplace(booking.uid, guarantees.MemoryOf(booking));
      }
      const BoundPods::Memory memory{*booking.sharers, booking.spared_until};
      if (memory != BoundPods::Memory()) inside_.memories.emplace(booking.uid, memory);
    }
    if (!lump.empty()) snapshot_.running.push_back({std::move(lump).On(name, cluster_.now())});
  }

  Ending Ends(const NodeUsage& usage) const {
    return EndingOf(ClusterState::BookingOf(&usage), context_.bound.run_times(), cluster_.now());
  }

  // One that has not been read for a while must first renew each of its pods' estimates.
  Task<> AdvanceAccounts() {
    const ClusterState::Tenants& tenants = cluster_.tenants();
    for (std::string last; tenants.upper_bound(last) != tenants.end();) {
      const Tenant& tenant = *tenants.upper_bound(last)->second;
      last = tenant.name();
      cluster_.AccountOf(tenant);
      cluster_.clock().CountSteps(std::ssize(tenant.bookings()) * kStepsPerCheck);
      co_yield kPause;
    }
    co_return Done();
  }

  void CopyTeams() {
    for (const auto& [name, team] : cluster_.teams().by_name()) {
      inside_.allocations.emplace_back(*team->allocation()).status =
          cluster_.AccountOf(*team).status();
      if (!team->users.label().empty()) inside_.users.emplace(name, team->users);
    }
    for (const auto& [name, tenant] : cluster_.tenants()) {
      inside_.namespaces.push_back(
          {name, tenant->managed(), tenant->constraints(), tenant->pdbs().by_name(),
           cluster_.AccountOf(*tenant).status().recent_use, tenant->labels()});
    }
  }

  void CopyReservations() {
    const Reservations& reservations = cluster_.reservations();
    for (const auto& [holder, nodes] : reservations.by_holder()) {
      Inside::Reserved& reserved =
          inside_.reservations.emplace_back(Inside::Reserved{*reservations.On(nodes[0])});
      for (const NodeId node : nodes) {
        reserved.nodes.push_back(graph_.node(node).spec.name);
        if (!reservations.IsClosed(node)) reserved.open.push_back(reserved.nodes.back());
      }
    }
    for (const std::string& team : cluster_.reserving_teams()) {
      for (const TeamReservation::Of of : {TeamReservation::kGuarantee, TeamReservation::kLimit}) {
        const std::optional<TeamReservation>& kept = cluster_.teams().Find(team)->reservations[of];
        if (!kept) continue;
        Inside::TeamReserved& copy =
            inside_.team_reservations.emplace_back(Inside::TeamReserved{team, of, *kept});
        for (auto& [node, part] : std::exchange(copy.reservation.parts, {}))
          copy.parts[graph_.node(node).spec.name] = std::move(part);
      }
    }
    inside_.stays = context_.cycle.reserver().stays();
    inside_.team_stays = context_.cycle.team_reserver().stays();
  }

  const VerbContext& context_;
  const ClusterState& cluster_;
  const Graph& graph_;
  const Queue& queue_;
  Snapshot snapshot_;
  Inside inside_;
};

}  // namespace

Task<Snapshot> TakeSnapshot(const VerbContext& context) {
  SnapshotTaker taker(context);
  co_return co_await taker.Run();
}

}  // namespace orslot
