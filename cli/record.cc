// `orslot record`. It only lists and watches.

#include <fmt/format.h>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <memory>
#include <mutex>
#include "cli/files.h"
#include "cli/live_cluster.h"
#include "cli/record/recording.h"
#include "extender/kube/reflector.h"
#include "model/text/error.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBetweenSaves = 1min;  // All that a crash can lose.

struct RecordOptions {
  ClusterFlags source;
  std::string cluster = "cluster.json";
  std::string workload = "workload.jsonl";
  std::string duration;
};

void CheckOutputs(const RecordOptions& options) {
  namespace fs = std::filesystem;
  if (fs::weakly_canonical(fs::absolute(options.cluster)) ==
      fs::weakly_canonical(fs::absolute(options.workload))) {
    throw InputError("--cluster and --workload name the same file");
  }
  for (const std::string& path : {options.cluster, options.workload}) {
    if (fs::exists(path) && !(fs::is_regular_file(path) && fs::is_empty(path))) {
      throw InputError(path + " exists, and would be overwritten");
    }
    WriteFile(path + ".part", "");
    fs::remove(path + ".part");
  }
}

// A Reflector would try again for ever.
void CheckAccess(LiveCluster& cluster) {
  for (const std::string kind : {"nodes", "pods"}) {
    const std::string path = "/api/v1/" + kind;
    if (!cluster.Call({.path = path + "?limit=1"}, "list " + kind + " in all namespaces")) {
      throw InputError("no cluster: the server is no Kubernetes API server");
    }
    // No object has this name, so it ends with nothing sent.
    const HttpResponse watched =
        cluster.api().Watch(path + "?watch=true&timeoutSeconds=1&fieldSelector=metadata.name%3D-",
                            {.timeout = 300ms}, [](const std::string& /*event*/) { return false; });
    if (watched.status == 403)
      throw InputError("no permission: you may not watch " + kind + " in all namespaces");
  }
}

// Follows the cluster for as long as it lives. Thread-safe.
class Recorder {
 public:
  Recorder(LiveCluster& cluster, Time began) : recording_(began) {
    cluster.ListIfAllowed("/api/v1/namespaces", [&](Value ns) { recording_.SetNamespace(ns); });
    nodes_.emplace(cluster.api(), Reflector::Options{"/api/v1/nodes"},
                   Reflector::Callbacks{[this] { Locked()->BeginNodeList(); },
                                        [this](Change change, Value node) {
                                          change == Change::kDeleted ? Locked()->RemoveNode(node)
                                                                     : Locked()->SetNode(node);
                                        },
                                        [this] { has_nodes_ = true; }});
    pods_.emplace(cluster.api(), Reflector::Options{"/api/v1/pods"},
                  Reflector::Callbacks{[this] { Locked()->BeginPodList(); },
                                       [this](Change change, Value pod) {
                                         change == Change::kDeleted
                                             ? Locked()->RemovePod(pod, WallClock())
                                             : Locked()->SetPod(pod, WallClock());
                                       },
                                       [this] {
                                         Locked()->EndPodList(WallClock());
                                         has_pods_ = true;
                                       }});
    FollowWaits(cluster, "/apis/batch/v1/jobs", &Suspensions::SetJob, jobs_);
    for (const std::string version : {"v1beta2", "v1beta1"}) {
      if (FollowWaits(cluster, "/apis/kueue.x-k8s.io/" + version + "/workloads",
                      &Suspensions::SetWorkload, workloads_))
        break;
    }
  }

  bool loaded() const { return has_nodes_ && has_pods_ && unlisted_ == 0; }
  bool sees_jobs() const { return jobs_.has_value(); }
  bool full() { return Locked()->full(); }

  Recording::Files Save(const RecordOptions& options) {
    Recording::Files files = Locked()->Write(WallClock());
    ReplaceFile(options.cluster, files.cluster);
    ReplaceFile(options.workload, files.workload);
    return files;
  }

 private:
  struct Access {
    std::unique_lock<std::mutex> lock;
    Recording* recording;
    Recording* operator->() const { return recording; }
  };
  Access Locked() { return {std::unique_lock(mutex_), &recording_}; }

  // Returns false if there is no such kind, or it may not be listed.
  bool FollowWaits(LiveCluster& cluster, const std::string& path,
                   void (Suspensions::*set)(Value, Time), std::optional<Reflector>& reflector) {
    if (!cluster.api().Call({.path = path + "?limit=1"}).ok()) return false;
    ++unlisted_;
    reflector.emplace(cluster.api(), Reflector::Options{path},
                      Reflector::Callbacks{[] {},
                                           [this, set](Change /*change*/, Value object) {
                                             (Locked()->suspensions().*set)(object, WallClock());
                                           },
                                           [this, is_first = true]() mutable {
                                             unlisted_ -= std::exchange(is_first, false) ? 1 : 0;
                                           }});
    return true;
  }

  std::mutex mutex_;
  Recording recording_;
  std::atomic<bool> has_nodes_ = false;
  std::atomic<bool> has_pods_ = false;
  std::atomic<int> unlisted_ = 0;
  std::optional<Reflector> nodes_;
  std::optional<Reflector> pods_;
  std::optional<Reflector> jobs_;
  std::optional<Reflector> workloads_;
};

void Summarize(const Recording::Files& files, const RecordOptions& options) {
  Print(fmt::format("Wrote {} nodes to {}, and {} jobs to {}.\n", files.nodes, options.cluster,
                    files.jobs, options.workload));
  if (files.groups > 0) Print(fmt::format("Groups that start together: {}.\n", files.groups));
  if (files.unfinished > 0)
    Print(fmt::format("Still running, and taken to end now: {}.\n", files.unfinished));
  if (files.unstarted > 0)
    Print(fmt::format("Never started, and left out: {}.\n", files.unstarted));
  if (files.with_claims > 0)
    Warn(fmt::format("the ResourceClaims of {} jobs are left out", files.with_claims));
  Print(files.jobs == 0
            ? "There is nothing to simulate: record while pods run.\n"
            : fmt::format("Next: orslot simulate --cluster {} --workload {} [--profiles FILE]\n",
                          options.cluster, options.workload));
}

int Record(const RecordOptions& options) {
  const Duration length = options.duration.empty() ? kMaxDuration : WithContext("--duration", [&] {
    return ParseDuration(options.duration);
  });
  CheckOutputs(options);
  // Blocked before any thread starts, so that only sigtimedwait sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stop_signals, signal);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  const auto is_stopped = [&] {
    const timespec tick{.tv_nsec = std::chrono::nanoseconds(100ms).count()};
    return sigtimedwait(&stop_signals, nullptr, &tick) > 0;
  };

  LiveCluster cluster(options.source);
  CheckAccess(cluster);
  Recorder recorder(cluster, std::chrono::floor<std::chrono::seconds>(WallClock()));
  while (!recorder.loaded()) {
    if (is_stopped())
      throw InputError("stopped before the cluster had been read; nothing is written");
  }
  const Time end = WallClock() + length;
  fmt::print(stderr, "Recording. Press Ctrl-C to stop.\n");
  if (!recorder.sees_jobs())
    Warn("you may not list Jobs, so the time that they are suspended is left out of their waits");
  for (Time saved; WallClock() < end && !recorder.full() && !is_stopped();) {
    if (WallClock() < saved + kBetweenSaves) continue;
    recorder.Save(options);
    saved = WallClock();
  }
  if (recorder.full()) Warn("the recording has as many pods as a simulation takes");
  Summarize(recorder.Save(options), options);
  return kExitOk;
}

}  // namespace

Command RecordCommand() {
  const auto options = std::make_shared<RecordOptions>();
  return {
      "record", "Watch a cluster, which needs no orslot, and write its nodes and pods for simulate",
      "orslot record --duration 7d",
      options->source.With(
          ClusterFlags::Scope::kCluster,
          {{"--duration", &options->duration, "TIME", "Such as 8h or 7d; by default until Ctrl-C"},
           {"--cluster", &options->cluster, "FILE", "Where the nodes go (cluster.json)"},
           {"--workload", &options->workload, "FILE", "Where the jobs go (workload.jsonl)"}}),
      [options] { return Record(*options); }};
}

}  // namespace orslot
