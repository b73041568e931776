#include "policies/lifecycle/lost_members.h"

#include <algorithm>
#include <numeric>

#include "policies/assign/place/search.h"

namespace orslot {
namespace {

// With no word from its controller, a group of which nobody runs is taken to have been deleted.
bool IsMadeAgain(const Workload& group, const GroupSpec& member) {
  const Workload::Circumstances& its = group.circumstances();
  if (its.evicting) return false;
  return its.declared ? member.replica < its.declared->replicas : group.roster().running() > 0;
}

// How many members it is to have again. It ran with `workers`, and may have been scaled down since.
int FullSizeOf(const Workload& group, const GroupSpec& member, int workers) {
  const Workload::Circumstances& its = group.circumstances();
  workers = std::max({workers, group.roster().strength(), its.kept ? its.kept->workers : 0});
  if (!its.declared) return workers;
  const std::vector<int>& stages = its.declared->stages;
  return std::min(workers, member.sizing != GroupSpec::Sizing::kGiven
                               ? std::accumulate(stages.begin(), stages.end(), 0)
                               : its.declared->most.value_or(workers));
}

int PlacesOf(const Workload& group) {
  return group.started() + group.tally().ticketed + group.tally().unticketed;
}

}  // namespace

void LostMembers::Start() {
  started_ = true;
  for (const auto& [pod, as_waiting] : std::exchange(listed_, {})) {
    if (bound_.BookingOf(pod.ref.uid) != nullptr) OnLoss(pod, as_waiting);
  }
}

void LostMembers::OnLoss(const Pod& pod, const Observation& as_waiting) {
  if (!pod.member->returns || pod.disruption.marked) return;
  if (!started_) {
    listed_.emplace_back(pod, as_waiting);
    return;
  }
  const GroupSpec& spec = pod.member->spec;
  const Workload* group = queue_.FindGroup(spec.key);
  if (group == nullptr || !IsMadeAgain(*group, spec)) return;
  const int size = FullSizeOf(*group, spec, pod.grant->workers);
  if (group->started() + group->tally().ticketed >= size) return;

  const Time now = clock_.now();
  const Time gone_by = pod.deleting ? std::max(pod.disruption.gone_by, now) : now;
  Bequest bequest{pod.ref.uid, as_waiting};
  if (PlacesOf(*group) < size) {
    const AdmissionRecord& record = *as_waiting.pending->record;
    // A group that keeps being made again soon after its start may be in a loop of our making.
    const int replacements = now < pod.grant->at + kLongestKept ? record.lineage.replacements : 0;
    QueuedPod& heir = replacement_.Await(as_waiting, {pod.disruption.waited_since, 0, replacements},
                                         record.applied, Vacancy::For::kLost);
    queue_.Learn(heir, [&](Attempts& attempts) { attempts.evicts_after = gone_by; });
    bequest.heir = heir.serial();
  }
  Keep(*group, size, gone_by);
  const std::optional<NodeId> node = cluster_.graph().Find(pod.node);
  const CandidatePtr shape = as_waiting.prepared->CandidateFor(as_waiting.pending->record->applied);
  if (node && cluster_.graph().node(*node).present && (*shape->suitability)[*node] == Suits::kNow) {
    bequests_.emplace(*node, std::move(bequest));
  } else {
    bequest.uid.clear();
    homeless_[spec.key].push_back(std::move(bequest));
  }
}

// Any other controller deletes a waiting pod only if it wants it no more.
void LostMembers::OnLoss(QueuedPod& pod) {
  const Pending& pending = pod.pending();
  const Workload& group = pod.workload();
  if (!group.is_group() || (!pending.restarts_group && pending.group.incarnation == 0) ||
      pod.leaving() || pod.is<state::Binding, state::Unclaimed>())
    return;
  const Ticket* const ticket = pod.ticket();
  if (!IsMadeAgain(group, pending.group) || !pod.observed().problem.empty()) {
    queue_.Move(pod, state::Replacing{});
    return;
  }
  QueuedPod& heir = replacement_.Await(pod, pod.attempts().lineage,
                                       ticket != nullptr ? &ticket->applied() : pod.applied(),
                                       Vacancy::For::kLost);
  if (ticket != nullptr) Keep(group, group.size(), clock_.now());
  queue_.SetTicket(heir, queue_.Move(pod, state::Replacing{0, heir.serial()}));
}

void LostMembers::Keep(const Workload& group, int workers, Time gone_by) {
  Workload::Kept kept = group.circumstances().kept.value_or(Workload::Kept{clock_.now()});
  kept.workers = std::max(kept.workers, workers);
  kept.until = std::max(kept.until, std::min(gone_by + kRoomKept, kept.since + kLongestKept));
  ends_.emplace(kept.until, group.id().first);
  queue_.Amend(group, [&](Workload::Circumstances& its) { its.kept = kept; });
}

bool LostMembers::Follow(const Workload& group) {
  if (Supersede(group) || DropSurplus(group)) return false;
  if (!group.circumstances().kept) return true;
  if (!group.members().empty() && IsMadeAgain(group, group.spec())) return true;
  queue_.Amend(group, [](Workload::Circumstances& its) { its.kept.reset(); });
  return false;
}

// Returns whether the pods of an earlier incarnation have ceased to count.
bool LostMembers::Supersede(const Workload& group) {
  const auto before = group.incarnations();
  if (!before || before->first == before->second) return false;
  for (QueuedPod* member : QueuedPods(group.members())) {
    if (member->exists() && member->pending().group.incarnation < before->second) OnLoss(*member);
  }
  queue_.Supersede(group, before->second);
  return group.incarnations() != before;
}

// Returns whether any place was kept for a pod that will not be made.
bool LostMembers::DropSurplus(const Workload& group) {
  if (group.tally().lost == 0) return false;
  const GroupSpec& spec = (*group.members().begin())->pending().group;
  const int surplus = IsMadeAgain(group, spec)
                          ? PlacesOf(group) - FullSizeOf(group, spec, group.size())
                          : group.tally().lost;
  if (surplus <= 0) return false;
  std::vector<QueuedPod*> places;
  std::ranges::copy_if(group.members(), std::back_inserter(places),
                       [](const QueuedPod* it) { return it->is_vacancy(Vacancy::For::kLost); });
  std::stable_partition(places.begin(), places.end(),
                        [](const QueuedPod* it) { return it->ticket() == nullptr; });
  places.resize(std::min<size_t>(places.size(), surplus));
  for (QueuedPod* place : places) tickets_.Remove(*place, "no pod will take its place");
  return true;
}

void LostMembers::Hear(const ClusterChanges& changes) {
  if (changes.gained.empty()) return;
  for (size_t i = 0; i < changes.gained.size() && !bequests_.empty(); ++i) {
    const NodeId node = changes.gained[i];
    for (auto [bequest, end] = bequests_.equal_range(node); bequest != end;) {
      bequest = Hand(bequest->second, {&node, 1}) ? bequests_.erase(bequest) : std::next(bequest);
    }
  }
  for (auto entry = homeless_.begin(); entry != homeless_.end();) {
    std::vector<Bequest>& bequests = entry->second;
    while (!bequests.empty() && Hand(bequests.back(), changes.gained)) bequests.pop_back();
    entry = bequests.empty() ? homeless_.erase(entry) : std::next(entry);
  }
}

QueuedPod* LostMembers::HeirTo(const Bequest& bequest, const Workload& group) {
  const auto may_inherit = [&](const QueuedPod* pod) {
    return pod != nullptr && &pod->workload() == &group && pod->ticket() == nullptr &&
           pod->is<state::Expected, state::Admitted, state::Queued>() &&
           MayTakePlace(bequest.member, *pod);
  };
  if (QueuedPod* heir = queue_.Find(bequest.heir); may_inherit(heir)) return heir;
  const QueuedPods& members = group.members();
  const auto end = std::ranges::next(members.rbegin(), kSiblingsLookedAt, members.rend());
  const auto heir = std::find_if(members.rbegin(), end, may_inherit);
  return heir != end ? *heir : nullptr;
}

bool LostMembers::Hand(const Bequest& bequest, std::span<const NodeId> nodes) {
  const Workload* group = queue_.FindGroup(bequest.member.pending->group.key);
  if (group == nullptr || !group->circumstances().kept) return true;
  if (bound_.BookingOf(bequest.uid) != nullptr) return false;
  QueuedPod* const heir = HeirTo(bequest, *group);
  if (heir == nullptr || group->closed()) return true;

  // Room that was not its own is first for those of a higher priority.
  const auto& waiting = queue_.classes().in_order();
  if (bequest.uid.empty() && !waiting.empty() &&
      waiting.begin()->first.priority > heir->key().priority)
    return false;
  SearchQuery query = group->QueryFor(*heir, cluster_);
  query.in_group = true;  // The quota may still count the lost pod.
  query.yielding = heir->prepared().tenant().yields();
  const Transaction what_if(cluster_);
  std::optional<Assignment> assignment =
      Search(what_if, query)
          .BestFor(heir->prepared().CandidateFor(bequest.member.pending->record->applied), nodes);
  clock_.CountSteps(kStepsPerPod);
  if (!assignment) return false;  // Its devices may come free a moment later.
  TicketPtr ticket = Commit(cluster_, std::move(*assignment));
  heir->exists() ? tickets_.Assign(*heir, std::move(ticket))
                 : queue_.SetTicket(*heir, std::move(ticket));
  return true;
}

void LostMembers::Run() {
  const Time now = clock_.now();
  while (next_run() <= now) {
    const std::string key = ends_.extract(ends_.begin()).value().second;
    const Workload* group = queue_.FindGroup(key);
    if (group == nullptr || !group->circumstances().kept) continue;
    if (group->circumstances().kept->until > now) continue;
    // Others are going for its last members, and would have gone in vain.
    const bool is_clearing = group->tally().clearing > 0;
    if (is_clearing) ends_.emplace(now + kRoomKept, key);
    queue_.Amend(*group, [&](Workload::Circumstances& its) {
      is_clearing ? void(its.kept->until = now + kRoomKept) : its.kept.reset();
    });
    for (QueuedPod* member : is_clearing ? QueuedPods() : group->members()) {
      if (member->is_vacancy(Vacancy::For::kLost))
        tickets_.Return(*member, "no successor has come");
    }
  }
}

}  // namespace orslot
