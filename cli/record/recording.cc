#include "cli/record/recording.h"

#include <fmt/format.h>
#include <algorithm>
#include <set>
#include "codec/annotations.h"
#include "codec/fields.h"
#include "codec/groups.h"
#include "codec/owners.h"
#include "codec/top_owner.h"
#include "simulator/workload.h"

namespace orslot {
namespace {

// Those of these members that it has.
JsonObject Only(Value object, std::initializer_list<std::string_view> keys) {
  JsonObject kept;
  for (const std::string_view key : keys) {
    if (object[key]) kept.Add(key, object[key]);
  }
  return kept;
}

JsonObject RequestsOf(const Pod& pod) {
  Resources requests = pod.requests;
  requests.Erase(kPods);
  return ToJson(requests);
}

JsonObject JobOf(Value object, const Pod& pod) {
  const Value spec = object["spec"];
  JsonObject job = Only(spec, {"nodeSelector", "tolerations"});
  job.Add("namespace", pod.ref.ns).Add("requests", RequestsOf(pod)).Add("priority", pod.priority);
  JsonObject labels;
  for (const Value label : object["metadata"]["labels"]) {
    // It would make a member of a PodGroup that is not recorded.
    if (label.key() != "scheduling.x-k8s.io/pod-group") labels.Add(label.key(), label);
  }
  if (!labels.empty()) job.Add("labels", labels);
  if (spec["affinity"]["nodeAffinity"])
    job.Add("affinity", Only(spec["affinity"], {"nodeAffinity"}));
  return job;
}

// The pods that a gang scheduler, a queue or an operator starts together have the same.
std::string GroupOf(Value object, const Pod& pod) {
  const OwnedPod owned = Owned(object, pod.ref.ns);
  if (const GroupSource source = ReadPodGroup(owned); !source.object.name.empty())
    return "podgroup/" + source.object.name;
  if (const Value name = AnnotationsOf(object)[annotation::kGroup]) return "group/" + name.str();
  for (const std::string_view key :
       {"kueue.x-k8s.io/pod-group-name", "leaderworkerset.sigs.k8s.io/group-key",
        "jobset.sigs.k8s.io/jobset-name", "training.kubeflow.org/job-name", "ray.io/cluster"}) {
    if (const Value name = owned.label(key)) return fmt::format("{}/{}", key, name.text());
  }
  return AnnotationsOf(object)[annotation::kWorkers] ? owned.controller.uid : "";
}

std::string BackgroundOf(Value object, const Pod& pod) {
  const JsonObject container{{"name", "main"},
                             {"resources", JsonObject{{"requests", RequestsOf(pod)}}}};
  return JsonObject{
      {"apiVersion", "v1"},
      {"kind", "Pod"},
      {"metadata", Only(object["metadata"], {"name", "namespace", "uid", "ownerReferences"})},
      {"spec",
       Only(object["spec"], {"nodeName", "priority"}).Add("containers", JsonArray{container})},
      {"status", JsonObject{{"phase", "Running"}}}}
      .text();
}

}  // namespace

void Recording::SetNamespace(Value object) {
  namespaces_.Add(JsonObject{{"apiVersion", "v1"},
                             {"kind", "Namespace"},
                             {"metadata", Only(object["metadata"], {"name", "labels"})}});
}

void Recording::SetNode(Value object) {
  using namespace annotation;
  JsonObject metadata = Only(object["metadata"], {"name", "labels"});
  metadata.Add("annotations", Only(AnnotationsOf(object), {kTopology, kResources, kKeywords}));
  // A node that is cordoned or not ready for a moment would be so for the whole simulation.
  JsonArray taints;
  for (const Value taint : object["spec"]["taints"]) {
    if (!Taint{taint["key"].str(), taint["value"].str(), taint["effect"].str()}.IsPassing())
      taints.Add(taint);
  }
  nodes_[ReadName(object)] =
      JsonObject{{"apiVersion", "v1"},
                 {"kind", "Node"},
                 {"metadata", metadata},
                 {"spec", JsonObject{{"taints", taints}}},
                 {"status", Only(object["status"], {"capacity", "allocatable"})}};
}

void Recording::RemoveNode(Value object) {
  KeepIfLargest();
  nodes_.erase(ReadName(object));
}

void Recording::BeginNodeList() {
  KeepIfLargest();
  nodes_.clear();
}

void Recording::SetPod(Value object, Time now) {
  const Pod pod = reader_.Read(object);
  if (full() && !pods_.contains(pod.ref.uid)) return;
  Entry& entry = pods_[pod.ref.uid];
  entry.listing = listing_;
  if (entry.ended) return;
  entry.ref = pod.ref;
  entry.job = JobOf(object, pod);
  if ((pod.daemon || pod.endless) && !pod.node.empty())
    entry.background = BackgroundOf(object, pod);
  entry.daemon = pod.daemon;
  entry.has_claims = pod.has_claims;
  entry.created = pod.created;
  entry.owner = ControllerOf(object)["uid"].str();
  entry.group = GroupOf(object, pod);
  if (pod.started && (!entry.started || (*pod.started != Time() && pod.started < entry.started)))
    entry.started = *pod.started != Time() ? *pod.started : std::max(pod.created, began_);
  if (pod.phase != Pod::Phase::kLive) entry.ended = pod.finished.value_or(now);
}

void Recording::RemovePod(Value object, Time now) {
  SetPod(object, now);
  const auto entry = pods_.find(object["metadata"]["uid"].str());
  if (entry != pods_.end() && !entry->second.ended) entry->second.ended = now;
}

void Recording::EndPodList(Time now) {
  for (auto& [uid, entry] : pods_) {
    if (entry.listing != listing_ && !entry.ended) entry.ended = now;
  }
}

bool Recording::full() const { return pods_.size() >= kMaxJobs; }

Recording::Files Recording::Write(Time now) const {
  Files files;
  JsonArray items = namespaces_;
  for (const auto& [name, node] : nodes_.size() >= most_nodes_.size() ? nodes_ : most_nodes_) {
    items.Add(node);
    ++files.nodes;
  }

  std::vector<Line> lines;
  for (const auto& [uid, entry] : pods_) {
    const bool stays =
        !entry.ended && !entry.background.empty() && (entry.daemon || entry.created < began_);
    if (stays) items.Add(Json::Raw(entry.background));
    if (stays || entry.daemon) continue;
    if (entry.started) lines.push_back({&entry, entry.created, entry.group});
    if (!entry.started) ++files.unstarted;
  }
  files.cluster =
      JsonObject{{"apiVersion", "v1"}, {"kind", "List"}, {"items", items}}.text() + '\n';

  std::ranges::stable_sort(lines, {}, &Line::arrival);
  AddSuspensions(lines);
  files.groups = FormGroups(lines);
  std::ranges::stable_sort(lines, {}, &Line::arrival);
  std::map<std::string, int> namesakes;  // A StatefulSet uses a name again.
  for (const auto& [entry, arrival, group, workers] : lines) {
    const int earlier = namesakes[entry->ref.ToString()]++;
    const Duration ran =
        std::clamp(entry->ended.value_or(now) - *entry->started, Duration(0), kMaxDuration);
    JsonObject line = entry->job;
    line.Add("name",
             earlier == 0 ? entry->ref.name : fmt::format("{}#{}", entry->ref.name, earlier + 1));
    line.Add("arrival", Seconds(std::min(arrival - lines[0].arrival, kMaxDuration)))
        .Add("waited", Seconds(std::clamp(*entry->started - arrival, Duration(0), kMaxDuration)))
        .Add("runTime", Seconds(ran));
    if (workers > 1)
      line.Add("annotations", JsonObject{{annotation::kGroup, group},
                                         {annotation::kWorkers, std::to_string(workers)}});
    files.workload += line.text() + '\n';
    ++files.jobs;
    files.unfinished += entry->ended ? 0 : 1;
    files.with_claims += entry->has_claims ? 1 : 0;
  }
  return files;
}

// The pods that a queue has let in at once have waited since their owner began to, and are a group.
void Recording::AddSuspensions(std::vector<Line>& lines) const {
  std::map<const Suspensions::Wait*, size_t> let_in;
  for (Line& line : lines) {
    const Suspensions::Wait* const wait =
        suspensions_.Before(line.entry->owner, line.entry->created);
    if (wait == nullptr || ++let_in[wait] > wait->pods) continue;
    line.arrival = wait->from;
    if (line.group.empty()) line.group = line.entry->owner;
  }
}

// A pod that was made once its group ran, or in a later run, did not start with it.
size_t Recording::FormGroups(std::vector<Line>& lines) {
  constexpr Duration kStillBeingMade = std::chrono::seconds(10);
  std::map<std::pair<std::string, std::string>, size_t> latest;
  std::vector<std::vector<Line*>> groups;
  for (Line& line : lines) {
    if (line.group.empty()) continue;
    const auto [known, is_new] =
        latest.try_emplace({line.entry->ref.ns, line.group}, groups.size());
    const Entry* const first = is_new ? nullptr : groups[known->second][0]->entry;
    const bool joins = first != nullptr && groups[known->second].size() < kMaxWorkers &&
                       line.entry->created <= *first->started + kStillBeingMade &&
                       *line.entry->started <= first->ended.value_or(kNever);
    if (!joins) {
      known->second = groups.size();
      groups.emplace_back();
    }
    groups[known->second].push_back(&line);
  }
  std::erase_if(groups, [](const std::vector<Line*>& members) { return members.size() < 2; });
  for (size_t i = 0; i < groups.size(); ++i) {
    const Time arrival = std::ranges::min(groups[i], {}, &Line::arrival)->arrival;
    for (Line* member : groups[i])
      *member = {member->entry, arrival, fmt::format("group-{}", i + 1), groups[i].size()};
  }
  return groups.size();
}

void Recording::KeepIfLargest() {
  if (nodes_.size() >= most_nodes_.size()) most_nodes_ = nodes_;
}

}  // namespace orslot
