// Selection policies: which of the ways to meet a request is best. One is named by `select`.
// To add one, copy a file in policies/selection/ and list it in registry.h and registry.cc there.

#pragma once

#include <any>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "model/match/room.h"
#include "model/request/request.h"
#include "model/solver/effort.h"

namespace orslot {

// One node, as a selection policy sees it.
struct Offer {
  const Room& room;
  ShapeSet allowed;  // The shapes that may run here.
  // Credits an hour for holding these resources here. Linear.
  std::function<double(const Resources&)> price;
  // Give all the offers of one decision the same Effort, and no request can make it take long.
  Effort* effort = nullptr;
  // Congestion::Surcharge of the pod in the mix whose cost is asked. Empty in BestMix.
  std::function<double()> surcharge;
  Duration default_duration = std::chrono::hours(1);  // At speed 1, if it declares none.
  // What a policy has worked out about this room, kept between its calls for one request.
  mutable std::any memo;
};

// What a pod could get by passing over the best that fits now.
struct Alternatives {
  struct Opening {
    Time ready;
    double cost = 0;  // By Selection::Cost.
    // If all the pods like it waited too, the last could start only after so many further runs.
    int64_t backlog = 0;
  };

  Time now;
  Duration waited{0};
  Duration default_duration{0};
  std::vector<const Mix*> mixes;  // The others that have no fewer slots, in order of preference.
  // When one of them will have room, if declared durations tell. It looks at many nodes.
  std::function<std::optional<Opening>(size_t mix)> opening;
};

// A whole group in one plan.
struct GroupOffer {
  double price = 0;      // Credits an hour.
  Duration duration{0};  // That of its slowest member, for whom the others wait.
  double surcharge = 0;  // The mean of its members'.
};

// Stateless, so one instance serves every request.
class Selection {
 public:
  virtual ~Selection() = default;

  // Lower is better, never negative, and comparable between nodes. The caller puts more slots
  // before any cost, and breaks ties by listed order. Requires that `mix` fits.
  virtual double Cost(const Request& request, const Mix& mix, const Offer& offer) const = 0;

  // The best mix that fits by that same order, for requests whose mixes are too many to list.
  virtual std::optional<Counts> BestMix(const Request& request, const Offer& offer) const = 0;

  // As Cost. Empty if the policy has no view of groups, which then take the earlier shapes.
  virtual std::optional<double> GroupCost(const GroupOffer& /*offer*/) const {
    return std::nullopt;
  }

  // True if Cost is constant, so that a search may stop at the first listed mix that fits.
  virtual bool by_listed_order() const { return false; }
  // True if Cost reads Offer::surcharge, which is measured only for a policy that does.
  virtual bool weighs_congestion() const { return false; }

  // The wait that is as bad as this Cost, for a policy that trades the two.
  virtual Duration WorthAsWait(double /*cost*/) const { return Duration(0); }
  // If the pod should pass over what fits now at `cost`: until when.
  virtual std::optional<Time> WorthWaitingUntil(const Request& /*request*/, double /*cost*/,
                                                const Alternatives& /*alternatives*/) const {
    return std::nullopt;
  }
};

// Throws InputError for an unknown name, suggesting the nearest.
const Selection& SelectionNamed(std::string_view name);

}  // namespace orslot
