// Completion scripts, written from the commands' own descriptions so that they cannot fall behind.

#include <fmt/format.h>

#include <map>
#include <memory>

#include <algorithm>
#include "cli/commands.h"
#include "model/text/text.h"

namespace orslot {
namespace {

// What can be typed after some words, such as "orslot allocation".
struct Level {
  std::map<std::string, std::string> commands;  // With their summaries.
  std::vector<Flag> flags = {{"--help", static_cast<bool*>(nullptr), "", "Show the help"}};
};
using Levels = std::map<std::string, Level>;

Levels LevelsOf(const std::vector<Command>& commands) {
  Levels levels;
  levels["orslot"].flags.push_back(
      {"--version", static_cast<bool*>(nullptr), "", "Show the version"});
  for (const Command& command : commands) {
    std::string path = "orslot";
    for (const std::string_view word : Split(command.name, ' ')) {
      levels[path].commands.emplace(word, command.summary);
      path += fmt::format(" {}", word);
    }
    std::vector<Flag>& flags = levels[path].flags;
    flags.insert(flags.end(), command.flags.begin(), command.flags.end());
  }
  return levels;
}

bool IsPositional(const Flag& flag) { return !flag.names.starts_with('-'); }
bool TakesValue(const Flag& flag) { return !std::holds_alternative<bool*>(flag.target); }
bool TakesFile(const Flag& flag) {
  return flag.choices.empty() &&
         ((IsPositional(flag) && flag.value_name.empty()) || flag.value_name.starts_with("FILE") ||
          flag.value_name.starts_with("DIR"));
}

std::string Escaped(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

// Quoted for zsh, and for fish, which would keep the backslash before a backtick.
std::string ZshWord(std::string_view text) { return '"' + Escaped(text, "\\\"$`") + '"'; }
std::string FishWord(std::string_view text) { return '"' + Escaped(text, "\\\"$") + '"'; }

std::string BashCase(const Level& level) {
  std::string values;
  std::vector<std::string_view> options;
  std::vector<std::string_view> operands;
  bool takes_file = false;
  for (const auto& [name, summary] : level.commands) operands.push_back(name);
  for (const Flag& flag : level.flags) {
    if (IsPositional(flag)) {
      operands.insert(operands.end(), flag.choices.begin(), flag.choices.end());
      takes_file |= TakesFile(flag);
      continue;
    }
    const std::vector<std::string_view> names = Split(flag.names, ',');
    options.push_back(names.back());
    if (!TakesValue(flag)) continue;
    values += fmt::format("        {}) words='{}' files={} ;;\n", fmt::join(names, " | "),
                          fmt::join(flag.choices, " "), TakesFile(flag));
  }
  if (operands.empty() && !takes_file) operands = options;
  return fmt::format(R"(      case $previous in
{}        *) if [[ $word == -* ]]; then words='{}'; else words='{}' files={}; fi ;;
      esac ;;
)",
                     values, fmt::join(options, " "), fmt::join(operands, " "), takes_file);
}

// In bash and zsh the first pattern that matches wins, so longer paths come first.
template <typename Write>
std::string Cases(const Levels& levels, Write write) {
  std::string cases;
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    cases += fmt::format("    '{} '*)\n{}", level->first, write(level->first, level->second));
  }
  return cases;
}

std::string BashScript(const Levels& levels) {
  return fmt::format(
      R"(_orslot() {{
  local word=$2 previous=$3 each words='' files=false
  # Bash makes three words of --flag=value.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  case "orslot ${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{}  esac
  COMPREPLY=()
  for each in $words; do
    [[ $each == "$word"* ]] && COMPREPLY+=("$each")
  done
  if $files; then compopt -o default; fi
}}
complete -F _orslot orslot
)",
      Cases(levels, [](const auto& /*path*/, const Level& level) { return BashCase(level); }));
}

std::string ZshCase(const std::string& path, const Level& level) {
  std::vector<std::string> specs;
  for (const Flag& flag : level.flags) {
    std::string action = TakesFile(flag) ? "_files" : " ";
    if (!flag.choices.empty()) action = fmt::format("({})", fmt::join(flag.choices, " "));
    if (IsPositional(flag)) {
      specs.push_back(ZshWord(fmt::format(":{}:{}", flag.names, action)));
      continue;
    }
    const bool repeats = std::holds_alternative<std::vector<std::string>*>(flag.target);
    for (const std::string_view name : Split(flag.names, ',')) {
      std::string spec = fmt::format("{}{}{}[{}]", repeats ? "*" : "", name,
                                     TakesValue(flag) && name.starts_with("--") ? "=" : "",
                                     Escaped(flag.help, "\\[]:"));
      if (TakesValue(flag)) spec += fmt::format(":{}:{}", Escaped(flag.value_name, ":"), action);
      specs.push_back(ZshWord(spec));
    }
  }
  std::vector<std::string> commands;
  for (const auto& [name, summary] : level.commands) {
    commands.push_back(fmt::format("{}\\:{}", name, ZshWord(summary)));
  }
  if (!commands.empty()) {
    specs.push_back(ZshWord(fmt::format(":command:(({}))", fmt::join(commands, " "))));
  }
  return fmt::format(
      "      shift {0} words; ((CURRENT -= {0}))\n      _arguments \\\n        {1} ;;\n",
      Split(path, ' ').size() - 1, fmt::join(specs, " \\\n        "));
}

std::string ZshScript(const Levels& levels) {
  return fmt::format(R"(#compdef orslot
_orslot() {{
  case "orslot ${{words[2,CURRENT-1]}} " in
{}  esac
}}
if [[ $funcstack[1] == _orslot ]]; then _orslot "$@"; else compdef _orslot orslot; fi
)",
                     Cases(levels, ZshCase));
}

std::string FishOptions(const Flag& flag) {
  std::string options;
  if (!IsPositional(flag)) {
    for (const std::string_view name : Split(flag.names, ',')) {
      const bool is_long = name.starts_with("--");
      options += fmt::format(" -{} {}", is_long ? 'l' : 's', name.substr(is_long ? 2 : 1));
    }
    if (TakesValue(flag)) options += TakesFile(flag) ? " -r" : " -x";
  }
  if (TakesFile(flag)) options += " -F";
  if (!flag.choices.empty()) options += fmt::format(" -a '{}'", fmt::join(flag.choices, " "));
  return options + " -d " + FishWord(flag.help);
}

std::string FishScript(const Levels& levels) {
  std::string script = R"(function __orslot_typed
    string match --quiet -- $argv[1] (string join ' ' -- orslot (commandline -opc)[2..] '')
end
complete -c orslot -f
)";
  for (const auto& [path, level] : levels) {
    const std::string rule = fmt::format("complete -c orslot -n '__orslot_typed \"{} {}\"'", path,
                                         level.commands.empty() ? "*" : "");
    for (const auto& [name, summary] : level.commands) {
      script += fmt::format("{} -a {} -d {}\n", rule, name, FishWord(summary));
    }
    for (const Flag& flag : level.flags) script += rule + FishOptions(flag) + '\n';
  }
  return script;
}

struct Suggestion {
  std::vector<std::string> words;
  bool files = false;
};

Suggestion OfferAfter(const Level& level, std::string_view previous, bool wants_flag) {
  Suggestion offer;
  for (const Flag& flag : level.flags) {
    const std::vector<std::string_view> names = Split(flag.names, ',');
    if (TakesValue(flag) && std::ranges::count(names, previous) > 0)
      return {flag.choices, TakesFile(flag)};
    if (wants_flag && !IsPositional(flag)) offer.words.emplace_back(names.back());
    if (wants_flag || !IsPositional(flag)) continue;
    offer.words.insert(offer.words.end(), flag.choices.begin(), flag.choices.end());
    offer.files |= TakesFile(flag);
  }
  for (const auto& [name, summary] : level.commands) offer.words.push_back(name);
  return offer;
}

}  // namespace

Command CompletionCommand(const std::vector<Command>& commands) {
  const auto shell = std::make_shared<std::string>();
  return {"completion",
          "Print a shell's completion script",
          "source <(orslot completion bash)",
          {{"SHELL", shell.get(), "", "The shell", true, {"bash", "zsh", "fish"}}},
          [shell, &commands] {
            const auto script = *shell == "bash"  ? BashScript
                                : *shell == "zsh" ? ZshScript
                                                  : FishScript;
            fmt::print("{}", script(LevelsOf(commands)));
            return kExitOk;
          }};
}

std::string CompleteForKubectl(const std::vector<Command>& commands,
                               std::span<const std::string> words) {
  const Levels levels = LevelsOf(commands);
  const std::string last = words.empty() ? "" : words.back();
  std::string path = "orslot";
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    if (levels.contains(path + ' ' + words[i])) path += ' ' + words[i];
  }
  const auto [choices, files] = OfferAfter(
      levels.at(path), words.size() > 1 ? words[words.size() - 2] : "", last.starts_with('-'));
  std::string text;
  for (const std::string& choice : choices) {
    if (choice.starts_with(last)) text += choice + '\n';
  }
  return text +
         (files ? ":0\n" : ":4\n");  // Cobra's directives: 4 keeps the shell from offering files.
}

}  // namespace orslot
