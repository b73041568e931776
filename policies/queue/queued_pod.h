// A pod that is ours and not yet bound, or the place that is kept for one. Anybody may read it.
// Only the Queue changes it.

#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policies/assign/query.h"
#include "policies/queue/pod_state.h"
#include "policies/views.h"

namespace orslot {

// What was last seen of a pod. Always replaced whole, so its parts agree with each other.
struct Observation {
  PodRef ref;
  PreparedPtr prepared;
  std::shared_ptr<const Pending> pending;
  std::string problem;    // Why its request cannot be read. `prepared` is then a stand-in.
  bool named = true;      // False while its name is still to be generated.
  Time expires = kNever;  // For a pod that only kube-scheduler has shown us.
  // What a gated pod really requests, where an edit has left that other than its shape says.
  std::optional<Resources> unresized;
  // Only for a pod with claims of its own, for devices or volumes: what it asks for without them.
  std::shared_ptr<const PodRequirements> written;
  std::string missing_claim;  // Why it waits for one of its own.
  Resources our_claim;        // What a quota counts of the one that we have written for it.
};

// kube-scheduler has refused a pod on room that had been cleared for it.
struct VainRound {
  std::string refusal;
  NodeId node = 0;
  Time at;
  int beside = 0;  // The pods on the node then. One of them may have been the cause.

  bool operator==(const VainRound&) const = default;
};

// What the tries to start a pod have taught us. It passes to the pod's successor.
struct Attempts {
  Lineage lineage;
  int failures = 0;  // Tickets that came to nothing.
  bool resize_refused = false;
  bool replacement_refused = false;
  bool timed_out = false;
  bool rejoins = false;           // As QueueKey::rejoins.
  std::optional<Time> unblocked;  // As AdmittedCondition::unblocked.
  std::string nominated;          // The node that we have nominated.
  std::optional<Time> shown_at;   // When its shape's turn before the autoscaler began.
  Time evicted_at;                // Its forerunner, whose age it has.
  int preemptions = 0;            // How often others have gone for it.
  Time evicts_after;
  bool replaced_to_evict = false;  // Its forerunner was, and nobody has been evicted since.
  bool may_outrank = true;
  std::string forerunner;  // The UID of the evicted pod that it replaces, until that has stopped.
  Time cleared_at;         // When it was last handed room that victims had left.
  Sparse<VainRound> vain;
  // As PodIndex::RepellersOf, when it was last refused. Its labels are no part of its class, so
  // this keeps it from speaking for pods that those anti-affinities do not select.
  size_t repelled_by = 0;

  // What kube-scheduler has refused is in `lineage.tried` and here.
  std::vector<NodeId> refused_nodes;  // In the shape that it has. Sorted.
  Time refused_at;
  Time forget_at = kNever;
  Time retry_shapes_at = kNever;   // Set once something has happened that may have ended the cause.
  bool spare_replacement = false;  // For that retry, however many it has had.

  // Whether a shape has been refused, and nothing has happened since to earn it a retry.
  bool awaits_retry() const { return lineage.tried != 0 && retry_shapes_at == kNever; }
  // For its wait timeout.
  Time waits_since() const { return unblocked.value_or(lineage.since); }
  // Since when it has been without room.
  Time idle_since() const { return std::max(lineage.since, evicted_at); }
  // Its request has changed.
  void ForgetShapes() {
    lineage.tried = 0;
    refused_nodes.clear();
    resize_refused = false;
  }
};

// What users are told of it.
struct ReportedStatus {
  std::optional<WaitReason> reason;    // Empty until this Scheduler has worked it out.
  std::optional<ExpectedStart> start;  // Empty until there has been a forecast.

  // What its condition says, which may lag.
  std::optional<WaitReason> written_reason;
  std::string message;
  Time since;
};

class QueuedPod;
class Workload;

struct BySerial {
  bool operator()(const QueuedPod* a, const QueuedPod* b) const;
};
using QueuedPods = std::set<QueuedPod*, BySerial>;

// The pods of one owner.
struct Siblings {
  std::string owner;
  QueuedPods pods;
  int failures = 0;
  Time paused_until;  // None is replaced before.
  Time last_arrival;  // Of a successor.
};

// How many members of a workload have come how far.
struct Tally {
  int ticketed = 0;      // Have a ticket.
  int promised = 0;      // Of those, the ones that have not been seen.
  int placeholders = 0;  // Of those, the ones that are taken to be like the first member.
  int assigned = 0;      // In state::Assigned.
  int passed = 0;        // Have passed filter.
  int binding = 0;       // Of those, the ones that are being bound.
  int unticketed = 0;    // Have no ticket, and are not on their way out.
  int present = 0;       // Have been through the webhook, and are not on their way out.
  int existing = 0;      // Of those, the ones that have been seen.
  int counted = 0;       // Are present or have a ticket, so that a quota counts them.
  int untried = 0;    // Have been let out, and kube-scheduler has neither passed nor refused them.
  int doubtful = 0;   // Have a ticket, have not passed, and may well not.
  int leading = 0;    // Have no pod affinity, and are assigned or untried.
  int following = 0;  // Have one, and are assigned.
  int rejoining = 0;  // Have Attempts::rejoins.
  int clearing = 0;   // In state::Clearing.
  int lost = 0;       // Are places that are kept for lost members.

  void Add(const Tally& other, int times);
  bool operator==(const Tally&) const = default;
};

// What its team's `shareBy` and its namespace's disruption budgets make of a pod's labels.
struct Category {
  Line line;
  bool shielded = false;  // As Tenant::Shields.

  static Category Of(const Tenant& tenant, const Pending& pending) {
    const bool goes_first =
        pending.owner.kind == Owner::Kind::kReplicated && tenant.allocation() != nullptr;
    return {{!goes_first, tenant.team().users.Of(pending.labels)}, tenant.Shields(pending.labels)};
  }
  auto operator<=>(const Category&) const = default;
};

// What makes queued pods of one workload a role, and lone ones a class.
struct Likeness {
  const PreparedRequest* prepared = nullptr;
  Mutability mutability;
  Category category;

  auto operator<=>(const Likeness&) const = default;
};

// A pod's part in its workload.
struct Membership {
  struct Place {
    QueueKey key;
    Likeness likeness;
    bool operator==(const Place&) const = default;
  };

  static constexpr int64_t kNoIncarnation = -1;

  Sparse<GroupSpec> spec;  // With kNoIncarnation unless its pod exists and stays.
  Tally tally;
  std::optional<Place> place;  // In state::Queued.
  bool operator==(const Membership&) const = default;
};

class QueuedPod {
 public:
  QueuedPod(PodSerial serial, Observation observed, Attempts attempts, PodState state)
      : serial_(serial),
        observed_(std::move(observed)),
        attempts_(std::move(attempts)),
        state_(std::move(state)) {}

  PodSerial serial() const { return serial_; }
  QueueKey key() const {
    return {requirements().priority, attempts_.lineage.since, serial_,
            attempts_.rejoins,       marks_.bumped,           category_.line};
  }
  const Attempts& attempts() const { return attempts_; }
  const Marks& marks() const { return marks_; }
  const ReportedStatus& reported() const { return reported_; }
  const Workload& workload() const { return *filed_.workload; }
  const Membership& membership() const { return filed_.membership; }
  // Null if it has no owner.
  const Siblings* siblings() const { return filed_.siblings; }

  const Observation& observed() const { return observed_; }
  const PodRef& ref() const { return observed_.ref; }
  bool exists() const { return !observed_.ref.uid.empty(); }
  const Pending& pending() const { return *observed_.pending; }
  const PreparedRequest& prepared() const { return *observed_.prepared; }
  const PodRequirements& requirements() const { return prepared().requirements(); }
  // What it has, or if it is Expected, should get. Null if it has none.
  const AppliedShape* applied() const {
    return pending().record ? &pending().record->applied : nullptr;
  }

  const PodState& state() const { return state_; }
  template <typename... States>
  bool is() const {
    return IsIn<States...>(state_);
  }
  template <typename State>
  const State* as() const {
    return std::get_if<State>(&state_);
  }
  const Ticket* ticket() const { return TicketOf(state_); }
  bool leaving() const { return is<state::Replacing, state::Failing>(); }
  bool is_vacancy(Vacancy::For kind) const {
    return is<state::Expected>() && as<state::Expected>()->vacancy.kind == kind;
  }
  bool is_placeholder() const { return is_vacancy(Vacancy::For::kMember); }
  bool is_pinned() const { return pending().record && !pending().record->pinned.empty(); }
  // Whether it may have to follow other members of its group.
  bool has_affinity() const {
    return !pending().group.key.empty() && !requirements().rules->affinity.empty();
  }
  // Whether kube-scheduler may well refuse it on a node that has room, if only for now.
  bool is_doubtful() const { return requirements().rules.is_set() || pending().binds_slowly; }
  // Whether it belongs in state::Blocked.
  bool is_kept_back() const {
    return marks_.held || pending().other_gates || !observed_.problem.empty() ||
           !observed_.missing_claim.empty() || !attempts_.forerunner.empty();
  }
  bool has_refusals() const {
    return attempts_.lineage.tried != 0 || !attempts_.refused_nodes.empty() ||
           attempts_.vain.is_set();
  }

  // All the rest is derived.

  Mutability MutabilityAt(Time now) const;
  bool NeedsReplacementFor(const AppliedShape& wanted) const;
  Membership MembershipAt(Time now) const;
  // What it has, or is about to have, of its namespace's quota.
  Resources QuotaUsage() const;
  // The reason under which it counts as waiting, if it does.
  std::optional<WaitReason> WaitsFor() const;
  // Whether it waits where kube-scheduler and autoscalers can see it, or is on its way there.
  bool IsExposed() const;
  Time WaitDeadline(const SchedulerConfig& config) const;
  // When time alone next changes something for it.
  Time NextTimer(const SchedulerConfig& config, Time now) const;

 private:
  friend class Queue;

  // Where the Queue has it, so that it can be taken out again.
  struct Filing {
    Workload* workload = nullptr;
    Membership membership;
    Siblings* siblings = nullptr;
    Time timer = kNever;
    Resources quota_usage;
    std::optional<WaitReason> waits_for;
  };

  const PodSerial serial_;
  Observation observed_;
  Attempts attempts_;
  Marks marks_;
  Category category_;
  ReportedStatus reported_;
  PodState state_;
  Filing filed_;
};

inline bool BySerial::operator()(const QueuedPod* a, const QueuedPod* b) const {
  return a->serial() < b->serial();
}

// The shapes whose `after` has passed, for a pod that has waited since then.
ShapeSet TimelyShapes(const Request& request, Time since, Time now);

// As `observed`, with some of Pending changed: for what we have written, or are about to.
template <typename Edit>
Observation Amended(Observation observed, Edit edit) {
  auto pending = std::make_shared<Pending>(*observed.pending);
  edit(*pending);
  observed.pending = std::move(pending);
  return observed;
}

// A pod like `observed` that is still to be created.
Observation Unborn(const Observation& observed);

}  // namespace orslot
