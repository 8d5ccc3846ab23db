#!/usr/bin/env python3
"""Measures Systola's speed in units of ONNX Runtime's one-thread inference of the same model.

The goals are set for ResNet-50 on edge16. Without a model, this builds one with seeded weights, and
exits with 1 if a goal is missed. Needs numpy, onnx and onnxruntime, and a quiet machine.
"""

import argparse
import json
import multiprocessing
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from peer import median_seconds, open_peer, seeded_inputs
from process import add_systola_option, call
from resnet50 import write_resnet50
from results import Figure


def time_peer(model: Path, inputs_file: Path, repeat: int) -> float:
    """Gives the median inference's seconds, and leaves the seeded inputs in `inputs_file`."""
    session = open_peer(model, 1)
    inputs = seeded_inputs(session)
    np.savez(inputs_file, allow_pickle=False, **inputs)
    return median_seconds(session, inputs, repeat)


def benchmark(systola: Path, model: Path | None, repeat: int, folder: Path) -> list[Figure]:
    inputs, program, report = folder / "inputs.npz", folder / "model.npu", folder / "run.json"
    # A child's peak memory starts at its parent's, so large work stays out of this process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        if model is None:
            model = folder / "resnet50.onnx"
            worker.submit(write_resnet50, model).result()
        before = worker.submit(time_peer, model, inputs, 3 * repeat).result()
        timing = [
            call(systola, "run", model, "--input", inputs, "--timing-only") for _ in range(repeat)
        ]
        compiling = call(
            systola, "compile", model, "--input", inputs, "--calibrate", inputs, "-o", program
        )
        running = call(
            systola, "run", program, "--input", inputs, "--repeat", repeat, "--json", report
        )
        after = worker.submit(time_peer, model, inputs, 3 * repeat).result()

    # A disturbed peer must not flatter the ratios.
    peer = min(before, after)
    run = json.loads(report.read_text())
    timing_seconds = statistics.median(cost.wall_seconds for cost in timing)
    peaks = [max(cost.peak_mib for cost in timing), compiling.peak_mib, running.peak_mib]
    print(f"{model.name} on {run['config']}: {run['macs']:,} MACs")
    print(f"ONNX Runtime {onnxruntime.__version__}: {before:.3g} s before, {after:.3g} s after")
    print(f"calibrating on one sample and compiling with weights: {compiling.wall_seconds:.3g} s\n")
    simulating = run["run_seconds"]
    memory_note = "timing {:.0f}, compiling {:.0f}, simulating {:.0f}".format(*peaks)
    return [
        Figure("compile and time", timing_seconds / peer, "x", 15, f"{timing_seconds:.3g} s"),
        Figure("simulate with values", simulating / peer, "x", 10, f"{simulating:.3g} s"),
        Figure("peak memory", max(peaks), "MiB", 1024, memory_note),
        Figure("utilisation", 100 * run["utilization"], "%", 80, f"{run['cycles']:,} cycles", True),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="an ONNX file with its weights")
    add_systola_option(parser)
    parser.add_argument("--repeat", type=int, default=5, help="runs to take each median of")
    arguments = parser.parse_args()
    if arguments.repeat < 1:
        parser.error("--repeat must be 1 or more")
    with tempfile.TemporaryDirectory() as folder:
        figures = benchmark(arguments.systola, arguments.model, arguments.repeat, Path(folder))
    print(*figures, sep="\n")
    if arguments.model is not None:
        print("\nThe goals are ResNet-50's: another model need not meet them.")
        return 0
    return 0 if all(figure.is_met() for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
