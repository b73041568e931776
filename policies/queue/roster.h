// The members of a group that have been bound, and what has become of them.

#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "model/pod/pod.h"

namespace orslot {

class Roster {
 public:
  enum class Stage {
    kRunning,
    kLeaving,  // It is being deleted or is of an earlier incarnation, and still has its room.
    kSucceeded,
    kDeparted,  // It succeeded, and its pod has gone.
  };

  struct Member {
    Stage stage = Stage::kRunning;
    PodRef ref;
    std::string node;
    std::string shape;
    int32_t priority = 0;
    int workers = 0;  // The group's size when it was bound.
    RoleId role = 0;
    std::string part;
    int64_t incarnation = 0;
    bool declared = false;  // Its group's size is, and so can fall.
    bool returns = false;   // As in GroupMember.
    bool operator==(const Member&) const = default;

    static Member Of(const Pod& pod);
  };

  // Returns whether that is news.
  bool Set(Member member);
  // Its pod has failed or gone. One that has succeeded stays counted.
  void Remove(const std::string& uid);
  // The members of earlier incarnations count for nothing from now on. Returns whether any did.
  bool Supersede(int64_t incarnation);

  // Its declared size has fallen, so those that go now are no loss.
  void LowerStrength(int workers);

  // Those that went before a restart cannot be told from those that succeeded and went. They are
  // taken to have succeeded, but for as many as are seen to have a successor.
  void PresumeAbsentSucceeded() { most_present_ = 0; }
  void NoteWaiting(int members);

  const std::map<std::string, Member>& members() const { return members_; }  // By UID.
  // Whether no pod of theirs is left.
  bool empty() const { return count(Stage::kDeparted) == std::ssize(members_); }
  int running() const { return count(Stage::kRunning); }
  int succeeded() const { return count(Stage::kSucceeded) + count(Stage::kDeparted); }
  int presumed() const { return most_present_ ? std::max(strength() - *most_present_, 0) : 0; }
  // Of those that run or have succeeded, by GroupSpec::part and by incarnation.
  const std::map<std::string, int>& parts() const { return parts_; }
  const std::map<int64_t, int>& incarnations() const { return incarnations_; }
  // The size with which those that run or have succeeded began; 0 if there are none.
  int strength() const { return strengths_.empty() ? 0 : strengths_.rbegin()->first; }

 private:
  int count(Stage stage) const { return counts_[static_cast<size_t>(stage)]; }
  void Count(const Member& member, int times);

  std::map<std::string, Member> members_;
  std::array<int, 4> counts_{};
  std::map<int, int> strengths_;
  std::map<std::string, int> parts_;
  std::map<int64_t, int> incarnations_;
  std::optional<int> most_present_;
};

}  // namespace orslot
