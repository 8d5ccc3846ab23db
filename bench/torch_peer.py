"""PyTorch, as the GPU benchmark runs it: known architectures by name, with random weights."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS, LAYERS = 768, 12, 12
WARM_UP_RUNS = 5


class Transformer(nn.Module):  # type: ignore[misc]
    """BERT-base, or with `causal` GPT-2, as far as the last hidden state."""

    def __init__(self, words: int, positions: int, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.words, self.positions = nn.Embedding(words, WIDTH), nn.Embedding(positions, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.layers = nn.ModuleList(self.make_layer() for _ in range(LAYERS))

    def make_layer(self) -> Any:
        gelu = nn.GELU("tanh" if self.causal else "none")
        mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), gelu, nn.Linear(4 * WIDTH, WIDTH))
        projections = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        return nn.ModuleList([*projections, mlp, nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)])

    def forward(self, ids: Any, attention_mask: Any) -> Any:
        order = torch.arange(ids.shape[1], device=ids.device)
        mask = attention_mask[:, None, None, :] > 0
        x = self.words(ids) + self.positions(order)
        if self.causal:
            mask = mask & (order[:, None] >= order)
        else:
            x = self.norm(x)
        for split, merge, mlp, first_norm, second_norm in self.layers:
            if self.causal:
                x = x + merge(attend(split(first_norm(x)), mask))
                x = x + mlp(second_norm(x))
            else:
                x = first_norm(x + merge(attend(split(x), mask)))
                x = second_norm(x + mlp(x))
        return self.norm(x) if self.causal else x


def attend(projected: Any, mask: Any) -> Any:
    query, key, value = projected.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
    heads = functional.scaled_dot_product_attention(query, key, value, mask)
    return heads.transpose(1, 2).flatten(2)


def build(name: str) -> Any:
    if name == "bert_base":
        return Transformer(30522, 512, causal=False)
    if name == "gpt2":
        return Transformer(50257, 1024, causal=True)
    from torchvision import models

    if name not in models.list_models():
        raise LookupError(f"no architecture is known as '{name}'")
    return models.get_model(name, weights=None)


def bind(name: str, precision: str, inputs: list[Any], device: str) -> Callable[[], Any]:
    """One inference. Images are channels-last in float16, where the tensor cores prefer that."""
    dtype = getattr(torch, precision)
    layout = torch.channels_last if precision == "float16" else torch.contiguous_format
    network = build(name).eval().to(device, dtype).to(memory_format=layout)
    tensors = [torch.from_numpy(array).to(device) for array in inputs]
    tensors = [t.to(dtype) if t.is_floating_point() else t for t in tensors]
    tensors = [t.contiguous(memory_format=layout) if t.dim() == 4 else t for t in tensors]
    return lambda: network(*tensors)


def median_seconds(work: Callable[[], Any], repeat: int) -> float:
    seconds = []
    for _ in range(WARM_UP_RUNS + repeat):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        end.record()
        end.synchronize()
        seconds.append(start.elapsed_time(end) / 1000)
    return float(statistics.median(seconds[WARM_UP_RUNS:]))


def time_network(
    name: str, precision: str, inputs: list[Any], output_shape: tuple[int, ...], repeat: int
) -> dict[str, Any]:
    if not torch.cuda.is_available():
        raise RuntimeError(f"PyTorch {torch.__version__} finds no GPU")
    # TF32 has a 10-bit mantissa, so it would not be the float32 that we are timed in.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    infer = bind(name, precision, inputs, "cuda")
    figures: dict[str, Any] = {
        "processor": f"{torch.__version__} on {torch.cuda.get_device_name()}, without TF32"
    }
    # A graph is captured on another stream than the default, and must be warmed up on one.
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.no_grad(), torch.cuda.stream(stream):
        if tuple(infer().shape) != output_shape:
            raise LookupError(f"its '{name}' has another output than the model")
        figures["eager_seconds"] = median_seconds(infer, repeat)
        try:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=stream):
                infer()
            figures["graph_seconds"] = median_seconds(graph.replay, repeat)
        except RuntimeError as error:
            figures["failure"] = f"no CUDA graph: {error}"
    return figures
