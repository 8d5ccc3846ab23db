"""ONNX's standard backend interface. It needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from systola import _native
from systola._errors import InputError
from systola._session import Session

__all__ = ["Backend", "prepare", "run_model", "run_node", "supports_device"]

_ONNX_DEVICES = {"CPU": "cpu", "CPU:0": "cpu", "CUDA": "gpu", "CUDA:0": "gpu"}


def _feed(inputs: Any, names: Sequence[str]) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise InputError(f"expected {len(names)} inputs ({', '.join(names)}), not {len(values)}")
    return dict(zip(names, values, strict=True))


class _Prepared(base.BackendRep):
    def __init__(self, session: Session, outputs: Sequence[onnx.ValueInfoProto]) -> None:
        self._session = session
        # A session gives bfloat16 and narrower types in a wider one.
        self._types = {
            port.name: onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            for port in outputs
            if port.type.tensor_type.elem_type >= onnx.TensorProto.BFLOAT16
        }
        self._inputs = [port.name for port in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [p.name for p in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list, a dict or one array. The outputs go by position or by name."""
        if kwargs:
            raise TypeError(f"run() has no option '{next(iter(kwargs))}'; give it to prepare()")
        arrays = self._session.run(None, _feed(inputs, self._inputs))
        types = (self._types.get(port.name) for port in self._session.get_outputs())
        return self._outputs(
            *(x if to is None else x.astype(to) for x, to in zip(arrays, types, strict=True))
        )


class Backend(base.Backend):
    """A device is "CPU", "CUDA" or any of Systola's. Other keywords are those of a Session."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
        # ONNX's test runner hands a case's tolerances to the backend too.
        options = {key: value for key, value in kwargs.items() if key not in ("rtol", "atol")}
        session = Session(model, device=_ONNX_DEVICES.get(device, device), **options)
        return _Prepared(session, model.graph.output)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs the node as a model of `opset_version`, by default the newest that onnx knows."""
        given = _feed(inputs, [name for name in node.input if name])
        feed = {name: np.asarray(value) for name, value in given.items()}
        declared = [_declare(name, array.dtype, array.shape) for name, array in feed.items()]
        results = [name for name in node.output if name]
        if outputs_info is None:
            outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in results]
        else:
            outputs = [_declare(name, *info) for name, info in _feed(outputs_info, results).items()]
        opset = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[onnx.helper.make_opsetid(node.domain, opset)],
        )
        # Only a declaration tells a float16 result from the float32 in which it is computed.
        model = onnx.shape_inference.infer_shapes(model)
        return cls.prepare(model, device, **kwargs).run(feed)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            return _native.has_device(_ONNX_DEVICES.get(device, device))
        except InputError:
            return False


def _declare(name: str, dtype: np.dtype[Any], shape: Sequence[int]) -> onnx.ValueInfoProto:
    element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype).newbyteorder("="))
    return onnx.helper.make_tensor_value_info(name, element, shape)


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
