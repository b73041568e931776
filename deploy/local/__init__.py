"""A real Kubernetes control plane on loopback, for the demo, the tests and the benchmarks."""

from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]

Json = dict[str, Any]


class LocalError(Exception):
    """A failure whose message says all that the user needs."""
