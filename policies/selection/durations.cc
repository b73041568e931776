#include "policies/selection/durations.h"

#include <algorithm>
#include <set>

#include "model/request/mixer.h"

namespace orslot {
namespace {

bool AllHaveDurations(const Request& request) {
  return std::ranges::all_of(request.shapes, [](const Shape& s) { return s.duration.has_value(); });
}

bool IsLonger(const Shape& a, const Shape& b, bool timed) {
  return timed ? a.duration > b.duration : a.speed < b.speed;
}

// The shapes that are no longer than each duration, the longest first.
std::vector<ShapeSet> ShapesUpToEachDuration(const Request& request, ShapeSet allowed) {
  const bool timed = AllHaveDurations(request);
  std::set<ShapeSet, std::greater<>> sets;  // A superset is the greater number.
  for (const Shape& longest : request.shapes) {
    ShapeSet set = 0;
    for (size_t i = 0; i < request.shapes.size(); ++i) {
      if (!IsLonger(request.shapes[i], longest, timed)) set |= ShapeBit(i);
    }
    if ((set & allowed) != 0) sets.insert(set & allowed);
  }
  return {sets.begin(), sets.end()};
}

}  // namespace

Duration ComparableDuration(const Request& request, const Mix& mix, Duration unknown) {
  return mix.duration && AllHaveDurations(request) ? *mix.duration : AtSpeed(unknown, mix.speed);
}

std::optional<Counts> BestMixByDuration(
    const Selection& policy, const Request& request, const Offer& offer,
    const std::function<std::optional<Counts>(ShapeSet)>& search) {
  if ((!AllHaveDurations(request) && !request.has_speeds) ||
      (offer.effort != nullptr && offer.effort->spent())) {
    return search(offer.allowed);
  }
  std::optional<Counts> best;
  double best_cost = 0;
  for (const ShapeSet shapes : ShapesUpToEachDuration(request, offer.allowed)) {
    std::optional<Counts> counts = search(shapes);
    // Fewer shapes cannot make up for a slot that is already lost.
    if (!counts || (best && SlotsIn(*counts) < SlotsIn(*best))) break;
    const double cost = policy.Cost(request, MakeMix(request, *counts), offer);
    if (!best || IsBetterMix(*counts, cost, *best, best_cost)) {
      best = std::move(counts);
      best_cost = cost;
    }
  }
  return best;
}

}  // namespace orslot
