// The pods, or classes, that wait for something scarce. Namespaces take turns, and so do each one's
// pods.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include "policies/queue_key.h"

namespace orslot {

class Turns {
 public:
  void Add(const std::string& ns, PodSerial pod) { size_ += lanes_[ns].pods.insert(pod).second; }
  size_t size() const { return size_; }

  // Requires that there are some.
  PodSerial Take() {
    auto lane = lanes_.upper_bound(last_);
    if (lane == lanes_.end()) lane = lanes_.begin();
    last_ = lane->first;
    auto& [pods, last] = lane->second;
    const auto next = pods.upper_bound(last);
    const PodSerial taken = last = pods.extract(next != pods.end() ? next : pods.begin()).value();
    if (pods.empty()) lanes_.erase(lane);
    --size_;
    return taken;
  }

  void Remove(const std::string& ns, PodSerial pod) {
    const auto lane = lanes_.find(ns);
    if (lane == lanes_.end()) return;
    size_ -= lane->second.pods.erase(pod);
    if (lane->second.pods.empty()) lanes_.erase(lane);
  }

  template <typename Predicate>
  void RemoveIf(Predicate gone) {
    for (auto& [ns, lane] : lanes_) size_ -= std::erase_if(lane.pods, gone);
    std::erase_if(lanes_, [](const auto& lane) { return lane.second.pods.empty(); });
  }

 private:
  struct Lane {
    std::set<PodSerial> pods;
    PodSerial last = 0;
  };

  std::map<std::string, Lane> lanes_;
  std::string last_;
  size_t size_ = 0;
};

}  // namespace orslot
