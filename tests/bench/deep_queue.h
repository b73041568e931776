// A Scheduler with 5,000 full nodes, no two alike, and a queue in which no two requests are alike.

#pragma once

#include <chrono>
#include <deque>
#include <string>
#include <vector>
#include "codec/pod_reader.h"
#include "policies/scheduler.h"

namespace orslot {

// Milliseconds that `work` takes.
template <typename Work>
double Timed(Work work) {
  const auto began = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began)
      .count();
}

class DeepQueue {
 public:
  // What the waiting pods lack besides a GPU.
  enum class Plight {
    kRoom,
    kPatience,   // They could run slowly now, and hold out.
    kBalance,    // The free GPUs are of a model that their balances do not cover.
    kYield,      // Their balances are empty, and they go after those that pay.
    kGuarantee,  // Their teams have all that is guaranteed to them.
    kRank,       // They outrank a pod on each node, which has no GPU to give.
  };
  struct Work {
    double total_ms = 0;
    double longest_ms = 0;  // A turn of the Scheduler, and then another tenant's admission.
  };

  DeepQueue(Plight plight, std::string select, int waiting);

  Scheduler& scheduler() { return scheduler_; }
  Pod Read(const std::string& manifest, const std::string& ns);
  // As the watch shows one that the webhook has gated an hour ago.
  void AddWaiting(Pod pod);
  void EndOnePod();
  // Does all that comes due. With `beside_another`, a tenant's admission follows each turn.
  Work RunFor(Duration time, bool beside_another = false);
  // Binds the pods that have been let out, queues as many more, and returns how many.
  int Refill();

 private:
  void AddNodes();
  void AddTeams();
  void AddOne();

  const Plight plight_;
  const std::string select_;
  Scheduler scheduler_;
  PodReader reader_{{}};
  Pod bystander_;
  std::deque<std::string> running_;
  std::vector<action::Ungate> let_out_;
  int arrivals_ = 0;
};

}  // namespace orslot
