// What is queued: pods that start together or not at all. A lone pod is a workload of one.
//
// It lasts while any member has a pod. Its size and its roles are derived from the members that it
// has now, or from what their PodGroup or controller declares, so one that goes leaves no trace.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "policies/queue/queued_pod.h"
#include "policies/queue/roster.h"

namespace orslot {

// The queued members that are to start next.
struct Lineup {
  WorkloadRequest request;
  std::vector<PodSerial> pods;  // Role by role, as a plan's assignments.
};

class Workload {
 public:
  // The GroupSpec::key, or for a lone pod its serial.
  using Id = std::pair<std::string, PodSerial>;

  // The size that was chosen with the shape, from then until its members are bound.
  struct Choice {
    int workers = 0;
    ActionId resizing = 0;  // Until its owner has that size.
  };

  // It has lost members. The tickets that it has are kept, though they may be too few to start.
  struct Kept {
    Time since;
    Time until;
    int workers = 0;  // As it ran.
  };

  // What is known of it besides its members.
  struct Circumstances {
    std::optional<Declaration> declared;
    std::optional<Choice> choice;
    std::optional<Kept> kept;
    bool evicting = false;  // Its running members are, so no other may start.
  };

  explicit Workload(Id id) : id_(std::move(id)) {}

  const Id& id() const { return id_; }
  bool is_group() const { return !id_.first.empty(); }
  // Whether each member waits for others. A group of one does not.
  bool has_peers() const { return size() > 1; }
  // With its size() as given, once that is known. Where members disagree, the larger count and the
  // stricter rule are the safe ones.
  GroupSpec spec() const;
  // The same if one more member were to give `spec`.
  GroupSpec SpecWith(GroupSpec spec) const;
  // More than kMaxWorkers while it awaits its declaration.
  int size() const;
  bool awaits_declaration() const;
  // Whether its size is a choice that is still open.
  bool chooses_size() const;

  // Those that are not bound.
  const QueuedPods& members() const { return members_; }
  const std::map<QueueKey, QueuedPod*>& queued() const { return queued_; }
  // Requires that some are queued.
  QueuedPod& first() const { return *queued_.begin()->second; }
  const Tally& tally() const { return tally_; }
  const Roster& roster() const { return *roster_; }
  const Circumstances& circumstances() const { return *circumstances_; }
  // The members that it need not wait for: they run, or have succeeded.
  int started() const;
  // Whether some member runs, of the stage that `member` is in. The rest then start one by one.
  bool RunsBeside(const GroupSpec& member) const;
  bool runs() const { return RunsBeside(specs_.empty() ? GroupSpec() : specs_.begin()->first); }
  // The earliest and the latest among its pods, but for those on their way out. Empty without any.
  std::optional<std::pair<int64_t, int64_t>> incarnations() const;
  bool empty() const { return members_.empty() && roster_->empty(); }
  Time last_arrival() const { return last_arrival_; }
  // Since when some member has had a ticket; kNever if none has.
  Time ticketed_since() const { return ticketed_since_; }
  // When one more member than ever before last passed filter or was bound, on these tickets.
  Time last_progress() const { return last_progress_; }

  // How many more must get a ticket at once; at least 1.
  int missing() const;
  // Whether it takes no more members, though some may wait.
  bool closed() const { return ClosedTo({.sizing = sizing()}); }
  bool ClosedTo(const GroupSpec& member) const;
  // Whether so many are queued, and no room is kept for them already.
  bool complete() const {
    return std::ssize(queued_) >= missing() && tally_.placeholders == 0 && !closed();
  }
  // Whether some of its pods are still to be created.
  bool gathering() const {
    return !members_.empty() && !runs() && started() + tally_.existing < size();
  }
  // Whether it is short of members that it began with, and runs or has room kept.
  bool recovering() const;
  // Whether enough have tickets to be let out, and have passed filter to be bound.
  bool ready() const;
  bool may_bind() const { return runs() || started() + tally_.passed >= size(); }

  // Requires complete().
  Lineup NextLineup(const Graph& graph) const;
  // For one member by itself, beside the others.
  SearchQuery QueryFor(const QueuedPod& member, const ClusterState& cluster) const;
  // Keeps `request` to the zone, rack, size and shapes of the members that have a place already.
  void Confine(WorkloadRequest& request, const Graph& graph) const;
  // Null if no member has one.
  const Ticket* AnyTicket() const;

  // For the Queue. Join and Leave take the same Membership, and AfterChange follows every change.
  void Join(QueuedPod& pod, const Membership& membership);
  void Leave(QueuedPod& pod, const Membership& membership);
  Roster& EditRoster() { return roster_.Edit(); }
  Circumstances& EditCircumstances() { return circumstances_.Edit(); }
  void NoteArrival(Time now);
  void AfterChange(Time now);

 private:
  GroupSpec::Sizing sizing() const;
  // 0 while it is a choice that is still open.
  int SizeWith(const GroupSpec& spec) const;
  // The first stage that waits, with a member that gives `spec`. Requires several stages.
  size_t StageWith(const GroupSpec& spec) const;
  int StartedOutside(size_t stage) const;
  int DeclaredSizeWith(const GroupSpec& spec) const;
  void Confine(SearchQuery& query, GroupSpec::Within within, const Graph& graph) const;

  const Id id_;
  QueuedPods members_;
  std::map<QueueKey, QueuedPod*> queued_;
  std::map<GroupSpec, int> specs_;  // How many members give each. Empty for a lone pod.
  Tally tally_;
  Sparse<Roster> roster_;
  Sparse<Circumstances> circumstances_;
  Time last_arrival_;
  Time last_progress_;
  Time ticketed_since_ = kNever;
  int furthest_ = 0;
};

}  // namespace orslot
