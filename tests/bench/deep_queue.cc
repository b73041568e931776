#include "tests/bench/deep_queue.h"

#include <fmt/format.h>
#include <random>
#include "model/text/json.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using Plight = DeepQueue::Plight;

constexpr int kNodes = 5000;
constexpr int kGpusPerNode = 8;
constexpr int kTeams = 10;
constexpr Amount kMi = Amount{1} << 20;
constexpr const char* kGpu = "nvidia.com/gpu";

std::string TeamOf(int index) { return fmt::format("team-{}", index % kTeams); }

SchedulerConfig ConfigWithPrices() {
  SchedulerConfig config;
  config.prices = {{{{{config.gpu_model_label, "a100"}}, {{kGpu, 1'000'000 * kCreditAnHour}}},
                    {{}, {{kGpu, kCreditAnHour}}}}};
  return config;
}

}  // namespace

DeepQueue::DeepQueue(Plight plight, std::string select, int waiting)
    : plight_(plight),
      select_(std::move(select)),
      scheduler_(plight == Plight::kBalance ? ConfigWithPrices() : SchedulerConfig()) {
  scheduler_.SetTime(ParseTime("2030-01-01T00:00:00Z"));
  AddTeams();
  AddNodes();
  for (int i = 0; i < waiting; ++i) AddOne();
  bystander_ = Read(R"({metadata: {annotations: {or_slot: '[{label: small, resources: {cpu: 1}}]'}},
                        spec: {containers: [{name: main}]}})",
                    "bystander");
  scheduler_.Start();
  RunFor(1s);
}

Pod DeepQueue::Read(const std::string& manifest, const std::string& ns) {
  return reader_.ReadNew(Document::Parse(manifest).root(), ns);
}

void DeepQueue::AddWaiting(Pod pod) {
  pod.ref.name = pod.ref.uid = fmt::format("waiting-{}", arrivals_++);
  Pending pending = *pod.pending;
  pending.gated = true;
  pending.record = {
      pod.ref.uid, {pod.requirements->request->listed[0].counts}, {scheduler_.now() - 1h}};
  pod.pending = std::make_shared<Pending>(std::move(pending));
  scheduler_.SetPod(pod);
}

void DeepQueue::EndOnePod() {
  scheduler_.RemovePod(running_.front());
  running_.pop_front();
}

DeepQueue::Work DeepQueue::RunFor(Duration time, bool beside_another) {
  Work work;
  const Time end = scheduler_.now() + time;
  for (Time next = scheduler_.now(); next < end; next = scheduler_.next_run()) {
    std::vector<Action> actions;
    const double took = Timed([&] {
      scheduler_.SetTime(next);
      actions = scheduler_.Run();
      if (beside_another) scheduler_.Admit(bystander_, {"bystander", /*dry_run=*/true});
    });
    work = {work.total_ms + took, std::max(work.longest_ms, took)};
    for (const Action& action : actions) {
      if (const auto* ungate = std::get_if<action::Ungate>(&action)) let_out_.push_back(*ungate);
    }
  }
  scheduler_.SetTime(end);
  return work;
}

int DeepQueue::Refill() {
  const std::vector<action::Ungate> let_out = std::exchange(let_out_, {});
  for (const action::Ungate& ungate : let_out) {
    const std::string& uid = running_.emplace_back(ungate.pod.uid);
    scheduler_.Changed(uid, ungate.id, Outcome::kDone);
    scheduler_.Bind(uid, scheduler_.TicketOf(uid)->node);
    scheduler_.Bound(uid, Outcome::kDone);
    AddOne();
  }
  return static_cast<int>(let_out.size());
}

void DeepQueue::AddNodes() {
  std::mt19937 random(1);
  const auto is_dear = [](int node) { return node % 2 == 0; };
  for (int i = 0; i < kNodes; ++i) {
    const std::string name = fmt::format("n{}", i);
    scheduler_.SetNode(
        {.name = name,
         .labels = {{scheduler_.config().gpu_model_label, is_dear(i) ? "a100" : "t4"},
                    {"kubernetes.io/hostname", name},
                    {"orslot.io/rack", fmt::format("rack-{}", i / 40)}},
         .allocatable = {{"cpu", 64 * kUnit},
                         {"memory", 262'144 * kMi},
                         {kGpu, kGpusPerNode * kUnit},
                         {"pods", 110 * kUnit}}});
    if (plight_ != Plight::kRank) continue;
    scheduler_.SetPod({.ref = {"others", name, name},
                       .node = name,
                       .priority = -1,
                       .requests = {{"pods", kUnit}}});
  }
  for (int i = 0; i < kNodes * kGpusPerNode; ++i) {
    const int node = i % kNodes;
    if (is_dear(node) && plight_ == Plight::kBalance) continue;
    const std::string& uid = running_.emplace_back(fmt::format("running-{}", i));
    const Amount memory = static_cast<Amount>(1 + random() % 1024) * kMi;
    scheduler_.SetPod(
        {.ref = {plight_ == Plight::kGuarantee ? TeamOf(i) : "others", uid, uid},
         .node = fmt::format("n{}", node),
         .requests = {{"cpu", kUnit}, {"memory", memory}, {kGpu, kUnit}, {"pods", kUnit}},
         .created = scheduler_.now(),
         .started = scheduler_.now(),
         .duration = 1h + std::chrono::seconds(i)});
  }
}

void DeepQueue::AddTeams() {
  for (int i = 0; i < kTeams; ++i) {
    AllocationSpec spec;
    if (plight_ == Plight::kBalance) {
      spec.initial = 10'000 * kCredit;
      spec.rate = 100 * kCreditAnHour;
    } else if (plight_ == Plight::kYield) {
      spec.when_empty = WhenEmpty::kYield;
    } else if (plight_ == Plight::kGuarantee) {
      spec.has_credits = false;
      spec.team_quota.guaranteed = {{{}, {{kGpu, kUnit * kNodes * kGpusPerNode / kTeams}}}};
    } else {
      return;
    }
    scheduler_.SetAllocation({.name = TeamOf(i), .uid = TeamOf(i), .spec = spec});
  }
}

// It can take either GPU in place.
void DeepQueue::AddOne() {
  const int seconds = 3600 + arrivals_;
  const std::string gpu =
      fmt::format(R"({{"cpu": 1, "memory": "{}Mi", "gpu": 1}})", 100 + arrivals_ % 997);
  const auto shape = [&](const std::string& model) {
    return fmt::format(
        R"({{"label": "{0}", "resources": {1}, "duration": "{2}s", "nodeSelector": {{"{3}": "{0}"}}}})",
        model, gpu, seconds, scheduler_.config().gpu_model_label);
  };
  const std::string shapes =
      plight_ != Plight::kPatience
          ? shape("a100") + ", " + shape("t4")
          : fmt::format(R"({{"label": "gpu", "resources": {}, "duration": "{}s"}},
                       {{"label": "cpu", "resources": {{"cpu": 2}}, "duration": "{}s"}})",
                        gpu, seconds, 100 * seconds);
  const std::string request = fmt::format(R"({{"select": "{}", "slots": [{}]}})", select_, shapes);
  const JsonObject owner{{"apiVersion", "batch/v1"},
                         {"kind", "Job"},
                         {"uid", std::to_string(arrivals_)},
                         {"controller", true}};
  const JsonObject metadata{{"annotations", JsonObject{{"or_slot", request}}},
                            {"ownerReferences", JsonArray{owner}}};
  const JsonObject spec{{"containers", JsonArray{JsonObject{{"name", "main"}}}}};
  AddWaiting(Read(JsonObject{{"metadata", metadata}, {"spec", spec}}.text(), TeamOf(arrivals_)));
}

}  // namespace orslot
