// Where a pod of a World stands, and how that is changed.

#pragma once

#include <string>

#include "model/pod/pod.h"
#include "model/text/json.h"

namespace orslot {

inline bool Holds(const Pod& pod) { return !pod.node.empty() && pod.phase == Pod::Phase::kLive; }

// To kube-scheduler, as one that it is to place.
inline bool IsVisible(const Pod& pod) {
  return pod.node.empty() && pod.phase == Pod::Phase::kLive && !pod.pending->gated &&
         !pod.pending->other_gates;
}

inline std::string StatusPatch(const JsonObject& status) {
  return JsonObject{{"status", status}}.text();
}

}  // namespace orslot
