// The actions that the Scheduler's owner has not collected yet.

#pragma once

#include <utility>
#include <vector>

#include "policies/actions.h"

namespace orslot {

class Outbox {
 public:
  void Emit(Action action) { actions_.push_back(std::move(action)); }
  void Note(const PodRef& pod, std::string text) { Emit(action::Note{pod, std::move(text)}); }
  ActionId NextId() { return ++last_id_; }

  // kube-scheduler is asking about the pod already.
  void CancelWake(const std::string& uid) {
    std::erase_if(actions_, [&](const Action& action) {
      const auto* wake = std::get_if<action::Wake>(&action);
      return wake != nullptr && wake->pod.uid == uid;
    });
  }

  bool empty() const { return actions_.empty(); }
  std::vector<Action> Take() { return std::exchange(actions_, {}); }

 private:
  std::vector<Action> actions_;
  ActionId last_id_ = 0;
};

}  // namespace orslot
