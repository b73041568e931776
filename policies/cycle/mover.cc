#include "policies/cycle/mover.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/assign/place/search.h"
#include "policies/assign/preempt/eligibility.h"

namespace orslot {
namespace {

// The seconds by which it would end sooner, from the work that it has saved; 0 if nothing tells.
double GainIn(const Shape& shape, const Booking& booking, Time now) {
  if (booking.until == kNever || booking.until <= now || !booking.disruption.checkpoint ||
      !shape.duration) {
    return 0;
  }
  const double saved =
      Seconds(now - booking.since - booking.Unsaved(now)) / Seconds(booking.until - booking.since);
  return Seconds(booking.until - now) - (1 - saved) * Seconds(*shape.duration);
}

ShapeSet Gainful(const Request& request, const Booking& booking, Time now) {
  ShapeSet gainful = 0;
  for (size_t i = 0; i < request.shapes.size(); ++i) {
    if (GainIn(request.shapes[i], booking, now) > 0) gainful |= ShapeBit(i);
  }
  return gainful;
}

}  // namespace

void Mover::Tend() {
  std::erase_if(successors_, [&](const auto& move) {
    const Booking* victim = bound_.BookingOf(move.first);
    QueuedPod* const successor = queue_.Find(move.second);
    const auto* expected = successor != nullptr ? successor->as<state::Expected>() : nullptr;
    if (expected == nullptr || victim == nullptr) return true;
    if (!victim->leaving()) {
      lifecycle_.tickets.Remove(*successor, "the pod that was to move could not be evicted");
      return true;
    }
    if (victim->disruption.gone_by == kNever) return false;
    // Some controllers wait until it has gone.
    Vacancy vacancy = expected->vacancy;
    vacancy.deadline = std::max(vacancy.deadline, victim->disruption.gone_by + kSuccessorTimeout);
    queue_.Move(*successor, state::Expected{std::move(vacancy)});
    return true;
  });
}

uint64_t Mover::version() const {
  if (bound_.movable().empty() && free_since_.empty()) return 0;
  return cluster_.version() + queue_.directives().version();
}

Task<Time> Mover::Sweep() {
  std::multimap<double, std::string, std::greater<>> by_gain;
  for (const auto& [uid, pod] : bound_.movable()) {
    const Booking* booking = bound_.BookingOf(std::string(uid));
    if (booking == nullptr) continue;
    const Shape& first = pod->requirements->request->shapes[0];
    by_gain.emplace(GainIn(first, *booking, clock_.now()), uid);
  }
  Time next = kNever;
  for (const auto& [gain, uid] : by_gain) {
    next = std::min(next, Consider(uid));
    co_yield kPause;
  }
  free_since_ = std::exchange(found_, {});
  std::erase_if(free_since_, [](const auto& entry) { return entry.second == kNever; });
  in_flux_.clear();
  co_return next;
}

Time Mover::Consider(const std::string& uid) {
  clock_.CountSteps(kStepsPerPod);
  const Booking* booking = bound_.BookingOf(uid);
  if (booking == nullptr || booking->leaving() || !bound_.movable().contains(uid)) return kNever;
  const Pod& pod = *bound_.movable().at(uid);
  // Its successor would be held.
  if (queue_.directives().MarksOf(pod.ref.ns, *pod.pending).held) return kNever;
  const PreparedPtr prepared = lifecycle_.observer.Preview(pod).prepared;
  const size_t rank = prepared->CandidateFor(pod.pending->record->applied)->mix.first_shape;
  if (rank == 0) return kNever;
  const Wish wish(prepared, ShapeBit(rank) - 1);

  const Time now = clock_.now();
  const auto [found, is_new] = found_.try_emplace(wish, kNever);
  Time affordable = kNever;
  if (is_new && FindAssignment(*booking, wish, affordable)) {
    found->second = free_since_.contains(wish) ? free_since_[wish] : now;
  }
  if (found->second == kNever) return affordable;
  const Time due = std::max({found->second + config_.move_after, booking->spared_until,
                             booking->since + config_.min_run_time});
  return due > now ? due : Move(*booking, pod, wish);
}

Time Mover::Move(const Booking& booking, const Pod& pod, const Wish& wish) {
  const Time now = clock_.now();
  const Owner& owner = pod.pending->owner;
  Wish gainful = wish;
  if (owner.kind != Owner::Kind::kReplicated) {
    gainful.second &= Gainful(wish.first->request(), booking, now);
  }
  const std::optional<Duration> checkpoint = booking.disruption.checkpoint;
  const Time next_checkpoint = checkpoint && now < booking.until && booking.until != kNever
                                   ? now - booking.Unsaved(now) + *checkpoint
                                   : kNever;
  if (gainful.second == 0) return next_checkpoint;
  if (IsInFlux(booking, owner)) return now;
  const Booking* const victim = &booking;
  if (!Allowances().Allow({&victim, 1})) return kNever;
  Time affordable = kNever;
  std::optional<Assignment> assignment = FindAssignment(booking, gainful, affordable);
  if (!assignment) return std::min(next_checkpoint, affordable);
  if (assignment->cost > CostOfStaying(booking, pod, wish.first)) return next_checkpoint;
  if (!StaysCovered(booking, *assignment)) return next_checkpoint;

  const std::string uid(booking.uid);
  const std::string message = fmt::format("it moves to the shape {}, as orslot.io/move asks",
                                          assignment->candidate->mix.label);
  QueuedPod& successor = lifecycle_.replacement.Await(
      {booking.pod(), wish.first, pod.pending}, {booking.disruption.waited_since},
      assignment->applied, Vacancy::For::kSuccessor);
  queue_.SetTicket(successor, Commit(cluster_, std::move(*assignment)));
  successors_[uid] = successor.serial();
  in_flux_[booking.disruption.owner] = true;
  lifecycle_.evictions.Begin({&victim, 1}, {"Moved", message, /*keeps_age=*/false});
  return kNever;
}

// Last in the queue, so that every reservation binds it.
std::optional<Assignment> Mover::FindAssignment(const Booking& booking, const Wish& wish,
                                                Time& affordable) {
  Transaction what_if(cluster_);
  what_if.Refund(booking);
  const SearchQuery query{.prepared = wish.first,
                          .mutability = {.allowed = wish.second},
                          .key = {INT32_MIN, kNever},
                          .may_backfill = false,
                          .labels = std::make_shared<LabelDigests>(booking.disruption.labels)};
  Search search(what_if, query);
  std::optional<Assignment> best = search.Best();
  affordable = search.checks().retry().at;
  return best;
}

// Or it could be evicted as a borrower, reclaim its old room, and move again.
bool Mover::StaysCovered(const Booking& booking, const Assignment& assignment) const {
  const Guarantees& guarantees = cluster_.guarantees();
  if (guarantees.StandingOf(booking).guarantor == nullptr) return true;
  Refunds refunds;
  guarantees.AddRefund(booking, refunds);
  return guarantees.Covers(*guarantees.StandingOf(booking).guarantor,
                           UsesOf({&assignment, 1}, {!booking.endless}),
                           Guarantees::Basis::kCovered, refunds);
}

// An earlier shape need not be the better by its `select`.
double Mover::CostOfStaying(const Booking& booking, const Pod& pod, const PreparedPtr& prepared) {
  Transaction what_if(cluster_);
  what_if.Evict(booking);
  const SearchQuery query{.prepared = prepared};
  return Search(what_if, query)
      .CostOn(*prepared->CandidateFor(pod.pending->record->applied), booking.node);
}

// Whether some pod of its owner waits, is on its way out or is not ready yet.
bool Mover::IsInFlux(const Booking& booking, const Owner& owner) {
  const auto [known, is_new] = in_flux_.try_emplace(booking.disruption.owner);
  if (!is_new) return known->second;
  const std::vector<Booking*>& bookings = booking.tenant->bookings();
  clock_.CountSteps(std::ssize(bookings) * kStepsPerNode);
  return known->second =
             queue_.HasPodsOf(owner.uid) || std::ranges::any_of(bookings, [&](const Booking* it) {
               return it->disruption.owner == booking.disruption.owner &&
                      (it->leaving() || !it->disruption.ready);
             });
}

}  // namespace orslot
