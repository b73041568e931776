#include <algorithm>

#include "codec/allocation_object.h"
#include "codec/report_object.h"
#include "extender/status/queue_json.h"
#include "extender/status/snapshot.h"
#include "model/text/json.h"

namespace orslot {
namespace {

bool MeansUnavailable(std::string_view taint) {
  return taint == "node.kubernetes.io/unschedulable" || taint == "node.kubernetes.io/not-ready";
}

Json Describe(const NodesView::Load& load) {
  JsonObject capacity;
  JsonObject allocated;
  for (const auto& [name, amount] : load.empty->free) {
    capacity.Add(name, ToUnits(name, amount));
    allocated.Add(name, ToUnits(name, amount - load.room.free[name]));
  }
  JsonArray cards;
  for (const Room::Card& card : load.room.cards) {
    cards.Add(static_cast<double>(kUnit - card.free) / kUnit);
  }
  return JsonObject{{"capacity", capacity}, {"allocated", allocated}, {"cards", cards}};
}

Json Describe(const Period& period) {
  return JsonObject{{"start", FormatTime(period.start)}, {"end", FormatTime(period.end)}};
}

Json Describe(const NodesView::Node& node) {
  return JsonObject{
      {"name", node.name},
      {"zone", node.zone},
      {"rack", node.rack},
      {"load", node.load},
      {"reserved", node.reserved},
      {"maintenance", node.maintenance.start != kNever ? Describe(node.maintenance) : Json()},
      {"unavailable", std::ranges::any_of(node.taints, MeansUnavailable)}};
}

JsonObject InUnits(const Resources& resources) {
  JsonObject units;
  for (const auto& [name, amount] : resources) units.Add(name, ToUnits(name, amount));
  return units;
}

Json DescribeBalance(const BalanceView& account) {
  return JsonObject{{"namespace", account.ns},
                    {"namespaces", JsonArray::Of(account.namespaces)},
                    {"balance", AsNumber(account.balance)},
                    {"reserved", AsNumber(account.reserved)},
                    {"used", AsNumber(account.used)},
                    {"max", account.max ? AsNumber(*account.max) : Json()},
                    {"rate", Json::Raw(FormatRate(account.rate))},
                    {"spending", Json::Raw(FormatRate(account.burn))},
                    {"runsOut", TimeOrNull(account.runs_out)},
                    {"start", TimeOrNull(account.start)},
                    {"end", TimeOrNull(account.end)}};
}

Json Describe(const BalanceView& team) {
  return JsonObject{{"name", team.ns},
                    {"parent", team.parent},
                    {"namespaces", JsonArray::Of(team.namespaces)},
                    {"guaranteed", InUnits(team.guaranteed)},
                    {"limit", InUnits(team.limit)},
                    {"inUse", InUnits(team.in_use)},
                    {"borrowed", InUnits(team.borrowed)},
                    {"valid", team.valid},
                    {"guaranteeFits", team.guarantee_fits}};
}

Json Describe(const StatusSnapshot::Recent<action::Granted>& recent) {
  const action::Granted& grant = recent.action;
  return JsonObject{{"at", FormatTime(recent.at)}, {"namespace", grant.pod.ns},
                    {"pod", grant.pod.name},       {"shape", grant.shape},
                    {"node", grant.node},          {"waitedSeconds", Seconds(grant.waited)}};
}

Json Describe(const StatusSnapshot::Recent<action::Evicted>& recent) {
  const action::Evicted& eviction = recent.action;
  return JsonObject{{"at", FormatTime(recent.at)},
                    {"namespace", eviction.pod.ns},
                    {"pod", eviction.pod.name},
                    {"reason", eviction.reason},
                    {"lostSeconds", Seconds(eviction.lost)}};
}

Json Describe(const NodeView::Holder& holder) {
  return JsonObject{{"namespace", holder.pod.ns},
                    {"pod", holder.pod.name},
                    {"shape", holder.shape},
                    {"holds", InUnits(holder.held)},
                    {"since", TimeOrNull(holder.since)},
                    {"until", TimeOrNull(holder.until)},
                    {"ticket", holder.ticket}};
}

template <typename Range>
Json DescribeEach(const Range& items) {
  JsonArray array;
  for (const auto& item : items) array.Add(Describe(item));
  return array;
}

}  // namespace

std::string Serialize(const StatusSnapshot& snapshot, const QueueQuery& query) {
  JsonArray balances;
  for (const BalanceView& team : snapshot.teams) {
    if (team.has_credits) balances.Add(DescribeBalance(team));
  }
  Json stale;
  if (snapshot.lag)
    stale = JsonObject{{"seconds", Seconds(snapshot.lag->age)}, {"cause", snapshot.lag->cause}};
  JsonObject status{{"now", FormatTime(snapshot.now)},
                    {"role", snapshot.role},
                    {"stale", stale},
                    {"gpuResource", snapshot.gpu_resource},
                    {"nodes", DescribeEach(snapshot.nodes.nodes)},
                    {"loads", DescribeEach(snapshot.nodes.loads)},
                    {"balances", balances},
                    {"teams", DescribeEach(snapshot.teams)},
                    {"grants", DescribeEach(snapshot.history.grants)},
                    {"evictions", DescribeEach(snapshot.history.evictions)}};
  const QueueListing none;
  AddQueue(snapshot.queue ? *snapshot.queue : none, query, status);
  return status.text();
}

std::string Serialize(const NodeView& node) {
  JsonArray taints;
  for (const Taint& taint : node.taints) taints.Add(taint.ToString());
  Json reservation;
  if (const auto& reserved = node.reservation) {
    reservation = JsonObject{{"namespace", reserved->holder.ns},
                             {"pod", reserved->holder.name},
                             {"ready", TimeOrNull(reserved->ready)}};
  }
  return JsonObject{
      {"pods", DescribeEach(node.holders)}, {"taints", taints}, {"reservation", reservation}}
      .text();
}

}  // namespace orslot
