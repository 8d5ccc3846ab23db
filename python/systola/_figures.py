"""The figures of one inference, under the names that `--json` gives them."""

import json
from dataclasses import dataclass, field, fields
from typing import Any

from systola import _native, _notebook


class _Brief:
    """Shows only the figures that the device gave, and that fit on a line."""

    def __repr__(self) -> str:
        record: Any = self
        values = ((key.name, getattr(self, key.name)) for key in fields(record) if key.repr)
        shown = ", ".join(f"{name}={value!r}" for name, value in values if value is not None)
        return f"{type(self).__name__}({shown})"


@dataclass(frozen=True, kw_only=True, repr=False)
class Layer(_Brief):
    """A layer on the NPU, or a kernel on the CPU or the GPU. What a device lacks is None."""

    __module__ = "systola"

    name: str
    kind: str
    macs: int
    cycles: int | None = None
    utilization: float | None = None
    instructions: int | None = None
    dram_read_bytes: int | None = None
    dram_write_bytes: int | None = None
    energy_mj: float | None = None
    seconds: float | None = None
    executed_macs: int | None = None
    bytes: int | None = None
    nodes: list[str] | None = field(default=None, repr=False)
    engines: dict[str, dict[str, Any]] | None = field(default=None, repr=False)
    energy_breakdown_mj: dict[str, float] | None = field(default=None, repr=False)
    counts: dict[str, int] | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class Figures(_Brief):
    """One inference. What its device does not give is None, or an empty list."""

    __module__ = "systola"

    device: str
    config: str | None = None
    dataflow: str | None = field(default=None, repr=False)
    macs: int
    cycles: int | None = None
    latency_ms: float | None = None
    utilization: float | None = None
    energy_mj: float | None = None
    area_mm2: float | None = None
    technology: str | None = None
    overclocked: bool | None = None
    instructions: int | None = None
    dram_read_bytes: int | None = None
    dram_write_bytes: int | None = None
    memory_bytes: int | None = None
    host_ops: list[str] = field(default_factory=list)
    host_cycles: int | None = None
    host_macs: int | None = None
    host_share: float | None = None
    precision: str | None = None
    calibration_error: float | None = None
    int8_error: float | None = None
    max_error: float | None = None
    int4_weights: int | None = None
    int4_weight_error: float | None = None
    int4_output_error: float | None = None
    widened: list[dict[str, Any]] = field(default_factory=list, repr=False)
    timing_only: bool
    compile_seconds: float
    run_seconds: float
    processor: str | None = None
    threads: int | None = None
    quantized: bool | None = None
    float16: bool | None = None
    gpu_seconds: float | None = None
    host_ops_seconds: float | None = None
    upload_seconds: float | None = None
    download_seconds: float | None = None
    added_instructions: dict[str, int] | None = None
    layers: list[Layer] = field(default_factory=list, repr=False)
    engines: dict[str, dict[str, Any]] | None = field(default=None, repr=False)
    energy_breakdown_mj: dict[str, float] | None = field(default=None, repr=False)
    area_breakdown_mm2: dict[str, float] | None = field(default=None, repr=False)
    cores: list[dict[str, Any]] = field(default_factory=list, repr=False)
    dram: dict[str, Any] | None = field(default=None, repr=False)
    dense_layers: list[str] | None = field(default=None, repr=False)
    host_stages: list[dict[str, Any]] = field(default_factory=list, repr=False)
    transfers: dict[str, int] | None = field(default=None, repr=False)
    counts: dict[str, int] | None = field(default=None, repr=False)

    def _repr_html_(self) -> str:
        return _notebook.figures_html(self)


def figures_of(text: str) -> Figures:
    """From the JSON of a run."""
    return figures_from(json.loads(text))


def figures_from(keys: dict[str, Any]) -> Figures:
    del keys["version"]
    keys.pop("samples", None)
    keys["layers"] = [Layer(**_with_counts(layer)) for layer in keys.get("layers", [])]
    return Figures(**_with_counts(keys))


def _with_counts(keys: dict[str, Any]) -> dict[str, Any]:
    """Gathers the PTX simulator's counts, which would be empty columns on every other device."""
    counts = {key: keys.pop(key) for key in _native.PTX_COUNTS if key in keys}
    return {**keys, "counts": counts or None}
