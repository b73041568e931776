// The work after one pod's end, and at rest, when every waiting request is different.

#include <benchmark/benchmark.h>
#include <algorithm>
#include "tests/bench/deep_queue.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using Plight = DeepQueue::Plight;

constexpr int kEnds = 100;
constexpr Duration kRest = 10min;  // With two sweeps of the safety net.

// Pods end 100 ms apart, and all that the Scheduler does meanwhile counts.
void AfterAnEnd(benchmark::State& state, Plight plight, const std::string& select) {
  DeepQueue queue(plight, select, static_cast<int>(state.range(0)));
  std::vector<double> totals;
  double longest = 0;
  for (auto _ : state) {
    const bool beside_another = totals.size() == kEnds;
    queue.EndOnePod();
    const DeepQueue::Work work = queue.RunFor(100ms, beside_another);
    if (beside_another) {
      longest = std::max(longest, work.longest_ms);
    } else {
      totals.push_back(work.total_ms);
    }
    if (queue.Refill() != 1) return state.SkipWithError("exactly one pod must start");
  }
  std::ranges::sort(totals);
  state.counters["median_ms"] = totals[totals.size() / 2];
  state.counters["p99_ms"] = totals[totals.size() * 99 / 100];
  state.counters["stall_ms"] = longest;
  state.counters["rest_percent"] =
      100 * queue.RunFor(kRest).total_ms / static_cast<double>(kRest.count());
}

void Sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(3000)->Arg(30'000)->Iterations(int64_t{2} * kEnds)->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(AfterAnEnd, preferred, Plight::kRoom, "preferred")->Apply(Sizes);
BENCHMARK_CAPTURE(AfterAnEnd, fastest, Plight::kRoom, "fastest")->Apply(Sizes);
BENCHMARK_CAPTURE(AfterAnEnd, cheapest, Plight::kRoom, "cheapest")->Apply(Sizes);
BENCHMARK_CAPTURE(AfterAnEnd, densest, Plight::kRoom, "densest")->Apply(Sizes);
BENCHMARK_CAPTURE(AfterAnEnd, holding_out, Plight::kPatience, "fastest")->Apply(Sizes);
BENCHMARK_CAPTURE(AfterAnEnd, balance, Plight::kBalance, "preferred")->Apply(Sizes);
BENCHMARK_CAPTURE(AfterAnEnd, yield, Plight::kYield, "preferred")->Apply(Sizes);
BENCHMARK_CAPTURE(AfterAnEnd, guarantee, Plight::kGuarantee, "preferred")->Apply(Sizes);
BENCHMARK_CAPTURE(AfterAnEnd, rank, Plight::kRank, "preferred")->Apply(Sizes);

}  // namespace

}  // namespace orslot
