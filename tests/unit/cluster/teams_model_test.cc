// Random teams, workloads and faults. Each eviction is judged by the API server's objects alone.

#include <regex>

#include "tests/unit/cluster/seeds.h"
#include "tests/unit/cluster/teams.h"

namespace orslot {
namespace {

constexpr int kTeamNodes = 4;
constexpr int kGpusPerNode = 4;
const std::array<std::string, 4> kTeams = {"a", "b", "c", "guest"};

class TeamsRun {
 public:
  explicit TeamsRun(uint64_t seed)
      : world_({.starvation_after = 30s,
                .min_run_time = seed % 4 == 0 ? 5s : 0s,
                .save_balances = false,
                .steps_per_slice = seed % 3 == 0 ? 1 : 1'000'000},
               seed),
        has_family_(seed % 5 == 0) {
    for (int i = 0; i < kTeamNodes; ++i) {
      world_.SetNode(NodeWith("n" + std::to_string(i), 8, kGpusPerNode));
    }
    world_.grace_period = seed % 2 == 0 ? 0s : 3s;
    if (has_family_) SetTeam(world_, "lab", "guaranteed: {gpu: 12}");
    for (const char* team : {"a", "b", "c"}) Guarantee(team);
    world_.after_step = [this] {
      Require(world_.scheduler().CheckInvariants());
      Require(world_.offences());
    };
  }

  const World& world() const { return world_; }

  void Churn() {
    for (int step = 0; step < 600; ++step) {
      if (world_.Draw(12) == 0) Disturb();
      if (world_.Draw(150) == 0) world_.Restart();
      world_.Step(/*faults=*/true);
    }
    ComeToRest();
    for (const std::string& group : PartlyRunning()) Cancel(group);  // A Binding has failed.
    ComeToRest();
  }

  // One event at a time, so that nothing but orslot's own choice can make an eviction vain.
  void Probe() {
    world_.on_evict = std::bind_front(&TeamsRun::Judge, this);
    for (int event = 0; event < 20; ++event) {
      const size_t before = world_.actions().size();
      bool budgets_lag = Disturb();
      ComeToRest();
      std::set<std::string> takers;  // That have not started since their victims went.
      std::map<ActionId, const action::Evict*> evictions;
      std::vector<PodRef> spared;  // Because the taker has found other room.
      for (const Action& action : std::span(world_.actions()).subspan(before)) {
        if (const auto* evict = std::get_if<action::Evict>(&action)) {
          evictions[evict->id] = evict;
        } else if (const auto* off = std::get_if<action::CallOff>(&action)) {
          std::ranges::copy(evictions.at(off->eviction)->pods, std::back_inserter(spared));
        } else if (const auto* gone = std::get_if<action::Evicted>(&action)) {
          takers.insert(asked_.extract(gone->pod.uid).mapped());
          budgets_lag |= gone->pod.ns == "guest";  // As with any other end of its pods.
        } else if (const auto* bound = std::get_if<action::Granted>(&action)) {
          takers.erase(WorkOf(bound->pod.name));
        }
      }
      for (const std::string& work : takers) Fail("others were evicted in vain for " + work);
      for (const PodRef& pod : spared) asked_.erase(pod.uid);
      if (!asked_.empty() && !budgets_lag) Fail("an eviction was asked for that a budget forbids");
      asked_.clear();
      for (const std::string& group : PartlyRunning()) Fail(group + " runs in part");
      for (const auto& [uid, object] : world_.objects()) ExpectNotOwed(object);
      ExpectASnapshotToRestToo();
    }
    world_.on_evict = nullptr;
  }

  // The same with a restart at some step after each event, and another once all is at rest.
  void ProbeRestarts() {
    world_.on_evict = [this](const action::Evict& evict) {
      if (!evict.taker) return;
      const std::string taker = WorkOf(evict.taker->pod.name);
      if (cleared_for_.contains(taker)) Fail("pods are evicted a second time for " + taker);
      for (const PodRef& victim : evict.pods) asked_[victim.uid] = taker;
    };
    const auto usual = std::exchange(world_.api().on_change, nullptr);
    world_.api().on_change = [&](const std::string& before, const std::string& after) {
      usual(before, after);
      if (!after.empty()) FollowPromises(ReadPod(after));
    };
    for (const auto& [uid, object] : world_.objects()) {
      if (object.pod.grant) granted_.insert(uid);
    }
    for (int event = 0; event < 25; ++event) {
      world_.Draw(3) == 0 ? EndAWorkload() : Submit();
      for (int steps = world_.Draw(120); steps > 0; --steps) world_.Step(/*faults=*/false);
      world_.Restart(world_.Draw(2) * 5s);
      ComeToRest();
      for (const std::string& work : cleared_for_)
        Fail("the room that was cleared went to others than " + work);
      asked_.clear();
      ExpectARestartToStartNobody();
    }
    world_.api().on_change = usual;
    world_.on_evict = nullptr;
  }

 private:
  void Guarantee(const std::string& team) {
    guaranteed_[team] = 1 + world_.Draw(team == "c" ? 4 : 6);
    SetTeam(world_, team,
            fmt::format("guaranteed: {{gpu: {}}}{}{}", guaranteed_[team],
                        team == "b" ? ", limit: {gpu: 10}" : "",
                        has_family_ && team != "c" ? ", parent: lab" : ""));
  }

  // Returns whether it may lower what a budget allows, which orslot hears of a moment later.
  bool Disturb() {
    const int event = world_.Draw(20);
    if (event < 12) Submit();
    if (event == 12) Guarantee(kTeams[world_.Draw(3)]);
    if (event == 13) world_.SetMinAvailable("guest", world_.Draw(3));
    if (event > 13) EndAWorkload();
    return event > 12;
  }

  void Submit() {
    PodTemplate pod =
        Gpus(fmt::format("{}-w{}", kTeams[world_.Draw(4)], ++serial_), 1 << world_.Draw(3));
    pod.priority = world_.Draw(6) == 0 ? 1 : 0;
    if (serial_ % 7 == 0) return SubmitService(pod);
    if (world_.Draw(8) == 0) pod.annotations["orslot.io/preemptible"] = "false";
    world_.Draw(4) == 0 ? SubmitGroup(world_, pod, 2) : world_.Submit(pod);
  }

  void SubmitService(PodTemplate pod) {
    pod.owner = kStatefulSet;
    world_.Submit(pod);
  }

  void EndAWorkload() {
    std::vector<std::string> running;
    for (const auto& [uid, object] : world_.objects()) {
      if (Holds(object.pod)) running.push_back(WorkOf(object.work));
    }
    if (!running.empty()) Cancel(running[world_.Draw(running.size())]);
  }

  void Cancel(const std::string& workload) {
    for (const auto& [name, work] : world_.works()) {
      if (WorkOf(name) == workload) world_.Cancel(name);
    }
  }

  // Evictions must cease, though a workload that has had its victims pauses before the next.
  void ComeToRest() {
    for (int round = 0, evictions = -1; evictions != Evictions(); ++round) {
      if (round > 5) Fail("evictions go on in a loop");
      evictions = Evictions();
      world_.RunFor(6min);
    }
  }

  void FollowPromises(const Pod& pod) {
    const std::string work = WorkOf(pod.ref.name);
    if (pod.deleting && asked_.contains(pod.ref.uid)) {
      cleared_for_.insert(asked_.extract(pod.ref.uid).mapped());
      Time& age = ages_[work];
      age = std::max(age, pod.disruption.waited_since);
    }
    if (!pod.grant || pod.deleting || !granted_.insert(pod.ref.uid).second) return;
    cleared_for_.erase(work);
    if (ages_.contains(work) && pod.disruption.waited_since > ages_[work])
      Fail(work + " has lost its age");
  }

  // All free room is then reserved, or of no use to those that wait.
  void ExpectARestartToStartNobody() {
    const size_t before = granted_.size();
    const int evictions = Evictions();
    world_.Restart();
    world_.RunFor();
    if (granted_.size() != before && Evictions() == evictions)
      Fail("a restart has given room away");
  }

  // If a second Scheduler would start or evict anybody, the snapshot has left out what forbids it.
  void ExpectASnapshotToRestToo() {
    std::optional<Snapshot> snapshot;
    while (!snapshot) snapshot = world_.scheduler().TakeSnapshot();
    if (snapshot->waiting.empty()) return;
    Scheduler second(world_.scheduler().config());
    second.Resume(*snapshot);
    const std::vector<Action> actions = second.RunToRest();
    for (const Action& action : actions) {
      if (std::holds_alternative<action::Ungate>(action) ||
          std::holds_alternative<action::Evict>(action)) {
        Fail("a Scheduler that goes on from a snapshot does not rest:\n" + World::Words(actions));
      }
    }
    Require(second.CheckInvariants());
  }

  std::set<std::string> PartlyRunning() const {
    std::map<std::string, bool> runs;
    std::set<std::string> groups;
    for (const auto& [uid, object] : world_.objects()) {
      const std::string group = WorkOf(object.work);
      if (runs.emplace(group, Holds(object.pod)).first->second != Holds(object.pod)) {
        groups.insert(group);
      }
    }
    return groups;
  }

  // One GPU within a guarantee can always be had, unless a budget or the team's own pods bar it, or
  // one of those that wait ahead of it has reserved.
  void ExpectNotOwed(const World::Object& object) {
    const Pod& pod = object.pod;
    if (!pod.pending || pod.member || pod.requests[kGpu] != kUnit || pod.ref.ns == "guest") return;
    if (Held(pod.ref.ns) >= guaranteed_.at(pod.ref.ns)) return;
    const auto place_of = [](const Pod& it) {
      return std::tuple(-it.priority, !it.endless, it.pending->record->lineage.since);
    };
    const auto may_have_reserved = [&](const auto& it) {
      const Pod& other = it.second.pod;
      return other.pending && &other != &pod && other.ref.ns == pod.ref.ns &&
             GpusOf(other) * other.pending->group.workers <= guaranteed_.at(pod.ref.ns) &&
             place_of(other) <= place_of(pod);
    };
    if (std::ranges::any_of(world_.objects(), may_have_reserved)) return;
    for (const auto& [uid, other] : world_.objects()) {
      const std::string& ns = other.pod.ref.ns;
      const bool all_preemptible = std::ranges::all_of(world_.objects(), [&](const auto& it) {
        return it.second.pod.ref.ns != ns || !Holds(it.second.pod) ||
               it.second.pod.disruption.preemptible;
      });
      if (Holds(other.pod) && ns != "guest" && ns != pod.ref.ns && !has_family_ &&
          Held(ns) > guaranteed_.at(ns) && all_preemptible) {
        Fail(object.work + " waits within its guarantee, while " + ns + " borrows");
      }
    }
  }

  void Judge(const action::Evict& evict) {
    const std::string named = evict.taker ? evict.taker->pod.ToString() : "";
    std::smatch taker;
    if (!std::regex_search(named, taker, std::regex("([a-z]+)/([a-z]+-w[0-9]+)")) ||
        evict.pods[0].message.find(taker[1]) == std::string::npos) {
      Fail("no taker is named: " + evict.pods[0].message);
    }
    int wanted = 0;
    for (const auto& [uid, object] : world_.objects()) {
      if (WorkOf(object.work) == taker[2].str()) wanted += GpusOf(object.pod);
    }
    // A pod that is asked for again was spared the first time, and has held its room since.
    for (const PodRef& victim : evict.pods) asked_.erase(victim.uid);
    const int held_before = Held(taker[1]);
    for (const PodRef& victim : evict.pods) asked_[victim.uid] = taker[2];
    if (evict.pods[0].reason != "Reclaimed") return;
    for (const PodRef& victim : evict.pods) {
      const auto object = world_.objects().find(victim.uid);  // It may just have been deleted.
      if (object != world_.objects().end() && !object->second.pod.disruption.preemptible) {
        Fail(victim.name + " was reclaimed, and is not preemptible");
      }
      if (victim.ns == taker[1].str() || (has_family_ && taker[1] != "c")) continue;
      // One that has reserved may give up as much of what its own team borrows.
      if (Held(taker[1]) + wanted >
          std::max(guaranteed_[taker[1]] + HeldApart(taker[1]), held_before)) {
        Fail(taker[2].str() + " reclaims beyond its team's guarantee");
      }
    }
  }

  static bool Holds(const Pod& pod) { return !pod.node.empty() && !pod.deleting; }
  static int GpusOf(const Pod& pod) { return static_cast<int>(pod.requests[kGpu] / kUnit); }
  // "a-w7" for the work "a-w7-1", and for its pods.
  static std::string WorkOf(const std::string& name) {
    return name.substr(0, name.find('-', name.find('-') + 1));
  }

  int Held(const std::string& team) const {
    int gpus = 0;
    for (const auto& [uid, object] : world_.objects()) {
      if (object.pod.ref.ns == team && Holds(object.pod) && !asked_.contains(uid))
        gpus += GpusOf(object.pod);
    }
    return gpus;
  }
  // What the team has started on nobody's room past its own reservation, and cannot give up.
  int HeldApart(const std::string& team) const {
    int gpus = 0;
    for (const auto& [uid, object] : world_.objects()) {
      const Disruption& pod = object.pod.disruption;
      if (object.pod.ref.ns == team && Holds(object.pod) && pod.overtook != kNever &&
          !pod.preemptible)
        gpus += GpusOf(object.pod);
    }
    return gpus;
  }

  int Evictions() const {
    int evictions = 0;
    for (const auto& [name, work] : world_.works()) evictions += work.evicted;
    return evictions;
  }

  void Require(const std::vector<std::string>& faults) const {
    if (!faults.empty()) Fail(faults[0]);
  }
  [[noreturn]] void Fail(std::string what) const {
    for (const auto& [team, gpus] : guaranteed_) what += fmt::format("\n{} has {}", team, gpus);
    for (const auto& [uid, object] : world_.objects()) {
      const Pod& pod = object.pod;
      what += fmt::format("\n{}: {} GPUs, priority {}{}{}, {}", object.work, GpusOf(pod),
                          pod.priority, pod.grant && !pod.disruption.preemptible ? ", pinned" : "",
                          pod.deleting ? ", leaving" : "",
                          pod.pending ? pod.pending->condition.message : pod.node);
    }
    throw std::logic_error(what + world_.LastWords());
  }

  World world_;
  const bool has_family_;
  std::map<std::string, int> guaranteed_;
  std::map<std::string, std::string> asked_;  // For whom each victim is to go, by its UID.
  std::set<std::string> cleared_for_;  // The workloads that have had a victim, until they start.
  std::map<std::string, Time> ages_;   // Of the workloads that have been evicted.
  std::set<std::string> granted_;      // UIDs.
  int serial_ = 0;
};

TEST(TeamsModel, NobodyIsEvictedInVainPastABudgetBeyondAGuaranteeOrInALoop) {
  ForEachSeed([](uint64_t seed) {
    TeamsRun run(seed);
    run.Probe();
    run.Churn();
    run.Probe();
    Record(run.world());
  });
}

TEST(RestartModel, NoRoomGoesToYoungerWorkNoNeedEvictsTwiceAndNoAgeIsLost) {
  ForEachSeed([](uint64_t seed) {
    TeamsRun run(seed);
    run.ProbeRestarts();
    Record(run.world());
  });
}

}  // namespace
}  // namespace orslot
