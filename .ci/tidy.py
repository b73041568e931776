"""Runs clang-tidy over a build folder's sources: tidy.py BUILD [FILE_OR_FOLDER ...].

Most of clang-tidy's time goes into library headers, so a folder's sources are checked as one
translation unit. A clean result is remembered until a file that it depends on changes.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
PROJECT_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
CHEAPEST_CHECK = "--checks=-*,misc-unused-alias-decls"


@dataclass(frozen=True)
class Batch:
    sources: tuple[Path, ...]
    flags: tuple[str, ...]


def read_batches(build: Path, wanted: list[Path]) -> list[Batch]:
    groups: dict[tuple[Path, tuple[str, ...]], set[Path]] = defaultdict(set)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(build) or not any(map(source.is_relative_to, wanted)):
            continue
        words = shlex.split(entry["command"])
        flags = tuple(w for w in words[1 : words.index("-o")] if not w.startswith(("-W", "-f")))
        groups[source.parent, flags].add(source)
    return [Batch(tuple(sorted(sources)), flags) for (_, flags), sources in groups.items()]


def fingerprint(batch: Batch, version: bytes) -> str:
    files = {CONFIG, *batch.sources}
    unread = list(batch.sources)
    while unread:
        included = {ROOT / name for name in PROJECT_INCLUDE.findall(unread.pop().read_text())}
        new = {header for header in included - files if header.exists()}
        files |= new
        unread += new
    contents = [version, repr(batch).encode(), *(path.read_bytes() for path in sorted(files))]
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


def run_tidy(batch: Batch, *options: str) -> str:
    """Returns clang-tidy's complaints, which are empty for a clean batch."""
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as unit:
        unit.writelines(f'#include "{source}"  // NOLINT\n' for source in batch.sources)
        unit.flush()
        command = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", *options, unit.name]
        result = subprocess.run([*command, "--", *batch.flags], capture_output=True, text=True)
    return (result.stdout or result.stderr or "clang-tidy failed\n") if result.returncode else ""


def check(batch: Batch) -> str:
    # Two files may use one private name, and then cannot share a translation unit.
    if len(batch.sources) > 1 and run_tidy(batch, CHEAPEST_CHECK):
        return "".join(check(Batch(batch.sources[half::2], batch.flags)) for half in (0, 1))
    return run_tidy(batch)


def main() -> int:
    build, *wanted = (Path(argument).resolve() for argument in sys.argv[1:])
    passed = build / "tidy-passed"
    passed.mkdir(exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"])

    def is_clean(batch: Batch) -> bool:
        record = passed / fingerprint(batch, version)
        if not record.exists():
            if complaints := check(batch):
                print(complaints, end="", flush=True)
                return False
            record.touch()
        return True

    batches = sorted(read_batches(build, wanted or [ROOT]), key=lambda batch: -len(batch.sources))
    if not batches:
        sys.exit("The build has no such sources.")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(is_clean, batches))) else 1


if __name__ == "__main__":
    sys.exit(main())
