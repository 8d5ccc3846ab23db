"""Sessions and programs: a model compiled for a device, and run on NumPy arrays."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self, TypeAlias, Unpack, cast

from numpy.typing import ArrayLike, NDArray

from systola import _native, _pytorch
from systola._arrays import Feed, Samples, array_of, feed_tensors
from systola._config import PathLike
from systola._errors import InputError
from systola._figures import Figures, figures_of
from systola._hub import located
from systola._options import (
    CompileOptions,
    RunOptions,
    check_keywords,
    names,
    native_options,
    set_calibration,
    target_device,
    text,
    warning_about,
)


class _Message(Protocol):
    """An `onnx.ModelProto`, without importing onnx."""

    def SerializeToString(self) -> bytes: ...


class _Module(Protocol):
    """A `torch.nn.Module`, without importing torch."""

    def named_modules(self) -> Any: ...


Model: TypeAlias = "PathLike | bytes | bytearray | memoryview | _Message | Program"
# The arguments of a module's `forward`.
Examples: TypeAlias = ArrayLike | Sequence[object] | Mapping[str, object]

_ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True, kw_only=True)
class Port:
    """An input or an output as the model declares it. What it leaves open is None.

    A dimension is a size, a name or None, and `dtype` is NumPy's name for the elements.
    """

    __module__ = "systola"

    name: str
    shape: list[int | str | None] | None
    dtype: str | None

    @property
    def type(self) -> str | None:
        """As ONNX Runtime writes it: "tensor(float)"."""
        return self.dtype and f"tensor({_ONNX_TYPE_NAMES.get(self.dtype, self.dtype)})"


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """The outputs of one inference, and its figures."""

    __module__ = "systola"

    outputs: list[NDArray[Any]]
    figures: Figures

    def _repr_html_(self) -> str:
        return self.figures._repr_html_()


def _ports(declared: "Sequence[_native.Port]") -> list[Port]:
    return [Port(name=name, shape=shape, dtype=dtype) for name, shape, dtype in declared]


def load_model(model: Model) -> _native.Model:
    if isinstance(model, Program):
        return model._model
    if isinstance(model, str | os.PathLike):
        return _native.Model.load(text(located(model), "model"))
    if isinstance(model, bytes | bytearray | memoryview):
        return _native.Model.parse(bytes(model), "model")
    if hasattr(model, "SerializeToString"):
        return _native.Model.parse(model.SerializeToString(), "model")
    if _pytorch.is_module(model):
        raise TypeError("only timing(), Session() and compile() take a module; export it to ONNX")
    raise TypeError(
        f"model must be a path, bytes, an onnx.ModelProto or a Program, not {type(model).__name__}"
    )


def _exported(model: "Model | _Module", inputs: Examples | None) -> tuple[Model, Feed | None]:
    """A module's examples are spent on its export. They are often zeros, and must not calibrate."""
    if _pytorch.is_module(model):
        return _pytorch.export(model, inputs), None
    return cast(Model, model), cast(Feed | None, inputs)


def _update_options(
    inputs: Sequence[Port], is_decoder: bool, calibrate: PathLike | Samples | None
) -> _native.Options:
    options = _native.Options()
    if calibrate is not None:
        set_calibration(options, calibrate, [port.name for port in inputs], is_decoder)
    return options


def with_figures(trace: PathLike | None, report: PathLike | None) -> _native.Wanted:
    wanted = _native.Wanted()
    wanted.figures = True
    if trace is not None:
        wanted.trace = text(trace, "trace")
    if report is not None:
        wanted.report = text(report, "report")
    return wanted


class Session:
    """A model or a program, ready to run on one device. Any thread may use it.

    `inputs` are the example arguments of a `torch.nn.Module`. `device` is as `--on`, and the other
    keywords are the command line's options.
    """

    __module__ = "systola"

    def __init__(
        self,
        model: "Model | _Module",
        inputs: Examples | None = None,
        *,
        device: str | None = None,
        timing_only: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        check_keywords("Session", options, RunOptions, ["inputs", "device", "timing_only"])
        model, inputs = _exported(model, inputs)
        if inputs is not None:
            raise TypeError("inputs are the examples for a torch.nn.Module; run() takes a model's")
        loaded = load_model(model)
        native = native_options(loaded, device=device, timing_only=timing_only, **options)
        self._timing_only = timing_only
        self._warnings = native.warnings
        # Other shapes and tensors need the model again. A file can be read again, which spares a
        # copy of its weights, but one with open sizes may well be needed after it has gone.
        is_settled = all(
            shape is not None and all(isinstance(size, int) for size in shape)
            for _, shape, _ in loaded.inputs
        )
        self._model = None if is_settled and isinstance(model, str | os.PathLike) else loaded
        with warning_about(self._warnings):
            self._session = _native.Session(loaded, native)

    def get_inputs(self) -> list[Port]:
        return _ports(self._session.inputs)

    def get_outputs(self) -> list[Port]:
        return _ports(self._session.outputs)

    def run(self, output_names: Sequence[str] | None, input_feed: Feed) -> list[NDArray[Any]]:
        """Makes one inference, and gives the named tensors or, for None, all the outputs."""
        if self._timing_only:
            raise InputError("a timing-only session computes no outputs; profile() has its figures")
        outputs, _ = self._infer(output_names, input_feed, _native.Wanted())
        return outputs

    def profile(
        self,
        output_names: Sequence[str] | None = None,
        input_feed: Feed | None = None,
        *,
        trace: PathLike | None = None,
        report: PathLike | None = None,
    ) -> Result:
        """As `run`, with that inference's figures. `trace` and `report` are files to write."""
        outputs, figures = self._infer(output_names, input_feed, with_figures(trace, report))
        return Result(outputs=outputs, figures=figures_of(figures))

    def reset(self) -> None:
        """Begins a new stream: the state is zeros again."""
        self._session.reset()

    def update(self, weights: Model, *, calibrate: PathLike | Samples | None = None) -> None:
        """Takes the weights of a model with the same graph, and keeps the schedule.

        Without `calibrate`, the scales come from the session's own samples, if it has any.
        """
        loaded = load_model(weights)
        native = _update_options(self.get_inputs(), False, calibrate)
        with warning_about(self._warnings), warning_about(native.warnings):
            self._session.update(loaded, native)
        self._model = loaded

    def _infer(
        self, output_names: Sequence[str] | None, feed: Feed | None, wanted: _native.Wanted
    ) -> tuple[list[NDArray[Any]], str]:
        fetch = [] if output_names is None else names(output_names, "output_names")
        with warning_about(self._warnings):
            tensors, figures = self._session.run(feed_tensors(feed), fetch, wanted)
        return [array_of(tensor) for tensor in tensors], figures

    def __reduce__(self) -> str:
        raise TypeError("a Session cannot be pickled or copied; systola.compile() gives a Program")


class Program:
    """A compiled model, as `systola compile` writes it. It never changes, and it pickles.

    One for the CPU holds machine code, so load only what you trust.
    """

    __module__ = "systola"

    def __init__(self, data: bytes) -> None:
        self._read(bytes(memoryview(data)), "program")

    def _read(self, data: bytes, name: str) -> None:
        self._data = data
        self._model = _native.Model.parse(data, name)
        if self._model.target is None:
            raise InputError(f"{name}: it is a model, and systola.compile() makes a program of it")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        name = text(path, "path")
        program = cls.__new__(cls)
        program._read(_native.read_file(name), name)
        return program

    def save(self, path: PathLike) -> None:
        """Writes the file whole or not at all."""
        _native.write_file(text(path, "path"), self._data)

    @property
    def target(self) -> str:
        """One of "npu", "cpu" and "gpu"."""
        return str(self._model.target).lower()

    def get_inputs(self) -> list[Port]:
        return _ports(self._model.inputs)

    def get_outputs(self) -> list[Port]:
        return _ports(self._model.outputs)

    def run(self, output_names: Sequence[str] | None, input_feed: Feed) -> list[NDArray[Any]]:
        """As `Session(program).run`, on the target's default device."""
        return self._session.run(output_names, input_feed)

    @cached_property
    def _session(self) -> Session:
        return Session(self)

    def __bytes__(self) -> bytes:
        return self._data

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self._data,)

    def __eq__(self, other: object) -> bool:
        return self._data == other._data if isinstance(other, Program) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._data)

    def __repr__(self) -> str:
        return f"<systola.Program for the {self._model.target}, {len(self._data):,} bytes>"


def compile(
    model: "Model | _Module",
    inputs: Examples | None = None,
    *,
    target: str = "npu",
    timing_only: bool = False,
    context: int | None = None,
    **options: Unpack[CompileOptions],
) -> Program:
    """As `systola compile`. `inputs` settle open sizes, and calibrate if nothing else does.

    For a `torch.nn.Module` they are its example arguments, which never calibrate.
    """
    own = ["target", "inputs", "timing_only", "context"]
    check_keywords("compile", options, CompileOptions, own)
    device = target_device(target, ["npu", "cpu", "gpu"])
    is_module = _pytorch.is_module(model)
    model, feed = _exported(model, inputs)
    loaded = load_model(model)
    is_decoder = context is not None
    native = native_options(
        loaded, is_decoder, device=device, timing_only=timing_only, context=context, **options
    )
    with warning_about(native.warnings):
        try:
            return Program(_native.compile(loaded, native, feed_tensors(feed)))
        except InputError as error:
            if is_module and "--calibrate" in str(error):
                error.add_note("A module's example inputs do not calibrate: give calibrate=.")
            raise


def update(
    program: Model, weights: Model, *, calibrate: PathLike | Samples | None = None
) -> Program:
    """As `systola update`: the same program, with the weights of another model."""
    loaded = load_model(program)
    native = _update_options(_ports(loaded.inputs), loaded.is_decoder, calibrate)
    with warning_about(native.warnings):
        return Program(_native.update(loaded, load_model(weights), native))


def timing(
    model: "Model | _Module",
    inputs: Examples | None = None,
    *,
    device: str = "systemc",
    trace: PathLike | None = None,
    report: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Figures:
    """As `systola run --timing-only`: the NPU's figures. Only `calibrate` needs the weights."""
    check_keywords("timing", options, RunOptions, ["device", "inputs", "trace", "report"])
    model, feed = _exported(model, inputs)
    session = Session(model, device=device, timing_only=True, **options)
    return session.profile(None, feed, trace=trace, report=report).figures
