"""Builds orslot._core with the repository's CMake, so it installs only from a checkout.

ORSLOT_BUILD may name a build folder that is already configured, to save compiling again.
"""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithCMake(build_ext):
    def build_extension(self, ext: Extension) -> None:
        folder = Path(os.environ.get("ORSLOT_BUILD", self.build_temp))
        if "ORSLOT_BUILD" not in os.environ:
            configure(folder)
        jobs = str(os.cpu_count() or 1)
        subprocess.run(["cmake", "--build", folder, "-t", "orslot_python", "-j", jobs], check=True)
        target = Path(self.get_ext_fullpath(ext.name))
        self.mkpath(str(target.parent))
        self.copy_file(str(folder / "python" / "orslot" / target.name), str(target))


def configure(folder: Path) -> None:
    options = ["-DORSLOT_SIMULATOR_ONLY=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    if (pybind11 := find_spec("pybind11")) and pybind11.origin:
        options.append(f"-DCMAKE_PREFIX_PATH={Path(pybind11.origin).parent}")
    root = Path(__file__).resolve().parents[1]
    subprocess.run(["cmake", "-S", root, "-B", folder, *options], check=True)


setup(ext_modules=[Extension("orslot._core", [])], cmdclass={"build_ext": BuildWithCMake})
