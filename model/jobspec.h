// Reads a request's third form, a Flux jobspec. Private to ParseRequest.

#pragma once

#include "model/document.h"
#include "model/request.h"

namespace orslot {

// The result still needs Finish. Throws InputError.
Request ReadJobspec(Value root, const RequestOptions& options);

}  // namespace orslot
