// A namespace, with its team, its quotas and its bookings. Only ClusterState changes one.

#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/pod/disruption.h"
#include "model/pod/pod_rules.h"
#include "policies/state/disruption_budgets.h"
#include "policies/state/namespace_constraints.h"
#include "policies/state/teams/team.h"

namespace orslot {

struct Booking;

class Tenant {
 public:
  Tenant(std::string name, TeamPtr team) : name_(std::move(name)), team_(std::move(team)) {
    labels_.Add("kubernetes.io/metadata.name", name_);
  }

  const std::string& name() const { return name_; }
  bool exists() const { return exists_; }
  bool managed() const { return managed_; }
  const NamespaceConstraints& constraints() const { return constraints_; }
  const DisruptionBudgets& pdbs() const { return pdbs_; }
  const std::vector<Booking*>& bookings() const { return bookings_; }
  // The SketchOfPod of each of those.
  const std::vector<Sketch>& sketches() const { return sketches_; }
  // Those whose controller is a pod, by Disruption::owner.
  const std::multimap<size_t, const Booking*>& owned() const { return owned_; }
  const LabelDigests& labels() const { return labels_; }
  // Whether the term selects a pod of its that has these labels.
  bool Selects(const PodTerm& term, const LabelDigests& pod) const {
    return term.selector.Matches(pod) && term.Reaches(name_, labels_);
  }
  // Whether a disruption budget would never let a pod with these labels be evicted.
  bool Shields(const LabelDigests& pod) const {
    const auto [budget, has_more] = pdbs_.Of(pod);
    return budget != nullptr && (has_more || budget->forbids_all);
  }
  bool declares_an_end() const { return !declared_ends_.empty(); }
  bool overrunning(Time now) const { return declares_an_end() && *declared_ends_.begin() < now; }

  const Team& team() const { return *team_; }
  const TeamPtr& shared_team() const { return team_; }
  // Null if it has none. ClusterState::AccountOf has the balance.
  const Allocation* allocation() const { return team_->allocation(); }
  Time charged_from() const { return team_->account.charged_from(); }
  bool has_credits() const { return team_->account.has_credits(); }
  bool yields() const { return has_credits() && team_->spec().when_empty != WhenEmpty::kHold; }

 private:
  friend class ClusterState;

  std::string name_;
  TeamPtr team_;
  NamespaceConstraints constraints_;
  DisruptionBudgets pdbs_;
  std::vector<Booking*> bookings_;
  std::vector<Sketch> sketches_;
  std::multimap<size_t, const Booking*> owned_;
  LabelDigests labels_;
  bool exists_ = false;
  bool managed_ = false;
  std::multiset<Time> declared_ends_;
};

}  // namespace orslot
