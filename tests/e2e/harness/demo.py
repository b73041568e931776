"""./dev demo, after its build step."""

import os
import subprocess
import sys
from pathlib import Path

from deploy.local import REPOSITORY


def start_demo(folder: Path, *arguments: str | Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-u", "-m", "deploy.local", *arguments],
        cwd=REPOSITORY,
        env=os.environ | {"TMPDIR": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def read_until_kept(demo: subprocess.Popen[str]) -> str:
    assert demo.stdout
    output = ""
    while "Ctrl-C" not in output and (line := demo.stdout.readline()):
        output += line
    return output
