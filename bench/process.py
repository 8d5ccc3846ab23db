"""Finds Systola's program, and runs commands and measures them."""

import argparse
import functools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return (
            f"{self.cpu_seconds:.4g} s of CPU, {self.wall_seconds:.4g} s of wall time, "
            f"{self.peak_mib:,.0f} MiB"
        )


def add_systola_option(parser: argparse.ArgumentParser) -> None:
    def program(text: str) -> Path:
        if not Path(text).is_file():
            raise argparse.ArgumentTypeError(f"there is no {text}: run scripts/build")
        return Path(text).resolve()

    # argparse checks a default only if it is text.
    parser.add_argument("--systola", type=program, default=str(ROOT / "build/bin/systola"))


@functools.cache
def warn_once(text: str) -> None:
    print(text, end="", file=sys.stderr)


def call(*command: object, stdout: Any = subprocess.DEVNULL, **options: Any) -> Cost:
    """Ends the script if the command fails. The options are Popen's."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+", errors="replace") as stderr:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(words, stdout=stdout, stderr=stderr, **options)
        except OSError as error:
            raise SystemExit(f"{words[0]}: {error.strerror}") from None
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        stderr.seek(0)
        messages = stderr.read()
    if process.returncode != 0:
        raise SystemExit(f"{shlex.join(words)}: exit status {process.returncode}\n{messages}")
    warn_once(messages)
    return Cost(usage.ru_utime + usage.ru_stime, wall_seconds, usage.ru_maxrss / 1024)
