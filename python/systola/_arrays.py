"""Converts between users' arrays and the library's tensors, always by copying."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from systola import _native
from systola._errors import InputError
from systola._pytorch import for_numpy

Feed: TypeAlias = Mapping[str, ArrayLike]
Samples: TypeAlias = ArrayLike | Feed | Iterable[ArrayLike | Feed]
Tensors: TypeAlias = dict[str, _native.Tensor]


def tensor_of(value: object, place: str) -> _native.Tensor:
    """Keeps every value. The library converts to an input's type, and says if it rounds."""
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InputError(f"{place}: it has masked values; fill them first")
    try:
        array = np.asarray(for_numpy(value))
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    dtype = array.dtype.newbyteorder("=")
    if dtype.name not in _native.ELEMENT_TYPES:
        # Such as bfloat16, whose values float32 holds exactly.
        if not np.can_cast(dtype, np.float32, "safe"):
            kind = dtype.name if hasattr(value, "dtype") else type(value).__name__
            raise InputError(f"{place}: expected an array of real numbers, not this {kind}")
        dtype = np.dtype(np.float32)
    array = np.asarray(array, dtype, order="C")
    return _native.Tensor(dtype.name, array.shape, array)


def array_of(tensor: _native.Tensor) -> NDArray[Any]:
    array = np.empty(tensor.shape, tensor.dtype)
    tensor.copy_to(array)
    return array


def feed_tensors(feed: Feed | None, place: str = "") -> Tensors:
    if feed is None:
        return {}
    if not isinstance(feed, Mapping):
        raise TypeError(f"inputs are a dict of arrays by name, not {type(feed).__name__}")
    return {str(name): tensor_of(value, f"{place}input '{name}'") for name, value in feed.items()}


def calibration_tensors(samples: Samples, input_names: Sequence[str]) -> list[Tensors]:
    """A feed for each batch. The library takes apart any that stacks several samples."""
    is_whole = isinstance(samples, Mapping) or hasattr(samples, "__array__")
    batches = samples if isinstance(samples, Iterable) and not is_whole else [samples]
    feeds = []
    for index, batch in enumerate(batches):
        place = f"calibration[{index}]: "
        if isinstance(batch, Mapping):
            feeds.append(feed_tensors(batch, place))
        elif len(input_names) == 1:
            feeds.append({input_names[0]: tensor_of(batch, f"{place}input '{input_names[0]}'")})
        else:
            raise InputError(f"{place}expected a dict with the inputs {', '.join(input_names)}")
    if not feeds:
        raise InputError("calibrate has no samples; an iterator can be used only once")
    return feeds
