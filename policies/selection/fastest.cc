// `fastest`: the least of expected wait + duration, in seconds, with a surcharge for scarce
// resources. It may pass over a shape that fits.
//
// A shape costs its duration x (1 + surcharge). The surcharge stands for what other pods lose
// meanwhile: the number of average pods that the shape displaces, each counted by its speed, times
// how busy that GPU model's nodes have been. For a request without speeds each counts as one, and
// how busy the nodes are is cubed. A tenth of the time already waited counts against waiting, so no
// pod holds out for ever. A group holds out only by declared durations.
//
// Pods that are alike, as in a sweep, count the wait of the last of them. The first would otherwise
// hold out, and keep all the rest from the slower shape.

#include "model/request/mixer.h"
#include "policies/selection/durations.h"
#include "policies/selection/registry.h"

namespace orslot {
namespace {

// Time already waited is sunk, and should not count. But others can take the awaited room again
// and again, so a little of it does: no pod holds out for more than ten times what it would gain.
constexpr double kWeightOfPastWait = 0.1;

class Fastest : public Selection {
 public:
  double Cost(const Request& request, const Mix& mix, const Offer& offer) const override {
    const double surcharge = offer.surcharge ? offer.surcharge() : 0;
    return Seconds(ComparableDuration(request, mix, offer.default_duration)) * (1 + surcharge);
  }

  std::optional<Counts> BestMix(const Request& request, const Offer& offer) const override {
    return BestMixByDuration(*this, request, offer, [&](ShapeSet shapes) {
      return PreferredMix(request, shapes, offer.room, offer.effort);
    });
  }

  std::optional<double> GroupCost(const GroupOffer& offer) const override {
    return Seconds(offer.duration) * (1 + offer.surcharge);
  }

  bool weighs_congestion() const override { return true; }

  Duration WorthAsWait(double cost) const override {
    return std::chrono::round<Duration>(
        std::chrono::duration<double>(std::min(cost, Seconds(kMaxDuration))));
  }

  std::optional<Time> WorthWaitingUntil(const Request& request, double cost,
                                        const Alternatives& alternatives) const override {
    const double to_beat = cost - kWeightOfPastWait * Seconds(alternatives.waited);
    for (size_t i = 0; i < alternatives.mixes.size(); ++i) {
      const Mix& mix = *alternatives.mixes[i];
      const double run = Seconds(ComparableDuration(request, mix, alternatives.default_duration));
      if (run >= to_beat) continue;
      const std::optional<Alternatives::Opening> opening = alternatives.opening(i);
      if (!opening) continue;
      const double wait =
          Seconds(opening->ready - alternatives.now) + static_cast<double>(opening->backlog) * run;
      if (wait + opening->cost < to_beat) return opening->ready;
    }
    return std::nullopt;
  }
};

}  // namespace

const Selection& FastestSelection() {
  static const Fastest kPolicy;
  return kPolicy;
}

}  // namespace orslot
