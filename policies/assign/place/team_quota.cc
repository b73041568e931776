#include "policies/assign/place/team_quota.h"

#include <fmt/format.h>

namespace orslot {

namespace {

using Basis = Guarantees::Basis;

const Team& TeamOf(const SearchQuery& query) { return query.prepared->tenant().team(); }

struct Ends {
  Time backfill;  // As BackfillEnd.
  Time certain;   // By a limit or a deadline. A dated guarantee cannot rest on a pod's word.
};

Ends EndsOf(const ClusterState& cluster, const SearchQuery& query, const Candidate& candidate) {
  const std::optional<Duration> limit = query.LongestRunOf(candidate);
  return {BackfillEnd(cluster, query, candidate),
          limit ? std::max(cluster.now(), query.starts) + *limit : kNever};
}

// One workload, or one member of it, at its place in the queue.
class Applicant {
 public:
  Applicant(const Transaction& what_if, const SearchQuery& query, std::span<const Use> uses,
            Ends ends)
      : what_if_(what_if),
        guarantees_(what_if.cluster().guarantees()),
        query_(query),
        uses_(uses),
        ends_(ends) {}

  TeamQuotaVerdict Judge(const std::optional<GuaranteeScope>& scope) const {
    if (TeamQuotaVerdict of_limits = JudgeLimits(); of_limits.failure != FitFailure::kNone)
      return of_limits;
    const bool needs_cover = !scope && !what_if_.emptied() && TierOf(uses_).non_preemptible &&
                             !guarantees_.pools().HasRoomFor(uses_, {});
    const auto is_covered = [&](bool in_turn) {
      return scope ? Covers(*scope->guarantor, scope->basis, in_turn) : HasGuarantor(in_turn);
    };
    if ((scope || needs_cover) && !is_covered(/*in_turn=*/true)) {
      return {is_covered(/*in_turn=*/false) ? FitFailure::kReservedInTeam
                                            : FitFailure::kUnguaranteed};
    }
    if (IsInTheWayOfALaterGuarantee(scope)) return {FitFailure::kPromised};
    const bool minds_kept =
        !what_if_.emptied() &&
        !(query_.scope && (query_.scope->takes_kept || query_.scope->basis == Basis::kNothing));
    const std::string* kept =
        minds_kept ? guarantees_.pools().TakesKept(TeamOf(query_), uses_, what_if_.refunds())
                   : nullptr;
    return kept != nullptr ? TeamQuotaVerdict{FitFailure::kKept, {"", *kept}} : TeamQuotaVerdict();
  }

  // A reservation in a parent's guarantee leaves its other children their own guarantees.
  bool IsOnReservedNode() const {
    const Team& own = TeamOf(query_);
    bool is_above_guarantor = false;
    for (const Team* team = &own; team != nullptr; team = team->parent.get()) {
      const std::optional<TeamReservation>& reservation =
          team->reservations[TeamReservation::kGuarantee];
      const auto is_reserved = [&](const Use& use) {
        return reservation->parts.contains(use.node);
      };
      if (IsBarred(*team, TeamReservation::kGuarantee) &&
          (!is_above_guarantor || reservation->team == own.name()) &&
          std::ranges::any_of(uses_, is_reserved)) {
        return true;
      }
      is_above_guarantor |= query_.scope && query_.scope->guarantor.get() == team;
    }
    return false;
  }

  bool Strands() const {
    const Pools& pools = guarantees_.pools();
    if (what_if_.emptied() || !TierOf(uses_).non_preemptible) return false;
    std::vector<Use> squatters;
    std::ranges::copy_if(uses_, std::back_inserter(squatters), [&](const Use& use) {
      return use.non_preemptible() &&
             !guarantees_.HasHomeFor(query_.prepared->tenant().shared_team(), use);
    });
    if (!pools.WouldStrand(squatters)) return false;
    const bool is_counted = query_.scope || query_.granted || HasGuarantor(/*in_turn=*/true);
    return !pools.HasRoomFor(is_counted ? std::span<const Use>() : uses_, squatters, ends_.certain);
  }

  Time Overtakes() const {
    for (const Team* team = &TeamOf(query_); team != nullptr; team = team->parent.get()) {
      if (IsBarred(*team, TeamReservation::kGuarantee) && !HasGuarantor(/*in_turn=*/true)) {
        return team->reservations[TeamReservation::kGuarantee]->holder.since;
      }
    }
    return kNever;
  }

 private:
  bool IsInTheWayOfALaterGuarantee(const std::optional<GuaranteeScope>& scope) const {
    const Pools& pools = guarantees_.pools();
    if (!pools.has_coming() || what_if_.emptied() || !TierOf(uses_).non_preemptible) return false;
    const Team* guarantor = scope ? scope->guarantor.get() : GuarantorOf(/*in_turn=*/true);
    return guarantor != nullptr ? guarantees_.OutstaysCover(*guarantor, uses_, ends_.certain)
                                : !pools.HasRoomFor(uses_, {}, ends_.certain);
  }

  TeamQuotaVerdict JudgeLimits() const {
    const Refunds* const refunds =
        what_if_.emptied() || query_.under_limit_alone ? nullptr : &what_if_.refunds();
    TeamQuotaVerdict verdict;
    for (const Team* team = &TeamOf(query_); team != nullptr; team = team->parent.get()) {
      if (const QuotaRule* rule = guarantees_.OverLimit(*team, uses_, refunds)) {
        return {what_if_.emptied() ? FitFailure::kBeyondLimit : FitFailure::kLimit,
                {team->name(), rule->resource}};
      }
      // A workload that must borrow may wait for nodes without bound, so it binds no covered work.
      if (refunds != nullptr && !query_.scope && IsBarred(*team, TeamReservation::kLimit) &&
          guarantees_.OverLimit(*team, uses_, refunds, /*barred=*/true) != nullptr) {
        verdict.failure = FitFailure::kReservedInTeam;
      }
    }
    return verdict;
  }

  bool IsBarred(const Team& team, TeamReservation::Of of) const {
    const std::optional<TeamReservation>& reservation = team.reservations[of];
    return reservation && !what_if_.emptied() && reservation->Bars(ends_.backfill) &&
           query_.IsBehind(reservation->holder, reservation->holder.IsAheadInTeam(query_.key));
  }
  bool Covers(const Team& guarantor, Basis basis, bool in_turn) const {
    return guarantees_.Covers(guarantor, uses_, basis, what_if_.refunds(),
                              in_turn && IsBarred(guarantor, TeamReservation::kGuarantee));
  }
  bool HasGuarantor(bool in_turn) const { return GuarantorOf(in_turn) != nullptr; }
  const Team* GuarantorOf(bool in_turn) const {
    const Team* team = &TeamOf(query_);
    while (team != nullptr && !Covers(*team, Basis::kCovered, in_turn)) team = team->parent.get();
    return team;
  }

  const Transaction& what_if_;
  const Guarantees& guarantees_;
  const SearchQuery& query_;
  const std::span<const Use> uses_;
  const Ends ends_;
};

// A team that has reserved its own home node evicts whoever else comes there, so one that cannot be
// evicted must keep off, unless a home of its own fits beside that one.
bool WouldStayInAnothersHome(const Transaction& what_if, const SearchQuery& query, const Use& use,
                             Time ends) {
  if (!use.non_preemptible() || what_if.emptied()) return false;
  const Guarantees& guarantees = what_if.cluster().guarantees();
  const Resources nothing;
  return std::ranges::any_of(
      what_if.cluster().GuarantorsReserving(use.node), [&](const TeamPtr& team) {
        return !TeamOf(query).IsWithin(*team) &&
               team->reservations[TeamReservation::kGuarantee]->Bars(ends) &&
               guarantees.HasHomeFor(team, {use.node, &nothing}) &&
               !(query.scope &&
                 guarantees.NearnessOf(*query.scope->guarantor, {&use, 1}) >=
                     (guarantees.IsHomeOf(*team, use.node) ? HomeNodes::Nearness::kNewHome
                                                           : HomeNodes::Nearness::kOwnHome));
      });
}

Ends LastEnds(const ClusterState& cluster, const SearchQuery& query,
              std::span<const Assignment> assignments) {
  Ends last;
  for (const Assignment& each : assignments) {
    const Ends ends = EndsOf(cluster, query, *each.candidate);
    last = {std::max(last.backfill, ends.backfill), std::max(last.certain, ends.certain)};
  }
  return last;
}

}  // namespace

bool HasTeamQuota(const Transaction& what_if, const SearchQuery& query) {
  const Pools& pools = what_if.cluster().guarantees().pools();
  return TeamOf(query).bounded ||
         (!pools.empty() && (pools.has_lending_limits() || query.tier().non_preemptible));
}

TeamQuotaVerdict JudgeTeamQuota(const Transaction& what_if, const SearchQuery& query,
                                std::span<const Assignment> assignments) {
  const Guarantees& guarantees = what_if.cluster().guarantees();
  if (assignments.empty() || (guarantees.pools().empty() && !TeamOf(query).bounded)) return {};
  const std::vector<Use> uses = UsesOf(assignments, query.key.line);
  const std::optional<GuaranteeScope>& scope = query.scope;
  if (scope && guarantees.NearnessOf(*scope->guarantor, uses, query.overtaken()) < scope->nearness)
    return {FitFailure::kUnguaranteed};
  const Applicant whole(what_if, query, uses, LastEnds(what_if.cluster(), query, assignments));
  const TeamQuotaVerdict verdict = whole.Judge(scope);
  return verdict.failure == FitFailure::kNone && whole.Strands()
             ? TeamQuotaVerdict{FitFailure::kStrands}
             : verdict;
}

TeamQuotaVerdict JudgeTeamQuotaOfOne(const Transaction& what_if, const SearchQuery& query,
                                     const Use& use, const Candidate& candidate) {
  const Guarantees& guarantees = what_if.cluster().guarantees();
  if (query.granted) {
    return {guarantees.AreAlike(*query.granted, use.node) ? FitFailure::kNone
                                                          : FitFailure::kUnguaranteed};
  }
  // A launcher may hold nothing that is guaranteed, and still be covered with its workers.
  const auto is_guaranteed = [&](const Resources::Entry& held) {
    return held.amount > 0 && guarantees.pools().IsGuaranteed(held.name);
  };
  const bool comes_along = query.in_group && std::ranges::none_of(*use.held, is_guaranteed);
  return Applicant(what_if, query, {&use, 1}, EndsOf(what_if.cluster(), query, candidate))
      .Judge(comes_along ? std::nullopt : query.scope);
}

FitFailure JudgeTeamQuotaOnNode(const Transaction& what_if, const SearchQuery& query,
                                const Use& use, const Candidate& candidate) {
  if (query.granted == use.node) return FitFailure::kNone;
  const Ends ends = EndsOf(what_if.cluster(), query, candidate);
  const Applicant pod(what_if, query, {&use, 1}, ends);
  if (pod.Strands()) return FitFailure::kStrands;
  if (WouldStayInAnothersHome(what_if, query, use, ends.backfill)) return FitFailure::kAnothersHome;
  return pod.IsOnReservedNode() ? FitFailure::kReservedInTeam : FitFailure::kNone;
}

bool HasTeamQuotaOnNodes(const Transaction& what_if, const SearchQuery& query) {
  const ClusterState& cluster = what_if.cluster();
  return !cluster.guarantees().pools().empty() &&
         (query.tier().non_preemptible ||
          (TeamOf(query).bounded && !cluster.reserving_teams().empty()));
}

Time WouldOvertake(const Transaction& what_if, const SearchQuery& query,
                   std::span<const Assignment> assignments) {
  if (query.scope || !TeamOf(query).bounded || what_if.cluster().reserving_teams().empty())
    return kNever;
  const std::vector<Use> uses = UsesOf(assignments, query.key.line);
  return Applicant(what_if, query, uses, LastEnds(what_if.cluster(), query, assignments))
      .Overtakes();
}

bool BearsOnTeamQuota(const ClusterState& cluster, const Booking& booking, const Team& team) {
  return (team.bounded && booking.team().IsWithin(team.root())) ||
         cluster.guarantees().pools().has_lending_limits();
}

Time BackfillEnd(const ClusterState& cluster, const SearchQuery& query,
                 const Candidate& candidate) {
  const bool backfills = query.may_backfill && candidate.duration &&
                         !query.prepared->tenant().overrunning(cluster.now());
  return backfills ? cluster.now() + *query.DurationOf(candidate) : kNever;
}

std::vector<Use> UsesOf(std::span<const Assignment> assignments, Line line) {
  std::vector<Use> uses;
  uses.reserve(assignments.size());
  for (const Assignment& each : assignments) {
    uses.push_back({each.node, &each.held(), TierOf(*each.prepared, each.labels.get(), line)});
  }
  return uses;
}

std::string Describe(const TeamQuotaVerdict& verdict) {
  switch (verdict.failure) {
    case FitFailure::kUnguaranteed:
      return "not preemptible, so it may not borrow room that is guaranteed to other teams";
    case FitFailure::kPromised:
      return "not preemptible, and it may still run when a dated guarantee needs the room";
    case FitFailure::kStrands:
      return "not preemptible, so it may not take the cores, memory or pod slots that other teams' "
             "guaranteed devices need";
    case FitFailure::kKept:
      return fmt::format("past what other teams lend of {}, by their lendingLimit",
                         verdict.limit.resource);
    case FitFailure::kReservedInTeam:
      return "behind a workload of its team that has waited longer, and has reserved the room";
    default:
      return fmt::format("over the limit of Allocation {} for {}", verdict.limit.object,
                         verdict.limit.resource);
  }
}

}  // namespace orslot
