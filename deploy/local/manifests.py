"""The plain manifests. Running this module remakes them from the chart."""

import subprocess

import yaml

from deploy.local import REPOSITORY, Json, binaries

CHART = REPOSITORY / "helm/orslot"
CRDS = REPOSITORY / "deploy/crds"
MANIFESTS = REPOSITORY / "deploy/manifests/orslot.yaml"
NAMESPACE = "orslot-system"


def render(*options: str) -> str:
    command = [str(binaries.find("helm")), "template", "orslot", str(CHART)]
    command += ["--namespace", NAMESPACE, "--kube-version", binaries.KUBERNETES_VERSION]
    return subprocess.run([*command, *options], check=True, capture_output=True, text=True).stdout


def render_plain() -> str:
    # A private key must not be published, so the certificate is made at install time.
    text = render("--no-hooks", "--set", "webhook.certificate.source=existing")
    lines = [line for line in text.splitlines() if line.strip() and "managed-by: Helm" not in line]
    return "\n".join(["# Made from helm/orslot by `./dev manifests`. Do not edit.", *lines, ""])


def parse(text: str) -> list[Json]:
    return list(filter(None, yaml.safe_load_all(text)))


def shipped(*kinds: str) -> list[Json]:
    """The objects of these kinds in the plain manifests and the CRDs."""
    files = [*sorted(CRDS.glob("*.yaml")), MANIFESTS]
    return [item for file in files for item in parse(file.read_text()) if item["kind"] in kinds]


if __name__ == "__main__":
    MANIFESTS.write_text(render_plain())
