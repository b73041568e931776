// An autoscaler cannot see a gated pod. With `autoscaling`, this lets out whole workloads that new
// nodes would help, without tickets. Each shape has a turn of `provisionTimeout`, the best first.

#pragma once

#include <map>
#include <unordered_map>

#include "policies/assign/place/new_nodes.h"
#include "policies/lifecycle/coscheduler.h"
#include "policies/lifecycle/tickets.h"
#include "policies/task.h"

namespace orslot {

class Provisioner : CorePart {
 public:
  Provisioner(Core& core, Tickets& tickets, Coscheduler& coscheduler)
      : CorePart(core), tickets_(tickets), coscheduler_(coscheduler) {}

  // Returns when it next has something to do.
  Task<Time> Review();

 private:
  // What is being shown.
  struct Shown {
    int pods = 0;
    bool large_group = false;              // Above `autoscalingPods`. Its pods are not counted.
    std::map<std::string, Credits> costs;  // By namespace.
  };
  // The members of a workload that have one request.
  using Alike = std::vector<QueuedPod*>;

  void Count(const QueuedPod& pod, const AppliedShape& applied);
  bool HasPlaceFor(const Workload& workload) const;
  // These return when to look again.
  Task<Time> ShowMore(ClassId id);
  Time Tend(const Workload& workload);
  Time Show(const Workload& workload, const std::vector<Alike>& roles, bool next_shape);

  // A shape for each role; none if new nodes would help no role.
  std::vector<AppliedShape> Choose(const Workload& workload, const std::vector<Alike>& roles,
                                   bool next_shape, NewNodes& new_nodes) const;
  // Best first, for `count` pods like `query`'s, or for as few as each shape takes.
  std::vector<CandidatePtr> ShapesFor(const Workload& workload, SearchQuery query, int count,
                                      NewNodes& new_nodes) const;
  std::vector<Alike> RolesOf(const Workload& workload) const;
  Time EndOfTurn(const QueuedPod& pod) const;
  void LetOut(QueuedPod& pod, const AppliedShape& applied);

  Tickets& tickets_;
  Coscheduler& coscheduler_;
  Shown shown_;
  std::unordered_map<ClassId, Time> passed_over_;  // Until then.
};

}  // namespace orslot
