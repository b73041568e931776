// The Holds and Bumps, by what they name.

#pragma once

#include <map>
#include <string>
#include <tuple>
#include "model/pod/pod.h"

namespace orslot {

class Directives {
 public:
  void Set(const Directive& directive);
  void Remove(Directive::Kind kind, const std::string& ns, const std::string& name);

  // By those that name its top owner or its group.
  Marks MarksOf(const std::string& ns, const Pending& pending) const;
  // Grows with each change.
  uint64_t version() const { return version_; }

 private:
  using Name = std::tuple<Directive::Kind, std::string, std::string>;
  using ByTopOwner = std::multimap<std::pair<std::string, TopOwner>, Marks>;

  ByTopOwner by_top_owner_;
  std::map<Name, ByTopOwner::iterator> by_name_;
  uint64_t version_ = 0;
};

}  // namespace orslot
