"""Builds ResNet-50 (v1.5, as torchvision has it) as an ONNX file, with seeded weights."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

# The width and the number of bottlenecks.
STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))


class Builder:
    def __init__(self) -> None:
        self.random = np.random.default_rng(1)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, op: str, name: str, inputs: Sequence[str], **attributes: int | list[int]) -> str:
        node = helper.make_node(op, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return name

    def constant(self, name: str, values: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def parameters(self, name: str, shape: Sequence[int], gain: float) -> list[str]:
        deviation = gain / np.sqrt(np.prod(shape[1:]))
        return [
            self.constant(f"{name}.weight", self.random.normal(0, deviation, shape)),
            self.constant(f"{name}.bias", self.random.normal(0, 0.05, shape[0])),
        ]

    def conv(self, x: str, name: str, shape: Sequence[int], stride: int, gain: float) -> str:
        """`shape` is outputs, inputs and the kernel's size. Batch norm is taken as folded in."""
        size = shape[2]
        inputs = [x, *self.parameters(name, [*shape, size], gain)]
        return self.node("Conv", name, inputs, strides=[stride] * 2, pads=[size // 2] * 4)

    def relu(self, x: str) -> str:
        return self.node("Relu", f"{x}.relu", [x])

    def bottleneck(self, x: str, name: str, channels: int, width: int, stride: int) -> str:
        y = self.relu(self.conv(x, f"{name}.conv1", (width, channels, 1), 1, gain=1.4))
        y = self.relu(self.conv(y, f"{name}.conv2", (width, width, 3), stride, gain=1.4))
        # A small gain keeps the sum from growing block by block.
        y = self.conv(y, f"{name}.conv3", (4 * width, width, 1), 1, gain=0.4)
        if channels != 4 * width:
            x = self.conv(x, f"{name}.downsample", (4 * width, channels, 1), stride, gain=1)
        return self.relu(self.node("Add", f"{name}.add", [y, x]))


def write_resnet50(path: Path) -> None:
    net = Builder()
    channels = 64
    x = net.relu(net.conv("image", "conv1", (channels, 3, 7), 2, gain=1.4))
    x = net.node("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, (width, blocks) in enumerate(STAGES, start=1):
        for block in range(blocks):
            stride = 2 if block == 0 and stage > 1 else 1
            x = net.bottleneck(x, f"layer{stage}.{block}", channels, width, stride)
            channels = 4 * width
    x = net.node("Flatten", "flatten", [net.node("GlobalAveragePool", "avgpool", [x])])
    net.node("Gemm", "scores", [x, *net.parameters("fc", (1000, channels), gain=1)], transB=1)
    graph = helper.make_graph(
        net.nodes,
        "resnet50",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
        [helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, [1, 1000])],
        net.constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path)
