// What orslot keeps of a pod's object.

#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "model/api/sparse.h"
#include "model/api/time.h"
#include "model/api/volumes.h"
#include "model/match/room.h"
#include "model/pod/disruption.h"
#include "model/pod/group.h"
#include "model/pod/requirements.h"
#include "model/pod/top_owner.h"
#include "model/text/text.h"

namespace orslot {

struct PodRef {
  std::string ns;
  std::string name;
  std::string uid;  // Empty at admission, as `name` may be.

  bool operator==(const PodRef&) const = default;

  std::string ToString() const { return ns + "/" + name; }
};

// What a pod was given at bind: all that a restart needs.
struct Grant {
  std::string shape;
  Footprint footprint;
  Time at;
  std::optional<Duration> duration;
  bool unreadable = false;           // A later release wrote it, so what it holds is not known.
  int workers = 0;                   // The size that its group had; 0 if that is not known.
  std::optional<Time> waited_since;  // As Lineage::since.
  // If it has started in what an older workload of its team had reserved: since when that has
  // waited. That one may take the room back.
  Time overtook = kNever;
  std::optional<Duration> limit;  // On its run.
  // When that began to count, for a member that has joined a running group.
  std::optional<Time> limit_from;
  double speed = 1;
  bool backfilled = false;  // It has passed a reservation on the word of its `duration`.
  Duration waited{0};       // For this run. An earlier one's wait is not in it.
};

// What passes from a replaced pod to its successor.
struct Lineage {
  Time since;          // When the first of them began to wait.
  ShapeSet tried = 0;  // Shapes that kube-scheduler has refused.
  int replacements = 0;
};

// What the webhook wrote into a pod.
struct AdmissionRecord {
  std::string id;  // Names the admission, and its ticket, before the pod has a UID.
  AppliedShape applied;
  Lineage lineage;
  bool edited = false;      // Its request has been, so that it is no longer its template's.
  std::string pinned;       // The one node that its affinity has been narrowed to, if any.
  int64_t incarnation = 0;  // As in GroupSpec.

  // The rest is for the webhook's patch, and is not stored.

  // Devices that a LimitRange would add to a shape without them, unless it asks for 0.
  std::vector<std::string> defaulted;
  bool adds_claim = false;
  bool hides_cards = false;   // It may come to a node that shares its cards.
  std::string runtime_class;  // Should it get some.
};

struct Owner {
  enum class Kind { kNone, kJob, kReplicated, kOther };  // Replicated: ReplicaSet or StatefulSet.

  Kind kind = Kind::kNone;
  std::string uid;
  std::string place;  // The same for a pod and its successor: owner, template and index.
  int index = 0;      // In an Indexed Job.
  bool is_pod = false;

  size_t uid_hash() const { return std::hash<std::string>()(uid); }
  uint64_t place_hash() const { return StableHash(place); }
};

// The pods that are likely to run as long as this one, nearest first: those of its owner, its
// CronJob and its profile. Zero where it has none.
using RunTimeKey = std::array<Digest, 3>;

// What was evicted for a pod. It is written into that pod first, so that a later leader knows.
struct Cleared {
  struct Victim {
    uint64_t place = 0;  // As Disruption::place.
    uint64_t pod = 0;    // The StableHash of its UID.
    Time waited_since;
  };

  Time at;
  std::vector<std::string> nodes;  // Those of its workload's room first, and then its victims'.
  std::vector<Victim> victims;     // Those that leave their age to a successor.
};

// Our own condition on a pod, while it is false.
struct AdmittedCondition {
  std::string message;  // Empty if there is none.
  Time since;
  bool blocked = false;           // Or held.
  std::optional<Time> unblocked;  // When it last ceased to be. Its wait timeout counts from then.
};

// What matters only until a pod is bound.
struct Pending {
  bool annotated = false;
  std::optional<AdmissionRecord> record;
  GroupSpec group;
  Sparse<GroupSource> source;
  int alike = 1;        // How many members of its group are sure to be like it, with itself.
  LabelDigests labels;  // With those that PodRules describes.
  std::vector<VolumeUse> volumes;
  Owner owner;
  TopOwner top_owner;
  Sparse<TopOwner> group_name;  // Its PodGroup, or the Group that orslot.io/group names.
  RunTimeKey run_time_key{};
  std::optional<Duration> wait_timeout;
  std::optional<Duration> checkpoint;
  Duration grace{0};  // As in Disruption.
  bool returns = false;
  bool moves = false;  // To a better shape, once it runs.
  bool replaceable = false;
  bool restarts_group = false;       // Its controller makes its whole group again if it is deleted.
  std::optional<Lineage> replacing;  // Marked for replacement: it must never start.
  bool gated = false;
  bool other_gates = false;
  bool suspended = false;  // The template of a Job that a queue may still send to other nodes.
  bool has_preferences = false;  // Soft ones, which kube-scheduler scores.
  bool binds_slowly = false;  // kube-scheduler prepares volumes or devices between filter and bind.
  std::string our_claim;  // The name of the ResourceClaim that orslot is to write for it, if any.
  std::vector<std::string> claims;  // Its own. An empty name is still to be generated.
  Time woken;                       // By the last action::Wake that has reached it.
  std::string nominated;
  std::string unschedulable;  // kube-scheduler's message, while that is the pod's condition.
  AdmittedCondition condition;
  std::shared_ptr<const Cleared> cleared;  // Null if nobody has been evicted for it.
  // As the last action::SaveReservation of either kind has left them.
  Sparse<std::string> reserved;
  Sparse<std::string> reserved_in_team;

  // What a reader would make of it once it is bound, and before it has started.
  Disruption AsBound(const PodRequirements& requirements, const Grant& grant) const {
    return {.ours = true,
            .preemptible = requirements.preemptible,
            .returns = returns,
            .owned_by_pod = owner.is_pod,
            .backfilled = grant.backfilled,

            .workers = grant.workers,
            .grace = grace,
            .checkpoint = checkpoint,
            .waited_since = grant.waited_since.value_or(grant.at),
            .overtook = grant.overtook,
            .owner = owner.uid_hash(),
            .place = owner.place_hash(),
            .labels = labels};
  }

  std::vector<std::string> AllClaims() const {
    std::vector<std::string> all = claims;
    if (!our_claim.empty()) all.push_back(our_claim);
    return all;
  }
};

// Why a run has ended, or is ending.
struct RunEnding {
  std::string reason;
  std::string message;
};

struct Pod {
  enum class Phase { kLive, kSucceeded, kFailed };

  PodRef ref;
  std::string node;
  Phase phase = Phase::kLive;
  bool deleting = false;
  bool daemon = false;   // Belongs to its node.
  bool endless = false;  // A server: its controller keeps it running.
  bool has_claims = false;
  bool said_to_wait = false;  // By our condition.
  int32_t priority = 0;
  Resources requests;  // Effective, with one `pods`.
  Time created;
  std::optional<Time> started;   // When its first container did; the epoch if that is unknown.
  std::optional<Time> finished;  // If it has ended: the last time that its status tells of.
  bool finish_is_exact = true;   // False if it may have held its room for longer than that.
  std::optional<Duration> duration;
  std::optional<Duration> deadline;  // activeDeadlineSeconds.
  Duration extension{0};             // Of its time limit.
  std::optional<Grant> grant;
  std::shared_ptr<const GroupMember> member;  // Null if it is in no group.
  std::string failure;                        // The status's reason and message, if it has failed.
  std::string problem;                        // Why orslot's annotations on it could not be read.

  // Only for a bound pod.
  Disruption disruption;
  std::shared_ptr<const Pod> movable;  // As it would be read if it waited. Null unless it `moves`.
  std::shared_ptr<const TopOwner> workload_name;  // As NameOfWorkload. Null if it is its own.
  std::shared_ptr<const RunEnding> ending;        // Null while nothing tells of an end.
  std::shared_ptr<const Pod> lost;  // The same, for a group's member that has failed or is going.
  RunTimeKey run_time_key{};
  std::shared_ptr<const Labels> usage_labels;     // Null if it has none.
  std::shared_ptr<const PodTerms> anti_affinity;  // The same.
  std::shared_ptr<const Cleared> cleared;         // As in Pending.

  // Only for a live pod with no node. `requirements` is null if there is a `problem`.
  std::shared_ptr<const PodRequirements> requirements;
  std::shared_ptr<const Pending> pending;
  std::string label_text;  // ",key=value,key=value". The Scheduler keeps only digests.
};

// Null stands for none.
using LabelsPtr = std::shared_ptr<const LabelDigests>;
inline LabelsPtr LabelsOf(const std::shared_ptr<const Pending>& pending) {
  return {pending, &pending->labels};
}

// As Pod::anti_affinity.
inline std::shared_ptr<const PodTerms> AntiAffinityOf(const PodRequirements& requirements) {
  const PodTerms& terms = requirements.rules->anti_affinity;
  return terms.empty() ? nullptr : std::make_shared<PodTerms>(terms);
}

}  // namespace orslot
