#include "policies/assign/place/pod_sets.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace orslot {
namespace {

class PodSetMaker {
 public:
  PodSetMaker(const WorkloadRequest& request, bool as_written)
      : request_(request), as_written_(as_written) {}

  // The pod set of a member that asks `query`, and is to take one of the shapes of its `part`.
  PodSet& SetOf(SearchQuery query, ShapeSet part) {
    query.in_group = true;
    query.beside_rules = request_.pod_rules;
    Mutability& mutability = query.mutability;
    mutability.allowed &= part;
    if (as_written_) {
      mutability.replaceable = mutability.gated = false;
    } else if (mutability.replaceable && mutability.refused.empty()) {
      mutability = {.allowed = mutability.allowed, .repelled_by = mutability.repelled_by};
    }
    const auto [set, is_new] = indexes_.try_emplace(
        {query.prepared.get(), mutability, part, query.selected_by}, sets_.size());
    if (is_new) {
      const RoleId id = query.prepared->requirements().role();
      const size_t role = roles_.try_emplace({id, part}, roles_.size()).first->second;
      std::string label = PlacedLabel(*query.prepared, part);
      sets_.push_back({std::move(query), {}, role, std::move(label)});
    }
    return sets_[set->second];
  }

  PodSets Finish() { return std::move(sets_); }

 private:
  std::string PlacedLabel(const PreparedRequest& prepared, ShapeSet part) const {
    const RoleId role = prepared.requirements().role();
    if (request_.spec.mix || part == kAllShapes) return std::string(request_.LabelOf(role));
    for (const CandidatePtr& candidate : prepared.candidates()) {
      const Mix& mix = candidate->mix;
      if ((mix.shapes & part) != 0 && request_.placed.contains({role, mix.label})) return mix.label;
    }
    return "";
  }

  const WorkloadRequest& request_;
  const bool as_written_;
  PodSets sets_;
  std::map<std::tuple<const PreparedRequest*, Mutability, ShapeSet, size_t>, size_t> indexes_;
  std::map<std::pair<RoleId, ShapeSet>, size_t> roles_;
};

// How many members have one of these shapes already.
int PlacedIn(const WorkloadRequest& request, const PreparedRequest& prepared, ShapeSet shapes) {
  int placed = 0;
  for (const CandidatePtr& candidate : prepared.candidates()) {
    const auto found = request.placed.find({prepared.requirements().role(), candidate->mix.label});
    if (found != request.placed.end() && (candidate->mix.shapes & shapes) != 0) {
      placed += found->second;
    }
  }
  return placed;
}

// The places that are left in the formation that the group has, or must have.
struct Openings {
  ShapeSet shapes = kAllShapes;
  int left = kMaxWorkers;
};

std::vector<Openings> OpeningsFor(const WorkloadRequest& request, const PreparedRequest& prepared) {
  const std::vector<Formation>& formations = prepared.request().formations;
  const auto taken = std::ranges::find_if(formations, [&](const Formation& formation) {
    return formations.size() == 1 || PlacedIn(request, prepared, formation.shapes) > 0;
  });
  if (taken == formations.end()) return {{}};
  if (taken->parts.size() == 1) return {{taken->shapes}};
  std::vector<Openings> openings;
  for (const auto& [shapes, workers] : taken->parts) {
    openings.push_back({shapes, workers.max - PlacedIn(request, prepared, shapes)});
  }
  return openings;
}

}  // namespace

PodSets PodSetsOfMembers(const WorkloadRequest& request, bool as_written) {
  PodSetMaker maker(request, as_written);
  std::map<RoleId, std::vector<Openings>> openings;
  std::vector<int> sets(request.roles.size());
  // First each takes the part whose shape it has, which saves a replacement.
  for (const bool own_part : {true, false}) {
    size_t first_assignment = 0;
    for (size_t i = 0; i < request.roles.size(); first_assignment += request.roles[i++].count) {
      const auto& [query, count] = request.roles[i];
      const std::optional<AppliedShape>& written = query.mutability.written;
      const auto [parts, is_new] = openings.try_emplace(query.prepared->requirements().role());
      if (is_new) parts->second = OpeningsFor(request, *query.prepared);
      const ShapeSet own = own_part && written && parts->second.size() > 1
                               ? query.prepared->CandidateFor(*written)->mix.shapes
                               : 0;
      for (auto& [shapes, left] : parts->second) {
        if (left <= 0 || sets[i] == count || (own_part && (shapes & own) == 0)) continue;
        PodSet& set = maker.SetOf(query, shapes);
        for (; left > 0 && sets[i] < count; --left) {
          set.members.push_back({first_assignment + sets[i]++, &written});
        }
      }
      if (!own_part && sets[i] < count) return {};
    }
  }
  return maker.Finish();
}

PodSets PodSetsOfFormation(const WorkloadRequest& request, const Formation& formation, int workers,
                           bool as_written) {
  const SearchQuery& query = request.LeastPliable().query;
  PodSetMaker maker(request, as_written);
  size_t assignment = 0;
  for (const Formation::Part& part : formation.parts) {
    PodSet& set = maker.SetOf(query, part.shapes);
    for (int i = formation.parts.size() > 1 ? part.workers.max : workers; i > 0; --i) {
      set.members.push_back({assignment++});
    }
  }
  return maker.Finish();
}

}  // namespace orslot
