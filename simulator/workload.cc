#include "simulator/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/pod_reader.h"
#include "model/api/names.h"
#include "model/text/error.h"
#include "model/text/json.h"
#include "model/text/text.h"
#include "simulator/alibaba.h"

namespace orslot {
namespace {

constexpr double kLongestOverrun = 1000;

// So that "Team-a" does not pass for another tenant than "team-a".
std::string ParseNamespace(const std::string& name) {
  if (!IsNamespaceName(name)) {
    throw InputError("expected lower-case letters, digits and \"-\", not " + Quote(name));
  }
  return name;
}

Document PodOf(Value entry) {
  JsonObject annotations;
  if (const Value request = entry["or_slot"]) {
    annotations.Add(annotation::kOrSlot,
                    request.is_list() || request.is_map() ? Json(request).text() : request.str());
  } else if (!entry["requests"] && !entry["annotations"][annotation::kProfile]) {
    entry.Require("or_slot");
  }
  annotations.Add("batch.kubernetes.io/job-completion-index", "0");
  if (entry["annotations"]) {
    for (const Value more : entry["annotations"].ExpectMap()) {
      annotations.Add(more.key(), more.AsString());
    }
  }
  ReadResources(entry["requests"]);  // So that a mistake is named as it was written.
  const JsonObject owner{
      {"apiVersion", "batch/v1"}, {"kind", "Job"}, {"uid", entry["name"]}, {"controller", true}};
  const JsonObject container{{"name", "main"},
                             {"ports", entry["ports"]},
                             {"resources", JsonObject{{"requests", entry["requests"]}}}};
  const Value priority = entry["priority"];
  const JsonObject metadata{{"name", entry["name"]},
                            {"labels", entry["labels"]},
                            {"annotations", annotations},
                            {"ownerReferences", JsonArray{owner}}};
  const JsonObject spec{{"containers", JsonArray{container}},
                        {"priority", priority ? priority.AsInteger(INT32_MIN, INT32_MAX) : 0},
                        {"nodeSelector", entry["nodeSelector"]},
                        {"affinity", entry["affinity"]},
                        {"topologySpreadConstraints", entry["topologySpreadConstraints"]},
                        {"volumes", entry["volumes"]},
                        {"tolerations", entry["tolerations"]}};
  return Document::ParseJson(JsonObject{{"metadata", metadata}, {"spec", spec}}.text());
}

// Every namespace is taken to be managed: a simulation asks what orslot would do.
const ShapeProfile* ProfileFor(Value pod, const std::string& ns, const Cluster& cluster) {
  return cluster.profiles.For(pod, [&] {
    Labels labels = {{std::string(kManagedLabel), "true"}, {"kubernetes.io/metadata.name", ns}};
    const auto known = cluster.namespace_labels.find(ns);
    if (known != cluster.namespace_labels.end())
      labels.insert(known->second.begin(), known->second.end());
    return labels;
  });
}

// A recorded run is taken for one in the profile's first shape, and the others' durations or
// speeds say how much slower they are.
void ScaleToProfile(Job& job) {
  const std::vector<Shape>& shapes = job.request().shapes;
  const auto is_timed = [](const Shape& shape) { return shape.duration > Duration(0); };
  if (!job.run_time) return;
  job.guesses[""] = *job.run_time;
  if (!std::ranges::all_of(shapes, is_timed)) {
    job.run_time = AtSpeed(*job.run_time, 1 / shapes[0].speed);
    return;
  }
  job.run_fraction = Seconds(*std::exchange(job.run_time, {})) / Seconds(*shapes[0].duration);
}

void ReadJobLine(std::string_view text, int line, PodReader& reader, const Cluster& cluster,
                 Workload& workload) {
  const Document document = Document::ParseJson(std::string(text));
  const Value entry = document.root().ExpectFields(
      {"name", "namespace", "arrival", "or_slot", "requests", "labels", "nodeSelector", "affinity",
       "tolerations", "topologySpreadConstraints", "ports", "volumes", "runFraction", "runTime",
       "priority", "annotations", "waited"});
  const std::string name = entry.Require("name").AsString();
  if (name.empty()) entry["name"].Fail("is empty");
  const std::string ns = entry["namespace"] ? entry["namespace"].As(ParseNamespace) : "default";

  const Document pod = PodOf(entry);
  const ShapeProfile* const profile = ProfileFor(pod.root(), ns, cluster);
  Job job{profile != nullptr ? reader.ReadNew(WithProfile(pod.root(), *profile).root(), ns)
                             : reader.ReadNew(pod.root(), ns),
          line};
  if (profile != nullptr && !entry["annotations"][annotation::kProfile])
    job.plain = std::make_shared<Pod>(reader.ReadNew(pod.root(), ns));
  if (job.pod.pending->group.sizing == GroupSpec::Sizing::kDeclared) {
    throw InputError("a job has no PodGroup or parallelism here: give orslot.io/workers a number");
  }
  if (entry["arrival"]) job.arrival = entry["arrival"].As(ParseDuration);
  if (entry["runTime"]) job.run_time = entry["runTime"].As(ParseDuration);
  if (const Value fraction = entry["runFraction"]) {
    if (job.run_time) fraction.Fail("give runFraction or runTime, not both");
    job.run_fraction = fraction.AsNumber(0, kLongestOverrun);
  }

  if (const Value waited = entry["waited"]) {
    if (!job.run_time) waited.Fail("needs a runTime");
    job.waited = waited.As(ParseDuration);
    job.ran = *job.run_time;
  }
  if (job.plain) ScaleToProfile(job);
  // Workers that name their group have a line each; otherwise the line stands for all of them.
  const int pods = entry["annotations"][annotation::kGroup] ? 1 : job.pod.pending->group.workers;
  if (workload.size() + pods > kMaxJobs) {
    throw InputError(fmt::format("more than {} jobs", kMaxJobs));
  }
  for (int worker = 0; worker < pods; ++worker) {
    if (pods > 1) job.pod.ref.name = fmt::format("{}-{}", name, worker);
    workload.push_back(job);
  }
}

// Calls `visit` with each line that is neither blank nor a comment, until it returns false.
template <typename Visit>
void VisitLines(std::string_view text, Visit visit) {
  for (int line = 1; !text.empty(); ++line) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    const std::string_view entry = Trim(text.substr(0, end));
    const bool counts = !entry.empty() && !entry.starts_with('#') && !entry.starts_with("//");
    if (counts && !visit(entry, line)) return;
    text.remove_prefix(end);
  }
}

bool IsJsonLines(std::string_view text) {
  bool is_json = true;
  VisitLines(text, [&](std::string_view first, int /*line*/) {
    is_json = first.starts_with('{') || first.starts_with('[');
    return false;
  });
  return is_json;
}

// Before any is read, which for so many would take gigabytes.
void CheckLength(std::string_view text, size_t headers) {
  size_t lines = 0;
  VisitLines(text, [&](std::string_view /*entry*/, int line) {
    if (++lines <= kMaxJobs + headers) return true;
    throw InputError(fmt::format("line {}: more than {} jobs", line, kMaxJobs));
  });
}

Workload ReadJsonLines(std::string_view text, const SchedulerConfig& config,
                       const Cluster& cluster) {
  Workload workload;
  PodReader reader(PodOptionsOf(config));
  VisitLines(text, [&](std::string_view entry, int line) {
    WithContext(fmt::format("line {}", line), [&] {
      if (!entry.starts_with('{') || entry == "{") {
        throw InputError("expected one JSON object a line, as `jq -c` writes them");
      }
      ReadJobLine(entry, line, reader, cluster, workload);
    });
    return true;
  });
  return workload;
}

}  // namespace

std::optional<Duration> Job::RunTime(const std::string& shape, std::optional<Duration> declared,
                                     double speed) const {
  if (plain && !guesses.empty() && shape == plain->requirements->request->shapes[0].label)
    return guesses.at("");
  if (run_time) return AtSpeed(*run_time, speed);
  if (!declared && guesses.empty()) return std::nullopt;
  if (!declared) return guesses.at(guesses.contains(shape) ? shape : "");
  const Duration scaled(std::llround(static_cast<double>(declared->count()) * run_fraction));
  return std::min(scaled, kMaxDuration);
}

Duration Job::ShortestRunTime() const {
  Duration shortest = kMaxDuration;
  for (const Shape& shape : request().shapes) {
    shortest = std::min(shortest,
                        RunTime(shape.label, shape.duration, shape.speed).value_or(kMaxDuration));
  }
  return std::max<Duration>(shortest, std::chrono::seconds(1));
}

Workload ParseWorkload(std::string_view bytes, const SchedulerConfig& config,
                       const Cluster& cluster) {
  const std::string text = ToUtf8(bytes);
  const bool is_json = IsJsonLines(text);
  CheckLength(text, is_json ? 0 : 1);
  Workload workload =
      is_json ? ReadJsonLines(text, config, cluster) : ReadAlibabaPods(text, config);
  if (workload.empty()) throw InputError("it has no job");

  std::set<std::string> names;
  for (const Job& job : workload) {
    if (names.insert(job.pod.ref.ToString()).second) continue;
    throw InputError(fmt::format("line {}: {} is given twice", job.line, Quote(job.pod.ref.name)));
  }
  std::ranges::stable_sort(workload, {}, &Job::arrival);
  return workload;
}

Cluster ParseSimulatedCluster(std::string_view bytes, const SchedulerConfig& config) {
  const std::string text = ToUtf8(bytes);
  return IsAlibabaNodeList(text) ? ReadAlibabaNodes(text, config)
                                 : ParseCluster(text, config.gpu_resource);
}

void RequireRunTimes(const Workload& workload) {
  for (const Job& job : workload) {
    for (const Shape& shape : job.request().shapes) {
      if (job.RunTime(shape.label, shape.duration, shape.speed)) continue;
      throw InputError(fmt::format(
          "line {}: nothing says how long {} runs in shape {}: it needs a duration, a runTime or a "
          "deletion_time. Only the packing test (--inflate) needs none",
          job.line, Quote(job.pod.ref.name), Quote(shape.label)));
    }
  }
}

Pod Rewritten(Pod pod, std::string_view name, const std::function<void(Request&)>& change) {
  auto request = std::make_shared<Request>(*pod.requirements->request);
  change(*request);
  Finish(*request);

  auto requirements = std::make_shared<PodRequirements>(*pod.requirements);
  requirements->source += fmt::format("\n{}", name);
  requirements->request = std::move(request);
  pod.requirements = std::move(requirements);
  return pod;
}

}  // namespace orslot
