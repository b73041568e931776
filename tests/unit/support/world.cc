#include "tests/unit/support/world.h"

#include <algorithm>
#include <utility>

#include "extender/writes/bodies.h"
#include "extender/writes/evictor.h"
#include "extender/writes/pod_changer.h"
#include "model/text/json.h"
#include "policies/codec/adapters/adapter.h"
#include "policies/codec/disruption_reader.h"
#include "policies/codec/pod_patches.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

template <typename Item>
Item Pop(std::deque<Item>& queue) {
  Item item = std::move(queue.front());
  queue.pop_front();
  return item;
}

bool Holds(const Pod& pod) { return !pod.node.empty() && pod.phase == Pod::Phase::kLive; }
bool Waits(const Pod& pod) { return pod.node.empty() && pod.phase == Pod::Phase::kLive; }
bool IsVisible(const Pod& pod) {
  return Waits(pod) && !pod.pending->gated && !pod.pending->other_gates;
}

std::string StatusPatch(const JsonObject& status) { return JsonObject{{"status", status}}.text(); }

std::string Unschedulable(const std::string& message) {
  const JsonObject condition{
      {"type", "PodScheduled"}, {"reason", "Unschedulable"}, {"message", message}};
  return StatusPatch({{"conditions", JsonArray{condition}}});
}

// All of a pod but its status and its version.
std::string Essence(const std::string& pod) {
  return ApplyMergePatch(pod, R"({"status": null, "metadata": {"resourceVersion": null}})");
}

}  // namespace

World::World(SchedulerConfig config, uint64_t seed) : config_(std::move(config)), random_(seed) {
  api_.on_change = std::bind_front(&World::OnChange, this);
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
  RetryUnschedulable();
  RetryCreations();
}

void World::RemoveNode(const std::string& name) {
  nodes_.erase(name);
  scheduler_->RemoveNode(name);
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

void World::Direct(Directive::Kind kind, const Subject& subject, const std::string& ns) {
  scheduler_->SetDirective(
      directives_[{kind, subject}] = {kind, ns, subject.kind + subject.name, subject, now_});
}

void World::Withdraw(Directive::Kind kind, const Subject& subject) {
  const Directive directive = directives_.extract({kind, subject}).mapped();
  scheduler_->RemoveDirective(kind, directive.ns, directive.name);
}

void World::SetMinAvailable(const std::string& ns, int pods) {
  budgets_.SetMinAvailable(ns, pods);
  PublishBudget(ns);
}

void World::Restart() {
  watch_.clear();
  writes_.clear();
  for (const auto& [uid, node] : std::exchange(assumed_, {})) active_.insert(uid);
  to_bind_.clear();
  parked_.clear();
  scheduler_ = std::make_unique<Scheduler>(config_);
  scheduler_->SetTime(now_);
  ListPods();
  for (const auto& [name, node] : nodes_) scheduler_->SetNode(node);
  for (const auto& [ns, allocation] : allocations_) scheduler_->SetAllocation(allocation);
  for (const auto& [key, record] : usage_) scheduler_->SetUsage(record);
  for (const auto& [key, directive] : directives_) scheduler_->SetDirective(directive);
  while (!watch_.empty()) Pop(watch_)();
  scheduler_->Start();
}

void World::ListPods() {
  watch_.clear();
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
  }
  faults_ = false;
  Tick(Duration(faults && Draw(80) == 0 ? Draw(20'000) : 1));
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

void World::RetryUnschedulable() {
  for (const auto& [uid, object] : objects_) {
    if (IsVisible(object.pod)) active_.insert(uid);
  }
}

std::string World::LastWords() const {
  constexpr size_t kShown = 60;
  std::string words;
  for (const Action& action : std::span(actions_).last(std::min(actions_.size(), kShown))) {
    if (const auto* note = std::get_if<action::Note>(&action)) {
      words += "\n" + note->pod.ToString() + ": " + note->text;
    } else if (const auto* report = std::get_if<action::Report>(&action)) {
      words += "\n" + report->pod.ToString() + ": " + report->message;
    } else if (const auto* evict = std::get_if<action::Evict>(&action)) {
      for (const PodRef& pod : evict->pods) words += "\n" + pod.ToString() + ": " + evict->message;
    }
  }
  return words;
}

Resources World::Free(const std::string& name) const {
  const NodeSpec& node = nodes_.at(name);
  Resources free = node.allocatable;
  for (int card = 0; card < node.shared_gpus; ++card) free.Set(Card(card), kUnit);
  for (const auto& [uid, object] : objects_) {
    const Pod& pod = object.pod;
    if (pod.node != name || !Holds(pod)) continue;
    free -= pod.requests;
    if (!pod.grant) continue;
    for (const auto& [card, amount] : pod.grant->footprint.cards) free.Add(Card(card), -amount);
  }
  return free;
}

Resources World::Requested(const std::string& ns) const {
  Resources requested;
  for (const auto& [uid, object] : objects_) {
    if (object.pod.ref.ns == ns && object.pod.phase == Pod::Phase::kLive)
      requested += object.pod.requests;
  }
  return requested;
}

bool World::WithinQuota(const std::string& ns, const Resources& before,
                        const Resources& after) const {
  if (!quotas_.contains(ns)) return true;
  const Resources requested = Requested(ns);
  return std::ranges::all_of(quotas_.at(ns), [&](const Resources::Entry& hard) {
    const Amount more = after[hard.name] - before[hard.name];
    return more <= 0 || requested[hard.name] + more <= hard.amount;
  });
}

bool World::idle() const {
  return controllers_.empty() && active_.empty() && (to_bind_.empty() || binds_stalled) &&
         writes_.empty() && (watch_.empty() || watch_stalled) && scheduler_->next_run() > now_;
}

void World::Tick(Duration time) {
  now_ += time;
  api_.grace_ends = now_ + grace_period;
  while (!terminating_.empty() && terminating_.begin()->first <= now_) {
    const PodRef pod = terminating_.extract(terminating_.begin()).mapped();
    if (objects_.contains(pod.uid)) api_.Delete(pod);
  }
  scheduler_->SetTime(now_);
  for (const Action& action : scheduler_->Run()) Perform(action);
  std::erase_if(parked_, [&](const auto& parked) {
    if (parked.second > now_) return false;
    assumed_.erase(parked.first);
    active_.insert(parked.first);
    return true;
  });
  if (after_step) after_step();
}

void World::Perform(const Action& action) {
  actions_.push_back(action);
  std::visit(
      [&]<typename Kind>(const Kind& kind) {
        if constexpr (std::is_same_v<Kind, action::Resize>) {
          Send("resize " + kind.group, [this, kind](int /*attempt*/) {
            const bool done = (!faults_ || Draw(10) > 0) && Resize(kind.owner.name, kind.workers);
            scheduler_->Resized(kind.group, kind.id, done ? Outcome::kDone : Outcome::kRefused);
            return true;
          });
        } else if constexpr (std::is_same_v<Kind, action::Evict>) {
          Evict(kind);
        } else if constexpr (requires { kind.id; }) {
          Send("change " + kind.pod.uid, [this, kind](int attempt) {
            const PodChanger::Result outcome = PodChanger(api_, {}, {kGpu}).Try(kind, attempt);
            if (outcome) scheduler_->Changed(kind.pod.uid, kind.id, *outcome);
            return outcome.has_value();
          });
        } else if constexpr (requires { RequestFor(kind, now_), kind.pod; }) {
          Send(std::to_string(action.index()) + kind.pod.uid,
               [this, request = RequestFor(kind, now_)](int /*attempt*/) {
                 const int status = api_.Call(request).status;
                 return status != 0 && status < 500;
               });
        } else if constexpr (std::is_same_v<Kind, action::SaveAllocation>) {
          const auto saved = allocations_.find(kind.name);
          if (saved != allocations_.end() && saved->second.uid == kind.uid)
            saved->second.status = kind.status;
        } else if constexpr (std::is_same_v<Kind, action::SaveUsage>) {
          usage_[{kind.record.ns, kind.record.month}] = kind.record;
        } else if constexpr (std::is_same_v<Kind, action::DeleteUsage>) {
          usage_.erase({kind.ns, kind.month});
        } else if constexpr (std::is_same_v<Kind, action::ResumeBinds>) {
          for (const auto& [uid, until] : parked_) to_bind_.insert(uid);
          parked_.clear();
        } else if constexpr (std::is_same_v<Kind, action::MissedWakeup>) {
          offences_.push_back("a missed wake-up of " + kind.pod.ToString());
        }
      },
      action);
}

void World::Evict(const action::Evict& evict) {
  if (on_evict) on_evict(evict);
  Send("evict " + std::to_string(evict.id), [this, evict](int attempt) {
    const std::optional<Outcome> outcome = TryEvict(api_, {}, evict, now_, attempt).outcome;
    if (outcome) scheduler_->Evicted(evict.id, *outcome);
    return outcome.has_value();
  });
}

void World::OnEviction(const Object& object) {
  terminating_.emplace(object.pod.disruption.gone_by, object.pod.ref);
  if (object.work.empty()) return;
  ++works_.at(object.work).evicted;
  if (Document::ParseJson(api_.Get(object.pod.ref)).root()["metadata"]["finalizers"].size() > 0) {
    offences_.push_back(object.work + " was evicted though its Job would count a failure");
  }
}

void World::PublishBudget(const std::string& ns) {
  watch_.emplace_back([this, budget = budgets_.Publish(ns)] {
    scheduler_->SetBudget(ReadDisruptionBudget(Document::ParseJson(budget).root()));
  });
}

bool World::Resize(const std::string& job, int workers) {
  if (resizes_refused) return false;
  for (const auto& [uid, object] : objects_) {
    const bool is_member = !object.work.empty() && works_.at(object.work).pod.job == job;
    if (is_member && !object.pod.node.empty() && workers != parallelism_.at(job)) {
      offences_.push_back(job + " was resized after it had begun");
    }
  }
  parallelism_.at(job) = workers;
  controllers_.emplace_back([this, job] { SyncJob(job); });
  return true;
}

void World::PublishJob(const std::string& job) {
  const auto succeeded = std::ranges::count_if(works_, [&](const auto& entry) {
    return entry.second.pod.job == job && entry.second.done && !entry.second.surplus;
  });
  watch_.emplace_back(
      [this, key = KeyOfOwner(works_.at(job + "-0").pod.ns + "/" + job),
       declared = Declaration{{parallelism_.at(job)}, static_cast<int>(succeeded)}] {
        scheduler_->Declare(key, declared);
      });
}

void World::SyncJob(const std::string& job) {
  PodTemplate pod = works_.at(job + "-0").pod;
  for (pod.index = 1;; ++pod.index) {
    pod.name = job + "-" + std::to_string(pod.index);
    const auto known = works_.find(pod.name);
    const bool wanted = pod.index < parallelism_.at(job);
    if (known == works_.end() && !wanted) return;
    if (known == works_.end() || (wanted && std::exchange(known->second.surplus, false))) {
      works_[pod.name].done = false;
      Submit(pod);
    } else if (!wanted && !std::exchange(known->second.surplus, true)) {
      Cancel(pod.name);
    }
  }
}

// As the WorkPool does, a newer write takes the place of one that waits.
void World::Send(std::string key, Write write) {
  std::erase_if(writes_, [&](const PendingWrite& waiting) { return waiting.key == key; });
  writes_.push_back({std::move(key), std::move(write)});
}

void World::OnChange(const std::string& before, const std::string& after) {
  const Pod pod = ReadPod(after.empty() ? before : after);
  const std::string& uid = pod.ref.uid;
  Object& object = objects_.try_emplace(uid, Object{pod, creating_}).first->second;
  const bool newly_bound = Holds(pod) && (before.empty() || object.pod.node.empty());
  const bool gone = after.empty() || pod.phase != Pod::Phase::kLive;
  const bool counts_anew = before.empty() || gone || pod.requests != object.pod.requests;
  const bool evicted = pod.deleting && !object.pod.deleting;
  object.pod = pod;
  watch_.emplace_back([this, pod, deleted = after.empty()] {
    if (!deleted || !pod.node.empty()) scheduler_->SetPod(pod);
    if (deleted) scheduler_->RemovePod(pod.ref.uid);
  });

  if (evicted) OnEviction(object);
  budgets_.Follow(pod, gone);
  if (!pod.node.empty() && budgets_.min_available().contains(pod.ref.ns)) PublishBudget(pod.ref.ns);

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

std::optional<FakeApiServer::Fault> World::Intercept(const HttpRequest& request) {
  const bool fails = faults_ && Draw(10) == 0;
  const bool takes_effect = !fails || Draw(2) == 0;
  const auto object = std::ranges::find_if(objects_, [&](const auto& entry) {
    const std::string path = PathOf(entry.second.pod.ref);
    return request.path == path || request.path == path + "/resize" ||
           request.path == path + "/eviction";
  });
  if (object != objects_.end() && takes_effect) {
    const Pod& pod = object->second.pod;
    if (request.method == "DELETE") CheckDeletion(object->second);
    if (request.method == "POST" && budgets_.Forbids(pod)) return FakeApiServer::Fault{429};
    const auto resized = request.path.ends_with("/resize")
                             ? ApplyJsonPatch(api_.Get(pod.ref), request.body)
                             : std::nullopt;
    if (resized && !WithinQuota(pod.ref.ns, pod.requests, ReadPod(*resized).requests)) {
      return FakeApiServer::Fault{403};
    }
  }
  return fails ? std::optional(FakeApiServer::Fault{takes_effect ? 0 : 500, takes_effect})
               : std::nullopt;
}

// By what is true, whatever orslot has seen of it.
void World::CheckDeletion(const Object& object) {
  Work& work = works_.at(object.work);
  ++work.replaced;
  const Document pod = Document::ParseJson(api_.Get(object.pod.ref));
  const Value metadata = pod.root()["metadata"];
  const auto forbid = [&](bool found, const char* what) {
    if (found) offences_.push_back(object.work + " was deleted though " + what);
  };
  forbid(work.pod.owner == PodTemplate::Owner::kNone, "nothing would make it again");
  forbid(!object.pod.node.empty(), "it was bound");
  forbid(metadata["finalizers"].size() > 0, "its Job would count a failure");
  forbid(metadata["annotations"]["orslot.io/or_slot"].text() != work.pod.request,
         "its edit would be lost");
}

void World::PublishQuota(const std::string& ns) {
  const Quota quota{
      ns, "quota", {quotas_.contains(ns) ? quotas_.at(ns) : Resources()}, {Requested(ns)}};
  watch_.emplace_back([this, quota] {
    quota.hard.requests.empty() ? scheduler_->RemoveQuota(quota.ns, quota.name)
                                : scheduler_->SetQuota(quota);
  });
}

void World::RetryCreations() {
  for (auto& [name, work] : works_) {
    if (std::exchange(work.refusal, "").empty()) continue;
    controllers_.emplace_back([this, again = name] { Create(again); });
  }
}

void World::Create(const std::string& name) {
  Work& work = works_.at(name);
  if (work.done || !work.uid.empty()) return;
  const AdmissionResponse response = TryInVain(work.pod, /*dry_run=*/false);
  work.refusal = response.refusal;
  if (!work.refusal.empty()) return;
  if (faults_ && Draw(12) == 0) {  // It fails after the webhook, and is tried again.
    controllers_.emplace_back([this, name] { Create(name); });
    return;
  }
  const std::string submitted = work.pod.ToJson();
  const JsonPatch patch =
      AdmissionPatch(Document::ParseJson(submitted).root(), ReadNewPod(submitted), response.record,
                     "orslot", response.gated, !response.gated);
  const std::string admitted = ApplyJsonPatch(submitted, patch.text()).value();
  if (!WithinQuota(work.pod.ns, {}, ReadPod(admitted).requests)) {
    work.refusal = "exceeded quota";
    return;
  }
  creating_ = name;
  api_.Create(admitted).value();
  creating_.clear();
}

void World::Schedule(const Pod& pod) {
  std::vector<std::string_view> offered;
  for (const auto& [name, node] : nodes_) {
    if (Feasible(pod, name, {})) offered.push_back(name);
  }
  const Filtered filtered = offered.empty() ? Filtered() : scheduler_->Filter(pod, offered);
  std::vector<std::string> passed;
  for (size_t i = 0; i < offered.size(); ++i) {
    if (filtered.verdicts[i] == Filtered::kPasses) passed.emplace_back(offered[i]);
  }
  if (passed.empty()) {
    api_.Merge(pod.ref, Unschedulable(offered.empty() ? "no node fits" : filtered.reasons.at(0)));
    if (pod.priority > 0) Preempt(pod);
  } else if (faults_ && Draw(10) == 0) {
    active_.insert(pod.ref.uid);  // The bind never comes.
  } else {
    assumed_[pod.ref.uid] = passed[Draw(passed.size())];
    to_bind_.insert(pod.ref.uid);
  }
}

bool World::Feasible(const Pod& pod, const std::string& node,
                     const std::vector<std::string>& without) const {
  const std::optional<AdmissionRecord>& record = pod.pending->record;
  if (record && !record->pinned.empty() && record->pinned != node) return false;
  Resources free = nodes_.at(node).allocatable;
  for (const auto& [uid, object] : objects_) {
    if (!Holds(object.pod) || object.pod.node != node || std::ranges::count(without, uid) > 0)
      continue;
    if (pod.repels && rivals_.contains(uid)) return false;
    free -= object.pod.requests;
  }
  return free.Covers(pod.requests);
}

// It takes all the pods of lower priority from a node, where the real one spares what it can.
void World::Preempt(const Pod& pod) {
  std::vector<Victims> candidates;
  for (const auto& [name, node] : nodes_) {
    Victims victims{name};
    for (const auto& [uid, object] : objects_) {
      const Pod& other = object.pod;
      if (other.node == name && Holds(other) && other.priority < pod.priority)
        victims.uids.push_back(uid);
    }
    if (!Feasible(pod, name, {}) && Feasible(pod, name, victims.uids))
      candidates.push_back(victims);
  }
  if (candidates.empty()) return;
  const std::vector<bool> worthwhile = scheduler_->Preempt(pod, candidates);
  const auto chosen = std::find(worthwhile.begin(), worthwhile.end(), true);
  if (chosen == worthwhile.end()) return;
  const Victims& victims = candidates[chosen - worthwhile.begin()];
  api_.Merge(pod.ref, StatusPatch({{"nominatedNodeName", victims.node}}));
  for (const std::string& uid : victims.uids) {
    const Object victim = objects_.at(uid);
    if (!victim.work.empty()) ++works_.at(victim.work).evicted;
    api_.Delete(victim.pod.ref);
  }
}

void World::Bind(const PodRef& pod, const std::string& node) {
  const BindDecision decision = scheduler_->Bind(pod.uid, node);
  const auto give_up = [this, uid = pod.uid] {
    assumed_.erase(uid);
    active_.insert(uid);
  };
  if (decision.kind == BindDecision::Kind::kWait) {
    parked_[pod.uid] = now_ + 4s;
  } else if (decision.kind != BindDecision::Kind::kBind) {
    give_up();
  } else {
    Send("bind " + pod.uid, [=, this](int /*attempt*/) {
      if (nodes_.contains(node)) api_.Call(BindingRequest(pod, node, decision.grant));
      const bool bound = objects_.contains(pod.uid) && objects_.at(pod.uid).pod.node == node;
      const Outcome failure = Draw(2) == 0 ? Outcome::kRefused : Outcome::kFailed;
      scheduler_->Bound(pod.uid, bound ? Outcome::kDone : failure);
      if (!bound) give_up();
      return true;
    });
  }
}

}  // namespace orslot
