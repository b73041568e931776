// The controllers of a World: those that make pods, and those of quotas and disruption budgets.

#include "tests/unit/support/world.h"

#include <algorithm>
#include <utility>

#include "codec/adapters/adapter.h"
#include "codec/disruption_reader.h"
#include "codec/pod_patches.h"

namespace orslot {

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
    scheduler_->SetPdb(ReadDisruptionBudget(Document::ParseJson(budget).root()));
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

}  // namespace orslot
