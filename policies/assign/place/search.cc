#include "policies/assign/place/search.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "model/match/fit.h"
#include "policies/task.h"

namespace orslot {
namespace {

// Lets a search pass over nodes whose state it has already judged.
class SeenStates {
 public:
  SeenStates(const Transaction& what_if, size_t nodes)
      : graph_(what_if.cluster().graph()),
        emptied_(what_if.emptied()),
        seen_(nodes > kTooFewToShare ? graph_.id_limit() + 1 : 0) {}

  // Emptied, all nodes of one kind are in one state.
  bool Has(NodeId node) const {
    if (emptied_) return kinds_.contains(&graph_.kind(node));
    return !seen_.empty() && seen_[graph_.state_number(node)];
  }
  void Add(NodeId node) {
    if (emptied_) kinds_.insert(&graph_.kind(node));
    if (!seen_.empty()) seen_[graph_.state_number(node)] = true;
  }

 private:
  const Graph& graph_;
  bool emptied_;
  std::vector<bool> seen_;
  std::set<const NodeKind*> kinds_;
};

}  // namespace

struct Search::Leader {
  CandidatePtr candidate;
  NodeId node = 0;
  double cost = 0;
  bool indifferent = true;  // The node's keywords do not say yes.
  double score = 0;
};

// The state of one search.
struct Search::Contest {
  Leader best;
  Effort effort;
  std::map<std::pair<const Room*, ShapeSet>, std::any> memos;  // Offer::memo
};

Search::Search(const Transaction& what_if, const SearchQuery& query)
    : what_if_(what_if),
      cluster_(what_if.cluster()),
      graph_(cluster_.graph()),
      query_(query),
      checks_(what_if, query) {
  if (!query.mutability.written) return;
  CandidatePtr written = prepared().CandidateFor(*query.mutability.written);
  if (std::ranges::count(prepared().candidates(), written) > 0) return;
  with_written_ = prepared().candidates();
  with_written_.insert(with_written_.begin(), std::move(written));
}

std::optional<Assignment> Search::Best(std::span<const NodeId> nodes) {
  Contest contest;
  const Leader& best = contest.best;
  if (!prepared().complete()) TryMixes(nodes, contest);
  for (const CandidatePtr& candidate : candidates()) {
    // Listed candidates come in order of preference, so a later one must be cheaper to win.
    if (best.candidate && prepared().complete() && best.cost == 0) break;
    if (best.candidate && candidate->slots < best.candidate->slots) continue;
    TryCandidate(candidate, nodes, contest);
  }
  return Finish(contest);
}

std::optional<Assignment> Search::BestFor(const CandidatePtr& candidate,
                                          std::span<const NodeId> nodes) {
  Contest contest;
  TryCandidate(candidate, nodes, contest);
  return Finish(contest);
}

std::optional<Assignment> Search::Assign(const CandidatePtr& candidate, NodeId node) {
  return checks_.Pass(*candidate, node) ? Place(candidate, node) : std::nullopt;
}

std::optional<Assignment> Search::Place(const CandidatePtr& candidate, NodeId node) const {
  std::optional<Footprint> footprint = orslot::Place(candidate->demand, what_if_.room(node));
  std::optional<AppliedShape> applied = prepared().Apply(*candidate, graph_.kind(node).supply);
  if (!footprint || !applied) return std::nullopt;
  return Assignment{query_.prepared,       candidate,    std::move(*applied), node,
                    std::move(*footprint), query_.labels};
}

double Search::CostOn(const Candidate& candidate, NodeId node) const {
  Contest contest;
  return CostOn(candidate, node, contest);
}

void Search::TryCandidate(const CandidatePtr& candidate, std::span<const NodeId> nodes,
                          Contest& contest) {
  if (checks_.Anywhere(*candidate) != FitFailure::kNone) return;
  cluster_.clock().CountSteps(std::ssize(nodes) * kStepsPerNode);
  SeenStates seen(what_if_, nodes.size());
  const Graph::Glance need =
      what_if_.emptied() ? Graph::Glance() : graph_.GlanceAt(candidate->demand.total);
  std::vector<NodeId> distinct;
  const auto add_if_placed = [&](NodeId node) {
    const bool passes = checks_.OnPlace(*candidate, node) == FitFailure::kNone;
    if (passes) distinct.push_back(node);
    return passes;
  };
  const bool any_changed = what_if_.changes_nodes();
  for (const NodeId node : nodes) {
    // The graph knows nothing of the state that a transaction gives a node.
    if (any_changed && what_if_.Changes(node)) [[unlikely]] {
      add_if_placed(node);
    } else if (graph_.MayHaveRoom(node, need) && !seen.Has(node) && add_if_placed(node)) {
      seen.Add(node);
    }
  }
  for (std::span<const NodeId> left = distinct; !left.empty(); left = left.subspan(1)) {
    const NodeId node = left.front();
    graph_.Prefetch(left);
    if (contest.best.candidate && !contest.effort.Spend(0)) return;
    if (Fits(candidate->demand, what_if_.room(node), contest.effort) &&
        checks_.OnKind(*candidate, node) == FitFailure::kNone) {
      Consider(candidate, node, contest);
    }
  }
}

// Where the best mix on a node is barred, by a quota for one, or the effort runs out before the
// node is reached, the shapes alone stand in for it.
void Search::TryMixes(std::span<const NodeId> nodes, Contest& contest) {
  Resources besides = prepared().requirements().sizing.others.requests;
  besides += prepared().requirements().sizing.overhead;
  std::map<std::pair<const Room*, ShapeSet>, CandidatePtr> by_state;
  std::map<Counts, std::vector<CandidatePtr>> by_counts;

  for (const NodeId node : nodes) {
    if (!contest.effort.Spend(0)) return;
    const ShapeSet allowed = AllowedOn(node);
    if (allowed == 0) continue;

    const auto [found, is_new] = by_state.try_emplace({&what_if_.room(node), allowed});
    CandidatePtr& candidate = found->second;
    if (is_new) {
      Room room = what_if_.room(node);
      room.free.Consume(besides);
      const Offer offer = OfferOn(node, room, allowed, contest.effort);
      if (const auto counts = prepared().selection().BestMix(prepared().request(), offer)) {
        std::vector<CandidatePtr>& known = by_counts[*counts];
        if (known.empty()) known = prepared().CandidatesFor(*counts);
        const auto serves = std::find_if(known.begin(), known.end() - 1, [&](const auto& it) {
          return Fits(it->demand, what_if_.room(node)) &&
                 prepared().Apply(*it, graph_.kind(node).supply);
        });
        candidate = *serves;
      }
    }
    if (!candidate || checks_.OnPlace(*candidate, node) != FitFailure::kNone) continue;
    if (checks_.Anywhere(*candidate) == FitFailure::kNone &&
        Fits(candidate->demand, what_if_.room(node)) &&
        checks_.OnKind(*candidate, node) == FitFailure::kNone) {
      Consider(candidate, node, contest);
    }
    candidate.reset();  // Later nodes in this state can only tie.
  }
}

void Search::Consider(const CandidatePtr& candidate, NodeId node, Contest& contest) {
  Leader& best = contest.best;
  if (best.candidate && candidate->slots != best.candidate->slots) {
    if (candidate->slots < best.candidate->slots) return;
    best = {};
  }
  const bool indifferent = checks_.OpinionOn(node) != Opinion::kYes;
  const bool same_mix = best.candidate && (candidate == best.candidate ||
                                           candidate->mix.counts == best.candidate->mix.counts);
  std::optional<double> known_score;
  const auto score = [&] {
    if (!known_score) {
      known_score =
          cluster_.placement().Score(candidate->demand, graph_.kind(node), what_if_.room(node));
    }
    return *known_score;
  };
  const auto wins_a_tie = [&] {
    if (!same_mix) return candidate->mix.counts > best.candidate->mix.counts;
    if (candidate->choice != best.candidate->choice)
      return candidate->choice < best.candidate->choice;
    return std::pair(indifferent, score()) < std::pair(best.indifferent, best.score);
  };
  // A cost can be dear to work out, and none is below zero.
  if (best.candidate && best.cost == 0 && !wins_a_tie()) return;
  const double cost = CostOn(*candidate, node, contest);
  if (best.candidate && (cost > best.cost || (cost == best.cost && !wins_a_tie()))) return;
  best = {candidate, node, cost, indifferent, score()};
}

std::optional<Assignment> Search::Finish(const Contest& contest) {
  const Leader& best = contest.best;
  exact_ = contest.effort.exact();
  cluster_.clock().CountSteps(contest.effort.used());
  if (!best.candidate) return std::nullopt;
  std::optional<Assignment> assignment = Place(best.candidate, best.node);
  if (assignment) assignment->cost = best.cost;
  return assignment;
}

double Search::CostOn(const Candidate& candidate, NodeId node, Contest& contest) const {
  const Selection& selection = prepared().selection();
  if (selection.by_listed_order()) return 0;
  contest.effort.Charge(kStepsPerOffer);
  Offer offer = OfferOn(node, what_if_.room(node), AllowedOn(node), contest.effort);
  // For the whole pod. BestMix goes without, since it needs a cost that grows with duration.
  const std::pair<const Candidate&, const NodeKind&> assignment(candidate, graph_.kind(node));
  offer.surcharge = [this, &assignment] {
    return cluster_.congestion().Surcharge(assignment.first.demand.total, assignment.second,
                                           prepared().request().has_speeds);
  };
  const auto key = std::pair(&offer.room, offer.allowed);
  if (auto kept = contest.memos.extract(key)) offer.memo = std::move(kept.mapped());
  const double cost = selection.Cost(prepared().request(), candidate.mix, offer);
  if (offer.memo.has_value()) contest.memos.emplace(key, std::move(offer.memo));
  return cost;
}

ShapeSet Search::AllowedOn(NodeId node) const {
  ShapeSet allowed = 0;
  for (size_t shape = 0; shape < prepared().request().shapes.size(); ++shape) {
    if (prepared().suitability(shape)[node] >= what_if_.needed()) allowed |= ShapeBit(shape);
  }
  return allowed & query_.mutability.allowed;
}

Offer Search::OfferOn(NodeId node, const Room& room, ShapeSet allowed, Effort& effort) const {
  const auto price = [this, node](const Resources& resources) {
    return RateToDouble(cluster_.RateOf(resources, node));
  };
  return {room,    allowed, price,
          &effort, nullptr, query_.guess.value_or(cluster_.config().default_duration)};
}

}  // namespace orslot
