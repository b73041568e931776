// `orslot match`: what the Scheduler would give a request on a cluster file.

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "cli/cluster_source.h"
#include "cli/commands.h"
#include "cli/files.h"
#include "cli/match/report.h"
#include "cli/match/request_file.h"
#include "cli/match/trial.h"
#include "model/api/names.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr int kMaxRepeat = 1'000'000;

struct MatchOptions {
  ClusterSource cluster;
  std::string config;
  int repeat = 1;
  std::string output = "text";
  std::string request;
};

struct RequestText {
  std::string name;  // For errors.
  std::string text;
};

RequestText ReadRequest(const std::string& argument) {
  std::error_code too_long_for_a_path;
  const bool is_text = argument.find_first_of("[{\n") != std::string::npos &&
                       !std::filesystem::exists(argument, too_long_for_a_path);
  return {is_text || argument == "-" ? "the request" : argument,
          is_text ? argument : ReadFile(argument)};
}

bool WantsColour() {
  return isatty(STDOUT_FILENO) != 0 && Environment("NO_COLOR").empty() &&
         Environment("TERM") != "dumb";
}

int RunMatch(const MatchOptions& options) {
  if (options.repeat < 1 || options.repeat > kMaxRepeat) {
    throw InputError(fmt::format("--repeat must be from 1 to {}", kMaxRepeat));
  }
  if (options.cluster.file == "-" && options.request == "-") {
    throw InputError("the cluster and the request cannot both come from standard input");
  }
  const std::string ns = options.cluster.live.ns.empty() ? "default" : options.cluster.live.ns;
  if (!IsNamespaceName(ns))
    throw InputError("--namespace: " + Quote(ns) + " is not a namespace's name");
  const Config config = LoadConfig(options.config);
  const RequestText request = ReadRequest(options.request);
  const Cluster cluster = options.cluster.Load(config, ClusterSource::Needs::kEverything);
  const Pod pod = WithContext(request.name, [&] {
    return ParseRequestFile(request.text, PodOptionsOf(config.scheduler), cluster, ns);
  });
  if (!pod.pending->claims.empty()) {
    fmt::print(stderr, "orslot: the pod's own resourceClaims are left out of this trial\n");
  }
  Scheduler scheduler(config.scheduler);
  scheduler.SetTime(WallClock());
  Load(cluster, scheduler);

  const Trial trial = TryPod(scheduler, pod, options.repeat);
  fmt::print("{}",
             options.output == "json" ? TrialAsJson(trial) : TrialAsText(trial, WantsColour()));
  return trial.matches.empty() ? kExitNo : kExitOk;
}

}  // namespace

Command MatchCommand() {
  const auto options = std::make_shared<MatchOptions>();
  return {
      "match", "Show where a request would run, or why it would not",
      "orslot match job.yaml -n vision",
      options->cluster.live.With(
          ClusterFlags::Scope::kCluster,
          {{"--cluster", &options->cluster.file, "FILE",
            "In place of the live cluster, its objects as kubectl prints them; - for standard "
            "input"},
           {"-n,--namespace", &options->cluster.live.ns, "NAME",
            "For a request that names none (default)"},
           {"--config", &options->config, "FILE", "The configuration file"},
           {"--repeat", &options->repeat, "N", "Place the request up to N times (default 1)"},
           {"-o,--output",
            &options->output,
            "FORMAT",
            "The output's format",
            false,
            {"text", "json"}},
           {"REQUEST", &options->request, "",
            "A file with a pod, a workload or an or_slot value; or such a value itself", true}}),
      [options] { return RunMatch(*options); }};
}

}  // namespace orslot
