"""ONNX Runtime, as the benchmarks run it."""

import statistics
import time
from pathlib import Path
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
