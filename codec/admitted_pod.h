// The API server fills a pod in from its containers' resources, before our webhook and again after
// it. What it derived from resources that a shape replaces is not the user's, and goes with them.

#pragma once

#include "model/pod/requirements.h"
#include "model/text/document.h"

namespace orslot {

// Those that a LimitRange has given to `container`, by the pod's annotations.
std::vector<std::string_view> DefaultedDevices(Value annotations, Value container);

// The rest take `requirements` as read from the pod's spec.

// Drops the devices that a LimitRange gave to a new pod's `container`. Its shapes say what it gets.
void ReleaseDefaultedDevices(Value annotations, Value container, PodRequirements& requirements);

// Moves the tolerations that ExtendedResourceToleration added into `tolerated_resources`.
void ReleaseResourceTolerations(Value container, PodRequirements& requirements);

// Drops the pod-level requests that were defaulted. Throws InputError if the user set one that a
// shape sets too. From 1.37 they are filled in after the webhook, whether or not a limit is set.
enum class Defaulted { kBeforeWebhook, kWhenStored, kAfterOurCheck };
void ReleasePodLevelRequests(Defaulted when, PodRequirements& requirements);

}  // namespace orslot
