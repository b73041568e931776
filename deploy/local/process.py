"""Child processes with a log file, and ports for them to listen on."""

import itertools
import os
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from deploy.local import LocalError
from deploy.local.waiting import wait_until

# Below the kernel's range for outgoing connections, so that a port stays free over a restart.
_FIRST_PORT, _PORT_COUNT = 12000, 20000
_port_offsets = itertools.count(os.getpid() * 613)


def free_port() -> int:
    while True:
        port = _FIRST_PORT + next(_port_offsets) % _PORT_COUNT
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


class Process:
    """A running program that appends to `log`. Start it from a thread that outlives it."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        # Its own session keeps Ctrl-C for us, and setpriv ends it should we be killed.
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def exit_status(self) -> int | None:
        return self._child.poll()

    def log_tail(self, lines: int = 30) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])

    def wait_until_ready(self, is_ready: Callable[[], object]) -> None:
        def ready_or_ended() -> object:
            return self.exit_status is not None or is_ready()

        wait_until(ready_or_ended, f"{self.log.stem} to start", timeout=120)
        if self.exit_status is not None:
            raise LocalError(f"{self.log.stem} exited with {self.exit_status}:\n{self.log_tail()}")

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def stop(self) -> int:
        """Asks the program to end, and returns its exit status."""
        self._child.terminate()
        try:
            return self._child.wait(timeout=30)
        finally:
            self.kill()
