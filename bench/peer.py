"""ONNX Runtime and OpenVINO, as the benchmarks run them."""

import logging
import statistics
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]


def open_peer(model: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise SystemExit(f"ONNX Runtime cannot load {model}: {error}") from None


class OpenVino:
    """It runs as an ONNX Runtime session does."""

    def __init__(self, model: Path, threads: int) -> None:
        import openvino

        # By default it would compute floats in bfloat16 where it can.
        settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
        self._request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()

    def run(self, _outputs: None, inputs: Inputs) -> Any:
        return self._request.infer(inputs, share_inputs=True, share_outputs=True)


def quantize(model: Path, inputs: Inputs, result: Path) -> None:
    """ONNX Runtime's own file: dynamic for a model that takes tokens, and else static QDQ."""
    from onnxruntime import quantization

    logging.disable(logging.WARNING)
    if any(value.dtype.kind == "i" for value in inputs.values()):
        quantization.quantize_dynamic(model, result, per_channel=True)
        return
    feeds = iter([inputs])
    samples = SimpleNamespace(get_next=lambda: next(feeds, None))
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(model, result, samples, per_channel=True, activation_type=unsigned)


def seeded_inputs(session: Any) -> Inputs:
    random = np.random.default_rng(1)
    inputs = {}
    for port in session.get_inputs():
        element = port.type.removeprefix("tensor(").removesuffix(")")
        shape = [size if isinstance(size, int) else 1 for size in port.shape]
        values = random.normal(size=shape) if "float" in element else random.integers(0, 2, shape)
        inputs[port.name] = values.astype("float32" if element == "float" else element)
    return inputs


def inputs_for(model: Path) -> Inputs:
    given = {file.stem: np.load(file) for file in model.with_suffix(".inputs").glob("*.npy")}
    return given or seeded_inputs(open_peer(model, 1))


def median_seconds(session: Any, inputs: Inputs, repeat: int) -> float:
    """Of one inference, after one to warm up."""
    seconds = []
    for _ in range(1 + repeat):
        start = time.perf_counter()
        session.run(None, inputs)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])
