"""Narrow floats, sparse initializers and few-bit files.

The oracles are ONNX Runtime, ml_dtypes, and QONNX's formulas in NumPy.
"""

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from peers import FLOAT_DEVICES, RANDOM, assert_close, normal, parsed, peer
from small_models import declare, model_of

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

NARROW = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]


def values_of(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)


@pytest.mark.parametrize("device", FLOAT_DEVICES)
@pytest.mark.parametrize("name", NARROW)
def test_every_value_tie_and_neighbour_of_a_narrow_float(name, device):
    narrow = values_of(name)
    exact = narrow.astype(np.float32)
    ties = ((exact[1:].astype(np.float64) + exact[:-1]) / 2).astype(np.float32)
    x = np.concatenate(
        [
            exact,
            ties,
            *(np.nextafter(ties, np.float32(to)) for to in (0, np.inf)),
            np.float32([1e30, -np.inf, 3.4e38]),
        ]
    )
    to = helper.np_dtype_to_tensor_dtype(narrow.dtype)
    nodes = [
        helper.make_node("Cast", ["x"], ["n"], to=to, saturate=0),
        helper.make_node("Cast", ["n"], ["y"], to=TensorProto.FLOAT),
        helper.make_node("Cast", ["stored"], ["z"], to=TensorProto.FLOAT),
    ]
    outputs = [declare(port, "float32", None) for port in "yz"]
    model = model_of(nodes, [declare("x", "float32", x.shape)], outputs, stored=narrow)
    y, z = systola.Session(model, device=device).run(None, {"x": x})
    np.testing.assert_array_equal(y, x.astype(narrow.dtype).astype(np.float32))
    np.testing.assert_array_equal(z, exact)


def test_a_bfloat16_model_costs_what_its_float_original_does():
    def model(element, dtype):
        return parsed(
            f"""g ({element}[8, 64] x) => ({element}[8, 64] y) {{
            p = MatMul(x, w)
            f = Cast<to = 1>(p)
            s = Softmax(f)
            n = Cast<to = {getattr(TensorProto, element.upper())}>(s)
            y = MatMul(n, w)
        }}""",
            w=w.astype(dtype),
        )

    w, x = (normal(*shape).astype(ml_dtypes.bfloat16) / 2 for shape in [(64, 64), (8, 64)])
    narrow, wide = model("bfloat16", ml_dtypes.bfloat16), model("float", np.float32)
    expected = peer(wide, {"x": x.astype(np.float32)})
    assert_close(systola.Session(narrow, device="cpu").run(None, {"x": x}), expected, 0.01)
    assert systola.timing(narrow).cycles == systola.timing(wide).cycles


def test_fp8_quantisation_stays_on_the_npu():
    fp8 = ml_dtypes.float8_e4m3fn
    model = parsed(
        """g (float[8, 32] x) => (float[8, 16] y) {
        q = QuantizeLinear(x, s, zero)
        d = DequantizeLinear(q, s, zero)
        w = DequantizeLinear<axis = 1>(codes, scales)
        y = MatMul(d, w)
    }""",
        s=np.float32(0.005),
        zero=np.zeros((), fp8),
        codes=(50 * normal(32, 16)).astype(fp8),
        scales=np.abs(normal(16)) / 50,
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    feed = {"x": normal(8, 32)}
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    assert_close(systola.Session(model, device="cpu").run(None, feed), expected)
    assert_close(
        systola.Session(model, calibrate=feed, no_host=True).run(None, feed), expected, 0.03
    )


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer(indices):
    def session(places):
        model = parsed("g (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
        tensors = numpy_helper.from_array(np.float32([7, 9]), "w"), numpy_helper.from_array(places)
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*tensors, [2, 3]))
        return systola.Session(model, device="reference")

    (y,) = session(np.array(indices)).run(None, {"x": np.zeros((2, 3), np.float32)})
    assert y.tolist() == [[0, 7, 0], [0, 0, 9]]
    with pytest.raises(systola.InputError, match="sparse tensor 'w': its index"):
        session(np.array(indices) + 1)


def qonnx(domain, nodes, x, **constants):
    made = [
        helper.make_node(
            op, inputs.split(), [output], domain="" if op == "MatMul" else domain, **more
        )
        for op, inputs, output, more in nodes
    ]
    ports = [declare("x", "float32", x.shape)], [declare("y", "float32", None)]
    return model_of(made, *ports, **{name: np.float32(value) for name, value in constants.items()})


@pytest.mark.parametrize(
    "domain", ["qonnx.custom_op.general", "onnx.brevitas", "finn.custom_op.general"]
)
@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_qonnx_keeps_its_scales_and_widths(domain, bits):
    x, w, steps = normal(4, 256), normal(256, 64), 2.0 ** RANDOM.integers(-3, 0, 64)
    weights = (
        ("BipolarQuant", "w steps", "b", {})
        if bits == 1
        else ("Quant", "w steps zero bits", "b", {"narrow": 1})
    )
    nodes = [
        ("Quant", "x step zero three", "a", {"signed": 0}),
        weights,
        ("MatMul", "a b", "y", {}),
    ]
    model = qonnx(domain, nodes, x, w=w, steps=steps, step=0.25, zero=0, three=3, bits=bits)
    most = 2 ** (bits - 1) - 1
    codes = np.where(w < 0, -1, 1) if bits == 1 else np.round(w / steps).clip(-most, most)
    expected = [np.float32(np.round(4 * x).clip(0, 7) / 4 @ (codes * steps))]
    assert_close(systola.Session(model, device="cpu").run(None, {"x": x}), expected)
    result = systola.Session(model, calibrate=x, no_host=True).profile(None, {"x": x})
    assert_close(result.outputs, expected, 1e-3)
    assert (result.figures.dram_read_bytes < w.size) == (bits <= 4)


@pytest.mark.parametrize(
    ("node", "formula"),
    [
        (
            ("Quant", "x step three three", {"rounding_mode": "FLOOR"}),
            lambda x: (np.floor(4 * x + 3).clip(-4, 3) - 3) / 4,
        ),
        (("Quant", "x step three eight", {}), lambda x: (np.round(4 * x + 3) - 3) / 4),
        (
            ("Quant", "x step half eight", {"rounding_mode": "ceil"}),
            lambda x: (np.ceil(4 * x + 0.5) - 0.5) / 4,
        ),
        (("BipolarQuant", "x step", {}), lambda x: np.where(x < 0, -0.25, 0.25)),
        (("Trunc", "x step zero five three", {}), lambda x: np.floor(np.round(4 * x) / 4) / 4),
        (
            ("Trunc", "x step zero eight half three", {}),
            lambda x: np.floor(np.round(4 * x) / 2).clip(-4, 3) / 2,
        ),
    ],
)
def test_qonnx_roundings(node, formula):
    x = np.arange(-48, 48, dtype=np.float32) / 16
    numbers = {"step": 0.25, "zero": 0, "half": 0.5, "three": 3, "five": 5, "eight": 8}
    model = qonnx("qonnx.custom_op.general", [(node[0], node[1], "y", node[2])], x, **numbers)
    np.testing.assert_array_equal(
        systola.Session(model, device="cpu").run(None, {"x": x})[0], formula(x)
    )


@pytest.mark.parametrize("scales", [(2,), (2, 32)])
def test_onnx_runtimes_dynamic_lstm(scales):
    codes = {
        name: RANDOM.integers(-127, 128, (2, depth, 32), np.int8)
        for name, depth in [("w", 6), ("r", 8)]
    }
    inputs = ["x", "w", "r", "b", "", "", "", "", "s", "z", "s", "z"]
    node = helper.make_node(
        "DynamicQuantizeLSTM",
        inputs,
        ["y"],
        domain="com.microsoft",
        hidden_size=8,
        direction="bidirectional",
    )
    ports = [declare("x", "float32", [5, 1, 6])], [declare("y", "float32", None)]
    s = np.float32(RANDOM.uniform(0.002, 0.004, scales))
    model = model_of([node], *ports, **codes, b=normal(2, 64), s=s, z=np.zeros(scales, np.int8))
    model.ir_version = 10
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    feed = {"x": normal(5, 1, 6)}
    for options in ({"device": "cpu"}, {"calibrate": feed, "no_host": True}):
        assert_close(systola.Session(model, **options).run(None, feed), peer(model, feed), 0.03)
