#!/usr/bin/env python3
"""Times SCALE-Sim and Systola on one convolution topology and one .cfg file.

Each tool is a whole process that reads the two files and reports cycles, without values. SCALE-Sim
writes no traces. It needs NumPy 1, so give --peer-python from an environment of its own:
    python3 -m venv peer && peer/bin/pip install scalesim 'numpy<2'
The goal is set for SCALE-Sim's Resnet18.csv on its scale.cfg. Exits with 1 if it is missed.
"""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path

from process import Cost, add_systola_option, call

GOAL = 1000

# Its own command line always writes traces, which would flatter the ratio.
PEER_SCRIPT = """
import sys
from importlib.metadata import version
from scalesim.scale_sim import scalesim
topology, config, layout, folder = sys.argv[1:]
files = dict(config=config, topology=topology, layout=layout)
peer = scalesim(save_disk_space=True, verbose=False, **files)
peer.run_scale(top_path=folder)
print(version("scalesim"))
"""


def simulate_peer(
    python: Path, topology: Path, config: Path, folder: Path
) -> tuple[Cost, list[dict[str, str]]]:
    """Its cost, and its report's row for each layer."""
    layout = folder / "layout.csv"
    layout.write_text("Layer name,\n")  # it must exist, though only custom layouts read it
    command = (python, "-c", PEER_SCRIPT, topology, config, layout, folder)
    with (folder / "peer.log").open("w") as output:
        cost = call(*command, stdout=output, cwd=folder)
    with next(folder.glob("*/COMPUTE_REPORT.csv")).open() as report:
        return cost, list(csv.DictReader(report, skipinitialspace=True))


def run_peer(python: Path, topology: Path, config: Path, folder: Path) -> Cost:
    cost, layers = simulate_peer(python, topology, config, folder)
    cycles, with_prefetch = (
        sum(int(float(layer[column])) for layer in layers)
        for column in ("Total Cycles", "Total Cycles (incl. prefetch)")
    )
    print(f"SCALE-Sim {(folder / 'peer.log').read_text().split()[-1]}: {cost}")
    print(f"  {cycles:,} cycles, or {with_prefetch:,} with each layer's prefetch", flush=True)
    return cost


def run_systola(systola: Path, topology: Path, config: Path, repeat: int, folder: Path) -> Cost:
    report = folder / "run.json"
    command = (systola, "run", topology, "--timing-only", "--config", config, "--json", report)
    costs = [call(*command) for _ in range(repeat)]
    cost = sorted(costs, key=lambda one: one.cpu_seconds)[repeat // 2]
    run = json.loads(report.read_text())
    print(f"Systola, the median of {repeat} runs: {cost}")
    print(f"  {run['cycles']:,} cycles for {run['macs']:,} MACs")
    return cost


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("topology", type=Path)
    parser.add_argument("config", type=Path)
    parser.add_argument("--peer-python", type=Path, default=Path(sys.executable))
    add_systola_option(parser)
    parser.add_argument("--repeat", type=int, default=9, help="runs of Systola")
    arguments = parser.parse_args()
    if arguments.repeat < 1:
        parser.error("--repeat must be 1 or more")
    for path in (arguments.topology, arguments.config, arguments.peer_python):
        if not path.is_file():
            parser.error(f"there is no {path}")
    files = (arguments.topology.resolve(), arguments.config.resolve())
    with tempfile.TemporaryDirectory() as folder:
        # The quick one goes first, so that its failure does not cost the wait for the other.
        ours = run_systola(arguments.systola, *files, arguments.repeat, Path(folder))
        # Resolving the interpreter's link would leave its environment.
        peer = run_peer(arguments.peer_python.absolute(), *files, Path(folder))
    by_cpu, by_wall = peer.cpu_seconds / ours.cpu_seconds, peer.wall_seconds / ours.wall_seconds
    is_met = min(by_cpu, by_wall) >= GOAL
    print(
        f"Systola is {by_cpu:,.0f} times as fast by CPU time and {by_wall:,.0f} by wall time; "
        f"the goal of {GOAL:,} is {'met' if is_met else 'MISSED'}"
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
