#!/usr/bin/env python3
"""Writes the networks of the guide and the ISA sweep beside this file.

Needs numpy and onnx. No cycle count depends on a weight, so the weights are left out of the files:
they name a data file that does not exist. `--random-weights` stands in for it where values are
wanted.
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

    def constant(self, name: str, *values: float, dtype: int = TensorProto.FLOAT) -> str:
        shape = [len(values)] if len(values) > 1 else []
        self.weights.append(helper.make_tensor(name, dtype, shape, values))
        return name

    def activate(self, name: str, op: str) -> None:
        limits = [self.constant(f"{name}.{v}", v) for v in (0, 6)] if op == "Clip" else []
        self.add(op, f"{name}.{op.lower()}", *limits)

    def conv(
        self, name: str, outputs: int, size: int, stride: int = 1, groups: int = 1, op: str = "Relu"
    ) -> None:
        taps = self.weight(f"{name}.weight", outputs, self.channels // groups, size, size)
        bias = self.weight(f"{name}.bias", outputs)
        self.add("Conv", name, taps, bias, strides=[stride] * 2, pads=[size // 2] * 4, group=groups)
        if op:
            self.activate(name, op)
        self.channels = outputs

    def separable(self, name: str, outputs: int, stride: int = 1) -> None:
        self.conv(f"{name}.depthwise", self.channels, 3, stride, groups=self.channels)
        self.conv(f"{name}.pointwise", outputs, 1)

    def dense(self, name: str, outputs: int) -> None:
        weights = self.weight(f"{name}.weight", self.channels, outputs)
        self.add("Gemm", name, weights, self.weight(f"{name}.bias", outputs))
        self.channels = outputs

    def linear(self, name: str, outputs: int) -> None:
        self.add("MatMul", name, self.weight(f"{name}.weight", self.channels, outputs))
        self.add("Add", f"{name}.biased", self.weight(f"{name}.bias", outputs))
        self.channels = outputs

    def reshape(self, name: str, *shape: int) -> None:
        self.add("Reshape", name, self.constant(f"{name}.shape", *shape, dtype=TensorProto.INT64))

    def add_and_normalize(self, name: str, residual: str) -> None:
        self.add("Add", f"{name}.sum", residual)
        gain, bias = (self.weight(f"{name}.{part}", self.channels) for part in ("gain", "bias"))
        self.add("LayerNormalization", name, gain, bias)

    def attention(self, name: str, tokens: int, heads: int) -> None:
        source, width = self.tip, self.channels
        for part, order in {"v": [0, 2, 1, 3], "k": [0, 2, 3, 1], "q": [0, 2, 1, 3]}.items():
            self.tip = source
            self.linear(f"{name}.{part}", width)
            self.reshape(f"{name}.{part}.split", 1, tokens, heads, width // heads)
            self.add("Transpose", f"{name}.{part}.heads", perm=order)
        self.add("MatMul", f"{name}.scores", f"{name}.k.heads")
        self.add("Mul", f"{name}.scaled", self.constant(f"{name}.scale", (heads / width) ** 0.5))
        self.add("Softmax", f"{name}.softmax")
        self.add("MatMul", f"{name}.mixed", f"{name}.v.heads")
        self.add("Transpose", f"{name}.tokens", perm=[0, 2, 1, 3])
        self.reshape(f"{name}.joined", 1, tokens, width)
        self.linear(f"{name}.out", width)
        self.add_and_normalize(f"{name}.norm", source)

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


def scene() -> Network:
    """Residual blocks, each with another activation and a gate on its channels."""
    net = Network("scene", [1, 3, 64, 64])
    net.conv("stem", 32, 3, stride=2)
    for op in ("Relu", "Clip", "LeakyRelu", "HardSwish"):
        name, residual = op.lower(), net.tip
        net.conv(f"{name}.expand", 64, 1, op=op)
        net.conv(f"{name}.depthwise", 64, 3, groups=64, op=op)
        net.conv(f"{name}.project", 32, 1, op="")
        net.add("Add", f"{name}.sum", residual)
        net.activate(name, op)
        gated = net.tip
        net.conv(f"{name}.gate", 32, 1, op="Sigmoid")
        net.add("Mul", f"{name}.gated", gated)
    net.classify(10)
    return net


def speech() -> Network:
    """A transformer on 96 frames of a sound's spectrum: attention, softmax and norms."""
    tokens, width = 96, 128
    net = Network("speech", [1, tokens, 40])
    net.channels = 40
    net.linear("embed", width)
    for layer in range(2):
        net.attention(f"layer{layer}.attention", tokens, heads=4)
        residual = net.tip
        net.linear(f"layer{layer}.up", 2 * width)
        net.activate(f"layer{layer}", "Relu")
        net.linear(f"layer{layer}.down", width)
        net.add_and_normalize(f"layer{layer}.norm", residual)
    net.add("ReduceMean", "pool", axes=[1], keepdims=0)
    net.dense("scores", 12)
    return net


if __name__ == "__main__":
    for build in (person, gesture, anomaly, scene, speech):
        build().save()
