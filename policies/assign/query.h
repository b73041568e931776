// What a search or a plan is asked.

#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "model/pod/pod.h"
#include "policies/state/prepared_request.h"

namespace orslot {

// What one pod may still become.
struct Mutability {
  ShapeSet allowed = kAllShapes;
  std::optional<AppliedShape> written;  // Empty if the pod is being created, or is never changed.
  bool gated = false;                   // It can change in place.
  bool replaceable = false;
  std::vector<NodeId> refused;         // Where kube-scheduler would not put it as it is. Sorted.
  std::optional<Resources> unresized;  // As Observation::unresized.
  bool may_evict = false;              // Not for a while after others have gone for it.
  bool may_outrank = true;             // Otherwise it evicts only for a guarantee.
  std::string pinned;                  // As AdmissionRecord::pinned.
  Resources claim;                     // As Observation::our_claim.
  size_t repelled_by = 0;              // As in Attempts.
  Sparse<std::string> vain;            // The same.
  auto operator<=>(const Mutability&) const = default;
};

// A demand that a workload come under a guarantee. Only a TeamReservation binds one that does.
struct GuaranteeScope {
  TeamPtr guarantor;
  Guarantees::Basis basis = Guarantees::Basis::kCovered;
  HomeNodes::Nearness nearness = HomeNodes::Nearness::kAway;  // At least.
  // It has the guarantor's TeamReservation, and may take its room from whoever has borrowed any.
  bool reserved = false;
  bool takes_kept = false;  // Others' lending limits do not bind it.
};

inline Tier TierOf(const PreparedRequest& prepared, const LabelDigests* labels, Line line) {
  const PodRequirements& pod = prepared.requirements();
  return Tier::Of(!pod.preemptible || (labels != nullptr && prepared.tenant().Shields(*labels)),
                  pod.priority, !line.batch);
}

// For one pod.
struct SearchQuery {
  PreparedPtr prepared;
  Mutability mutability;
  QueueKey key;
  bool yielding = false;  // Runs whatever its balance.
  bool in_group = false;  // Its quota is checked for the whole group.
  bool may_backfill = true;
  GroupSpec::Within within = GroupSpec::Within::kCluster;
  NodeId beside = 0;  // With `within`: a node whose zone or rack it must share.
  // Nodes with new room that the queue has not been offered yet. Sorted.
  std::vector<NodeId> spoken_for;
  std::optional<GuaranteeScope> scope;
  std::string group;  // For choosing victims: its own, which is never among them.
  // The node of the ticket that it has. Its team's quota counts it there already.
  std::optional<NodeId> granted;
  bool paid = false;  // Whatever has been spent since.
  LabelsPtr labels;
  size_t selected_by =
      0;  // Equal for the members of a group that the same terms of its own select.
  bool beside_rules = false;  // Some member of its group has rules about other pods.
  // False if the caller sees to the rules about other pods, or need not.
  bool minds_neighbours = true;

  std::optional<Duration> guess;    // At speed 1, for a pod that has speeds and no duration.
  int64_t others_like_it = 0;       // As Classes::OthersLike.
  Time starts;                      // For the calendar, if that is later than now.
  bool avoids_maintenance = false;  // It keeps off nodes on which maintenance could end its run.

  // Of a group whose roles differ. It ends together, so the longest limit is that of all.
  Duration group_limit{0};
  std::optional<Duration> InGroup(std::optional<Duration> limit) const {
    return limit ? std::optional(std::max(*limit, group_limit)) : std::nullopt;
  }
  // By when its limit or its deadline ends it, whatever it has declared.
  std::optional<Duration> LongestRunOf(const Candidate& candidate) const {
    return Least(InGroup(candidate.limit), prepared->requirements().deadline);
  }
  // As Candidate::duration.
  std::optional<Duration> DurationOf(const Candidate& candidate) const {
    if (group_limit == Duration(0)) return candidate.duration;
    return Least(candidate.mix.duration, LongestRunOf(candidate));
  }

  bool under_limit_alone = false;  // As if its team held nothing else.

  // Whether it stands behind a reservation's holder, which is `older` or not. One that may not
  // backfill is looking for nodes to reserve, and must not take a colleague's.
  bool IsBehind(const QueueKey& holder, bool older) const {
    const std::optional<bool> by_turn = prepared->tenant().team().users.IsBehind(holder, key);
    return by_turn ? *by_turn || !may_backfill : older;
  }
  // Its age, if it may take the room of those that have overtaken its reservation.
  Time overtaken() const { return scope && scope->reserved ? key.since : kNever; }
  Tier tier() const { return TierOf(*prepared, labels.get(), key.line); }
  // What its namespace's quota counts of it already.
  ContainerResources Counted() const {
    ContainerResources counted;
    if (mutability.written) counted = prepared->UsageIn(*mutability.written);
    if (mutability.unresized) counted.requests = *mutability.unresized;
    counted.requests += mutability.claim;
    return counted;
  }
};

// Members of a workload that ask for the same.
struct Role {
  SearchQuery query;
  int count = 1;
};

// The pods of one workload that are to start together.
struct WorkloadRequest {
  std::vector<Role> roles;  // Not empty; of one namespace.
  GroupSpec spec;
  // How many of the other members have each shape, by role and label. Kept only where that limits
  // these.
  std::map<std::pair<RoleId, std::string>, int> placed;
  // A node label in whose value they should agree, since some have an affinity by it.
  std::string near;
  bool pod_rules = false;  // Where one member goes may bear on where another can.

  bool is_group() const { return !spec.key.empty(); }
  // For one member of the role. A group's quota is checked for all its members together.
  SearchQuery QueryOf(const Role& role) const {
    SearchQuery query = (chooses_size() ? LeastPliable() : role).query;
    query.in_group = is_group();
    query.beside_rules = pod_rules;
    return query;
  }
  // Sets `near` and `pod_rules`, once it has its roles.
  void NotePodRules() {
    for (const Role& role : roles) {
      pod_rules |= is_group() && role.query.prepared->requirements().rules.is_set();
      for (const PodTerm& term : role.query.prepared->requirements().rules->affinity) {
        const auto is_selected = [&](const Role& it) {
          return it.query.labels && tenant().Selects(term, *it.query.labels);
        };
        if (near.empty() && is_group() && std::ranges::any_of(roles, is_selected))
          near = term.topology_key;
      }
    }
  }

  // Whether the plan is to say how many there are. The roles are then only the pods that exist.
  bool chooses_size() const { return spec.sizing == GroupSpec::Sizing::kChosen; }
  // For such a request. Which of the pods will stay is their controller's choice, so the least
  // pliable speaks for all.
  const Role& LeastPliable() const {
    const auto is_pliable = [](const Role& role) { return role.query.mutability.replaceable; };
    return *std::ranges::min_element(roles, {}, is_pliable);
  }
  // The label that all of a role must take; empty if they are free.
  std::string_view LabelOf(RoleId role) const {
    const auto other = placed.lower_bound({role, ""});
    if (spec.mix || other == placed.end() || other->first.first != role) return "";
    return other->first.second;
  }
  // What the namespace's quota counts of them already.
  ContainerResources Counted() const {
    ContainerResources counted;
    for (const Role& role : roles) {
      const ContainerResources each = role.query.Counted();
      for (int i = 0; i < role.count; ++i) counted += each;
    }
    return counted;
  }

  int size() const {
    return std::accumulate(roles.begin(), roles.end(), 0,
                           [](int sum, const Role& role) { return sum + role.count; });
  }
  const Tenant& tenant() const { return roles[0].query.prepared->tenant(); }
  void SetYielding(bool yielding) {
    for (Role& role : roles) role.query.yielding = yielding;
  }
  void SetSpokenFor(const std::vector<NodeId>& nodes) {
    for (Role& role : roles) role.query.spoken_for = nodes;
  }
  void SetScope(const std::optional<GuaranteeScope>& scope) {
    for (Role& role : roles) role.query.scope = scope;
  }
};

// A refusal, as the events that can undo it. New room on a node always can.
struct RetryWhen {
  bool tenant_loosens = false;  // Its balance, its quota or its team's limit allows more.
  bool queue_advances = false;  // A workload ahead of it leaves.
  Time at = kNever;
  bool by_choice = false;  // It could start, and holds out for a better shape.
  ShapeSet awaited = 0;    // What it holds out for.
};

}  // namespace orslot
