#include "policies/exposure.h"

#include <algorithm>

namespace orslot {
namespace {

constexpr size_t kPreemptorsPerReview = 16;
constexpr Duration kReconsiderAfter = std::chrono::seconds(1);

// kube-scheduler preempts only where it sees a shortage itself, and it sees only real requests.
bool KubeSchedulerSeesShortage(const Graph& graph, const Wish& wish, const Choice& choice) {
  const Room room = graph.RoomWithout(choice.node, [](const Hold& hold) { return hold.ticket; });
  return !room.free.Covers(wish.UsageIn(*choice.option, choice.form).requests);
}

// One for each node, all of the first shape that has any.
std::vector<Choice> WaysToPreempt(Books& books, const Seeker& seeker, size_t wanted) {
  Search search(books, seeker);
  std::vector<Choice> ways;
  for (const auto& option : search.options()) {
    if (search.BarOf(*option) != Bar::kNone) continue;
    for (const NodeId node : books.graph.ids()) {
      std::optional<Choice> way = SeatByPreemption(search, option, node);
      if (way && KubeSchedulerSeesShortage(books.graph, *seeker.wish, *way)) {
        ways.push_back(std::move(*way));
      }
      if (ways.size() == wanted) break;
    }
    if (!ways.empty()) break;
  }
  return ways;
}

void ExposeToPreempt(Books& books, Queue& queue, Tickets& tickets, Line& line) {
  const size_t wanted = std::min(line.waiters.size(), kPreemptorsPerReview);
  Seeker seeker = queue.SeekerOf(line.head());
  const bool replaceable = std::exchange(seeker.freedom.replaceable, false);
  std::vector<Choice> ways = WaysToPreempt(books, seeker, wanted);
  if (!ways.empty() && !line.head().facts.gated) return;  // It is already free to.
  if (ways.empty() && replaceable) {
    seeker.freedom.replaceable = true;
    ways = WaysToPreempt(books, seeker, wanted);
  }
  for (const Choice& way : ways) {
    if (line.waiters.empty()) break;
    books.Emit(action::Note{line.head().pod, "may preempt in shape " + way.option->mix.label});
    tickets.Expose(line.head(), way.form);
  }
}

void ExposeToAutoscaler(Books& books, Queue& queue, Tickets& tickets, Line& line) {
  const Group* group = line.key->group;
  if (group != nullptr && line.waiters.size() < Queue::Missing(*group)) return;
  std::vector<Waiter*> gated;
  for (const auto& [standing, waiter] : line.waiters) {
    if (queue.exposed() + std::ssize(gated) >= books.config.autoscaling_pods) break;
    if (waiter->facts.gated) gated.push_back(waiter);
  }
  for (Waiter* waiter : gated) {
    if (!waiter->form) continue;
    // New nodes cure a lack of room or of suitable nodes, and nothing else.
    const Bar bar = Search(books, queue.SeekerOf(*waiter))
                        .BarOf(*waiter->wish->OptionFor(waiter->form->counts));
    if (bar == Bar::kBalance || bar == Bar::kNotAllowed) return;
    books.Emit(action::Note{waiter->pod, "ungated for an autoscaler to see"});
    tickets.Expose(*waiter, Form(*waiter->form));
  }
}

}  // namespace

std::optional<Choice> SeatByPreemption(Search& search, const std::shared_ptr<const Option>& option,
                                       NodeId node) {
  const Graph& graph = search.books().graph;
  if (search.BarOn(*option, node) != Bar::kNone) return std::nullopt;
  const int32_t priority = search.wish().ask().priority;
  const auto is_victim = [&](const Hold& hold) { return !hold.ticket && hold.priority < priority; };
  if (std::ranges::none_of(graph.node(node).holds, [&](const Hold* h) { return is_victim(*h); })) {
    return std::nullopt;
  }
  return search.Seat(option, node, graph.RoomWithout(node, is_victim));
}

Time ReviewExposure(Books& books, Queue& queue, Tickets& tickets) {
  const int32_t lowest =
      books.holds_by_priority.empty() ? INT32_MAX : books.holds_by_priority.begin()->first;
  std::map<Standing, Line*> lines;
  for (auto& [key, line] : queue.lines()) {
    if (line.waiters.empty() || line.head().wish->ask().advisory) continue;
    if (books.config.autoscaling || line.head().wish->ask().priority > lowest) {
      lines.emplace(line.head().standing(), &line);
    }
  }

  Time next = kNever;
  for (const auto& [standing, line] : lines) {
    if (line->waiters.empty()) continue;
    Waiter& head = line->head();
    if (head.group == nullptr && head.wish->ask().may_preempt && standing.priority > lowest) {
      if (head.reconsider_preemption_at <= books.now) {
        head.reconsider_preemption_at = books.now + kReconsiderAfter;
        ExposeToPreempt(books, queue, tickets, *line);
      } else {
        next = std::min(next, head.reconsider_preemption_at);
      }
    }
    if (books.config.autoscaling) ExposeToAutoscaler(books, queue, tickets, *line);
  }
  return next;
}

}  // namespace orslot
