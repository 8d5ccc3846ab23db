#!/usr/bin/env python3
"""Measures what quantisation costs two trained networks, and fails if either misses its goal.

Downloads the weights from Hugging Face. Needs huggingface_hub, tokenizers, torch, timm, Pillow and
ONNX Runtime.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from process import add_systola_option, call

Floats = NDArray[np.float32]
# For each input of a model, its samples along an extra first axis.
Samples = dict[str, NDArray[np.generic]]

TOKENS = 32
LEAST_COSINE = 0.98
IMAGE_SIZE = 224
CALIBRATION_IMAGES = 8
TEST_IMAGES = 16

CALIBRATION_SENTENCES = (
    "The ferry leaves the harbour at seven, unless the fog has not lifted.",
    "How do I reset the password on my router?",
    "Quarterly revenue rose by 12% to $4.3 billion.",
    "She planted tomatoes and basil along the south wall.",
    "Stop!",
    "Mitochondria turn sugar and oxygen into energy that a cell can use.",
    "The referee showed a red card in the 89th minute, and the home crowd fell silent.",
    "i really didn't like the ending of that film",
    "Whisk the eggs, fold in the flour and bake for twenty minutes.",
    "The treaty was signed in Vienna in 1815.",
    "A null pointer was dereferenced while the list was being sorted.",
    "Cheap flights to Lisbon",
    "The tenant shall give the landlord two months' notice in writing.",
    "My grandmother taught me to play the piano when I was five.",
    "Is it going to rain tomorrow afternoon?",
    "Astronomers have found water vapour around a distant planet.",
)
TEST_SENTENCES = (
    "A cat is asleep on the warm bonnet of a car.",
    "Where can I buy a second-hand bicycle?",
    "The central bank left interest rates unchanged on Thursday.",
    "Hello",
    "Take two tablets a day, with food, for one week.",
    "Glaciers carved these valleys more than ten thousand years ago.",
    "The compiler reported 3 errors and 17 warnings.",
    "Thank you so much, that was the best birthday ever!",
    "He missed the last train, so he walked home through the empty streets of the old town, "
    "counting the lit windows as he went.",
    "Prime numbers have exactly two divisors.",
    "best pizza near me",
    "The jury could not agree on a verdict.",
    "Why do leaves change colour in autumn?",
    "Our orchestra rehearses Brahms on Monday evenings.",
    "Order #58213 was shipped on 2021-03-04.",
    "Elephants can recognise themselves in a mirror.",
    "Please do not lean out of the window.",
    "Tokyo is the capital of Japan.",
    "The battery lasts barely four hours, and the screen is dim.",
    "Voters queued for hours outside the polling stations.",
    "No, no, no.",
    "Knit one, purl two, and repeat to the end of the row.",
    "What is the meaning of life?",
    "The bridge was closed after engineers found cracks in a steel girder.",
)


@dataclass
class Bench:
    systola: Path
    work: Path

    def on_npu(self, model: Path, calibration: Samples, test: Samples, *options: str) -> Floats:
        """The first output for each sample. The quantised reference has the NPU's bits."""
        for name, samples in (("calibration", calibration), ("test", test)):
            np.savez(self.work / f"{name}.npz", allow_pickle=False, **samples)
        command = ["run", model, "--on", "reference", "--quantized", "--no-host"]
        command += ["--calibrate", self.work / "calibration.npz", "--input", self.work / "test.npz"]
        call(self.systola, *command, "--output-dir", self.work, *options)
        return np.asarray(np.load(self.work / "output_0.npy"), np.float32)


def each(samples: Samples) -> Iterator[Samples]:
    for values in zip(*samples.values(), strict=True):
        yield dict(zip(samples, values, strict=True))


def on_onnxruntime(model: Path, samples: Samples) -> Floats:
    options = onnxruntime.SessionOptions()
    # Its fused 8-bit kernels saturate on some processors, which is no fault of its quantiser.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return np.stack([session.run(None, sample)[0] for sample in each(samples)])


def minilm(bench: Bench) -> bool:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    repository = "Xenova/all-MiniLM-L6-v2"
    model = Path(hf_hub_download(repository, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)

    def tokenize(sentences: tuple[str, ...]) -> Samples:
        encoded = [tokenizer.encode(sentence) for sentence in sentences]
        return {
            "input_ids": np.array([[e.ids] for e in encoded], np.int64),
            "attention_mask": np.array([[e.attention_mask] for e in encoded], np.int64),
            "token_type_ids": np.array([[e.type_ids] for e in encoded], np.int64),
        }

    test = tokenize(TEST_SENTENCES)

    def embeddings(states: Floats) -> Floats:
        pooled = (states * test["attention_mask"].astype(np.float32)[..., None]).sum(axis=(1, 2))
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)

    shapes = [word for name in test for word in ("--shape", f"{name}=1x{TOKENS}")]
    found = embeddings(bench.on_npu(model, tokenize(CALIBRATION_SENTENCES), test, *shapes))
    cosines = (found * embeddings(on_onnxruntime(model, test))).sum(axis=1)
    print(
        f"all-MiniLM-L6-v2: cosine to float {cosines.min():.4f} at worst, {cosines.mean():.4f} on "
        f"average, over {len(cosines)} sentences; the goal is {LEAST_COSINE} at worst"
    )
    return bool(cosines.min() >= LEAST_COSINE)


def crops(files: list[Path], count: int, seed: int) -> Samples:
    """Random squares of the pictures in turn, half of them mirrored, normalised for ImageNet."""
    from PIL import Image

    random = np.random.default_rng(seed)
    images = []
    for i in range(count):
        picture = Image.open(files[i % len(files)]).convert("RGB")
        side = min(picture.size) * random.uniform(0.5, 1)
        left, top = (random.uniform(0, size - side) for size in picture.size)
        square = picture.resize((IMAGE_SIZE, IMAGE_SIZE), box=(left, top, left + side, top + side))
        pixels = np.asarray(square)[:, :: random.choice([1, -1])] / 255
        images.append((pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))
    return {"image": np.array(images, np.float32).transpose(0, 3, 1, 2)[:, None].copy()}


def export_resnet50(path: Path) -> None:
    import timm
    import torch

    network = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    example = torch.zeros(1, 3, IMAGE_SIZE, IMAGE_SIZE)
    torch.onnx.export(network, (example,), path, input_names=["image"], dynamo=False)


def quantize_with_onnxruntime(model: Path, target: Path, calibration: Samples) -> None:
    from onnxruntime import quantization

    class Reader:
        samples = each(calibration)

        def get_next(self) -> Samples | None:
            return next(self.samples, None)

    quantization.quantize_static(
        model, target, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def resnet50(bench: Bench, files: list[Path]) -> bool:
    calibration = crops(files[::2], CALIBRATION_IMAGES, seed=1)
    test = crops(files[1::2], TEST_IMAGES, seed=2)
    model, peer = bench.work / "resnet50.onnx", bench.work / "resnet50_qdq.onnx"
    if not model.exists():
        export_resnet50(model)
    quantize_with_onnxruntime(model, peer, calibration)
    expected = on_onnxruntime(model, test)

    def error(name: str, scores: Floats) -> float:
        relative = float(np.linalg.norm(scores - expected) / np.linalg.norm(expected))
        same = (scores.argmax(-1) == expected.argmax(-1)).sum()
        print(f"resnet50.a1_in1k, {name}: error {relative:.4f}, same class {same} of {len(scores)}")
        return relative

    theirs = error("ONNX Runtime", on_onnxruntime(peer, test))
    return error("Systola", bench.on_npu(model, calibration, test)) <= theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_systola_option(parser)
    parser.add_argument("--images", type=Path, help="a folder of PNG or JPEG photographs")
    parser.add_argument("--only", choices=["minilm", "resnet50"])
    parser.add_argument("--work", type=Path, help="keep the exported models and samples here")
    arguments = parser.parse_args()
    files = []
    if arguments.only != "minilm":
        found = arguments.images.glob("*") if arguments.images else ()
        files = sorted(f for f in found if f.suffix.lower() in (".png", ".jpg", ".jpeg"))
        if len(files) < 2:
            parser.error("--images must name a folder with at least two PNG or JPEG files")
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench(arguments.systola, arguments.work or Path(temporary))
        bench.work.mkdir(parents=True, exist_ok=True)
        met = []
        if arguments.only != "resnet50":
            met.append(minilm(bench))
        if arguments.only != "minilm":
            met.append(resnet50(bench, files))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
