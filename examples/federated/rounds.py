#!/usr/bin/env python3
"""Federated averaging: three clients teach the digits classifier to read transposed digits.

Each client has only some of the classes, and only weights leave it. With --dask, each round's
clients are tasks on a local Dask cluster, or on the scheduler whose address follows.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import systola

DIGITS = Path(__file__).resolve().parents[1] / "digits"
CLASSES = [(0, 1, 2, 3), (3, 4, 5, 6), (6, 7, 8, 9)]
Data = tuple[NDArray[Any], NDArray[Any]]


def train_client(model: bytes, data: Data, seed: int, device: str) -> bytes:
    """A few small steps, so that no client forgets the classes that it lacks."""
    trained = systola.train(
        model,
        *data,
        trainable="all",
        optimizer="sgd",
        learning_rate=0.03,
        constant_rate=True,
        seed=seed,
        device=device,
    )
    assert isinstance(trained.model, bytes)
    return trained.model


def accuracy(model: bytes, data: Data) -> float:
    scores = systola.Session(model, device="cpu").run(None, {"image": data[0]})[0]
    return float(np.mean(scores.argmax(1) == data[1]))


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    from distributed import Client

    # Dask serves HTTP even without a dashboard, and by default on every address.
    local = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with Client(address) if address else Client(**local) as client:  # type: ignore[no-untyped-call]
        yield client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--on", default="cpu", help="the clients' device, such as systemc")
    parser.add_argument("--dask", nargs="?", const="", metavar="ADDRESS")
    arguments = parser.parse_args()

    images = np.load(DIGITS / "samples.npy").reshape(-1, 1, 8, 8).swapaxes(2, 3).astype(np.float32)
    labels = np.loadtxt(DIGITS / "labels.txt", int)
    held_out = images[270:], labels[270:]
    shares = [np.flatnonzero(np.isin(labels[:270], classes)) for classes in CLASSES]
    clients = [(images[share], labels[share]) for share in shares]

    model = alone = (DIGITS / "model.onnx").read_bytes()
    print(f"before: {accuracy(model, held_out):.0%}")
    for seed in range(arguments.rounds):
        alone = train_client(alone, clients[0], seed, arguments.on)
    print(f"the first client alone: {accuracy(alone, held_out):.0%}")

    with dask_client(arguments.dask) as client:
        placed = client.scatter(clients) if client else clients
        for seed in range(arguments.rounds):
            jobs = [(model, data, seed, arguments.on) for data in placed]
            if client:
                models = client.gather([client.submit(train_client, *job) for job in jobs])
            else:
                models = [train_client(*job) for job in jobs]
            mean = systola.average(models, counts=[len(share) for share in shares])
            assert isinstance(mean, bytes)
            model = mean
            print(f"round {seed + 1}: {accuracy(model, held_out):.0%}")


if __name__ == "__main__":
    main()
