#!/usr/bin/env python3
"""Trains a small residual CNN on scikit-learn's digits, and writes the example's files.

Needs numpy, onnx and scikit-learn.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from sklearn.datasets import load_digits

Array = NDArray[np.float32]
Labels = NDArray[np.int64]

HELD_OUT_SAMPLES = 360
CALIBRATION_SAMPLES = 128
EPOCHS = 20
BATCH = 32
LEARNING_RATE = 3e-3
BRIGHTEST_PIXEL = np.float32(16)

# ONNX's order: outputs, inputs, and then any kernel.
WEIGHT_SHAPES = {
    "stem": (16, 1, 3, 3),
    "block_a": (16, 16, 3, 3),
    "block_b": (16, 16, 3, 3),
    "head": (32, 16, 3, 3),
    "dense": (10, 512),
}


class Value:
    """An array, and the loss's gradient with respect to it."""

    def __init__(self, data: Array) -> None:
        self.data = data
        self.gradient = np.zeros_like(data)


@dataclass
class Tape:
    """Computes layers on channels-last images, and remembers how to take gradients back."""

    parameters: dict[str, Value]
    steps: list[tuple[Value, Value, Callable[[Array], Array]]] = field(default_factory=list)

    def record(self, data: Array, *sources: tuple[Value, Callable[[Array], Array]]) -> Value:
        result = Value(data)
        self.steps += [(result, source, pull_back) for source, pull_back in sources]
        return result

    def backward(self) -> None:
        for result, source, pull_back in reversed(self.steps):
            source.gradient += pull_back(result.gradient).reshape(source.data.shape)

    def dense(self, x: Value, name: str) -> Value:
        weight, bias = self.parameters[f"{name}.weight"], self.parameters[f"{name}.bias"]
        matrix = weight.data.reshape(len(bias.data), -1)
        rows = x.data.reshape(-1, matrix.shape[1])
        return self.record(
            (rows @ matrix.T + bias.data).reshape(*x.data.shape[:-1], -1),
            (x, lambda g: g.reshape(len(rows), -1) @ matrix),
            (weight, lambda g: g.reshape(len(rows), -1).T @ rows),
            (bias, lambda g: g.reshape(len(rows), -1).sum(axis=0)),
        )

    def conv(self, x: Value, name: str) -> Value:
        count, height, width, channels = x.data.shape
        padded = np.pad(x.data, ((0, 0), (1, 1), (1, 1), (0, 0)))
        windows = sliding_window_view(padded, (3, 3), axis=(1, 2))

        def pull_back(gradient: Array) -> Array:
            taps = gradient.reshape(count, height, width, channels, 3, 3)
            total = np.zeros_like(padded)
            for i, j in np.ndindex(3, 3):
                total[:, i : i + height, j : j + width] += taps[..., i, j]
            return total[:, 1:-1, 1:-1]

        patches = self.record(windows.reshape(count, height, width, -1), (x, pull_back))
        return self.dense(patches, name)

    def relu(self, x: Value) -> Value:
        return self.record(np.maximum(x.data, 0), (x, lambda g: g * (x.data > 0)))

    def add(self, a: Value, b: Value) -> Value:
        return self.record(a.data + b.data, (a, lambda g: g), (b, lambda g: g))

    def max_pool(self, x: Value) -> Value:
        count, height, width, channels = x.data.shape
        windows = x.data.reshape(count, height // 2, 2, width // 2, 2, channels)
        largest = windows.max(axis=(2, 4), keepdims=True)
        return self.record(
            largest.squeeze(axis=(2, 4)),
            (x, lambda g: g.reshape(largest.shape) * (windows == largest)),
        )

    def flatten(self, x: Value) -> Value:
        """Channels first, as ONNX's Flatten finds them."""
        moved = x.data.transpose(0, 3, 1, 2)
        return self.record(
            moved.reshape(len(moved), -1),
            (x, lambda g: g.reshape(moved.shape).transpose(0, 2, 3, 1)),
        )


def forward(tape: Tape, images: Array) -> Value:
    stem = tape.relu(tape.conv(Value(np.divide(images[..., None], BRIGHTEST_PIXEL)), "stem"))
    block = tape.conv(tape.relu(tape.conv(stem, "block_a")), "block_b")
    pooled = tape.max_pool(tape.relu(tape.add(block, stem)))
    return tape.dense(tape.flatten(tape.relu(tape.conv(pooled, "head"))), "dense")


def train(images: Array, labels: Labels, random: np.random.Generator) -> dict[str, Value]:
    """Adam on the cross-entropy, with a rate that falls to zero."""
    parameters = {}
    for name, shape in WEIGHT_SHAPES.items():
        deviation = np.sqrt(2 / np.prod(shape[1:]))
        parameters[f"{name}.weight"] = Value(random.normal(0, deviation, shape).astype(np.float32))
        parameters[f"{name}.bias"] = Value(np.zeros(shape[0], np.float32))
    means = {name: np.zeros_like(value.data) for name, value in parameters.items()}
    squares = {name: np.zeros_like(value.data) for name, value in parameters.items()}
    batches = [
        batch
        for _ in range(EPOCHS)
        for batch in np.array_split(random.permutation(len(images)), len(images) // BATCH)
    ]
    for step, batch in enumerate(batches, start=1):
        tape = Tape(parameters)
        scores = forward(tape, images[batch])
        odds = np.exp(scores.data - scores.data.max(axis=1, keepdims=True))
        errors = odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels[batch]]
        scores.gradient += errors / len(batch)
        tape.backward()
        rate = LEARNING_RATE * (1 - step / len(batches))
        for name, value in parameters.items():
            means[name] += 0.1 * (value.gradient - means[name])
            squares[name] += 0.001 * (value.gradient**2 - squares[name])
            spread = np.sqrt(squares[name] / (1 - 0.999**step)) + 1e-8
            value.data -= rate * means[name] / (1 - 0.9**step) / spread
            value.gradient.fill(0)
    return parameters


def to_onnx(parameters: dict[str, Value]) -> onnx.ModelProto:
    nodes = []

    def node(op: str, name: str, *inputs: str, **attributes: int | list[int]) -> str:
        nodes.append(helper.make_node(op, inputs, [name], name))
        nodes[-1].attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        return name

    def conv(x: str, name: str) -> str:
        return node("Conv", name, x, f"{name}.weight", f"{name}.bias", pads=[1, 1, 1, 1])

    def relu(x: str) -> str:
        return node("Relu", f"{x}_relu", x)

    stem = relu(conv("image", "stem"))
    x = relu(node("Add", "block_add", conv(relu(conv(stem, "block_a")), "block_b"), stem))
    x = node("MaxPool", "pool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = node("Flatten", "flatten", relu(conv(x, "head")))
    node("Gemm", "scores", x, "dense.weight", "dense.bias", transB=1)

    arrays = {name: value.data for name, value in parameters.items()}
    # The file's model takes pixels as the data set has them.
    arrays["stem.weight"] = np.divide(arrays["stem.weight"], BRIGHTEST_PIXEL)
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 1, 8, 8])],
        [helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["batch", 10])],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    folder = parser.parse_args().folder

    digits = load_digits()
    images, labels = digits.images.astype(np.float32), digits.target
    random = np.random.default_rng(1)
    held_out, training = np.split(random.permutation(len(images)), [HELD_OUT_SAMPLES])
    parameters = train(images[training], labels[training], random)
    predictions = forward(Tape(parameters), images[held_out]).data.argmax(axis=1)
    accuracy = np.mean(predictions == labels[held_out])
    print(f"accuracy on {len(held_out)} held-out digits: {accuracy:.1%}")
    if accuracy < 0.97:
        raise SystemExit("that is under 97%, so nothing is written")

    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(to_onnx(parameters), folder / "model.onnx")
    # Each sample is a batch of one, along an extra first axis.
    samples = images.astype(np.uint8).reshape(-1, 1, 1, 8, 8)
    np.save(folder / "calibration.npy", samples[training[:CALIBRATION_SAMPLES]])
    np.save(folder / "samples.npy", samples[held_out])
    np.savetxt(folder / "labels.txt", labels[held_out], fmt="%d")
    np.savetxt(folder / "float_predictions.txt", predictions, fmt="%d")


if __name__ == "__main__":
    main()
