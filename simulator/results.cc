#include "simulator/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace orslot {
namespace {

using Stage = Fate::Stage;

constexpr size_t kMostRows = 24;
constexpr int kPointsInChart = 240;

struct Unit {
  std::string_view name;
  double seconds;

  static Unit For(double typical_seconds) {
    if (typical_seconds >= 3600) return {"hours", 3600};
    return typical_seconds >= 60 ? Unit{"minutes", 60} : Unit{"seconds", 1};
  }
};

std::string Percent(double share) { return fmt::format("{:.2f}", 100 * share); }

template <typename Map>
typename Map::mapped_type Lookup(const Map& map, const std::string& key) {
  return map.contains(key) ? map.at(key) : typename Map::mapped_type();
}

template <typename Run>
Table::Row RowOf(std::string label, std::span<const Run> runs, const auto& cell_of) {
  Table::Row row{std::move(label)};
  for (const Run& run : runs) row.cells.push_back(fmt::to_string(cell_of(run)));
  return row;
}

// A row for each key of a map that every run has.
template <typename Run>
Table ByKey(std::string title, std::span<const Run> runs, const auto& map_of, const auto& format) {
  std::set<std::string> keys;
  for (const Run& run : runs) {
    for (const auto& [key, value] : std::invoke(map_of, run)) keys.insert(key);
  }
  Table table{std::move(title)};
  for (const std::string& key : keys) {
    if (table.rows.size() == kMostRows) {
      table.title += fmt::format(" ({} of {}; -o json has all)", kMostRows, keys.size());
      break;
    }
    table.rows.push_back(RowOf(
        key, runs, [&](const Run& run) { return format(Lookup(std::invoke(map_of, run), key)); }));
  }
  return table;
}

Table JobCounts(std::span<const Replay> replays) {
  Table table{"Jobs"};
  for (const auto& entry : {std::pair("finished", Stage::kFinished),
                            {"refused", Stage::kRefused},
                            {"timed out", Stage::kTimedOut},
                            {"never started", Stage::kWaiting}}) {
    const auto count = [&](const Replay& replay) { return replay.Count(entry.second); };
    if (table.rows.empty() || std::ranges::any_of(replays, count)) {
      table.rows.push_back(RowOf(entry.first, replays, count));
    }
  }
  return table;
}

Table SpreadTable(std::string title, std::span<const Replay> replays, Spread Replay::*spread,
                  double unit) {
  const auto row = [&](std::string label, double Spread::*figure) {
    return RowOf(std::move(label), replays, [&](const Replay& replay) {
      return replay.shapes.empty() ? "-" : fmt::format("{:.2f}", replay.*spread.*figure / unit);
    });
  };
  return {std::move(title),
          {row("mean", &Spread::mean), row("p99", &Spread::p99), row("worst", &Spread::worst)}};
}

std::vector<Table> EvictionTables(std::span<const Replay> replays, Unit unit) {
  const auto lost = [](const Replay& replay) { return Percent(replay.work_lost); };
  return {{"Evictions",
           {RowOf("pods", replays, std::mem_fn(&Replay::evictions)),
            RowOf("work lost, %", replays, lost)}},
          SpreadTable(fmt::format("Delay, {}", unit.name), replays, &Replay::delay, unit.seconds),
          ByKey(fmt::format("Mean delay, {}", unit.name), replays, &Replay::namespaces,
                [&](const NamespaceResult& ns) {
                  return fmt::format("{:.2f}", ns.mean_delay / unit.seconds);
                })};
}

Table HarmTable(std::span<const Replay> replays) {
  const auto row = [&](std::string label, auto cell_of) {
    return RowOf(std::move(label), replays,
                 [&](const Replay& replay) { return replay.harm ? cell_of(*replay.harm) : "-"; });
  };
  return {
      "Over an hour later for sharing",
      {row("jobs", [](const Replay::Harm& it) { return std::to_string(it.later); }),
       row("% of jobs",
           [](const Replay::Harm& it) { return Percent(it.later / std::max<double>(it.jobs, 1)); }),
       row("worst, hours",
           [](const Replay::Harm& it) { return fmt::format("{:.2f}", it.worst / 3600); })}};
}

// Requires that some job was told a start.
double ForecastError(const Replay& replay, size_t percent) {
  return replay.forecast_errors[(replay.forecast_errors.size() - 1) * percent / 100];
}

Table ForecastTable(std::span<const Replay> replays, Unit unit) {
  const auto row = [&](std::string label, size_t percent) {
    return RowOf(std::move(label), replays, [&](const Replay& replay) {
      if (replay.forecast_errors.empty()) return std::string("-");
      return fmt::format("{:.2f}", ForecastError(replay, percent) / unit.seconds);
    });
  };
  return {fmt::format("Error of the expected start, {}", unit.name),
          {row("median", 50), row("p90", 90), row("worst", 100)}};
}

struct Stretch {
  Duration from;
  Duration to;
  double height;
};

// The sum of the stretches that jobs contribute, averaged over each of equal steps of time.
Chart OverTime(std::string title, std::string y_label, std::span<const Replay> replays,
               const std::function<std::vector<Stretch>(const Replay&)>& stretches_of) {
  const double span = Seconds(std::ranges::max(replays, {}, &Replay::last_end).last_end);
  const double step = std::max(span, 1.0) / kPointsInChart;
  const Unit unit = Unit::For(span / 3);
  Chart chart{std::move(title), std::string(unit.name), std::move(y_label)};
  for (const Replay& replay : replays) {
    std::vector<Chart::Point>& line = chart.lines.emplace_back();
    for (int i = 0; i < kPointsInChart; ++i) line.push_back({(i + 0.5) * step / unit.seconds});
    for (const Stretch& stretch : stretches_of(replay)) {
      const double from = Seconds(stretch.from) / step;
      const double to = std::min<double>(Seconds(stretch.to) / step, kPointsInChart);
      for (size_t i = from < to ? static_cast<size_t>(from) : line.size(); i < line.size(); ++i) {
        const auto left = static_cast<double>(i);
        if (left >= to) break;
        line[i].y += stretch.height * (std::min(to, left + 1) - std::max(from, left));
      }
    }
  }
  return chart;
}

std::vector<Stretch> WaitsOf(const Replay& replay) {
  std::vector<Stretch> waits;
  for (const Fate& fate : replay.fates) {
    Duration from = fate.job->arrival;
    for (const Fate::Run& run : fate.runs) {
      waits.push_back({std::exchange(from, run.end), run.start, 1});
    }
    if (!fate.started()) waits.push_back({from, fate.end, 1});
  }
  return waits;
}

std::vector<Stretch> UsesOf(const std::string& resource, const Replay& replay) {
  const double capacity = ToUnits(resource, replay.capacity[resource]);
  std::vector<Stretch> uses;
  for (const Fate& fate : replay.fates) {
    for (const Fate::Run& run : fate.runs) {
      uses.push_back({run.start, run.end, 100 * ToUnits(resource, run.held[resource]) / capacity});
    }
  }
  return uses;
}

Chart CompletionChart(std::span<const Replay> replays, Unit unit) {
  Chart chart{"Completion time, up to the 99th percentile", std::string(unit.name), "% of jobs"};
  for (const Replay& replay : replays) {
    std::vector<double> times;
    for (const Fate& fate : replay.fates) {
      if (fate.started()) times.push_back(Seconds(fate.end - fate.job->arrival) / unit.seconds);
    }
    std::sort(times.begin(), times.end());
    std::vector<Chart::Point>& line = chart.lines.emplace_back();
    for (size_t percent = 0; percent < 100 && !times.empty(); ++percent) {
      line.push_back({times[times.size() * percent / 100], static_cast<double>(percent)});
    }
  }
  return chart;
}

std::string WhyNotStarted(const Fate& fate) {
  return fate.why.empty() ? "still waiting when nothing was left to end" : fate.why;
}

Json JsonOf(const Spread& spread) {
  return JsonObject{{"mean", spread.mean}, {"p99", spread.p99}, {"worst", spread.worst}};
}

Json JsonOf(const Fate::Run& run) {
  return JsonObject{{"node", run.node},
                    {"shape", run.shape},
                    {"start", Seconds(run.start)},
                    {"end", Seconds(run.end)}};
}

std::map<std::string, double> MeanUse(const Packing& packing) {
  std::map<std::string, double> use;
  for (const PackingRun& run : packing.runs) {
    for (const auto& [name, share] : run.use) {
      use[name] += share / static_cast<double>(packing.runs.size());
    }
  }
  return use;
}

}  // namespace

Report ReportOf(std::span<const Replay> replays) {
  const Unit unit = Unit::For(replays[0].completion.mean);
  const auto in_unit = [&](std::string_view title) {
    return fmt::format("{}, {}", title, unit.name);
  };
  Report report;
  report.tables = {
      JobCounts(replays),
      SpreadTable(in_unit("Completion time"), replays, &Replay::completion, unit.seconds),
      SpreadTable(in_unit("Wait"), replays, &Replay::wait, unit.seconds),
      SpreadTable("Slowdown", replays, &Replay::slowdown, 1),
      ByKey("Use, %", replays, &Replay::use, Percent),
      ByKey("Shapes granted", replays, &Replay::shapes, std::identity()),
      ByKey("Share of credits used, %", replays, &Replay::namespaces,
            [](const NamespaceResult& ns) { return Percent(ns.share); }),
      ByKey(in_unit("Mean wait"), replays, &Replay::namespaces, [&](const NamespaceResult& ns) {
        return fmt::format("{:.2f}", ns.mean_wait / unit.seconds);
      })};
  if (std::ranges::any_of(replays, &Replay::evictions)) {  // Otherwise a delay is a wait.
    std::ranges::move(EvictionTables(replays, unit), std::back_inserter(report.tables));
  }
  if (std::ranges::any_of(replays, [](const Replay& it) { return it.harm.has_value(); }))
    report.tables.push_back(HarmTable(replays));
  if (!replays[0].forecast_errors.empty()) report.tables.push_back(ForecastTable(replays, unit));
  if (std::ranges::any_of(replays[0].namespaces, [](auto& ns) { return !!ns.second.balance; })) {
    report.tables.push_back(
        ByKey("Final balance", replays, &Replay::namespaces, [](const NamespaceResult& ns) {
          return ns.balance ? fmt::format("{:.2f}", *ns.balance) : "-";
        }));
  }

  report.charts = {CompletionChart(replays, unit),
                   OverTime("Jobs waiting", "jobs", replays, WaitsOf)};
  for (const auto& entry : replays[0].use) {
    const std::string& name = entry.first;
    report.charts.push_back(
        OverTime("Use of " + name, "%", replays, std::bind_front(UsesOf, name)));
  }
  for (const Replay& replay : replays) {
    report.settings.push_back(replay.setting);
    const auto lost = std::ranges::find(replay.fates, false, &Fate::started);
    if (lost == replay.fates.end()) continue;
    report.notes.push_back(fmt::format(
        "{}: the times leave out jobs that did not run. The first is {} (line {}): {}",
        replay.setting, lost->job->pod.ref.name, lost->job->line, WhyNotStarted(*lost)));
  }
  return report;
}

Report ReportOf(std::span<const Packing> packings) {
  const size_t last = packings[0].last_percent();
  Table allocated{"GPUs allocated, %"};
  for (const size_t percent : std::set{std::min<size_t>(100, last), last}) {
    allocated.rows.push_back(
        RowOf(fmt::format("at {}% asked for", percent), packings,
              [&](const Packing& packing) { return Percent(packing.MeanAllocated(percent)); }));
  }
  if (packings[0].runs.size() > 1) {
    const auto at_end = [](const PackingRun& run) { return run.allocated.back(); };
    allocated.rows.push_back(RowOf("worst seed", packings, [&](const Packing& packing) {
      return Percent(at_end(std::ranges::min(packing.runs, {}, at_end)));
    }));
    allocated.rows.push_back(RowOf("best seed", packings, [&](const Packing& packing) {
      return Percent(at_end(std::ranges::max(packing.runs, {}, at_end)));
    }));
  }

  Report report{.tables = {allocated, ByKey("Use at the end, %", packings, MeanUse, Percent)}};
  Chart taken{"GPUs allocated", "% of GPUs asked for", "%"};
  Chart lost{"GPUs idle though asked for", "% of GPUs asked for", "%"};
  for (const Packing& packing : packings) {
    report.settings.push_back(packing.setting);
    taken.lines.emplace_back();
    lost.lines.emplace_back();
    for (size_t percent = 0; percent <= last; ++percent) {
      const Chart::Point point{static_cast<double>(percent), 100 * packing.MeanAllocated(percent)};
      taken.lines.back().push_back(point);
      lost.lines.back().push_back({point.x, std::max(0.0, std::min(point.x, 100.0) - point.y)});
    }
  }
  report.charts = {taken, lost};
  return report;
}

Json JsonOf(const Replay& replay) {
  JsonObject namespaces;
  for (const auto& [name, ns] : replay.namespaces) {
    JsonObject entry{{"jobs", ns.jobs},
                     {"share", ns.share},
                     {"meanWait", ns.mean_wait},
                     {"meanDelay", ns.mean_delay},
                     {"evictions", ns.evictions}};
    if (ns.balance) entry.Add("balance", *ns.balance);
    namespaces.Add(name, entry);
  }
  JsonObject run{{"setting", replay.setting},
                 {"jobs", replay.fates.size()},
                 {"finished", replay.Count(Stage::kFinished)},
                 {"refused", replay.Count(Stage::kRefused)},
                 {"timedOut", replay.Count(Stage::kTimedOut)},
                 {"neverStarted", replay.Count(Stage::kWaiting)},
                 {"lastEnd", Seconds(replay.last_end)},
                 {"completion", JsonOf(replay.completion)},
                 {"wait", JsonOf(replay.wait)},
                 {"delay", JsonOf(replay.delay)},
                 {"slowdown", JsonOf(replay.slowdown)},
                 {"evictions", replay.evictions},
                 {"workLost", replay.work_lost},
                 {"use", JsonObject::Of(replay.use)},
                 {"shapes", JsonObject::Of(replay.shapes)},
                 {"namespaces", namespaces}};
  if (const std::optional<Replay::Harm>& harm = replay.harm) {
    run.Add("laterForSharing",
            JsonObject{{"compared", harm->jobs}, {"jobs", harm->later}, {"worst", harm->worst}});
  }
  if (replay.forecast_errors.empty()) return run;
  return run.Add("forecastError", JsonObject{{"jobs", replay.forecast_errors.size()},
                                             {"median", ForecastError(replay, 50)},
                                             {"p90", ForecastError(replay, 90)},
                                             {"worst", ForecastError(replay, 100)}});
}

Json JsonOf(const Packing& packing) {
  JsonArray seeds;
  for (const PackingRun& run : packing.runs) {
    seeds.Add(JsonObject{{"seed", run.seed},
                         {"pods", run.pods},
                         {"placed", run.placed},
                         {"allocated", run.allocated.back()}});
  }
  JsonArray by_percent;
  for (size_t percent = 0; percent <= packing.last_percent(); ++percent) {
    by_percent.Add(packing.MeanAllocated(percent));
  }
  return JsonObject{{"setting", packing.setting},
                    {"allocated", packing.MeanAllocated(packing.last_percent())},
                    {"use", JsonObject::Of(MeanUse(packing))},
                    {"seeds", seeds},
                    {"allocatedByPercentAsked", by_percent}};
}

std::string LogOf(const Replay& replay) {
  std::string log;
  for (const Fate& fate : replay.fates) {
    const Fate::Run none;
    const Fate::Run& last = fate.started() ? fate.last() : none;
    const auto if_started = [&](const Json& value) { return fate.started() ? value : Json(); };
    JsonArray runs;
    for (const Fate::Run& run : fate.runs) runs.Add(JsonOf(run));
    JsonObject line{{"name", fate.job->pod.ref.name},
                    {"namespace", fate.job->pod.ref.ns},
                    {"shape", if_started(last.shape)},
                    {"node", if_started(last.node)},
                    {"arrival", Seconds(fate.job->arrival)},
                    {"start", fate.started() ? Seconds(fate.start()) : Json()},
                    {"end", if_started(Seconds(last.end))},
                    {"runs", runs}};
    if (fate.started() && fate.job->request().chooses_size) line.Add("workers", last.workers);
    if (fate.expected_start) line.Add("expectedStart", Seconds(*fate.expected_start));
    if (!fate.started()) line.Add("reason", WhyNotStarted(fate));
    log += line.text() + '\n';
  }
  return log;
}

}  // namespace orslot
