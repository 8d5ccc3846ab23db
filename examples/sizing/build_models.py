#!/usr/bin/env python3
"""Writes the tutorial's three networks beside this file. Needs numpy and onnx.

No cycle count depends on a weight, so the weights are left out of the files: they name a data file
that does not exist. `--random-weights` stands in for it where values are wanted.
"""

import math
from pathlib import Path

import onnx
from onnx import TensorProto, helper


class Network:
    """A chain of layers, from one input."""

    def __init__(self, name: str, input_shape: list[int]) -> None:
        self.name = name
        self.input = helper.make_tensor_value_info("input", TensorProto.FLOAT, input_shape)
        self.tip = "input"
        self.channels = input_shape[1]
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.weight_bytes = 0

    def add(self, op: str, name: str, *operands: str, **attributes: int | list[int]) -> None:
        self.nodes.append(helper.make_node(op, [self.tip, *operands], [name], name))
        self.nodes[-1].attribute.extend(helper.make_attribute(*a) for a in attributes.items())
        self.tip = name

    def weight(self, name: str, *shape: int) -> str:
        size = 4 * math.prod(shape)
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": f"{self.name}.data", "offset": self.weight_bytes, "length": size}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.weights.append(tensor)
        self.weight_bytes += size
        return name

    def conv(self, name: str, outputs: int, size: int, stride: int = 1, groups: int = 1) -> None:
        taps = self.weight(f"{name}.weight", outputs, self.channels // groups, size, size)
        bias = self.weight(f"{name}.bias", outputs)
        self.add("Conv", name, taps, bias, strides=[stride] * 2, pads=[size // 2] * 4, group=groups)
        self.add("Relu", f"{name}.relu")
        self.channels = outputs

    def separable(self, name: str, outputs: int, stride: int = 1) -> None:
        self.conv(f"{name}.depthwise", self.channels, 3, stride, groups=self.channels)
        self.conv(f"{name}.pointwise", outputs, 1)

    def dense(self, name: str, outputs: int) -> None:
        weights = self.weight(f"{name}.weight", self.channels, outputs)
        self.add("Gemm", name, weights, self.weight(f"{name}.bias", outputs))
        self.channels = outputs

    def classify(self, classes: int) -> None:
        self.add("GlobalAveragePool", "pool")
        self.add("Flatten", "flatten")
        self.dense("scores", classes)

    def save(self) -> None:
        output = helper.make_tensor_value_info(self.tip, TensorProto.FLOAT, [1, self.channels])
        graph = helper.make_graph(self.nodes, self.name, [self.input], [output], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        Path(__file__).with_name(f"{self.name}.onnx").write_bytes(model.SerializeToString())


def person() -> Network:
    """MobileNet at a quarter of its width, on a small camera's picture: mostly depthwise."""
    net = Network("person", [1, 3, 96, 96])
    net.conv("stem", 8, 3, stride=2)
    for block, width in enumerate([16, 32, 32, 64, 64, *[128] * 6, 256, 256]):
        net.separable(f"block{block}", width, stride=2 if block in (1, 3, 5, 11) else 1)
    net.classify(2)
    return net


def gesture() -> Network:
    """Plain convolutions: mostly arithmetic."""
    net = Network("gesture", [1, 3, 64, 64])
    for stage, width in enumerate([32, 64, 96]):
        net.conv(f"stage{stage}.down", width, 3, stride=2)
        net.conv(f"stage{stage}.conv", width, 3)
    net.classify(12)
    return net


def anomaly() -> Network:
    """A dense autoencoder of a sound's spectrum: mostly weights."""
    net = Network("anomaly", [1, 640])
    for layer, width in enumerate([*[128] * 4, 8, *[128] * 4]):
        net.dense(f"dense{layer}", width)
        net.add("Relu", f"dense{layer}.relu")
    net.dense("spectrum", 640)
    return net


if __name__ == "__main__":
    for build in (person, gesture, anomaly):
        build().save()
