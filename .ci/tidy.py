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
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
PROJECT_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


@dataclass(frozen=True)
class Check:
    source: Path
    command: tuple[str, ...]

    def fingerprint(self, version: bytes) -> str:
        files = {CONFIG, self.source}
        unread = [self.source]
        while unread:
            new = set(includes(unread.pop())) - files
            files |= new
            unread += new
        contents = [version, repr(self).encode(), *(path.read_bytes() for path in sorted(files))]
        return hashlib.sha256(b"\0".join(contents)).hexdigest()


def includes(file: Path) -> list[Path]:
    named = (ROOT / name for name in PROJECT_INCLUDE.findall(file.read_text()))
    return [path for path in named if path.exists()]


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
            yield Check(source, ("clang++", "-fsyntax-only", *flags, str(source)))


def main() -> int:
    build, *wanted = (Path(argument).resolve() for argument in sys.argv[1:])
    passed = build / "tidy-passed"
    passed.mkdir(exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"])

    def is_clean(check: Check) -> bool:
        record = passed / check.fingerprint(version)
        if not record.exists():
            result = subprocess.run(check.command, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout or result.stderr, end="", flush=True)
                return False
            record.touch()
        return True

    # The long ones first, so that no core idles at the end.
    checks = sorted(
        read_checks(build, wanted or [ROOT]), key=lambda check: check.command[0] == "clang++"
    )
    if not checks:
        sys.exit("The build has no such sources.")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(is_clean, checks))) else 1


if __name__ == "__main__":
    sys.exit(main())
