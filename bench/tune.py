#!/usr/bin/env python3
"""Measures what `systola tune` gains on the NPU, and compares its ways of picking trials.

`gains` tunes each model on each configuration. `search` splits the models into two halves, and
searches each half's kernels with a surrogate that has seen only trials of the other half's.
The results depend on the seeds alone, not on the machine.
"""

import argparse
import json
import os
import shlex
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

from process import add_systola_option, call
from results import print_row

SEARCHES = ("random", "estimate", "cold", "warm")


@dataclass
class Run:
    figures: dict[str, Any]
    file: str  # the tuning file's text

    def saved(self) -> float:
        """The percentage of the whole program's cycles."""
        return float(100 * (1 - self.figures["tuned"] / self.figures["default"]))

    def found(self) -> float:
        """The same for what the best trial of each kernel saved."""
        cycles = sum(k["default"] * (1 - k["best_ratio"]) for k in self.figures["kernels"])
        return float(100 * cycles / self.figures["default"])


def tune(systola: Path, model: Path, options: str, earlier: str = "") -> Run:
    """Starts from the tuning file whose text is `earlier`. `options` is quoted as for a shell."""
    with tempfile.TemporaryDirectory() as folder:
        file, figures = Path(folder, "tuning.json"), Path(folder, "figures.json")
        file.write_text(earlier)
        call(systola, "tune", model, "-o", file, "--json", figures, *shlex.split(options))
        return Run(json.loads(figures.read_text()), file.read_text())


@dataclass
class Bench:
    arguments: argparse.Namespace
    pool: ThreadPoolExecutor

    def tune(self, model: Path, options: str, earlier: str = "") -> Run:
        return tune(self.arguments.systola, model, options, earlier)

    def report_gains(self, config: str) -> None:
        print_row(config, "Default", "Tuned", "Saved", "Seconds")
        models = self.arguments.models
        options = options_for(config, self.arguments.trials)
        for model, run in zip(
            models, self.pool.map(self.tune, models, repeat(options)), strict=True
        ):
            cycles = (f"{run.figures[key]:,.0f}" for key in ("default", "tuned"))
            print_row(
                model.stem, *cycles, f"{run.saved():.1f}%", f"{run.figures['tune_seconds']:.0f}"
            )

    def teach(self, models: list[Path], config: str) -> str:
        file = ""
        for model in models:
            file = self.tune(model, options_for(config, self.arguments.lessons), file).file
        return file

    def compare_searches(self, model: Path, config: str, lessons: str) -> None:
        def start(search: str, earlier: str = "") -> Iterator[Run]:
            options = f"{options_for(config, self.arguments.trials)} --search {search} --seed"
            seeded = [f"{options} {seed + 1}" for seed in range(self.arguments.seeds)]
            return self.pool.map(self.tune, repeat(model), seeded, repeat(earlier))

        runs = [list(each) for each in map(start, ["random", "estimate", "surrogate"])]
        keys = {kernel["key"] for kernel in runs[0][0].figures["kernels"]}
        runs.append(list(start("surrogate", without_kernels(lessons, keys))))
        print_row(model.stem, *map(summary, runs))

    def report_search(self, config: str) -> None:
        print_row(f"{config}, {self.arguments.trials} trials", *SEARCHES)
        models = self.arguments.models
        halves = [models[: len(models) // 2], models[len(models) // 2 :]]
        taught = list(self.pool.map(self.teach, halves, repeat(config)))
        for held_out, lessons in zip(halves, reversed(taught), strict=True):
            for model in held_out:
                self.compare_searches(model, config, lessons)


def options_for(config: str, trials: int) -> str:
    return f"--config {shlex.quote(config)} --trials {trials}"


def summary(runs: list[Run]) -> str:
    found = [run.found() for run in runs]
    saved = statistics.mean(run.saved() for run in runs)
    return f"{statistics.mean(found):.2f} ± {statistics.stdev(found):.2f} ({saved:.2f})"


def without_kernels(text: str, keys: set[str]) -> str:
    """Leaves only trials, and none of these kernels, which other networks may share."""
    file = json.loads(text)
    for hardware, records in file["hardware"].items():
        file["hardware"][hardware] = {
            key: {name: value for name, value in record.items() if name != "schedule"}
            for key, record in records.items()
            if key not in keys
        }
    return json.dumps(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["gains", "search"])
    parser.add_argument("models", type=Path, nargs="+", help="ONNX files; weights are not needed")
    add_systola_option(parser)
    parser.add_argument("--config", nargs="+", default=["edge16"])
    parser.add_argument("--trials", type=int, default=200, help="for each model")
    parser.add_argument("--lessons", type=int, default=400, help="trials of each teaching model")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.what == "search" and (len(arguments.models) < 2 or arguments.seeds < 2):
        parser.error("search needs two models or more, and two seeds or more")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        bench = Bench(arguments, pool)
        for config in arguments.config:
            (bench.report_gains if arguments.what == "gains" else bench.report_search)(config)


if __name__ == "__main__":
    main()
