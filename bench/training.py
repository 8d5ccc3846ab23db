#!/usr/bin/env python3
"""Measures `systola.train`: what it learns on the CPU and the NPU, and its speed beside PyTorch.

Run it with the Python that has the package, on a quiet machine. It needs torch and torchvision.
"""

import io
import statistics
import time
from pathlib import Path

import numpy as np
import torch
import torchvision
from results import print_row

import systola

DIGITS = Path(__file__).resolve().parents[1] / "examples/digits"
SEEN = 260
BATCH = 16


def report_accuracy() -> None:
    """The example's classifier learns transposed digits, of which it gets about 1 in 7 right."""
    images = np.load(DIGITS / "samples.npy").reshape(-1, 1, 8, 8).swapaxes(2, 3).astype(np.float32)
    labels = np.loadtxt(DIGITS / "labels.txt", int)
    print_row("Weights", "Optimiser", "cpu", "systemc")
    for trainable in (None, "all"):
        for optimizer in ("adam", "sgd"):
            cells = []
            for device in ("cpu", "systemc"):
                model = systola.train(
                    DIGITS / "model.onnx",
                    images[:SEEN],
                    labels[:SEEN],
                    epochs=20,
                    trainable=trainable,
                    optimizer=optimizer,
                    device=device,
                ).model
                assert model is not None
                scores = systola.Session(model, device="cpu").run(None, {"image": images[SEEN:]})[0]
                cells.append(f"{np.mean(scores.argmax(1) == labels[SEEN:]):.0%}")
            print_row(trainable or "last layer", optimizer, *cells)


def report_speed() -> None:
    torch.set_num_threads(1)
    print_row("Network", "Systola, s", "PyTorch, s")
    for name in ("resnet18", "mobilenet_v2"):
        network = torchvision.models.get_model(name).eval()
        x, y = torch.randn(BATCH, 3, 224, 224), torch.randint(0, 1000, (BATCH,))
        file = io.BytesIO()
        torch.onnx.export(network, (x,), file, dynamo=False)
        ours = systola.train(
            file.getvalue(), x, y, trainable="all", learning_rate=1e-5, epochs=5, threads=1
        )
        optimizer = torch.optim.Adam(network.parameters(), 1e-5)
        seconds = []
        for _ in range(5):
            start = time.perf_counter()
            optimizer.zero_grad()
            torch.autograd.backward(torch.nn.functional.cross_entropy(network(x), y))
            optimizer.step()
            seconds.append(time.perf_counter() - start)
        print_row(name, f"{ours.figures.run_seconds:.2f}", f"{statistics.median(seconds):.2f}")


if __name__ == "__main__":
    report_accuracy()
    report_speed()
