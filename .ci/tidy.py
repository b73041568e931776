"""Checks a build folder's C++ with clang: tidy.py BUILD [FILE_OR_FOLDER ...].

clang-tidy reads the same translation units as the compiler, a folder each. A unit can hide a
missing include, so each source is also compiled alone, as an editor would. A clean result is
remembered until a file that it depends on changes.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
PROJECT_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
# Most of a source's time goes into these headers, the heaviest first. A source gets one
# precompiled only if it includes it anyway, so that no missing include is hidden.
HEAVY_HEADERS = (
    "tests/unit/cluster/scenario.h",
    "policies/lifecycle/core.h",
    "policies/state/cluster_state.h",
    "policies/scheduler.h",
    "model/pod/pod.h",
    "model/api/constraints.h",
)


@dataclass(frozen=True)
class Check:
    source: Path
    command: tuple[str, ...]
    precompile: tuple[str, ...] = ()

    def fingerprint(self, version: bytes) -> str:
        files = {CONFIG, *with_includes(self.source)}
        contents = [version, repr(self).encode(), *(path.read_bytes() for path in sorted(files))]
        return hashlib.sha256(b"\0".join(contents)).hexdigest()


def includes(file: Path) -> list[Path]:
    named = (ROOT / name for name in PROJECT_INCLUDE.findall(file.read_text()))
    return [path for path in named if path.exists()]


def with_includes(source: Path) -> set[Path]:
    files = {source}
    unread = [source]
    while unread:
        new = set(includes(unread.pop())) - files
        files |= new
        unread += new
    return files


def compile_alone(source: Path, flags: list[str]) -> Check:
    command = ("clang++", "-fsyntax-only", *flags, str(source))
    included = with_includes(source)
    for header in (ROOT / name for name in HEAVY_HEADERS):
        if header in included:
            precompile = ("clang++", "-fpch-instantiate-templates", *flags, "-xc++-header")
            return Check(source, command, (*precompile, str(header)))
    return Check(source, command)


def succeeds(*command: str) -> bool:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def read_checks(build: Path, wanted: list[Path]) -> Iterator[Check]:
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        joined = [path for path in includes(unit) if path.suffix == ".cc"]
        sources = [
            source
            for source in joined or [unit]
            if not source.is_relative_to(build) and any(map(source.is_relative_to, wanted))
        ]
        if not sources:
            continue
        words = shlex.split(entry["command"])
        flags = [w for w in words[1 : words.index("-o")] if not w.startswith(("-W", "-f"))]
        tidy = ("clang-tidy", "--quiet", f"--config-file={CONFIG}")
        yield Check(unit, (*tidy, str(unit), "--", *flags))
        for source in sources if len(joined) > 1 else []:
            yield compile_alone(source, flags)


def main() -> int:
    build, *wanted = (Path(argument).resolve() for argument in sys.argv[1:])
    passed = build / "tidy-passed"
    passed.mkdir(exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"])

    # The long ones first, so that no core idles at the end.
    checks = sorted(
        read_checks(build, wanted or [ROOT]), key=lambda check: check.command[0] == "clang++"
    )
    if not checks:
        sys.exit("The build has no such sources.")
    records = {check: passed / check.fingerprint(version) for check in checks}
    due = [check for check in checks if not records[check].exists()]

    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        commands = {check.precompile for check in due if check.precompile}
        headers = {command: f"{folder}/{number}.pch" for number, command in enumerate(commands)}
        if not all(pool.map(lambda command: succeeds(*command, "-o", headers[command]), headers)):
            return 1

        def is_clean(check: Check) -> bool:
            header = ("-include-pch", headers[check.precompile]) if check.precompile else ()
            if not succeeds(*check.command, *header):
                return False
            records[check].touch()
            return True

        return 0 if all(list(pool.map(is_clean, due))) else 1


if __name__ == "__main__":
    sys.exit(main())
