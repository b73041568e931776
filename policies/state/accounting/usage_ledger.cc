#include "policies/state/accounting/usage_ledger.h"

#include <algorithm>
#include <array>

namespace orslot {
namespace {

std::array<std::string, 3> GpuResources(const SchedulerConfig& config) {
  return {config.gpu_resource, "nvidia.com/gpu", "amd.com/gpu"};
}

Prices GpuHours(const SchedulerConfig& config) {
  PriceRule rule;
  for (const std::string& gpu : GpuResources(config)) rule.resources[gpu] = kCreditAnHour;
  return {{rule}};
}

}  // namespace

std::string GpuModelOf(const Resources& held, const NodeKind& kind, const SchedulerConfig& config) {
  for (const auto& [name, amount] : held) {
    if (amount == 0 || !IsExtended(name)) continue;
    if (!IsMigSlice(name) && !kind.parts.contains(name) &&
        std::ranges::count(GpuResources(config), name) == 0)
      continue;
    const Labels& labels = kind.LabelsOf(name, held);
    for (const std::string& key :
         {config.gpu_model_label, std::string(kAttributeLabel) + "productName"}) {
      if (const auto model = labels.find(key); model != labels.end()) return model->second;
    }
  }
  return "";
}

UsageLedger::UsageLedger(const ClusterState& cluster, Outbox& outbox)
    : cluster_(cluster),
      outbox_(outbox),
      gpu_hours_(GpuHours(cluster.config())),
      pace_(kBetweenUsageSaves, kSavesAtOnce) {}

void UsageLedger::Load(UsageRecord record) {
  if (started_) return;
  Entry& entry = books_.try_emplace(record.ns, Entry{UsageBook(record.ns)}).first->second;
  entry.book.Load(std::move(record));
  entry.revision = 1;
}

// Each Allocation is taken to have had its namespaces since it was made.
void UsageLedger::Start() {
  for (const auto& [ns, tenant] : cluster_.tenants()) {
    if (const Allocation* allocation = tenant->allocation()) {
      Open(ns).second.book.ChargeFrom(allocation->created.value_or(cluster_.now()));
    }
  }
  started_ = true;
  if (!books_.empty()) next_expiry_ = cluster_.now();
}

void UsageLedger::FollowAllocations() {
  if (!started_) return;
  for (auto& [ns, entry] : books_) {
    const bool charged = AllocationOf(ns) != nullptr;
    if (charged == (entry.book.charged_from() != kNever)) continue;
    Books::value_type& opened = Open(ns);
    entry.book.ChargeFrom(charged ? cluster_.now() : kNever);
    if (charged) entry.book.ClosePast();
    SaveAfter(opened, kSaveAfterChange);
  }
}

UsageBook::Meter UsageLedger::StartMeter(const Booking& booking, const NodeKind& kind,
                                         const Labels* labels, Time at) {
  const Resources& held = booking.footprint.total;
  Books::value_type& entry = Open(booking.tenant->name());
  const UsageBook::Meter meter = entry.second.book.Start(
      {GpuModelOf(held, kind, cluster_.config()), labels != nullptr ? *labels : Labels()},
      {gpu_hours_.RateOn(kind, held), booking.meter.rate}, at);
  SaveAfter(entry, kSaveAfterChange);
  return meter;
}

Usage UsageLedger::StopMeter(const Booking& booking, const UsageBook::Meter& meter, Time at) {
  Books::value_type& entry = Open(booking.tenant->name());
  entry.second.book.Stop(meter, at);
  SaveAfter(entry, kSaveAfterChange);
  const auto since = [&](Time from) { return at > from ? at - from : Duration(0); };
  return {
      CostOf(meter.flow.gpus, since(meter.started)),
      CostOf(meter.flow.price, since(std::max(meter.started, entry.second.book.charged_from())))};
}

void UsageLedger::Run() {
  if (next_run() <= cluster_.now() && next_expiry_ <= cluster_.now()) Expire();
  while (next_run() <= cluster_.now()) Save(Open(std::string(due_.begin()->second)));
}

Time UsageLedger::next_run() const {
  if (!cluster_.config().save_balances) return kNever;
  return std::min(next_expiry_,
                  due_.empty() ? kNever : std::max(due_.begin()->first, pace_.next()));
}

void UsageLedger::SaveAll() {
  for (const auto& [ns, entry] : books_) Save(Open(ns));
}

std::map<std::string, uint64_t> UsageLedger::Revisions() const {
  std::map<std::string, uint64_t> revisions;
  for (const auto& [ns, entry] : books_) {
    if (entry.revision > 0) revisions.emplace_hint(revisions.end(), ns, entry.revision);
  }
  return revisions;
}

std::vector<UsageRecord> UsageLedger::RecordsOf(const std::string& ns) {
  return books_.contains(ns) ? Open(ns).second.book.Records() : std::vector<UsageRecord>();
}

std::vector<UsageCount> UsageLedger::Counters() {
  std::vector<UsageCount> counts;
  for (auto& [ns, entry] : books_) {
    entry.book.Advance(cluster_.now());
    if (entry.revision == 0 && !entry.book.has_changes()) continue;
    for (const auto& [key, line] : entry.book.Counters()) counts.push_back({ns, key, line.highest});
  }
  return counts;
}

UsageLedger::Books::value_type& UsageLedger::Open(const std::string& ns) {
  auto entry = books_.find(ns);
  if (entry == books_.end()) {
    entry = books_.emplace(ns, Entry{UsageBook(ns)}).first;
    if (AllocationOf(ns) != nullptr) entry->second.book.ChargeFrom(Time());
    next_expiry_ = std::min(next_expiry_, EndOf(MonthOf(cluster_.now())));
  }
  entry->second.book.Advance(cluster_.now());
  return *entry;
}

const Allocation* UsageLedger::AllocationOf(const std::string& ns) const {
  const auto tenant = cluster_.tenants().find(ns);
  return tenant != cluster_.tenants().end() ? tenant->second->allocation() : nullptr;
}

// So long after its last save, if there will be anything to save.
void UsageLedger::SaveAfter(Books::value_type& entry, Duration pause) {
  auto& [ns, its] = entry;
  const Time due = std::max(cluster_.now() + Duration(1), its.saved_at + pause);
  if (due >= its.due || !(its.book.has_changes() || its.book.flowing())) return;
  due_.erase({its.due, ns});
  due_.emplace(its.due = due, ns);
}

void UsageLedger::Save(Books::value_type& entry) {
  auto& [ns, its] = entry;
  due_.erase({std::exchange(its.due, kNever), ns});
  for (UsageRecord& record : its.book.TakeChanged()) {
    outbox_.Emit(action::SaveUsage{std::move(record)});
    pace_.Spend(cluster_.now());
    ++its.revision;
  }
  its.saved_at = cluster_.now();
  SaveAfter(entry, kSaveWhileRunning);
}

void UsageLedger::Expire() {
  for (auto entry = books_.begin(); entry != books_.end();) {
    Entry& its = Open(entry->first).second;
    for (const Month month : its.book.Expire()) {
      outbox_.Emit(action::DeleteUsage{entry->first, month});
      ++its.revision;
    }
    entry = its.book.empty() && its.due == kNever ? books_.erase(entry) : std::next(entry);
  }
  next_expiry_ = books_.empty() ? kNever : EndOf(MonthOf(cluster_.now()));
}

}  // namespace orslot
