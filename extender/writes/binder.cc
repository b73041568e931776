#include "extender/writes/binder.h"

#include <algorithm>

#include "extender/server/thread_reader.h"
#include "extender/writes/bodies.h"

namespace orslot {
namespace {

using Then = WorkPool::Then;

constexpr size_t kMostPassing = 10'000;

}  // namespace

Binder::Binder(KubeApi* api, Engine& engine, const Leadership& leadership, WorkPool& pool,
               PodOptions pod_options)
    : api_(api),
      engine_(engine),
      leadership_(leadership),
      pool_(pool),
      pod_options_(std::move(pod_options)) {}

void Binder::Bind(Call call) {
  engine_.Post([this, call = std::move(call)](Scheduler& scheduler) {
    // kube-scheduler has given up on the earlier call, which may name another node.
    if (const auto earlier = parked_.extract(call.pod.uid))
      earlier.mapped().answer("a later bind has taken its place");
    Decide(scheduler, call, false);
  });
}

void Binder::Resume(std::vector<std::string> uids) {
  engine_.Post([this, uids = std::move(uids)](Scheduler& scheduler) {
    for (const std::string& uid : uids) {
      if (const auto parked = parked_.extract(uid)) Decide(scheduler, parked.mapped(), false);
    }
  });
}

void Binder::NotePassing(const Pod& pod) {
  if (passing_.size() == kMostPassing) passing_.clear();
  Pod& kept = passing_[pod.ref.uid] = pod;
  kept.requirements = nullptr;
  kept.pending = nullptr;
}

void Binder::Decide(Scheduler& scheduler, const Call& call, bool has_read) {
  if (!scheduler.granting() || !leadership_.leading()) return call.answer("it is not granting");
  const BindDecision decision = scheduler.Bind(call.pod.uid, call.node);
  switch (decision.kind) {
    case BindDecision::Kind::kAlready:
      return call.answer("");
    case BindDecision::Kind::kRefuse:
      return call.answer(decision.why);
    case BindDecision::Kind::kWait:
      return Park(call, decision, scheduler.now());
    case BindDecision::Kind::kBind:
      return Write(call, decision.grant);
    case BindDecision::Kind::kUnknown:
      break;
  }

  auto passing = passing_.extract(call.pod.uid);
  if (api_ != nullptr) return passing || has_read ? Write(call, std::nullopt) : ReadAndDecide(call);
  if (!passing) return call.answer("the pod has not passed filter");
  passing.mapped().node = call.node;
  scheduler.SetPod(passing.mapped());
  call.answer("");
}

// kube-scheduler counts a pod as placed while its bind is open, so the group's later members are
// judged beside it. An error costs only a retry.
void Binder::Park(Call call, const BindDecision& decision, Time now) {
  call.gives_up = std::min(call.gives_up, now + decision.patience);
  if (call.gives_up <= now) return call.answer(decision.why);
  const Duration pause = std::min(kBindPatience, call.gives_up - now);
  call.parking = next_parking_++;
  const auto ask_again = [this, uid = call.pod.uid, parking = call.parking](Scheduler& scheduler) {
    const auto parked = parked_.find(uid);
    if (parked != parked_.end() && parked->second.parking == parking)
      Decide(scheduler, parked_.extract(parked).mapped(), false);
  };
  if (!parked_.try_emplace(call.pod.uid, call).second) return call.answer(decision.why);
  pool_.Submit(
      "",
      [this, ask_again](int /*attempt*/) {
        engine_.Post(ask_again);
        return Then::kDone;
      },
      pause);
}

// After a restart between filter and bind, only the pod itself says whether it is ours.
void Binder::ReadAndDecide(const Call& call) {
  pool_.Submit("", [this, call](int /*attempt*/) {
    HttpResponse read = api_->Call({"GET", PathOf(call.pod)}, until_stopped_);
    if (!read.ok()) {
      call.answer("the pod could not be read: " + DescribeFailure(read));
      return Then::kDone;
    }
    const Document object = Document::ParseJson(std::move(read.body));
    const Pod pod = ThreadPodReader(pod_options_).Read(object.root());
    if (pod.ref.uid != call.pod.uid) {
      call.answer("the pod has been replaced by another of its name");
    } else if (!pod.node.empty()) {
      call.answer(pod.node == call.node ? "" : "the pod is already bound to " + pod.node);
    } else if (!pod.problem.empty() && IsAnnotated(object.root())) {
      call.answer(pod.problem);
    } else {
      engine_.Post([this, call, pod](Scheduler& scheduler) {
        if (scheduler.granting()) scheduler.Consider(pod);
        Decide(scheduler, call, true);
      });
    }
    return Then::kDone;
  });
}

void Binder::Write(const Call& call, const std::optional<Grant>& grant) {
  if (api_ == nullptr) return Conclude(call, Outcome::kDone, "");
  pool_.Submit("", [this, call, grant, written = HttpResponse()](int attempt) mutable {
    if (attempt == 0) {
      if (!leadership_.leading()) {
        call.answer("it is no longer the leader");
        return Then::kDone;
      }
      written = api_->Call(BindingRequest(call.pod, call.node, grant), until_stopped_);
    }
    const bool refused = written.status >= 400 && written.status < 500;
    const std::optional<Outcome> outcome = written.ok() ? Outcome::kDone : ReadBack(call, refused);
    const std::string error =
        outcome == Outcome::kDone ? "" : "the Binding failed: " + DescribeFailure(written);
    if (outcome) {
      Conclude(call, *outcome, error);
      return Then::kDone;
    }
    // The room stays held until we know.
    call.answer(error);
    return leadership_.leading() ? Then::kRetry : Then::kDone;
  });
}

// A Binding that seems to have failed may have been stored, by this call or an earlier one.
std::optional<Outcome> Binder::ReadBack(const Call& call, bool refused) {
  HttpResponse read = api_->Call({"GET", PathOf(call.pod)}, until_stopped_);
  if (read.status == 404) return Outcome::kRefused;
  if (!read.ok()) return std::nullopt;
  const Document pod = Document::ParseJson(std::move(read.body));
  if (pod.root()["metadata"]["uid"].text() != call.pod.uid) return Outcome::kRefused;
  if (pod.root()["spec"]["nodeName"].text() == call.node) return Outcome::kDone;
  return refused ? Outcome::kRefused : Outcome::kFailed;
}

void Binder::Conclude(const Call& call, Outcome outcome, const std::string& error) {
  // Posted before the answer, so that the Scheduler hears of it before kube-scheduler's next call.
  engine_.Post([this, uid = call.pod.uid, outcome](Scheduler& scheduler) {
    scheduler.Bound(uid, outcome);
    if (parked_.contains(uid)) Resume({uid});
  });
  call.answer(error);
}

}  // namespace orslot
