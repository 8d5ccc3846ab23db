# shellcheck shell=bash
# What the scripts share. Sourcing this moves to the top of the checkout.
set -euo pipefail
caller_folder=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."

jobs=${SYSTOLA_JOBS:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

# A path that the user typed, relative to the top of the checkout.
from_caller() {
  (top=$PWD && cd "$caller_folder" && realpath -e --relative-to="$top" -- "$1")
}

configure() {
  # Other systems' compilers bring warnings of their own, which should not stop a user's build.
  is_debian_12 || set -- -DSYSTOLA_WERROR=OFF "$@"
  cmake --preset default --log-level=WARNING "$@" >/dev/null
}

build() {
  cmake --build --preset default --parallel "$jobs" --target "${@:-all}"
}
