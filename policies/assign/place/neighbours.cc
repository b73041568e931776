#include "policies/assign/place/neighbours.h"

#include <algorithm>
#include <climits>

#include "policies/tuning.h"

namespace orslot {

Neighbours::Neighbours(const Transaction& what_if, const PreparedRequest& prepared,
                       LabelsPtr labels)
    : what_if_(what_if),
      cluster_(what_if.cluster()),
      prepared_(prepared),
      rules_(*prepared.requirements().rules),
      labels_(labels ? std::move(labels) : std::make_shared<LabelDigests>()) {
  const auto open_each = [&](FitFailure failure, const PodTerms& terms) {
    for (const PodTerm& term : terms) Open(failure, &term, term.topology_key);
  };
  open_each(FitFailure::kVolumeInUse, rules_.sole_volumes);
  open_each(FitFailure::kPodAffinity, rules_.affinity);
  for (const SpreadConstraint& spread : rules_.spread) {
    Count& count = Open(FitFailure::kSpread, &spread.term, spread.term.topology_key);
    count.spread = &spread;
    count.by_node.resize(count.domains->by_node.size());
  }
  open_each(FitFailure::kAntiAffinity, rules_.anti_affinity);
  open_each(FitFailure::kHostPort, rules_.host_ports);
  seeks_itself_ = Attracts({prepared.tenant(), *labels_});

  if (!what_if.emptied()) {
    for (Count& count : counts_) CountBookings(count);
    const auto count_repellers = [&](const PodIndex::Repellers& alike) {
      const std::string& key = alike.term().topology_key;
      Count* count = nullptr;
      cluster_.clock().CountSteps(std::ssize(alike.pods) * kStepsPerNode);
      for (const auto& [node, booking, term] : alike.pods) {
        // A key that their own nodes lack keeps nobody away, and is not worth a walk over all
        // nodes.
        if (count == nullptr && !cluster_.graph().node(node).spec.labels.contains(key)) continue;
        if (count == nullptr) count = &RepellersBy(key);
        Add(*count, node, 1);
        count->bookings.push_back(booking);
      }
    };
    cluster_.clock().CountSteps(static_cast<int64_t>(cluster_.pod_index().repellers()));
    cluster_.pod_index().VisitRepellers(prepared.tenant(), *labels_, count_repellers);
  }
  for (const Transaction::Change& change : what_if.Differences()) Follow(change);
  followed_ = what_if.journal().size();
}

FitFailure Neighbours::On(const Candidate& candidate, NodeId node) {
  while (followed_ < what_if_.journal().size()) Follow(what_if_.journal()[followed_++]);
  for (const Count& count : counts_) {
    if (!Allows(count, candidate, node)) return count.failure;
  }
  return FitFailure::kNone;
}

std::vector<const Booking*> Neighbours::InTheWayOf(NodeId node) const {
  std::vector<const Booking*> found;
  for (const Count& count : counts_) {
    const uint32_t domain = count.DomainOf(node);
    if (!count.reaches_other_nodes() || domain == Domains::kNone) continue;
    cluster_.clock().CountSteps(std::ssize(count.bookings) * kStepsPerNode);
    std::ranges::copy_if(count.bookings, std::back_inserter(found), [&](const Booking* it) {
      return it->node != node && count.DomainOf(it->node) == domain;
    });
  }
  return found;
}

bool Neighbours::Minds(const Booking& booking) const {
  return std::ranges::any_of(counts_, [&](const Count& count) {
    return count.failure != FitFailure::kPodAffinity &&
           std::ranges::count(count.bookings, &booking) > 0;
  });
}

bool Neighbours::minds_other_nodes() const {
  return std::ranges::any_of(counts_, [](const Count& count) {
    return count.reaches_other_nodes() && !count.bookings.empty();
  });
}

bool Neighbours::Seeks(const Booking& booking) const { return Attracts(OtherOf(booking)); }

Neighbours::Other Neighbours::OtherOf(const Booking& booking) {
  return {*booking.tenant, booking.disruption.labels, booking.anti_affinity.get(),
          booking.disruption.gone_by != kNever};
}

Neighbours::Count& Neighbours::Open(FitFailure failure, const PodTerm* term,
                                    const std::string& topology_key) {
  Count& count =
      counts_.emplace_back(Count{failure, term, cluster_.pod_index().DomainsBy(topology_key)});
  count.by_domain.resize(count.domains->count + 1);
  cluster_.clock().CountSteps(std::ssize(count.domains->by_node));
  return count;
}

void Neighbours::CountBookings(Count& count) {
  const PodTerm& term = *count.term;
  const Sketch wanted = term.sketch();
  const auto count_in = [&](const Tenant& tenant) {
    const std::vector<Sketch>& sketches = tenant.sketches();
    int64_t steps = std::ssize(sketches);
    for (size_t i = 0; i < sketches.size(); ++i) {
      if (!MayMatch(wanted, sketches[i])) continue;
      steps += kStepsPerCheck;
      const Booking& booking = *tenant.bookings()[i];
      if (!IsCounted(count, OtherOf(booking))) continue;
      Add(count, booking.node, 1);
      count.bookings.push_back(&booking);
    }
    cluster_.clock().CountSteps(steps);
  };
  if (term.namespace_selector) {
    for (const auto& [name, tenant] : cluster_.tenants()) {
      if (term.Reaches(name, tenant->labels())) count_in(*tenant);
    }
    return;
  }
  for (const std::string& ns : term.namespaces) {
    if (const auto tenant = cluster_.tenants().find(ns); tenant != cluster_.tenants().end())
      count_in(*tenant->second);
  }
}

Neighbours::Count& Neighbours::RepellersBy(const std::string& topology_key) {
  Count*& count = repellers_[topology_key];
  if (count == nullptr) count = &Open(FitFailure::kRepelled, nullptr, topology_key);
  return *count;
}

bool Neighbours::IsCounted(const Count& count, const Other& other) const {
  if (count.failure == FitFailure::kPodAffinity) return Attracts(other);
  if (count.spread != nullptr && (other.deleting || count.term->selector.empty())) return false;
  return count.term != nullptr && other.tenant.Selects(*count.term, other.labels);
}

// One pod must meet all the terms of an affinity.
bool Neighbours::Attracts(const Other& other) const {
  return !rules_.affinity.empty() && std::ranges::all_of(rules_.affinity, [&](const PodTerm& term) {
    return other.tenant.Selects(term, other.labels);
  });
}

void Neighbours::Add(Count& count, NodeId node, int pods) {
  const uint32_t domain = count.DomainOf(node);
  if (domain == Domains::kNone) return;
  count.by_domain[domain] += pods;
  count.total += pods;
  if (count.spread == nullptr) return;
  count.by_node[node] += pods;
  for (auto& [of, skew] : skews_) {
    if (of.first != &count || !skew.counted[node]) continue;
    skew.by_domain[domain] += pods;
    skew.least.reset();
  }
}

void Neighbours::Follow(const Transaction::Change& change) {
  const auto follow = [&](const Other& other) {
    for (Count& count : counts_) {
      if (IsCounted(count, other)) Add(count, change.node, change.pods);
    }
    if (other.anti_affinity == nullptr) return;
    for (const PodTerm& term : *other.anti_affinity) {
      if (prepared_.tenant().Selects(term, *labels_))
        Add(RepellersBy(term.topology_key), change.node, change.pods);
    }
  };
  if (change.usage == nullptr) {
    const LabelDigests none;
    follow({change.prepared->tenant(), change.labels ? *change.labels : none,
            &change.prepared->requirements().rules->anti_affinity});
  } else if (std::ranges::count(cluster_.graph().node(change.node).usages, change.usage) > 0) {
    follow(OtherOf(ClusterState::BookingOf(change.usage)));
  }
}

// On emptied nodes, any pod that an affinity or a spread waits for may yet come.
bool Neighbours::Allows(const Count& count, const Candidate& candidate, NodeId node) {
  const uint32_t domain = count.DomainOf(node);
  if (count.failure != FitFailure::kPodAffinity && count.spread == nullptr)
    return count.by_domain[domain] == 0;
  if (domain == Domains::kNone) return false;
  if (what_if_.emptied()) return true;

  if (count.spread == nullptr) {
    // The first of several pods that seek one another may go anywhere.
    const auto has_any = [](const Count& it) {
      return it.failure == FitFailure::kPodAffinity && it.total > 0;
    };
    return count.by_domain[domain] > 0 || (seeks_itself_ && std::ranges::none_of(counts_, has_any));
  }
  Skew& skew = SkewOf(count, candidate);
  if (!skew.least) {
    int domains = 0;
    int least = INT_MAX;
    for (const int pods : skew.by_domain) {
      domains += pods >= 0 ? 1 : 0;
      if (pods >= 0) least = std::min(least, pods);
    }
    skew.least = domains < count.spread->min_domains ? 0 : least;
  }
  const int itself = count.term->selector.Matches(*labels_) ? 1 : 0;
  return std::max(skew.by_domain[domain], 0) + itself - *skew.least <= count.spread->max_skew;
}

Neighbours::Skew& Neighbours::SkewOf(const Count& count, const Candidate& candidate) {
  const auto [known, is_new] = skews_.try_emplace({&count, candidate.suitability.get()});
  Skew& skew = known->second;
  if (!is_new) return skew;

  const Graph& graph = cluster_.graph();
  const Constraints own = prepared_.ConstraintsOf(candidate);
  cluster_.clock().CountSteps(std::ssize(graph.ids()) * kStepsPerNode);
  skew = {std::vector<bool>(count.by_node.size()), std::vector(count.by_domain.size(), -1)};
  for (const NodeId node : graph.ids()) {
    const auto lacks_key = [&](const Count& it) {
      return it.spread != nullptr && it.DomainOf(node) == Domains::kNone;
    };
    const auto is_tolerated = [&](const Taint& taint) { return own.Tolerates(taint); };
    if (std::ranges::any_of(counts_, lacks_key) ||
        (count.spread->honors_affinity && (*candidate.suitability)[node] == Suits::kNever) ||
        (count.spread->honors_taints &&
         !std::ranges::all_of(graph.node(node).spec.taints, is_tolerated))) {
      continue;
    }
    skew.counted[node] = true;
    int& pods = skew.by_domain[count.DomainOf(node)];
    pods = std::max(pods, 0) + count.by_node[node];
  }
  return skew;
}

// One that must wait for another, by an affinity or a spread, is tried again after the rest.
bool CanBeNeighbours(Transaction& what_if, std::span<const Assignment> assignments) {
  const auto may_matter = [&](const Assignment& it) {
    return Neighbours::MayMatter(what_if.cluster(), *it.prepared);
  };
  if (std::ranges::none_of(assignments, may_matter)) return true;

  const Transaction::Checkpoint start = what_if.checkpoint();
  std::map<std::pair<const PreparedRequest*, const LabelDigests*>, Neighbours> of_role;
  std::vector<const Assignment*> left;
  for (const Assignment& assignment : assignments) left.push_back(&assignment);
  const auto bind = [&](const Assignment* it) {
    Neighbours& neighbours =
        of_role
            .try_emplace({it->prepared.get(), it->labels.get()}, what_if, *it->prepared, it->labels)
            .first->second;
    const bool passes = neighbours.On(*it->candidate, it->node) == FitFailure::kNone;
    if (passes) what_if.Assume(*it);
    return passes;
  };
  while (std::erase_if(left, bind) > 0) {
  }
  what_if.RollBack(start);
  return left.empty();
}

}  // namespace orslot
