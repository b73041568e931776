#include "policies/assign/explain/remedy.h"

#include <fmt/format.h>
#include <algorithm>
#include <vector>

namespace orslot {
namespace {

std::string_view WordsFor(FitFailure failure) {
  switch (failure) {
    case FitFailure::kUnsuited:
    case FitFailure::kVolume:
    case FitFailure::kVetoed:
    case FitFailure::kUndeliverable:
    case FitFailure::kTooLarge:
      return "a node that suits it joins the cluster";
    case FitFailure::kTainted:
      return "the taint is removed, or it is made again with a toleration";
    case FitFailure::kOutOfReach:
    case FitFailure::kPodLimit:
    case FitFailure::kUnspecified:
      return "it is made again with other requests";
    case FitFailure::kLimitRange:
      return "the LimitRange is widened";
    case FitFailure::kBeyondMeans:
      return "its team's Allocation is raised";
    case FitFailure::kBeyondLimit:
      return "its team's limit is raised";
    case FitFailure::kTooLong:
      return "it is made again with a shorter orslot.io/time-limit, or its team's is raised";
    case FitFailure::kPromised:
      return "it is made preemptible, or with a time limit that ends before that guarantee begins";
    case FitFailure::kMaintenance:
      return "the maintenance has ended or, if that is still to come, it is made again with a time "
             "limit that ends before it";
    case FitFailure::kUnreadyDevices:
    case FitFailure::kUnavailable:
      return "the nodes that suit it are ready again";
    case FitFailure::kNotAllowed:
      return "it may take a later shape";
    case FitFailure::kQuota:
      return "other pods of its namespace end, or the ResourceQuota is raised";
    case FitFailure::kLimit:
      return "other pods of its team end, or the team's limit is raised";
    case FitFailure::kUnguaranteed:
      return "its team's guarantee has room for it";
    case FitFailure::kRoom:
      return "running pods end and leave room";
    case FitFailure::kPodAffinity:
      return "a pod that it has an affinity to starts, or room comes free beside one";
    case FitFailure::kVolumeInUse:
    case FitFailure::kSpread:
    case FitFailure::kAntiAffinity:
    case FitFailure::kRepelled:
    case FitFailure::kHostPort:
      return "the pods in its way end, or room comes free elsewhere";
    case FitFailure::kRefused:
      return "kube-scheduler's own objection ends";
    case FitFailure::kStrands:
      return "it is made preemptible, asks for less, or has a node without guaranteed devices";
    case FitFailure::kKept:
      return "borrowers end, or a lendingLimit is raised";
    case FitFailure::kReservedInTeam:
      return "that older workload of its team has started";
    case FitFailure::kAnothersHome:
    case FitFailure::kReserved:
      return "the pod that has reserved those nodes has started";
    case FitFailure::kBalance:
      return "its team's balance has accrued, or is topped up";
    case FitFailure::kNone:
      break;
  }
  return "its turn comes, or a faster shape is free";
}

}  // namespace

std::string RemedyFor(const std::set<FitFailure>& failures) {
  std::vector<std::string_view> remedies;
  for (auto failure = failures.rbegin(); failure != failures.rend(); ++failure) {
    const std::string_view remedy = WordsFor(*failure);
    if (std::ranges::count(remedies, remedy) == 0) remedies.push_back(remedy);
  }
  return fmt::to_string(fmt::join(remedies, "; or when "));
}

}  // namespace orslot
