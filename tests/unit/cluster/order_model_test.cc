// Random queues, some of hundreds of different requests. After each event, the starts are replayed
// in the queue's order by the API server's objects: nobody that still waits may fit in between.

#include <fmt/format.h>

#include "tests/unit/cluster/seeds.h"
#include "tests/unit/cluster/teams.h"
#include "tests/unit/support/pod_status.h"

namespace orslot {
namespace {

class OrderRun {
 public:
  // With a narrow filter each pod is bound where it was planned, which the replay relies on.
  explicit OrderRun(uint64_t seed)
      : world_({.narrow_filter = true,
                .reserved_share = 0,
                .explain_waits = false,
                .save_balances = false,
                .steps_per_slice = seed % 3 == 0 ? 1 : 1'000'000},
               seed),
        limited_(seed % 4 == 1 || seed % 4 == 3),
        pays_(seed % 4 >= 2) {
    for (int i = 0; i < 3; ++i) world_.SetNode(NodeWith(fmt::format("n{}", i), 8, 4));
    SetTerms();
    const bool mostly_groups = seed % 20 >= 10;
    for (int left = seed % 5 == 0 ? 300 : 25; left > 0; --left) {
      Submit(world_.Draw(5) < (mostly_groups ? 4 : 1) ? 2 + world_.Draw(2) : 1);
    }
  }

  void Probe() {
    for (int event = 0; event < 30; ++event) {
      std::erase_if(queue_, [&](const Waiter& it) { return Started(it); });
      world_.Draw(5) == 0 ? Loosen() : EndAPod();
      world_.RunFor();
      ExpectExactOrder();
    }
  }

 private:
  struct Waiter {
    std::string ns;
    std::vector<std::string> pods;
    Resources each;
    Credits cost = 0;  // Of all its pods.
  };
  struct Left {
    std::map<std::string, Resources> room;
    Amount gpus = 0;  // Under the limit.
    Credits credits = 0;
  };

  // Fair share does not order them, since each namespace has its own priority.
  void Submit(int workers) {
    const bool urgent = world_.Draw(8) == 0;
    const int cores = 1 + world_.Draw(5);
    const int gpus = world_.Draw(3);
    const std::chrono::minutes duration(60 + world_.Draw(600));
    const PodTemplate pod{
        .name = fmt::format("w{}", ++serial_),
        .request = fmt::format("[{{label: a, resources: {{cpu: {}, gpu: {}}}, duration: {}m}}]",
                               cores, gpus, duration.count()),
        .ns = urgent ? "urgent" : "team",
        .priority = urgent ? 1 : 0,
        .spec = "{preemptionPolicy: Never}"};
    Waiter waiter{pod.ns,
                  {},
                  {{"cpu", cores * kUnit}, {kGpu, gpus * kUnit}, {"pods", kUnit}},
                  CostOf((cores + 20 * gpus) * kCreditAnHour * workers, duration)};
    workers > 1 ? SubmitGroup(world_, pod, workers) : world_.Submit(pod);
    world_.RunFor(1ms);
    for (int i = 0; i < workers; ++i) {
      waiter.pods.push_back(workers > 1 ? fmt::format("{}-{}", pod.name, i) : pod.name);
    }
    if (std::ranges::any_of(waiter.pods,
                            [&](auto& it) { return world_.works().at(it).uid.empty(); })) {
      for (const std::string& name : waiter.pods) world_.Cancel(name);  // It could never run.
      return world_.RunFor();
    }
    const auto behind = [&](const Waiter& it) { return urgent && it.ns == "team"; };
    queue_.insert(std::ranges::find_if(queue_, behind), std::move(waiter));
  }

  void SetTerms() {
    AllocationSpec spec{.initial = 300 * kCredit, .rate = kCreditAnHour, .top_ups = top_ups_};
    spec.has_credits = pays_;
    if (limited_) spec.team_quota.limit = {{{}, {{kGpu, limit_}}}};
    world_.SetAllocation("team", spec);
  }

  void Loosen() {
    limit_ += kUnit;
    top_ups_[std::to_string(++serial_)] = world_.Draw(400) * kCredit;
    SetTerms();
  }

  void EndAPod() {
    std::vector<std::string> running;
    for (const auto& [uid, object] : world_.objects()) {
      if (Holds(object.pod)) running.push_back(uid);
    }
    if (!running.empty()) world_.End(running[world_.Draw(running.size())]);
  }

  bool Started(const Waiter& waiter) const { return !world_.PodOf(waiter.pods[0]).node.empty(); }

  // From the last to the first, each start gives back what it took.
  void ExpectExactOrder() {
    const BalanceView team = ViewOf(world_, "team");
    Left left{{}, limit_ - team.in_use[kGpu], team.balance - team.reserved};
    for (const auto& [name, node] : world_.nodes()) left.room[name] = world_.Free(name);
    for (auto waiter = queue_.rbegin(); waiter != queue_.rend(); ++waiter) {
      if (!Started(*waiter)) {
        if (!WouldFit(*waiter, left)) continue;
        std::string what = fmt::format(
            "{} was passed over: {} of {} for {} credits. Left: {} GPUs, {} credits",
            waiter->pods[0], waiter->pods.size(), waiter->each.ToString(),
            FormatCredits(waiter->cost), left.gpus / kUnit, FormatCredits(left.credits));
        for (const auto& [name, room] : left.room) what += "; " + room.ToString();
        throw std::logic_error(what + world_.LastWords());
      }
      for (const std::string& pod : waiter->pods)
        left.room.at(world_.PodOf(pod).node) += waiter->each;
      if (waiter->ns != "team") continue;
      left.gpus += waiter->each[kGpu] * std::ssize(waiter->pods);
      left.credits += waiter->cost;
    }
  }

  bool WouldFit(const Waiter& waiter, const Left& left) const {
    const Amount gpus = waiter.each[kGpu] * std::ssize(waiter.pods);
    if (waiter.ns == "team" &&
        ((limited_ && gpus > left.gpus) || (pays_ && waiter.cost > left.credits))) {
      return false;
    }
    size_t fitting = 0;
    for (const auto& [name, room] : left.room) {
      for (Resources free = room; free.Covers(waiter.each); free -= waiter.each) ++fitting;
    }
    return fitting >= waiter.pods.size();
  }

  World world_;
  const bool limited_;
  const bool pays_;
  Amount limit_ = 4 * kUnit;
  TopUps top_ups_;
  std::vector<Waiter> queue_;  // In order.
  int serial_ = 0;
};

TEST(SchedulerModel, StartsWaitingWorkloadsInExactOrder) {
  ForEachSeed([](uint64_t seed) { OrderRun(seed).Probe(); });
}

}  // namespace
}  // namespace orslot
