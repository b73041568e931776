#include "extender/server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <set>

#include "policies/scheduler.h"

namespace orslot {
namespace {

using Buckets = prometheus::Histogram::BucketBoundaries;

Buckets WaitBuckets() { return {0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14400, 86400, 604800}; }
Buckets RequestBuckets() {
  return {0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10};
}

double InUnits(const std::string& resource, __int128 amount) {
  return static_cast<double>(amount) / (IsCountedInBytes(resource) ? 1 : kUnit);
}

void ReadResources(const Scheduler& scheduler, std::vector<Reading>& readings) {
  Reading capacity{"resource_capacity", "What the nodes have, in cores, cards or bytes."};
  Reading allocated{"resource_allocated", "What bound pods and tickets hold of it."};
  Reading idled{"resource_reserved_idle", "What is free of it on reserved nodes."};
  for (const ResourceTotal& total : scheduler.Totals()) {
    const Labels labels = {{"resource", total.name}};
    capacity.samples.emplace_back(labels, InUnits(total.name, total.capacity));
    allocated.samples.emplace_back(labels, InUnits(total.name, total.capacity - total.free));
    idled.samples.emplace_back(labels, InUnits(total.name, total.reserved));
  }
  readings.insert(readings.end(), {capacity, allocated, idled});
}

void ReadBalances(const std::vector<BalanceView>& teams, std::vector<Reading>& readings) {
  Reading balance{"balance", "An Allocation's balance, in credits."};
  Reading reserved{"reserved", "The credits that its tickets and pods have reserved."};
  Reading used{"used", "The credits that it has used since it was made."};
  for (const BalanceView& team : teams) {
    const Labels labels = {{"namespace", team.ns}};
    used.samples.emplace_back(labels, CreditsToDouble(team.used));
    if (!team.has_credits) continue;
    balance.samples.emplace_back(labels, CreditsToDouble(team.balance));
    reserved.samples.emplace_back(labels, CreditsToDouble(team.reserved));
  }
  readings.insert(readings.end(), {balance, reserved, used});
}

void ReadTeamQuota(const std::vector<BalanceView>& teams, const std::string& gpu,
                   std::vector<Reading>& readings) {
  Reading in_use{"allocation_in_use", "What a team holds, with the teams below it."};
  Reading borrowed{"allocation_borrowed", "The part of that beyond its guarantee."};
  Reading guaranteed{"allocation_guaranteed", "What it is guaranteed."};
  Reading limit{"allocation_limit", "The most that it may hold."};
  Reading lending_limit{"allocation_lending_limit",
                        "The most of its guarantee that others may borrow."};
  Reading recent_use{"allocation_recent_use",
                     "The credits that a value of its shareBy label has lately used."};
  for (const BalanceView& team : teams) {
    const auto add = [&](Reading& reading, const std::string& name, const Resources& amounts) {
      reading.samples.emplace_back(Labels{{"allocation", team.ns}, {"resource", name}},
                                   InUnits(name, amounts[name]));
    };
    std::set<std::string> names = {gpu};
    for (const Resources* part : {&team.in_use, &team.guaranteed, &team.limit}) {
      for (const auto& [name, amount] : *part) names.insert(name);
    }
    for (const std::string& name : names) {
      add(in_use, name, team.in_use);
      add(borrowed, name, team.borrowed);
      add(guaranteed, name, team.guaranteed);
    }
    for (const auto& [name, amount] : team.limit) add(limit, name, team.limit);
    for (const auto& [name, amount] : team.lending_limit)
      add(lending_limit, name, team.lending_limit);
    for (const auto& [user, use] : team.recent_use_by)
      recent_use.samples.emplace_back(Labels{{"allocation", team.ns}, {"user", user}}, use);
  }
  readings.insert(readings.end(), {in_use, borrowed, guaranteed, limit, lending_limit, recent_use});
}

void ReadConditions(const std::vector<BalanceView>& teams, std::vector<Reading>& readings) {
  Reading condition{"allocation_condition", "1 if the Allocation's condition is true."};
  for (const BalanceView& team : teams) {
    for (const auto& [type, holds] : {std::pair("Valid", team.valid),
                                      {"GuaranteeFits", team.guarantee_fits},
                                      {"GuaranteeKept", team.guarantee_kept},
                                      {"Effective", team.effective}}) {
      condition.samples.emplace_back(Labels{{"allocation", team.ns}, {"condition", type}}, holds);
    }
  }
  readings.push_back(std::move(condition));
}

void ReadUsage(std::vector<UsageCount> counts, const std::vector<BalanceView>& teams,
               std::vector<Reading>& readings) {
  Reading gpus{"usage_gpu_seconds_total", "The GPU time that pods have held.", {}, true};
  Reading credits{"usage_credits_total", "The credits that they have been charged.", {}, true};
  // A team that has used nothing reads as 0, and not as absent.
  std::set<std::string> idle;
  for (const BalanceView& team : teams) idle.insert(team.namespaces.begin(), team.namespaces.end());
  for (const UsageCount& count : counts) idle.erase(count.ns);
  for (const std::string& ns : idle) counts.push_back({ns});
  for (const auto& [ns, key, usage] : counts) {
    Labels labels = {{"namespace", ns}, {"model", key.model}};
    for (const auto& [label, value] : key.labels) labels[MetricLabelOf(label)] = value;
    gpus.samples.emplace_back(labels,
                              CreditsToDouble(usage.gpu_hours) * Seconds(std::chrono::hours(1)));
    credits.samples.emplace_back(std::move(labels), CreditsToDouble(usage.credits));
  }
  readings.push_back(std::move(gpus));
  readings.push_back(std::move(credits));
}

void ReadQueue(const Scheduler& scheduler, std::vector<Reading>& readings) {
  const WaitingView view = scheduler.Waiting();
  const QueueSummary summary = scheduler.Summary();
  Reading waiting{"pods_waiting", "Pods that wait, by the reason in their condition."};
  for (const auto& [key, pods] : view.pods) {
    waiting.samples.emplace_back(
        Labels{{"namespace", key.first}, {"reason", std::string(NameOf(key.second))}}, pods);
  }
  readings.push_back(std::move(waiting));
  readings.push_back({"longest_wait_seconds",
                      "How long the oldest waiting pod has waited.",
                      {{{}, Seconds(view.longest)}}});
  readings.push_back({"tickets",
                      "Holds on shape, node and cost that have not ended in a bind.",
                      {{{}, static_cast<double>(summary.tickets)}}});
  readings.push_back({"reserved_nodes",
                      "Nodes that are reserved for starving pods.",
                      {{{}, static_cast<double>(summary.reserved_nodes)}}});
}

}  // namespace

std::vector<Reading> TakeReadings(const Scheduler& scheduler) {
  std::vector<Reading> readings;
  ReadQueue(scheduler, readings);
  if (scheduler.started()) ReadResources(scheduler, readings);
  if (scheduler.granting()) {
    const std::vector<BalanceView> teams = scheduler.Balances();
    ReadBalances(teams, readings);
    ReadTeamQuota(teams, scheduler.config().gpu_resource, readings);
    ReadConditions(teams, readings);
    ReadUsage(scheduler.UsageCounts(), teams, readings);
  }
  return readings;
}

struct Metrics::Families {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& grants =
      prometheus::BuildCounter()
          .Name("orslot_grants_total")
          .Help("Pods bound, by the place of their shape in the request; 0 is the first.")
          .Register(registry);
  prometheus::Counter& replacements = prometheus::BuildCounter()
                                          .Name("orslot_replacements_total")
                                          .Help("Waiting pods replaced to change their shape.")
                                          .Register(registry)
                                          .Add({});
  prometheus::Family<prometheus::Counter>& evictions =
      prometheus::BuildCounter()
          .Name("orslot_evictions_total")
          .Help("Bound pods evicted, by the reason in their Event.")
          .Register(registry);
  prometheus::Family<prometheus::Counter>& lost =
      prometheus::BuildCounter()
          .Name("orslot_eviction_lost_seconds_total")
          .Help("How long they had run since their last checkpoint, or their start.")
          .Register(registry);
  prometheus::Counter& missed_wakeups =
      prometheus::BuildCounter()
          .Name("orslot_missed_wakeups_total")
          .Help("Workloads that could start, and that only the periodic retry found.")
          .Register(registry)
          .Add({});
  prometheus::Counter& device_conflicts =
      prometheus::BuildCounter()
          .Name("orslot_device_conflicts_total")
          .Help("Claims that were allocated a device which another claim had.")
          .Register(registry)
          .Add({});
  prometheus::Histogram& waits = prometheus::BuildHistogram()
                                     .Name("orslot_wait_seconds")
                                     .Help("The time from a pod's admission to its bind.")
                                     .Register(registry)
                                     .Add({}, WaitBuckets());
  prometheus::Family<prometheus::Histogram>& requests =
      prometheus::BuildHistogram()
          .Name("orslot_request_duration_seconds")
          .Help("The time to answer a verb or a webhook.")
          .Register(registry);
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

void Metrics::Count(const Action& action) {
  if (const auto* granted = std::get_if<action::Granted>(&action)) {
    families_->grants.Add({{"namespace", granted->pod.ns}, {"rank", std::to_string(granted->rank)}})
        .Increment();
    families_->waits.Observe(Seconds(granted->waited));
    // Prometheus sees no increase in a series that begins above 0.
    families_->evictions.Add({{"namespace", granted->pod.ns}, {"reason", "Reclaimed"}});
    families_->lost.Add({{"namespace", granted->pod.ns}});
  } else if (const auto* evicted = std::get_if<action::Evicted>(&action)) {
    families_->evictions.Add({{"namespace", evicted->pod.ns}, {"reason", evicted->reason}})
        .Increment();
    families_->lost.Add({{"namespace", evicted->pod.ns}}).Increment(Seconds(evicted->lost));
  } else if (std::holds_alternative<action::Replace>(action)) {
    families_->replacements.Increment();
  } else if (std::holds_alternative<action::DeviceConflict>(action)) {
    families_->device_conflicts.Increment();
  } else if (std::holds_alternative<action::MissedWakeup>(action)) {
    families_->missed_wakeups.Increment();
  }
}

void Metrics::ObserveRequest(const std::string& verb, std::chrono::duration<double> took) {
  families_->requests.Add({{"verb", verb}}, RequestBuckets()).Observe(took.count());
}

std::string Metrics::Render(const std::vector<Reading>& readings) const {
  std::vector<prometheus::MetricFamily> families = families_->registry.Collect();
  for (const Reading& reading : readings) {
    prometheus::MetricFamily& family = families.emplace_back(prometheus::MetricFamily{
        "orslot_" + reading.name, reading.help,
        reading.counts ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge});
    for (const auto& [labels, value] : reading.samples) {
      prometheus::ClientMetric& sample = family.metric.emplace_back();
      for (const auto& [name, text] : labels) sample.label.push_back({name, text});
      sample.gauge.value = sample.counter.value = value;
    }
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace orslot
