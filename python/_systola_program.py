"""The wheel's `systola` command, which becomes the bundled program.

It stands outside the package so that it starts without importing NumPy or loading LLVM twice.
"""

import os
import re
import subprocess
import sys

PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "systola", "bin", "systola")


def missing_libraries() -> str | None:
    """A message that names every shared library that the program lacks, if there is any."""
    # The loader itself stops at the first. With this variable it lists all and runs nothing.
    listing = subprocess.run(
        [PROGRAM, "--version"],
        env=os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    ).stdout
    missing = dict.fromkeys(re.findall(r"(\S+) => not found", os.fsdecode(listing)))
    if not missing:
        return None
    return (
        f"these system libraries are missing: {', '.join(missing)}\n"
        "Install them, as docs/install.md lists them, or install Systola from its source."
    )


def main() -> int:
    """Returns only if the program cannot start."""
    try:
        problem = missing_libraries()
        if problem is None:
            os.environ.setdefault("SYSTOLA_PYTHON", sys.executable)
            os.execv(PROGRAM, [PROGRAM, *sys.argv[1:]])
    except OSError as error:
        problem = f"{PROGRAM}: cannot run it: {error.strerror}"
    print(f"systola: {problem}", file=sys.stderr)
    return 2
