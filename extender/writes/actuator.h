// Carries out the Scheduler's actions against the API server, and reports back.

#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "extender/kube/api.h"
#include "extender/server/engine.h"
#include "extender/server/leadership.h"
#include "extender/server/work_pool.h"

namespace orslot {

class Actuator {
 public:
  // With no `api` there is nothing to change, and pods keep the shape that they have. `pool` must
  // be destroyed first.
  Actuator(KubeApi* api, Engine& engine, const Leadership& leadership, WorkPool& pool,
           PodOptions pod_options, std::string own_namespace);

  // Does not block.
  void Perform(const Action& action, Time now);

 private:
  template <typename Change>
  void ChangePod(const Change& change);
  // `change` gives a GroupResult for each attempt. `answer` tells the Scheduler of the last, and
  // `refusal` the user, if it is one.
  template <typename Change, typename Answer>
  void ChangeGroup(const std::string& key, Change change, action::Notice refusal, Time now,
                   Answer answer);
  void Resize(const action::Resize& resize, Time now);
  void Evict(const action::Evict& evict, Time now);
  void EndRun(const action::EndRun& end, Time now);
  void Guard(const action::Guard& guard);
  void Send(WorkPool& pool, std::string key, HttpRequest request);
  void Report(const action::Report& report, Time now);
  void Record(const action::Notice& notice, Time now);

  KubeApi* const api_;
  Engine& engine_;
  const Leadership& leadership_;
  WorkPool& pool_;
  const CallOptions until_stopped_{.stop = pool_.stop_token()};
  const PodOptions pod_options_;
  const std::string own_namespace_;
  std::map<ActionId, std::weak_ptr<std::atomic<bool>>> called_off_;  // For each eviction under way.
  WorkPool reports_;  // Conditions and Events, kept slow so that they never crowd out a bind.
};

}  // namespace orslot
