// PodDisruptionBudgets of the kind `minAvailable`, one for all the pods of a namespace.

#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "model/text/json.h"
#include "tests/unit/support/fake_api_server.h"

namespace orslot {

class DisruptionController {
 public:
  explicit DisruptionController(FakeApiServer& api) : api_(api) {}

  void SetMinAvailable(const std::string& ns, int pods) { min_available_[ns] = pods; }
  const std::map<std::string, int>& min_available() const { return min_available_; }
  void Follow(const Pod& pod, bool gone) {
    healthy_[pod.ref.ns].erase(pod.ref.uid);
    gone ? void(expected_[pod.ref.ns].erase(pod.ref.uid))
         : void(expected_[pod.ref.ns].insert(pod.ref.uid));
    if (!gone && IsHealthy(pod)) healthy_[pod.ref.ns].insert(pod.ref.uid);
  }

  // As the API server judges an eviction.
  bool Forbids(const Pod& pod) {
    return IsHealthy(pod) && min_available_.contains(pod.ref.ns) && Allowed(pod.ref.ns) == 0;
  }

  // Stores the namespace's budget, and returns it.
  std::string Publish(const std::string& ns) {
    const JsonObject budget{{"metadata", JsonObject{{"namespace", ns}, {"name", "budget"}}},
                            {"spec", JsonObject{{"selector", JsonObject()}}},
                            {"status", JsonObject{{"disruptionsAllowed", Allowed(ns)},
                                                  {"desiredHealthy", min_available_.at(ns)},
                                                  {"expectedPods", expected_[ns].size()}}}};
    api_.Put("/apis/policy/v1/namespaces/" + ns + "/poddisruptionbudgets",
             JsonObject{{"items", JsonArray{budget}}}.text());
    return budget.text();
  }

 private:
  static bool IsHealthy(const Pod& pod) { return pod.started && !pod.deleting; }

  int Allowed(const std::string& ns) {
    return std::max(static_cast<int>(healthy_[ns].size()) - min_available_.at(ns), 0);
  }

  FakeApiServer& api_;
  std::map<std::string, int> min_available_;
  std::map<std::string, std::set<std::string>> healthy_;  // UIDs, by namespace.
  std::map<std::string, std::set<std::string>> expected_;
};

}  // namespace orslot
