// Teams whose own sweeps, services, bare pods and large groups compete, beside guests who never
// run out of work. Judged by the API server's objects alone.

#include "tests/unit/cluster/seeds.h"
#include "tests/unit/cluster/teams.h"

namespace orslot {

namespace {

constexpr Duration kTick = 10s;
constexpr Duration kStarvationAfter = 30s;
constexpr Duration kLongestRun = 2min;
// It starves and reserves, and the younger work that had started by then ends. The node that it
// reserves may be changed once.
constexpr Duration kBound = kStarvationAfter + 2 * kLongestRun + 2 * kTick;
const std::map<std::string, int> kGuaranteed = {{"a", 8}, {"b", 4}};

class BusyTeams {
 public:
  explicit BusyTeams(uint64_t seed)
      : world_({.starvation_after = kStarvationAfter, .save_balances = false}, seed),
        restarts_(seed % 3 == 0) {
    for (int i = 0; i < 3 + static_cast<int>(seed % 2); ++i)
      world_.SetNode(NodeWith("n" + std::to_string(i), 8, 4));
    for (const auto& [team, gpus] : kGuaranteed)
      SetTeam(world_, team, fmt::format("guaranteed: {{gpu: {}}}", gpus));
    world_.grace_period = seed % 4 < 2 ? 0s : 3s;
  }

  // Returns how many workloads of several GPUs have had to wait for their room, and have started.
  int Run() {
    for (int tick = 0; tick < 70; ++tick) {
      EndWhatIsDue();
      for (const char* team : {"a", "b", "guest"}) Feed(team);
      RollOut();
      if (restarts_ && world_.Draw(10) == 0) world_.Restart();
      world_.RunFor(kTick);
      for (const std::string& fault : world_.scheduler().CheckInvariants()) Fail(fault);
      for (const std::string& fault : world_.offences()) Fail(fault);
      for (const auto& [team, gpus] : kGuaranteed) Watch(team, gpus);
    }
    // With no more arrivals and no more ends, evictions must cease.
    world_.RunFor(10min);
    const int evictions = Evictions();
    world_.RunFor(10min);
    if (Evictions() != evictions) Fail("evictions go on in a loop");
    return served_;
  }

 private:
  struct Entry {
    std::string team;
    std::vector<std::string> works;
    int gpus = 0;
    Duration run{0};  // 0 for a service.
    Time room_since = kNever;
    int evicted = 0;
  };

  int Submit(const std::string& team, int gpus, int workers, PodTemplate::Owner owner) {
    PodTemplate pod = Gpus(fmt::format("{}-w{}", team, ++serial_), gpus);
    pod.owner = owner;
    Entry& entry = entries_[serial_] = {team, {}, gpus * workers};
    if (owner != kStatefulSet) entry.run = kTick * (1 + world_.Draw(kLongestRun / kTick));
    for (int i = 0; i < workers; ++i)
      entry.works.push_back(workers > 1 ? fmt::format("{}-{}", pod.name, i) : pod.name);
    workers > 1 ? SubmitGroup(world_, pod, workers) : world_.Submit(pod);
    world_.RunFor(10ms);  // So that ages differ.
    return serial_;
  }

  // The sweep always has two jobs waiting.
  void Feed(const std::string& team) {
    const auto waits = [&](const auto& it) {
      return it.second.team == team && it.second.gpus == 1 && !Runs(it.second);
    };
    for (auto waiting = std::ranges::count_if(entries_, waits); waiting < 2; ++waiting)
      Submit(team, 1, 1, kJob);
    if (team == "guest") return;
    const int event = world_.Draw(40);
    if (event == 0) Submit(team, 4, 1, kJob);
    if (event == 1) Submit(team, 2, team == "a" ? 3 : 2, kJob);
    if (event == 2) Submit(team, 4, team == "a" ? 2 : 1, kJob);
    if (event == 3 || event == 4) Submit(team, event - 2, 1, kBare);
  }

  // The old replica goes once the new one runs, which may be on the node that was being drained.
  void RollOut() {
    if (replicas_.size() == 2 && Runs(entries_.at(replicas_.back()))) {
      Remove(replicas_.front());
      replicas_.pop_front();
      for (auto& [serial, entry] : entries_) {
        if (entry.team == "a" && entry.room_since != kNever) entry.room_since = world_.now();
      }
    }
    if (replicas_.size() < 2 && world_.Draw(25) == 0)
      replicas_.push_back(Submit("a", 1, 1, kStatefulSet));
  }

  void EndWhatIsDue() {
    for (const auto& [serial, entry] : std::map(entries_)) {
      if (entry.run == Duration(0) || !Runs(entry)) continue;
      if (world_.PodOf(entry.works[0]).grant->at + entry.run <= world_.now() + kTick)
        Remove(serial);
    }
    world_.RunFor();
  }

  void Remove(int serial) {
    for (const std::string& work : entries_.at(serial).works) world_.Cancel(work);
    entries_.erase(serial);
  }

  // Older work has left a workload room once none of it waits, and the guarantee holds the workload
  // beside all of it and the services.
  void Watch(const std::string& team, int guaranteed) {
    int ahead = 0;
    bool older_waits = false;
    for (const int replica : replicas_) ahead += entries_.at(replica).team == team ? 1 : 0;
    for (auto& [serial, entry] : entries_) {
      if (entry.team != team || entry.run == Duration(0)) continue;
      ahead += entry.gpus;
      const bool waits = !Runs(entry);
      served_ += !waits && entry.gpus > 1 && entry.room_since != kNever ? 1 : 0;
      const int evicted = world_.works().at(entry.works[0]).evicted;
      if (std::exchange(entry.evicted, evicted) != evicted)
        entry.room_since = kNever;  // It has started between two ticks.
      entry.room_since = waits && !older_waits && ahead <= guaranteed
                             ? std::min(entry.room_since, world_.now())
                             : kNever;
      if (entry.room_since < world_.now() - kBound) Fail(entry.works[0] + " waits past the bound");
      older_waits |= waits;
    }
  }

  bool Runs(const Entry& entry) const {
    return std::ranges::all_of(entry.works, [&](const std::string& work) {
      return !world_.works().at(work).uid.empty() && world_.PodOf(work).grant &&
             !world_.PodOf(work).deleting;
    });
  }

  int Evictions() const {
    int evictions = 0;
    for (const auto& [name, work] : world_.works()) evictions += work.evicted;
    return evictions;
  }

  [[noreturn]] void Fail(std::string what) const {
    for (const auto& [uid, object] : world_.objects()) {
      const Pod& pod = object.pod;
      what += fmt::format("\n{}: {} GPUs{}, {}", object.work, pod.requests[kGpu] / kUnit,
                          pod.endless ? ", service" : "",
                          pod.pending ? pod.pending->condition.message : pod.node);
    }
    throw std::logic_error(what + world_.LastWords());
  }

  World world_;
  const bool restarts_;
  std::map<int, Entry> entries_;  // By age.
  std::deque<int> replicas_;
  int serial_ = 0;
  int served_ = 0;
};

TEST(StarvationModel, AWorkloadStartsSoonAfterItsTeamsOlderWorkHasLeftItRoom) {
  int served = 0;
  ForEachSeed([&](uint64_t seed) { served += BusyTeams(seed).Run(); });
  EXPECT_GT(served, 0);
}

TEST(BusyTeams, AHomeNodeThatIsHeldByOvertakersIsClearedOfStrays) {
  for (const uint64_t seed : {207, 522}) EXPECT_NO_THROW(BusyTeams(seed).Run()) << seed;
}

}  // namespace

}  // namespace orslot
