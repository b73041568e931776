// The bind verb: checks again, writes the Binding, and finds out what became of it.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "extender/kube/api.h"
#include "extender/server/engine.h"
#include "extender/server/leadership.h"
#include "extender/server/work_pool.h"

namespace orslot {

class Binder {
 public:
  struct Call {
    PodRef pod;
    std::string node;
    // Takes the error, or "" for success. Any thread calls it, and only the first call counts.
    std::function<void(const std::string&)> answer;
    Time gives_up = kNever;  // Set when it first waits.
    uint64_t parking = 0;    // Tells one wait of a pod from its next.
  };

  // With no `api`, binds are kept in memory. `pool` must be destroyed first.
  Binder(KubeApi* api, Engine& engine, const Leadership& leadership, WorkPool& pool,
         PodOptions pod_options);

  // Thread-safe, and does not block.
  void Bind(Call call);
  // Asks again for those of these pods' binds that wait.
  void Resume(std::vector<std::string> uids);
  // On the engine's thread: filter has let a pod through that is not ours.
  void NotePassing(const Pod& pod);

 private:
  void Decide(Scheduler& scheduler, const Call& call, bool has_read);
  void Park(Call call, const BindDecision& decision, Time now);
  void ReadAndDecide(const Call& call);
  void Write(const Call& call, const std::optional<Grant>& grant);
  std::optional<Outcome> ReadBack(const Call& call, bool refused);
  void Conclude(const Call& call, Outcome outcome, const std::string& error);

  KubeApi* const api_;
  Engine& engine_;
  const Leadership& leadership_;
  WorkPool& pool_;
  const CallOptions until_stopped_{.stop = pool_.stop_token()};
  const PodOptions pod_options_;

  // Only the engine's thread uses these.
  std::unordered_map<std::string, Call> parked_;  // By UID.
  uint64_t next_parking_ = 0;
  std::unordered_map<std::string, Pod> passing_;  // By UID; saves reading the pod at its bind.
};

}  // namespace orslot
