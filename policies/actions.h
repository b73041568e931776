// What the Scheduler asks of the world, and what it tells it.

#pragma once

#include <concepts>
#include <string>
#include <variant>

#include "model/api/devices.h"
#include "model/pod/pod.h"
#include "policies/balances/allocation.h"
#include "policies/balances/usage.h"
#include "policies/history/run_record.h"

namespace orslot {

enum class WaitReason { kCapacity, kBalance, kGroup, kUnsatisfiable, kBlocked, kHeld };

constexpr std::string_view NameOf(WaitReason reason) {
  switch (reason) {
    case WaitReason::kBalance:
      return "Balance";
    case WaitReason::kGroup:
      return "Group";
    case WaitReason::kUnsatisfiable:
      return "Unsatisfiable";
    case WaitReason::kBlocked:
      return "Blocked";
    case WaitReason::kHeld:
      return "Held";
    case WaitReason::kCapacity:
      break;
  }
  return "Capacity";
}

// Whether nothing that the queue does can start such a pod.
constexpr bool IsOutOfTheQueue(WaitReason reason) {
  return reason == WaitReason::kBlocked || reason == WaitReason::kHeld;
}

// Starts every reason that filter gives, which tells our refusals from kube-scheduler's own.
inline constexpr std::string_view kReasonPrefix = "orslot: ";

// In a waiting pod's condition, before what kube-scheduler has said. A later leader reads it there.
inline constexpr std::string_view kVainRoundNote =
    ". It evicts nobody more, since kube-scheduler refused it on room that was cleared for it: ";

// Ties an answer to its action, so that a late one is not taken for that of the next.
using ActionId = uint64_t;

// How an action with an id, or a Binding, went.
enum class Outcome {
  kDone,
  kRefused,   // The API server will not have it, or it is no longer right.
  kFailed,    // It may work later.
  kOutdated,  // Of a Resize: its profile has been edited, so the owner would make other pods.
};

namespace action {

// Answer these three with Scheduler::Changed.

// Give a gated pod this shape in place, and remove the gate.
struct Ungate {
  ActionId id = 0;
  PodRef pod;
  std::string request;  // PodRequirements::source. The shape means nothing under another.
  AppliedShape applied;
  bool ticket = true;                  // False if it is only let out for an autoscaler to see.
  std::vector<DeviceRequest> devices;  // What its claim must ask for first, if it has one of ours.
};

// Have the pod's controller make it again. If none would, take its mark off and refuse.
struct Replace {
  ActionId id = 0;
  PodRef pod;
  Lineage lineage;
};

// End a pod that has waited too long.
struct Fail {
  ActionId id = 0;
  PodRef pod;
  std::string message;
};

// Have the owner of a group that has not begun make so many pods. Answer with Scheduler::Resized.
struct Resize {
  ActionId id = 0;
  std::string group;
  PodRef pod;  // Any member.
  ObjectRef owner;
  int workers = 0;
  std::string request;  // PodRequirements::source. The number means nothing under another.
};

// End all of these bound pods, or else none, so that no Job counts a failure. Answer with
// Scheduler::Evicted.
struct Evict {
  struct Victim : PodRef {
    std::string
        reason;  // For the Events. Empty if it has ended with the mark: see Evictions::Unmark.
    std::string message;  // Follows "because".
  };
  // The workload that they go for.
  struct Taker {
    PodRef pod;  // Any member. It is given `cleared` first.
    Cleared cleared;
    std::optional<Resize> resize;  // Nobody goes if its owner would refuse such a one.
  };

  ActionId id = 0;
  std::vector<Victim> pods;  // Not empty.
  std::optional<Taker> taker;
};

// Have the kubelet fail a pod whose time is up, by giving it this activeDeadlineSeconds.
struct EndRun {
  static constexpr std::chrono::seconds kDeadline{1};
  PodRef pod;
  std::string message;
};

// That eviction is no longer needed. If no pod has been told to stop yet, none is.
struct CallOff {
  ActionId eviction = 0;
};

// Change a ResourceClaim, if it is still at this version or none is given.
struct ChangeClaim {
  enum class How {
    kDeallocate,
    kKeep,  // Give it our finalizer in place of kube-scheduler's, so that nobody deallocates it.
    kLetGo,
    kDelete
  };

  How how = How::kDeallocate;
  PodRef claim;
  std::string version;
};

// Make a claim of no pod's that is allocated this device. One with no device is there only to be
// deallocated, which has kube-scheduler try again the pods that it has refused for devices.
struct Guard {
  ResourceClaim::Result device;
};

// Write on a workload's first pod which nodes it has reserved, for the next leader.
struct SaveReservation {
  PodRef pod;
  bool in_team = false;
  std::string nodes;  // Their names, joined by commas.
};

// Have kube-scheduler try an ungated pod again.
struct Wake {
  PodRef pod;
};

// Set the pod's nominated node, or clear it.
struct Nominate {
  PodRef pod;
  std::string node;
};

// Set the condition orslot.io/Admitted: false with a reason, true without.
struct Report {
  PodRef pod;
  std::optional<WaitReason> reason;
  std::string message;
  Time since;                     // When it became false, or true.
  std::optional<Time> unblocked;  // As AdmittedCondition::unblocked.
  bool new_reason = false;        // Worth an Event as well.
};

// Record an Event.
struct Notice {
  std::string kind;
  PodRef object;
  bool warning = false;
  std::string reason;
  std::string message;
  std::string api_version = "v1";
};

struct SaveAllocation {
  std::string name;
  std::string uid;
  AllocationStatus status;
};

struct SaveUsage {
  UsageRecord record;
};

// The month is no longer kept.
struct DeleteUsage {
  std::string ns;
  Month month;
};

// Label the namespace orslot.io/managed.
struct Manage {
  std::string ns;
};

// The binds of these pods, if they were told to wait, may now get an answer.
struct ResumeBinds {
  std::vector<std::string> uids;
};

// The rest are for logs and metrics.

struct Granted {
  PodRef pod;
  std::string shape;
  std::string node;
  size_t rank = 0;  // Of the shape in the request, from 0.
  Duration waited{0};
};

struct Charged {
  PodRef pod;
  Rate rate = 0;
  Time from;
  Time to;
  std::string shape;  // Empty if another scheduler bound it.
  std::string node;
  std::string model;  // Of its GPUs.
  Resources held;
};

// A bound pod has given up its room.
struct Ended {
  std::shared_ptr<const RunRecord> run;
  bool found = false;  // It had ended before this Scheduler began, so another may have told of it.
};

struct Note {
  PodRef pod;
  std::string text;
};

// The API server has taken its eviction.
struct Evicted {
  PodRef pod;
  std::string reason;
  Duration lost{0};  // Of its run, since it last saved its work.
  std::string message;
};

// Its claim has been allocated a device that another claim has.
struct DeviceConflict {
  PodRef claim;
};

// The pod could start, and only the safety net found that. It is a fault of ours.
struct MissedWakeup {
  PodRef pod;
};

}  // namespace action

using Action = std::variant<
    action::Ungate, action::Replace, action::Fail, action::Resize, action::Evict, action::EndRun,
    action::CallOff, action::ChangeClaim, action::Guard, action::SaveReservation, action::Wake,
    action::Nominate, action::Report, action::Notice, action::SaveAllocation, action::SaveUsage,
    action::DeleteUsage, action::Manage, action::ResumeBinds, action::Granted, action::Charged,
    action::Ended, action::Evicted, action::Note, action::DeviceConflict, action::MissedWakeup>;

// A handler that does nothing for these kinds of action.
template <typename... Kinds>
struct Ignore {
  template <typename Kind>
  requires(std::same_as<Kind, Kinds> || ...) void operator()(const Kind& /*action*/) const {}
};
inline constexpr Ignore<action::Granted, action::Charged, action::Ended, action::Evicted,
                        action::Note, action::DeviceConflict, action::MissedWakeup>
    kIgnoreNews;

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

// Calls the handler for the action's kind. Each kind must have one, so whoever carries actions out
// does not compile until it has decided what to do with a new kind.
template <typename... Handlers>
void Dispatch(const Action& action, Handlers... handlers) {
  std::visit(Overloaded<Handlers...>{handlers...}, action);
}

}  // namespace orslot
