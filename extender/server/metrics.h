// The Prometheus metrics. docs/metrics.md lists them. Only those of usage take text from a pod.

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "policies/actions.h"

namespace orslot {

class Scheduler;

// One metric's values at one moment.
struct Reading {
  std::string name;
  std::string help;
  std::vector<std::pair<Labels, double>> samples;
  bool counts = false;  // It is a counter, which the Scheduler keeps.
};

// From the Scheduler at each scrape, so that none can drift or outlive what it measures.
// Quick enough for the engine's thread.
std::vector<Reading> TakeReadings(const Scheduler& scheduler);

// The counters and histograms. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void Count(const Action& action);
  void ObserveRequest(const std::string& verb, std::chrono::duration<double> took);

  // In the text format.
  std::string Render(const std::vector<Reading>& readings) const;

 private:
  struct Families;

  std::unique_ptr<Families> families_;
};

}  // namespace orslot
