"""DRAM devices, cores, dataflows and sparsity, as users meet them."""

import json
import subprocess

import numpy as np
import pytest
from onnx import helper, save
from small_models import CALIBRATION, DIGITS, FEED, ROOT, declare, model_of

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

SCENE = ROOT / "examples/sizing/scene.onnx"
X = {"x": np.random.default_rng(0).normal(size=(64, 128)).astype(np.float32)}


def half_pruned(kept):
    """Two products, of which only the first has the pattern."""
    random = np.random.default_rng(kept)
    v, w = (random.normal(size=(128, n)).astype(np.float32) for n in (128, 8))
    v *= (random.random((32, 4, 128)).argsort(1) < kept).reshape(128, 128)
    nodes = [
        helper.make_node("MatMul", ["x", "v"], ["h"], name="pruned"),
        helper.make_node("Relu", ["h"], ["r"]),
        helper.make_node("MatMul", ["r", "w"], ["y"], name="whole"),
    ]
    ports = [declare("x", "float32", [64, 128])], [declare("y", "float32", [64, 8])]
    return model_of(nodes, *ports, v=v, w=w)


def profile(model, settings):
    return systola.Session(model, calibrate=X, settings=settings).profile(None, X)


@pytest.mark.parametrize(("kept", "gain"), [(2, 1.5), (1, 2.0)])
def test_a_pruned_layer_is_quicker_and_the_other_is_named(kept, gain):
    model, settings = half_pruned(kept), {"array.sparsity": f"{kept}:4"}
    dense, sparse = profile(model, {}), profile(model, settings)
    np.testing.assert_array_equal(sparse.outputs[0], dense.outputs[0])
    assert dense.figures.cycles > gain * sparse.figures.cycles
    assert sparse.figures.dram_read_bytes < dense.figures.dram_read_bytes
    assert sparse.figures.area_mm2 > dense.figures.area_mm2
    assert sparse.figures.dense_layers == ["whole"]
    assert systola.timing(model, settings=settings).cycles == sparse.figures.cycles
    assert systola.timing(model, settings=settings, assume_sparse=True).dense_layers == []


def test_two_of_four_runs_dense_on_an_array_for_one_of_four():
    figures = profile(half_pruned(2), {"array.sparsity": "1:4"}).figures
    assert figures.dense_layers == ["pruned", "whole"]


def test_a_topologys_ratio_counts(tmp_path):
    def cycles(ratio, sparsity):
        (tmp_path / "t.csv").write_text(f"Layer,M,N,K,Sparsity\na,256,64,256,{ratio}\n")
        return systola.timing(tmp_path / "t.csv", settings={"array.sparsity": sparsity}).cycles

    assert cycles("1:1", "2:4") > 1.8 * cycles("2:4", "2:4")
    assert cycles("1:4", "2:4") == cycles("2:4", "2:4")
    with pytest.raises(systola.InputError, match=r"t.csv:2: layer 'a' is 3:4 sparse"):
        cycles("3:4", "2:4")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"settings": {"array.sparsity": "2:4", "array.dataflow": "input"}},
            "needs array.dataflow",
        ),
        ({"settings": {"array.sparsity": "2:4", "array.rows": 5}}, "must be even"),
        ({"settings": {"array.dataflow": "output", "disable": "shadow_weights"}}, "only a weight"),
        ({"settings": {"dram.device": "hbm2", "dram.latency": 3}}, "dram.latency"),
        ({"settings": {"dram.device": "hbm"}}, "did you mean 'hbm2'"),
        ({"settings": {"array.sparsity": "2:4"}}, "--assume-sparse"),
        ({"assume_sparse": True}, "does nothing without"),
    ],
)
def test_what_cannot_be_is_refused_with_its_reason(options, cause):
    with pytest.raises(systola.InputError, match=cause):
        systola.timing(SCENE, **options)


def test_cores_share_the_work_and_each_is_shown(tmp_path):
    one = systola.timing(SCENE)
    four = systola.timing(SCENE, settings={"cores": 4, "dram.bytes_per_cycle": 64})
    assert one.cycles > 2.5 * four.cycles
    assert four.area_mm2 == pytest.approx(4 * one.area_mm2, 0.01)
    busy = [core["engines"]["matrix"]["busy_cycles"] for core in four.cores]
    assert len(busy) == 4
    assert min(busy) > 0.7 * max(busy)
    for core in four.cores:
        for engine in core["engines"].values():
            assert engine["busy_cycles"] + sum(engine["stall_cycles"].values()) == four.cycles


def test_cores_that_do_not_pay_are_left_idle():
    model = ROOT / "examples/sizing/anomaly.onnx"
    assert (
        systola.timing(model, settings={"cores": 16}).cycles < 1.02 * systola.timing(model).cycles
    )


def test_a_device_has_its_own_clock_and_energy(tmp_path):
    def timing(device, **more):
        model = ROOT / "examples/sizing/anomaly.onnx"
        return systola.timing(model, settings={"dram.device": str(device), **more})

    usual = timing("lpddr4-2400")
    assert 0.7 * 9.64 < usual.dram["gb_per_s"] < usual.dram["peak_gb_per_s"] < 9.65
    assert usual.dram["row_hit_rate"] > 0.9
    assert timing("lpddr4-2400", clock_mhz=2000).latency_ms > 0.9 * usual.latency_ms

    text = (ROOT / "configs/dram/lpddr4-2400.yaml").read_text()
    (tmp_path / "d.yaml").write_text(text.replace("activate_pj: 1680", "activate_pj: 2680"))
    dearer = timing(tmp_path / "d.yaml")
    assert dearer.cycles == usual.cycles
    assert dearer.energy_mj - usual.energy_mj == pytest.approx(1e-6 * usual.dram["activations"])
    (tmp_path / "d.yaml").write_text(text.replace("tREFI: 8660", "tREFI: 7"))
    with pytest.raises(systola.InputError, match=r"d.yaml:\d+: tREFI is 7"):
        timing(tmp_path / "d.yaml")


def test_a_program_keeps_its_system_through_assembly(tmp_path, command):
    def call(*words):
        subprocess.run([command, *words], cwd=tmp_path, check=True, capture_output=True)

    save(half_pruned(2), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", X["x"])
    (tmp_path / "d.yaml").write_text((ROOT / "configs/dram/hbm2.yaml").read_text())
    settings = "--set=cores=2", "--set=array.sparsity=2:4", "--set=dram.device=d.yaml"
    call("compile", "m.onnx", "--calibrate", "x.npy", *settings, "-o", "a.npu")
    (tmp_path / "d.yaml").unlink()
    call("disasm", "a.npu", "-o", "a.s")
    assert ".core 1" in (tmp_path / "a.s").read_text()
    call("asm", "a.s", "-o", "b.npu")
    assert (tmp_path / "a.npu").read_bytes() == (tmp_path / "b.npu").read_bytes()
    call("run", "b.npu", "--input", "x.npy", "--output-dir", "out", "--trace", "trace.json")
    expected = profile(half_pruned(2), {}).outputs[0]
    np.testing.assert_array_equal(np.load(tmp_path / "out/output_0.npy"), expected)
    assert "core 1" in json.dumps(json.loads((tmp_path / "trace.json").read_text())).lower()


def test_a_sweep_takes_each_key(tmp_path):
    (tmp_path / "s.yaml").write_text(
        f"models: [{{file: {DIGITS}, assume_sparse: true}}]\n"
        "parameters:\n"
        "  cores: [1, 2]\n"
        "  dram.device: [flat, hbm2]\n"
        "  array.dataflow: [weight, output]\n"
        "  array.sparsity: [none, '2:4']\n"
    )
    rows = systola.sweep(tmp_path / "s.yaml", tmp_path / "out")
    assert len(rows) == 16
    for row in rows:
        keys = ("cores", "dram.device", "array.dataflow", "array.sparsity")
        settings = {key: row[key] for key in keys}
        is_sparse = row["array.sparsity"] == "2:4"
        if is_sparse and row["array.dataflow"] == "output":
            assert "needs array.dataflow=weight" in row["status"]
            continue
        alone = systola.timing(DIGITS, settings=settings, assume_sparse=is_sparse)
        assert (row["cycles"], row["energy_mj"]) == (alone.cycles, pytest.approx(alone.energy_mj))


def test_the_rtl_runs_a_compiled_model_on_several_cores(rtl_cache):
    """The design is one that the C++ tests build."""
    sizes = {"array.rows": 5, "array.cols": 3, "vector.lanes": 1, "scratchpad.kib": 8}
    system = {"scratchpad.banks": 4, "accumulator.kib": 1, "array.dataflow": "output", "cores": 3}
    program = systola.compile(
        DIGITS, calibrate=CALIBRATION, config="tiny8", settings=sizes | system
    )
    model, rtl = (
        systola.Session(program, device=on).profile(None, FEED) for on in ("systemc", "rtl")
    )
    np.testing.assert_array_equal(model.outputs[0], rtl.outputs[0])
    assert model.figures.cores == rtl.figures.cores
    assert all(core["engines"]["matrix"]["instructions"] for core in rtl.figures.cores)
