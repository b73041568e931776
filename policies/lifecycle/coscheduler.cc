#include "policies/lifecycle/coscheduler.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace orslot {

void Coscheduler::Settle() {
  while (const Workload* workload = queue_.TakeChanged()) {
    if (!lost_members_.Follow(*workload)) continue;
    recovery_.Follow(*workload);
    const Tally& tally = workload->tally();
    const std::optional<Workload::Choice>& choice = workload->circumstances().choice;
    const bool has_begun = workload->started() > 0 || tally.binding > 0;
    if (tally.ticketed == 0) {
      if (choice) queue_.Amend(*workload, [](Workload::Circumstances& its) { its.choice.reset(); });
    } else if (!has_begun && workload->chooses_size()) {
      Disband(*workload, "its other members have gone, so its size is chosen again");
    } else if (!has_begun && tally.ticketed < workload->size() && !workload->circumstances().kept) {
      Disband(*workload, "not every member has a ticket");
    } else if (choice && tally.placeholders > 0) {
      if (choice->resizing == 0 && tally.unticketed <= tally.placeholders) HandOver(*workload);
    } else if (tally.placeholders > 0 && std::ssize(workload->queued()) >= tally.placeholders) {
      Disband(*workload, "its members are not all alike, so it is planned again");
    } else if (tally.placeholders > 0 && tally.ticketed > workload->size()) {
      Disband(*workload, "it has become smaller");
    } else if (tally.assigned > 0 && workload->ready()) {
      LetOut(*workload);
    }
  }
}

// Once kube-scheduler has refused a pod for its affinity, only another pod's bind makes it look
// again. So such members keep their gates until the rest have passed, and count as placed.
void Coscheduler::LetOut(const Workload& workload) {
  const Tally& tally = workload.tally();
  const bool others_first = tally.leading > 0;
  if (others_first && tally.assigned == tally.following) return;
  for (QueuedPod* member : QueuedPods(workload.members())) {
    if (member->is<state::Assigned>() && !(others_first && member->has_affinity())) {
      tickets_.Offer(*member);
    }
  }
}

void Coscheduler::HoldPlaces(const Observation& member, const Lineage& lineage,
                             std::span<TicketPtr> tickets) {
  const Observation unborn = Unborn(member);
  const Vacancy vacancy{Vacancy::For::kMember, member.pending->group.key,
                        clock_.now() + config_.group_timeout};
  for (TicketPtr& ticket : tickets) {
    queue_.Add(unborn, {lineage}, state::Expected{vacancy, std::move(ticket)});
  }
}

void Coscheduler::Choose(const Workload& group, std::vector<TicketPtr> tickets) {
  const QueuedPod& first = group.first();
  const int workers = static_cast<int>(tickets.size());
  HoldPlaces(first.observed(), {first.attempts().lineage.since}, tickets);
  const Workload::Choice choice{workers, Resize(group, workers)};
  queue_.Amend(group, [&](Workload::Circumstances& its) { its.choice = choice; });
}

ActionId Coscheduler::Resize(const Workload& group, int workers) {
  action::Resize resize = ResizeOf(group, workers);
  const ActionId id = resize.id = outbox_.NextId();
  outbox_.Emit(std::move(resize));
  return id;
}

action::Resize Coscheduler::ResizeOf(const Workload& group, int workers) {
  const QueuedPod& first = group.first();
  return {0,       group.id().first,           first.ref(), first.pending().source->object,
          workers, first.requirements().source};
}

void Coscheduler::OnResized(const std::string& key, ActionId action, Outcome outcome) {
  const Workload* group = queue_.FindGroup(key);
  if (group == nullptr) return;
  if (outcome == Outcome::kOutdated && group->started() == 0) return Renew(*group);
  const std::optional<Workload::Choice>& choice = group->circumstances().choice;
  if (!choice || choice->resizing != action) return;
  if (outcome != Outcome::kDone) return BackOff(*group, "its owner could not be resized");
  queue_.Amend(*group, [](Workload::Circumstances& its) { its.choice->resizing = 0; });
}

void Coscheduler::BackOff(const Workload& group, std::string_view why) {
  const std::string cause = fmt::format("its group gave its room back: {}", why);
  for (QueuedPod* member : QueuedPods(group.members())) {
    if (member->is<state::Queued, state::Assigned>()) tickets_.BackOff(*member, cause);
  }
  Disband(group, why);
}

// Its pods are made again, with the request that their profile has now.
void Coscheduler::Renew(const Workload& group) {
  const std::string why = "its ShapeProfile has been edited";
  Disband(group, why);
  for (QueuedPod* member : QueuedPods(group.members())) {
    if (!member->is<state::Queued, state::Backoff, state::Clearing>()) continue;
    queue_.Move(*member, state::Queued{});
    member->MutabilityAt(clock_.now()).replaceable ? replacement_.Withdraw(*member, why)
                                                   : tickets_.BackOff(*member, why);
  }
}

// A member that already has a place's shape takes that place, which saves a replacement.
void Coscheduler::HandOver(const Workload& group) {
  if (group.queued().empty()) return;
  std::multimap<AppliedShape, QueuedPod*> places;
  std::vector<QueuedPod*> waiting;
  for (QueuedPod* member : group.members()) {
    if (member->is_placeholder()) places.emplace(member->ticket()->applied(), member);
    if (member->is<state::Queued>()) waiting.push_back(member);
  }
  std::stable_partition(waiting.begin(), waiting.end(), [&](const QueuedPod* member) {
    return member->applied() != nullptr && places.contains(*member->applied());
  });
  for (QueuedPod* member : waiting) {
    auto place = member->applied() != nullptr ? places.find(*member->applied()) : places.end();
    if (place == places.end()) place = std::prev(places.end());
    if (!MayTakePlace(member->observed(), *place->second)) continue;
    tickets_.Assign(*member, queue_.Remove(*places.extract(place).mapped()));
  }
}

void Coscheduler::Disband(const Workload& workload, std::string_view why) {
  const std::string cause = fmt::format("its group gave its room back: {}", why);
  for (QueuedPod* member : QueuedPods(workload.members())) {
    if (member->ticket() != nullptr && !member->is<state::Binding>()) {
      tickets_.Return(*member, cause);
    }
  }
}

}  // namespace orslot
