"""Small language models with seeded weights, as each exporter writes them, and their oracle."""

import math
import runpy

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from small_models import ROOT

WORDS, WIDTH, HEADS, HEAD, LAYERS, POSITIONS = 96, 64, 4, 16, 2, 160
EXAMPLE = runpy.run_path(str(ROOT / "examples/generation/build_decoder.py"))


class Block(torch.nn.Module):
    """GPT-2's if it has no rotation, and else Llama's with Qwen's biases."""

    def __init__(self, rotates):
        super().__init__()
        self.key_heads = 2 if rotates else HEADS
        self.sizes = [WIDTH, self.key_heads * HEAD, self.key_heads * HEAD]
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(WIDTH) for _ in range(2))
        self.qkv = torch.nn.Linear(WIDTH, sum(self.sizes))
        self.out = torch.nn.Linear(WIDTH, WIDTH)
        self.up = torch.nn.Linear(WIDTH, 96)
        self.gate = torch.nn.Linear(WIDTH, 96, bias=False) if rotates else None
        self.down = torch.nn.Linear(96, WIDTH)

    def forward(self, x, mask, angles, old_keys, old_values):
        batch, length = x.shape[:2]
        parts = self.qkv(self.norms[0](x)).split(self.sizes, -1)
        q, k, v = (part.reshape(batch, length, -1, HEAD).transpose(1, 2) for part in parts)
        if self.gate:
            q, k = (
                y * angles.cos() + torch.cat([-y[..., 8:], y[..., :8]], -1) * angles.sin()
                for y in (q, k)
            )
        k, v = torch.cat([old_keys, k], 2), torch.cat([old_values, v], 2)
        group = HEADS // self.key_heads
        keys, values = (
            y[:, :, None].expand(-1, -1, group, -1, -1).reshape(batch, HEADS, -1, HEAD)
            for y in (k, v)
        )
        mixed = (q @ keys.transpose(2, 3) / math.sqrt(HEAD) + mask).softmax(-1) @ values
        x = x + self.out(mixed.transpose(1, 2).reshape(batch, length, WIDTH))
        y = self.norms[1](x)
        silu, gelu = torch.nn.functional.silu, torch.nn.functional.gelu
        return (
            x + self.down(silu(self.gate(y)) * self.up(y) if self.gate else gelu(self.up(y))),
            k,
            v,
        )


class Network(torch.nn.Module):
    def __init__(self, rotates):
        super().__init__()
        self.words = torch.nn.Embedding(WORDS, WIDTH)
        self.places = None if rotates else torch.nn.Embedding(POSITIONS, WIDTH)
        self.blocks = torch.nn.ModuleList(Block(rotates) for _ in range(LAYERS))
        self.head = torch.nn.Linear(WIDTH, WORDS)

    def forward(self, ids, *past):
        old = past[0].shape[2]
        keys = torch.arange(old + ids.shape[1])
        positions = keys[old:]
        mask = torch.where(keys[None] <= positions[:, None], 0.0, -math.inf)
        angles = positions[:, None] * (100.0 ** (-torch.arange(8) / 8)).repeat(2)
        x = self.words(ids) * 0.3
        if self.places:
            x = x + self.places(positions) * 0.3
        presents = []
        for i, block in enumerate(self.blocks):
            x, *present = block(x, mask, angles, *past[2 * i : 2 * i + 2])
            presents += present
        return 3 * self.head(x), *presents


def from_torch(path, rotates):
    torch.manual_seed(1)
    network = Network(rotates).eval()
    past = [torch.zeros(1, network.blocks[0].key_heads, 4, HEAD)] * (2 * LAYERS)
    names = [f"memory{i}" for i in range(len(past))]
    axes = {"words": {1: "new"}} | {name: {2: "old"} for name in names}
    example = (torch.zeros(1, 3, dtype=torch.long), *map(torch.clone, past))
    torch.onnx.export(
        network, example, path, input_names=["words", *names], dynamic_axes=axes, dynamo=False
    )


def nibble_product(node, weights):
    """A MatMulNBits with groups of 32 for this MatMul, and its constants."""
    groups = weights.T.reshape(weights.shape[1], -1, 32)
    scales = (np.abs(groups).max(-1) / 7).astype(np.float32)
    codes = (np.round(groups / scales[..., None]) + 8).astype(np.uint8)
    constants = {f"{node.name}.codes": codes[..., ::2] | codes[..., 1::2] << 4}
    constants[f"{node.name}.scales"] = scales
    depth, columns = weights.shape
    sizes = {"K": depth, "N": columns, "bits": 4, "block_size": 32}
    inputs = [node.input[0], *constants]
    product = helper.make_node("MatMulNBits", inputs, node.output, node.name, **sizes)
    product.domain = "com.microsoft"
    return product, constants


def from_genai(path, four_bits):
    sizes = EXAMPLE["Sizes"](LAYERS, WIDTH, 96, HEADS, 2, WORDS)
    model = EXAMPLE["Decoder"](sizes).model()
    random = np.random.default_rng(1)
    angles = np.arange(POSITIONS)[:, None] * 100.0 ** (-np.arange(8) / 8)
    values = {"one": np.array([1]), "cos": np.cos(angles), "sin": np.sin(angles)}
    for tensor in model.graph.initializer:
        normal = random.normal(size=tensor.dims)
        values.setdefault(tensor.name, 1 + 0.1 * normal if normal.ndim == 1 else 0.12 * normal)
    for node in model.graph.node:
        if four_bits and node.op_type == "MatMul":
            product, constants = nibble_product(node, values.pop(node.input[1]))
            node.CopyFrom(product)
            values |= constants
    del model.graph.initializer[:]
    for name, value in values.items():
        stored = value.astype(np.float32) if value.dtype == np.float64 else value
        model.graph.initializer.append(numpy_helper.from_array(stored, name))
    onnx.save(model, path)


WRITERS = {
    "llama": lambda path: from_torch(path, True),
    "gpt2": lambda path: from_torch(path, False),
    "genai": lambda path: from_genai(path, False),
    "genai_int4": lambda path: from_genai(path, True),
}


def scores_of(path, ids):
    """ONNX Runtime's, for the whole sequence at once."""
    session = onnxruntime.InferenceSession(path)
    first, *others = session.get_inputs()
    feed = {first.name: np.array([ids], np.int64)}
    for port in others:
        is_mask = port.name == "attention_mask"
        empty = None if is_mask else np.zeros((1, port.shape[1], 0, HEAD), np.float32)
        feed[port.name] = np.ones((1, len(ids)), np.int64) if is_mask else empty
    return session.run(None, feed)[0][0].astype(np.float64)


def perplexity_of(path, ids):
    scores = scores_of(path, ids)[:-1]
    return np.exp(np.mean(np.log(np.exp(scores).sum(1)) - scores[range(len(scores)), ids[1:]]))
