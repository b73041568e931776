// Giving a pod a shape that it cannot take in place, by having its controller make it again.

#pragma once

#include "policies/lifecycle/core.h"

namespace orslot {

// Whether the room that is held for a member of its group would serve this pod.
bool MayTakePlace(const Observation& pod, const QueuedPod& placeholder);

class Replacement : CorePart {
 public:
  explicit Replacement(Core& core) : CorePart(core) {}

  // Its ticket, if it has one, and its age pass to the place that is kept for its successor.
  // Requires that it is Mutability::replaceable.
  void Begin(QueuedPod& pod, const AppliedShape& applied);
  // Has a queued pod made again as it is, which frees its quota meanwhile. The same is required.
  void Withdraw(QueuedPod& pod, const std::string& why);
  // For a pod that an earlier leader has marked. It may have been orphaned since.
  void Resume(QueuedPod& pod);
  // Keeps a place for the successor of a bound pod that is about to go.
  QueuedPod& Await(const Observation& running, const Lineage& lineage, const AppliedShape& applied,
                   Vacancy::For kind);
  // Keeps a place, with all that it has learned, for the successor of a waiting pod.
  QueuedPod& Await(const QueuedPod& waiting, const Lineage& lineage, const AppliedShape* applied,
                   Vacancy::For kind);
  // None of its owner's pods is replaced for a while. Requires that it has an owner.
  void Pause(QueuedPod& pod);

  // The Expected pod whose place a new one can take; null if there is none.
  QueuedPod* VacancyFor(const Observation& newcomer) const;

 private:
  QueuedPod* LostPlaceFor(const Observation& newcomer) const;
  QueuedPod& Expect(const Observation& like, Attempts attempts, const AppliedShape* applied,
                    Vacancy::For kind);
  QueuedPod& KeepPlace(QueuedPod& pod, const Lineage& lineage, const AppliedShape* applied);
};

}  // namespace orslot
