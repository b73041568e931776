#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include <algorithm>
#include "cli/commands.h"
#include "cli/files.h"
#include "model/text/error.h"
#include "simulator/results.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr double kNotGiven = -HUGE_VAL;
constexpr int kMostSeeds = 1000;

struct SimulateOptions {
  std::string cluster;
  std::string workload;
  std::string config;
  std::string profiles;
  std::string allocations;
  std::string start;
  std::string select;
  std::string set;
  std::vector<std::string> compare;
  double inflate = kNotGiven;
  bool forecast = false;
  int seed = 1;
  int seeds = 1;
  std::string log;
  std::string report;
  std::string output = "text";

  bool packs() const { return inflate != kNotGiven; }
};

// On standard error, once a run has proved long: in place on a terminal, else a line now and then.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_ && terminal_) std::fputs("\r\033[K", stderr);
  }

  void Show(double done) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return;
    next_ = now + (terminal_ ? 200ms : 10s);
    shown_ = true;
    fmt::print(stderr, "orslot: simulating, {:.0f}% done{}", 100 * done, terminal_ ? '\r' : '\n');
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) == 1;
  bool shown_ = false;
  std::chrono::steady_clock::time_point next_ = std::chrono::steady_clock::now() + 2s;
};

// Before the run, which may be long.
void CheckOutputs(const SimulateOptions& options) {
  for (const std::string& output : {options.log, options.report}) {
    for (const std::string& input : {options.cluster, options.workload, options.config,
                                     options.profiles, options.allocations}) {
      std::error_code absent;
      if (std::filesystem::equivalent(output, input, absent)) {
        throw InputError(output + " is an input, and would be overwritten");
      }
    }
    WriteFile(output, "", "ae");
  }
}

void CheckFlags(const SimulateOptions& options) {
  if (options.cluster == "-" && options.workload == "-") {
    throw InputError("--cluster and --workload cannot both be standard input");
  }
  if (!options.log.empty() && options.log == options.report) {
    throw InputError("--log and --report name the same file");
  }
  if (options.seed < 0) throw InputError("--seed must not be negative");
  if (options.seeds < 1 || options.seeds > kMostSeeds) {
    throw InputError(fmt::format("--seeds must be from 1 to {}", kMostSeeds));
  }
  if (!options.packs()) {
    if (options.seeds > 1)
      throw InputError("--seeds needs --inflate: a replay has no chance in it");
  } else if (std::isnan(options.inflate) || options.inflate < 0.01 || options.inflate > 10) {
    throw InputError("--inflate must be from 0.01 to 10; 1.3 asks for 130% of the GPUs");
  } else if (!options.log.empty()) {
    throw InputError("--log does not go with --inflate: no pod ends in the packing test");
  }
}

std::vector<Setting> SettingsOf(const SimulateOptions& options) {
  const auto load = [](const std::string& path) { return LoadConfig(path).scheduler; };
  Setting base{.config = load(options.config), .forecasts = options.forecast};
  std::string changes = options.select.empty() ? "" : "select=" + options.select;
  if (!options.set.empty()) changes += (changes.empty() ? "" : ",") + options.set;
  if (!changes.empty()) base = Changed(base, changes, load);

  std::vector<Setting> settings = {base};
  for (const std::string& other : options.compare) {
    settings.push_back(WithContext("--compare", [&] { return Changed(base, other, load); }));
  }
  return settings;
}

template <typename Run>
auto RunEach(const std::vector<Setting>& settings, Run run) {
  std::vector<std::invoke_result_t<Run, Setting, Progress>> results;
  ProgressLine line;
  for (const Setting& setting : settings) {
    results.push_back(run(setting, [&](double done) {
      line.Show((static_cast<double>(results.size()) + done) /
                static_cast<double>(settings.size()));
    }));
  }
  return results;
}

template <typename Result>
void Present(std::vector<Result> results, std::string subject, const SimulateOptions& options,
             std::optional<Result> recorded = {}) {
  JsonArray runs;
  for (const Result& result : results) runs.Add(JsonOf(result));
  JsonObject json{{"runs", runs}};
  if (recorded) json.Add("asRecorded", JsonOf(results.emplace_back(std::move(*recorded))));
  Report report = ReportOf(results);
  report.subject = std::move(subject);
  fmt::print("{}", options.output == "json" ? json.text() + '\n' : ToText(report));
  WriteFile(options.report, ToHtml(report));
}

int Simulate(const SimulateOptions& options) {
  CheckFlags(options);
  std::vector<Setting> settings = SettingsOf(options);
  const auto read = [&](const std::string& path, auto parse) {
    const std::string bytes = ReadFile(path);
    return WithContext(NameOfFile(path), [&] { return parse(bytes, settings[0].config); });
  };
  Cluster cluster = read(options.cluster, ParseSimulatedCluster);
  if (!options.start.empty())
    cluster.start = WithContext("--start", [&] { return ParseTime(options.start); });
  if (!options.profiles.empty()) {
    read(options.profiles, [&](std::string_view bytes, const SchedulerConfig& config) {
      AddProfiles(bytes, config.gpu_resource, cluster);
    });
  }
  if (!options.allocations.empty()) {
    read(options.allocations, [&](std::string_view bytes, const SchedulerConfig& config) {
      AddAllocations(bytes, config.gpu_resource, cluster);
    });
  }
  WarnOfIgnoredSettings(cluster);
  const Workload workload =
      read(options.workload, [&](std::string_view bytes, const SchedulerConfig& config) {
        return ParseWorkload(bytes, config, cluster);
      });
  if (settings.size() == 1 && settings[0].profiles &&
      std::ranges::any_of(workload, [](const Job& job) { return job.plain != nullptr; })) {
    settings.push_back(Changed(settings[0], "profiles=off", nullptr));
  }
  if (!options.packs())
    WithContext(NameOfFile(options.workload), [&] { RequireRunTimes(workload); });
  CheckOutputs(options);

  const std::string subject =
      fmt::format("Jobs: {}. Nodes: {}.", workload.size(), cluster.nodes.size());
  if (options.packs()) {
    if (!std::ranges::all_of(settings, &Setting::sharing))
      throw InputError("sharing=off does not go with --inflate: the packing test has no teams");
    const PackingPlan plan{options.inflate, static_cast<uint64_t>(options.seed), options.seeds};
    const auto packings = RunEach(settings, [&](const Setting& setting, const Progress& progress) {
      return RunPacking(cluster, workload, setting, plan, progress);
    });
    const std::string seeds = plan.seeds == 1
                                  ? fmt::format("seed {}", plan.first_seed)
                                  : fmt::format("mean of seeds {} to {}", plan.first_seed,
                                                plan.first_seed + plan.seeds - 1);
    Present(packings, fmt::format("{} Packing test, {}.", subject, seeds), options);
  } else {
    auto replays = RunEach(settings, [&](const Setting& setting, const Progress& progress) {
      return RunReplay(cluster, workload, setting, progress);
    });
    CompareSharing(replays);
    const std::string log = options.log.empty() ? "" : LogOf(replays[0]);
    Present(std::move(replays), subject, options,
            AsRecorded(cluster, workload, settings[0].config));
    WriteFile(options.log, log);
  }
  return kExitOk;
}

}  // namespace

Command SimulateCommand() {
  const auto options = std::make_shared<SimulateOptions>();
  return {
      "simulate",
      "Run a workload through the scheduler on simulated time",
      "orslot simulate --cluster nodes.json --workload jobs.jsonl --select fastest \\\n"
      "    --compare order=strict,shapes=first --report report.html",
      {{"--cluster", &options->cluster, "FILE", "A cluster dump, or Alibaba's node list", true},
       {"--workload", &options->workload, "FILE", "Jobs as JSON lines, or Alibaba's pod list",
        true},
       {"--config", &options->config, "FILE", "The configuration file"},
       {"--profiles", &options->profiles, "FILE",
        "ShapeProfiles, besides those in the cluster file"},
       {"--allocations", &options->allocations, "FILE",
        "Allocations, besides those in the cluster file or in their place"},
       {"--start", &options->start, "TIME",
        "When the simulation begins; by default, at the dump's latest timestamp"},
       {"--forecast", &options->forecast, "",
        "Measure the expected start that each job would be told as it arrives"},
       {"--select", &options->select, "POLICY", "Give every job this select"},
       {"--set", &options->set, "KEY=VALUE,...",
        "Change the run: select=POLICY, placement=POLICY, order=greedy|strict, "
        "shapes=all|first|same-count, profiles=on|off, sharing=on|off, guard=on|off, config=FILE"},
       {"--compare", &options->compare, "KEY=VALUE,...",
        "Run again with these further changes, and show it alongside; may be repeated"},
       {"--inflate", &options->inflate, "SHARE",
        "Run the packing test until pods have asked for this share of the GPUs, such as 1.3"},
       {"--seed", &options->seed, "N", "The packing test's first seed (default 1)"},
       {"--seeds", &options->seeds, "N", "Take the mean of this many seeds (default 1)"},
       {"--log", &options->log, "FILE", "Write a JSON line for each job of the first run"},
       {"--report", &options->report, "FILE", "Write an HTML page with charts"},
       {"-o,--output",
        &options->output,
        "FORMAT",
        "How to print the results",
        false,
        {"text", "json"}}},
      [options] { return Simulate(*options); }};
}

}  // namespace orslot
