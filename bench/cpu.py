#!/usr/bin/env python3
"""Times Systola's CPU path beside ONNX Runtime and OpenVINO, in float32 and in 8 bits.

They take turns, so that drift hits all. Inputs come from the .npy files in NAME.inputs beside
NAME.onnx, or else are seeded. Without a model, this builds ResNet-50 with seeded weights. It exits
with 1 if a goal is missed. Needs numpy, onnx, onnxruntime, openvino, a C compiler, and a quiet
machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from peer import OpenVino, inputs_for, median_seconds, open_peer, quantize
from process import add_systola_option, call
from resnet50 import write_resnet50

# The geometric mean of the speeds, the least of them, and the largest error. In 8 bits the peers
# run ONNX Runtime's quantised file, and Systola either that or the float model with --quantized.
GOALS = {"float": (1.4, 1.0, 1e-3), "quantized": (1.0, 1.0, 0.15), "file": (1.0, 1.0, 0.15)}


@dataclass
class Work:
    """Of one kernel, or of several together."""

    name: str
    count: int = 0
    seconds: float = 0
    macs: int = 0
    executed_macs: int = 0
    bytes: int = 0

    def add(self, kernel: dict[str, Any]) -> "Work":
        self.count += 1
        self.seconds += kernel["seconds"]
        self.macs += kernel["macs"]
        self.executed_macs += kernel["executed_macs"]
        self.bytes += kernel["bytes"]
        return self


@dataclass
class Race:
    model: str
    mode: str
    threads: int
    compile_seconds: float
    error: float
    peer_seconds: list[float]  # for each round
    openvino_seconds: list[float]
    runs: list[dict[str, Any]]  # Systola's figures, for each round

    def median_run(self) -> dict[str, Any]:
        return sorted(self.runs, key=lambda run: run["run_seconds"])[len(self.runs) // 2]

    def speeds(self) -> list[float]:
        pairs = zip(self.peer_seconds, self.runs, strict=True)
        return [peer / run["run_seconds"] for peer, run in pairs]

    def speed(self) -> float:
        return statistics.median(self.speeds())


def measure_peak(folder: Path) -> float:
    """GFLOP/s of one core."""
    program, source = folder / "fma_peak", Path(__file__).with_name("fma_peak.c")
    compiler = os.environ.get("CC", "cc")
    call(compiler, "-O2", "-march=native", "-ffp-contract=fast", source, "-o", program)
    return float(subprocess.check_output([program]))


def worst_error(folder: Path, expected: list[NDArray[Any]]) -> float:
    errors = []
    for i, want in enumerate(expected):
        got = np.load(folder / f"output_{i}.npy").astype("f8")
        length = max(float(np.linalg.norm(want.astype("f8"))), 1e-30)
        errors.append(np.linalg.norm(got - want) / length if got.shape == want.shape else np.inf)
    return float(np.max(errors))


def race_model(model: Path, mode: str, arguments: argparse.Namespace, folder: Path) -> list[Race]:
    inputs_file, program, report = folder / "inputs.npz", folder / "model.cpu", folder / "run.json"
    inputs = inputs_for(model)
    np.savez(inputs_file, allow_pickle=False, **inputs)
    theirs = model if mode == "float" else folder / f"{model.stem}.int8.onnx"
    if not theirs.exists():
        quantize(model, inputs, theirs)
    ours = [model, "--quantized"] if mode == "quantized" else [theirs]
    call(arguments.systola, "compile", *ours, "--target=cpu", "--input", inputs_file, "-o", program)

    def run(*options: object) -> dict[str, Any]:
        given = ["--on=cpu", "--input", inputs_file, "--json", report]
        call(arguments.systola, "run", *options, *given)
        figures: dict[str, Any] = json.loads(report.read_text())
        return figures

    races = []
    for threads in arguments.threads:
        peer, openvino = open_peer(theirs, threads), OpenVino(theirs, threads)
        first = run(*ours, "--threads", threads, "--output-dir", folder)
        error = worst_error(folder, peer.run(None, inputs))
        race = Race(model.stem, mode, threads, first["compile_seconds"], error, [], [], [])
        for _ in range(arguments.rounds):
            race.peer_seconds.append(median_seconds(peer, inputs, arguments.repeat))
            race.openvino_seconds.append(median_seconds(openvino, inputs, arguments.repeat))
            race.runs.append(run(program, "--threads", threads, "--repeat", arguments.repeat))
        races.append(race)
    return races


def print_kernels(race: Race, peak: float, longest: int) -> None:
    """Each kind of kernel, all of them, and then the kernels that take longest."""
    kinds: dict[str, Work] = {}
    total, singles = Work("all"), []
    for kernel in race.median_run()["layers"]:
        kinds.setdefault(kernel["kind"], Work(kernel["kind"])).add(kernel)
        total.add(kernel)
        singles.append(Work(f"  {kernel['name'][-32:]} ({kernel['kind']})").add(kernel))
    heading = f"{race.model}, {race.mode}, --threads {race.threads}"
    print(f"\n{heading:<48} count        ms  share  GFLOP/s  executed  of peak    GB/s")
    by_kind, by_kernel = (sorted(w, key=lambda w: -w.seconds) for w in (kinds.values(), singles))
    for work in [*by_kind, total, *by_kernel[:longest]]:
        if work.seconds == 0:
            continue
        rate = 1e-9 / work.seconds
        executed = 2 * work.executed_macs * rate
        print(
            f"{work.name:<48}{work.count:>6}{1e3 * work.seconds:>10.3f}"
            f"{work.seconds / total.seconds:>7.1%}{2 * work.macs * rate:>9.1f}{executed:>10.1f}"
            f"{executed / (peak * race.threads):>9.0%}{work.bytes * rate:>8.1f}"
        )


def print_speeds(races: list[Race]) -> bool:
    """Of one mode and number of threads. Gives whether the goals are met."""
    heading = f"{races[0].mode}, --threads {races[0].threads}"
    print(
        f"\n{heading:<24} ONNX Runtime ms  OpenVINO ms  Systola ms  speed"
        "  over the rounds  compile s    error"
    )
    for race in races:
        print(
            f"{race.model:<24}{1e3 * statistics.median(race.peer_seconds):>16.3f}"
            f"{1e3 * statistics.median(race.openvino_seconds):>13.3f}"
            f"{1e3 * race.median_run()['run_seconds']:>12.3f}{race.speed():>7.2f}"
            f"{min(race.speeds()):>9.2f} to {max(race.speeds()):.2f}"
            f"{race.compile_seconds:>11.2f}{race.error:>9.1e}"
        )
    speeds = [race.speed() for race in races]
    mean, error = statistics.geometric_mean(speeds), np.max([race.error for race in races])
    mean_goal, floor_goal, error_goal = GOALS[races[0].mode]
    goals = [
        (f"geometric mean {mean:.2f}, at least {mean_goal}", mean >= mean_goal),
        (f"slowest {min(speeds):.2f}, at least {floor_goal}", min(speeds) >= floor_goal),
        (f"largest error {error:.1e}, under {error_goal}", error < error_goal),
    ]
    for text, is_met in goals:
        print(f"{text}: {'met' if is_met else 'MISSED'}")
    return all(is_met for _, is_met in goals)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="ONNX files, or folders of them")
    add_systola_option(parser)
    parser.add_argument("--threads", type=int, action="append", help="repeatable; 1 and 2 if none")
    parser.add_argument("--mode", choices=GOALS, action="append", help="repeatable; all if none")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    parser.add_argument("--repeat", type=int, default=5, help="timed runs in each turn")
    parser.add_argument("--kernels", type=int, default=5, help="the longest kernels to list")
    arguments = parser.parse_args()
    arguments.threads = sorted(set(arguments.threads or [1, 2]))
    arguments.mode = arguments.mode or list(GOALS)
    if min(arguments.rounds, arguments.repeat, *arguments.threads) < 1:
        parser.error("--rounds, --repeat and --threads must be 1 or more")
    files = []
    for path in arguments.models:
        found = [path] if path.is_file() else sorted(path.glob("*.onnx"))
        if not found:
            parser.error(f"there is no model at {path}")
        files += found
    arguments.models = files
    return arguments


def main() -> int:
    arguments = parse_arguments()
    races: list[Race] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not arguments.models:
            arguments.models = [folder / "resnet50.onnx"]
            write_resnet50(arguments.models[0])
        peak = measure_peak(folder)
        for model in arguments.models:
            print(f"timing {model.name}", file=sys.stderr)
            for mode in arguments.mode:
                races += race_model(model, mode, arguments, folder)
            # A disturbed measurement of the peak must not flatter the kernels.
            peak = max(peak, measure_peak(folder))
    print(f"peak: {peak:.1f} GFLOP/s of float32 multiply-adds on one core, times the threads")
    for race in races:
        print_kernels(race, peak, arguments.kernels)
    print(f"\nONNX Runtime {onnxruntime.__version__} on {races[0].runs[0]['processor']}")
    verdicts = [
        print_speeds([race for race in races if (race.mode, race.threads) == (mode, threads)])
        for mode in arguments.mode
        for threads in arguments.threads
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
