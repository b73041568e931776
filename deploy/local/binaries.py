"""Finds or fetches the control plane's programs: python -m deploy.local.binaries [NAME ...].

They come from KUBEBUILDER_ASSETS or PATH, else from conda-forge, else from their projects' own
release sites, checked against the checksums published there. ORSLOT_KUBERNETES=1.33 chooses
another release of the API server, the controllers and kube-scheduler. ORSLOT_KUBERNETES=next is
1.34 with the feature gates that later releases switch on.
"""

import fcntl
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from deploy.local import LocalError

KUBERNETES_VERSION = "1.34.3"
_RELEASES = {"1.33": "1.33.4", "1.34": KUBERNETES_VERSION, "next": KUBERNETES_VERSION}
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


@dataclass(frozen=True)
class Source:
    conda_package: str
    url: str
    checksums_url: str
    archive_member: str | None = None


def _kubernetes(name: str, package: str, version: str = KUBERNETES_VERSION) -> Source:
    url = f"https://dl.k8s.io/release/v{version}/bin/linux/{ARCHITECTURE}/{name}"
    return Source(f"{package}={version}", url, f"{url}.sha256")


_ETCD_SITE = "https://github.com/etcd-io/etcd/releases/download/v3.6.5"
_ETCD = f"etcd-v3.6.5-linux-{ARCHITECTURE}"
_HELM_URL = f"https://get.helm.sh/helm-v4.2.0-linux-{ARCHITECTURE}.tar.gz"

SOURCES = {
    "etcd": Source(
        "etcd", f"{_ETCD_SITE}/{_ETCD}.tar.gz", f"{_ETCD_SITE}/SHA256SUMS", f"{_ETCD}/etcd"
    ),
    "kube-apiserver": _kubernetes("kube-apiserver", "kubernetes-server"),
    "kube-controller-manager": _kubernetes("kube-controller-manager", "kubernetes-server"),
    "kube-scheduler": _kubernetes("kube-scheduler", "kubernetes-server"),
    "kube-proxy": _kubernetes("kube-proxy", "kubernetes-server"),
    "kubelet": _kubernetes("kubelet", "kubernetes-server"),
    "kubectl": _kubernetes("kubectl", "kubernetes-client"),
    "helm": Source(
        "kubernetes-helm=4.2", _HELM_URL, f"{_HELM_URL}.sha256sum", f"linux-{ARCHITECTURE}/helm"
    ),
}


def chosen_version() -> str | None:
    """The release that ORSLOT_KUBERNETES names, if it is set."""
    chosen = os.environ.get("ORSLOT_KUBERNETES", "").removeprefix("v")
    if chosen and chosen not in _RELEASES and not re.fullmatch(r"1\.\d+\.\d+", chosen):
        known = ", ".join(_RELEASES)
        raise LocalError(f"ORSLOT_KUBERNETES is {chosen!r}: use {known} or a whole version")
    return _RELEASES.get(chosen, chosen) or None


def find(name: str) -> Path:
    """Returns the program's path, fetching it first if need be."""
    # An installed program could be of any release, so it cannot stand for a chosen one.
    if name.startswith("kube-") and (version := chosen_version()):
        return _cached(name, _kubernetes(name, "kubernetes-server", version))
    places = [os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH")]
    if found := shutil.which(name, path=os.pathsep.join(filter(None, places))):
        return Path(found).absolute()
    return _cached(name, SOURCES[name])


def spark() -> Path:
    """Returns the prefix of an environment with Spark and Java, which only conda-forge gives."""
    environment = _cache() / "pyspark-4.1"
    with (_cache() / "spark-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        installed = all((environment / "bin" / name).exists() for name in ("spark-submit", "java"))
        if not installed and not _install_with_conda(environment, "pyspark=4.1", "openjdk=17"):
            raise LocalError("cannot install Spark, which needs micromamba, mamba or conda")
    return environment


def _cached(name: str, source: Source) -> Path:
    environment = _cache() / source.conda_package.replace("=", "-")
    installed = environment / "bin" / name
    downloaded = _cache() / "downloads" / environment.name / name
    with (_cache() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if downloaded.exists():
            return downloaded
        if installed.exists() or _install_with_conda(environment, source.conda_package):
            return installed
        _download(source, downloaded)
        return downloaded


def _cache() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "orslot"
    folder = Path(os.environ.get("ORSLOT_CACHE") or default)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _install_with_conda(folder: Path, *packages: str) -> bool:
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if not conda:
        return False
    print(f"Installing {' and '.join(packages)} in {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    command = [conda, "create", "--quiet", "--yes", "--prefix", str(folder), "--override-channels"]
    command += ["--channel", "conda-forge", *packages]
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 0


def _download(source: Source, program: Path) -> None:
    print(f"Downloading {source.url}", file=sys.stderr)
    expected = _published_checksum(source)
    content = _fetch(source.url)
    if (actual := hashlib.sha256(content).hexdigest()) != expected:
        raise LocalError(f"{source.url} has the checksum {actual}, not the published {expected}")
    if source.archive_member:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            member = archive.extractfile(source.archive_member)
            if member is None:
                raise LocalError(f"{source.archive_member} in {source.url} is not a file")
            content = member.read()
    program.parent.mkdir(parents=True, exist_ok=True)
    partial = program.with_suffix(".partial")
    partial.write_bytes(content)
    partial.chmod(0o755)
    partial.rename(program)


def _published_checksum(source: Source) -> str:
    """Reads a bare checksum, or the line for our file in sha256sum's format."""
    file_name = source.url.rpartition("/")[2]
    for words in map(str.split, _fetch(source.checksums_url).decode().splitlines()):
        if words and words[1:] in ([], [file_name]):
            return words[0]
    raise LocalError(f"{source.checksums_url} has no checksum for {file_name}")


def _fetch(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=60) as reply:
            return bytes(reply.read())
    except OSError as error:
        raise LocalError(
            f"cannot download {url}: {error}. Put the program on PATH or in KUBEBUILDER_ASSETS."
        ) from error


if __name__ == "__main__":
    try:
        for wanted in sys.argv[1:] or SOURCES:
            print(find(wanted))
    except LocalError as failure:
        sys.exit(f"error: {failure}")
