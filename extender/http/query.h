// The query of a request's path.

#pragma once

#include <string>
#include <string_view>

namespace orslot {

// Decoded; empty if there is none. Throws InputError unless it is UTF-8.
std::string QueryParameter(std::string_view path, std::string_view name);

}  // namespace orslot
