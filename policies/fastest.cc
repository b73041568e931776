#include "policies/fastest.h"

#include <algorithm>

#include "policies/outlook.h"

namespace orslot {

double CostOfRunning(const Books& books, const Wish& wish, const Option& option,
                     const NodeKind& /*kind*/) {
  const auto is_timed = [](const Shape& shape) { return shape.duration.has_value(); };
  const bool timed = std::ranges::all_of(wish.request().shapes, is_timed);
  return Seconds(timed ? option.mix.duration.value_or(Duration(0)) : books.config.default_duration);
}

std::optional<Time> WorthWaitingUntil(Search& search, const Choice& choice) {
  const Books& books = search.books();
  for (const auto& option : search.options()) {
    if (option == choice.option || option->slots < choice.option->slots) continue;
    const std::optional<Outlook> outlook = SoonestFor(search, *option);
    if (!outlook || !outlook->declared || outlook->ready <= books.now) continue;
    // Time already waited counts too, or others could take the awaited room again and again.
    const double wait = Seconds(outlook->ready - search.seeker().standing.since);
    const NodeKind& kind = books.graph.kind(outlook->node);
    if (wait + CostOfRunning(books, search.wish(), *option, kind) < choice.cost) {
      return outlook->ready;
    }
  }
  return std::nullopt;
}

}  // namespace orslot
