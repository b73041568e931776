"""What the chart renders. tests/e2e/test_install.py runs it."""

import json
import subprocess

import pytest
import yaml

from deploy.local import REPOSITORY, manifests


def rendered(*options):
    items = manifests.parse(manifests.render("--no-hooks", *options))
    return {(item["kind"], item["metadata"]["name"]): item for item in items}


def pod_template(items):
    return items["Deployment", "orslot"]["spec"]["template"]


def containers(items):
    return pod_template(items)["spec"]["containers"]


def test_the_plain_manifests_are_current():
    assert manifests.MANIFESTS.read_text() == manifests.render_plain(), "run ./dev manifests"


def test_the_chart_has_the_projects_version():
    chart = yaml.safe_load((manifests.CHART / "Chart.yaml").read_text())
    assert f"orslot VERSION {chart['appVersion']} " in (REPOSITORY / "CMakeLists.txt").read_text()


@pytest.mark.parametrize("suffix", ["", "-eks-113cf36", "-gke.1014001", "+k3s1"])
def test_kube_scheduler_has_the_clusters_version(suffix):
    items = rendered("--kube-version", f"v1.33.4{suffix}")
    assert containers(items)[1]["image"] == "registry.k8s.io/kube-scheduler:v1.33.4"


def test_cert_manager_fills_the_secret_that_the_pods_mount():
    items = rendered("--set", "webhook.certificate.source=cert-manager")

    certificate = items["Certificate", "orslot"]["spec"]
    assert certificate["dnsNames"] == ["orslot.orslot-system.svc"]
    assert ("Issuer", certificate["issuerRef"]["name"]) in items
    volumes = items["Deployment", "orslot"]["spec"]["template"]["spec"]["volumes"]
    assert {"name": "tls", "secret": {"secretName": certificate["secretName"]}} in volumes
    assert ("Secret", certificate["secretName"]) not in items
    for key in [
        ("MutatingWebhookConfiguration", "zz-orslot"),
        ("ValidatingWebhookConfiguration", "orslot"),
    ]:
        notes = items[key]["metadata"]["annotations"]
        assert notes["cert-manager.io/inject-ca-from"] == "orslot-system/orslot"


def test_advisory_mode_has_no_webhook():
    items = rendered("--set", "webhook.enabled=false")

    assert not [kind for kind, _ in items if "Webhook" in kind or kind == "Secret"]
    assert not [flag for flag in containers(items)[0]["args"] if "webhook" in flag or "tls" in flag]


def test_the_webhooks_can_point_outside_the_chart():
    items = rendered("--set", "webhook.url=https://127.0.0.1:9443")

    for webhook in items["MutatingWebhookConfiguration", "zz-orslot"]["webhooks"]:
        assert webhook["clientConfig"]["url"] == "https://127.0.0.1:9443/mutate"
        assert "service" not in webhook["clientConfig"]


def test_the_service_monitor_selects_the_service():
    items = rendered("--set", "serviceMonitor.enabled=true,serviceMonitor.labels.team=ops")

    monitor, service = items["ServiceMonitor", "orslot"], items["Service", "orslot"]
    assert monitor["metadata"]["labels"]["team"] == "ops"
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    assert monitor["spec"]["endpoints"][0]["port"] in [p["name"] for p in service["spec"]["ports"]]


def test_the_alerts_and_the_dashboard_are_the_shipped_files():
    items = rendered("--set", "prometheusRule.enabled=true,dashboard.enabled=true")

    rules, dashboard = items["PrometheusRule", "orslot"], items["ConfigMap", "orslot-dashboard"]
    shipped = REPOSITORY / "deploy/monitoring"
    assert rules["spec"] == yaml.safe_load((shipped / "alerts.yaml").read_text())
    assert dashboard["data"]["orslot.json"] == (shipped / "dashboard.json").read_text()
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"


@pytest.mark.parametrize(
    ("setting", "name"),
    [("priorityClassName=mine", "mine"), ("createPriorityClass=false", None)],
)
def test_the_charts_priority_class_can_be_done_without(setting, name):
    items = rendered("--set", setting)

    assert pod_template(items)["spec"].get("priorityClassName") == name
    assert ("PriorityClass", "orslot") not in items


def test_the_uninstall_has_the_priority_class_while_that_exists():
    (job,) = [item for item in manifests.parse(manifests.render()) if item["kind"] == "Job"]

    assert job["metadata"]["annotations"]["helm.sh/hook"] == "pre-delete"
    assert job["spec"]["template"]["spec"]["priorityClassName"] == "orslot"


@pytest.mark.parametrize("probe", ["startupProbe", "livenessProbe", "readinessProbe"])
@pytest.mark.parametrize(("index", "prefix"), [(0, ""), (1, "kubeScheduler.")])
def test_each_probe_can_be_changed_or_removed(probe, index, prefix):
    usual = containers(rendered())[index][probe]

    changed = containers(rendered("--set", f"{prefix}{probe}.timeoutSeconds=42"))[index]
    assert changed[probe] == usual | {"timeoutSeconds": 42}
    assert probe not in containers(rendered("--set", f"{prefix}{probe}=null"))[index]


def test_extra_args_follow_kube_schedulers_own_as_they_were_typed():
    usual = containers(rendered())[1]["args"]
    extra = ["--feature-gates=A=true,B=false", "--vmodule=a: b #c"]

    changed = rendered("--set-json", f"kubeScheduler.extraArgs={json.dumps(extra)}")

    assert containers(changed)[1]["args"] == usual + extra


def pod_specs(*options):
    """Of the Deployment and of the uninstall's Job."""
    items = manifests.parse(manifests.render(*options))
    specs = [
        item["spec"]["template"]["spec"] for item in items if "template" in item.get("spec", {})
    ]
    assert len(specs) == 2
    return specs


def test_the_platform_can_give_the_ids():
    ids = "podSecurityContext.runAsUser=null,podSecurityContext.runAsGroup=null"

    for spec in pod_specs("--set", ids):
        assert spec["securityContext"] == {
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        }
        assert "runAsUser" not in str(spec)


def test_the_security_contexts_can_be_changed_or_removed():
    setting = "podSecurityContext=null,securityContext.readOnlyRootFilesystem=false"

    for spec in pod_specs("--set", setting):
        assert "securityContext" not in spec
        for container in spec["containers"]:
            assert container["securityContext"]["readOnlyRootFilesystem"] is False
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}


def test_labels_reach_every_object_and_leave_the_selector_alone():
    common = {"team": "ops", "tier": "any", "app.kubernetes.io/name": "other"}
    optional = ["serviceMonitor", "prometheusRule", "dashboard", "networkPolicy", "flowSchema"]
    items = rendered(
        *("--set-json", f"commonLabels={json.dumps(common)}"),
        *("--set", "podLabels.tier=pod,serviceMonitor.labels.tier=monitor"),
        *("--set", ",".join(f"{name}.enabled=true" for name in optional)),
        *("--set", "webhook.certificate.source=cert-manager"),
    )

    for item in items.values():
        labels = item["metadata"]["labels"]
        assert (labels["team"], labels["app.kubernetes.io/name"]) == ("ops", "orslot")
        assert labels["tier"] == ("monitor" if item["kind"] == "ServiceMonitor" else "any")
    selector = items["Deployment", "orslot"]["spec"]["selector"]
    assert selector == rendered()["Deployment", "orslot"]["spec"]["selector"]
    expected = selector["matchLabels"] | {"team": "ops", "tier": "pod"}
    assert pod_template(items)["metadata"]["labels"] == expected


def test_the_webhook_configurations_take_annotations():
    items = rendered("--set", "webhook.annotations.a=b,webhook.certificate.source=cert-manager")

    notes = [item["metadata"]["annotations"] for item in items.values() if "webhooks" in item]
    assert notes == 2 * [
        {
            "a": "b",
            "admissions.enforcer/disabled": "true",
            "cert-manager.io/inject-ca-from": "orslot-system/orslot",
        }
    ]


@pytest.mark.parametrize(
    "setting",
    [
        "replicaz=2",
        "webhook.port=80",
        "webhook.certificate.source=x",
        "flowSchema.matchingPrecedence=0",
        "podLabels.size=1",
    ],
)
def test_a_bad_value_is_refused_by_name(setting):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        manifests.render("--set", setting)
    assert setting.partition("=")[0].split(".")[-1] in failure.value.stderr
