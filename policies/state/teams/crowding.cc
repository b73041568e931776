#include "policies/state/teams/crowding.h"

namespace orslot {

namespace {

void Mark(Crowding::Members members, bool fits) {
  for (Booking* member : members) member->fits_by_size = fits;
}

}  // namespace

void Crowding::Lane::Add(const Key& key, Members members) {
  const bool fits = beyond_.empty() || key < beyond_.begin()->first;
  (fits ? within_ : beyond_).emplace(key, members);
  left_ -= fits ? key.size : 0;
  Mark(members, fits);
  Rebalance();
}

void Crowding::Lane::Remove(const Key& key) {
  if (const auto entry = within_.extract(key)) {
    left_ += key.size;
    Mark(entry.mapped(), false);
  } else {
    beyond_.erase(key);
  }
  Rebalance();
}

bool Crowding::Lane::WouldFit(const Key& key) const {
  if (!beyond_.empty() && beyond_.begin()->first < key) return false;
  Amount left = left_;
  for (auto last = within_.rbegin(); left < key.size && last != within_.rend() && key < last->first;
       ++last) {
    left += last->first.size;
  }
  return left >= key.size;
}

void Crowding::Lane::Rebalance() {
  while (left_ < 0) {
    const auto moved = beyond_.insert(within_.extract(std::prev(within_.end()))).position;
    left_ += moved->first.size;
    Mark(moved->second, false);
  }
  while (!beyond_.empty() && beyond_.begin()->first.size <= left_) {
    const auto moved = within_.insert(beyond_.extract(beyond_.begin())).position;
    left_ -= moved->first.size;
    Mark(moved->second, true);
  }
}

std::string_view Crowding::ResourceOf(const Team& team, const Resources& held) {
  std::string_view leading;
  for (const QuotaRule& rule : team.guarantees) {
    if (held[rule.resource] == 0) continue;
    if (IsExtended(rule.resource)) return rule.resource;
    if (leading.empty()) leading = rule.resource;
  }
  return leading;
}

Crowding::Lane& Crowding::LaneOf(const Team& team, std::string_view resource) const {
  Amount guaranteed = 0;
  for (const QuotaRule& rule : team.guarantees)
    guaranteed += rule.resource == resource ? rule.amount : 0;
  return lanes_.try_emplace({&team, std::string(resource)}, guaranteed).first->second;
}

}  // namespace orslot
