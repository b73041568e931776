// The teams that have an Allocation: whose each namespace is, and who is whose parent.

#pragma once

#include <map>
#include <set>
#include <string>

#include "policies/state/teams/team.h"

namespace orslot {

class Teams {
 public:
  // Bounds the walk to the root that each booking takes.
  static constexpr int kMostAncestors = 16;

  const std::map<std::string, TeamPtr, std::less<>>& by_name() const { return by_name_; }
  // Both give null if there is none.
  TeamPtr Find(std::string_view name) const;
  // Where several list a namespace: the one of its name, or else the oldest.
  TeamPtr OwnerOf(const std::string& ns) const;

  // A team's namespaces must not change between these.
  void Add(const TeamPtr& team);
  void Remove(const Team& team);

  // Works out each team's parent, rules and mistake afresh, with nothing counted.
  void Resolve(Time now);
  // When a rule begins or ends, after `now`.
  Time NextChangeAfter(Time now) const;
  // Up to date without Resolve.
  TimeLimits TimeLimitsOf(const Team& team) const;

 private:
  // An Allocation that lists a namespace. The least has it.
  struct Lister {
    bool has_other_name = false;
    std::optional<Time> created;
    std::string name;

    static Lister Of(const Team& team, const std::string& ns) {
      return {team.name() != ns, team.allocation()->created, team.name()};
    }
    auto operator<=>(const Lister&) const = default;
  };

  std::string MistakeOfParents(const Team& team) const;
  std::string MistakeOfNamespaces(const Team& team) const;

  std::map<std::string, TeamPtr, std::less<>> by_name_;
  std::map<std::string, std::set<Lister>> listed_by_;  // By namespace.
};

}  // namespace orslot
