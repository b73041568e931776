// Reads what the API server sends in bulk. Both throw InputError.

#pragma once

#include <functional>
#include <string>

#include "extender/kube/api.h"
#include "model/text/document.h"

namespace orslot {

// Parses an event, or a page of a list, whose items go to `visit`. The bulky fields that say
// nothing of scheduling read as null. So does whatever lies deeper than a Document allows: tenants
// control parts of their objects, and one pod must not make every pod unreadable.
Document ParseApiJson(std::string text, const std::function<void(Value)>& visit = nullptr);

// The token for the page after this one, or empty for the last.
std::string ContinueToken(const std::string& page);

// Calls `visit` with each object of a collection, a page at a time. `path` may have a query.
// Returns the last answer, which is the failure if there was one.
HttpResponse ListAll(KubeApi& api, const std::string& path, const CallOptions& options,
                     const std::function<void(Value)>& visit, int page_size = 500);

}  // namespace orslot
