// What one namespace has used, by month, GPU model and labels. It is metered like an Account, from
// the same starts and ends, so its credits add up to the account's.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>
#include "model/api/constraints.h"
#include "model/api/time.h"
#include "policies/balances/credits.h"

namespace orslot {

// Besides the present one.
inline constexpr std::chrono::months kMonthsKept(13);
// Tenants choose their labels' values, so a namespace has so many keys a month. Further ones have
// kOtherValue for each label, which no real label can be.
inline constexpr size_t kMostUsageKeys = 200;
inline constexpr std::string_view kOtherValue = "(other)";

struct UsageKey {
  std::string model;
  Labels labels;
  auto operator<=>(const UsageKey&) const = default;
};

// GPU time is counted as credits are, at a price of 1, which makes it as exact.
struct Usage {
  Credits gpu_hours = 0;
  Credits credits = 0;
  bool operator==(const Usage&) const = default;

  Usage& operator+=(const Usage& more) {
    gpu_hours += more.gpu_hours;
    credits += more.credits;
    return *this;
  }
};

// One month of one namespace, up to `as_of`. Written whole, so that a restart counts nothing twice.
struct UsageRecord {
  std::string ns;
  Month month{};
  Time as_of;
  std::map<UsageKey, Usage> lines;
};

// The name of a pod's label among a metric's: "label_" and the key, in letters, digits and "_".
std::string MetricLabelOf(std::string_view key);

// Time only moves forward here, as in an Account.
class UsageBook {
 public:
  struct Flow {
    Rate gpus = 0;
    Rate price = 0;
  };
  struct Line {
    Flow flow;
    int meters = 0;
    Usage total;    // Since the book was opened.
    Usage highest;  // That total, as it has been shown. A late end can lower it.
  };
  using Lines = std::map<UsageKey, Line>;
  // One running pod.
  struct Meter {
    Lines::value_type* line = nullptr;  // Null unless it has been started.
    Flow flow;
    Time started;
  };

  explicit UsageBook(std::string ns) : ns_(std::move(ns)) {}

  // Before any meter starts.
  void Load(UsageRecord record);
  // Credits are counted from this time on: never, while the namespace has no Allocation.
  void ChargeFrom(Time from) { charged_from_ = from; }
  // Has the present month saved though it be empty, so that no restart charges for earlier pods.
  void ClosePast();
  Time charged_from() const { return charged_from_; }
  // Everything below is as of the last call.
  void Advance(Time now);
  // Either time may be past. Nothing that a loaded record has is counted again, or taken back.
  Meter Start(UsageKey key, Flow flow, Time at);
  void Stop(const Meter& meter, Time at);

  // Whether time passing adds to it.
  bool flowing() const;
  bool empty() const { return records_.empty() && meters_ == 0; }
  bool has_changes() const { return !changed_.empty(); }
  // The oldest first.
  std::vector<UsageRecord> Records() const;
  std::vector<UsageRecord> TakeChanged();
  // Forgets the months that are no longer kept, and returns them.
  std::vector<Month> Expire();
  const Lines& Counters();

 private:
  void Count(Lines::value_type& line, Flow flow, Time from, Time to);
  Time CountedUntil(Month month) const;
  UsageRecord RecordOf(Month month) const;

  std::string ns_;
  Time now_;
  Time charged_from_ = kNever;
  Lines lines_;  // Those that run, or that the present month has.
  int meters_ = 0;
  std::map<Month, std::map<UsageKey, Usage>> records_;
  std::map<Month, Time> loaded_;  // The `as_of` of each.
  std::set<Month> stored_;
  std::set<Month> changed_;
};

}  // namespace orslot
