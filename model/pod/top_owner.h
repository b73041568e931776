// What people call a workload, and what they can say of it.

#pragma once

#include <cstdint>
#include <string>
#include "model/api/time.h"
#include "model/text/letter_case.h"

namespace orslot {

// The object that a user has made: a Deployment, and not its ReplicaSet or its pod. So it outlasts
// any replacement.
struct TopOwner {
  std::string kind;  // Empty for none.
  std::string name;
  auto operator<=>(const TopOwner&) const = default;
};

// What every table calls it. A group of pods without a controller goes by its group's name.
inline const TopOwner& NameOfWorkload(const TopOwner& top_owner, const TopOwner& group_name) {
  return top_owner.kind == "Pod" && !group_name.kind.empty() ? group_name : top_owner;
}

// "job/train"
inline std::string ToString(const TopOwner& name) { return ToLower(name.kind) + '/' + name.name; }

// A Hold or a Bump.
struct Directive {
  enum class Kind : uint8_t { kHold, kBump };

  Kind kind = Kind::kHold;
  std::string ns;
  std::string name;
  TopOwner top_owner;
  Time given;
};

// What the directives say of one pod.
struct Marks {
  bool held = false;
  Time bumped;  // The epoch if it is not.
  bool operator==(const Marks&) const = default;
};

}  // namespace orslot
