// The values of a team's `shareBy` label, and what each has lately used.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "policies/balances/credits.h"
#include "policies/queue_key.h"

namespace orslot {

class Users {
 public:
  explicit Users(Duration half_life) : half_life_(half_life) {}

  // Forgets everybody. Empty for a team that does not share by a label.
  void SetLabel(std::string label);
  const std::string& label() const { return label_; }
  Digest Of(const LabelDigests& pod) const {
    return label_.empty() ? 0 : pod.ValueOf(key_).value_or(0);
  }

  // A pod of the user's begins to cost `rate`, or with a negative one, ceases to.
  void Count(Digest user, Rate rate, Time now);
  // The same for all of their pods.
  void StopAll(Time now);
  // As Account::recent_use.
  double RecentUse(Digest user, Time now) const;

  // Only digests are kept of a pod's labels, so a user is named as a pod is about to start.
  // `labels` is as Pod::label_text.
  void LearnName(std::string_view labels);
  // Of the kMostUsersSaved that have used most, by name. Forgets those whose use has decayed away.
  std::map<std::string, double> Save(Time now);
  std::map<std::string, double> Heaviest(Time now) const;
  void Load(const std::map<std::string, double>& saved, Time as_of);

  // By age, the user with the deepest queue would have every reservation. So among colleagues it
  // goes by turns too: the lightest user who starves reserves next, and binds the others whatever
  // their age. But a colleague passes until that one has used more than the holder's user, or until
  // kMostColleaguesPass pods have passed. Empty if the pod is no such colleague.
  std::optional<bool> IsBehind(const QueueKey& holder, const QueueKey& pod) const;

  Digest next_to_reserve() const { return next_to_reserve_; }
  void SetNextToReserve(Digest user) { next_to_reserve_ = user; }
  // These are the team's workloads that have a reservation now. Returns whether any is new.
  bool SetHolders(std::span<const QueueKey> holders, Time now);
  void NoteStart(Digest user);

 private:
  struct User {
    std::string name;
    Rate rate = 0;
    double use = 0;
    Time as_of;
  };
  struct Passing {
    Digest user = 0;
    int pods = 0;
    std::set<Digest> heavier;
  };

  double UseAt(const User& user, Time now) const;

  Duration half_life_;
  std::string label_;
  Digest key_ = 0;
  Digest next_to_reserve_ = 0;
  std::unordered_map<Digest, User> users_;
  std::map<PodSerial, Passing> passing_;  // By holder.
};

}  // namespace orslot
