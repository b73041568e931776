// The ShapeProfile object: a request that an administrator defines once, for many pods.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "model/api/constraints.h"
#include "model/api/resources.h"
#include "model/text/document.h"

namespace orslot {

struct ShapeProfile {
  // The plain pods that get it without naming it.
  struct Match {
    Constraints namespaces;
    Constraints pods;
    Resources requests;  // The container asks for exactly these amounts.
  };

  std::string name;
  std::string request;  // As the value of orslot.io/or_slot.
  std::optional<Match> match;
  std::string problem;  // Why no pod can have it.
};

// What is wrong in its spec goes into `problem`.
ShapeProfile ReadShapeProfile(Value object, const std::string& gpu_resource);
std::string RequestOfProfile(Value object);

class ShapeProfiles {
 public:
  void Set(ShapeProfile profile);
  void Remove(const std::string& name) { by_name_.erase(name); }
  const std::map<std::string, ShapeProfile>& by_name() const { return by_name_; }
  bool Has(const std::string& name) const { return by_name_.contains(name); }

  // Whether the pod names a profile, or one would match it in some namespace.
  bool Concern(Value pod) const;
  // Null if the pod stays as it is. Throws InputError if it names one that it cannot have.
  const ShapeProfile* For(Value pod, const std::function<Labels()>& namespace_labels) const;

 private:
  const ShapeProfile& Named(const std::string& name) const;

  std::map<std::string, ShapeProfile> by_name_;
};

// A pod or a workload as it is once the profile's request has been copied into it.
Document WithProfile(Value object, const ShapeProfile& profile);

}  // namespace orslot
