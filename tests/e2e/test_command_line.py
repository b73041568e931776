"""Help and completion, for whichever commands the binary has."""

import os
import re
import subprocess

import pytest

from deploy.local.server import orslot_binary


def orslot(*words):
    return subprocess.check_output([orslot_binary(), *words], text=True)


def helps(*words):
    """Yields the words and the help of each command that has none under it."""
    text = orslot(*words, "--help")
    below = re.findall(r"^  (\w\S*)", text.partition("Subcommands:")[2], re.MULTILINE)
    if not below:
        yield words, text
    for word in below:
        yield from helps(*words, word)


def test_each_commands_help_has_an_example_with_flags_that_exist():
    found = dict(helps())
    assert {("serve",), ("allocation", "check"), ("completion",)} <= found.keys()
    for words, text in found.items():
        usage, _, example = text.partition("Example:")
        _, command, arguments = example.partition(" ".join(["orslot", *words]))
        assert command, text
        assert set(re.findall(r"--[\w-]+", arguments)) <= set(re.findall(r"--[\w-]+", usage))
        assert "\x1b" not in text


def test_the_version():
    assert re.fullmatch(r"orslot \d+\.\d+\.\d+\n", orslot("--version"))


# Each types the line and a tab into a real shell, and prints the line that results.
TYPE_INTO = """
zmodload zsh/zpty
zpty shell "$1"
zpty -w shell "$2; PS1=REA''DY"
zpty -r shell output '*READY*'
zpty -w shell "$3"$'\\t\\C-a'"echo BEG''IN "$'\\C-e'"' 'E''ND"
zpty -r shell output '*BEGIN*END*'
zpty -d shell
print -r -- ${${output##*BEGIN }%%END*}
"""
INTERACTIVE = {
    "bash": ["bash --norc", "source ./script"],
    "zsh": ["zsh -f", "bindkey -e; autoload compinit; compinit -u; source ./script"],
}


def complete(shell, line, folder):
    if shell == "fish":
        command = ["fish", "--no-config", "-c", "source script; complete -C $argv[1]", line]
    else:
        command = ["zsh", "-fc", TYPE_INTO, "zsh", *INTERACTIVE[shell], line]
    env = os.environ | {"HOME": str(folder), "TERM": "dumb"}
    output = subprocess.check_output(command, cwd=folder, env=env, text=True, timeout=60)
    return output.split("\t")[0].split()[-1].rstrip("=")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_completes_commands_flags_choices_and_files(shell, tmp_path):
    (tmp_path / "script").write_text(orslot("completion", shell))
    (tmp_path / "nodes.json").touch()
    for line, word in {
        "orslot al": "allocation",
        "orslot allocation c": "check",
        "orslot allocation check --credits 5 --key": "--keyword",
        "orslot allocation check -o y": "yaml",
        "orslot allocation check --output=j": "--output=json",
        "orslot serve --leader-elect --cluster no": "nodes.json",
        "orslot completion f": "fish",
    }.items():
        assert complete(shell, line, tmp_path) == word, line
