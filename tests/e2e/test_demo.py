"""./dev demo, after its build step."""

import re
import signal
from pathlib import Path

from deploy.local import trace
from tests.e2e.harness.demo import read_until_kept, start_demo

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
