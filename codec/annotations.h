// The names that orslot gives to things in Kubernetes objects.

#pragma once

#include <array>
#include <string_view>

namespace orslot {

inline constexpr std::string_view kDomain = "orslot.io/";
inline constexpr std::string_view kGate = "orslot.io/queue";
inline constexpr std::string_view kAdmittedCondition = "orslot.io/Admitted";
inline constexpr std::string_view kManagedLabel = "orslot.io/managed";
inline constexpr std::string_view kSharedGpusLabel = "orslot.io/shared-gpus";
inline constexpr std::string_view kShapeLabel = "orslot.io/shape";
inline constexpr std::string_view kGuardFinalizer = "orslot.io/device-guard";
inline constexpr std::string_view kExtendedResourceClaim =
    "resource.kubernetes.io/extended-resource-claim";
inline constexpr std::string_view kClaimSlot = "orslot-devices";  // In a pod's resourceClaims.
inline constexpr std::string_view kDevicesVariable = "NVIDIA_VISIBLE_DEVICES";

namespace annotation {

// Users write these on pods.
inline constexpr std::string_view kOrSlot = "orslot.io/or_slot";
inline constexpr std::string_view kBareOrSlot = "or_slot";
inline constexpr std::string_view kProfile = "orslot.io/profile";
inline constexpr std::string_view kContainer = "orslot.io/container";
inline constexpr std::string_view kDuration = "orslot.io/duration";
inline constexpr std::string_view kWaitTimeout = "orslot.io/wait-timeout";
inline constexpr std::string_view kReplace = "orslot.io/replace";
inline constexpr std::string_view kWorkers = "orslot.io/workers";
inline constexpr std::string_view kGroup = "orslot.io/group";
inline constexpr std::string_view kGroupMix = "orslot.io/group-mix";
inline constexpr std::string_view kGroupWithin = "orslot.io/group-within";
inline constexpr std::string_view kUseGpu = "orslot.io/use-gpu";
inline constexpr std::string_view kCheckpoint = "orslot.io/checkpoint";
inline constexpr std::string_view kPreemptible = "orslot.io/preemptible";
inline constexpr std::string_view kMove = "orslot.io/move";
inline constexpr std::string_view kTimeLimit = "orslot.io/time-limit";
inline constexpr std::array kUsers = {
    kOrSlot,      kContainer, kDuration,   kWaitTimeout, kReplace, kWorkers, kGroup,    kGroupMix,
    kGroupWithin, kUseGpu,    kCheckpoint, kPreemptible, kMove,    kProfile, kTimeLimit};

// Only orslot writes these on pods.
inline constexpr std::string_view kTicket = "orslot.io/ticket";
inline constexpr std::string_view kState = "orslot.io/state";
inline constexpr std::string_view kReplacing = "orslot.io/replacing";
inline constexpr std::string_view kWake = "orslot.io/wake";
inline constexpr std::string_view kShape = "orslot.io/shape";
inline constexpr std::string_view kGrant = "orslot.io/grant";
inline constexpr std::string_view kGpus = "orslot.io/gpus";
inline constexpr std::string_view kWorkerCount = "orslot.io/worker-count";
inline constexpr std::string_view kEvicting = "orslot.io/evicting";
inline constexpr std::string_view kCleared = "orslot.io/cleared";
inline constexpr std::string_view kReserved = "orslot.io/reserved";
inline constexpr std::string_view kReservedInTeam = "orslot.io/reserved-in-team";
inline constexpr std::string_view kExtended = "orslot.io/extended";  // Or an administrator.
inline constexpr std::array kOwn = {kTicket,   kState,          kReplacing,   kWake,     kShape,
                                    kGrant,    kGpus,           kWorkerCount, kEvicting, kCleared,
                                    kReserved, kReservedInTeam, kExtended};

// On the ResourceClaims that orslot writes.
inline constexpr std::string_view kDevices = "orslot.io/devices";

// On a Hold that only an administrator may release.
inline constexpr std::string_view kAdministrators = "orslot.io/administrators";

// On nodes.
inline constexpr std::string_view kTopology = "orslot.io/topology";
inline constexpr std::string_view kResources = "orslot.io/resources";
inline constexpr std::string_view kKeywords = "orslot.io/keywords";
inline constexpr std::string_view kUnavailable = "orslot.io/unavailable";

}  // namespace annotation
}  // namespace orslot
