#!/usr/bin/env python3
"""Measures CPU seconds and peak memory for jobs of the usual size and of about ten times it.

Needs numpy, onnx and GNU time.
"""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import scale_models as models
from process import add_systola_option
from results import print_row

PRESETS = ("tiny8", "edge16", "mid32", "server64")
TIMED = "run model.onnx --timing-only"
GRAPH_COMMANDS = {
    "inspect": "inspect model.onnx",
    "timed, with reports": f"{TIMED} --json f.json --report f.html --trace trace.json",
    "values": "run model.onnx --input x.npy",
    "reference": "run model.onnx --input x.npy --on reference",
    "cpu": "run model.onnx --input x.npy --on cpu --threads 1",
}
LARGE_DRAM = "--config server64 --set dram.mib=16384"


@dataclass
class Job:
    name: str
    sizes: tuple[int, int]
    prepare: Callable[[Path, int], object]  # writes the files of a size into a folder
    commands: dict[str, str]  # by name; they run in that folder, in turn


def write_graph(build: Callable[[models.Net, int], None], folder: Path, nodes: int) -> None:
    net = models.Net(models.SHAPE)
    build(net, nodes)
    net.save(folder / "model.onnx")
    np.save(folder / "x.npy", net.random.normal(size=models.SHAPE).astype(np.float32))


def write_sweep(folder: Path, points: int) -> None:
    write_graph(models.convolutions, folder, 2)
    (folder / "sweep.yaml").write_text(
        "base: tiny8\nmodels: [model.onnx]\nparameters:\n"
        "  dram.latency: {from: 10, to: 109, step: 1}\n"
        f"  clock_mhz: {{from: 500, to: {499 + points // 100}, step: 1}}\n"
    )


def write_classifier(
    weights: Callable[[models.Net, list[int]], str], folder: Path, classes: int
) -> None:
    models.wide_classifier(weights, classes).save(folder / "model.onnx")


def network_jobs(networks: Path) -> Iterator[Job]:
    def write_resnet(folder: Path, batch: int) -> None:
        onnx.save(models.resized(networks / "resnet50.onnx", 0, batch), folder / "model.onnx")
        image = np.random.default_rng(1).normal(size=(batch, *models.SHAPE_OF_IMAGE[1:]))
        np.save(folder / "x.npy", image.astype(np.float32))

    def write_bert(folder: Path, tokens: int) -> None:
        onnx.save(models.bert(networks / "bert_base.onnx", tokens), folder / "model.onnx")

    timed = {config: f"{TIMED} --config {config}" for config in ("edge16", "server64")}
    values = "run model.onnx --input x.npy --random-weights --config server64"
    yield Job("ResNet-50, batch", (1, 10), write_resnet, timed | {"values": values})
    yield Job("BERT-base, tokens", (128, 512), write_bert, timed)


def generated_jobs() -> Iterator[Job]:
    odd_commands = {"values": f"{GRAPH_COMMANDS['values']} --random-weights"}
    for builds, commands in (models.GRAPHS, GRAPH_COMMANDS), (models.ODD_GRAPHS, odd_commands):
        for build in builds:
            name = build.__name__.replace("_", " ")
            yield Job(f"{name}, nodes", (2000, 20000), partial(write_graph, build), commands)
    sweep = "sweep sweep.yaml -o out --jobs 1"
    yield Job("sweep, points", (1000, 10000), write_sweep, {"first": sweep, "resumed": sweep})
    for weights in models.WEIGHTS:
        name = weights.__name__.replace("_", " ")
        timed = {config: f"{TIMED} --config {config}" for config in PRESETS}
        yield Job(
            f"weights {name}, classes", (100, 1000), partial(write_classifier, weights), timed
        )
    program = {
        "compile": f"compile model.onnx --timing-only {LARGE_DRAM} -o model.npu",
        "check": "check model.npu",
        "disasm": "disasm model.npu -o model.s",
        "run": "run model.npu --timing-only",
    }
    yield Job("program, classes", (200, 2000), partial(write_classifier, models.absent), program)


def measure(arguments: argparse.Namespace, command: str, folder: Path) -> str:
    """Worker processes count too: all their seconds, and the peak of the largest."""
    timer = ["time", "-o", "usage", "-f", "%U %S %M", "timeout", "-k1", str(arguments.timeout)]
    done = subprocess.run(
        [*timer, arguments.systola.resolve(), *command.split()],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    user, system, kib = map(float, (folder / "usage").read_text().split()[-3:])
    cell = f"{user + system:.2f} s, {kib / 1024:,.0f} MiB"
    if done.returncode == 0:
        return cell
    return f"{cell}, status {done.returncode}: {' '.join(done.stderr.splitlines()[-1:])}"


def report(arguments: argparse.Namespace, job: Job) -> None:
    titles = {name: f"{job.name}: {name}" for name in job.commands}
    names = [name for name, title in titles.items() if re.search(arguments.only, title)]
    if not names:
        return
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary, str(size)) for size in job.sizes]
        for folder, size in zip(folders, job.sizes, strict=True):
            folder.mkdir()
            job.prepare(folder, size)
        sizes = " and ".join(f"{size:,}" for size in job.sizes)
        for name in names:
            cells = [measure(arguments, job.commands[name], folder) for folder in folders]
            print_row(f"{job.name} {sizes}", name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", type=Path, help="holds resnet50.onnx and bert_base.onnx")
    add_systola_option(parser)
    parser.add_argument("--only", default="", help="a pattern for the rows, such as 'fan.*cpu'")
    parser.add_argument("--timeout", type=int, default=600, help="seconds for each command")
    arguments = parser.parse_args()
    print("| Job | Command | Usual | Large |\n|---|---|---|---|")
    for job in [*network_jobs(arguments.networks), *generated_jobs()]:
        report(arguments, job)


if __name__ == "__main__":
    main()
