// How a World carries out the Scheduler's actions, and what its API server makes of them.

#include "tests/unit/support/world.h"

#include <algorithm>
#include <utility>

#include "extender/writes/bodies.h"
#include "extender/writes/evictor.h"
#include "extender/writes/pod_changer.h"

namespace orslot {

void World::Perform(const Action& action) {
  actions_.push_back(action);
  const auto change = [&](const auto& what) {
    Send("change " + what.pod.uid, [this, what](int attempt) {
      const PodChanger::Result outcome = PodChanger(api_, {}, {kGpu}).Try(what, attempt);
      if (outcome) scheduler_->Changed(what.pod.uid, what.id, *outcome);
      return outcome.has_value();
    });
  };
  const auto write = [&](const PodRef& object, const auto& what) {
    Deliver(std::to_string(action.index()) + object.uid, RequestFor(what, now_));
  };
  Dispatch(
      action, [&](const action::Ungate& ungate) { change(ungate); },
      [&](const action::Replace& replace) { change(replace); },
      [&](const action::Fail& fail) { change(fail); },
      [&](const action::Resize& resize) {
        Send("resize " + resize.group, [this, resize](int /*attempt*/) {
          const bool done = (!faults_ || Draw(10) > 0) && Resize(resize.owner.name, resize.workers);
          scheduler_->Resized(resize.group, resize.id, done ? Outcome::kDone : Outcome::kRefused);
          return true;
        });
      },
      [&](const action::Evict& evict) { Evict(evict); },
      [&](const action::CallOff& off) { called_off_[off.eviction] = true; },
      [&](const action::ChangeClaim& claim) { write(claim.claim, claim); },
      [&](const action::Guard& /*deallocated*/) { RetryUnschedulable(); },
      [&](const action::DeviceConflict& conflict) {
        offences_.push_back(conflict.claim.name + " has a device that another claim has");
      },
      [&](const action::SaveReservation& save) {
        Deliver((save.in_team ? "in team " : "reserved ") + save.pod.uid, RequestFor(save, now_));
      },
      [&](const action::EndRun& end) { Deliver("end " + end.pod.uid, RequestFor(end, now_)); },
      [&](const action::Wake& wake) { write(wake.pod, wake); },
      [&](const action::Nominate& nominate) { write(nominate.pod, nominate); },
      [&](const action::Report& report) { write(report.pod, report); },
      [&](const action::SaveAllocation& save) {
        const auto saved = allocations_.find(save.name);
        if (saved != allocations_.end() && saved->second.uid == save.uid)
          saved->second.status = save.status;
      },
      [&](const action::SaveUsage& save) {
        usage_[{save.record.ns, save.record.month}] = save.record;
      },
      [&](const action::DeleteUsage& expired) {
        usage_.erase({expired.ns, expired.month});
      },
      [&](const action::ResumeBinds& resume) {
        for (const std::string& uid : resume.uids) {
          if (parked_.erase(uid) > 0) to_bind_.insert(uid);
        }
      },
      [&](const action::MissedWakeup& missed) {
        offences_.push_back("a missed wake-up of " + missed.pod.ToString());
      },
      Ignore<action::Notice, action::Manage, action::Granted, action::Charged, action::Ended,
             action::Evicted, action::Note>());
}

void World::Evict(const action::Evict& evict) {
  if (on_evict) on_evict(evict);
  if (evict.pods[0].reason == "Moved" && watch_.empty() &&
      !objects_.at(evict.pods[0].uid).pod.movable) {
    offences_.push_back(evict.pods[0].name + " was moved, and does not ask for that");
  }
  action::Evict sent = evict;
  // The World resizes Jobs by itself, so it also stands in for the dry run.
  if (sent.taker && std::exchange(sent.taker->resize, std::nullopt) && resizes_refused)
    called_off_[evict.id] = true;
  Send("evict " + std::to_string(evict.id), [this, evict = std::move(sent)](int attempt) {
    const std::optional<Outcome> outcome =
        TryEvict(api_, {}, evict, now_, attempt, called_off_[evict.id]).outcome;
    if (outcome) scheduler_->Evicted(evict.id, *outcome);
    return outcome.has_value();
  });
}

void World::Deliver(std::string key, HttpRequest request) {
  Send(std::move(key), [this, request = std::move(request)](int /*attempt*/) {
    const int status = api_.Call(request).status;
    return status != 0 && status < 500;
  });
}

// As the WorkPool does, a newer write takes the place of one that waits.
void World::Send(std::string key, Write write) {
  std::erase_if(writes_, [&](const PendingWrite& waiting) { return waiting.key == key; });
  writes_.push_back({std::move(key), std::move(write)});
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

}  // namespace orslot
