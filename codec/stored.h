// What orslot stores in pods' annotations. Every later release must read what this one writes:
// add fields freely, since readers pass over those they do not know, and change the meaning of
// none without a new version and a migration.
//
// orslot.io/state is written at admission, and as the gate goes. It has:
//   - `id`, `since`, `tried`, `replacements`, and its group's `incarnation`;
//   - the shape's `counts`, the resources `withheld` from Kubernetes, the `classes` of those that
//     come by a claim, the chosen `device`, and the node that it is `pinned` to;
//   - the `container` that has the shape, and what the shape overwrote or added there: `requests`,
//     `limits`, `image`, `selectors`, `tolerations`, `added`, `tolerates` and `unlimited`;
//   - digests of the `request`, which may have been `edited`, and of an `owner` that is resized.
//
// orslot.io/grant is written at bind. It has `uid`, `shape`, `at`, `since`, `duration`, `workers`,
// `resources`, `sockets`, `cards`, `wholeNode`, `waited`, `speed` and `backfilled`. Its time
// `limit` counts from `limitFrom` for a member that has joined later. If it `overtook` a team
// reservation, that is the age of the reservation's holder.
//
// orslot.io/replacing and orslot.io/evicting are written before a pod is deleted or evicted, in the
// write that removes its Job's finalizer. Whoever finds one finishes that, or puts the pod back as
// it was. They have `since`, and `untracked` if there was a finalizer. The first has `tried` and
// `replacements`, and the second the eviction's `reason` and `message`. So that a FailJob rule does
// not see a victim, its Job loses control of it, and `unlabelled` is the label removed for that.
//
// orslot.io/cleared is written on a taker's first pod, before its victims are marked. It has `at`,
// the `nodes`, and for each of the `victims` its age and digests of its place and its UID.
//
// orslot.io/reserved and orslot.io/reserved-in-team are on a starving workload's first pod. They
// name its nodes, joined by commas, with `?` while a large group leaves some of them open.
//
// The `lastProbeTime` of the condition orslot.io/Admitted is when the pod was last Blocked or Held,
// from which its wait timeout counts.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/pod/pod.h"
#include "model/text/error.h"

namespace orslot {

inline constexpr int kStoredVersion = 1;

// What a shape overwrote or added, so that the pod as its user wrote it can be recovered.
struct Original {
  ContainerResources container;  // Only the resources that some shape names.
  std::string image;
  std::vector<std::string> added_selectors;  // Keys.
  std::vector<size_t> added_tolerations;     // Indexes into the shape's.
  std::vector<std::string> added_resources;  // The extended ones, which no resize can take away.
  std::vector<std::string> tolerated_resources;  // For which Toleration::OfResource was added.
  // Of a pod with pod-level resources, those with no pod-level limit. 1.37 may fill one in.
  std::vector<std::string> unlimited;
};

struct State {
  AdmissionRecord record;
  Original original;
  std::string request;    // DigestOf the request that it was written for. Empty if unknown.
  std::string container;  // The one that has the shape. Empty if unknown.
  std::string owner;      // The StableDigest of its Owner::uid, if that is to be resized.
};

std::string DigestOf(const PodRequirements& requirements);

// Decoders throw InputError, and this kind of it for a later `v` than they know.
class LaterVersionError : public InputError {
 public:
  using InputError::InputError;
};

// orslot.io/state
std::string EncodeState(const State& state);
State DecodeState(std::string_view text);

// orslot.io/replacing and orslot.io/evicting
struct Mark {
  Lineage lineage;
  std::optional<bool> untracked;  // Whether its Job's finalizer was removed. Empty if unknown.
  Labels unlabelled;              // What was removed to take it from its Job, if that was done.
  RunEnding cause;                // Of an eviction.
};
std::string EncodeMark(const Mark& mark);
Mark DecodeMark(std::string_view text);

// orslot.io/cleared
std::string EncodeCleared(const Cleared& cleared);
Cleared DecodeCleared(std::string_view text);

// orslot.io/grant. It names its pod, so that a copy of the pod does not inherit it.
std::string EncodeGrant(const Grant& grant, std::string_view uid);
std::optional<Grant> DecodeGrant(std::string_view text, std::string_view uid);

}  // namespace orslot
