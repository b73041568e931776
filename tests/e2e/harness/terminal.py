"""orslot's command line, as one user of a cluster has it."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from deploy.local import Json
from deploy.local.api import Api
from deploy.local.server import orslot_binary
from deploy.local.waiting import wait_until


class Terminal:
    """Its home is empty, but for a kubeconfig whose context names `namespace`."""

    def __init__(self, folder: Path, api: Api | None, namespace: str = "default") -> None:
        self.home = Path(tempfile.mkdtemp(dir=folder))
        self.kubeconfig = self.home / ".kube/config"
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"]}
        if api:
            self.kubeconfig.parent.mkdir()
            config = json.loads(api.write_kubeconfig(self.kubeconfig).read_text())
            config["contexts"][0]["context"]["namespace"] = namespace
            self.kubeconfig.write_text(json.dumps(config))

    def start(self, *words: object) -> subprocess.Popen[str]:
        command = [str(orslot_binary()), *map(str, words)]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, cwd=self.home, env=self.env, stdout=pipe, stderr=pipe, text=True
        )

    def run(self, *words: object) -> str:
        process = self.start(*words)
        output, errors = process.communicate(timeout=60)
        assert process.returncode == 0, errors
        return output

    def json(self, *words: object) -> Any:
        return json.loads(self.run(*words, "-o", "json"))

    def failure(self, *words: object) -> str:
        """The one line with which the command fails."""
        process = self.start(*words)
        output, errors = process.communicate(timeout=60)
        assert (process.returncode, output, errors.count("\n")) == (2, "", 1), output + errors
        return errors

    def wait_queue(self, names: list[str], *flags: str, **fields: object) -> list[Json]:
        """Waits until just these workloads wait, in this order, and all have `fields`."""

        def listed() -> list[list[Json]]:
            workloads = self.json("queue", *flags)["workloads"]
            assert [workload["name"] for workload in workloads] == names
            assert all(workload.items() >= fields.items() for workload in workloads), workloads
            return [workloads]

        return wait_until(listed, "the queue")[0]
