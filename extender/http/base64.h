#pragma once

#include <string>
#include <string_view>

namespace orslot {

std::string ToBase64(std::string_view bytes);
// Skips line breaks. Throws InputError.
std::string FromBase64(std::string_view text);

}  // namespace orslot
