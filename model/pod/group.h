// What ties pods into a group that starts together.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace orslot {

// What a pod says of its group.
struct GroupSpec {
  enum class Within { kCluster, kZone, kRack };
  // Where its size comes from: `workers`, a Declaration, or the shape that is chosen.
  enum class Sizing { kGiven, kDeclared, kChosen };

  // Unique in the cluster. Empty for a pod that is in no group. Where one object declares several
  // groups, the key of its Declaration is followed by kMark and what tells them apart.
  std::string key;
  int workers = 1;
  bool mix = true;
  Within within = Within::kCluster;
  Sizing sizing = Sizing::kGiven;
  std::string part;  // Of what its controller makes, such as one entry of a JobSet.
  int replica = 0;   // Among the groups of one Declaration.
  // Rises each time that its operator makes the whole group again. Pods of earlier ones count for
  // nothing.
  int64_t incarnation = 0;
  auto operator<=>(const GroupSpec&) const = default;

  static constexpr char kMark = '#';
  static constexpr int64_t kNextIncarnation = INT64_MAX;  // Of a new pod that begins one.
};

struct ObjectRef {
  std::string api_version;
  std::string kind;
  std::string name;
  std::string uid;  // Empty if it is not known.
  bool operator==(const ObjectRef&) const = default;
};

// The object that knows more of a group than its pods do: a PodGroup, or a controller.
struct GroupSource {
  std::string_view collection;  // Such as "jobs.batch". Empty if none need be watched.
  ObjectRef object;
  bool operator==(const GroupSource&) const = default;
};

// What such an object says.
struct Declaration {
  // How many pods start together. Most make all of theirs at once; others a stage at a time. Empty
  // if the pods themselves say.
  std::vector<int> stages;
  int succeeded = 0;
  std::map<std::string, size_t> stage_of;  // By GroupSpec::part, where there are several.
  int replicas = 1;  // How many groups it keeps making. 0 once it is suspended or has ended.
  std::optional<int>
      most;  // Its pods, if they can come to be fewer than the number that they give.
  bool operator==(const Declaration&) const = default;

  size_t StageOf(const std::string& part) const {
    const auto found = stage_of.find(part);
    return found != stage_of.end() ? found->second : 0;
  }
};

// Tells the roles of a group apart: members with the same request have the same.
using RoleId = uint64_t;

// What is kept of a member for as long as its pod exists.
struct GroupMember {
  GroupSpec spec;
  RoleId role = 0;
  bool returns = false;         // Its controller would make it again.
  std::string_view collection;  // As in GroupSource.
};

}  // namespace orslot
