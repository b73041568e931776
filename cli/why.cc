// `orslot why`

#include <fmt/format.h>
#include <algorithm>
#include <memory>
#include <span>
#include <thread>
#include "cli/files.h"
#include "cli/queue/published.h"
#include "cli/queue/target.h"
#include "cli/table.h"
#include "model/text/text.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostNamed = 10;
constexpr Duration kPublishedWithin = 3s;

struct WhyOptions {
  ClusterFlags cluster;
  std::string target;
  std::string output = "text";
};

// A pod's own entry, or else the foremost of its top owner.
std::optional<size_t> Find(std::span<const QueueEntry> entries, const Target& target) {
  std::optional<size_t> foremost;
  for (size_t i = 0; i < entries.size(); ++i) {
    const WaitingWorkload& workload = entries[i].workload;
    if (target.typed == TopOwner{"Pod", workload.pods[0].name}) return i;
    const bool is_its =
        workload.top_owner == target.top_owner || workload.group_name == target.top_owner ||
        (!target.group_name.kind.empty() && workload.group_name == target.group_name);
    if (is_its && !foremost) foremost = i;
  }
  return foremost;
}

// A message has a sentence for each shape.
std::vector<std::string> Sentences(std::string_view message) {
  std::vector<std::string> sentences;
  while (!message.empty()) {
    const size_t end = std::min(message.find(". "), message.size());
    sentences.emplace_back(message.substr(0, end));
    message.remove_prefix(std::min(end + 2, message.size()));
  }
  return sentences;
}

// `own` are those of its namespace that stand before it.
size_t OthersAhead(const QueueEntry& entry, std::span<const QueueEntry> own) {
  return entry.position - std::min(own.size() + 1, entry.position);
}

std::string WhyAsJson(const QueueEntry& entry, std::span<const QueueEntry> ahead) {
  const Explanation& why = *entry.workload.explanation;
  JsonArray own;
  for (const QueueEntry& other : ahead) own.Add(ToJson(other));
  return ToJson(entry)
             .Add("waiting", true)
             .Add("obstacles", JsonArray::Of(Sentences(why.message)))
             .Add("remedy", why.remedy)
             .Add("ahead", own)
             .Add("aheadElsewhere", OthersAhead(entry, ahead))
             .text() +
         '\n';
}

std::string WhyAsText(const QueueEntry& entry, std::span<const QueueEntry> ahead) {
  const WaitingWorkload& workload = entry.workload;
  const Explanation& why = *workload.explanation;
  std::vector<std::string> lines = {
      fmt::format("{} has waited {}, with reason {}.", ToString(NameOf(workload)),
                  Roughly(WallClock() - workload.key.since), NameOf(why.reason)),
      "", "Obstacles:"};
  for (const std::string& sentence : Sentences(why.message)) lines.push_back("  " + sentence);
  if (why.message.empty()) lines.emplace_back("  not worked out yet");

  if (!IsOutOfTheQueue(why.reason)) {
    lines.push_back(fmt::format("Ahead of it, at position {}:", entry.position));
    for (const QueueEntry& other : ahead.first(std::min(ahead.size(), kMostNamed))) {
      lines.push_back(fmt::format("  {} ({})", ToString(NameOf(other.workload)),
                                  NameOf(other.workload.reason)));
    }
    if (ahead.size() > kMostNamed)
      lines.push_back(fmt::format("  {} more in this namespace", ahead.size() - kMostNamed));
    if (const size_t others = OthersAhead(entry, ahead); others > 0)
      lines.push_back(fmt::format("  {} in other namespaces", others));
    if (entry.position == 1) lines.emplace_back("  nothing");
  }
  lines.emplace_back();
  if (!why.remedy.empty()) lines.push_back("It can start when " + why.remedy + '.');
  lines.push_back("Expected start: " + DescribeStart(workload.start, WallClock()));

  std::string text;
  for (const std::string& line : lines) text += Printable(line) + '\n';
  return text;
}

int Explain(const WhyOptions& options) {
  LiveCluster cluster(options.cluster);
  const Target target = FindTarget(cluster, options.target);
  const bool as_json = options.output == "json";
  const Time patience = std::min(target.created + 1s, WallClock()) + kPublishedWithin;
  for (; target.node.empty(); std::this_thread::sleep_for(200ms)) {
    const std::vector<QueueEntry> entries = ReadQueue(cluster);
    const std::optional<size_t> index = Find(entries, target);
    const bool last_look = WallClock() >= patience;
    if (index && (last_look || !entries[*index].workload.explanation->message.empty())) {
      Print((as_json ? WhyAsJson : WhyAsText)(entries[*index], std::span(entries).first(*index)));
      return kExitOk;
    }
    if (last_look) break;
  }

  const std::string name = Printable(ToString(target.typed));
  if (as_json) {
    Print(JsonObject{{"namespace", cluster.ns()},
                     {"kind", target.typed.kind},
                     {"name", target.typed.name},
                     {"waiting", target.gated}}
              .text() +
          '\n');
  } else if (target.gated) {
    Print(name + " waits, but orslot has not reported on it yet.\n");
  } else if (target.node.empty()) {
    Print(name + " has no pod that waits for orslot. See also the commands running and history.\n");
  } else {
    Print(fmt::format("{} does not wait: it is bound to {}.\n", name, target.node));
  }
  return kExitOk;
}

}  // namespace

Command WhyCommand() {
  const auto options = std::make_shared<WhyOptions>();
  return {"why", "Say why a workload waits, what is ahead of it, and what would let it start",
          "orslot why job/train -n vision",
          options->cluster.With(ClusterFlags::Scope::kNamespace, {TargetFlag(options->target),
                                                                  {"-o,--output",
                                                                   &options->output,
                                                                   "FORMAT",
                                                                   "The output's format",
                                                                   false,
                                                                   {"text", "json"}}}),
          [options] { return Explain(*options); }};
}

}  // namespace orslot
