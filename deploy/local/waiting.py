"""Waiting for a condition."""

import time
from collections.abc import Callable
from typing import TypeVar

from deploy.local import LocalError

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str = "", timeout: float = 30) -> T:
    """Polls `condition` and returns its first true value.

    A failed `assert` or lookup inside it means "not yet", and becomes the cause if time runs out.
    """
    deadline = time.monotonic() + timeout
    pause = 0.01
    while True:
        cause = None
        try:
            if value := condition():
                return value
        except (AssertionError, LookupError) as error:
            cause = error
        if time.monotonic() > deadline:
            raise LocalError(f"waited {timeout} s in vain for {what or 'a condition'}") from cause
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
