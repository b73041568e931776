#include "tests/unit/support/world.h"

#include <algorithm>
#include <utility>

#include <boost/core/demangle.hpp>

#include "model/text/json.h"
#include "tests/unit/support/pod_status.h"

namespace orslot {
namespace {

template <typename Item>
Item Pop(std::deque<Item>& queue) {
  Item item = std::move(queue.front());
  queue.pop_front();
  return item;
}

// All of a pod but its status and its version.
std::string Essence(const std::string& pod) {
  return ApplyMergePatch(pod, R"({"status": null, "metadata": {"resourceVersion": null}})");
}

}  // namespace

World::World(SchedulerConfig config, uint64_t seed) : config_(std::move(config)), random_(seed) {
  api_.on_change = std::bind_front(&World::OnChange, this);
  api_.on_claim_change = std::bind_front(&World::OnClaimChange, this);
  api_.intercept = std::bind_front(&World::Intercept, this);
  Restart();
}

void World::Submit(const PodTemplate& pod) {
  if (!pod.OwnerPath().empty()) api_.Put(pod.OwnerPath(), pod.OwnerJson());
  controllers_.emplace_back([this, name = pod.name] { Create(name); });
  works_[pod.name].pod = pod;
}

void World::SubmitJob(PodTemplate pod, int parallelism) {
  pod.owner = PodTemplate::Owner::kJob;
  pod.job = pod.name;
  pod.name += "-0";
  parallelism_[pod.job] = parallelism;
  Submit(pod);
  SyncJob(pod.job);
}

AdmissionResponse World::TryInVain(const PodTemplate& pod, bool dry_run) {
  const bool named = pod.owner != PodTemplate::Owner::kJob;
  return scheduler_->Admit(ReadNewPod(pod.ToJson()),
                           {"id-" + std::to_string(++serial_), dry_run, named});
}

void World::Edit(const std::string& work, const std::string& request) {
  const JsonObject metadata{{"annotations", JsonObject{{"orslot.io/or_slot", request}}}};
  api_.Merge(PodOf(work).ref, JsonObject{{"metadata", metadata}}.text());
}

void World::Merge(const std::string& work, const std::string& yaml) {
  api_.Merge(PodOf(work).ref, Json(Document::Parse(yaml).root()).text());
}

void World::Orphan(const std::string& work) {
  PodTemplate& pod = works_.at(work).pod;
  if (pod.OwnerPath().empty()) return;
  api_.Put(pod.OwnerPath(),
           ApplyMergePatch(pod.OwnerJson(), R"({"metadata": {"deletionTimestamp": "x"}})"));
  pod.owner = PodTemplate::Owner::kNone;
  controllers_.emplace_back([this, work] {
    if (!works_.at(work).uid.empty()) Merge(work, "{metadata: {ownerReferences: null}}");
  });
}

void World::Delete(const std::string& work) { api_.Delete(PodRef(PodOf(work).ref)); }

void World::Cancel(const std::string& work) {
  works_.at(work).done = true;
  if (!works_.at(work).uid.empty()) Delete(work);
}

void World::End(const std::string& uid) {
  api_.Merge(PodRef(objects_.at(uid).pod.ref), StatusPatch({{"phase", "Succeeded"}}));
}

std::string World::BindForeign(const std::string& node, int cores, int gpus, bool rival) {
  const Resources requests = {{"cpu", cores * kUnit}, {kGpu, gpus * kUnit}, {"pods", kUnit}};
  if (!writes_.empty() || !Free(node).Covers(requests)) return "";
  const JsonObject container{
      {"name", "main"},
      {"resources", JsonObject{{"requests", JsonObject{{"cpu", cores}, {kGpu, gpus}}}}}};
  std::string uid =
      api_
          .Create(JsonObject{
              {"metadata", JsonObject{{"generateName", "foreign-"}, {"namespace", "other"}}},
              {"spec", JsonObject{{"nodeName", node}, {"containers", JsonArray{container}}}}}
                      .text())
          ->uid;
  if (rival) rivals_.insert(uid);
  while (!watch_.empty()) Pop(watch_)();
  return uid;
}

void World::SetNode(const NodeSpec& node) {
  nodes_[node.name] = node;
  scheduler_->SetNode(node);
  PublishDevices(node.name);
  RetryUnschedulable();
  RetryCreations();
}

void World::RemoveNode(const std::string& name) {
  nodes_.erase(name);
  scheduler_->RemoveNode(name);
  scheduler_->RemoveSlice(name);
  for (const auto& [uid, object] : std::map(objects_)) {
    if (object.pod.node == name && Holds(object.pod)) api_.Delete(object.pod.ref);
  }
}

void World::SetQuota(const std::string& ns, const Resources& hard) {
  quotas_[ns] = hard;
  PublishQuota(ns);
  if (hard.empty()) quotas_.erase(ns);
  RetryCreations();
}

void World::SetAllocation(const std::string& ns, const std::optional<AllocationSpec>& spec) {
  if (spec) {
    Allocation& allocation =
        allocations_.try_emplace(ns, Allocation{ns, std::to_string(++serial_), now_}).first->second;
    allocation.spec = *spec;
    scheduler_->SetAllocation(allocation);
  } else {
    allocations_.erase(ns);
    scheduler_->RemoveAllocation(ns);
  }
  RetryCreations();
}

void World::Direct(Directive::Kind kind, const TopOwner& top_owner, const std::string& ns) {
  scheduler_->SetDirective(directives_[{kind, top_owner}] = {
                               kind, ns, top_owner.kind + top_owner.name, top_owner, now_});
}

void World::Withdraw(Directive::Kind kind, const TopOwner& top_owner) {
  const Directive directive = directives_.extract({kind, top_owner}).mapped();
  scheduler_->RemoveDirective(kind, directive.ns, directive.name);
}

void World::SetMinAvailable(const std::string& ns, int pods) {
  budgets_.SetMinAvailable(ns, pods);
  PublishBudget(ns);
}

void World::AddVolume(const std::string& ns, const std::string& name, const std::string& node) {
  const auto& [claim, volume] = volumes_.emplace_back(
      PersistentVolumeClaim{ns, name, name, /*bound=*/true},
      PersistentVolume{name, {{.affinity = {{NodeRequirement::IsNamed(node)}}}}});
  scheduler_->SetVolumeClaim(claim);
  scheduler_->SetVolume(volume);
}

void World::Restart(Duration down) {
  now_ += down;
  EndTerminating();
  called_off_.clear();
  watch_.clear();
  writes_.clear();
  for (const auto& [uid, node] : std::map(assumed_)) GiveUp(uid);
  to_bind_.clear();
  parked_.clear();
  scheduler_ = std::make_unique<Scheduler>(config_);
  scheduler_->SetTime(now_);
  ListPods();
  for (const auto& [name, node] : nodes_) {
    scheduler_->SetNode(node);
    PublishDevices(name);
  }
  for (const auto& [ns, allocation] : allocations_) scheduler_->SetAllocation(allocation);
  for (const auto& [key, record] : usage_) scheduler_->SetUsage(record);
  for (const auto& [claim, volume] : volumes_) {
    scheduler_->SetVolumeClaim(claim);
    scheduler_->SetVolume(volume);
  }
  for (const auto& [key, directive] : directives_) scheduler_->SetDirective(directive);
  while (!watch_.empty()) Pop(watch_)();
  scheduler_->Start();
}

void World::ListPods() {
  watch_.clear();
  for (const auto& [name, ns] : std::exchange(deleted_claims_, {}))
    scheduler_->RemoveClaim(ns, name);
  for (const auto& [name, claim] : claims_) scheduler_->SetClaim(claim);
  scheduler_->BeginPodList();
  for (const auto& [uid, object] : objects_) scheduler_->SetPod(object.pod);
  scheduler_->EndPodList();
  std::set<std::string> namespaces;
  for (const auto& [name, work] : works_) namespaces.insert(work.pod.ns);
  for (const auto& [ns, hard] : quotas_) namespaces.insert(ns);
  for (const auto& [job, parallelism] : parallelism_) PublishJob(job);
  for (const std::string& ns : namespaces) PublishQuota(ns);
  for (const auto& [ns, pods] : budgets_.min_available()) PublishBudget(ns);
}

void World::Step(bool faults) {
  faults_ = faults;
  const auto any_of = [&](std::set<std::string>& uids) {
    return uids.extract(std::next(uids.begin(), Draw(uids.size()))).value();
  };
  const int part = Draw(8);
  bool acted = true;
  if (part == 0 && !controllers_.empty()) {
    Pop(controllers_)();
  } else if (part == 1 && !active_.empty()) {
    const auto object = objects_.find(any_of(active_));
    if (object != objects_.end() && IsVisible(object->second.pod) &&
        !assumed_.contains(object->first)) {
      Schedule(Pod(object->second.pod));
    }
  } else if (part == 2 && !to_bind_.empty() && !binds_stalled) {
    const std::string uid = any_of(to_bind_);
    if (objects_.contains(uid)) Bind(objects_.at(uid).pod.ref, assumed_.at(uid));
  } else if ((part == 3 || part == 4) && !writes_.empty()) {
    PendingWrite next = Pop(writes_);
    if (!next.write(next.attempt++)) writes_.push_back(std::move(next));
  } else if (part > 4 && !watch_.empty() && !watch_stalled) {
    Pop(watch_)();
  } else {
    acted = false;
  }
  faults_ = false;
  Tick(Duration(faults && Draw(80) == 0 ? Draw(20'000) : 1), acted);
}

void World::RunFor(Duration time) {
  const Time end = now_ + time;
  Tick({});
  for (int steps = 0; !idle() || now_ < end; ++steps) {
    if (steps > 200'000) throw std::runtime_error("the cluster never comes to rest");
    if (!idle()) {
      Step(false);
      continue;
    }
    Time next = std::min(scheduler_->next_run(), end);
    for (const auto& [uid, until] : parked_) next = std::min(next, until);
    if (!terminating_.empty()) next = std::min(next, terminating_.begin()->first);
    Tick(next - now_);
  }
}

std::string World::Words(std::span<const Action> actions) {
  std::string words;
  for (const Action& action : actions) {
    std::visit(
        [&]<typename Kind>(const Kind& kind) {
          words += "\n" + boost::core::demangle(typeid(Kind).name());
          if constexpr (requires { kind.pod; }) words += " " + kind.pod.ToString();
          if constexpr (requires { kind.claim; }) words += " " + kind.claim.ToString();
          if constexpr (requires { kind.pods; }) {
            for (const PodRef& pod : kind.pods) words += " " + pod.ToString();
          }
          if constexpr (requires { kind.shape; }) words += " " + kind.shape;
          if constexpr (requires { kind.node; }) words += " " + kind.node;
          if constexpr (requires { kind.waited; }) words += " " + FormatDuration(kind.waited);
          if constexpr (requires { kind.text; }) words += ": " + kind.text;
          if constexpr (requires { kind.message; }) words += ": " + kind.message;
        },
        action);
  }
  return words;
}

std::string World::LastWords() const {
  constexpr size_t kShown = 90;
  return Words(std::span(actions_).last(std::min(actions_.size(), kShown)));
}

Resources World::Free(const std::string& name) const {
  const NodeSpec& node = nodes_.at(name);
  Resources free = node.allocatable;
  for (int card = 0; card < node.shared_gpus; ++card) free.Set(Card(card), kUnit);
  if (HasDriver(name)) free.Set(kGpu, std::ssize(FreeDevices(name)) * kUnit);
  for (const auto& [uid, object] : objects_) {
    const Pod& pod = object.pod;
    if (pod.node != name || !Holds(pod)) continue;
    free -= pod.requests;
    if (!pod.grant) continue;
    for (const auto& [card, amount] : pod.grant->footprint.cards) free.Add(Card(card), -amount);
  }
  return free;
}

bool World::idle() const {
  return controllers_.empty() && active_.empty() && (to_bind_.empty() || binds_stalled) &&
         writes_.empty() && (watch_.empty() || watch_stalled) && scheduler_->next_run() > now_;
}

void World::EndTerminating() {
  api_.grace_ends = now_ + grace_period;
  api_.grace_seconds = grace_period / std::chrono::seconds(1);
  while (!terminating_.empty() && terminating_.begin()->first <= now_) {
    const PodRef pod = terminating_.extract(terminating_.begin()).mapped();
    if (objects_.contains(pod.uid)) api_.Delete(pod);
  }
}

void World::Tick(Duration time, bool acted) {
  now_ += time;
  EndTerminating();
  scheduler_->SetTime(now_);
  acted |= scheduler_->next_run() <= now_;
  for (const Action& action : scheduler_->Run()) Perform(action);
  std::erase_if(parked_, [&](const auto& parked) {
    if (parked.second > now_) return false;
    GiveUp(parked.first);
    return true;
  });
  if (after_step && acted) after_step();
}

void World::OnChange(const std::string& before, const std::string& after) {
  const Pod pod = ReadPod(after.empty() ? before : after);
  const std::string& uid = pod.ref.uid;
  Object& object = objects_.try_emplace(uid, Object{pod, creating_}).first->second;
  const bool newly_bound = Holds(pod) && (before.empty() || object.pod.node.empty());
  const bool gone = after.empty() || pod.phase != Pod::Phase::kLive;
  const bool counts_anew = before.empty() || gone || pod.requests != object.pod.requests;
  const bool evicted = pod.deleting && !object.pod.deleting && !api_.deleting();
  object.pod = pod;
  watch_.emplace_back([this, pod, deleted = after.empty()] {
    if (!deleted || !pod.node.empty()) scheduler_->SetPod(pod);
    if (deleted) scheduler_->RemovePod(pod.ref.uid);
  });

  if (evicted) OnEviction(object);
  if (newly_bound && !gone) CheckDevices(pod);
  if (gone) ReleaseClaimOf(uid, after.empty());
  budgets_.Follow(pod, gone);
  if (budgets_.min_available().contains(pod.ref.ns)) PublishBudget(pod.ref.ns);

  if (!object.work.empty()) {
    Work& work = works_.at(object.work);
    work.uid = after.empty() ? "" : uid;
    work.done |= pod.phase != Pod::Phase::kLive;
    if (gone && !work.pod.job.empty()) PublishJob(work.pod.job);
    if (after.empty()) controllers_.emplace_back([this, name = object.work] { Create(name); });
  }
  if (newly_bound && pods_start) {
    controllers_.emplace_back([this, ref = pod.ref] {
      if (!objects_.contains(ref.uid) || !Holds(objects_.at(ref.uid).pod)) return;
      api_.Merge(ref, StatusPatch({{"phase", "Running"}, {"startTime", FormatTime(now_)}}));
    });
  }
  if (gone || newly_bound) {
    assumed_.erase(uid);
    to_bind_.erase(uid);
    parked_.erase(uid);
  }
  if (after.empty()) objects_.erase(uid);
  if (!pod.node.empty() && (gone || newly_bound)) RetryUnschedulable();
  if (!gone && IsVisible(pod) && (before.empty() || Essence(before) != Essence(after)))
    active_.insert(uid);
  if (counts_anew && quotas_.contains(pod.ref.ns)) PublishQuota(pod.ref.ns);
  if (gone) RetryCreations();
}

}  // namespace orslot
