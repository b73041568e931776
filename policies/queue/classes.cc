#include "policies/queue/classes.h"

namespace orslot {

void Classes::Refile(const Workload& workload) {
  std::optional<Filing> before;
  if (const auto filed = filed_.extract(&workload)) before = filed.mapped();
  if (before) {
    in_order_.erase(before->in->head_key());
    before->in->workloads.erase(before->key);
    CountAlike(*before->in, -1);
  }
  std::optional<Filing> after;
  if (!workload.queued().empty()) after = filed_[&workload] = Enter(workload);
  if (after && (!before || before->in != after->in)) {
    // With more to wait for the better shape, it may no longer be worth the wait.
    const Lane::Entry* const refused = waitlist_.Find(after->in->id);
    if (refused != nullptr && refused->holds_out) waitlist_.Activate(after->in->id);
  }
  if (!before) return;

  Close(*before->in);
  if (!after || after->key != before->key) {
    cluster_.EndReservationsOf(before->key);
    waitlist_.NoteDeparture();
  }
}

const EquivalenceClass* Classes::Find(ClassId id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

const EquivalenceClass* Classes::Of(const Workload& workload) const {
  const auto found = filed_.find(&workload);
  return found != filed_.end() ? found->second.in : nullptr;
}

int64_t Classes::OthersLike(const Workload& workload) const {
  const auto* const likeness = std::get_if<Likeness>(Of(workload)->key);
  return likeness != nullptr ? alike_.at({likeness->prepared, likeness->category}) - 1 : 0;
}

std::vector<ClassId> Classes::Ids() const {
  std::vector<ClassId> ids;
  ids.reserve(in_order_.size());
  for (const auto& [key, each] : in_order_) ids.push_back(each->id);
  return ids;
}

Classes::Filing Classes::Enter(const Workload& workload) {
  using Key = EquivalenceClass::Key;
  const auto& [key, likeness] = *workload.first().membership().place;
  const auto [entry, is_new] = by_key_.try_emplace(workload.is_group() ? Key(&workload) : likeness);
  EquivalenceClass& joined = entry->second;
  if (is_new) {
    joined = {++last_id_, &entry->first};
    by_id_[joined.id] = &joined;
  }
  if (!joined.workloads.empty()) in_order_.erase(joined.head_key());
  joined.workloads.emplace(key, &workload);
  CountAlike(joined, 1);
  in_order_[joined.head_key()] = &joined;
  // An earlier workload may be let onto nodes that were reserved against the old head.
  if (joined.head_key() == key) {
    ++joined.revision;
    waitlist_.Activate(joined.id);
  }
  return {&joined, key};
}

void Classes::CountAlike(const EquivalenceClass& in, int change) {
  const auto* const likeness = std::get_if<Likeness>(in.key);
  if (likeness == nullptr) return;
  const auto count = alike_.try_emplace({likeness->prepared, likeness->category}).first;
  count->second += change;
  if (count->second == 0) alike_.erase(count);
}

void Classes::Close(EquivalenceClass& left) {
  if (!left.workloads.empty()) {
    in_order_[left.head_key()] = &left;
    waitlist_.Rekey(left.id, left.head_key());
    return;
  }
  waitlist_.Forget(left.id);
  by_id_.erase(left.id);
  by_key_.erase(by_key_.find(*left.key));
}

}  // namespace orslot
