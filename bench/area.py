#!/usr/bin/env python3
"""Checks the estimates of the logic's area and energy against netlists on the osu018 library.

It prints each estimate beside its netlist's figure, scaled to 45 nm, with the error that
docs/energy-and-area.md gives. It fails if all the logic of a configuration is more than 10% off, or
misses 1 GHz.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from process import ROOT, add_systola_option, call
from results import print_row

PARTS = ("array", "lanes", "control")
# From osu018 to 45 nm. docs/energy-and-area.md derives each.
DELAY_SCALE = 1 / 4.1
REGISTER_SCALE = 4.522 / 96
GATE_SCALE = 0.9 / 24
ENERGY_SCALE = 1.6 / 12.5 * (1.1 / 1.8) ** 2

# The model's constants come from those that are not held out.
CONFIGURATIONS = {
    "4x4": "{array: {rows: 4, cols: 4}, vector.lanes: 1, scratchpad: {kib: 8, banks: 4}, "
    "accumulator.kib: 2, dram.bytes_per_cycle: 4, queue.depth: 2, fetch.depth: 2, dma.depth: 2}",
    "tiny8": "tiny8",
    "edge16": "edge16",
    "held-out-12x4": "{base: tiny8, array: {rows: 12, cols: 4}, vector.lanes: 2, queue.depth: 8, "
    "scratchpad.banks: 4, isa.count_bits: 12, disable: [matmul_t, sigmoid, gated_clamp, "
    "shadow_weights, fused_residual]}",
    "held-out-6x10": "{base: tiny8, array: {rows: 6, cols: 10}, vector: {lanes: 3, table_lanes: 2},"
    " dram.bytes_per_cycle: 16, dma.depth: 3, instructions: [{name: cubic, operands: [x, a, b], "
    "expr: 'tanh(x * x * x * a + b) * x'}]}",
    "held-out-16x16": "{vector: {lanes: 8, table_lanes: 2}, scratchpad.banks: 8}",
}


def figures(folder: Path, *command: object) -> dict[str, Any]:
    call(*command, "--json", folder / "figures.json")
    found: dict[str, Any] = json.loads((folder / "figures.json").read_text())
    return found


def print_comparison(name: str, estimated: dict[str, float], measured: dict[str, float]) -> float:
    """Gives the error of the whole."""
    pairs = [(estimated[part], measured[part]) for part in PARTS]
    pairs.append((sum(pair[0] for pair in pairs), sum(pair[1] for pair in pairs)))
    print_row(name, *(f"{ours:.3g} / {real:.3g} ({ours / real - 1:+.0%})" for ours, real in pairs))
    return pairs[-1][0] / pairs[-1][1] - 1


def check(systola: Path, name: str, arguments: argparse.Namespace, folder: Path) -> bool:
    program = folder / "program.npu"
    options = ("--config", CONFIGURATIONS[name], "--calibrate", arguments.calibrate)
    call(systola, "compile", arguments.model, *options, "-o", program)
    library = ("--liberty", arguments.liberty, "--sram-access-ns", 1.25, "-j", arguments.jobs)
    given = ("--input", arguments.input) if arguments.input else ()
    netlist = figures(folder, systola, "synthesize", *library, "--program", program, *given)
    run = figures(folder, systola, "run", program, *given)

    registers = netlist["register_area_mm2"]
    area = {
        part: REGISTER_SCALE * registers[part]
        + GATE_SCALE * (netlist["area_breakdown_mm2"][part] - registers[part])
        for part in PARTS
    }
    mhz = netlist["clock_mhz"] / DELAY_SCALE
    error = print_comparison(f"{name}, {mhz:,.0f} MHz, mm2", run["area_breakdown_mm2"], area)
    print_comparison(
        f"{name}, uJ",
        {part: 1e3 * run["energy_breakdown_mj"][part] for part in PARTS},
        {part: 1e3 * ENERGY_SCALE * netlist["energy_breakdown_mj"][part] for part in PARTS},
    )
    return bool(abs(error) <= 0.1 and mhz >= 1000)


def main() -> int:
    digits = ROOT / "examples/digits"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(CONFIGURATIONS)}; by default all")
    add_systola_option(parser)
    parser.add_argument("--liberty", default="/usr/share/qflow/tech/osu018/osu018_stdcells.lib")
    parser.add_argument("--model", default=digits / "model.onnx")
    parser.add_argument("--calibrate", default=digits / "calibration.npy")
    parser.add_argument("--input", help="one sample; by default seeded random data")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CONFIGURATIONS):
        parser.error(f"there is no configuration {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        names = arguments.names or CONFIGURATIONS
        held = [check(arguments.systola, name, arguments, Path(folder)) for name in names]
    return 0 if all(held) else 1


if __name__ == "__main__":
    raise SystemExit(main())
