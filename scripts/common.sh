# shellcheck shell=bash
# What the scripts share. Sourcing this moves to the top of the checkout.
set -euo pipefail
caller_folder=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."

jobs=${SYSTOLA_JOBS:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}
venv=build/venv
# Packages are installed uncompiled. Python compiles what is imported, once, and outside the sources.
export PYTHONPYCACHEPREFIX=$PWD/build/pycache
unset PYTHONDONTWRITEBYTECODE

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Such as debian-12.
system=$(source /etc/os-release 2>/dev/null && echo "${ID:-}-${VERSION_ID:-}") || true

is_known_system() {
  [[ $system == debian-1[23] || $system == ubuntu-24.04 ]]
}

# A path that the user typed, relative to the top of the checkout.
from_caller() {
  (top=$PWD && cd "$caller_folder" && realpath -e --relative-to="$top" -- "$1")
}

# Installs scripts/SET-requirements.txt in the environment, where Python finds the built package too.
install_python() {
  local set site
  scripts/setup python
  $venv/bin/python -m pip --version &>/dev/null || python3 -m venv --clear $venv
  for set in "$@"; do
    cmp -s "scripts/$set-requirements.txt" "$venv/$set.txt" && continue
    $venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
      -r "scripts/$set-requirements.txt"
    cp "scripts/$set-requirements.txt" "$venv/$set.txt"
  done
  site=$($venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  echo "$PWD/build/python" >"$site/systola.pth"
}

# Installs NAME=VERSION from conda-forge in build/tools/NAME. Debian's Yosys cannot read the RTL.
install_tool() {
  local folder=$PWD/build/tools/${1%=*}
  [[ -x $folder/bin/${1%=*} ]] ||
    micromamba create --yes --quiet --prefix "$folder" --override-channels -c conda-forge "$1"
}

# Sets YOSYS, unless the user has. Without micromamba, the tests that need it are skipped.
find_yosys() {
  [[ -z ${YOSYS:-} ]] || return 0
  if command -v micromamba >/dev/null; then
    install_tool yosys=0.69
    export YOSYS=$PWD/build/tools/yosys/bin/yosys
  else
    echo "There is no micromamba to install Yosys with, so synthesis and proofs are not tested." >&2
  fi
}

configure() {
  # The Python package is built once scripts/test has installed what it needs.
  if [[ -f $venv/module.txt ]]; then
    set -- -DSYSTOLA_PYTHON=ON -DPython_EXECUTABLE="$PWD/$venv/bin/python" "$@"
  else
    set -- -DSYSTOLA_PYTHON=OFF "$@"
  fi
  # Other systems' compilers bring warnings of their own, which should not stop a user's build.
  is_known_system || set -- -DSYSTOLA_WERROR=OFF "$@"
  cmake --preset default --log-level=WARNING "$@" >/dev/null
}

build() {
  cmake --build --preset default --parallel "$jobs" --target "${@:-all}"
}
