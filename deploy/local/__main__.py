"""./dev demo"""

import argparse
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from deploy.local import LocalError, binaries, demo, trace
from deploy.local.control_plane import ControlPlane
from deploy.local.installation import Installation
from deploy.local.server import Server, orslot_binary


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev demo", description="Runs orslot against a real control plane on loopback."
    )
    parser.add_argument("--keep", action="store_true", help="leave it running until Ctrl-C")
    parser.add_argument(
        "--trace", type=Path, metavar="DIR", help="schedule Alibaba's cluster-trace-gpu-v2023"
    )
    parser.add_argument(
        "--whole-gpus",
        action="store_true",
        help="with --trace: give the cards to the device plugin, and leave out fractional pods",
    )
    arguments = parser.parse_args()
    if arguments.whole_gpus and not arguments.trace:
        parser.error("--whole-gpus goes with --trace")
    return arguments


def start(cleanup: ExitStack) -> tuple[ControlPlane, Server]:
    print("Starting etcd, kube-apiserver, kube-controller-manager, kube-scheduler and orslot.")
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="orslot-demo-")))
    plane = cleanup.enter_context(ControlPlane(folder))
    installation = Installation(plane)
    installation.start_scheduler()
    installation.set_webhooks(True)
    server = Server(
        folder,
        ["--kubeconfig", installation.api.write_kubeconfig(folder / "orslot.kubeconfig")],
        ports=installation.ports,
        config={"narrowFilter": True, "usageLabels": ["user"]},
        serving=plane.serving,
    )
    server.start(wait=False)
    cleanup.callback(server.kill)
    server.process.wait_until_ready(server.is_ready)
    return plane, server


def keep_running(plane: ControlPlane, server: Server) -> None:
    print(f"""
Still running. In another terminal:

  export KUBECONFIG={plane.kubeconfig}
  export PATH={orslot_binary().parent}:{binaries.find("kubectl").parent}:$PATH
  kubectl get pods -o wide

Bound pods are marked as running, and stay so until they are deleted or reach a time limit.
docs/tutorial.md goes on from here, and so does each of the two guides.

Status page  http://127.0.0.1:{server.ports.verbs}/
Metrics      http://127.0.0.1:{server.ports.metrics}/metrics
Log          {server.log}

Press Ctrl-C to stop.""")
    while True:
        demo.play_kubelets(plane.api)
        time.sleep(0.5)


def main() -> int:
    arguments = parse_arguments()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        workload = arguments.trace and trace.read(arguments.trace, shared=not arguments.whole_gpus)
        with ExitStack() as cleanup:
            plane, server = start(cleanup)
            if workload:
                trace.replay(workload, plane.api, server)
            else:
                demo.show(plane.api)
            if arguments.keep:
                keep_running(plane, server)
    except KeyboardInterrupt:
        print("\nStopped and cleaned up.")
        return 130
    except LocalError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
