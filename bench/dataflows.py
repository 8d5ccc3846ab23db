#!/usr/bin/env python3
"""Sets the cycles of the three dataflows beside SCALE-Sim's, on layers of unlike shapes.

CONFIG is a SCALE-Sim .cfg file, whose Dataflow is replaced. Each layer runs alone in both tools.
For --peer-python, see scalesim.py.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

from process import add_systola_option, call
from scalesim import simulate_peer

HEADER = "Layer,IFMAP Height,IFMAP Width,Filter Height,Filter Width,Channels,Num Filter,Strides,\n"
LAYERS = (
    "wide,34,34,3,3,32,32,1,\n",
    "deep,9,9,3,3,256,128,1,\n",
    "pointwise,28,28,1,1,64,128,1,\n",
    "dense,1,1,1,1,512,1000,1,\n",
)


def own_cycles(systola: Path, layer: str, config: Path, folder: Path) -> int:
    topology, report = folder / "layer.csv", folder / "run.json"
    topology.write_text(HEADER + layer)
    call(systola, "run", topology, "--timing-only", "--config", config, "--json", report)
    return int(json.loads(report.read_text())["cycles"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--peer-python", type=Path, default=Path(sys.executable))
    add_systola_option(parser)
    arguments = parser.parse_args()
    print(f"{'layer':12}{'dataflow':10}{'SCALE-Sim':>10}{'Systola':>10}")
    for dataflow in ("ws", "os", "is"):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            config, topology = folder / "array.cfg", folder / "layers.csv"
            text = arguments.config.read_text()
            config.write_text(re.sub(r"(?mi)^dataflow.*", f"Dataflow: {dataflow}", text))
            topology.write_text(HEADER + "".join(LAYERS))
            _, rows = simulate_peer(arguments.peer_python.absolute(), topology, config, folder)
            for layer, row in zip(LAYERS, rows, strict=True):
                peer = int(float(row["Total Cycles"]))
                ours = own_cycles(arguments.systola, layer, config, folder)
                print(f"{layer.split(',')[0]:12}{dataflow:10}{peer:10,}{ours:10,}", flush=True)


if __name__ == "__main__":
    main()
