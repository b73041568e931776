// Letters of ASCII, which is all that Kubernetes allows in names.

#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace orslot {

inline std::string ToLower(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

}  // namespace orslot
