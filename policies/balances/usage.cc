#include "policies/balances/usage.h"

#include <algorithm>
#include <cctype>
#include <utility>

namespace orslot {

std::string MetricLabelOf(std::string_view key) {
  std::string name = "label_" + std::string(key);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

void UsageBook::Load(UsageRecord record) {
  loaded_[record.month] = record.as_of;
  stored_.insert(record.month);
  records_[record.month] = std::move(record.lines);
}

void UsageBook::ClosePast() {
  records_.try_emplace(MonthOf(now_));
  stored_.insert(MonthOf(now_));
  changed_.insert(MonthOf(now_));
}

void UsageBook::Advance(Time now) {
  if (now <= now_) return;
  const Time before = std::exchange(now_, now);
  for (Lines::value_type& line : lines_) Count(line, line.second.flow, before, now);
  if (MonthOf(before) == MonthOf(now)) return;

  std::erase_if(lines_, [](const auto& line) { return line.second.meters == 0; });
  if (const auto present = records_.find(MonthOf(now)); present != records_.end()) {
    for (const auto& [key, usage] : present->second) lines_.try_emplace(key);
  }
}

UsageBook::Meter UsageBook::Start(UsageKey key, Flow flow, Time at) {
  if (lines_.size() >= kMostUsageKeys && !lines_.contains(key)) {
    Labels others;
    if (!key.labels.empty()) others.emplace(key.labels.begin()->first, kOtherValue);
    key.labels = std::move(others);
  }
  Lines::value_type& line = *lines_.try_emplace(std::move(key)).first;
  Count(line, flow, at, now_);
  line.second.flow.gpus += flow.gpus;
  line.second.flow.price += flow.price;
  ++line.second.meters;
  ++meters_;
  return {&line, flow, at};
}

void UsageBook::Stop(const Meter& meter, Time at) {
  Count(*meter.line, {-meter.flow.gpus, -meter.flow.price}, std::max(at, meter.started), now_);
  Line& line = meter.line->second;
  line.flow.gpus -= meter.flow.gpus;
  line.flow.price -= meter.flow.price;
  --line.meters;
  --meters_;
  const auto present = records_.find(MonthOf(now_));
  if (line.meters == 0 &&
      (present == records_.end() || !present->second.contains(meter.line->first))) {
    lines_.erase(lines_.find(meter.line->first));
  }
}

bool UsageBook::flowing() const {
  return std::ranges::any_of(lines_, [&](const auto& line) {
    return line.second.flow.gpus > 0 || (line.second.flow.price > 0 && charged_from_ != kNever);
  });
}

std::vector<UsageRecord> UsageBook::Records() const {
  std::vector<UsageRecord> records;
  records.reserve(records_.size());
  for (const auto& [month, lines] : records_) records.push_back(RecordOf(month));
  return records;
}

std::vector<UsageRecord> UsageBook::TakeChanged() {
  std::vector<UsageRecord> records;
  stored_.insert(changed_.begin(), changed_.end());
  for (const Month month : std::exchange(changed_, {})) records.push_back(RecordOf(month));
  return records;
}

std::vector<Month> UsageBook::Expire() {
  std::vector<Month> expired;
  while (!records_.empty() && records_.begin()->first < MonthOf(now_) - kMonthsKept) {
    changed_.erase(expired.emplace_back(records_.extract(records_.begin()).key()));
  }
  return expired;
}

const UsageBook::Lines& UsageBook::Counters() {
  for (auto& [key, line] : lines_) {
    line.highest = {std::max(line.highest.gpu_hours, line.total.gpu_hours),
                    std::max(line.highest.credits, line.total.credits)};
  }
  return lines_;
}

void UsageBook::Count(Lines::value_type& line, Flow flow, Time from, Time to) {
  if (flow.gpus == 0 && flow.price == 0) return;
  const Month first = std::max(MonthOf(from), MonthOf(now_) - kMonthsKept);
  for (Month month = first; StartOf(month) < to; month += std::chrono::months(1)) {
    const Time begin = std::max({from, StartOf(month), CountedUntil(month)});
    const Time end = std::min(to, EndOf(month));
    const auto since = [&](Time start) { return start < end ? end - start : Duration(0); };
    const Usage usage{CostOf(flow.gpus, since(begin)),
                      CostOf(flow.price, since(std::max(begin, charged_from_)))};
    if (usage == Usage()) continue;
    records_[month][line.first] += usage;
    line.second.total += usage;
    changed_.insert(month);
    if (records_[month][line.first] == Usage()) records_[month].erase(line.first);
    if (!records_[month].empty() || stored_.contains(month)) continue;
    records_.erase(month);
    changed_.erase(month);
  }
}

// A month without a record, before one that has, had nothing to count.
Time UsageBook::CountedUntil(Month month) const {
  const auto loaded = loaded_.lower_bound(month);
  return loaded != loaded_.end() ? loaded->second : Time();
}

UsageRecord UsageBook::RecordOf(Month month) const {
  return {ns_, month, std::max(now_, CountedUntil(month)), records_.at(month)};
}

}  // namespace orslot
