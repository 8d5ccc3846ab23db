#!/usr/bin/env python3
"""Writes a decoder of Llama's kind, in the operators that onnxruntime-genai uses.

Needs numpy and onnx. No cycle count depends on a weight, so the weights are left out: the file
names a data file that does not exist.
"""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import TensorProto, helper

POSITIONS = 8192


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    vocabulary: int


# Named after their weights. These are the sizes of SmolLM2-135M and TinyLlama.
SIZES = {
    "135m": Sizes(30, 576, 1536, 9, 3, 49152),
    "1b": Sizes(22, 2048, 5632, 32, 4, 32000),
}


class Decoder:
    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self.head = sizes.width // sizes.heads
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.weight_bytes = 0
        self.inputs = [
            helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "new"]),
            helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "all"]),
        ]
        scores: list[str | int] = ["batch", "new", sizes.vocabulary]
        self.outputs = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, scores)]

    def add(self, op: str, name: str, *inputs: str, **attributes: float) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name))
        self.nodes[-1].attribute.extend(helper.make_attribute(*a) for a in attributes.items())
        return name

    def weight(self, name: str, *shape: int) -> str:
        size = 4 * math.prod(shape)
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {
            "location": "decoder.data",
            "offset": self.weight_bytes,
            "length": size,
        }.items():
            tensor.external_data.add(key=key, value=str(value))
        self.weights.append(tensor)
        self.weight_bytes += size
        return name

    def dense(self, name: str, x: str, depth: int, columns: int) -> str:
        return self.add("MatMul", name, x, self.weight(f"{name}.weight", depth, columns))

    def norm(self, name: str, x: str) -> str:
        gains = self.weight(f"{name}.weight", self.sizes.width)
        return self.add("SimplifiedLayerNormalization", name, x, gains, axis=-1, epsilon=1e-5)

    def attention(self, name: str, x: str) -> str:
        sizes = self.sizes
        packed = self.dense(
            f"{name}.qkv", x, sizes.width, sizes.width + 2 * sizes.key_heads * self.head
        )
        for ports, age, length in ((self.inputs, "past", "old"), (self.outputs, "present", "all")):
            shape: list[str | int] = ["batch", sizes.key_heads, length, self.head]
            for part in ("key", "value"):
                port = f"{name}.{age}_{part}"
                ports.append(helper.make_tensor_value_info(port, TensorProto.FLOAT, shape))
        pasts = [port.name for port in self.inputs[-2:]]
        operands = [packed, "", "", *pasts, "last", "length", "cos", "sin"]
        heads = {"num_heads": sizes.heads, "kv_num_heads": sizes.key_heads}
        self.add("GroupQueryAttention", f"{name}.attention", *operands, do_rotary=1, **heads)
        self.nodes[-1].domain = "com.microsoft"
        self.nodes[-1].output.extend(port.name for port in self.outputs[-2:])
        return self.dense(f"{name}.out", f"{name}.attention", sizes.width, sizes.width)

    def layer(self, name: str, x: str) -> str:
        width, hidden = self.sizes.width, self.sizes.hidden
        x = self.add("Add", f"{name}.sum", x, self.attention(name, self.norm(f"{name}.norm", x)))
        normed = self.norm(f"{name}.second_norm", x)
        gate = self.dense(f"{name}.gate", normed, width, hidden)
        gate = self.add("Mul", f"{name}.silu", gate, self.add("Sigmoid", f"{name}.sigmoid", gate))
        y = self.add("Mul", f"{name}.gated", gate, self.dense(f"{name}.up", normed, width, hidden))
        return self.add("Add", name, x, self.dense(f"{name}.down", y, hidden, width))

    def model(self) -> onnx.ModelProto:
        sizes = self.sizes
        self.weights.append(helper.make_tensor("one", TensorProto.INT64, [1], [1]))
        counts = self.add("ReduceSum", "counts", "attention_mask", "one", keepdims=0)
        self.add("Cast", "last", self.add("Sub", "lasts", counts, "one"), to=TensorProto.INT32)
        columns = self.add("Shape", "columns", "attention_mask", start=1)
        self.add("Cast", "length", columns, to=TensorProto.INT32)
        for table in ("cos", "sin"):
            self.weight(table, POSITIONS, self.head // 2)
        embedding = self.weight("embedding", sizes.vocabulary, sizes.width)
        x = self.add("Gather", "embedded", embedding, "input_ids")
        for layer in range(sizes.layers):
            x = self.layer(f"layer{layer}", x)
        self.dense("logits", self.norm("norm", x), sizes.width, sizes.vocabulary)
        graph = helper.make_graph(self.nodes, "decoder", self.inputs, self.outputs, self.weights)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.write_bytes(Decoder(SIZES[arguments.size]).model().SerializeToString())
