"""Runs an earlier commit's own tests on today's product.

python -m tests.upgrade.earlier_tests TREE [PYTEST_ARGUMENTS], where TREE is an export of the commit
and is named by its hash.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from deploy.local import REPOSITORY
from deploy.local.server import orslot_binary
from tests.upgrade import excuses

EXCUSED = Path(__file__).with_name("excused.toml")

# What an upgrade replaces. All else stays as it was: the tests and their harness, and the manual,
# examples and configuration files, which stand for what users have written and come to rely on.
TODAYS = (
    "build",
    "helm",
    "simulator/python",
    "simulator/pyproject.toml",
    "simulator/setup.py",
    "deploy/crds",
    "deploy/manifests",
    "deploy/monitoring",
    "deploy/request.schema.json",
    "CMakeLists.txt",  # The chart's version is compared with it.
    "docs/metrics.md",  # It must list every metric that is served, new ones too.
)


def assemble(earlier: Path, tree: Path) -> None:
    """Makes `tree` a copy of `earlier` with links to today's product."""

    def replaced(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if str(Path(folder, name).relative_to(earlier)) in TODAYS]

    shutil.copytree(earlier, tree, symlinks=True, ignore=replaced)
    for path in TODAYS:
        (tree / path).parent.mkdir(exist_ok=True)
        if path == "deploy/crds":  # kubectl does not follow a link to a folder.
            shutil.copytree(REPOSITORY / path, tree / path)
        else:
            (tree / path).symlink_to(REPOSITORY / path)
    shutil.copy(excuses.__file__, tree / "excuses.py")


def run(earlier: Path, excused: str, arguments: Sequence[str]) -> int:
    """Returns pytest's exit status. Raises ValueError for a mistake in `excused`."""
    reasons = excuses.read(excused, earlier.name)
    pytest = [sys.executable, "-m", "pytest", "-p", "excuses"]
    env = os.environ | {
        "ORSLOT_BINARY": str(orslot_binary()),
        excuses.VARIABLE: json.dumps(reasons),
    }
    with tempfile.TemporaryDirectory(prefix="orslot-against-") as folder:
        tree = Path(folder, "tree")
        assemble(earlier, tree)
        if reasons:  # Against all the tests, whichever the arguments select.
            command = [*pytest, "--collect-only", "--quiet"]
            listed = subprocess.run(command, cwd=tree, env=env, stdout=subprocess.PIPE, text=True)
            if listed.returncode != 0:
                print(listed.stdout)
                return listed.returncode
            excuses.check(reasons, listed.stdout.splitlines())
        return subprocess.run([*pytest, *arguments], cwd=tree, env=env).returncode


if __name__ == "__main__":
    try:
        sys.exit(run(Path(sys.argv[1]), EXCUSED.read_text(), sys.argv[2:]))
    except ValueError as error:
        sys.exit(f"error: {EXCUSED.relative_to(REPOSITORY)}: {error}")
