"""The models of scale.py: generated graphs of any length, and larger forms of real networks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SHAPE = [1, 8, 4, 4]
SHAPE_OF_IMAGE = [1, 3, 224, 224]
BERT_TOKENS = 128  # as exported


class Net:
    """A graph with one float input, `x`. Its output is the last node's, unless it lists some."""

    def __init__(self, shape: list[int]) -> None:
        self.inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.outputs: list[str] = []
        self.random = np.random.default_rng(1)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def noise(self, shape: list[int], deviation: float) -> str:
        return self.constant(self.random.normal(0, deviation, shape).astype(np.float32))

    def conv(self, x: str) -> str:
        """A rotation of the channels, so that values neither vanish nor overflow."""
        rotation = np.linalg.qr(self.random.normal(size=(SHAPE[1], SHAPE[1])))[0]
        return self.node("Conv", x, self.constant(rotation.astype(np.float32)[..., None, None]))

    def save(self, path: Path) -> Path:
        names = self.outputs or [self.nodes[-1].output[0]]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        graph = helper.make_graph(self.nodes, path.stem, self.inputs, outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
        path.write_bytes(model.SerializeToString())
        return path


def convolutions(net: Net, nodes: int) -> None:
    x = "x"
    while len(net.nodes) < nodes:
        x = net.node("Abs", net.conv(x))


def elementwise(net: Net, nodes: int) -> None:
    x = "x"
    while len(net.nodes) < nodes:
        x = net.node("Tanh", net.node("Add", x, net.noise([], 1)))


def fan(net: Net, nodes: int) -> None:
    net.node("Concat", *(net.conv("x") for _ in range(nodes)), axis=1)


def live_tensors(net: Net, nodes: int) -> None:
    """As in a U-Net, the second half reads all of the first, backwards."""
    skips = ["x"]
    for _ in range(nodes // 3):
        skips.append(net.conv(skips[-1]))
    x = skips.pop()
    while skips:
        x = net.node("Add", net.conv(x), skips.pop())


def residual(net: Net, nodes: int) -> None:
    x = "x"
    while len(net.nodes) < nodes:
        x = net.node("Tanh", net.node("Add", x, net.conv(net.node("Relu", net.conv(x)))))


def host_and_npu(net: Net, nodes: int) -> None:
    x = "x"
    while len(net.nodes) < nodes:
        x = net.node("Atan", net.conv(x))


GRAPHS: list[Callable[[Net, int], None]] = [
    convolutions,
    elementwise,
    fan,
    live_tensors,
    residual,
    host_and_npu,
]


def absent(net: Net, shape: list[int]) -> str:
    tensor = TensorProto(name=f"c{len(net.constants)}", dims=shape, data_type=TensorProto.FLOAT)
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="absent.data")
    net.constants.append(tensor)
    return str(tensor.name)


def filled(net: Net, shape: list[int]) -> str:
    value = numpy_helper.from_array(np.array([0.01], np.float32))
    return net.node("ConstantOfShape", net.constant(np.array(shape)), value=value)


def as_input(net: Net, shape: list[int]) -> str:
    net.inputs.append(
        helper.make_tensor_value_info(f"w{len(net.inputs)}", TensorProto.FLOAT, shape)
    )
    return str(net.inputs[-1].name)


WEIGHTS: list[Callable[[Net, list[int]], str]] = [absent, filled, as_input]


def many_outputs(net: Net, nodes: int) -> None:
    net.outputs = [net.node("Add", "x", net.noise([], 1)) for _ in range(nodes)]


def absent_weights(net: Net, nodes: int) -> None:
    x = "x"
    while len(net.nodes) < nodes:
        x = net.node("Tanh", net.node("Add", x, absent(net, SHAPE)))


def computed_limits(net: Net, nodes: int) -> None:
    """Each Clip's limit is a constant that follows from all the earlier ones."""
    x, low, step = "x", net.noise([], 1), net.noise([], 0.001)
    while len(net.nodes) < nodes:
        low = net.node("Add", low, step)
        x = net.node("Clip", x, low)


def computed_weights(net: Net, nodes: int) -> None:
    weights = absent(net, [SHAPE[1], SHAPE[1], 1, 1])
    while len(net.nodes) < nodes:
        weights = net.node("Softmax", weights, axis=len(net.nodes) % 2)
    net.node("Conv", "x", weights)


def shared_by_stages(net: Net, nodes: int) -> None:
    """All its Transposes are one node, which each stage on the NPU reads."""
    x = "x"
    while len(net.nodes) < nodes:
        x = net.node("Add", x, net.node("Transpose", "x", perm=[0, 1, 3, 2]))
        x = net.node("Atan", net.conv(x))


# These strain the importer and the graph passes, which every device shares.
ODD_GRAPHS: list[Callable[[Net, int], None]] = [
    many_outputs,
    absent_weights,
    computed_limits,
    computed_weights,
    shared_by_stages,
]


def wide_classifier(weights: Callable[[Net, list[int]], str], classes: int) -> Net:
    """It has 3.2 million weights for each class."""
    net = Net(SHAPE_OF_IMAGE)
    x = net.node("Conv", "x", weights(net, [64, 3, 5, 5]), pads=[2] * 4)
    x = net.node("Flatten", net.node("Relu", x))
    x = net.node("Gemm", x, weights(net, [classes, 64 * 224 * 224]), transB=1)
    net.node("Softmax", x)
    return net


def resized(source: Path, axis: int, size: int) -> onnx.ModelProto:
    model = onnx.load(source, load_external_data=False)
    for port in [*model.graph.input, *model.graph.output]:
        port.type.tensor_type.shape.dim[axis].dim_value = size
    return model


def bert(source: Path, tokens: int) -> onnx.ModelProto:
    """The exporter has folded the length into shapes, positions and the mask's indices."""
    model = resized(source, 1, tokens)
    for tensor in model.graph.initializer:
        if tensor.data_type not in (TensorProto.INT64, TensorProto.BOOL):
            continue
        values = numpy_helper.to_array(tensor)
        if values.ndim == 1:
            values = np.where(values == BERT_TOKENS, tokens, values)
        elif BERT_TOKENS in values.shape:
            # Along the tokens, each of these is constant or counts.
            axis = values.shape.index(BERT_TOKENS)
            first, second = (values.take([i], axis).astype(np.int64) for i in (0, 1))
            rows = [first + i * (second - first) for i in range(tokens)]
            values = np.concatenate(rows, axis).astype(values.dtype)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    return model
