// Drives the Scheduler with random events, delays, failures and restarts.
//
// After every step it checks the invariants, and that nothing is overbooked or wrongly deleted. At
// rest, a brute-force search checks that nothing waits that could start. That leaves out a group
// with several shapes under a quota or a balance, whose plan is not promised to be exact.

#include <gmock/gmock.h>

#include <array>
#include <utility>

#include "tests/unit/cluster/oracle.h"
#include "tests/unit/cluster/seeds.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using Owner = PodTemplate::Owner;
using testing::IsEmpty;

const std::array<std::string, 7> kRequests = {
    kGpuOrCpu,
    "[{label: big, resources: {cpu: 6}}, {label: small, resources: {cpu: 2}, after: 5s}]",
    "[{label: two, resources: {cpu: 1, gpu: 2}, duration: 1m}]",
    "[{label: part, resources: {cpu: 1, gpu: 0.6}}, {label: whole, resources: {cpu: 1, gpu: 1}}]",
    "[{label: part, resources: {cpu: 1, gpu: 0.3}, duration: 10s}]",
    Only("cpu: 1"),
    Only("cpu: 8")};
const std::string kCounted =
    "[{label: few, workers: 2, resources: {cpu: 2, gpu: 1}},"
    " {label: many, workers: {min: 3, max: 4}, resources: {cpu: 3}}]";
const std::array<std::string, 3> kNamespaces = {"plain", "quota", "budget"};
const std::array<NodeSpec, 3> kNodes = {NodeWith("plugin", 8, 2), NodeWith("shared", 8, 0, 2),
                                        NodeWith("plain", 8)};

class ModelRun {
 public:
  // With no safety net, only the oracle can find a missed wake-up.
  explicit ModelRun(uint64_t seed)
      : world_(
            {.narrow_filter = seed % 3 == 0,
             .pin_to_node = seed % 4 == 1 && seed % 11 != 0,
             .starvation_after = 3s,
             .reserved_share = seed % 2 == 0 ? 0.4 : 0,
             .group_recovery_timeout = seed % 4 == 0 ? std::optional(Duration(20s)) : std::nullopt,
             .move_after = 4s,
             .autoscaling = seed % 11 == 0,
             .autoscaling_pods = 2,
             .safety_net_period = seed % 5 == 0 ? std::nullopt : std::optional(Duration(7s)),
             .steps_per_slice = seed % 7 < 3 ? 1 : 1'000'000},
            seed) {
    if (seed % 13 < 6) world_.SetDriver("plain", 2);
    for (const NodeSpec& node : kNodes) world_.SetNode(node);
    world_.after_step = [this] { CheckInvariants(); };
  }

  const World& world() const { return world_; }

  void Churn() {
    for (int step = 0; step < 900; ++step) {
      if (world_.Draw(9) == 0) Disturb();
      world_.Step(/*faults=*/true);
    }
  }

  // One event at a time, so that no other can make up for a wake-up that it misses.
  void Probe() {
    for (int event = 0; event < 25; ++event) {
      Disturb();
      ExpectNothingWaitsThatCouldStart();
    }
    for (const auto& [name, work] : world_.works()) {
      if (!odd_members_.contains(name) || work.uid.empty() || !world_.PodOf(name).pending) continue;
      world_.Cancel(name);
      ExpectNothingWaitsThatCouldStart();
    }
  }

  void ExpectNothingWaitsThatCouldStart() {
    for (const std::string& uid : std::exchange(rivals_, {})) {
      if (world_.objects().contains(uid)) world_.End(uid);
    }
    // Most runs are soon at rest. The longest backoff is five minutes.
    const auto tickets = [this] { return world_.scheduler().Summary().tickets; };
    world_.RunFor(10s);
    for (int more = 0; more < 40 && (tickets() > 0 || !Oracle(world_).CouldStart().empty());
         ++more) {
      world_.RunFor(10s);
    }
    if (tickets() > 0) Fail("a ticket is held at rest");
    for (const std::string& pod : Oracle(world_).CouldStart())
      Fail(pod + " could start, or move, and does not");
  }

  void ExpectAllWorkToFinishAndLeaveNothing() {
    EndPods(INT32_MAX, /*foreign=*/true);
    for (const NodeSpec& node : kNodes) world_.SetNode(node);
    world_.SetQuota("quota", {});
    world_.SetAllocation("budget", AllocationSpec{.when_empty = WhenEmpty::kYield});
    for (int round = 0; round < 100 && !Unfinished().empty(); ++round) {
      world_.RunFor(10s);
      if (EndPods(INT32_MAX, /*foreign=*/false) > 0) continue;
      ExpectNothingWaitsThatCouldStart();
      if (EndPods(INT32_MAX, /*foreign=*/false) > 0) continue;
      // What still waits on empty nodes is blocked, lacks members, or is fixed in shapes that
      // clash.
      for (const std::string& work : Unfinished()) StartAfresh(work);
    }
    EXPECT_THAT(Unfinished(), IsEmpty());
    world_.RunFor(2min);
    const QueueSummary summary = world_.scheduler().Summary();
    EXPECT_EQ(summary.pods + summary.reserved_nodes, 0);
    for (const ResourceTotal& total : world_.scheduler().Totals()) {
      EXPECT_TRUE(total.free == total.capacity) << total.name;
    }
    EXPECT_TRUE(world_.scheduler().Balances().at(0).reserved == 0);
    for (const auto& [name, claim] : world_.claims()) EXPECT_FALSE(claim.allocated) << name;
  }

 private:
  template <typename Items>
  const auto& Any(const Items& items) {
    return items[world_.Draw(items.size())];
  }

  void Disturb() {
    const std::vector<std::string> waiting = Waiting();
    const int event = world_.Draw(waiting.empty() ? 30 : 46);
    if (event < 10) return Submit();
    if (event < 18) return void(EndPods(1, world_.Draw(4) == 0));
    if (event < 30) return DisturbCluster(event - 18);
    DisturbWaiting(Any(waiting), (event - 30) / 2);
  }

  void DisturbCluster(int event) {
    const NodeSpec& node = Any(kNodes);
    const bool present = world_.nodes().contains(node.name);
    switch (event) {
      case 0:
        return world_.Restart();
      case 1:
        return world_.ListPods();
      case 2:
      case 3:
        return present ? BindForeign(node.name, /*rival=*/event == 2) : void();
      case 4:
        return world_.RemoveNode(node.name);
      case 5:
      case 6:
        return world_.SetNode(node);
      case 7:
        return world_.SetQuota(
            "quota", {{"cpu", (6 + world_.Draw(20)) * kUnit}, {kGpu, world_.Draw(3) * kUnit}});
      case 8:
        return SetAllocation();
      case 9:
        return LoseAPod();
      case 10:
        return ForbidAMove();
      default:
        world_.TryInVain(Template("dry"), /*dry_run=*/true);
    }
  }

  void DisturbWaiting(const std::string& work, int event) {
    PodTemplate pod = world_.works().at(work).pod;
    if (!pod.job.empty()) return world_.Delete(work);  // The rest is done to a Job as a whole.
    switch (event) {
      case 0:
        return world_.Edit(work, world_.Draw(4) == 0 ? "[{lable: typo}]" : Any(kRequests));
      case 1:
        return world_.Edit(work, pod.request);
      case 2:
        return world_.Delete(work);
      case 3:
        return world_.Cancel(work);
      case 4:
        return world_.Orphan(work);
      case 5:
        return RemoveOtherGate(work);
      case 6:  // AlreadyExists, unless its name is generated.
        return void(world_.TryInVain(pod, /*dry_run=*/false));
      default:
        pod.workers += pod.workers > 0 ? 2 : 0;
        world_.TryInVain(pod, /*dry_run=*/true);
    }
  }

  PodTemplate Template(std::string name) {
    PodTemplate pod{std::move(name), Any(kRequests), Owner(world_.Draw(3)), Any(kNamespaces),
                    world_.Draw(8) == 0 ? 1 : 0};
    const int oddity = world_.Draw(12);
    if (oddity < 2) pod.spec = World::kShunsRivals;
    if (oddity > 5) pod.annotations["orslot.io/move"] = "true";
    if (oddity == 2) pod.spec = "{schedulingGates: [{name: example.com/approval}]}";
    return pod;
  }

  // A group may have a member too many, and that one may be unlike the rest or mistyped.
  void Submit() {
    PodTemplate pod = Template("work-" + std::to_string(++serial_));
    if (world_.Draw(10) == 0)
      return world_.SubmitJob({pod.name, kCounted, Owner::kJob, pod.ns, pod.priority},
                              1 + world_.Draw(5));
    if (world_.Draw(4) > 0) return world_.Submit(pod);
    pod.group = pod.name;
    pod.workers = 2;
    const int members = 2 + world_.Draw(2);
    const int odd = members > 2 ? world_.Draw(members) : -1;
    for (int i = 0; i < members; ++i) {
      PodTemplate member = pod;
      member.name += "-" + std::to_string(i);
      if (i == odd) odd_members_.insert(member.name);
      if (i == odd && world_.Draw(4) > 0) member.request = Any(kRequests);
      if (i == odd && world_.Draw(4) == 0) member.workers = 4;
      world_.Submit(member);
    }
  }

  void LoseAPod() {
    std::vector<std::string> running;
    for (const auto& [uid, object] : world_.objects()) {
      if (object.pod.grant && object.pod.member) running.push_back(object.work);
    }
    if (!running.empty()) world_.Delete(Any(running));
  }

  void ForbidAMove() {
    for (const auto& [uid, object] : world_.objects()) {
      if (!object.pod.movable) continue;
      return world_.Merge(object.work, "{metadata: {annotations: {orslot.io/move: 'false'}}}");
    }
  }

  void BindForeign(const std::string& node, bool rival) {
    const std::string uid = world_.BindForeign(node, 1 + world_.Draw(3), 0, rival);
    if (rival) rivals_.push_back(uid);
  }

  void SetAllocation() {
    if (world_.Draw(6) == 0) return world_.SetAllocation("budget", std::nullopt);
    AllocationSpec spec{.initial = 3 * kCredit,
                        .rate = world_.Draw(3) * 30 * kCreditAnHour,
                        .when_empty = WhenEmpty(std::max(world_.Draw(5) - 2, 0)),
                        .top_ups = {{std::to_string(++serial_), world_.Draw(4) * kCredit}}};
    if (world_.Draw(2) == 0) spec.max = 8 * kCredit;
    world_.SetAllocation("budget", spec);
  }

  void RemoveOtherGate(const std::string& work) {
    const Pending& pending = *world_.PodOf(work).pending;
    if (pending.gated) world_.Merge(work, "{spec: {schedulingGates: [{name: orslot.io/queue}]}}");
  }

  // As its user would in the end: alone, as a Job, and with nothing odd about it.
  void StartAfresh(const std::string& work) {
    const PodTemplate& pod = world_.works().at(work).pod;
    if (work.ends_with("afresh") || !pod.job.empty()) return;
    world_.Submit({work + "-afresh", pod.request, Owner::kJob, pod.ns, pod.priority});
    world_.Cancel(work);
  }

  std::vector<std::string> Waiting() const {
    std::vector<std::string> works;
    for (const auto& [uid, object] : world_.objects()) {
      if (object.pod.pending) works.push_back(object.work);
    }
    return works;
  }

  std::vector<std::string> Unfinished() const {
    std::vector<std::string> works;
    for (const auto& [name, work] : world_.works()) {
      if (!work.done) works.push_back(name);
    }
    return works;
  }

  int EndPods(int most, bool foreign) {
    std::vector<std::string> running;
    for (const auto& [uid, object] : world_.objects()) {
      const Pod& pod = object.pod;
      if (pod.node.empty() || pod.phase != Pod::Phase::kLive) continue;
      if (object.work.empty() == foreign) running.push_back(uid);
    }
    int ended = 0;
    for (; ended < most && !running.empty(); ++ended) {
      std::swap(running.back(), running[world_.Draw(running.size())]);
      world_.End(running.back());
      running.pop_back();
    }
    return ended;
  }

  void CheckInvariants() {
    std::vector<std::string> broken = world_.scheduler().CheckInvariants();
    broken.insert(broken.end(), world_.offences().begin(), world_.offences().end());
    for (const auto& [node, spec] : world_.nodes()) {
      for (const auto& [name, amount] : world_.Free(node)) {
        if (amount < 0) broken.push_back(name + " is overbooked on " + node);
      }
    }
    if (!broken.empty()) Fail(broken[0]);
  }

  [[noreturn]] void Fail(std::string what) const {
    Record(world_);
    for (const auto& [uid, object] : world_.objects()) {
      const Pod& pod = object.pod;
      what += fmt::format("\n{}: phase {}, of {} workers, {}", pod.ref.ToString(),
                          static_cast<int>(pod.phase), pod.member ? pod.member->spec.workers : 1,
                          pod.pending ? pod.pending->condition.message : pod.node);
    }
    throw std::logic_error(what + world_.LastWords());
  }

  World world_;
  std::vector<std::string> rivals_;
  std::set<std::string> odd_members_;
  int serial_ = 0;
};

TEST(SchedulerModel, KeepsItsInvariantsLosesNoWorkAndLeavesNobodyWaiting) {
  ForEachSeed([](uint64_t seed) {
    ModelRun run(seed);
    run.Churn();
    run.ExpectNothingWaitsThatCouldStart();
    run.Probe();
    run.Churn();
    run.ExpectAllWorkToFinishAndLeaveNothing();
    Record(run.world());
  });
}

}  // namespace
}  // namespace orslot
