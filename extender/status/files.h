// The page's files, which the build copies into the binary.

#pragma once

#include <string_view>

namespace orslot {

extern const std::string_view kStatusHtml;
extern const std::string_view kStatusCss;
extern const std::string_view kStatusScript;

}  // namespace orslot
