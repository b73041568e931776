#include "extender/writes/actuator.h"

#include <functional>

#include "codec/claim_object.h"
#include "codec/fields.h"
#include "codec/usage_object.h"
#include "extender/writes/bodies.h"
#include "extender/writes/evictor.h"
#include "extender/writes/pod_changer.h"

namespace orslot {
namespace {

using Then = WorkPool::Then;

constexpr Duration kBetweenReports = std::chrono::milliseconds(5);
// Behind this many reports an Event would be too late to help, and the condition says the same.
constexpr size_t kMostWaitingReports = 1000;
// More than are ever being sent at once.
constexpr size_t kFewEvictions = 64;

}  // namespace

Actuator::Actuator(KubeApi* api, Engine& engine, const Leadership& leadership, WorkPool& pool,
                   PodOptions pod_options, std::string own_namespace)
    : api_(api),
      engine_(engine),
      leadership_(leadership),
      pool_(pool),
      pod_options_(std::move(pod_options)),
      own_namespace_(std::move(own_namespace)),
      reports_(1, kBetweenReports) {}

void Actuator::Perform(const Action& action, Time now) {
  const auto write = [&](const std::string& key, const auto& what) {
    Send(pool_, key, RequestFor(what, now));
  };
  Dispatch(
      action, [&](const action::Ungate& ungate) { ChangePod(ungate); },
      [&](const action::Replace& replace) { ChangePod(replace); },
      [&](const action::Fail& fail) { ChangePod(fail); },
      [&](const action::Resize& resize) { Resize(resize, now); },
      [&](const action::Evict& evict) { Evict(evict, now); },
      [&](const action::CallOff& off) {
        if (const auto flag = called_off_[off.eviction].lock()) *flag = true;
      },
      [&](const action::EndRun& end) { EndRun(end, now); },
      [&](const action::Wake& wake) { write("wake " + wake.pod.uid, wake); },
      [&](const action::ChangeClaim& change) { write("claim " + change.claim.uid, change); },
      [&](const action::Guard& guard) { Guard(guard); },
      [&](const action::Nominate& nominate) { write("nominate " + nominate.pod.uid, nominate); },
      [&](const action::SaveAllocation& save) { write("save " + save.name, save); },
      [&](const action::SaveUsage& save) {
        write("usage " + NameOfUsageRecord(save.record.ns, save.record.month), save);
      },
      [&](const action::DeleteUsage& expired) {
        write("usage " + NameOfUsageRecord(expired.ns, expired.month), expired);
      },
      [&](const action::Manage& manage) { write("manage " + manage.ns, manage); },
      [&](const action::Notice& notice) { Record(notice, now); },
      [&](const action::SaveReservation& save) {
        Send(reports_, (save.in_team ? "reserved in team " : "reserved ") + save.pod.uid,
             RequestFor(save, now));
      },
      [&](const action::Report& report) { Report(report, now); },
      Ignore<action::ResumeBinds>(),  // The Binder has it.
      kIgnoreNews);
}

void Actuator::Report(const action::Report& report, Time now) {
  Send(reports_, "report " + report.pod.uid, RequestFor(report, now));
  if (!report.reason) Record({"Pod", report.pod, false, "Granted", report.message}, now);
  if (report.reason && report.new_reason) {
    Record({"Pod", report.pod, report.reason == WaitReason::kUnsatisfiable,
            std::string(NameOf(*report.reason)), report.message},
           now);
  }
}

template <typename Change>
void Actuator::ChangePod(const Change& change) {
  const auto answer = [this, uid = change.pod.uid, id = change.id](Outcome outcome) {
    engine_.Post([uid, id, outcome](Scheduler& scheduler) { scheduler.Changed(uid, id, outcome); });
    return Then::kDone;
  };
  if (api_ == nullptr) {
    answer(Outcome::kRefused);
    return;
  }
  pool_.Submit("change " + change.pod.uid, [this, change, answer](int attempt) {
    if (!leadership_.leading()) return Then::kDone;
    const PodChanger::Result outcome =
        PodChanger(*api_, until_stopped_, pod_options_).Try(change, attempt);
    return outcome ? answer(*outcome) : Then::kRetry;
  });
}

template <typename Change, typename Answer>
void Actuator::ChangeGroup(const std::string& key, Change change, action::Notice refusal, Time now,
                           Answer answer) {
  pool_.Submit(key, [=, this](int attempt) mutable {
    if (!leadership_.leading()) return Then::kDone;
    const GroupResult result = api_ != nullptr ? change(attempt) : GroupResult{Outcome::kFailed};
    if (!result.outcome) return Then::kRetry;
    refusal.message = result.why;
    if (result.outcome == Outcome::kRefused) Record(refusal, now);
    engine_.Post(std::bind_front(answer, *result.outcome));
    return Then::kDone;
  });
}

void Actuator::Resize(const action::Resize& resize, Time now) {
  ChangeGroup(
      "resize " + resize.group,
      [=, this](int attempt) { return TryResize(*api_, until_stopped_, resize, attempt); },
      {"Pod", resize.pod, true, "ResizeRefused"}, now,
      [group = resize.group, id = resize.id](Outcome outcome, Scheduler& scheduler) {
        scheduler.Resized(group, id, outcome);
      });
}

void Actuator::Evict(const action::Evict& evict, Time now) {
  if (called_off_.size() > 2 * (pool_.size() + kFewEvictions))
    std::erase_if(called_off_, [](const auto& entry) { return entry.second.expired(); });
  const auto called_off = std::make_shared<std::atomic<bool>>();
  called_off_[evict.id] = called_off;
  const std::string resized = evict.taker && evict.taker->resize ? evict.taker->resize->group : "";
  ChangeGroup(
      "evict " + std::to_string(evict.id),
      [=, this](int attempt) {
        return TryEvict(*api_, until_stopped_, evict, now, attempt, *called_off);
      },
      {"Pod", evict.pods[0], true, "EvictionRefused"}, now,
      [id = evict.id, resized](Outcome outcome, Scheduler& scheduler) {
        scheduler.Evicted(id, outcome);
        if (outcome == Outcome::kOutdated) scheduler.Resized(resized, 0, outcome);
      });
}

// A ResourceQuota of the scope Terminating, or a webhook, can refuse the deadline. That must not
// lift the limit, so the pod is deleted instead.
void Actuator::EndRun(const action::EndRun& end, Time now) {
  if (api_ == nullptr) return;
  pool_.Submit("end " + end.pod.uid, [=, this](int /*attempt*/) {
    if (!leadership_.leading()) return Then::kDone;
    HttpResponse response = CallAndLog(*api_, RequestFor(end, now), until_stopped_);
    if (response.status == 400 || response.status == 403)
      response = CallAndLog(*api_, DeleteRequest(end.pod), until_stopped_);
    return MayPass(response) && response.status != 409 ? Then::kRetry : Then::kDone;
  });
}

// In orslot's own namespace, where it counts against no tenant's quota.
void Actuator::Guard(const action::Guard& guard) {
  if (api_ == nullptr) return;
  pool_.Submit("", [this, device = guard.device](int /*attempt*/) {
    if (!leadership_.leading()) return Then::kDone;
    const std::string claims = PathOfClaims(own_namespace_);
    HttpResponse response =
        CallAndLog(*api_, {"POST", claims, kJsonType, GuardObject(device.device_class).text()},
                   until_stopped_);
    if (response.ok()) {
      const std::string name = ReadName(Document::ParseJson(std::move(response.body)).root());
      const JsonObject patch{
          {"status", JsonObject{{"allocation", GuardAllocation(device.device)}}}};
      response = CallAndLog(
          *api_,
          {"PATCH", claims + "/" + UrlEscape(name) + "/status", kMergePatchType, patch.text()},
          until_stopped_);
    }
    return MayPass(response) ? Then::kRetry : Then::kDone;
  });
}

void Actuator::Send(WorkPool& pool, std::string key, HttpRequest request) {
  if (api_ == nullptr) return;
  // What has a key is a state that must arrive; an Event may be lost.
  const bool must_arrive = !key.empty();
  pool.Submit(std::move(key), [this, must_arrive, request = std::move(request)](int attempt) {
    if (!leadership_.leading()) return Then::kDone;
    const HttpResponse response = CallAndLog(*api_, request, until_stopped_);
    const bool again = must_arrive && MayPass(response) && (response.status != 409 || attempt == 0);
    return again ? Then::kRetry : Then::kDone;
  });
}

void Actuator::Record(const action::Notice& notice, Time now) {
  if (reports_.size() < kMostWaitingReports) Send(reports_, "", RequestFor(notice, now));
}

}  // namespace orslot
