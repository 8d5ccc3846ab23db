"""Programs, configurations and figures, against what the command line writes."""

import dataclasses
import json
import pickle
import re
import subprocess

import numpy as np
import onnx
import pandas as pd
import pytest
from small_models import CALIBRATION, DIGITS, FEED, IMAGES, ROOT, unary

import systola

pytestmark = pytest.mark.filterwarnings("error")

GELU = ROOT / "examples/custom-instruction"


@pytest.fixture
def cli_json(command, tmp_path):
    def run(*words):
        path = tmp_path / "figures.json"
        subprocess.run([command, *words, "--json", path], check=True, capture_output=True)
        return json.loads(path.read_text())

    return run


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"calibrate": CALIBRATION}, ["--calibrate", CALIBRATION]),
        (
            {"timing_only": True, "config": {"base": "tiny8", "dram": {"latency": np.int64(7)}}},
            ["--timing-only", "--config", "tiny8", "--set", "dram.latency=7"],
        ),
        (
            {"timing_only": True, "no_fusion": True, "dims": {"batch": np.int32(2)}},
            ["--timing-only", "--no-fusion", "--dim", "batch=2"],
        ),
        ({"target": "cpu", "cpu": "x86-64-v2"}, ["--target", "cpu", "--cpu", "x86-64-v2"]),
        ({"target": "gpu", "gpu_arch": "sm_80"}, ["--target", "gpu", "--gpu-arch", "sm_80"]),
    ],
)
def test_a_program_has_the_command_lines_bytes(command, tmp_path, keywords, flags):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    subprocess.run([command, "compile", DIGITS, "-o", theirs, *flags], check=True)
    program = systola.compile(DIGITS, **keywords)
    program.save(ours)
    assert ours.read_bytes() == theirs.read_bytes() == bytes(program)
    assert systola.Program.load(theirs) == program == systola.compile(onnx.load(DIGITS), **keywords)
    assert program.target == keywords.get("target", "npu")


def test_a_program_pickles_and_runs():
    program = systola.compile(DIGITS, calibrate=CALIBRATION)
    want = systola.Session(DIGITS, calibrate=CALIBRATION).run(None, FEED)
    np.testing.assert_array_equal(program.run(None, FEED), want)
    copy = pickle.loads(pickle.dumps(program))
    np.testing.assert_array_equal(systola.Session(copy, device="functional").run(None, FEED), want)
    assert [port.shape for port in copy.get_inputs() + copy.get_outputs()] == [
        [1, 1, 8, 8],
        [1, 10],
    ]
    slow = systola.timing(copy, settings={"dram.latency": 400})
    assert slow.cycles > systola.timing(copy).cycles


def test_inputs_settle_a_programs_shapes():
    with pytest.warns(systola.SystolaWarning, match="these same inputs"):
        program = systola.compile(DIGITS, inputs={"image": IMAGES[:3, 0]})
    assert program.get_outputs()[0].shape == [3, 10]


def test_what_is_no_program_is_refused(tmp_path):
    program = systola.compile(DIGITS, timing_only=True)
    for call, cause in [
        (lambda: systola.Program.load(DIGITS), "model.onnx: it is a model"),
        (lambda: systola.Program.load(tmp_path / "absent"), "absent"),
        (lambda: systola.Program(bytes(program)[:-9]), "program: "),
        (lambda: systola.compile(program), "already a compiled program"),
        (lambda: systola.compile(DIGITS, target="tpu"), "only npu, cpu, gpu"),
        (lambda: systola.Session(program, config="tiny8"), "its own configuration"),
        (lambda: program.save(tmp_path), str(tmp_path)),
    ]:
        with pytest.raises(systola.InputError, match=cause):
            call()


def test_a_racing_program_is_a_fault(command, tmp_path):
    program, text = tmp_path / "program", tmp_path / "program.s"
    systola.compile(DIGITS, timing_only=True).save(program)
    subprocess.run([command, "disasm", program, "-o", text], check=True)
    text.write_text(re.sub(r" wait\S*=\S+", "", text.read_text()))
    subprocess.run([command, "asm", text, "-o", program], check=True)
    with pytest.raises(systola.ProgramFault, match="instruction"):
        systola.timing(program)


def test_emit_writes_every_stage(command, tmp_path):
    flags = ["--timing-only", "--emit", tmp_path / "theirs"]
    subprocess.run([command, "compile", DIGITS, "-o", tmp_path / "program", *flags], check=True)
    systola.compile(DIGITS, timing_only=True, emit=tmp_path / "ours")
    theirs, ours = (
        {path.name: path.read_text() for path in (tmp_path / side).iterdir()}
        for side in ("theirs", "ours")
    )
    assert ours == theirs
    assert len(ours) > 1


def test_a_dictionary_is_the_yaml(tmp_path, cli_json):
    gelu = {"name": "gelu", "operands": ("x",), "expr": "0.5 * x * (1 + erf(x * 0.70710678))"}
    (tmp_path / "base.yaml").write_text("base: tiny8\nclock_mhz: 62.5\n")
    (tmp_path / "whole.yaml").write_text(
        "base: base.yaml\narray: {rows: 4, cols: 12}\ndisable: [depthwise]\n"
        f"instructions:\n  - name: gelu\n    operands: [x]\n    expr: {gelu['expr']}\n"
    )
    config = {
        "base": tmp_path / "base.yaml",
        "array": {"rows": np.uint8(4)},
        "array.cols": np.float64(12),
        "disable": {"depthwise"},
        "instructions": [{**gelu, "description": 'Φ(x)·x: "GELU" 🙂 # no comment'}],
    }
    model = GELU / "model.onnx"
    want = cli_json("run", model, "--timing-only", "--config", tmp_path / "whole.yaml")
    got = systola.timing(model, config=config)
    for key in ("cycles", "latency_ms", "area_mm2", "added_instructions"):
        assert getattr(got, key) == want[key]
    assert got.added_instructions["gelu"] > 0
    assert got.config.startswith("base.yaml with array.rows=4, array.cols=12")
    assert systola.timing(DIGITS, config={}).config == "edge16"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"array": {"row": 8}}, "^config: unknown key 'array.row'; did you mean 'array.rows'"),
        ({"array.rows": 1}, "array.rows must be from 2"),
        ({"array.rows": True}, "array.rows must be a plain number"),
        ({"array.rows": float("nan")}, "array.rows must be a plain number"),
        ({"array.rows": None}, "array.rows"),
        ({"array.rows": [8, 16]}, "array.rows"),
        ({"array": {"rows": 8j}}, "config.array.rows must be a number"),
        ({"array.rows": 8, "array": {"rows": 8}}, "'array.rows' is given twice"),
        ({"base": "edge61"}, "did you mean 'edge16'"),
        ({"disable": ["depthwize"]}, "did you mean 'depthwise'"),
        ({"instructions": [{"name": "f"}]}, "operands|expr"),
    ],
)
def test_a_bad_key_is_named(config, cause):
    with pytest.raises(systola.InputError, match=cause):
        systola.timing(DIGITS, config=config)


def test_a_path_to_a_file_is_not_taken_for_the_preset_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "tiny8"
    file.write_text("array: {rows: 4}\n")
    got = systola.timing(DIGITS, config=file.relative_to(tmp_path)).cycles
    assert got == systola.timing(DIGITS, config={"array.rows": 4}).cycles
    assert got != systola.timing(DIGITS, config="tiny8").cycles


def as_json(record):
    """Without wall times, and without what is absent or empty."""
    keys = dict(record, **(record.get("counts") or {}))
    keys["layers"] = [as_json(layer) for layer in keys.get("layers", [])]
    return {
        key: key.endswith("seconds") or value
        for key, value in keys.items()
        if value not in (None, []) and key not in ("version", "samples", "counts")
    }


@pytest.mark.parametrize("device", ["reference", "functional", "systemc", "cpu", "ptx-sim"])
def test_figures_are_those_of_the_json(cli_json, tmp_path, device):
    np.save(tmp_path / "x.npy", IMAGES[0])
    want = cli_json("run", DIGITS, "--on", device, "--input", tmp_path / "x.npy")
    calibrate = IMAGES[0] if device in ("functional", "systemc") else None
    result = systola.Session(DIGITS, device=device, calibrate=calibrate).profile(None, FEED)
    assert as_json(dataclasses.asdict(result.figures)) == as_json(want)
    assert pickle.loads(pickle.dumps(result)).figures == result.figures


def test_figures_name_the_hosts_work(cli_json, tmp_path):
    onnx.save(unary("Tan"), tmp_path / "tan.onnx")
    with pytest.warns(systola.SystolaWarning, match="host"):
        figures = systola.timing(tmp_path / "tan.onnx")
    want = cli_json("run", tmp_path / "tan.onnx", "--timing-only")
    assert figures.host_ops == ["tan"]
    assert as_json(dataclasses.asdict(figures)) == as_json(want)


def test_figures_go_into_pandas():
    runs = [systola.timing(DIGITS, config={"array.rows": rows}) for rows in np.array([4, 16])]
    table = pd.DataFrame(runs)
    assert list(table.config) == ["edge16 with array.rows=4", "edge16 with array.rows=16"]
    assert table.cycles.dtype == np.int64
    assert table.cycles[0] > table.cycles[1]
    assert pd.DataFrame(runs[0].layers).cycles.sum() == runs[0].cycles
    assert "seconds=None" not in repr(runs[0])
    with pytest.raises(dataclasses.FrozenInstanceError):
        runs[0].cycles = 0


def test_a_trace_and_a_report_are_written(tmp_path):
    trace, report, model = (tmp_path / name for name in ("trace.json", "report.html", "m.onnx"))
    model.write_bytes(DIGITS.read_bytes())
    figures = systola.timing(model, trace=trace, report=report)
    events = json.loads(trace.read_text())["traceEvents"]
    assert sum(event.get("cat") == "instruction" for event in events) == figures.instructions
    assert "m.onnx" in report.read_text()
    with pytest.raises(systola.InputError, match="would replace the input"):
        systola.timing(model, report=model)
    with pytest.raises(systola.InputError, match="--trace"):
        systola.Session(DIGITS, device="reference").profile(None, FEED, trace=trace)


def test_tune_writes_a_file_that_gives_its_cycles(tmp_path):
    file = tmp_path / "tuning.json"
    found = systola.tune(DIGITS, file, trials=8, config={"base": "tiny8"}, timing_only=True)
    assert found["default"] == systola.timing(DIGITS, config="tiny8").cycles
    assert found["tuned"] == systola.timing(DIGITS, config="tiny8", tuning=file).cycles
    assert 0 < found["trials"] <= 8


def test_suggest_gives_the_command_lines_json(cli_json):
    found = systola.suggest(GELU / "model.onnx", top=1, jobs=1)
    assert found == cli_json("suggest", GELU / "model.onnx", "--top", "1")
    (best,) = found["candidates"]
    config = {"instructions": best["instructions"]}
    assert systola.timing(GELU / "model.onnx", config=config).cycles == best["cycles"]


def test_state_lasts_from_run_to_run_and_nothing_else_does(command, tmp_path):
    (tmp_path / "delay.s").write_text(
        """.hardware tiny8
.dram bytes=2048
.state last address=256 bytes=1
.input x type=uint8 shape=1 address=0
.output y type=uint8 shape=2 address=64
load dram_address=256 run_bytes=2
load scratchpad_address=2
store wait.load=1 dram_address=64 run_bytes=2
store dram_address=256 scratchpad_address=2 count0=2 dram_stride0=1
"""
    )
    subprocess.run([command, "asm", "delay.s", "-o", "delay.npu"], check=True, cwd=tmp_path)
    session = systola.Session(tmp_path / "delay.npu")
    outputs = [session.run(None, {"x": np.uint8([x])})[0].tolist() for x in (5, 6, 7)]
    assert outputs == [[0, 0], [5, 0], [6, 0]]
