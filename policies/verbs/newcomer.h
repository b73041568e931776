// A pod that is being created, as a member of its group, which may have no other yet. A lone pod is
// the one member of its own. Changes nothing, and must not outlive a change to the queue.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/answers.h"
#include "policies/verbs/context.h"

namespace orslot::verb {

class Newcomer {
 public:
  // `place` is its entry, if the queue has one for it already. Keeps all three.
  Newcomer(const VerbContext& context, const Observation& observed, const QueuedPod* place);

  // As QueueKey::rejoins.
  bool rejoins() const { return group_ != nullptr && group_->recovering(); }
  // For a pod that has a ticket.
  bool NeedsGate() const;

  // A group's first member plans for those still to come as if they were like it. They are then
  // created in the right shapes, and none need be replaced. Empty for any other member.
  std::optional<WorkloadRequest> RequestForAll(SearchQuery query) const;

  // "Never" is said only of what is certain from the members known so far. With `is_repeat`, it is
  // among those already.
  Judgement Judge(bool is_repeat) const;

  // The shape that its group will give it, as far as that is known, which saves a replacement.
  AppliedShape ShapeToWaitIn(SearchQuery query) const;

  // Why it must not be created yet in this shape; empty if it may.
  std::string WhyItWouldSplitQuota(const AppliedShape& applied) const;

 private:
  bool size_is_known() const { return spec_.sizing != GroupSpec::Sizing::kDeclared; }
  // How many are to start together, with itself.
  int wanted() const { return runs_ ? 1 : spec_.workers - started_; }
  Tally tally() const { return group_ != nullptr ? group_->tally() : Tally(); }
  int others_present() const { return tally().present - (place_ != nullptr ? 1 : 0); }
  // Those that wait, or have a ticket of their own.
  std::vector<const QueuedPod*> Others() const;
  // What its group is about to start in; null if that is open.
  const AppliedShape* SettledShape() const;
  std::optional<AppliedShape> ShapeThatFitsNow(const SearchQuery& query) const;
  // What the members that have started leave it.
  ShapeSet ShapesBesideStarted() const;
  WorkloadRequest CertainMembers(bool is_repeat) const;

  const VerbContext& context_;
  const Observation& observed_;
  const Pending& pending_;
  const QueuedPod* const place_;
  const Workload* const group_;  // Null if it is the first.
  GroupSpec spec_;
  int started_ = 0;
  bool runs_ = false;      // As Workload::RunsBeside.
  bool is_apart_ = false;  // The group's pods are of another incarnation.
};

}  // namespace orslot::verb
