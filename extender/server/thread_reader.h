#pragma once

#include "codec/pod_reader.h"

namespace orslot {

// The calling thread's own, since a PodReader remembers what it has parsed. A process has one set
// of options.
inline PodReader& ThreadPodReader(const PodOptions& options) {
  thread_local PodReader reader(options);
  return reader;
}

}  // namespace orslot
