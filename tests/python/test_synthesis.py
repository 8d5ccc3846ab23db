"""`systola synthesize` on a real cell library, and the clock of blocks that are quick to map."""

import json
import re
import subprocess

import pytest
from silicon import LIBERTY, OSU018, SLOWER_THAN_45NM, YOSYS, needs_cells
from sweeps import command as systola

pytestmark = needs_cells


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SYSTOLA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/synthesis"


def synthesize(folder, module, *options, library=OSU018):
    file = folder / "figures.json"
    systola("synthesize", *library, "--module", f"systola_{module}", *options, "--json", file)
    return json.loads(file.read_text())


@pytest.mark.parametrize(
    "module", ["lane_adder", "lane_multiplier", "running_sum", "load", "vector_sequencer"]
)
def test_a_block_of_the_default_preset_meets_1_ghz(tmp_path, module):
    figures = synthesize(tmp_path, module)
    assert figures["clock_mhz"] * SLOWER_THAN_45NM >= 1000, figures["paths"][0]


def test_the_area_is_yosyss_own_and_a_second_run_maps_nothing(tmp_path, cache):
    first = synthesize(tmp_path, "array_row", "--config", "fpga4")
    (netlist,) = cache.iterdir()
    script = f"read_blif {netlist}; stat -liberty {LIBERTY}"
    report = subprocess.check_output([YOSYS, "-p", script], text=True)
    um2 = float(re.search(r"Chip area for module .*: ([\d.]+)", report)[1])
    # Each of the four weights has a clock gate, which counts as a flip-flop of 96 um2.
    assert first["area_breakdown_mm2"]["array"] * 1e6 == pytest.approx(um2 + 4 * 96)
    assert "sums_o" in first["paths"][0]["to"]

    second = synthesize(tmp_path, "array_row", "--config", "fpga4", "--set", "queue.depth=9")
    assert (first["cached_blocks"], second["cached_blocks"]) == (0, 1)
    assert second["paths"] == first["paths"]


def test_a_cell_of_the_netlist_multiplies_signed_numbers(tmp_path, cache):
    synthesize(tmp_path, "array_row", "--config", "fpga4")
    (netlist,) = cache.iterdir()
    given = "-set data_i 3 -set column_weights_i 36'hfffffffff -set sums_i 0 -set transposed_i 0"
    given += " -set diverts_i 0"
    script = (
        f"read_liberty -ignore_miss_func {LIBERTY}; read_blif -wideports {netlist}; "
        "hierarchy -top systola_array_row; delete t:systola_clock_gate; flatten; "
        f"sat -seq 6 {given} -prove-skip 5 -prove sums_o[19:0] 20'd{2**20 - 3} -verify"
    )
    subprocess.run([YOSYS, "-q", "-p", script], check=True)


def test_a_slower_sram_slows_the_paths_from_it(tmp_path):
    slow = ("--liberty", LIBERTY, "--sram-access-ns", "20")
    worst = synthesize(tmp_path, "accumulator", "--config", "fpga4", library=slow)["paths"][0]
    assert "u_ram" in worst["from"]
    assert 20 < worst["ns"] < 22


def test_a_library_as_windows_saves_it_gives_the_same(tmp_path):
    copy = tmp_path / "my cells; (v2).lib"
    copy.write_text(LIBERTY.read_text(), encoding="utf-8-sig", newline="\r\n")
    options = ("lane_delay", "--config", "fpga4")
    found = synthesize(tmp_path, *options, library=("--liberty", copy, *OSU018[2:]))
    assert found["paths"] == synthesize(tmp_path, *options)["paths"]


@pytest.mark.parametrize(
    ("options", "environment", "message"),
    [
        ((), {}, "needs --liberty FILE, or --fpga"),
        (OSU018, {"OPENSTA": "nowhere"}, "needs 'nowhere'.*\n.*apt install opensta"),
        ((*OSU018, "--module", "systola_lod"), {}, "did you mean 'systola_load'"),
        (("--liberty", __file__), {}, r"test_synthesis.py: line 1: a Liberty file begins"),
        (("--fpga", "ecp5-85f"), {}, "256 cells.*--config fpga4"),
        ((*OSU018, "-o", LIBERTY), {}, "osu018_stdcells.lib"),
    ],
)
def test_a_refusal_names_its_cause(options, environment, message, monkeypatch, tmp_path):
    copy = tmp_path / LIBERTY.name
    copy.write_bytes(LIBERTY.read_bytes())
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(subprocess.CalledProcessError) as failure:
        systola("synthesize", *(copy if word == LIBERTY else word for word in options))
    assert failure.value.returncode == 2
    assert re.search(message, failure.value.stderr)
    assert copy.read_bytes() == LIBERTY.read_bytes()
