"""The alert rules, run by promtool on made-up series with a sample each minute."""

import json
import subprocess

import pytest
import yaml

from deploy.local import REPOSITORY

RULES = REPOSITORY / "deploy/monitoring/alerts.yaml"
LEADER_A, LEADER_B = 'orslot_leader{instance="a"}', 'orslot_leader{instance="b"}'
WATCH = 'orslot_watch_age_seconds{kind="pods"}'
BALANCE, RESERVED = 'orslot_balance{namespace="team"}', 'orslot_reserved{namespace="team"}'
VALID = 'orslot_allocation_condition{allocation="team",condition="Valid"}'
FITS = 'orslot_allocation_condition{allocation="team",condition="GuaranteeFits"}'
LOST = 'orslot_eviction_lost_seconds_total{namespace="team"}'
HEALTHY = {
    VALID: "1x90",
    FITS: "1x90",
    LOST: "0+600x90",
    LEADER_A: "1x90",
    LEADER_B: "0x90",
    WATCH: "60x90",
    "orslot_longest_wait_seconds": "0+60x90",
    BALANCE: "1000-1x90",
    RESERVED: "5x90",
    "orslot_replacements_total": "0x90",
    "orslot_device_conflicts_total": "3x90",
}
# What differs from HEALTHY, and the one alert that then fires within the 90 minutes.
CASES = {
    "healthy": ({}, None),
    "a failover": ({LEADER_A: "1x40 0x50", LEADER_B: "0x41 1x49"}, None),
    "nobody leads": ({LEADER_A: "1x40 0x50"}, "OrslotNoLeader"),
    "nobody answers": ({LEADER_A: "1x40", LEADER_B: "0x40"}, "OrslotNoLeader"),
    "a stale watch": ({WATCH: "0+60x90"}, "OrslotWatchStale"),
    "a long wait": ({"orslot_longest_wait_seconds": "18000+60x90"}, "OrslotLongWait"),
    "fast spending": ({BALANCE: "1000-5x90"}, "OrslotBalanceRunningOut"),
    "living on accrual": ({BALANCE: "5 4 6 3 " * 23}, None),
    "one replacement a pod": (
        {"orslot_replacements_total": "0+9x90", "orslot_grants_total": "0+9x90"},
        None,
    ),
    "a loop": ({"orslot_replacements_total": "0+1x90"}, "OrslotReplacementLoop"),
    "a cycle of parents": ({VALID: "1x40 0x50"}, "OrslotAllocationInvalid"),
    "a node's restart": ({FITS: "1x40 0x10 1x40"}, None),
    "too much promised": ({FITS: "1x40 0x50"}, "OrslotGuaranteeOvercommitted"),
    "no checkpoints": ({LOST: "0x40 200000x50"}, "OrslotEvictionsLoseWork"),
    "a race": ({"orslot_device_conflicts_total": "0x40 1x50"}, "OrslotDeviceConflicts"),
}


@pytest.mark.parametrize("case", CASES)
def test_what_fires(case, tmp_path):
    changes, alert = CASES[case]
    series = [
        {"series": name, "values": values.strip()} for name, values in (HEALTHY | changes).items()
    ]
    fired = {
        "expr": 'group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[90m]))',
        "eval_time": "90m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [fired]}
    file = tmp_path / "test.json"
    file.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))

    subprocess.run(["promtool", "test", "rules", file], check=True)


def test_each_alert_has_a_case_and_is_in_the_manual():
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    alerts = {rule["alert"] for rule in group["rules"]}
    assert alerts == {alert for _, alert in CASES.values() if alert}
    manual = (REPOSITORY / "docs/metrics.md").read_text()
    assert [alert for alert in alerts if f"`{alert}`" not in manual] == []
