#include "extender/server/actuator.h"

#include <spdlog/spdlog.h>

#include "extender/objects/bodies.h"
#include "extender/objects/pod_patches.h"
#include "extender/server/thread_reader.h"
#include "policies/readers/annotations.h"

namespace orslot {
namespace {

using Then = WorkPool::Then;

constexpr int kAttempts = 6;
constexpr Duration kBetweenReports = std::chrono::milliseconds(5);
// Behind this many reports an Event would be too late to help, and the condition says the same.
constexpr size_t kMostWaitingReports = 1000;

bool MayPass(const HttpResponse& response) {
  return response.status == 0 || response.status == 401 || response.status == 409 ||
         response.status == 429 || response.status >= 500;
}

HttpRequest Patch(const PodRef& pod, const JsonPatch& patch, const char* subresource = "") {
  return {"PATCH", PathOf(pod) + subresource, kJsonPatchType, patch.text()};
}

}  // namespace

Actuator::Actuator(KubeApi* api, Engine& engine, const Leadership& leadership, WorkPool& pool,
                   std::string gpu_resource)
    : api_(api),
      engine_(engine),
      leadership_(leadership),
      pool_(pool),
      gpu_resource_(std::move(gpu_resource)),
      reports_(1, kBetweenReports) {}

void Actuator::Perform(const Action& action, Time now) {
  if (const auto* release = std::get_if<action::Release>(&action)) return ChangePod(*release);
  if (const auto* replace = std::get_if<action::Replace>(&action)) return ChangePod(*replace);
  if (const auto* fail = std::get_if<action::Fail>(&action)) return ChangePod(*fail);
  if (api_ == nullptr) return;

  if (const auto* wake = std::get_if<action::Wake>(&action)) {
    Send(pool_, "wake " + wake->pod.uid, RequestFor(*wake, now));
  } else if (const auto* nominate = std::get_if<action::Nominate>(&action)) {
    Send(pool_, "nominate " + nominate->pod.uid, RequestFor(*nominate, now));
  } else if (const auto* save = std::get_if<action::SaveAllocation>(&action)) {
    Send(pool_, "save " + save->name, RequestFor(*save, now));
  } else if (const auto* manage = std::get_if<action::Manage>(&action)) {
    Send(pool_, "manage " + manage->ns, RequestFor(*manage, now));
  } else if (const auto* notice = std::get_if<action::Notice>(&action)) {
    Record(*notice, now);
  } else if (const auto* report = std::get_if<action::Report>(&action)) {
    Send(reports_, "report " + report->pod.uid, RequestFor(*report, now));
    if (!report->reason) Record({"Pod", report->pod, false, "Granted", report->message}, now);
    if (report->reason && report->new_reason) {
      Record({"Pod", report->pod, report->reason == WaitReason::kUnsatisfiable,
              std::string(NameOf(*report->reason)), report->message},
             now);
    }
  }
}

// Reads the pod before each try: the patches are built on what is really there.
template <typename Change>
void Actuator::ChangePod(const Change& change) {
  const auto answer = [this, uid = change.pod.uid](Outcome outcome) {
    engine_.Post([uid, outcome](Scheduler& scheduler) { scheduler.Changed(uid, outcome); });
    return Then::kDone;
  };
  if (api_ == nullptr) {
    answer(Outcome::kRefused);
    return;
  }
  pool_.Submit("change " + change.pod.uid, [this, change, answer](int attempt) {
    if (!leadership_.leading()) return Then::kDone;
    HttpResponse read = Call({"GET", PathOf(change.pod)});
    if (read.status == 404) return Then::kDone;  // The watch will tell.
    if (!read.ok()) return Then::kRetry;
    const Document pod = Document::ParseJson(std::move(read.body));
    const Value metadata = pod.root()["metadata"];
    if (metadata["uid"].text() != change.pod.uid || metadata["deletionTimestamp"])
      return Then::kDone;
    const Step step = Apply(change, pod.root(), attempt);
    return step ? answer(*step) : Then::kRetry;
  });
}

Actuator::Step Actuator::Apply(const action::Release& release, Value pod, int attempt) {
  const Pod read = ThreadPodReader(gpu_resource_).Read(pod);
  if (!read.ask || !read.pending->written) return Outcome::kFailed;
  const bool same_form = read.pending->written->form == release.form;
  if (!read.pending->gated) return same_form ? Outcome::kDone : Outcome::kFailed;
  const Step or_give_up = attempt < kAttempts ? Step() : Outcome::kFailed;

  if (const JsonPatch resize = ResizePatch(pod, read, release.form); !resize.empty()) {
    const HttpResponse resized = Call(Patch(release.pod, resize, "/resize"));
    if (MayPass(resized)) return or_give_up;
    // A pod that cannot be brought back to its own form goes as it is, and pays for that.
    if (!resized.ok() && !same_form) return Outcome::kRefused;
  }
  const HttpResponse released =
      Call(Patch(release.pod, ReleasePatch(pod, read, release.form, release.ticket)));
  if (released.ok()) return Outcome::kDone;
  // A failed test is a 422 like any other refusal, so a refusal gets one more look.
  return MayPass(released) || attempt == 0 ? or_give_up : Outcome::kRefused;
}

Actuator::Step Actuator::Apply(const action::Replace& replace, Value pod, int attempt) {
  if (pod["spec"]["nodeName"]) {
    const JsonPatch reprieve = ReprievePatch(pod);
    return reprieve.empty() || Call(Patch(replace.pod, reprieve)).ok() ? Outcome::kRefused : Step();
  }
  std::string version = pod["metadata"]["resourceVersion"].str();
  if (const JsonPatch mark = ReplacementPatch(pod, replace.lineage); !mark.empty()) {
    HttpResponse marked = Call(Patch(replace.pod, mark));
    if (!marked.ok()) {
      // Once the pod may be marked there is no way back: its Job no longer tracks it.
      const bool unmarked =
          !MayPass(marked) && !pod["metadata"]["annotations"][annotation::kReplacing];
      return unmarked && attempt >= kAttempts ? Outcome::kFailed : Step();
    }
    version =
        Document::ParseJson(std::move(marked.body)).root()["metadata"]["resourceVersion"].str();
  }
  return Call(DeleteRequest(replace.pod, version)).ok() ? Outcome::kDone : Step();
}

Actuator::Step Actuator::Apply(const action::Fail& fail, Value pod, int attempt) {
  if (pod["spec"]["nodeName"]) return Outcome::kRefused;
  if (Call(FailRequest(fail, pod["metadata"]["resourceVersion"].text())).ok())
    return Outcome::kDone;
  return attempt < kAttempts ? Step() : Outcome::kFailed;
}

HttpResponse Actuator::Call(const HttpRequest& request) {
  HttpResponse response = api_->Call(request, until_stopped_);
  if (!response.ok()) {
    const bool overtaken = response.status == 404 || response.status == 409;
    spdlog::log(overtaken ? spdlog::level::debug : spdlog::level::warn, "{} {}: {}", request.method,
                request.path, DescribeFailure(response));
  }
  return response;
}

void Actuator::Send(WorkPool& pool, std::string key, HttpRequest request) {
  // What has a key is a state that must arrive; an Event may be lost.
  const bool must_arrive = !key.empty();
  pool.Submit(std::move(key), [this, must_arrive, request = std::move(request)](int attempt) {
    if (!leadership_.leading()) return Then::kDone;
    const HttpResponse response = Call(request);
    const bool again = must_arrive && MayPass(response) && (response.status != 409 || attempt == 0);
    return again ? Then::kRetry : Then::kDone;
  });
}

void Actuator::Record(const action::Notice& notice, Time now) {
  if (reports_.size() < kMostWaitingReports) Send(reports_, "", RequestFor(notice, now));
}

}  // namespace orslot
