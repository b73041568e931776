// The other things that orslot writes to the API server, as requests ready to send.

#pragma once

#include <optional>
#include <string>

#include "extender/http/message.h"
#include "model/text/json.h"
#include "policies/actions.h"

namespace orslot {

std::string PathOf(const PodRef& pod);
std::string PathOfClaims(const std::string& ns);
std::string PathOfVersion(std::string_view api_version);
// Of one of our own kinds. `ns` is empty for the whole cluster, and `name` for all.
std::string PathOfOurs(std::string_view resource, const std::string& ns = "",
                       const std::string& name = "");
// Empty if `resource` is.
std::string PathOf(const ObjectRef& object, const std::string& ns, std::string_view resource);
// Empty for a kind that orslot's role may not read.
std::string PathOfController(const ObjectRef& owner, const std::string& ns);

// Makes or replaces one of our own objects. `fields` are those besides its kind and metadata.
HttpRequest ApplyRequest(const std::string& path, std::string_view kind, const JsonObject& metadata,
                         JsonObject fields);
// A strategic one, so conditions are merged by their type.
HttpRequest StatusPatch(const PodRef& pod, const JsonObject& status,
                        std::string_view resource_version = "");
// Without a grant for a pod that is not ours.
HttpRequest BindingRequest(const PodRef& pod, const std::string& node,
                           const std::optional<Grant>& grant);
HttpRequest DeleteRequest(const PodRef& pod, std::string_view resource_version = "");
HttpRequest EvictionRequest(const PodRef& pod, bool dry_run,
                            std::string_view resource_version = "");
// These write orslot.io/cleared, and remove it unless a later eviction has written its own.
HttpRequest RecordRequest(const PodRef& pod, const Cleared& cleared);
HttpRequest EraseRequest(const PodRef& pod, const Cleared& cleared);
HttpRequest FailRequest(const action::Fail& fail, std::string_view resource_version);

// Each names the object's UID, so that it cannot reach a later object of the same name.
HttpRequest RequestFor(const action::EndRun& end, Time now);
HttpRequest RequestFor(const action::Wake& wake, Time now);
HttpRequest RequestFor(const action::SaveReservation& save, Time now);
HttpRequest RequestFor(const action::ChangeClaim& change, Time now);
HttpRequest RequestFor(const action::Nominate& nominate, Time now);
HttpRequest RequestFor(const action::Report& report, Time now);
HttpRequest RequestFor(const action::Notice& notice, Time now);
HttpRequest RequestFor(const action::SaveAllocation& save, Time now);
HttpRequest RequestFor(const action::Manage& manage, Time now);

HttpRequest RequestFor(const action::SaveUsage& save, Time now);
HttpRequest RequestFor(const action::DeleteUsage& expired, Time now);

}  // namespace orslot
