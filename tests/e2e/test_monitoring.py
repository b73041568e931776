"""A real Prometheus scrapes the demo, and answers the dashboard's queries."""

import json
import re
import subprocess
from contextlib import suppress
from urllib.parse import urlencode

import pytest
import yaml

from deploy.local import REPOSITORY
from deploy.local.objects import allocation
from deploy.local.process import Process, free_port
from deploy.local.server import exchange
from deploy.local.waiting import wait_until
from tests.e2e.harness.main_job import run_main_job

MONITORING = REPOSITORY / "deploy/monitoring"


@pytest.fixture
def query(installation, tmp_path):
    """Starts Prometheus, and returns a function that asks it for an expression's samples."""
    scrape = {
        "job_name": "orslot",
        "static_configs": [{"targets": [f"127.0.0.1:{installation.ports.metrics}"]}],
    }
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [scrape],
    }
    (tmp_path / "prometheus.json").write_text(json.dumps(config))
    port = free_port()
    command = ["prometheus", f"--config.file={tmp_path}/prometheus.json"]
    command += [f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address=127.0.0.1:{port}"]
    prometheus = Process(command, tmp_path / "prometheus.log")

    def is_ready():
        with suppress(OSError):
            return exchange(port, "/-/ready")[0] == 200

    def ask(expression):
        status, text = exchange(port, "/api/v1/query?" + urlencode({"query": expression}))
        assert status == 200, text
        return json.loads(text)["data"]["result"]

    prometheus.wait_until_ready(is_ready)
    yield ask
    prometheus.kill()


def test_the_metrics_serve_the_dashboard_the_alerts_and_the_manual(cluster, start_orslot, query):
    cluster.create(allocation(cluster.namespace, initial=1000))
    orslot = start_orslot()
    run_main_job(cluster)

    scraped = exchange(orslot.ports.metrics, "/metrics")[1]
    subprocess.run(["promtool", "check", "metrics"], input=scraped, text=True, check=True)
    manual = (REPOSITORY / "docs/metrics.md").read_text()
    documented = re.findall(r"^\| `(orslot_\w+)", manual, re.MULTILINE)
    assert set(documented) == set(re.findall(r"# TYPE (\w+)", scraped))

    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    shown = [target["expr"] for panel in panels for target in panel["targets"]]
    (group,) = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
    named = re.findall(r"orslot_\w+", " ".join(shown + [rule["expr"] for rule in group["rules"]]))
    assert set(named) <= set(re.findall(r"^\w+", scraped, re.MULTILINE))

    wait_until(lambda: query("sum(orslot_grants_total) == 8"), "a scrape")
    for expression in shown:
        filled = expression.replace("$namespace", ".*").replace("$__rate_interval", "1m")
        wait_until(lambda filled=filled: query(filled), f"data for {filled}")
    wait_until(lambda: not query("ALERTS"), "every alert to be quiet")

    orslot.kill()
    wait_until(lambda: query('ALERTS{alertname="OrslotNoLeader"}'), "the alert to be pending")
