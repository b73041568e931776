#include "codec/history_object.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "codec/allocation_object.h"
#include "codec/fields.h"
#include "codec/text_page.h"

namespace orslot {
namespace {

constexpr size_t kMostBytes = 900'000;
constexpr size_t kLongestRunMessage = 300;
constexpr double kSpeedUnit = 1e6;

// As the API server writes it in JSON.
size_t EscapedSize(std::string_view text) {
  size_t size = 0;
  for (const char c : text) {
    const bool is_markup = c == '<' || c == '>' || c == '&';
    size += is_markup ? 6 : (c == '"' || c == '\\' || c == '\t' || c == '\n' ? 2 : 1);
  }
  return size;
}

std::vector<uint64_t> ReadIds(std::string_view cell) {
  std::vector<uint64_t> ids;
  for (const std::string_view id : Split(cell, ','))
    ids.push_back(ReadCellNumber<uint64_t>(id, 16));
  if (ids.empty()) throw InputError("a cell is empty");
  return ids;
}

RunRecord ReadLine(std::string_view text) {
  Cells line(text);
  const auto duration = [&] {
    return Duration(
        std::clamp(line.Number<int64_t>(), -kMaxDuration.count(), kMaxDuration.count()));
  };
  RunRecord run{ReadIds(line.Next()),
                line.Text(),
                {line.Text(), line.Text()},
                line.Text(),
                ReadIds(line.Next())[0],
                line.Text(),
                line.List(),
                duration()};
  if (run.nodes.empty()) throw InputError("a run has no node");
  run.start = ParseTime(line.Next());
  run.since = run.start - duration();
  run.end = run.start + duration();
  run.ending_at = run.end - duration();
  run.ending = {line.Text(), line.Text()};
  run.usage = {ParseCredits(line.Next()), ParseCredits(line.Next())};
  run.lost = duration();
  const std::vector<uint64_t> families = ReadIds(line.Next());
  for (size_t i = 0; i < std::min(families.size(), run.run_time_key.size()); ++i)
    run.run_time_key[i] = static_cast<Digest>(families[i]);
  run.speed = static_cast<double>(std::max<int64_t>(line.Number<int64_t>(), 1)) / kSpeedUnit;
  run.complete = line.Next().empty();
  return run;
}

}  // namespace

std::string LineOf(const RunRecord& run) {
  return fmt::format(
      "{:x}\t{}\t{}\t{}\t{}\t{:x}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{:x}\t{}\t{}\n",
      fmt::join(run.members, ","), run.ns, Cut(run.name.kind), Cut(run.name.name), Cut(run.pod),
      run.group, Cut(run.shape), fmt::join(run.nodes, ","), run.waited.count(),
      FormatTime(run.start), (run.start - run.since).count(), (run.end - run.start).count(),
      (run.end - run.ending_at).count(), Cut(run.ending.reason),
      Cut(run.ending.message, kLongestRunMessage), FormatCredits(run.usage.gpu_hours),
      FormatCredits(run.usage.credits), run.lost.count(), fmt::join(run.run_time_key, ","),
      std::llround(run.speed * kSpeedUnit), run.complete ? "" : "open");
}

std::string LinesThatFit(std::vector<RunRecord>& runs) {
  std::string lines;
  size_t bytes = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    const std::string line = LineOf(runs[i]);
    bytes += EscapedSize(line);
    if (bytes > kMostBytes) {
      runs.resize(i);
    } else {
      lines += line;
    }
  }
  return lines;
}

std::vector<RunRecord> ReadHistory(Value object) {
  if (object["v"].AsInteger(1, INT32_MAX) > kHistoryVersion)
    throw InputError(fmt::format("a later release has written the History of namespace {}",
                                 ReadNamespace(object)));
  std::vector<RunRecord> runs;
  for (const std::string_view line : Split(object["runs"].text(), '\n')) {
    try {
      runs.push_back(ReadLine(line));
    } catch (const InputError&) {  // The others are still worth keeping.
    }
  }
  return runs;
}

JsonObject ToJson(const RunRecord& run) {
  return {{"namespace", run.ns},
          {"kind", Cut(run.name.kind)},
          {"name", Cut(run.name.name)},
          {"pod", Cut(run.pod)},
          {"pods", run.members.size()},
          {"shape", Cut(run.shape)},
          {"nodes", JsonArray::Of(run.nodes)},
          {"waitedSeconds", Seconds(run.waited)},
          {"start", FormatTime(run.start)},
          {"end", FormatTime(run.end)},
          {"reason", Cut(run.ending.reason)},
          {"message", Cut(run.ending.message, kLongestRunMessage)},
          {"gpuHours", AsNumber(run.usage.gpu_hours)},
          {"credits", AsNumber(run.usage.credits)},
          {"id", fmt::format("{:012x}", run.members[0])}};
}

}  // namespace orslot
