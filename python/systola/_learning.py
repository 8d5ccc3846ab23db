"""Fine-tuning on a device, and federated averaging."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, SupportsIndex, TypeAlias, Unpack

from numpy.typing import ArrayLike

from systola import _native, _notebook
from systola._arrays import Feed, feed_tensors, tensor_of
from systola._config import PathLike
from systola._errors import InputError
from systola._figures import Figures, figures_from
from systola._hub import located
from systola._options import (
    RunOptions,
    check_keywords,
    count,
    flag,
    names,
    native_options,
    number,
    text,
    warning_about,
)
from systola._session import Model, Program, load_model, with_figures

OnEpoch: TypeAlias = Callable[[int, float], object]


class TrainOptions(RunOptions, total=False):
    epochs: SupportsIndex
    trainable: str | Sequence[str] | None
    loss: str | None
    optimizer: str | None
    learning_rate: float | None
    constant_rate: bool
    batch_size: SupportsIndex | None
    clip: float | None
    seed: SupportsIndex


_CONVERSIONS: dict[str, Callable[[Any, str], object]] = {
    "trainable": lambda value, name: names([value] if isinstance(value, str) else value, name),
    "constant_rate": flag,
    "seed": lambda value, name: count(value, name, 2**64 - 1, least=0),
    **dict.fromkeys(["epochs", "batch_size"], count),
    **dict.fromkeys(["loss", "optimizer"], text),
    **dict.fromkeys(["learning_rate", "clip"], number),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Training:
    """What `train` gives. `model` is the trained one: its ONNX bytes, or the path of `output`."""

    __module__ = "systola"

    model: bytes | Path | None = field(repr=False)
    losses: list[float]
    initial_loss: float | None = None
    learning_rate: float | None = None
    loss: str
    optimizer: str
    batch_size: int
    steps: int
    trainable: dict[str, int] = field(repr=False)
    state_bytes: int
    figures: Figures = field(repr=False)

    def _repr_html_(self) -> str:
        return _notebook.training_html(self)


def _file_of(model: Model, file: Path) -> str:
    """The model's own file, or else this one with its bytes."""
    if isinstance(model, str | os.PathLike):
        return text(located(model), "model")
    if isinstance(model, Program):
        raise InputError("it is a compiled program, and this needs the ONNX model")
    load_model(model)
    is_bytes = isinstance(model, bytes | bytearray | memoryview)
    file.write_bytes(model if is_bytes else model.SerializeToString())  # type: ignore[union-attr, arg-type]
    return str(file)


def _written(output: PathLike | None, file: Path) -> bytes | Path:
    if output is not None:
        return file
    if file.with_name(file.name + ".data").exists():
        raise InputError("the model exceeds the 2 GiB of one ONNX file; give `output`")
    return file.read_bytes()


def train(
    model: Model,
    inputs: Feed | ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    output: PathLike | None = None,
    device: str | None = None,
    timing_only: bool = False,
    on_epoch: OnEpoch | None = None,
    trace: PathLike | None = None,
    report: PathLike | None = None,
    **options: Unpack[TrainOptions],
) -> Training:
    """As `systola train`. `inputs` and `labels` have the examples along their first axis.

    With `output`, a run that diverges or is interrupted leaves its last good weights there.
    """
    own = ["output", "device", "timing_only", "on_epoch", "trace", "report"]
    check_keywords("train", options, TrainOptions, own)
    if not timing_only and (inputs is None or labels is None):
        raise InputError("training needs inputs and labels; timing_only times a step without them")
    choices = _native.TrainOptions()
    others: dict[str, object] = dict(options)
    for name, convert in _CONVERSIONS.items():
        if (value := others.pop(name, None)) is not None:
            setattr(choices, name, convert(value, name))
    with tempfile.TemporaryDirectory(prefix="systola-") as folder:
        source = _file_of(model, Path(folder, "model.onnx"))
        loaded = load_model(source)
        native = native_options(loaded, device=device, timing_only=timing_only, **others)
        if inputs is not None and not isinstance(inputs, Mapping):
            if len(loaded.inputs) != 1:
                known = ", ".join(port[0] for port in loaded.inputs)
                raise InputError(f"expected a dict with the inputs {known}")
            inputs = {loaded.inputs[0][0]: inputs}
        file = Path(folder, "trained.onnx") if output is None else Path(text(output, "output"))
        with warning_about(native.warnings):
            keys = json.loads(
                _native.train(
                    source,
                    feed_tensors(inputs),
                    None if labels is None else tensor_of(labels, "the labels"),
                    None if timing_only and output is None else str(file),
                    choices,
                    native,
                    with_figures(trace, report),
                    on_epoch or (lambda epoch, loss: None),
                )
            )
        trained = None if timing_only else _written(output, file)
    own_keys = {name: keys.pop(name) for name in Training.__annotations__ if name in keys}
    return Training(model=trained, figures=figures_from(keys), **own_keys)


def average(
    models: Iterable[Model],
    counts: Iterable[float] | None = None,
    *,
    output: PathLike | None = None,
) -> bytes | Path:
    """As `systola average`. It gives the mean's ONNX bytes, or the path of `output`."""
    if isinstance(models, str | bytes | os.PathLike):
        raise TypeError("models must be a list of models")
    shares = [] if counts is None else [number(share, "a count") for share in counts]
    with tempfile.TemporaryDirectory(prefix="systola-") as folder:
        files = [_file_of(model, Path(folder, f"model {i}")) for i, model in enumerate(models)]
        file = Path(folder, "mean.onnx") if output is None else Path(text(output, "output"))
        _native.average(files, str(file), shares)
        return _written(output, file)
