// The page's files, which the build copies into the binary.

#pragma once

#include <span>
#include <string_view>

namespace orslot {

struct StatusFile {
  std::string_view path;
  std::string_view type;
  std::string_view content;
};

std::span<const StatusFile> StatusFiles();

}  // namespace orslot
