"""Adds the licences of all that an unpacked wheel holds of others' work.

usage: python scripts/notices.py FOLDER

It fails on a library that the table lacks. Read that one's licence, and add it if a program under
Apache-2.0 may ship it.
"""

import hashlib
import importlib.metadata
import re
import shutil
import subprocess
import sys
from pathlib import Path

# By Debian's source package, for the code that is in the binaries. What their copyright files put
# under the GPL is only packaging, build scripts and tests.
LICENCES = {
    "bzip2": "bzip2-1.0.6",
    "cli11": "BSD-3-Clause",
    "file": "BSD-2-Clause",
    "fmtlib": "MIT",
    "highway": "Apache-2.0",
    "icu": "Unicode-DFS-2016",
    "khronos-opencl-headers": "Apache-2.0",
    "libbsd": "BSD-3-Clause AND BSD-2-Clause AND ISC AND MIT",
    "libedit": "BSD-3-Clause",
    "libexif": "LGPL-2.1-or-later",
    "libffi": "MIT",
    "libmd": "BSD-3-Clause AND BSD-2-Clause AND ISC",
    "libspng": "BSD-2-Clause AND libpng-2.0",
    "libstb": "MIT",
    "libxml2": "MIT",
    "libzip": "BSD-3-Clause",
    "libzstd": "BSD-3-Clause",
    "llvm-toolchain": "Apache-2.0 WITH LLVM-exception",
    "ncurses": "X11",
    "nlohmann-json3": "MIT",
    "onnx": "Apache-2.0 AND MIT",
    "openssl": "Apache-2.0",
    "protobuf": "BSD-3-Clause",
    "systemc": "Apache-2.0 AND BSL-1.0",
    "xz-utils": "public domain",
    "yaml-cpp": "MIT",
    "z3": "MIT",
}
# Compiled in, so that no library shows them. lld and libmagic's database share their library's.
HEADERS = ("libcli11-dev", "nlohmann-json3-dev", "opencl-c-headers")

PREFACE = """\
Systola is under Apache-2.0. This wheel also holds the work of others, listed below, each under its
own licence, whose text and notices are in this folder.

The libraries in systola.libs are the distribution's builds, changed only in their names and search
paths. `apt-get source NAME=VERSION` gives the source of each. You may replace any of them with a
build of your own under the same file name, as the LGPL provides for libexif.

"""


def source_of(package: str) -> tuple[str, str]:
    fields = "${source:Package} ${source:Version}\n"
    query = ["dpkg-query", "--show", f"--showformat={fields}", package]
    name, version = subprocess.check_output(query, text=True).split()[:2]
    return name, version


def package_of(library: Path) -> str:
    """auditwheel puts the start of the original's SHA-256 in its name."""
    before, digest, after = re.split(r"-([0-9a-f]{8})(?=\.)", library.name)
    search = ["dpkg-query", "--search", f"*/{before}{after}"]
    for line in subprocess.run(search, capture_output=True, text=True).stdout.splitlines():
        package, _, path = line.partition(": ")
        if hashlib.sha256(Path(path).read_bytes()).hexdigest().startswith(digest):
            return package.partition(":")[0]
    sys.exit(f"{library}: it comes from no system package, so its licence is unknown")


def add_notices(files: Path) -> None:
    (info,) = files.glob("*.dist-info")
    folder = info / "licenses/third-party"
    folder.mkdir(parents=True)
    lines = set()
    for package in (*map(package_of, files.glob("*.libs/*")), *HEADERS):
        source, version = source_of(package)
        licence = LICENCES.get(re.sub(r"-\d+$", "", source))
        if licence is None:
            sys.exit(f"{package}: the licence of {source} is not in the table of {__file__}")
        text = Path("/usr/share/doc", package, "copyright").read_text()
        (folder / f"{source}.txt").write_text(text)
        for common in re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", text):
            if Path(common).exists():
                shutil.copy(common, folder)
        lines.add(f"{source}={version}: {licence}\n")
    nanobind = importlib.metadata.distribution("nanobind")
    (folder / "nanobind.txt").write_text(nanobind.read_text("licenses/LICENSE") or "")
    lines.add(f"nanobind {nanobind.version}, a Python package: BSD-3-Clause\n")
    (folder / "README").write_text(PREFACE + "".join(sorted(lines)))


if __name__ == "__main__":
    add_notices(Path(sys.argv[1]))
