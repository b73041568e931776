#include "policies/queue/roster.h"

#include <algorithm>
#include <climits>
#include <utility>

namespace orslot {

Roster::Member Roster::Member::Of(const Pod& pod) {
  const GroupMember& member = *pod.member;
  const Stage live =
      pod.deleting || pod.phase == Pod::Phase::kFailed ? Stage::kLeaving : Stage::kRunning;
  // A server is never done, and nor is a pod that exits with 0 since it has been evicted.
  const bool was_evicted = pod.deleting && pod.disruption.marked;
  const Stage ended = pod.endless || was_evicted ? Stage::kLeaving : Stage::kSucceeded;
  return {.stage = pod.phase == Pod::Phase::kSucceeded ? ended : live,
          .ref = pod.ref,
          .node = pod.node,
          .shape = pod.grant ? pod.grant->shape : "",
          .priority = pod.priority,
          .workers = pod.grant && pod.grant->workers > 0 ? pod.grant->workers : member.spec.workers,
          .role = member.role,
          .part = member.spec.part,
          .incarnation = member.spec.incarnation,
          .declared = member.spec.sizing == GroupSpec::Sizing::kDeclared,
          .returns = member.returns};
}

bool Roster::Set(Member member) {
  const auto [known, is_new] = members_.try_emplace(member.ref.uid, member);
  if (!is_new) {
    member.workers = known->second.workers;
    // A container that is told to stop may well exit with 0, and has not done its work for that.
    if (known->second.stage == Stage::kLeaving || known->second == member) return false;
    Count(std::exchange(known->second, member), -1);
  }
  Count(member, 1);
  return true;
}

void Roster::Remove(const std::string& uid) {
  auto removed = members_.extract(uid);
  Member& member = removed.mapped();
  Count(member, -1);
  if (member.stage != Stage::kSucceeded) return;
  // More of them than the group is large would tell nothing, and a long Job has no end of them.
  if (count(Stage::kDeparted) < member.workers) {
    member.stage = Stage::kDeparted;
    Count(member, 1);
    members_.insert(std::move(removed));
  }
}

bool Roster::Supersede(int64_t incarnation) {
  if (incarnations_.empty() || incarnations_.begin()->first >= incarnation) return false;
  most_present_.reset();
  for (auto entry = members_.begin(); entry != members_.end();) {
    Member& member = (entry++)->second;
    if (member.incarnation >= incarnation) continue;
    Count(member, -1);
    if (std::exchange(member.stage, Stage::kLeaving) == Stage::kDeparted) {
      members_.erase(std::prev(entry));
    } else {
      Count(member, 1);
    }
  }
  return true;
}

void Roster::LowerStrength(int workers) {
  if (workers >= strength()) return;
  for (auto& [uid, member] : members_) {
    if (!member.declared) continue;
    Count(member, -1);
    member.workers = std::min(member.workers, workers);
    Count(member, 1);
  }
}

void Roster::NoteWaiting(int members) {
  most_present_ = std::max(most_present_.value_or(INT_MAX), members + running() + succeeded());
}

void Roster::Count(const Member& member, int times) {
  counts_[static_cast<size_t>(member.stage)] += times;
  if (member.stage == Stage::kLeaving) return;
  if ((strengths_[member.workers] += times) == 0) strengths_.erase(member.workers);
  if (!member.part.empty()) parts_[member.part] += times;
  if ((incarnations_[member.incarnation] += times) == 0) incarnations_.erase(member.incarnation);
}

}  // namespace orslot
