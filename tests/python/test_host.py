"""The estimate of the host's time, and what it changes."""

import math

import numpy as np
import onnx
import pytest
from onnx import parser
from small_models import DIGITS

import systola

pytestmark = pytest.mark.filterwarnings("ignore:.*on the host")

# The lanes have no running sum, so the middle stage is the host's.
MODEL = parser.parse_model("""<ir_version: 8, opset_import: ["": 18]>
    g (float[64, 32] x, float[32, 32] w) => (float[64, 32] y) <int64 axis = {1}> {
        a = MatMul(x, w)
        b = CumSum(a, axis)
        y = MatMul(b, w)
    }""")


def test_its_cycles_follow_the_documented_formula():
    keys = {"elements_per_cycle": 0.25, "bytes_per_cycle": 3, "handover_cycles": 700}
    settings = {"host": {**keys, "pj_per_cycle": 1e4}, "clock_mhz": 250}
    figures = systola.timing(MODEL, settings=settings)
    elements = 64 * 32
    assert figures.host_cycles == math.ceil(elements / 0.25 + (4 + 1) * elements / 3 + 2 * 700)
    assert figures.cycles == systola.timing(MODEL).cycles
    assert figures.latency_ms == pytest.approx((figures.cycles + figures.host_cycles) / 250e3)
    parts = figures.energy_breakdown_mj
    assert parts["host"] == pytest.approx(figures.host_cycles * 1e-5, rel=0.02)
    assert figures.energy_mj == pytest.approx(sum(parts.values()))
    assert systola.timing(DIGITS).host_cycles == 0


def test_a_sweeps_limits_and_rows_include_it(tmp_path):
    onnx.save(MODEL, tmp_path / "m.onnx")
    (tmp_path / "s.yaml").write_text(
        "models: [m.onnx]\nconstraints: {latency_ms: 0.1}\n"
        "parameters: {host.elements_per_cycle: [0.01, 1]}\n"
    )
    slow, quick = systola.sweep(tmp_path / "s.yaml", tmp_path / "out")
    alone = systola.timing(MODEL)
    assert (slow["feasible"], quick["feasible"], slow["cycles"]) == (False, True, alone.cycles)
    assert quick["host_cycles"] == alone.host_cycles
    assert quick["energy_mj"] == pytest.approx(alone.energy_mj, rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*SCALE-Sim")
def test_a_sparse_topology_is_timed_as_dense_only_on_request(tmp_path):
    for name, ratio in [("sparse", "2:4"), ("dense", "1:1")]:
        (tmp_path / f"{name}.csv").write_text(f"Layer,M,N,K,Sparsity\na,8,8,8,{ratio}\n")
    with pytest.raises(systola.InputError, match=r"'a' is 2:4 sparse.*array.sparsity=none"):
        systola.timing(tmp_path / "sparse.csv")
    dense = systola.timing(tmp_path / "dense.csv").cycles
    assert (
        systola.timing(tmp_path / "sparse.csv", settings={"array.sparsity": "none"}).cycles == dense
    )
    (tmp_path / "s.yaml").write_text("models: [sparse.csv]\nparameters: {array.sparsity: none}\n")
    assert systola.sweep(tmp_path / "s.yaml", tmp_path / "out")[0]["cycles"] == dense


def test_integer_arithmetic_that_is_cut_from_its_product_is_the_hosts():
    model = parser.parse_model("""<ir_version: 8, opset_import: ["": 18]>
        g (int32[4, 4] x, float[4, 4] w) => (float[4, 4] y) {
            a = MatMul(x, x)
            b = Add(a, x)
            c = Cast<to = 1>(b)
            y = MatMul(c, w)
        }""")
    x = np.arange(16, dtype=np.int32).reshape(4, 4)
    feed = {"x": x, "w": np.eye(4, dtype=np.float32)}
    (y,) = systola.Session(model, calibrate=feed).run(None, feed)
    np.testing.assert_allclose(y, x @ x + x, atol=4)
