#include "policies/cycle/contenders.h"

#include <algorithm>
#include <bit>

#include "policies/assign/preempt/eviction_plan.h"

namespace orslot {

namespace {

// By its first shape. A group is sized by its first or its last member, since one may be a
// launcher.
bool IsCrowdedOut(const ClusterState& cluster, const Workload& workload) {
  const QueuedPod& first = workload.first();
  const Team& team = first.prepared().tenant().team();
  if (team.guarantees.empty()) return false;
  const Tier tier = TierOf(first.prepared(), &first.pending().labels, first.key().line);
  for (const QueuedPod* pod : {workload.queued().rbegin()->second, &workload.first()}) {
    if (pod->prepared().candidates().empty()) continue;
    if (cluster.guarantees().WouldFitBySize(team, pod->prepared().candidates()[0]->demand.total,
                                            workload.size(), tier, first.key().since))
      return true;
  }
  return false;
}

}  // namespace

Contenders::Contenders(Core& core, QueueOrder& order, const Waitlist::Due& due,
                       const std::vector<NodeId>& spoken_for, Right turn)
    : CorePart(core), order_(order), due_(due), spoken_for_(spoken_for), turn_(turn) {
  if (turn == kByGuarantee && cluster_.guarantees().pools().empty()) {
    unpushed_ = {};
    return;
  }
  for (const std::string& ns : due.namespaces) {
    const Lane* const lane = waitlist_.LaneOf(ns);
    if (lane == nullptr) continue;
    const std::shared_ptr<Tenant>& tenant = cluster_.TenantNamed(ns);
    const auto open = [&](Sieve::Aim aim) {
      Sieve& sieve = sieves_.emplace_back(cluster_, tenant, due.gains, aim);
      idle_.push_back(&cursors_.emplace_back(Cursor{tenant, sieve, lane->first_line()}));
    };
    if (turn == kByGuarantee && tenant->team().bounded) open(Sieve::Aim::kGuarantee);
    if (turn == kByRank) open(Sieve::Aim::kPaying);
    if (turn == kByRank && tenant->yields()) open(Sieve::Aim::kYielding);
  }
}

Contenders::~Contenders() {
  while (order_.Pop()) {
  }
}

Task<std::optional<Contender>> Contenders::Pop() {
  for (; !unpushed_.empty(); unpushed_ = unpushed_.subspan(1)) {
    clock_.CountSteps(kStepsPerGlance);
    Push(unpushed_.front(), /*may_pay=*/true, nullptr);
    co_yield kPause;
  }
  if (Cursor* const last = std::exchange(popped_, {}).cursor) idle_.push_back(last);
  for (;;) {
    while (!idle_.empty()) {
      Cursor* const cursor = idle_.back();
      idle_.pop_back();
      if (!Advance(*cursor)) idle_.push_back(cursor);
      co_yield kPause;
    }
    std::optional<Contender> next = order_.Pop();
    if (!next) co_return next;
    const auto [id, cursor] = calls_[next->id];
    // Others have been tried since it was pushed, and may have taken what it needs.
    const EquivalenceClass* queued = queue_.classes().Find(id);
    const bool has_moved = queued == nullptr || queued->head_key() != next->key;
    Lane::Entry* const entry = has_moved ? nullptr : waitlist_.Find(id);
    if (cursor != nullptr ? entry != nullptr && IsWorthATry(*cursor, *entry) : !has_moved) {
      popped_ = {next->id = id, cursor};
      co_return next;
    }
    cursor != nullptr ? idle_.push_back(cursor) : Push(id, next->funded, nullptr);
  }
}

std::span<const NodeId> Contenders::among() const {
  const Lane::Entry* entry = popped_.cursor != nullptr ? waitlist_.Find(popped_.id) : nullptr;
  if (entry == nullptr || entry->needs.barred) return {};
  return due_.gains;
}

// A refused class comes again by itself, at its new place or at the cursor of those that yield.
void Contenders::Again(const Contender& contender, bool may_pay) {
  if (popped_.cursor == nullptr) Push(contender.id, may_pay, nullptr);
}

void Contenders::NoteRefusal(const Needs& needs, const WorkloadRequest& request,
                             const WorkloadPlan& plan) {
  if (popped_.cursor == nullptr) return;
  popped_.cursor->sieve.SetLine(popped_.cursor->line);
  popped_.cursor->sieve.NoteRefusal(needs, request, plan);
}

void Contenders::Push(ClassId id, bool may_pay, Cursor* cursor) {
  const EquivalenceClass* queued = queue_.classes().Find(id);
  if (queued == nullptr) return;
  const QueuedPod& first = queued->head().first();
  const PreparedRequest& prepared = first.prepared();
  if (turn_ == kByGuarantee && cursor == nullptr &&
      !MayBeGuaranteed(cluster_, prepared,
                       TierOf(prepared, &first.pending().labels, first.key().line)))
    return;
  order_.Push({calls_.size(), queued->head_key(), prepared.shared_tenant(),
               may_pay && prepared.tenant().allocation() != nullptr,
               turn_ == kByRank && may_pay && IsCrowdedOut(cluster_, queued->head())});
  calls_.push_back({id, cursor});
}

bool Contenders::Advance(Cursor& cursor) {
  const std::string& ns = cursor.tenant->name();
  Lane* const lane = waitlist_.LaneOf(ns);
  if (lane == nullptr) return true;
  if (!cursor.key) OpenNextLine(cursor, *lane);
  Lane::Rest rest = cursor.key ? lane->After(*cursor.key) : lane->From(cursor.line);
  const StepBudget slice(clock_);
  for (size_t read = 0; read < rest.entries.size() && rest.entries[read].key.line == cursor.line;) {
    Lane::Entry& entry = rest.entries[read++];
    clock_.CountSteps(kStepsPerNode);
    cursor.key = entry.key;
    // Each entry that is read may have given the Sieve a lower floor.
    if (std::has_single_bit(read) && RulesOut(cursor, *rest.summary)) {
      cursor.key = rest.entries.back().key;
      read = rest.entries.size();
    } else if (IsWorthATry(cursor, entry)) {
      Push(entry.id, cursor.sieve.aim() != Sieve::Aim::kYielding, &cursor);
      break;
    }
    if (slice.spent()) return false;
    if (read < rest.entries.size()) continue;
    clock_.CountSteps(kStepsPerCheck);
    rest = lane->After(*cursor.key);
    read = 0;
  }
  waitlist_.AwaitCredits(ns, cursor.sieve.TakeAffordableAt());
  return true;
}

// Each cursor opens the next as it begins, so that very many lines are opened a slice at a time.
void Contenders::OpenNextLine(const Cursor& cursor, Lane& lane) {
  clock_.CountSteps(kStepsPerCheck);
  if (const std::optional<Line> next = lane.LineAfter(cursor.line))
    idle_.push_back(&cursors_.emplace_back(Cursor{cursor.tenant, cursor.sieve, *next}));
}

bool Contenders::RulesOut(Cursor& cursor, const Lane::Summary& stretch) {
  cursor.sieve.SetLine(cursor.line);
  if (turn_ == kByGuarantee) {
    return !stretch.has_looked_by_guarantee && !cursor.sieve.MayBeGuaranteed(stretch.least);
  }
  return !(stretch.preempts_below &&
           MayOutrank(cluster_, *cursor.tenant, *stretch.preempts_below)) &&
         cursor.sieve.RulesOut(stretch.least);
}

bool Contenders::IsWorthATry(Cursor& cursor, Lane::Entry& entry) {
  const Tenant& tenant = *cursor.tenant;
  const auto may_look = [&] { return waitlist_.MayLook(tenant.name(), entry.id, turn_); };
  if (turn_ == kByGuarantee && !cursor.sieve.MayBeGuaranteed(entry.needs)) {
    // It gets its first look again when that changes.
    if (std::exchange(entry.has_looked[kByGuarantee], false))
      waitlist_.LaneOf(tenant.name())->NoteChange(entry);
    return false;
  }
  const bool may_evict =
      turn_ == kByGuarantee || MayOutrank(cluster_, tenant, entry.needs.preempts_below);
  if (may_evict && !entry.has_looked[turn_] && may_look()) return true;
  const auto request = [&] {
    WorkloadRequest asked =
        queue_.classes().Find(entry.id)->head().NextLineup(cluster_.graph()).request;
    asked.SetSpokenFor(spoken_for_);
    return asked;
  };
  // Room for one member in the shape that a group holds out for is seldom room for all.
  const bool is_look = turn_ == kByGuarantee || (entry.holds_out && entry.needs.group_family != 0);
  cursor.sieve.SetLine(cursor.line);
  const bool was_barred = entry.needs.barred;
  const bool may_start = cursor.sieve.MayStart(entry.needs, request);
  if (entry.needs.barred != was_barred) waitlist_.LaneOf(tenant.name())->NoteChange(entry);
  return may_start && (!is_look || may_look());
}

}  // namespace orslot
