#include "policies/cycle/provisioner.h"

#include <algorithm>

namespace orslot {
namespace {

using namespace std::chrono_literals;

CandidatePtr CandidateOf(const QueuedPod& pod) {
  return pod.prepared().CandidateFor(*pod.applied());
}

int LeastWorkers(const PreparedRequest& prepared, const AppliedShape& applied) {
  const ShapeSet shapes = prepared.CandidateFor(applied)->mix.shapes;
  const auto has_them = [&](const Formation& formation) {
    return (formation.shapes & shapes) != 0;
  };
  return std::ranges::find_if(prepared.request().formations, has_them)->workers.min;
}

// Of `shapes`: the pod's own, or with `next_shape` the one after. The best if it has no turn yet.
CandidatePtr ShapeToShow(const QueuedPod& pod, const std::vector<CandidatePtr>& shapes,
                         bool next_shape) {
  const auto own = std::ranges::find_if(
      shapes, [&](const CandidatePtr& shape) { return pod.applied()->Has(shape->mix); });
  if (!next_shape && !pod.pending().gated) return CandidateOf(pod);
  if (own == shapes.end() || !pod.attempts().shown_at) return shapes[0];
  return next_shape ? shapes[(own - shapes.begin() + 1) % shapes.size()] : *own;
}

}  // namespace

Task<Time> Provisioner::Review() {
  if (!config_.autoscaling) co_return kNever;
  shown_ = {};
  std::map<Workload::Id, PodSerial> in_view;
  for (const QueuedPod* pod : queue_.exposed()) {
    if (pod->applied() == nullptr) continue;
    Count(*pod, *pod->applied());
    in_view.emplace(pod->workload().id(), pod->serial());
  }

  Time next = kNever;
  for (const auto& [id, serial] : in_view) {
    const QueuedPod* pod = queue_.Find(serial);
    if (pod != nullptr && pod->workload().complete()) next = std::min(next, Tend(pod->workload()));
    co_yield kPause;
  }
  std::erase_if(passed_over_, [&](const auto& entry) { return entry.second <= clock_.now(); });
  for (const ClassId id : queue_.classes().Ids()) {
    Time again_at = co_await ShowMore(id);
    next = std::min(next, again_at);
    clock_.CountSteps(kStepsPerGlance);
    co_yield kPause;
  }
  co_return next;
}

void Provisioner::Count(const QueuedPod& pod, const AppliedShape& applied) {
  const bool large = pod.workload().size() > config_.autoscaling_pods;
  shown_.large_group |= large;
  shown_.pods += large ? 0 : 1;
  Credits& cost = shown_.costs[pod.requirements().ns];
  if (!pod.prepared().tenant().has_credits()) return;
  cost += CostOnNewNode(cluster_, pod.prepared(), *pod.prepared().CandidateFor(applied));
}

// Each namespace has one, so that pods for which no node ever comes keep no other tenant out.
bool Provisioner::HasPlaceFor(const Workload& workload) const {
  const int limit = config_.autoscaling_pods;
  if (limit == 0) return false;
  if (!shown_.costs.contains(workload.first().requirements().ns)) return true;
  return workload.size() > limit ? !shown_.large_group : shown_.pods < limit;
}

Task<Time> Provisioner::ShowMore(ClassId id) {
  if (const auto passed = passed_over_.find(id); passed != passed_over_.end()) {
    co_return passed->second;
  }
  // Each that is let out leaves the class.
  Time next = kNever;
  while (const EquivalenceClass* queued = queue_.classes().Find(id)) {
    const Workload& head = queued->head();
    const QueuedPod& first = head.first();
    if (!head.complete() || first.applied() == nullptr || first.IsExposed() || !HasPlaceFor(head)) {
      break;
    }
    const uint64_t version = queue_.version();
    next = std::min(next, Show(head, RolesOf(head), /*next_shape=*/false));
    if (queue_.version() == version) {
      passed_over_[id] = clock_.now() + RestInReview(cluster_.graph().ids().size());
      break;
    }
    co_yield kPause;
  }
  co_return next;
}

Time Provisioner::Tend(const Workload& workload) {
  const std::vector<Alike> roles = RolesOf(workload);
  Time end_of_turn;
  bool any_gated = false;
  for (const Alike& role : roles) {
    for (QueuedPod* pod : role) {
      any_gated |= pod->pending().gated;
      if (pod->pending().gated || pod->attempts().shown_at) continue;
      // It was let out for another reason, or by an earlier leader.
      queue_.Learn(*pod, [&](Attempts& attempts) { attempts.shown_at = clock_.now(); });
    }
    end_of_turn = std::max(end_of_turn, EndOfTurn(*role[0]));
  }
  if (!any_gated && end_of_turn > clock_.now()) return end_of_turn;
  return Show(workload, roles, /*next_shape=*/!any_gated);
}

Time Provisioner::Show(const Workload& workload, const std::vector<Alike>& roles, bool next_shape) {
  if (roles.empty()) return kNever;
  const Time now = clock_.now();
  const auto shown = shown_.costs.find(workload.first().requirements().ns);
  Credits promised = shown != shown_.costs.end() ? shown->second : 0;
  for (const Alike& role : roles) {
    for (QueuedPod* pod : role) {
      if (pod->IsExposed()) {
        promised -= CostOnNewNode(cluster_, pod->prepared(), *CandidateOf(*pod));
      }
      // A whole turn has passed, so this replacement is no sign of a loop.
      if (next_shape) {
        queue_.Learn(*pod, [](Attempts& attempts) { attempts.lineage.replacements = 0; });
      }
    }
  }

  NewNodes new_nodes(cluster_, promised);
  const std::vector<AppliedShape> chosen = Choose(workload, roles, next_shape, new_nodes);
  const bool helps = !chosen.empty();
  // An autoscaler adds nodes for the pods that there are, so there must be as many as the shape
  // takes.
  if (helps && workload.chooses_size()) {
    const int workers = LeastWorkers(roles[0][0]->prepared(), chosen[0]);
    if (workers != workload.tally().present) coscheduler_.Resize(workload, workers);
  }
  for (size_t i = 0; i < roles.size(); ++i) {
    for (QueuedPod* pod : roles[i]) {
      const bool in_view = helps || !pod->pending().gated;
      if (helps && !pod->IsExposed()) Count(*pod, chosen[i]);
      queue_.Learn(*pod, [&](Attempts& attempts) {
        if (next_shape || !attempts.shown_at) attempts.shown_at = now;
        if (!in_view) attempts.shown_at.reset();
      });
      if (helps) LetOut(*pod, chosen[i]);
    }
  }
  return std::min(now + config_.provision_timeout, new_nodes.affordable_at());
}

std::vector<AppliedShape> Provisioner::Choose(const Workload& workload,
                                              const std::vector<Alike>& roles, bool next_shape,
                                              NewNodes& new_nodes) const {
  std::vector<AppliedShape> chosen;
  // For each role, the shape of the most alike members that lack nodes.
  std::map<RoleId, std::pair<int, AppliedShape>> leading;
  for (const Alike& role : roles) {
    const QueuedPod& first = *role[0];
    const int count = static_cast<int>(role.size());
    const SearchQuery query = workload.QueryFor(first, cluster_);
    const std::vector<CandidatePtr> shapes = ShapesFor(workload, query, count, new_nodes);
    const CandidatePtr shape =
        shapes.empty() ? CandidateOf(first) : ShapeToShow(first, shapes, next_shape);
    chosen.push_back(shapes.empty() ? *first.applied()
                                    : ShapeOnNewNode(cluster_, first.prepared(), *shape));
    if (!shapes.empty() && count > leading[first.requirements().role()].first) {
      leading[first.requirements().role()] = {count, chosen.back()};
    }
    new_nodes.Assume(query, shape, count);
  }
  if (leading.empty()) return {};
  for (size_t i = 0; !workload.spec().mix && i < roles.size(); ++i) {
    const auto led = leading.find(roles[i][0]->requirements().role());
    if (led != leading.end()) chosen[i] = led->second.second;
  }
  return chosen;
}

std::vector<CandidatePtr> Provisioner::ShapesFor(const Workload& workload, SearchQuery query,
                                                 int count, NewNodes& new_nodes) const {
  const Request& request = query.prepared->request();
  const int rivals = static_cast<int>(queue_.classes().Of(workload)->workloads.size()) - 1;
  std::vector<CandidatePtr> shapes;
  if (workload.chooses_size()) {
    const ShapeSet allowed = query.mutability.allowed;
    for (const Formation& formation : request.formations) {
      query.mutability.allowed = allowed & formation.shapes;
      std::ranges::move(new_nodes.ShapesFor(query, formation.workers.min),
                        std::back_inserter(shapes));
    }
    return shapes;
  }
  WorkloadRequest beside{{{query}}, workload.spec()};
  workload.Confine(beside, cluster_.graph());
  const std::string_view only = beside.LabelOf(query.prepared->requirements().role());
  shapes = new_nodes.ShapesFor(query, count, rivals);
  std::erase_if(shapes,
                [&](const auto& shape) { return !only.empty() && shape->mix.label != only; });
  return shapes;
}

std::vector<Provisioner::Alike> Provisioner::RolesOf(const Workload& workload) const {
  std::vector<Alike> roles;
  std::map<const PreparedRequest*, size_t> role_of;
  int wanted = workload.missing();
  for (const auto& [key, pod] : workload.queued()) {
    // Members beyond those that start together take their turns too, once they are in view.
    if ((wanted-- <= 0 && !pod->IsExposed()) || pod->applied() == nullptr) continue;
    const auto [role, is_new] = role_of.try_emplace(&pod->prepared(), roles.size());
    if (is_new) roles.emplace_back();
    roles[role->second].push_back(pod);
  }
  return roles;
}

// A node that has come for its shape shows that more may, and one that is starting will soon serve.
Time Provisioner::EndOfTurn(const QueuedPod& pod) const {
  const Duration turn = config_.provision_timeout;
  Time end = pod.attempts().shown_at.value_or(Time()) + turn;
  if (end > clock_.now()) return end;
  const Graph& graph = cluster_.graph();
  const CandidatePtr candidate = CandidateOf(pod);
  clock_.CountSteps(std::ssize(graph.ids()) * kStepsPerNode);
  for (const NodeId node : graph.ids()) {
    const Suits suits = (*candidate->suitability)[node];
    if (suits < Suits::kOnceRecovered ||
        !graph.kind(node).recovered.free.Covers(candidate->demand.total)) {
      continue;
    }
    end =
        std::max(end, graph.node(node).spec.created + (suits == Suits::kNow ? turn : kNodeStartup));
  }
  return end;
}

void Provisioner::LetOut(QueuedPod& pod, const AppliedShape& applied) {
  const bool out_of_reach =
      pod.NeedsReplacementFor(applied) && !pod.MutabilityAt(clock_.now()).replaceable;
  const AppliedShape shown = out_of_reach ? *pod.applied() : applied;
  if (!pod.pending().gated && shown == *pod.applied()) return;
  outbox_.Note(pod.ref(),
               "shown to an autoscaler in shape " + pod.prepared().CandidateFor(shown)->mix.label);
  tickets_.Expose(pod, shown);
}

}  // namespace orslot
