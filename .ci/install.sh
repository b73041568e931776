# shellcheck shell=bash disable=SC2034
# What ./dev needs, and how each part is installed when it is missing. Sourced from the
# repository's root. Only Debian's packages need privileges; the rest goes into $ORSLOT_CACHE.

export ORSLOT_CACHE=${ORSLOT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/orslot}

build_packages=(
  ca-certificates ccache cmake g++ git ninja-build openssl pkg-config
  libbenchmark-dev libboost-dev libcli11-dev libcpprest-dev libfmt-dev libgmock-dev libgtest-dev
  libspdlog-dev libssl-dev libyaml-cpp-dev prometheus-cpp-dev rapidjson-dev zlib1g-dev
  libcurl4-openssl-dev pybind11-dev python3-dev python3-yaml
)
test_packages=(chromium chromium-driver dpkg-dev file fish skopeo zsh)
lint_packages=(clang clang-format clang-tidy shellcheck)
# The same names and versions on conda-forge and PyPI.
python_packages=(gymnasium jsonschema 'mypy==2.3.*' pytest pytest-xdist pyyaml 'ruff==0.16.*'
  selenium setuptools types-pyyaml)

# The Python that Debian's packages serve, and that the simulator's module is built for.
system_python=/usr/bin/python3

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 "$@"
}

install_debian() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so these packages are assumed to be there: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  apt_get update
  apt_get install --no-install-recommends "${missing[@]}" >/dev/null
}

# Puts promtool and prometheus on PATH. Debian's package is unpacked, not installed, because
# installing it would start a server.
install_promtool() {
  local folder=$ORSLOT_CACHE/prometheus
  PATH=$folder/usr/bin:$PATH
  if command -v promtool >/dev/null; then return; fi
  echo "Unpacking Prometheus in $folder" >&2
  mkdir -p "$folder"
  (
    cd "$folder" || exit
    apt-get -qq download prometheus 2>/dev/null || { apt_get update && apt-get -qq download prometheus; }
    dpkg-deb --extract prometheus_*.deb .
    rm prometheus_*.deb
  )
}

# Puts a Python with $python_packages first on PATH: from conda-forge, or else in a venv.
install_python_tools() {
  local version digest folder conda
  version=$("$system_python" -c 'import sys; print(*sys.version_info[:2], sep=".")')
  digest=$(sha256sum <<<"$version ${python_packages[*]}")
  folder=$ORSLOT_CACHE/python-${digest:0:8}
  if [[ ! -e $folder/complete ]]; then
    echo "Installing ${python_packages[*]} in $folder" >&2
    rm -rf "$folder"
    if conda=$(type -P micromamba || type -P mamba || type -P conda); then
      "$conda" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
        "python=$version" pip "${python_packages[@]}"
    else
      install_debian python3-venv
      "$system_python" -m venv "$folder"
      "$folder/bin/pip" install --quiet "${python_packages[@]}"
    fi
    touch "$folder/complete"
  fi
  PATH=$folder/bin:$PATH
}
