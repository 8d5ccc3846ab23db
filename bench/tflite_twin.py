"""Writes an int8 TFLite model with the layers of a convolutional ONNX model, and seeded weights.

It is good for timing only. The file's schema comes with `ethos-u-vela`.
"""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx

# Trained weights crowd around 0, and Vela compresses them.
WEIGHT_SPREAD = 32
SCALE = 0.05
SAME, VALID = 0, 1
INT32, INT8 = 2, 9
ACTIVATIONS = {"Relu": 1, "Clip": 3}


def schema(name: str) -> Any:
    return importlib.import_module(f"ethosu.vela.tflite.{name}")


class Twin:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = onnx.shape_inference.infer_shapes(model).graph
        self.shapes = {tensor.name: list(tensor.dims) for tensor in self.graph.initializer}
        for value in (*self.graph.input, *self.graph.value_info, *self.graph.output):
            self.shapes[value.name] = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        self.builder = flatbuffers.Builder()
        self.random = np.random.default_rng(1)
        self.buffers = [self.table("Buffer")]
        self.tensors: list[int] = []
        self.operators: list[int] = []
        self.codes: list[int] = []
        self.numbers: dict[str, int] = {}

    def table(self, kind: str, **fields: object) -> int:
        module = schema(kind)
        getattr(module, f"{kind}Start")(self.builder)
        for name, value in fields.items():
            getattr(module, f"{kind}Add{name}")(self.builder, value)
        return int(getattr(module, f"{kind}End")(self.builder))

    def array(self, values: object, dtype: type) -> int:
        return int(self.builder.CreateNumpyVector(np.asarray(values, dtype).ravel()))

    def tables(self, offsets: Sequence[int]) -> int:
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return int(self.builder.EndVector())

    def tensor(self, name: str, shape: Sequence[int], values: Any = None) -> int:
        is_bias = values is not None and values.dtype == np.int32
        if values is not None:
            self.buffers.append(
                self.table("Buffer", Data=self.array(values.view(np.uint8), np.uint8))
            )
        quantization = self.table(
            "QuantizationParameters",
            Scale=self.array([SCALE * SCALE if is_bias else SCALE], np.float32),
            ZeroPoint=self.array([0], np.int64),
        )
        self.tensors.append(
            self.table(
                "Tensor",
                Shape=self.array(shape, np.int32),
                Type=INT32 if is_bias else INT8,
                Buffer=0 if values is None else len(self.buffers) - 1,
                Name=self.builder.CreateString(name),
                Quantization=quantization,
            )
        )
        return len(self.tensors) - 1

    def activation(self, name: str) -> int:
        if name not in self.numbers:
            shape = self.shapes[name]
            self.numbers[name] = self.tensor(name, [shape[0], *shape[2:], shape[1]])
        return self.numbers[name]

    def constants(self, node: onnx.NodeProto, shape: Sequence[int], channels: int) -> list[int]:
        weights = self.random.normal(0, WEIGHT_SPREAD, shape).clip(-127, 127).round()
        return [
            self.tensor(f"{node.name} weights", shape, weights.astype(np.int8)),
            self.tensor(f"{node.name} bias", [channels], np.zeros(channels, np.int32)),
        ]

    def operator(
        self, code: str, inputs: list[int], output: str, kind: str, **options: int
    ) -> None:
        number = getattr(schema("BuiltinOperator").BuiltinOperator, code)
        self.codes.append(
            self.table("OperatorCode", DeprecatedBuiltinCode=number, BuiltinCode=number, Version=1)
        )
        self.operators.append(
            self.table(
                "Operator",
                OpcodeIndex=len(self.codes) - 1,
                Inputs=self.array(inputs, np.int32),
                Outputs=self.array([self.activation(output)], np.int32),
                BuiltinOptionsType=getattr(schema("BuiltinOptions").BuiltinOptions, kind),
                BuiltinOptions=self.table(kind, **options),
            )
        )

    def add(self, node: onnx.NodeProto, output: str, fused: int) -> None:
        given = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        x = self.activation(node.input[0])
        stride_h, stride_w = given.get("strides", (1, 1))
        last = {"FusedActivationFunction": fused}
        window = {"Padding": SAME, "StrideH": stride_h, "StrideW": stride_w, **last}
        if node.op_type == "Conv":
            channels, depth, height, width = self.shapes[node.input[1]]
            window |= {"DilationHFactor": 1, "DilationWFactor": 1}
            if given.get("group", 1) == 1:
                inputs = [x, *self.constants(node, [channels, height, width, depth], channels)]
                self.operator("CONV_2D", inputs, output, "Conv2DOptions", **window)
            else:
                inputs = [x, *self.constants(node, [1, height, width, channels], channels)]
                kind = "DepthwiseConv2DOptions"
                self.operator(
                    "DEPTHWISE_CONV_2D", inputs, output, kind, DepthMultiplier=1, **window
                )
        elif node.op_type == "Add":
            self.operator("ADD", [x, self.activation(node.input[1])], output, "AddOptions", **last)
        elif node.op_type == "MaxPool":
            window["FilterHeight"], window["FilterWidth"] = given["kernel_shape"]
            self.operator("MAX_POOL_2D", [x], output, "Pool2DOptions", **window)
        elif node.op_type in ("GlobalAveragePool", "ReduceMean"):
            window["FilterHeight"], window["FilterWidth"] = self.shapes[node.input[0]][2:]
            window["Padding"] = VALID
            self.operator("AVERAGE_POOL_2D", [x], output, "Pool2DOptions", **window)
        elif node.op_type in ("Flatten", "Reshape"):
            self.numbers[output] = x
        elif node.op_type == "Gemm":
            shape = [self.shapes[output][1], self.shapes[node.input[0]][1]]
            inputs = [x, *self.constants(node, shape, shape[0])]
            self.operator("FULLY_CONNECTED", inputs, output, "FullyConnectedOptions", **last)
        else:
            raise SystemExit(f"node '{node.name}': no twin is written of a {node.op_type}")

    def write(self, path: Path) -> None:
        followers = {node.input[0]: node for node in self.graph.node if node.op_type in ACTIVATIONS}
        for node in self.graph.node:
            if node.op_type in ACTIVATIONS:
                continue
            follower = followers.get(node.output[0])
            self.add(
                node, (follower or node).output[0], ACTIVATIONS[follower.op_type] if follower else 0
            )
        subgraph = self.table(
            "SubGraph",
            Inputs=self.array([self.activation(self.graph.input[0].name)], np.int32),
            Outputs=self.array([self.activation(self.graph.output[0].name)], np.int32),
            Tensors=self.tables(self.tensors),
            Operators=self.tables(self.operators),
            Name=self.builder.CreateString("main"),
        )
        model = self.table(
            "Model",
            Version=3,
            OperatorCodes=self.tables(self.codes),
            Subgraphs=self.tables([subgraph]),
            Buffers=self.tables(self.buffers),
        )
        self.builder.Finish(model, b"TFL3")
        path.write_bytes(self.builder.Output())


def write_twin(model: Path, twin: Path) -> None:
    Twin(onnx.load(model, load_external_data=False)).write(twin)
