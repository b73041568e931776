#include "policies/inspect/invariants.h"

#include <fmt/format.h>

#include <algorithm>

namespace orslot {
namespace {

class Audit {
 public:
  Audit(const ClusterState& cluster, const Queue& queue, bool settled)
      : cluster_(cluster), queue_(queue), settled_(settled) {}

  std::vector<std::string> Run() {
    CheckBookings();
    CheckGuarantees();
    for (const auto& [serial, pod] : queue_.pods()) CheckPod(pod);
    for (const auto& [id, workload] : queue_.workloads()) CheckWorkload(workload);
    CheckCounts();
    CheckClasses();
    return std::move(broken_);
  }

 private:
  void Expect(bool holds, std::string_view subject, std::string_view what) {
    if (!holds) broken_.push_back(fmt::format("{}: {}", subject, what));
  }

  void CheckBookings() {
    const Graph& graph = cluster_.graph();
    std::map<const Team*, Credits> reserved;
    for (NodeId node = 0; node < graph.id_limit(); ++node) {
      const std::string& name = graph.node(node).spec.name;
      Expect(graph.room(node) == graph.RoomWithout(node, [](const NodeUsage&) { return false; }),
             name, "its room is what its holds leave");
      for (const NodeUsage* usage : graph.node(node).usages) {
        const Booking& booking = ClusterState::BookingOf(usage);
        const Tenant& tenant = *booking.tenant;
        reserved[&tenant.team()] += cluster_.AccountOf(tenant).ReservedBy(booking.meter);
        if (!booking.ticket) {
          requested_[&tenant] += booking.requests();
          continue;
        }
        if (booking.awaits_victims()) continue;
        const auto holder = queue_.pods().find(booking.holder);
        Expect(holder != queue_.pods().end() && holder->second.ticket() != nullptr &&
                   &holder->second.ticket()->booking() == &booking,
               name, "each ticket on it is its holder's");
      }
    }
    for (const auto& [name, tenant] : cluster_.tenants()) {
      Expect(cluster_.AccountOf(*tenant).reserved() == reserved[&tenant->team()], name,
             "its reserved credits are its bookings'");
    }
  }

  void CheckGuarantees() {
    const Guarantees& guarantees = cluster_.guarantees();
    std::map<const QuotaRule*, std::pair<Amount, Amount>> counted;  // Used, and covered.
    for (const auto& [name, tenant] : cluster_.tenants()) {
      for (const Booking* booking : tenant->bookings()) {
        const NodeKind& kind = cluster_.graph().kind(booking->node);
        bool covered = false;
        for (const Team* team = &tenant->team(); team != nullptr; team = team->parent.get()) {
          covered |= team == guarantees.StandingOf(*booking).guarantor;
          for (const auto& [resource, amount] : booking->held()) {
            const Labels& labels = kind.LabelsOf(resource, booking->footprint.total);
            auto& [used, of_it] = counted[RuleFor(team->guarantees, resource, labels)];
            used += amount;
            of_it += covered ? amount : 0;
          }
        }
        Expect(covered == (guarantees.StandingOf(*booking).guarantor != nullptr), name,
               "its bookings' guarantors are its team or above it");
        const Standing& standing = guarantees.StandingOf(*booking);
        const Use use = UseOf(*booking);
        Expect(
            !covered || standing.at_home || booking->gang != nullptr ||
                guarantees.NearnessOf(*standing.guarantor, {&use, 1}) == HomeNodes::Nearness::kAway,
            name, "each covered pod that could be at home is");
      }
    }
    for (const auto& [name, team] : cluster_.teams().by_name()) {
      for (const QuotaRule& rule : team->guarantees) {
        Expect(counted[&rule] == std::pair(rule.used, rule.covered), name,
               "its guarantee counts its bookings");
        Expect(rule.own < 0 || (rule.covered <= rule.amount && rule.on_home_nodes <= rule.own),
               name, "it protects no more than it is guaranteed");
      }
    }
  }

  void CheckPod(const QueuedPod& pod) {
    const std::string name = fmt::format("{} ({})", pod.ref().ToString(), NameOf(pod.state()));
    const Ticket* ticket = pod.ticket();
    const Pending& pending = pod.pending();
    Expect(pod.exists() != pod.is<state::Expected, state::Admitted>(), name, "it exists once seen");
    Expect(!pod.exists() || queue_.FindPod(pod.ref().uid) == &pod, name, "its UID finds it");
    Expect(ticket != nullptr || !(NeedsTicket(pod.state()) || pod.is_placeholder()), name,
           "it has the ticket that its state needs");
    Expect(pod.applied() == nullptr || IsMixOf(pod.prepared().request(), pod.applied()->counts),
           name, "its shape is one of its request's");
    Expect(pod.workload().id().first == pending.group.key, name, "it is in its own group");
    Expect((pod.siblings() != nullptr ? pod.siblings()->owner : "") == pending.owner.uid, name,
           "it is filed under its owner");
    if (!pod.is<state::Binding, state::Unclaimed>() && !pod.leaving() && pod.exists()) {
      Expect(pod.is<state::Blocked>() == pod.is_kept_back(), name,
             "it is Blocked just when something blocks it");
      Expect(!pending.replacing, name, "once marked, it is on its way out");
    }
    if (ticket != nullptr && !pod.is<state::Binding>()) {
      Expect(ticket->prepared()->SharesShapesWith(pod.prepared()), name,
             "its ticket is for its present request");
      Expect(cluster_.graph().node(ticket->node()).present, name, "its ticket's node is there");
      Expect(DeadlineOf(pod.state()) != kNever, name, "its ticket has an end");
    }
    if (pod.is<state::Offered, state::Permitted>()) {
      Expect(!pending.gated && !pod.NeedsReplacementFor(ticket->applied()), name,
             "it is ungated in its ticket's shape");
    }
    for (const NodeId node : pod.attempts().refused_nodes) {
      Expect(cluster_.graph().node(node).present, name, "the nodes that it avoids are there");
    }
    if (settled_) {
      Expect(pod.membership() == pod.MembershipAt(cluster_.now()), name,
             "it is filed as it is now");
    }
  }

  void CheckWorkload(const Workload& workload) {
    const std::string name =
        fmt::format("workload {}{}", workload.id().first, workload.id().second);
    Tally tally;
    int size = 1;
    size_t queued = 0;
    for (const QueuedPod* member : workload.members()) {
      tally.Add(member->MembershipAt(cluster_.now()).tally, 1);
      size = std::max(size, member->pending().group.workers);
      queued += member->is<state::Queued>() ? 1 : 0;
    }
    all_.Add(tally, 1);
    Expect(!workload.empty(), name, "it has a member");
    Expect(tally == workload.tally() && queued == workload.queued().size(), name,
           "its counts are its members'");
    const auto is_given = [](const QueuedPod* member) {
      return member->pending().group.sizing == GroupSpec::Sizing::kGiven;
    };
    if (!workload.members().empty() && std::ranges::all_of(workload.members(), is_given)) {
      const std::optional<Declaration>& declared = workload.circumstances().declared;
      if (declared) size = std::min(size, declared->most.value_or(size));
      Expect(size == workload.size(), name, "its size is its live members'");
    }
    size = workload.size();
    if (settled_) {
      Expect(tally.rejoining == (workload.recovering() ? std::ssize(workload.members()) : 0), name,
             "its members go first just while it recovers");
      Expect(!workload.circumstances().choice || tally.ticketed > 0, name, "a choice has its room");
    }
    Expect((queued > 0) == (queue_.classes().Of(workload) != nullptr), name,
           "it is in a class just when a member is queued");
    if (settled_ && workload.started() == 0 && tally.binding == 0 &&
        !workload.circumstances().kept) {
      Expect(tally.ticketed == 0 || tally.ticketed >= size, name,
             "it holds room for all or for none");
    }
    if (settled_)
      Expect(tally.assigned == (tally.leading > 0 ? tally.following : 0) || !workload.ready(), name,
             "once ready, it is let out");
  }

  void CheckCounts() {
    std::map<std::pair<std::string, WaitReason>, int> waiting;
    int exposed = 0;
    Time timer = kNever;
    for (const auto& [serial, pod] : queue_.pods()) {
      if (const auto reason = pod.WaitsFor()) ++waiting[{pod.requirements().ns, *reason}];
      exposed += pod.IsExposed() ? 1 : 0;
      requested_[&pod.prepared().tenant()] += pod.QuotaUsage();
      timer = std::min(timer, pod.NextTimer(cluster_.config(), cluster_.now()));
    }
    Expect(waiting == queue_.waiting() && exposed == std::ssize(queue_.exposed()) &&
               all_ == queue_.tally(),
           "the queue", "its counts are its pods'");
    Expect(queue_.next_timer() <= timer, "the queue", "no timer is missing");
    for (const auto& [name, tenant] : cluster_.tenants()) {
      const Resources& counted = tenant->constraints().requested;
      const Resources& requested = requested_[tenant.get()];
      Expect(counted.Covers(requested) && requested.Covers(counted), name,
             "its quota counts its pods' requests");
    }
  }

  void CheckClasses() {
    const Classes& classes = queue_.classes();
    for (const auto& [key, queued] : classes.in_order()) {
      const std::string name =
          fmt::format("the class of {}", queued->head().first().ref().ToString());
      Expect(key == queued->head().first().key(), name, "it stands where its first pod does");
      Expect(!settled_ || queue_.waitlist().IsRefused(queued->id), name,
             "it has been tried, and knows what it waits for");
    }
    for (const auto& [holder, nodes] : cluster_.reservations().by_holder()) {
      const auto pod = queue_.pods().find(holder.serial);
      Expect(pod != queue_.pods().end() && pod->second.is<state::Queued>() &&
                 std::ranges::all_of(nodes,
                                     [&](NodeId id) { return cluster_.graph().node(id).present; }),
             "a reservation", "it is a queued pod's, and of nodes that are there");
    }
  }

  const ClusterState& cluster_;
  const Queue& queue_;
  const bool settled_;
  std::map<const Tenant*, Resources> requested_;
  Tally all_;
  std::vector<std::string> broken_;
};

}  // namespace

std::vector<std::string> BrokenInvariants(const ClusterState& cluster, const Queue& queue,
                                          bool settled) {
  return Audit(cluster, queue, settled).Run();
}

}  // namespace orslot
