#include "codec/allocation_object.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "codec/fields.h"
#include "model/api/names.h"
#include "model/text/error.h"

namespace orslot {
namespace {

Credits ReadCredits(Value value) {
  const Credits credits = value ? value.As(ParseCredits) : 0;
  if (credits < 0) value.Fail(Quote(value.text()) + " is negative");
  return credits;
}

TopUps ReadTopUps(Value list) {
  TopUps top_ups;
  for (const Value entry : list) {
    if (!top_ups.emplace(entry.Require("id").AsString(), ReadCredits(entry.Require("credits")))
             .second) {
      entry["id"].Fail("is given twice");
    }
  }
  return top_ups;
}

// The index of `value` among `words`, or 0 if it is absent.
int ReadChoice(Value value, std::initializer_list<std::string_view> words) {
  const auto* const found = std::ranges::find(words, value.text());
  if (value && found == words.end()) {
    value.Fail(fmt::format("expected {} or {}, not {}",
                           fmt::join(words.begin(), words.end() - 1, ", "), *(words.end() - 1),
                           Quote(value.text())));
  }
  return value ? static_cast<int>(found - words.begin()) : 0;
}

std::string ReadNamespaceName(Value name) {
  if (!IsNamespaceName(name.AsString())) name.Fail(Quote(name.text()) + " is not a valid name");
  return name.str();
}

Resources ReadAmounts(Value map) {
  for (const Value amount : map.ExpectMap()) {
    const std::string_view name = amount.key();
    const bool is_native = name == kCpu || name == kPods || IsCountedInBytes(name);
    if (!IsQualifiedName(name) || !(is_native || IsExtended(name))) {
      amount.Fail("is no resource's name, as cpu, memory and nvidia.com/gpu are");
    }
  }
  return ReadResources(map);
}

Period ReadPeriod(Value rule) {
  const Period period{ReadTime(rule["start"]).value_or(Time::min()),
                      ReadTime(rule["end"]).value_or(kNever)};
  if (period.end <= period.start) rule["end"].Fail("must be after start");
  return period;
}

TimeLimits ReadTimeLimits(Value written) {
  if (!written) return {};
  written.ExpectFields({"default", "max"});
  const TimeLimits limits{ReadDuration(written["default"]), ReadDuration(written["max"])};
  if (limits.by_default == Duration(0)) written["default"].Fail("must be above 0");
  if (limits.max == Duration(0)) written["max"].Fail("must be above 0");
  if (limits.max && limits.by_default > limits.max) written["default"].Fail("is above max");
  return limits;
}

std::vector<ResourceRule> ReadRules(Value written, bool dated) {
  constexpr size_t kMostRules = 64;
  if (!written) return {};
  if (!written.is_list()) return {{{}, ReadAmounts(written)}};
  if (written.size() > kMostRules) written.Fail(fmt::format("has more than {} rules", kMostRules));
  std::vector<ResourceRule> rules;
  for (const Value rule : written) {
    dated ? rule.ExpectFields({"nodeSelector", "device", "resources", "start", "end"})
          : rule.ExpectFields({"nodeSelector", "device", "resources"});
    rules.push_back(
        {ReadRuleSelector(rule), ReadAmounts(rule.Require("resources")), ReadPeriod(rule)});
  }
  return rules;
}

TeamQuota ReadTeamQuota(Value spec) {
  TeamQuota team_quota{.parent = spec["parent"] ? ReadNamespaceName(spec["parent"]) : ""};
  try {
    team_quota.limit = ReadRules(spec["limit"], /*dated=*/true);
    team_quota.guaranteed = ReadRules(spec["guaranteed"], /*dated=*/true);
    team_quota.lending_limit = ReadRules(spec["lendingLimit"], /*dated=*/false);
    team_quota.time_limits = ReadTimeLimits(spec["timeLimit"]);
  } catch (const InputError& error) {
    team_quota.problem = error.what();
  }
  std::set<std::string> namespaces;
  for (const Value name : spec["namespaces"] ? spec["namespaces"].ExpectList() : Value()) {
    namespaces.insert(ReadNamespaceName(name));
  }
  team_quota.namespaces.assign(namespaces.begin(), namespaces.end());
  return team_quota;
}

AllocationSpec ReadAllocationSpec(Value spec) {
  AllocationSpec read{ReadCredits(spec["initial"]),
                      spec["rate"] ? spec["rate"].As(ParseRate) : 0,
                      spec["max"] ? std::optional(ReadCredits(spec["max"])) : std::nullopt,
                      ReadTime(spec["start"]),
                      ReadTime(spec["end"]).value_or(kNever),
                      WhenEmpty(ReadChoice(spec["whenEmpty"], {"Hold", "Yield", "Borrow"})),
                      ReadStrings(spec["keywords"]),
                      ReadTopUps(spec["topUps"])};
  if (const Value refill = spec["refill"]) {
    read.refill = ReadRefill(refill);
    if (!spec["initial"]) read.initial = read.refill->credits;
  }
  if (spec["maxDebt"]) read.max_debt = ReadCredits(spec["maxDebt"]);
  read.has_credits = !(spec["guaranteed"] || spec["limit"] || spec["timeLimit"]) ||
                     spec["initial"] || spec["rate"] || spec["max"] || spec["topUps"] ||
                     spec["refill"];
  read.team_quota = ReadTeamQuota(spec);
  if (const Value label = spec["shareBy"]) {
    if (!IsQualifiedName(label.AsString())) label.Fail(Quote(label.text()) + " is no label's key");
    read.share_by = label.str();
  }
  if (read.max == 0) spec["max"].Fail("must be above 0");
  if (read.start >= read.end) spec["end"].Fail("must be after start");
  return read;
}

Finding ReadFinding(Value status, std::string_view type) {
  const Value condition = FindEntry(status["conditions"], "type", type);
  return {condition["status"].text() == "False" ? condition["message"].str() : "",
          ReadTime(condition["lastTransitionTime"]).value_or(Time())};
}

JsonObject ToJson(const Finding& finding, std::string_view type, std::string_view if_false) {
  const bool holds = finding.fault.empty();
  return {{"type", type},
          {"status", holds ? "True" : "False"},
          {"reason", holds ? type : if_false},
          {"message", finding.fault},
          {"lastTransitionTime",
           FormatTime(std::chrono::floor<std::chrono::seconds>(finding.changed))}};
}

// For a column of kubectl's, which cannot wrap.
std::string Briefly(const std::vector<std::string>& entries) {
  constexpr size_t kWidest = 34;
  const std::string all = fmt::to_string(fmt::join(entries, ", "));
  return all.size() <= kWidest ? all : all.substr(0, kWidest - 3) + "...";
}

AllocationStatus ReadAllocationStatus(Value status) {
  std::map<std::string, double> recent_use_by;
  for (const Value user : status["recentUseBy"])
    recent_use_by.emplace(user.key(), user.AsNumber(0, 1e22));
  return {ReadTotal(status["balance"]),
          ReadTotal(status["used"]),
          ReadTotal(status["accrued"]),
          ReadTotal(status["reserved"]),
          CreditsToDouble(ReadTotal(status["recentUse"])),
          ReadTopUps(status["appliedTopUps"]),
          ReadTime(status["asOf"]),
          ReadFinding(status, "WithinShare"),
          ReadFinding(status, "Valid"),
          ReadFinding(status, "GuaranteeFits"),
          ReadResources(status["inUse"]),
          ReadResources(status["borrowed"]),
          ReadFinding(status, "Effective"),
          ReadFinding(status, "GuaranteeKept"),
          std::move(recent_use_by),
          ReadRoomInWords(status["shown"])};
}

}  // namespace

Credits ReadTotal(Value value) {
  constexpr double kLimit = 9e12;
  if (!value) return 0;
  const double credits = value.AsNumber(-1e22, 1e22);
  return std::abs(credits) < kLimit ? value.As(ParseCredits)
                                    : static_cast<Credits>(credits) * kCredit;
}

Refill ReadRefill(Value refill) {
  refill.ExpectFields({"credits", "every"});
  return {ReadCredits(refill.Require("credits")),
          Refill::Every(ReadChoice(refill.Require("every"), {"day", "week", "month"}))};
}

RoomInWords ReadRoomInWords(Value shown) {
  return {ReadStrings(shown["guaranteed"]), ReadStrings(shown["limit"]),
          ReadStrings(shown["inUse"]), ReadStrings(shown["borrowed"])};
}

JsonObject ToJson(const RoomInWords& words) {
  return {{"guaranteed", JsonArray::Of(words.guaranteed)},
          {"limit", JsonArray::Of(words.limit)},
          {"inUse", JsonArray::Of(words.in_use)},
          {"borrowed", JsonArray::Of(words.borrowed)}};
}

Allocation ReadAllocation(Value object) {
  const Value metadata = object["metadata"];
  Allocation allocation{ReadName(object), metadata["uid"].str(),
                        ReadTime(metadata["creationTimestamp"]),
                        ReadAllocationSpec(object["spec"])};
  if (object["status"]["balance"]) allocation.status = ReadAllocationStatus(object["status"]);
  return allocation;
}

Allocation ReadFlawlessAllocation(Value object) {
  Allocation allocation = ReadAllocation(object);
  if (!allocation.spec.team_quota.problem.empty())
    throw InputError(allocation.spec.team_quota.problem);
  return allocation;
}

JsonObject ToJson(const AllocationStatus& status) {
  JsonArray applied;
  for (const auto& [id, credits] : status.applied) {
    applied.Add(JsonObject{{"id", id}, {"credits", AsNumber(credits)}});
  }
  const JsonArray conditions{ToJson(status.within_share, "WithinShare", "OverShare"),
                             ToJson(status.valid, "Valid", "Conflict"),
                             ToJson(status.guarantee_fits, "GuaranteeFits", "Overcommitted"),
                             ToJson(status.effective, "Effective", "FieldIgnored"),
                             ToJson(status.guarantee_kept, "GuaranteeKept", "Obstructed")};
  JsonObject object{{"balance", AsNumber(status.balance)},
                    {"used", AsNumber(status.used)},
                    {"reserved", AsNumber(status.reserved)},
                    {"accrued", AsNumber(status.accrued)},
                    {"recentUse", status.recent_use},
                    {"appliedTopUps", applied},
                    {"asOf", FormatTime(status.as_of.value_or(Time()))},
                    {"inUse", ToJson(status.in_use)},
                    {"borrowed", ToJson(status.borrowed)},
                    {"shown", ToJson(status.words)},
                    {"brief", JsonObject{{"guaranteed", Briefly(status.words.guaranteed)},
                                         {"limit", Briefly(status.words.limit)},
                                         {"borrowed", Briefly(status.words.borrowed)}}},
                    {"conditions", conditions}};
  if (!status.recent_use_by.empty())
    object.Add("recentUseBy", JsonObject::Of(status.recent_use_by));
  return object;
}

}  // namespace orslot
