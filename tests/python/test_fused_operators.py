"""ONNX Runtime's own operators for language models, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from small_models import declare

import systola

pytestmark = pytest.mark.filterwarnings("ignore")


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def codes(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def nibbles(values, element):
    return helper.make_tensor("", element, values.shape, values.flatten().tolist())


def compare(op, operands, constant, outputs=1, npu_error=0.06, **attributes):
    """`constant` are the places of the operands that are no inputs."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(operands)]
    feed, constants = {}, []
    for i, value in enumerate(operands):
        if i in constant and value is not None:
            constants.append(
                value if isinstance(value, TensorProto) else numpy_helper.from_array(value)
            )
            constants[-1].name = names[i]
        elif value is not None:
            feed[names[i]] = value
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain="com.microsoft", **attributes)],
        "test",
        [declare(name, value.dtype, value.shape) for name, value in feed.items()],
        [declare(name, "float32", None) for name in results],
        constants,
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    expected = onnxruntime.InferenceSession(model).run(None, feed)
    for device, bound in (("reference", 1e-5), ("cpu", 1e-5), ("functional", npu_error)):
        for found, wanted in zip(
            systola.Session(model, device=device).run(None, feed), expected, strict=True
        ):
            assert found.shape == wanted.shape
            assert np.linalg.norm(found - wanted) <= bound * np.linalg.norm(wanted), device


@pytest.mark.parametrize(("fresh", "old"), [(5, 0), (1, 6), (3, 4)])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.3},
        {"local_window_size": 3},
        {"softcap": 1.5},
    ],
    ids=str,
)
def test_group_query_attention(fresh, old, attributes):
    keys, past = normal(2, 1, fresh, 32), normal(2, 1, 2, old, 16)
    lengths = [np.array([old + fresh - 1], np.int32), np.array(old + fresh, np.int32)]
    tables = list(normal(2, 12, 8)) if "do_rotary" in attributes else []
    operands = [normal(1, fresh, 64), *keys, *past, *lengths, *tables]
    compare(
        "GroupQueryAttention", operands, {6, 7, 8}, 3, num_heads=4, kv_num_heads=2, **attributes
    )


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("mask", [None, np.array([[1, 0, 1, 1, 1, 1, 1]] * 2, np.int32)])
def test_multi_head_attention(unidirectional, mask):
    operands = [*normal(3, 2, 3, 16), normal(48), mask, normal(1, 2, 3, 7), *normal(2, 2, 2, 4, 8)]
    compare("MultiHeadAttention", operands, {3}, 3, num_heads=2, unidirectional=unidirectional)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [np.array([2]), np.array([[0, 5, 3], [1, 1, 7]])])
@pytest.mark.parametrize("rotated", [16, 8])
def test_rotary_embedding(interleaved, positions, rotated):
    operands = [normal(2, 3, 32), positions, *normal(2, 9, rotated // 2)]
    sizes = {"num_heads": 2, "rotary_embedding_dim": rotated}
    compare("RotaryEmbedding", operands, {2, 3}, interleaved=interleaved, **sizes)


@pytest.mark.parametrize(
    ("bits", "group", "depth"), [(4, 32, 96), (4, 16, 40), (4, 128, 256), (8, 32, 64), (2, 32, 64)]
)
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("rows", [1, 7])
def test_matmul_n_bits(bits, group, depth, has_zero_points, rows):
    groups = -(-depth // group)
    zero_points = codes(70, -(-groups * bits // 8)) if has_zero_points else None
    weights = [codes(70, groups, group * bits // 8), normal(70, groups), zero_points]
    operands = [normal(1, rows, depth), *weights, None, normal(70)]
    compare(
        "MatMulNBits",
        operands,
        {1, 2, 3, 5},
        npu_error=0.03,
        K=depth,
        N=70,
        bits=bits,
        block_size=group,
    )


@pytest.mark.parametrize("element", [TensorProto.INT4, TensorProto.UINT4, None])
def test_gather_block_quantized(element):
    table = codes(10, 32)
    if element:
        table = nibbles(codes(10, 64).astype(int) % 16 - 8 * (element == TensorProto.INT4), element)
    operands = [table, np.array([[3, 9, 0]]), normal(10, 2)]
    compare("GatherBlockQuantized", operands, {0, 2}, npu_error=0.01, block_size=32)


@pytest.mark.parametrize("element", [TensorProto.INT4, TensorProto.UINT4])
@pytest.mark.parametrize("rows", [1, 5])
def test_a_blocked_dequantisation_feeds_a_product(element, rows):
    low = -8 * (element == TensorProto.INT4)
    weights, zero_points = codes(64, 20).astype(int) % 16 + low, codes(2, 20).astype(int) % 16 + low
    constants = [
        nibbles(weights, element),
        numpy_helper.from_array(normal(2, 20)),
        nibbles(zero_points, element),
    ]
    for tensor, name in zip(constants, "qsz", strict=True):
        tensor.name = name
    nodes = [
        helper.make_node("DequantizeLinear", list("qsz"), ["w"], axis=0, block_size=32),
        helper.make_node("MatMul", ["x", "w"], ["y"]),
    ]
    ports = [declare("x", "float32", [rows, 64])], [declare("y", "float32", [rows, 20])]
    graph = helper.make_graph(nodes, "test", *ports, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    x = normal(rows, 64)
    wanted = x @ ((weights - zero_points.repeat(32, 0)) * normal(2, 20).repeat(32, 0))
    for device, bound in (("cpu", 1e-5), ("systemc", 0.03)):
        [found] = systola.Session(model, device=device).run(None, {"x": x})
        assert np.linalg.norm(found - wanted) <= bound * np.linalg.norm(wanted), device
