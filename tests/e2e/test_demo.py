"""./dev demo, after its build step."""

import os
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

from deploy.local import REPOSITORY, trace
from deploy.local.server import orslot_binary
from deploy.local.waiting import wait_until

NODES = "sn,cpu_milli,memory_mib,gpu,model\nt4,32000,65536,2,T4\nv100,32000,65536,1,V100\n"
PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec
either,1000,1024,1,1000,V100|P100|V100
part-1,1000,1024,1,600,T4
part-2,1000,1024,1,600,T4
part-3,1000,1024,1,600,T4
cores,4000,0,0,0,
never,1000,1024,8,1000,
"""


def start_demo(tmp_path, *arguments):
    return subprocess.Popen(
        [sys.executable, "-u", "-m", "deploy.local", *arguments],
        cwd=REPOSITORY,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def read_until_kept(demo):
    output = ""
    while "Ctrl-C" not in output and (line := demo.stdout.readline()):
        output += line
    return output


def test_the_demo_tells_its_story_and_cleans_up_on_ctrl_c(tmp_path):
    with start_demo(tmp_path, "--keep") as demo:
        output = read_until_kept(demo)
        children = Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().split()
        demo.send_signal(signal.SIGINT)
        demo.communicate()

    assert "8 run and 4 wait" in output, output
    assert re.findall(r"job-\w+ +(gpu|cpu) +node-\d", output) == ["cpu", "gpu"] * 4 + ["cpu"]
    assert len(re.findall(r"job-\w+ .*Capacity: ", output)) == 4
    assert "export KUBECONFIG=" in output
    assert len(children) == 5
    assert not [child for child in children if Path("/proc", child).exists()]
    assert not list(tmp_path.iterdir())


def test_a_trace_is_scheduled_and_audited(tmp_path):
    (tmp_path / trace.NODE_FILE).write_text(NODES)
    (tmp_path / trace.POD_FILE).write_text(PODS, encoding="utf-8-sig", newline="\r\n")

    demo = start_demo(tmp_path, "--trace", tmp_path)
    output, _ = demo.communicate()

    assert demo.returncode == 0, output
    assert "4 (1 wait, 1 can never run)" in output
    assert "2.2 of 3" in output


def test_a_bad_trace_is_refused_with_its_line(tmp_path):
    (tmp_path / trace.NODE_FILE).write_text(NODES.replace(",1,", ",one,"))

    demo = start_demo(tmp_path, "--trace", tmp_path)

    assert re.search(rf"^error: .*{trace.NODE_FILE}:3: .*'one'", demo.communicate()[0])
    assert demo.returncode == 1


def test_the_tutorial_prints_what_it_says(tmp_path):
    page = (REPOSITORY / "docs/tutorial.md").read_text()
    steps = re.findall(r"```sh\n(.*?)```\n(?:```text\n(.*?)```)?", page, re.DOTALL)
    assert sum(bool(shown) for _, shown in steps) == 4
    plugin = tmp_path / "kubectl-orslot"  # The binary under test may have no link beside it.
    plugin.symlink_to(orslot_binary())

    with start_demo(tmp_path, "--keep") as demo:
        try:
            exports = "\n".join(re.findall(r"export .*", read_until_kept(demo)))
            env = {"HOME": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}

            def prints(commands, shown):
                script = ["bash", "-ec", f"{exports}\n{commands}"]
                output = subprocess.check_output(script, env=env, text=True, timeout=120)
                assert all(line in output for line in shown.splitlines()), output
                return True

            for step in steps:
                wait_until(partial(prints, *step), step[0])
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate()
