"""The command line's options as keywords, checked and put in the library's form."""

import numbers
import operator
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, SupportsIndex, TypedDict

import numpy as np

from systola import _native
from systola._arrays import Samples, calibration_tensors
from systola._config import Config, PathLike, config_text, name_or_file, setting_texts
from systola._errors import InputError, SystolaWarning, suggestion


class HardwareOptions(TypedDict, total=False):
    config: Config | None
    settings: Mapping[str, Any] | None
    shapes: Mapping[str, Sequence[SupportsIndex]] | None
    dims: Mapping[str, SupportsIndex] | None


class ModelOptions(HardwareOptions, total=False):
    calibrate: PathLike | Samples | None
    precision: str | None
    max_error: float | None
    weights: str | None
    fetch: Sequence[str] | None
    state: Mapping[str, str] | None
    threads: SupportsIndex | None
    quantized: bool
    float16: bool
    random_weights: bool
    no_host: bool
    no_fusion: bool
    assume_sparse: bool
    triple: str | None
    cpu: str | None


class CompileOptions(ModelOptions, total=False):
    tiles: Mapping[str, Sequence[SupportsIndex]] | None
    tuning: PathLike | None
    gpu_arch: str | None
    emit: PathLike | None


class RunOptions(CompileOptions, total=False):
    technology: PathLike | None
    waves: PathLike | None


# Where the command line or ONNX Runtime has another word.
_OTHER_WORDS = {
    "on": "device",
    "providers": "device",
    "target": "device",
    "device": "target",
    "set": "settings",
}


def text(value: Any, name: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be text or a path, not {type(value).__name__}")
    result = os.fsdecode(value)
    if not result:
        raise InputError(f"{name} is given an empty value")
    if "\0" in result:
        raise InputError(f"{name} holds a null character")
    return result


def names(value: Any, name: str) -> list[str]:
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    items = list(value) if is_list else [None]
    if not all(isinstance(item, str) for item in items):
        raise TypeError(f"{name} must be a list of names, not {value!r:.80}")
    return [str(item) for item in items]


def count(value: Any, name: str, most: int = 2**31 - 1, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= operator.index(value) <= most:
        raise InputError(f"{name} must be from {least} to {most}, not {value}")
    return operator.index(value)


def _name_or_file(value: Any, name: str) -> str:
    text(value, name)
    return name_or_file(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def _sizes(value: Any, name: str) -> list[int]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise TypeError(f"{name} must be a list of sizes, not {value!r}")
    return [count(size, f"a size in {name}", least=0) for size in value]


def token_ids(value: Any, name: str) -> list[int]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise TypeError(f"{name} must be a list of token ids, not {value!r:.80}")
    return [count(token, f"an id in {name}", least=0) for token in value]


def token_rows(value: Any, name: str) -> list[list[int]]:
    """One row of ids is as good as a list of one."""
    rows = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not rows:
        raise InputError(f"{name} has no token ids")
    is_one = not any(isinstance(row, Iterable) for row in rows)
    return [token_ids(row, name) for row in ([rows] if is_one else rows)]


def _by_name(convert: Callable[[Any, str], object]) -> Callable[[Any, str], object]:
    def convert_all(value: Any, name: str) -> dict[str, object]:
        if not isinstance(value, Mapping):
            raise TypeError(f"{name} must be a dict, not {value!r}")
        return {str(key): convert(item, f"{name}[{key!r}]") for key, item in value.items()}

    return convert_all


_CONVERSIONS: dict[str, Callable[[Any, str], object]] = {
    "config": lambda value, _: config_text(value),
    "settings": lambda value, _: setting_texts(value),
    "shapes": _by_name(_sizes),
    "tiles": _by_name(_sizes),
    "dims": _by_name(lambda value, name: count(value, name, least=0)),
    "fetch": names,
    "state": _by_name(text),
    "threads": lambda value, name: count(value, name, _native.MOST_THREADS),
    **dict.fromkeys(["quantized", "float16", "timing_only", "random_weights"], flag),
    **dict.fromkeys(["no_host", "no_fusion", "assume_sparse"], flag),
    **dict.fromkeys(["device", "triple", "cpu", "gpu_arch", "precision", "weights"], text),
    "context": lambda value, name: count(value, name, _native.MOST_TOKENS),
    "max_error": number,
    "technology": _name_or_file,
    **dict.fromkeys(["tuning", "emit", "waves"], text),
}


def check_keywords(function: str, given: Iterable[str], kind: Any, own: Collection[str]) -> None:
    """`kind` is one of the dictionaries above, and `own` are the function's other keywords."""
    known = sorted({*kind.__optional_keys__, *own})
    for name in given:
        if name not in known:
            other = _OTHER_WORDS.get(name, "")
            hint = suggestion(other if other in known else name, known)
            raise TypeError(
                f"{function}() has no option '{name}'{hint or '; it has ' + ', '.join(known)}"
            )


def native_options(
    model: _native.Model, is_decoder: bool = False, /, **given: object
) -> _native.Options:
    """None leaves an option at its default."""
    options = _native.Options()
    for name, value in given.items():
        if value is None:
            continue
        if name != "calibrate":
            setattr(options, name, _CONVERSIONS[name](value, name))
            continue
        states: Any = given.get("state") or ()
        inputs = [port[0] for port in model.inputs if port[0] not in states]
        set_calibration(options, value, inputs, is_decoder)
    return options


def set_calibration(
    options: _native.Options, samples: Any, inputs: Sequence[str], is_decoder: bool
) -> None:
    if isinstance(samples, str | bytes | os.PathLike):
        options.calibrate = text(samples, "calibrate")
    elif is_decoder:
        options.calibration_tokens = token_rows(samples, "calibrate")
    else:
        options.calibrate_on(calibration_tensors(samples, inputs))


def target_device(target: str, targets: Sequence[str]) -> str:
    """A device that runs the programs of `--target`."""
    if target not in targets:
        raise InputError(f"there is no target {target!r}, only {', '.join(targets)}")
    return "systemc" if target == "npu" else target


@contextmanager
def warning_about(pending: _native.Warnings) -> Iterator[None]:
    """Issues the library's warnings after a call, when it holds no lock and may be unwound."""
    try:
        yield
    finally:
        for message in pending.take():
            warnings.warn(message, SystolaWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("systola.", "contextlib")
    ):
        frame, depth = frame.f_back, depth + 1
    return depth
