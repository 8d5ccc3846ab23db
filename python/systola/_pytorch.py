"""Turns a `torch.nn.Module` into ONNX, by PyTorch's own exporter."""

import logging
import sys
from collections.abc import Mapping
from typing import Any

from systola._errors import InputError
from systola._extras import needs

_MOST_BYTES = 2**31 - 1


# Whoever has a module or a tensor has imported PyTorch.
def is_module(model: object) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def for_numpy(value: Any) -> object:
    """NumPy takes no tensor that has a gradient, lies on a GPU, or is bfloat16 or narrower."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    is_narrow = value.is_floating_point() and value.element_size() < 4
    return (value.float() if is_narrow and value.dtype != torch.half else value).numpy(force=True)


def _is_not_about_torchvision(record: logging.LogRecord) -> bool:
    """Each export lists the operators of torchvision, if that is not installed."""
    return "torchvision is not installed" not in record.getMessage()


def export(module: Any, examples: object) -> bytes:
    """As the module computes after `eval()`. `examples` are `forward`'s arguments."""
    with needs("torch"):
        import onnxscript  # noqa: F401 (the exporter's own message would not name our extra)
        import torch

    name = type(module).__name__
    if examples is None:
        raise InputError(
            f"the module {name} needs example inputs, as in inputs=(torch.zeros(1, 3, 224, 224),)"
        )
    if sum(tensor.nbytes for tensor in (*module.parameters(), *module.buffers())) > _MOST_BYTES:
        raise InputError(
            f"the module {name} exceeds the 2 GiB of one ONNX file; "
            "save it with torch.onnx.export, and give that file's path"
        )

    def tensor(value: object) -> object:
        return torch.as_tensor(value) if hasattr(value, "__array__") else value

    if isinstance(examples, Mapping):
        args, keywords = [], {key: tensor(value) for key, value in examples.items()}
    else:
        given = examples if isinstance(examples, tuple | list) else [examples]
        args, keywords = [tensor(value) for value in given], {}
    # Dropout and batch statistics would otherwise be exported as they act in training.
    modes = {part: part.training for part in module.modules()}
    log = logging.getLogger("torch.onnx._internal.exporter._registration")
    log.addFilter(_is_not_about_torchvision)
    try:
        program = torch.onnx.export(
            module.eval(), tuple(args), kwargs=keywords, dynamo=True, verbose=False
        )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"PyTorch cannot export the module {name}: {cause}") from error
    finally:
        log.removeFilter(_is_not_about_torchvision)
        for part, training in modes.items():
            part.training = training
    return bytes(program.model_proto.SerializeToString())
