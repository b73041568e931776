#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "cli/cluster_source.h"
#include "cli/commands.h"
#include "cli/files.h"
#include "model/api/names.h"
#include "model/request/request_fields.h"
#include "model/text/error.h"
#include "model/text/json.h"
#include "policies/balances/proposal.h"

namespace orslot {
namespace {

using Verdict = Proposal::Verdict;

struct CheckArguments {
  ClusterSource cluster;
  std::string config;
  std::string credits;
  std::string flops;
  std::vector<std::string> resources;
  std::vector<std::string> keywords;
  std::string from;
  std::string by;
  std::string ns = "my-namespace";
  std::string output = "table";
};

Credits FlopsToCredits(std::string_view text, const SchedulerConfig& config) {
  if (!config.flops_per_credit) throw InputError("needs flopsPerCredit in the file of --config");
  double flops = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), flops);
  if (error != std::errc() || rest != text.end() || !(flops < 1e60)) {
    throw InputError(Quote(text) + " is not a number such as 2.5e21");
  }
  return ParseCredits(fmt::format("{:.15g}", flops / *config.flops_per_credit));
}

Credits ReadAmountOfWork(const CheckArguments& arguments, const SchedulerConfig& config) {
  const bool in_flops = !arguments.flops.empty();
  if (in_flops != arguments.credits.empty()) throw InputError("give one of --credits and --flops");
  return WithContext(in_flops ? "--flops" : "--credits", [&] {
    const Credits credits =
        in_flops ? FlopsToCredits(arguments.flops, config) : ParseCredits(arguments.credits);
    if (credits <= 0) throw InputError("must be above 0");
    return credits;
  });
}

Time ReadDeadline(const std::string& text, Time from) {
  const Time by =
      text.find('-') != std::string::npos ? ParseTime(text) : from + ParseDuration(text);
  if (by <= from) throw InputError(Quote(text) + " is not after " + FormatTime(from));
  return by;
}

// What the API server would refuse in the Allocation is refused here.
std::vector<std::string> ReadKeywords(std::vector<std::string> keywords) {
  constexpr size_t kLongest = 63;
  for (const std::string& keyword : keywords) {
    const auto splits = [](unsigned char c) { return c <= ' ' || c == ',' || c == '='; };
    if (keyword.empty() || keyword.size() > kLongest || std::ranges::any_of(keyword, splits)) {
      throw InputError("--keyword: " + Quote(keyword) +
                       " is not one word; repeat the flag for several");
    }
  }
  std::sort(keywords.begin(), keywords.end());
  keywords.erase(std::unique(keywords.begin(), keywords.end()), keywords.end());
  return keywords;
}

WorkRequest ReadRequest(const CheckArguments& arguments, const SchedulerConfig& config) {
  WorkRequest request{.credits = ReadAmountOfWork(arguments, config),
                      .keywords = ReadKeywords(arguments.keywords),
                      .ns = arguments.ns,
                      .from = std::chrono::floor<std::chrono::seconds>(WallClock())};
  if (!IsNamespaceName(request.ns)) {
    throw InputError("--namespace: " + Quote(request.ns) + " is not a namespace's name");
  }
  for (const std::string& resource : arguments.resources) {
    request.resources.push_back(WithContext(
        "--resource", [&] { return ReadResourceName(resource, {}, {config.gpu_resource}); }));
  }
  if (!arguments.from.empty()) {
    request.from = WithContext("--from", [&] { return ParseTime(arguments.from); });
  }
  if (!arguments.by.empty()) {
    request.by = WithContext("--by", [&] { return ReadDeadline(arguments.by, request.from); });
  }
  return request;
}

std::string_view NameOf(Verdict verdict) {
  switch (verdict) {
    case Verdict::kNoNodes:
      return "NoNodes";
    case Verdict::kVetoed:
      return "Vetoed";
    case Verdict::kOverOwnShare:
      return "OverMaxAllocationShare";
    case Verdict::kOverAllShare:
      return "OverAllocationShare";
    case Verdict::kGranted:
      break;
  }
  return "Granted";
}

JsonObject SpecOf(const AllocationSpec& spec) {
  JsonObject object{{"rate", Json::Raw(FormatRate(spec.rate))},
                    {"start", FormatTime(*spec.start)},
                    {"end", FormatTime(spec.end)}};
  if (!spec.keywords.empty()) object.Add("keywords", JsonArray::Of(spec.keywords));
  return object;
}

void PrintJson(const WorkRequest& request, const Proposal& proposal) {
  const auto rate = [](Rate value) { return Json::Raw(FormatRate(value)); };
  const bool granted = proposal.verdict == Verdict::kGranted;
  const std::optional<AllocationSpec>& soonest = proposal.soonest;
  Json allocation;
  if (granted) {
    allocation = JsonObject{{"apiVersion", "orslot.io/v1alpha1"},
                            {"kind", "Allocation"},
                            {"metadata", JsonObject{{"name", request.ns}}},
                            {"spec", SpecOf(*soonest)}};
  }
  const JsonObject answer{{"granted", granted},
                          {"reason", NameOf(proposal.verdict)},
                          {"message", proposal.why_not},
                          {"credits", Json::Raw(FormatCredits(request.credits))},
                          {"nodes", proposal.nodes},
                          {"throughput", rate(proposal.throughput)},
                          {"limitForOne", rate(proposal.for_one)},
                          {"limitForAll", rate(proposal.for_all)},
                          {"promised", rate(proposal.promised)},
                          {"rate", soonest ? rate(soonest->rate) : Json()},
                          {"start", soonest ? FormatTime(*soonest->start) : Json()},
                          {"end", soonest ? FormatTime(soonest->end) : Json()},
                          {"allocation", allocation}};
  fmt::print("{}\n", answer.text());
}

void PrintAllocation(const std::string& ns, const AllocationSpec& spec) {
  fmt::print("apiVersion: orslot.io/v1alpha1\nkind: Allocation\nmetadata:\n  name: {}\nspec:\n",
             Json(ns).text());
  const Document fields = Document::ParseJson(SpecOf(spec).text());
  for (const Value field : fields.root()) fmt::print("  {}: {}\n", field.key(), Json(field).text());
}

void PrintTable(const WorkRequest& request, const Proposal& proposal) {
  const auto row = [](std::string_view name, std::string_view value) {
    fmt::print("{:<16}{}\n", name, value);
  };
  const auto hourly = [](Rate rate) { return FormatRate(rate) + " credits an hour"; };
  const bool granted = proposal.verdict == Verdict::kGranted;
  row("Granted", granted ? "yes" : "no: " + proposal.why_not);
  row("Work", FormatCredits(request.credits) + " credits");
  row("Suitable nodes", std::to_string(proposal.nodes));
  row("Throughput", hourly(proposal.throughput));
  row("Limit for one", hourly(proposal.for_one));
  row("Limit for all", hourly(proposal.for_all));
  row("Promised", hourly(proposal.promised));
  if (!proposal.soonest) return;
  const AllocationSpec& spec = *proposal.soonest;
  row(granted ? "Rate" : "Best rate", hourly(spec.rate));
  row("Earliest start", FormatTime(*spec.start));
  row(granted ? "End" : "Earliest end",
      fmt::format("{}, after {}", FormatTime(spec.end), FormatDuration(spec.end - *spec.start)));
  if (!granted) return;
  fmt::print("\n");
  PrintAllocation(request.ns, spec);
}

int Check(const CheckArguments& arguments) {
  const Config config = LoadConfig(arguments.config);
  const WorkRequest request = ReadRequest(arguments, config.scheduler);
  const Cluster cluster =
      arguments.cluster.Load(config, ClusterSource::Needs::kNodesAndAllocations);
  Graph graph(GraphOptionsOf(config.scheduler));
  for (const NodeSpec& node : cluster.nodes) graph.SetNode(node);

  const Proposal proposal = Propose(request, graph, cluster.allocations, config.scheduler);
  const bool granted = proposal.verdict == Verdict::kGranted;
  if (arguments.output == "json") {
    PrintJson(request, proposal);
  } else if (arguments.output == "table") {
    PrintTable(request, proposal);
  } else if (granted) {
    PrintAllocation(request.ns, *proposal.soonest);
  } else {
    fmt::print(stderr, "orslot: not granted: {}\n", proposal.why_not);
  }
  return granted ? kExitOk : kExitNo;
}

}  // namespace

Command AllocationCheckCommand() {
  const auto arguments = std::make_shared<CheckArguments>();
  return {"allocation check", "Say whether and when an amount of work can be promised",
          "orslot allocation check --credits 50000 --resource gpu --by 30d",
          arguments->cluster.live.With(
              ClusterFlags::Scope::kCluster,
              {{"--cluster", &arguments->cluster.file, "FILE",
                "In place of the live cluster, nodes and allocations from kubectl get; - for "
                "standard input"},
               {"--config", &arguments->config, "FILE", "The configuration, for prices and shares"},
               {"--credits", &arguments->credits, "N", "The amount of work"},
               {"--flops", &arguments->flops, "N", "The same in floating-point operations"},
               {"--resource", &arguments->resources, "NAME",
                "Count only nodes that have it; repeatable"},
               {"--keyword", &arguments->keywords, "WORD",
                "The kind of work, which nodes may veto; repeatable"},
               {"--from", &arguments->from, "TIME", "Start no sooner (now)"},
               {"--by", &arguments->by, "TIME",
                "End no later: a date, a time, or a duration such as 30d"},
               {"-n,--namespace", &arguments->ns, "NAME", "Whose Allocation it will be"},
               {"-o,--output",
                &arguments->output,
                "FORMAT",
                "yaml is the Allocation alone",
                false,
                {"table", "json", "yaml"}}}),
          [arguments] { return Check(*arguments); }};
}

}  // namespace orslot
