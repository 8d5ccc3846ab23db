#!/usr/bin/env python3
"""Measures what `systola tune` gains on the CPU, and compares its ways of picking trials.

`gains` tunes each model in turn into one tuning file. `search` tunes each model with each way and
seed; `warm` has seen that file's trials, less those of the model's own kernels.
Times are measured, so run it on a quiet machine.
"""

import argparse
import json
import statistics
from pathlib import Path

from process import add_systola_option
from results import print_row
from tune import Run, tune, without_kernels


def report_gains(arguments: argparse.Namespace, options: str) -> None:
    file = arguments.tuning
    print_row("Network", "Trials", "Kernels changed", "Default, ms", "Tuned, ms", "Saved")
    for model in arguments.models:
        earlier = file.read_text() if file.exists() else ""
        run = tune(arguments.systola, model, f"{options} --budget {arguments.budget}", earlier)
        file.write_text(run.file)
        kernels = run.figures["kernels"]
        changed = f"{sum(k['changed'] for k in kernels)} of {len(kernels)}"
        times = (f"{1000 * run.figures[key]:.2f}" for key in ("default", "tuned"))
        print_row(model.stem, run.figures["trials"], changed, *times, f"{run.saved():.1f}%")


def mean_trial(run: Run) -> float:
    """As a multiple of its kernel's default time. Noise flatters the best trial, but not this."""
    records = json.loads(run.file)["hardware"][run.figures["hardware"]]
    trials = [t for k in run.figures["kernels"] for t in records[k["key"]].get("trials", [])]
    return statistics.geometric_mean(trial["measured"] for trial in trials)


def compare_searches(arguments: argparse.Namespace, model: Path, options: str, seed: int) -> None:
    options += f" --trials {arguments.trials} --seed {seed} --search"
    runs = {"random": tune(arguments.systola, model, f"{options} random")}
    runs["cold"] = tune(arguments.systola, model, f"{options} surrogate")
    keys = {kernel["key"] for kernel in runs["cold"].figures["kernels"]}
    lessons = without_kernels(arguments.tuning.read_text(), keys)
    runs["warm"] = tune(arguments.systola, model, f"{options} surrogate", lessons)
    for search, run in runs.items():
        gains = f"{run.found():.1f}%", f"{run.saved():.1f}%"
        print_row(model.stem, seed, search, f"{mean_trial(run):.3f}", *gains)


def report_search(arguments: argparse.Namespace, options: str) -> None:
    print_row("Network", "Seed", "Search", "Mean trial", "Best trials save", "Confirmed")
    for model in arguments.models:
        for seed in arguments.seeds:
            compare_searches(arguments, model, options, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["gains", "search"])
    parser.add_argument("tuning", type=Path, help="the file that gains extends and search reads")
    parser.add_argument("models", type=Path, nargs="+", help="ONNX files; weights are not needed")
    add_systola_option(parser)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--quantized", action="store_true")
    parser.add_argument("--budget", type=float, default=30, help="seconds for each model of gains")
    parser.add_argument("--trials", type=int, default=100, help="for each search")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    if arguments.what == "search" and not arguments.tuning.is_file():
        parser.error(f"{arguments.tuning} is absent; gains writes it")
    options = f"--target cpu --threads {arguments.threads}" + " --quantized" * arguments.quantized
    (report_gains if arguments.what == "gains" else report_search)(arguments, options)


if __name__ == "__main__":
    main()
