// The seeds of a model test, which the environment may change.

#pragma once

#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <string>

#include "tests/unit/support/world.h"

namespace orslot {

inline uint64_t FromEnvironment(const char* name, uint64_t unset) {
  const char* const given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? std::stoull(given) : unset;
}

// Adds the run's actions to the file that ORSLOT_MODEL_RECORD names, if it is set.
inline void Record(const World& world) {
  const char* const file = std::getenv("ORSLOT_MODEL_RECORD");  // NOLINT(concurrency-mt-unsafe)
  if (file != nullptr) std::ofstream(file, std::ios::app) << world.Transcript() << "\n";
}

inline void ForEachSeed(const std::function<void(uint64_t)>& run) {
  spdlog::set_level(spdlog::level::off);
  const uint64_t first = FromEnvironment("ORSLOT_MODEL_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + FromEnvironment("ORSLOT_MODEL_SEEDS", 60); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    EXPECT_NO_THROW(run(seed));
  }
}

}  // namespace orslot
