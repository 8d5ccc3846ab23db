#!/usr/bin/env python3
"""Measures how long the RTL takes to build from nothing, and how fast it then simulates.

The goals are set for edge16 on two cores. Without a model, this runs ResNet-50 with seeded weights,
which takes a few minutes. It exits with 1 if a goal is missed or the cycles differ from SystemC's.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from process import add_systola_option, call
from resnet50 import write_resnet50
from results import Figure


def run(systola: Path, model: Path, device: str, folder: Path) -> dict[str, float]:
    """The run's figures, with its wall time as `seconds`."""
    report = folder / "run.json"
    cold = {**os.environ, "SYSTOLA_CACHE": str(folder / "cache"), "CCACHE_DISABLE": "1"}
    cost = call(systola, "run", model, "--on", device, "--json", report, env=cold)
    return {**json.loads(report.read_text()), "seconds": cost.wall_seconds}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="an ONNX file with its weights")
    add_systola_option(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = arguments.model or folder / "resnet50.onnx"
        if arguments.model is None:
            write_resnet50(model)
        systemc, rtl = (run(arguments.systola, model, on, folder) for on in ("systemc", "rtl"))
    build_seconds = rtl["seconds"] - rtl["run_seconds"] - rtl["compile_seconds"]
    rate = rtl["cycles"] / rtl["run_seconds"] / 1000
    figures = [
        Figure("build", build_seconds, "s", 240, "without any cache"),
        Figure("simulate", rate, "k/s", 100, f"{rtl['cycles']:,} cycles", goal_is_floor=True),
        Figure("cycles of difference", abs(rtl["cycles"] - systemc["cycles"]), "", 0, "to SystemC"),
    ]
    print(*figures, sep="\n")
    return 0 if all(figure.is_met() for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
