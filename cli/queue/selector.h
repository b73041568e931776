// The workloads that `-l` selects: by their pods' labels, or by their Jobs'.

#pragma once

#include <set>
#include <string>

#include "cli/live_cluster.h"
#include "model/pod/top_owner.h"

namespace orslot {

class Selected {
 public:
  // An empty `selector` selects all, and asks nothing.
  Selected(LiveCluster& cluster, const std::string& selector);

  // Of a row that has this first pod, and so many in all.
  bool Has(const std::string& ns, const TopOwner& name, const std::string& pod, size_t pods) const;
  // What a Hold or a Bump would name: all that have not ended, but for bare pods that are bound.
  const std::set<TopOwner>& subjects() const { return subjects_; }

 private:
  using Names = std::set<std::pair<std::string, TopOwner>>;  // With their namespaces.

  bool all_;
  Names whole_;    // Pods, and what Jobs belong to.
  Names in_part_;  // What those pods belong to.
  std::set<TopOwner> subjects_;
};

inline Flag SelectorFlag(std::string& selector) {
  return {"-l,--selector", &selector, "SELECTOR",
          "Only the workloads whose pods or Jobs have these labels, such as sweep=lr"};
}

}  // namespace orslot
