// The subcommands. Each describes its own options, so that CLI11, which is slow to compile, is
// needed in main.cc alone.

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace orslot {

inline constexpr int kExitOk = 0;
inline constexpr int kExitNo = 1;  // The answer is no, or the work failed.
inline constexpr int kExitBadInput = 2;

struct Flag {
  std::string names;  // "--cluster", "-o,--output", or "REQUEST" for a positional.
  std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*> target;
  std::string value_name;  // As in "--cluster FILE".
  std::string help;
  bool required = false;
  std::vector<std::string> choices;
};

struct Command {
  std::string name;  // "allocation check" for one under another.
  std::string summary;
  std::string example;
  std::vector<Flag> flags;
  // Keeps the flags' targets alive. Returns the exit status; an InputError gives kExitBadInput.
  std::function<int()> run;
};

Command QueueCommand();
Command WhyCommand();
Command RunningCommand();
Command HistoryCommand();
Command UsageCommand();
Command HoldCommand();
Command ReleaseCommand();
Command BumpCommand();
Command ExtendCommand();
Command RecordCommand();
Command MatchCommand();
Command ServeCommand();
Command UninstallCommand();
Command UngateCommand();
Command SimulateCommand();
Command AllocationCheckCommand();
// Completes whatever `commands` holds when it runs.
Command CompletionCommand(const std::vector<Command>& commands);

// What may stand in place of the last of `words`, as kubectl asks a plugin.
std::string CompleteForKubectl(const std::vector<Command>& commands,
                               std::span<const std::string> words);

}  // namespace orslot
