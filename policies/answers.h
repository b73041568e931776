// The Scheduler's answers to the webhooks and to kube-scheduler.

#pragma once

#include <string>
#include <vector>

#include "model/pod/pod.h"

namespace orslot {

// A request to create a pod. It can still fail after the webhook, and nobody tells us.
struct Creation {
  std::string id;  // Unique.
  bool dry_run = false;
  bool named = false;  // The pod's name is final, where most are still to be generated.
};

struct Judgement {
  std::string refusal;  // Empty if the pod may be created.
  std::vector<std::string> warnings;
};

struct AdmissionResponse : Judgement {
  AdmissionRecord record;
  bool gated = true;      // False with a ticket, and for a dry run that would have got one.
  bool has_room = false;  // Even if it is gated until its claim has been written.
};

struct Filtered {
  static constexpr int kPasses = -1;
  static constexpr int kUnmentioned = -2;

  std::vector<int> verdicts;  // For each offered node: one of the above, or an index into:
  std::vector<std::string> reasons;
};

// What kube-scheduler would evict from one node.
struct Victims {
  std::string node;
  std::vector<std::string> uids;
};

// How long the members of a large group wait in bind for the rest to pass filter.
inline constexpr Duration kBindPatience = std::chrono::seconds(2);
// How long a call of bind is kept open. The first is within kube-scheduler's default timeout for an
// extender. The second is within the chart's, for a member whose group is still being created.
inline constexpr Duration kLongestParking = std::chrono::seconds(4);
inline constexpr Duration kLongestGathering = std::chrono::seconds(100);

struct BindDecision {
  enum class Kind {
    kBind,     // Write the Binding, then call Bound.
    kAlready,  // It is bound there.
    kWait,     // For the rest of its group: ask again after ResumeBinds, or kBindPatience.
    kRefuse,
    kUnknown,  // Show the pod with Consider, and ask again. If it is still unknown, it is not ours.
  };

  Kind kind = Kind::kUnknown;
  std::string why;                      // For kWait and kRefuse.
  Grant grant;                          // For kBind.
  Duration patience = kLongestParking;  // For kWait.
};

}  // namespace orslot
