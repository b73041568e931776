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
          Deliver(std::to_string(action.index()) + kind.pod.uid, RequestFor(kind, now_));
        } else if constexpr (std::is_same_v<Kind, action::ChangeClaim>) {
          Deliver("claim " + kind.claim.uid, RequestFor(kind, now_));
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
  if (evict.reason == "Moved" && watch_.empty() && !objects_.at(evict.pods[0].uid).pod.movable) {
    offences_.push_back(evict.pods[0].name + " was moved, and does not ask for that");
  }
  Send("evict " + std::to_string(evict.id), [this, evict](int attempt) {
    const std::optional<Outcome> outcome = TryEvict(api_, {}, evict, now_, attempt).outcome;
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
