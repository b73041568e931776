// A dynamic program over the sites. Its state is how many of each role have an assignment, written
// as one number with a digit for each role.

#include "model/match/roles.h"

#include <algorithm>
#include <map>

#include "model/match/arrange.h"

namespace orslot {
namespace {

constexpr int64_t kMostSteps = 5'000'000;
constexpr int64_t kStepsPerFilling = 200;

// How many assignments have each rank; greater is better. Empty for a state that is out of reach.
using Merit = std::vector<int>;

class RolePlanner {
 public:
  RolePlanner(std::span<const RoleNeed> roles, std::span<const RoleSite> sites, Effort* effort)
      : roles_(roles), sites_(sites), effort_(kMostSteps, effort) {
    for (size_t role = 0; role < roles.size(); ++role) {
      strides_.push_back(states_);
      states_ = std::min(states_ * (roles[role].count + 1), kMostSteps);
      members_ += roles[role].count;
      for (size_t choice = 0; choice < roles[role].choices.size(); ++choice) {
        columns_.push_back({role, choice});
        ranks_ = std::max(ranks_, roles[role].choices[choice].rank + 1);
      }
    }
  }

  RolePlan Plan() {
    const std::vector<Stage> stages = ListStages();
    int64_t steps = 0;
    for (const Stage& stage : stages) steps += std::ssize(*stage.fillings) * states_;
    steps *= std::ssize(roles_) + static_cast<int64_t>(ranks_);
    if (steps > kMostSteps || !effort_.Spend(steps)) return {.exact = false};
    if (stages.empty()) return {.exact = effort_.exact()};

    std::vector<Merit> best(states_);
    best[0].resize(ranks_);
    std::vector<std::vector<const Filling*>> picks;
    picks.reserve(stages.size());
    for (const Stage& stage : stages) picks.push_back(Extend(*stage.fillings, best));
    if (best.back().empty()) return {.exact = effort_.exact()};

    RolePlan plan;
    int64_t state = states_ - 1;
    for (size_t stage = stages.size(); stage-- > 0;) {
      const Filling* const pick = picks[stage][state];
      if (pick == nullptr) continue;
      if (!Assignment(*pick, stages[stage].site, plan)) return {.exact = false};
      state -= pick->state;
    }
    return plan;
  }

 private:
  struct Column {
    size_t role = 0;
    size_t choice = 0;
  };
  // What one site holds.
  struct Filling {
    std::vector<int> counts;  // By column.
    int64_t state = 0;
    Merit merit;
  };
  using Fillings = std::map<int64_t, Filling>;  // The best for each state.
  struct Stage {
    size_t site = 0;
    const Fillings* fillings = nullptr;
  };

  const RoleNeed::Choice& ChoiceOf(const Column& column) const {
    return roles_[column.role].choices[column.choice];
  }

  int Digit(int64_t state, size_t role) const {
    return static_cast<int>(state / strides_[role] % (roles_[role].count + 1));
  }

  std::vector<Batch> Batches(const Filling& filling) const {
    std::vector<Batch> batches;
    for (size_t c = 0; c < columns_.size(); ++c) {
      if (filling.counts[c] > 0)
        batches.push_back({ChoiceOf(columns_[c]).demand, filling.counts[c]});
    }
    return batches;
  }

  // No plan uses more sites of one sort than there are members.
  std::vector<Stage> ListStages() {
    std::vector<Stage> stages;
    if (states_ == kMostSteps) effort_.GiveUp();
    std::map<RoleSite, int> seen;
    for (size_t site = 0; site < sites_.size() && effort_.exact(); ++site) {
      const auto [fillings, is_new] = known_.try_emplace(sites_[site]);
      if (is_new) {
        List(sites_[site], 0, {std::vector<int>(columns_.size()), 0, Merit(ranks_)},
             fillings->second);
      }
      if (++seen[sites_[site]] <= members_ && !fillings->second.empty()) {
        stages.push_back({site, &fillings->second});
      }
    }
    return stages;
  }

  // Adds each filling that has more than `base` in the columns from `from` on.
  void List(const RoleSite& site, size_t from, const Filling& base, Fillings& fillings) {
    for (size_t c = from; c < columns_.size(); ++c) {
      const auto [role, choice] = columns_[c];
      if ((site.allowed[role] >> choice & 1U) == 0) continue;
      for (Filling more = base; Digit(more.state, role) < roles_[role].count;) {
        ++more.counts[c];
        ++more.merit[ChoiceOf(columns_[c]).rank];
        more.state += strides_[role];
        if (!effort_.Spend(kStepsPerFilling)) return;
        if (!FitTogether(Batches(more), *site.room, effort_)) break;
        if (Filling& kept = fillings[more.state]; more.merit > kept.merit) kept = more;
        List(site, c + 1, more, fillings);
      }
    }
  }

  // Brings one more site into `best`. Returns what it holds in each state; null for nothing.
  std::vector<const Filling*> Extend(const Fillings& fillings, std::vector<Merit>& best) const {
    std::vector<const Filling*> picks(states_);
    Merit merit(ranks_);
    for (int64_t state = states_ - 1; state > 0; --state) {
      for (const auto& [added, filling] : fillings) {
        if (added > state) break;
        const Merit& before = best[state - added];
        if (before.empty() || !Includes(state, added)) continue;
        std::ranges::transform(before, filling.merit, merit.begin(), std::plus());
        if (merit <= best[state]) continue;
        best[state] = merit;
        picks[state] = &filling;
      }
    }
    return picks;
  }

  bool Includes(int64_t state, int64_t part) const {
    for (size_t role = 0; role < roles_.size(); ++role) {
      if (Digit(part, role) > Digit(state, role)) return false;
    }
    return true;
  }

  // False if the search for sockets gave up.
  bool Assignment(const Filling& filling, size_t site, RolePlan& plan) {
    auto footprints = PlaceTogether(Batches(filling), *sites_[site].room, effort_);
    if (!footprints) return false;
    auto footprint = footprints->begin();
    for (size_t c = 0; c < columns_.size(); ++c) {
      for (int i = 0; i < filling.counts[c]; ++i) {
        plan.assignments.push_back(
            {columns_[c].role, columns_[c].choice, site, std::move(*footprint++)});
      }
    }
    return true;
  }

  std::span<const RoleNeed> roles_;
  std::span<const RoleSite> sites_;
  Effort effort_;
  std::vector<Column> columns_;
  std::vector<int64_t> strides_;
  int64_t states_ = 1;
  int members_ = 0;
  size_t ranks_ = 1;
  std::map<RoleSite, Fillings> known_;
};

}  // namespace

RolePlan PlanRoles(std::span<const RoleNeed> roles, std::span<const RoleSite> sites,
                   Effort* effort) {
  return RolePlanner(roles, sites, effort).Plan();
}

}  // namespace orslot
