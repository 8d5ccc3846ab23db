"""The commands that search for schedules and for instructions."""

import json
import math
import os
from collections.abc import Sequence
from typing import Any, Unpack

from systola import _native
from systola._config import PathLike
from systola._errors import InputError
from systola._hub import located
from systola._options import (
    HardwareOptions,
    ModelOptions,
    check_keywords,
    count,
    native_options,
    target_device,
    text,
    warning_about,
)


def tune(
    model: PathLike,
    file: PathLike,
    *,
    target: str = "npu",
    budget: float | None = None,
    trials: int | None = None,
    seed: int = 1,
    timing_only: bool = False,
    **options: Unpack[ModelOptions],
) -> dict[str, Any]:
    """As `systola tune MODEL -o FILE`, and gives its JSON. `budget` is in seconds."""
    own = ["target", "budget", "trials", "seed", "timing_only"]
    check_keywords("tune", options, ModelOptions, own)
    if budget is not None and not 0 < budget < math.inf:
        raise InputError(f"budget must be a number of seconds above 0, not {budget}")
    if trials is not None:
        trials = count(trials, "trials", 1_000_000)
    device = target_device(target, ["npu", "cpu"])
    loaded = _native.Model.load(text(located(model), "model"))
    native = native_options(loaded, device=device, timing_only=timing_only, **options)
    with warning_about(native.warnings):
        found = _native.tune(loaded, text(file, "file"), native, budget, trials, int(seed) % 2**64)
    return dict(json.loads(found))


def suggest(
    models: PathLike | Sequence[PathLike],
    *,
    technology: PathLike | None = None,
    top: int = 5,
    jobs: int | None = None,
    **options: Unpack[HardwareOptions],
) -> dict[str, Any]:
    """As `systola suggest MODEL...`, and gives its JSON."""
    check_keywords("suggest", options, HardwareOptions, ["technology", "top", "jobs"])
    listed = [models] if isinstance(models, str | os.PathLike) else models
    paths = [text(located(model), "a model") for model in listed]
    if not paths:
        raise InputError("suggest needs a model")
    if jobs is not None:
        jobs = count(jobs, "jobs", 1024)
    first = _native.Model.load(paths[0])
    native = native_options(first, technology=technology, **options)
    with warning_about(native.warnings):
        found = _native.suggest(first, paths, native, count(top, "top", 50), jobs)
    return dict(json.loads(found))
