#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include <algorithm>
#include <filesystem>
#include "cli/commands.h"
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

void AddFlag(const Flag& flag, CLI::App& app) {
  if (bool* const* target = std::get_if<bool*>(&flag.target)) {
    app.add_flag(flag.names, **target, flag.help);
    return;
  }
  CLI::Option* const option = std::visit(
      [&](auto* target) { return app.add_option(flag.names, *target, flag.help); }, flag.target);
  option->type_name(flag.value_name)->required(flag.required)->allow_extra_args(false);
  if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices));
}

CLI::App& AddCommand(const Command& command, CLI::App& root) {
  CLI::App* app = &root;
  for (const std::string_view word : Split(command.name, ' ')) {
    app = app->require_subcommand(1)->add_subcommand(std::string(word), command.summary);
  }
  app->require_subcommand(0, 0);
  app->footer("Example:\n  " + command.example);
  for (const Flag& flag : command.flags) AddFlag(flag, *app);
  return *app;
}

// kubectl takes its common flags before the command too.
void MoveFlagsBehindCommand(std::vector<std::string>& words) {
  size_t flags = 0;
  while (flags < words.size()) {
    const std::string name = words[flags].substr(0, words[flags].find('='));
    const bool takes_value =
        name == "-n" || name == "--namespace" || name == "--kubeconfig" || name == "--context";
    if (!takes_value && name != "-A" && name != "--all-namespaces") break;
    flags += takes_value && name == words[flags] ? 2 : 1;
  }
  if (flags < words.size())
    std::rotate(words.begin(), words.begin() + static_cast<ptrdiff_t>(flags), words.end());
}

int Main(int argc, char** argv) {
  std::vector<Command> commands = {
      QueueCommand(),    WhyCommand(),   RunningCommand(),         HistoryCommand(),
      UsageCommand(),    HoldCommand(),  ReleaseCommand(),         BumpCommand(),
      ExtendCommand(),   MatchCommand(), AllocationCheckCommand(), RecordCommand(),
      SimulateCommand(), ServeCommand(), UninstallCommand(),       UngateCommand()};
  commands.push_back(CompletionCommand(commands));

  // kubectl finds a plugin, and its completion, by these names, which are links to this program.
  const std::string program = std::filesystem::path(argv[0]).filename();
  std::vector<std::string> words(argv + 1, argv + argc);
  if (program == "kubectl_complete-orslot") {
    std::fputs(CompleteForKubectl(commands, words).c_str(), stdout);
    return kExitOk;
  }
  MoveFlagsBehindCommand(words);

  CLI::App root("Gives each pod one of the resource shapes that it can run in.",
                program == "kubectl-orslot" ? "kubectl orslot" : "orslot");
  root.set_version_flag("--version", "orslot " ORSLOT_VERSION);
  const Command* chosen = nullptr;
  for (const Command& command : commands) {
    AddCommand(command, root).callback([&] { chosen = &command; });
  }
  try {
    root.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    return root.exit(error) == 0 ? kExitOk : kExitBadInput;
  }
  return chosen != nullptr ? chosen->run() : kExitBadInput;
}

}  // namespace
}  // namespace orslot

int main(int argc, char** argv) {
  try {
    return orslot::Main(argc, argv);
  } catch (const orslot::InputError& error) {
    std::fprintf(stderr, "orslot: %s\n", error.what());
    return orslot::kExitBadInput;
  } catch (const std::bad_alloc&) {
    std::fputs("orslot: out of memory: the input is too large for what this process may use\n",
               stderr);
    return orslot::kExitBadInput;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "orslot: failed: %s\n", error.what());
    return orslot::kExitNo;
  }
}
