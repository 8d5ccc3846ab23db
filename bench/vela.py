#!/usr/bin/env python3
"""Sets Systola's cycles beside those that Arm's Vela estimates for an Ethos-U of as many MACs.

Each model is a convolutional ONNX file, whose weights may be absent. Vela compiles a TFLite twin of
it, for the same DRAM bandwidth and latency, and with the scratchpad's size as its SRAM. It needs
    pip install ethos-u-vela onnx
Exits with 1 if Systola takes more cycles than one of them.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from process import add_systola_option, call
from tflite_twin import write_twin

AXI_PORT_BYTES = 16

SYSTEM = """
[System_Config.Peer]
core_clock=1e9
axi0_port=Sram
axi1_port=Dram
Sram_clock_scale=1.0
Sram_ports_used=2
Sram_burst_length=64
Sram_read_latency=32
Sram_write_latency=32
Sram_max_reads=16
Sram_max_writes=16
Dram_clock_scale=1.0
Dram_ports_used={ports}
Dram_burst_length=128
Dram_read_latency=100
Dram_write_latency=100
Dram_max_reads=64
Dram_max_writes=32

[Memory_Mode.Peer]
const_mem_area=Axi1
arena_mem_area=Axi1
cache_mem_area=Axi0
arena_cache_size={sram_bytes}
"""


@dataclass(frozen=True)
class Preset:
    name: str
    bytes_per_cycle: int
    sram_kib: int
    peers: tuple[str, ...]


PRESETS = (
    Preset("edge16", 16, 256, ("ethos-u65-256", "ethos-u85-256")),
    Preset("mid32", 32, 1024, ("ethos-u85-1024",)),
)


@dataclass(frozen=True)
class Cycles:
    total: int
    depthwise: int

    def __str__(self) -> str:
        return f"{self.total:>12,} {self.depthwise:>12,}"


def on_systola(systola: Path, model: Path, preset: Preset, folder: Path) -> Cycles:
    report = folder / "run.json"
    call(systola, "run", model, "--timing-only", "--config", preset.name, "--json", report)
    run = json.loads(report.read_text())
    depthwise = sum(layer["cycles"] for layer in run["layers"] if layer["kind"] == "depthwise")
    return Cycles(run["cycles"], depthwise)


def rows(folder: Path, pattern: str) -> list[dict[str, str]]:
    with next(folder.glob(pattern)).open(newline="") as file:
        return list(csv.DictReader(file))


def on_vela(twin: Path, preset: Preset, peer: str) -> Cycles | str:
    """Or Vela's last words, if it cannot compile the model."""
    folder = twin.parent / peer
    system = twin.parent / "peer.ini"
    ports = preset.bytes_per_cycle // AXI_PORT_BYTES
    system.write_text(SYSTEM.format(ports=ports, sram_bytes=preset.sram_kib * 1024))
    command = [sys.executable, "-m", "ethosu.vela", str(twin), "--accelerator-config", peer]
    command += ["--config", str(system), "--system-config", "Peer", "--memory-mode", "Peer"]
    command += ["--verbose-performance", "--output-dir", str(folder)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return (done.stdout + done.stderr).strip().splitlines()[-1]
    total = float(rows(folder, "*_summary_*.csv")[0]["cycles_total"])
    layers = rows(folder, "*_per-layer.csv")
    depthwise = sum(float(row["Op Cycles"]) for row in layers if "Depthwise" in row["NNG Operator"])
    return Cycles(round(total), round(depthwise))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", type=Path, nargs="+")
    add_systola_option(parser)
    arguments = parser.parse_args()

    print(
        f"Systola's cycles are simulated; the others are Vela {version('ethos-u-vela')}'s estimates"
    )
    is_behind = False
    for model in arguments.models:
        print(f"\n{model.stem:<16} {'cycles':>12} {'depthwise':>12}")
        with tempfile.TemporaryDirectory() as name:
            twin = Path(name) / "twin.tflite"
            write_twin(model, twin)
            for preset in PRESETS:
                ours = on_systola(arguments.systola, model, preset, twin.parent)
                print(f"{preset.name:<16} {ours}", flush=True)
                for peer in preset.peers:
                    theirs = on_vela(twin, preset, peer)
                    print(f"  {peer:<14} {theirs}", flush=True)
                    is_behind |= isinstance(theirs, Cycles) and theirs.total < ours.total
    return int(is_behind)


if __name__ == "__main__":
    sys.exit(main())
