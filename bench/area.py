#!/usr/bin/env python3
"""Checks the model of logic area against Yosys, and prints the table of docs/energy-and-area.md.

Each configuration is exported, synthesised to generic CMOS gates with its SRAM left out, and priced
by the same two figures that the model uses: the area of a register bit and that of a NAND gate.
"""

import argparse
import hashlib
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from process import ROOT, add_systola_option, call
from results import print_row

PARTS = ("array", "lanes", "control")
# The module that is each part. Control is all the rest.
MODULES = {"systola_array": "array", "systola_vector_datapath": "lanes", "systola_npu": "control"}
# In static CMOS. A NAND gate has 4, and a flip-flop is priced as a register bit.
TRANSISTORS = {
    "NOT": 2, "NAND": 4, "NOR": 4, "AND": 6, "OR": 6, "AOI3": 6, "OAI3": 6, "AOI4": 8, "OAI4": 8,
    "NMUX": 10, "MUX": 12, "XOR": 12, "XNOR": 12,
}  # fmt: skip
# Those of configs/technology/45nm.yaml. They go to Systola too, so both sides always agree.
REGISTER_BIT_UM2 = 5.98
GATE_UM2 = 1.0

# An enable costs nothing, as if clocks were gated. ABC maps for area, with no timing constraint.
SCRIPT = """\
read_slang -j 1 --best-effort-hierarchy --top systola_npu -f files.f
blackbox systola_ram*
setattr -mod -set keep_hierarchy 1 systola_array$* systola_vector_datapath$*
synth -top systola_npu -flatten -noabc -noshare -nofsm -run :fine
memory_map
techmap -map +/choices/sklansky.v -map +/techmap.v
opt -fast
dfflegalize -cell $_DFF_P_ x -cell $_DFFE_PP_ x
abc -g cmos -script +strash;dc2;amap,-m
opt_clean
tee -q -o cells.json stat -json
"""

FUSED = (
    "mul_add, clamp, scale_max, scale_clamp, scale_add, scale_add_max, scale_add_clamp, sub_mul, "
    "exp_sub, sigmoid, leaky_relu, gated_clamp, sum_of_products, mul_mul"
)
NO_MODES = "disable: [shadow_weights, unaligned_reads, fused_residual]\n"
SMALL = """
array: {rows: 4, cols: 4}
vector.lanes: 1
scratchpad.banks: 4
dram.bytes_per_cycle: 4
queue.depth: 2
fetch.depth: 2
dma.depth: 2
"""
# What each changes of tiny8. The model's constants come from those named "fit" and from no other.
CONFIGURATIONS = {
    "fit-4x4": SMALL,
    "fit-4x4-plain": SMALL + NO_MODES,
    "fit-8x6": f"""
array: {{rows: 8, cols: 6}}
vector.lanes: 2
queue.depth: 4
fetch.depth: 4
dma.depth: 4
disable: [matmul_t, {FUSED}]
""",
    "check-tiny8": "",
    "check-tiny8-plain": NO_MODES,
    "check-12x4": """
array: {rows: 12, cols: 4}
vector.lanes: 1
scratchpad: {kib: 16, banks: 4}
dram.mib: 256
isa.count_bits: 12
queue.depth: 8
disable: [matmul_t, depthwise, sigmoid, gated_clamp, scale_add_clamp, scale_clamp, clamp]
""",
    "check-6x10": """
array: {rows: 6, cols: 10}
vector.lanes: 3
scratchpad: {kib: 64, banks: 4}
accumulator.banks: 4
dram.bytes_per_cycle: 16
queue.depth: 2
dma.depth: 4
instructions:
  - {name: tanh_gate, operands: [x, a, b], expr: "x * (1 + tanh(x * (a + b * x * x)))"}
""",
}


@dataclass
class Logic:
    register_bits: int = 0
    gates: float = 0

    def mm2(self) -> float:
        return (self.register_bits * REGISTER_BIT_UM2 + self.gates * GATE_UM2) / 1e6


def export(systola: Path, name: str, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    config = folder / "config.yaml"
    config.write_text("base: tiny8\n" + CONFIGURATIONS[name])
    call(systola, "export-rtl", "--config", config, "-o", folder / "design")
    return config


def synthesise(yosys: str, design: Path) -> dict[str, Logic]:
    """Reuses an earlier result only if Yosys, the script and every source are the same."""
    digest = hashlib.sha256(subprocess.check_output([yosys, "-V"]) + SCRIPT.encode())
    for source in sorted(design.rglob("*.sv")):
        digest.update(source.read_bytes())
    result = design / f"{digest.hexdigest()}.json"
    if not result.exists():
        (design / "area.ys").write_text(SCRIPT)
        subprocess.run([yosys, "-q", "-l", "yosys.log", "-s", "area.ys"], cwd=design, check=True)
        (design / "cells.json").rename(result)

    parts = {part: Logic() for part in PARTS}
    for module, figures in json.loads(result.read_text())["modules"].items():
        logic = parts[MODULES[module.lstrip("\\").split("$")[0]]]
        for cell, count in figures["num_cells_by_type"].items():
            if cell.startswith("$_DFF"):
                logic.register_bits += count
            elif cell.startswith("$_"):
                logic.gates += count * TRANSISTORS[cell[2:-1]] / TRANSISTORS["NAND"]
            elif not cell.startswith(("systola_", "$scopeinfo")):
                raise SystemExit(f"{module} has a cell that is not a gate: {cell}")
    return parts


def estimate(systola: Path, config: Path) -> dict[str, float]:
    table = config.with_name("technology.yaml")
    table.write_text(f"base: 45nm\nregister_bit_um2: {REGISTER_BIT_UM2}\ngate_um2: {GATE_UM2}\n")
    figures = config.with_name("run.json")
    options = ["--timing-only", "--config", config, "--technology", table, "--json", figures]
    call(systola, "run", ROOT / "examples/digits/model.onnx", *options)
    area = json.loads(figures.read_text())["area_breakdown_mm2"]
    return {part: area[part] for part in PARTS}


def cell_text(model_mm2: float, yosys_mm2: float) -> str:
    return f"{model_mm2:.4f} / {yosys_mm2:.4f} ({model_mm2 / yosys_mm2 - 1:+.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(CONFIGURATIONS)}; by default all")
    add_systola_option(parser)
    parser.add_argument("--yosys", default=os.environ.get("YOSYS", "yosys"), help="with read_slang")
    parser.add_argument("--work", type=Path, default=ROOT / "build/area")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CONFIGURATIONS):
        parser.error(f"no configuration is named {', '.join(sorted(unknown))}")
    yosys = os.path.abspath(arguments.yosys) if os.sep in arguments.yosys else arguments.yosys

    print("| Model / Yosys, mm² | Array | Lanes | Control | All logic |\n|---|---|---|---|---|")
    for name in arguments.names or CONFIGURATIONS:
        config = export(arguments.systola, name, arguments.work / name)
        model = estimate(arguments.systola, config)
        parts = synthesise(yosys, config.with_name("design"))
        cells = [cell_text(model[part], parts[part].mm2()) for part in PARTS]
        cells.append(cell_text(sum(model.values()), sum(part.mm2() for part in parts.values())))
        print_row(name, *cells)


if __name__ == "__main__":
    main()
