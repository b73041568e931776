#include "codec/config_file.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <set>
#include "codec/fields.h"
#include "model/api/names.h"
#include "model/request/request_fields.h"
#include "model/text/document.h"
#include "model/text/error.h"
#include "policies/balances/usage.h"
#include "policies/names.h"

namespace orslot {
namespace {

constexpr std::array<std::string_view, 4> kLogLevels = {"debug", "info", "warn", "error"};

void Set(Value value, bool& field) {
  if (value) field = value.AsBool();
}

void Set(Value value, Duration& field, Duration least = Duration(1)) {
  if (!value) return;
  field = value.As(ParseDuration);
  if (field < least) value.Fail("must be at least " + FormatDuration(least));
}

void Set(Value value, double& field, double min, double max) {
  if (value) field = value.AsNumber(min, max);
}

void Set(Value value, int& field, int min) {
  if (value) field = static_cast<int>(value.AsInteger(min, 1'000'000));
}

void SetName(Value value, std::string& field) {
  if (!value) return;
  field = value.AsString();
  if (!IsQualifiedName(field)) value.Fail(Quote(field) + " is not a valid name");
}

PriceRule ReadPriceRule(Labels selector, Value resources, const std::string& gpu_resource) {
  PriceRule rule{std::move(selector)};
  for (const Value price : resources.ExpectMap()) {
    rule.resources[ReadResourceName(price.key(), price, {gpu_resource})] = price.As(ParseRate);
  }
  return rule;
}

// A resource that is not priced keeps its default.
Prices ReadPrices(Value written, const std::string& gpu_resource) {
  Prices prices;
  if (written.is_list()) {
    for (const Value rule : written) {
      rule.ExpectFields({"nodeSelector", "device", "resources"});
      prices.rules.push_back(
          ReadPriceRule(ReadRuleSelector(rule), rule.Require("resources"), gpu_resource));
    }
  } else if (written) {
    prices.rules.push_back(ReadPriceRule({}, written, gpu_resource));
  }
  // Rules with a selector are the exceptions, wherever they are listed.
  std::stable_partition(prices.rules.begin(), prices.rules.end(),
                        [](const PriceRule& rule) { return !rule.node_selector.empty(); });
  prices.rules.push_back(Prices::Default(gpu_resource).rules[0]);
  return prices;
}

std::vector<DeviceClassRule> ReadDeviceClasses(Value list, const std::string& gpu_resource) {
  std::vector<DeviceClassRule> rules;
  for (const Value entry : list.ExpectList()) {
    entry.ExpectFields({"name", "resource", "driver", "attributes"});
    const Value resource = entry.Require("resource");
    DeviceClassRule& rule = rules.emplace_back(
        DeviceClassRule{entry.Require("name").AsString(),
                        ReadResourceName(resource.AsString(), resource, {gpu_resource})});
    if (!IsExtended(rule.resource)) resource.Fail("needs a domain, as in amd.com/gpu");
    if (std::ranges::count(rules, rule.name, &DeviceClassRule::name) > 1) {
      entry["name"].Fail("is given twice");
    }
    if (!entry["driver"] && !entry["attributes"]) continue;
    rule.selector = {entry.Require("driver").AsString(), ReadDeviceAttributes(entry["attributes"])};
  }
  return rules;
}

std::vector<std::string> ReadUsageLabels(Value list) {
  constexpr size_t kMost = 8;
  if (list.ExpectList().size() > kMost) list.Fail(fmt::format("has more than {} labels", kMost));
  std::vector<std::string> keys;
  std::set<std::string> in_metrics;
  for (const Value entry : list) {
    std::string& key = keys.emplace_back(entry.AsString());
    SetName(entry, key);
    if (!in_metrics.insert(MetricLabelOf(key)).second) {
      entry.Fail("has the same name in the metrics as an earlier one: " + MetricLabelOf(key));
    }
  }
  return keys;
}

std::vector<std::string> ReadOwnerKinds(Value list) {
  std::vector<std::string> kinds = ReadStrings(list);
  for (const Value entry : list) {
    const std::string_view kind = entry.text().substr(entry.text().find('/') + 1);
    if (!IsQualifiedName(entry.text()) || kind[0] < 'A' || kind[0] > 'Z') {
      entry.Fail("expected an API group and a kind, as in argoproj.io/Workflow, not " +
                 Quote(entry.text()));
    }
  }
  return kinds;
}

void ReadScheduling(Value root, SchedulerConfig& config) {
  SetName(root["gpuResource"], config.gpu_resource);
  if (!IsExtended(config.gpu_resource))
    root["gpuResource"].Fail("needs a domain, as in amd.com/gpu");
  SetName(root["gpuModelLabel"], config.gpu_model_label);
  SetName(root["zoneLabel"], config.zone_label);
  SetName(root["rackLabel"], config.rack_label);
  Set(root["narrowFilter"], config.narrow_filter);
  if (const Value placement = root["placement"]) {
    placement.As(CheckPlacementName);
    config.placement = placement.str();
  }
  Set(root["extendedResourceToleration"], config.extended_resource_toleration);
  if (const Value classes = root["deviceClasses"]) {
    config.device_classes = ReadDeviceClasses(classes, config.gpu_resource);
  }
  SetName(root["sharedGpuRuntimeClass"], config.shared_gpu_runtime_class);
  Set(root["starvationAfter"], config.starvation_after, Duration(0));
  Set(root["reservedShare"], config.reserved_share, 0, 1);
  if (root["waitTimeout"]) Set(root["waitTimeout"], config.wait_timeout.emplace());
  Set(root["ticketTimeout"], config.ticket_timeout);
  Set(root["groupTimeout"], config.group_timeout);
  if (const Value timeout = root["groupRecoveryTimeout"])
    Set(timeout, config.group_recovery_timeout.emplace());
  config.preemptible_owners = ReadOwnerKinds(root["preemptibleOwners"]);
  Set(root["minRunTime"], config.min_run_time, Duration(0));
  Set(root["moveAfter"], config.move_after, Duration(0));
  Set(root["startGrace"], config.start_grace, Duration(0));
  if (root["startTimeout"]) Set(root["startTimeout"], config.start_timeout.emplace());
  Set(root["autoscaling"], config.autoscaling);
  Set(root["pinToNode"], config.pin_to_node);
  if (config.pin_to_node && config.autoscaling) {
    root["pinToNode"].Fail("cannot go with autoscaling: no autoscaler drains a pinned pod's node");
  }
  Set(root["autoscalingPods"], config.autoscaling_pods, 0);
  Set(root["provisionTimeout"], config.provision_timeout, std::chrono::seconds(1));

  config.prices = ReadPrices(root["prices"], config.gpu_resource);
  Set(root["defaultDuration"], config.default_duration);
  if (root["flopsPerCredit"])
    Set(root["flopsPerCredit"], config.flops_per_credit.emplace(), 1, 1e30);
  Set(root["allocationShare"], config.allocation_share, 0, 1);
  Set(root["maxAllocationShare"], config.max_allocation_share, 0, 1);
  Set(root["usageHalfLife"], config.usage_half_life);
  if (const Value keys = root["usageLabels"]) config.usage_labels = ReadUsageLabels(keys);
}

void ReadServing(Value root, Config& config) {
  SetName(root["schedulerName"], config.scheduler_name);
  if (const Value name = root["ownPriorityClass"]) config.own_priority_class = name.AsString();
  if (const Value names = root["takeResources"]) {
    for (const Value name : names.ExpectList()) config.take_resources.push_back(name.AsString());
  }
  if (const Value names = root["takeOverSchedulers"]) {
    config.take_over_schedulers.clear();
    for (const Value name : names.ExpectList())
      config.take_over_schedulers.push_back(name.AsString());
  }
  Set(root["expectedStarts"], config.expected_starts);
  if (const Value level = root["logLevel"]) {
    config.log_level = level.AsString();
    if (std::ranges::count(kLogLevels, config.log_level) == 0) {
      level.Fail("unknown level " + Quote(level.text()) + Suggest(level.text(), kLogLevels));
    }
  }
  if (const Value api = root["api"]) {
    api.ExpectFields({"qps", "burst", "watchTimeout"});
    Set(api["qps"], config.api.qps, 1, 1e6);
    Set(api["burst"], config.api.burst, 1);
    Set(api["watchTimeout"], config.api.watch_timeout);
  }
  if (const Value election = root["leaderElection"]) {
    election.ExpectFields(
        {"lease", "namespace", "leaseDuration", "renewDeadline", "retryPeriod", "followScheduler"});
    SetName(election["lease"], config.election.lease);
    SetName(election["namespace"], config.election.ns);
    Set(election["leaseDuration"], config.election.lease_duration);
    Set(election["renewDeadline"], config.election.renew_deadline);
    Set(election["retryPeriod"], config.election.retry_period);
    Set(election["followScheduler"], config.election.follow_scheduler);
  }
}

}  // namespace

Config ParseConfig(std::string_view text) {
  const Document document = Document::Parse(text);
  const Value root = document.root();
  Config config;
  if (!root) return config;
  root.ExpectFields({"schedulerName",
                     "takeOverSchedulers",
                     "takeResources",
                     "gpuResource",
                     "gpuModelLabel",
                     "zoneLabel",
                     "rackLabel",
                     "narrowFilter",
                     "pinToNode",
                     "placement",
                     "extendedResourceToleration",
                     "deviceClasses",
                     "sharedGpuRuntimeClass",
                     "starvationAfter",
                     "reservedShare",
                     "waitTimeout",
                     "ticketTimeout",
                     "groupTimeout",
                     "groupRecoveryTimeout",
                     "minRunTime",
                     "moveAfter",
                     "startGrace",
                     "startTimeout",
                     "autoscaling",
                     "autoscalingPods",
                     "provisionTimeout",
                     "prices",
                     "defaultDuration",
                     "flopsPerCredit",
                     "allocationShare",
                     "maxAllocationShare",
                     "usageHalfLife",
                     "usageLabels",
                     "expectedStarts",
                     "logLevel",
                     "api",
                     "leaderElection",
                     "preemptibleOwners",
                     "ownPriorityClass"});
  ReadScheduling(root, config.scheduler);
  ReadServing(root, config);
  return config;
}

}  // namespace orslot
