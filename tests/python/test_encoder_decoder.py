"""Generation from an encoder's output, against PyTorch on the whole sequence."""

import json
import math
import subprocess

import numpy as np
import pytest
import torch

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

WORDS, WIDTH, HEADS, FRAMES = 80, 32, 2, 19
SOURCES = np.random.default_rng(0).normal(size=(2, 1, FRAMES, WIDTH)).astype(np.float32)
SOURCES[1] = SOURCES[0, :, ::-1] * 0.9 + SOURCES[1] * 0.3
PROMPT = [3, 14, 15, 9]


class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.maps = torch.nn.ModuleList(torch.nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, x, seen, mask):
        q, k, v = (
            project(y).reshape(1, -1, HEADS, WIDTH // HEADS).transpose(1, 2)
            for project, y in zip(self.maps, (x, seen, seen), strict=False)
        )
        mixed = (q @ k.transpose(2, 3) + mask).softmax(-1) @ v
        return x + 3 * self.maps[3](mixed.transpose(1, 2).reshape(1, -1, WIDTH)), k, v


class Decoder(torch.nn.Module):
    """With the ports that optimum gives the branch without a past."""

    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding(WORDS, WIDTH)
        self.own, self.cross = Attention(), Attention()
        self.head = torch.nn.Linear(WIDTH, WORDS)

    def forward(self, ids, source, kept):
        places = torch.arange(ids.shape[1])
        x = self.words(ids)
        x, *own = self.own(x, x, torch.where(places[None] <= places[:, None], 0.0, -math.inf))
        x, *cross = self.cross(x, source, (kept[:, None, None] - 1) * 1e4)
        return 2 * self.head(x), *own, *cross


torch.manual_seed(2)
NETWORK = Decoder().eval()


def arguments(tokens, source):
    return torch.tensor([tokens]), torch.tensor(source), torch.ones(1, FRAMES, dtype=torch.long)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("encoder_decoder") / "decoder.onnx"
    inputs = {"input_ids": "new", "encoder_hidden_states": "old", "encoder_attention_mask": "old"}
    presents = [f"present.0.{a}.{b}" for a in ("decoder", "encoder") for b in ("key", "value")]
    torch.onnx.export(
        NETWORK,
        arguments(PROMPT, SOURCES[0]),
        path,
        input_names=list(inputs),
        output_names=["logits", *presents],
        dynamic_axes={name: {1: axis} for name, axis in inputs.items()},
        dynamo=False,
    )
    return path


def worst_margin(tokens, source):
    scores = (
        NETWORK(*arguments(PROMPT + tokens, source))[0][0, len(PROMPT) - 1 : -1].detach().numpy()
    )
    return (scores.max(1) - scores[range(len(tokens)), tokens]).max()


@pytest.mark.parametrize("device", ["reference", "cpu", "ptx-sim"])
def test_each_sequence_follows_its_own_source(model, device):
    generator = systola.Generator(model, device=device, context=24)
    made = [
        generator.generate(PROMPT, 16, source=source).tokens for source in (SOURCES[0], -SOURCES[1])
    ]
    assert made[0] != made[1]
    assert max(worst_margin(made[0], SOURCES[0]), worst_margin(made[1], -SOURCES[1])) < 1e-3


@pytest.mark.parametrize(
    "hardware",
    [{}, {"config": "tiny8", "settings": {"cores": 2, "disable": "matmul_t"}}, {"no_fusion": True}],
    ids=str,
)
def test_the_npu_gives_the_tokens_of_the_quantised_reference(model, hardware):
    npu = systola.Generator(model, context=24, **hardware)
    reference = systola.Generator(model, context=24, device="reference", quantized=True)
    for source in SOURCES:
        assert worst_margin(npu.generate(PROMPT, 16, source=source).tokens, source) < 0.3
        drawn = (
            each.generate(PROMPT, 16, source=source, temperature=2) for each in (npu, reference)
        )
        assert next(drawn).tokens == next(drawn).tokens


def test_a_program_and_timing_alone_read_the_source_before_the_prompt(model, tmp_path, command):
    def call(*words):
        subprocess.run([command, *map(str, words)], cwd=tmp_path, capture_output=True, check=True)

    np.save(tmp_path / "source.npy", SOURCES[0])
    np.save(tmp_path / "prompt.npy", PROMPT)
    np.save(tmp_path / "rows.npy", np.random.default_rng(1).integers(0, WORDS, (4, 20)))
    source = "--input", "source.npy"
    call(
        "compile",
        model,
        "--context",
        24,
        *source,
        "--calibrate",
        "rows.npy",
        "--precision",
        "int8",
        "-o",
        "d.npu",
    )
    call(
        "generate",
        "d.npu",
        *source,
        "--prompt-ids",
        "prompt.npy",
        "--tokens",
        8,
        "--json",
        "f.json",
    )
    figures = json.loads((tmp_path / "f.json").read_text())
    assert worst_margin(figures["tokens"], SOURCES[0]) < 0.5

    def timed(frames):
        shapes = {"encoder_hidden_states": [1, frames, WIDTH]}
        return systola.Generator(model, context=24, timing_only=True, shapes=shapes).generate(
            prompt_length=4, tokens=8
        )

    assert (timed(FRAMES).prefill_cycles, timed(FRAMES).token_cycles) == (
        figures["prefill_cycles"],
        figures["token_cycles"],
    )
    assert timed(2000).prefill_cycles > timed(2000).token_cycles[0] + 2000 * 2 * WIDTH * WIDTH / 256


def test_a_source_must_be_there_and_fit(model):
    with pytest.raises(systola.InputError, match="reads an encoder's output"):
        systola.Generator(model, device="cpu").generate(PROMPT)
    generator = systola.Generator(model, device="cpu", context=24)
    generator.generate(PROMPT, 2, source=SOURCES[0])
    for source in (None, SOURCES[0, :, 1:]):
        with pytest.raises(
            systola.InputError, match=r"needs an encoder's output of float32\[1x19x32"
        ):
            generator.generate(PROMPT, 2, source=source)
