#pragma once

#include <string>

#include "codec/allocation_object.h"

namespace orslot {

using namespace std::chrono_literals;

inline constexpr Time kStart = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);

// An Allocation made at kStart, from its spec in YAML.
inline Allocation AllocationOf(const std::string& ns, const std::string& spec) {
  const Document object = Document::Parse("{metadata: {name: " + ns + "}, spec: " + spec + "}");
  Allocation allocation = ReadAllocation(object.root());
  allocation.uid = "uid-" + ns;
  allocation.created = kStart;
  return allocation;
}

}  // namespace orslot
