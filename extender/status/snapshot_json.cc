#include <algorithm>
#include <set>

#include "codec/allocation_object.h"
#include "codec/history_object.h"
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

Json DescribeBalance(const BalanceView& account, bool is_short) {
  return JsonObject{{"namespace", account.ns},
                    {"namespaces", JsonArray::Of(account.namespaces)},
                    {"balance", AsNumber(account.balance)},
                    {"reserved", AsNumber(account.reserved)},
                    {"used", AsNumber(account.used)},
                    {"max", account.max ? AsNumber(*account.max) : Json()},
                    {"rate", Json::Raw(FormatRate(account.rate))},
                    {"spending", Json::Raw(FormatRate(account.burn))},
                    {"refill", ToJson(account.refill)},
                    {"podsWait", is_short},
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
                    {"shown", ToJson(team.words)},
                    {"valid", team.valid},
                    {"guaranteeFits", team.guarantee_fits}};
}

Json Describe(const RunningWorkload& workload) { return ToJson(workload); }

Json Describe(const Recents::Lists& recents, Recents::Kind kind) {
  JsonArray entries;
  for (const auto& [at, run] : recents[kind]) {
    JsonObject entry{{"at", FormatTime(at)}, {"namespace", run->ns}, {"pod", run->pod}};
    if (kind == Recents::kGrants) {
      entry.Add("shape", run->shape)
          .Add("node", run->nodes[0])
          .Add("waitedSeconds", Seconds(run->waited));
    } else {
      entry.Add("reason", run->ending.reason)
          .Add("message", run->ending.message)
          .Add("lostSeconds", Seconds(run->lost));
    }
    entries.Add(kind == Recents::kRuns ? ToJson(*run) : entry);
  }
  return entries;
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
  const QueueListing none;
  const QueueListing& queue = snapshot.queue ? *snapshot.queue : none;
  std::set<std::string_view> short_of_credits;
  for (const WaitingWorkload& workload : queue.workloads) {
    if (workload.reason == WaitReason::kBalance) short_of_credits.insert(workload.team);
  }
  JsonArray balances;
  for (const BalanceView& team : snapshot.teams) {
    if (team.has_credits) balances.Add(DescribeBalance(team, short_of_credits.contains(team.ns)));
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
                    {"busyNamespaces", JsonArray::Of(snapshot.busy_namespaces)},
                    {"running", DescribeEach(snapshot.running)},
                    {"moreRunning", snapshot.more_running},
                    {"grants", Describe(snapshot.recents, Recents::kGrants)},
                    {"evictions", Describe(snapshot.recents, Recents::kEvictions)},
                    {"runs", Describe(snapshot.recents, Recents::kRuns)}};
  AddQueue(queue, query, status);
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
