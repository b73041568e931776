#include "policies/assign/explain/explanation.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "policies/assign/explain/obstruction.h"
#include "policies/assign/explain/remedy.h"
#include "policies/assign/place/group_planner.h"

namespace orslot {
namespace {

std::string_view Within(const GroupSpec& spec) {
  if (spec.within == GroupSpec::Within::kCluster) return "";
  return spec.within == GroupSpec::Within::kRack ? " in one rack" : " in one zone";
}

// For a member that must keep to the rack or zone of the others.
std::string WhereItIsTied(const SearchQuery& query, const Graph& graph) {
  if (query.within == GroupSpec::Within::kCluster) return "";
  const Node& node = graph.node(query.beside);
  const bool by_rack = query.within == GroupSpec::Within::kRack;
  const std::string& name = by_rack ? node.rack : node.zone;
  return name.empty() ? ""
                      : fmt::format("Its group runs in {} {}, so it must too. ",
                                    by_rack ? "rack" : "zone", name);
}

// "h100: needs 2 workers at once; 1 would fit. a100: ...", for a request that chooses its size.
Task<std::string> DescribeFormations(Transaction& what_if, WorkloadRequest request) {
  const PreparedPtr prepared = request.roles[0].query.prepared;
  const std::vector<Role> roles = request.roles;
  std::vector<std::string> parts;
  for (const Formation& formation : prepared->request().formations) {
    request.roles = roles;
    for (Role& role : request.roles) role.query.mutability.allowed &= formation.shapes;
    const WorkloadPlan plan = co_await PlanGroup(what_if, request);
    std::string obstacle = fmt::format(
        "{} {}", what_if.emptied() ? "today's nodes could hold" : "there is room for", plan.most);
    if (plan.over_quota) obstacle = "they would be over a ResourceQuota";
    if (plan.team_quota.failure != FitFailure::kNone) obstacle = Describe(plan.team_quota);
    if (plan.lacked_balance) obstacle = "the namespace's balance does not cover them";
    if ((roles[0].query.mutability.allowed & formation.shapes) == 0)
      obstacle = "it may not take them yet";
    if (!plan.assignments.empty()) obstacle = "they fit";
    parts.push_back(fmt::format(
        "{}: needs {} worker{} at once{}; {}",
        prepared->request().shapes[std::countr_zero(formation.shapes)].label, formation.workers.min,
        formation.workers.min == 1 ? "" : "s", Within(request.spec), obstacle));
  }
  co_return fmt::to_string(fmt::join(parts, ". "));
}

// For a workload that has room in some shape.
Task<std::string> WhyItDeclines(Transaction& what_if, const WorkloadRequest& request) {
  const WorkloadPlan plan = co_await PlanWorkload(what_if, request);
  if (!plan.retry.by_choice) co_return "It waits for its turn";
  const std::vector<Shape>& shapes = request.roles[0].query.prepared->request().shapes;
  std::vector<std::string_view> awaited;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if ((plan.retry.awaited >> i & 1) != 0) awaited.push_back(shapes[i].label);
  }
  co_return fmt::format(
      "It waits for a faster shape ({}), in which it should still finish sooner. With select: "
      "preferred it would not wait",
      fmt::join(awaited, " or "));
}

Task<Explanation> ExplainPod(Transaction& what_if, const WorkloadRequest& request,
                             const SearchQuery& query) {
  std::vector<Obstacle> obstacles = co_await FindObstacles(what_if, query);
  Explanation explanation = Summarize(obstacles, *query.prepared);
  if (std::ranges::count(obstacles, FitFailure::kNone, &Obstacle::failure) > 0) {
    const std::string why = co_await WhyItDeclines(what_if, request);
    explanation.message += ". " + why;
  }
  co_return explanation;
}

Explanation Because(FitFailure failure, std::string message) {
  return {failure == FitFailure::kBalance ? WaitReason::kBalance : WaitReason::kGroup,
          std::move(message), RemedyFor({failure})};
}

// Empty if not even one member fits, which that member's own obstacles tell better.
Task<std::optional<Explanation>> ExplainGroup(Transaction& what_if, WorkloadRequest request) {
  const WorkloadPlan plan = co_await PlanGroup(what_if, request);
  if (request.chooses_size()) {
    std::string formations = co_await DescribeFormations(what_if, request);
    co_return Because(plan.lacked_balance ? FitFailure::kBalance : FitFailure::kRoom, formations);
  }
  if (!plan.assignments.empty()) {
    const std::string why = co_await WhyItDeclines(what_if, request);
    co_return Because(FitFailure::kNone, "The group fits. " + why);
  }
  if (plan.over_quota) {
    co_return Because(FitFailure::kQuota, "The whole group would be over a ResourceQuota");
  }
  if (plan.team_quota.failure != FitFailure::kNone) {
    co_return Because(plan.team_quota.failure, "The whole group is " + Describe(plan.team_quota));
  }
  if (plan.most == 0) co_return std::nullopt;

  int most = plan.most;
  if (plan.lacked_balance && most < request.size()) {  // It may have run out part of the way.
    request.SetYielding(true);
    WorkloadPlan unpaid = co_await PlanGroup(what_if, request);
    if (!unpaid.assignments.empty()) most = request.size();
  }
  if (plan.lacked_balance && most == request.size()) {
    co_return Because(FitFailure::kBalance,
                      "The namespace's balance does not cover the whole group");
  }
  co_return Because(
      FitFailure::kRoom,
      fmt::format("The group needs room for {} pods at once{}; {} would fit{}", request.size(),
                  Within(request.spec), most,
                  plan.broke_pod_rule ? ", with their affinities, spread and host ports" : ""));
}

}  // namespace

Task<std::optional<Impossibility>> FindImpossibility(ClusterState& cluster,
                                                     WorkloadRequest request) {
  Transaction what_if(cluster);
  what_if.EvictEverything();
  for (Role& role : request.roles) {
    co_yield kPause;
    role.query.mutability.allowed = kAllShapes;
    role.query.mutability.refused.clear();
    bool exact = true;
    {
      Search search(what_if, role.query);
      if (search.Best()) continue;
      exact = search.exact();
    }
    std::vector<Obstacle> obstacles = co_await FindObstacles(what_if, role.query);
    const bool wants_nodes = std::ranges::any_of(obstacles, [](const Obstacle& obstacle) {
      return obstacle.failure <= FitFailure::kTainted;
    });
    // A later webhook may supply what a quota demands. If none does, the API server says so.
    exact &= std::ranges::count(obstacles, FitFailure::kUnspecified, &Obstacle::failure) == 0;
    co_return Impossibility{Summarize(obstacles, *role.query.prepared).message, exact, wants_nodes};
  }
  if (request.size() == 1 && !request.chooses_size()) co_return std::nullopt;

  const WorkloadPlan plan = co_await PlanGroup(what_if, request);
  if (!plan.assignments.empty()) co_return std::nullopt;
  if (request.chooses_size()) {
    std::string formations = co_await DescribeFormations(what_if, request);
    co_return Impossibility{formations, plan.exact, !plan.retry.tenant_loosens};
  }
  if (plan.team_quota.failure != FitFailure::kNone) {
    co_return Impossibility{
        fmt::format("{} workers are {}", request.size(), Describe(plan.team_quota)), plan.exact,
        false};
  }
  if (plan.lacked_balance) {
    co_return Impossibility{
        fmt::format("{} workers cost more than the namespace's Allocation can ever hold",
                    request.size()),
        plan.exact, false};
  }
  std::string message =
      fmt::format("needs {} workers at once{}{}; today's nodes could hold {}", request.size(),
                  Within(request.spec), request.spec.mix ? "" : ", all in one shape", plan.most);
  if (const auto taint = FindTaintInTheWay(cluster.graph(), *request.roles[0].query.prepared)) {
    message += ", and others have the taint " + taint->ToString();
  }
  co_return Impossibility{std::move(message), plan.exact};
}

namespace {

Task<Explanation> ExplainAnywhere(ClusterState& cluster, WorkloadRequest request) {
  Transaction what_if(cluster);
  request.SetYielding(request.tenant().yields());
  if (request.is_group()) {
    const std::optional<Impossibility> never = co_await FindImpossibility(cluster, request);
    if (never && never->certain) {
      const FitFailure failure =
          never->for_want_of_nodes ? FitFailure::kTooLarge : FitFailure::kBeyondMeans;
      co_return Explanation{WaitReason::kUnsatisfiable, never->message, RemedyFor({failure})};
    }
    std::optional<Explanation> of_group = co_await ExplainGroup(what_if, request);
    if (of_group) co_return *of_group;
  }
  // The role that is in the way, which need not be the first.
  auto stuck = request.roles.begin();
  for (; stuck + 1 != request.roles.end(); ++stuck) {
    if (!Search(what_if, stuck->query).Best()) break;
    co_yield kPause;
  }
  co_return co_await ExplainPod(what_if, request, stuck->query);
}

}  // namespace

Task<Explanation> Explain(ClusterState& cluster, WorkloadRequest request) {
  const std::string tie = WhereItIsTied(request.roles[0].query, cluster.graph());
  std::string vain;
  for (const Role& role : request.roles) vain = std::max(vain, *role.query.mutability.vain);
  Explanation explanation = co_await ExplainAnywhere(cluster, request);
  explanation.message.insert(0, tie);
  if (explanation.reason != WaitReason::kBalance)
    explanation.obstruction = co_await FindObstruction(cluster, request);
  if (!explanation.obstruction.empty())
    explanation.message += ". Its team's guarantee has room for it, but " + explanation.obstruction;
  const Tenant& tenant = request.tenant();
  const SearchQuery& query = request.roles[0].query;
  if (query.prepared->requirements().preemptible && query.labels && tenant.Shields(*query.labels) &&
      explanation.message.find("not preemptible") != std::string::npos) {
    explanation.message += ". Its PodDisruptionBudget would allow no eviction at all";
  }
  if (!vain.empty()) explanation.message += std::string(kVainRoundNote) + vain;
  co_return explanation;
}

}  // namespace orslot
