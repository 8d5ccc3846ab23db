"""Gradients, as one step of plain SGD shows them. PyTorch and finite differences judge."""

import io

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from peers import normal, parsed, peer
from torch import nn
from torch.nn import functional

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

ONE_STEP = {"optimizer": "sgd", "learning_rate": 1.0, "clip": 0}


def weights_of(model):
    proto = onnx.load_from_string(model) if isinstance(model, bytes) else model
    return {t.name: numpy_helper.to_array(t) for t in proto.graph.initializer}


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU())
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.block = nn.Sequential(
            nn.Conv2d(8, 16, 1),
            nn.ReLU6(),
            nn.Conv2d(16, 16, 3, 2, 1, groups=16),
            nn.SiLU(),
            nn.Conv2d(16, 8, 3, padding=2, dilation=2, groups=2),
        )
        self.short = nn.Conv2d(8, 8, 1, 2)
        self.head = nn.Linear(8, 5)

    def forward(self, x):
        x = self.pool(self.stem(x))
        return self.head((self.block(x) + self.short(x)).mean((2, 3)))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(11, 16)
        self.norm = nn.LayerNorm(16)
        self.mix = nn.Linear(16, 48)
        self.feed = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 5))

    def forward(self, ids):
        x = self.words(ids)
        q, k, v = (p.unflatten(2, (2, 8)).transpose(1, 2) for p in self.mix(x).chunk(3, 2))
        seen = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.feed(self.norm(x + seen.transpose(1, 2).flatten(2)))


class Segmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.GroupNorm(2, 8), nn.PReLU(8))
        self.up = nn.ConvTranspose2d(8, 4, 3, 2, 1, 1)
        self.head = nn.Conv2d(7, 5, 3, padding=1, padding_mode="reflect")

    def forward(self, x):
        wide = functional.interpolate(self.up(self.down(x)), scale_factor=2, mode="bilinear")
        return self.head(torch.cat([functional.avg_pool2d(wide, 3, 1, 1), x], 1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv1d(3, 6, 3, 3, 2)
        self.cell = nn.LSTM(6, 7, batch_first=True)
        self.head = nn.Linear(7, 5)

    def forward(self, x):
        return self.head(self.cell(self.first(x).transpose(1, 2))[0][:, -1])


CLASSES = np.random.default_rng(1)
NETWORKS = {
    "residual": (Residual, normal(4, 3, 17, 17), CLASSES.integers(0, 5, 4)),
    "encoder": (Encoder, CLASSES.integers(0, 11, (4, 6)), CLASSES.integers(0, 5, (4, 6))),
    "segmenter": (Segmenter, normal(2, 3, 12, 12), CLASSES.integers(0, 5, (2, 12, 12))),
    "recurrent": (Recurrent, normal(4, 3, 11), CLASSES.integers(0, 5, 4)),
}


def exported(network, x):
    file = io.BytesIO()
    torch.onnx.export(network, (torch.tensor(x),), file, dynamo=False, do_constant_folding=False)
    return file.getvalue()


def fresh(kind):
    torch.manual_seed(0)
    network = kind().eval()
    # The exporter would share equal tensors.
    for value in network.state_dict().values():
        if value.is_floating_point():
            value += 0.05 * torch.rand_like(value)
    return network


def cross_entropy(scores, labels):
    scores = scores.transpose(1, 2) if scores.ndim == 3 else scores
    return functional.cross_entropy(scores, torch.tensor(labels))


@pytest.mark.parametrize("device", ["cpu", "reference", "ptx-sim", "systemc"])
@pytest.mark.parametrize("name", NETWORKS)
def test_every_weight_has_pytorchs_gradient(name, device):
    kind, x, labels = NETWORKS[name]
    network = fresh(kind)
    model = exported(network, x)
    loss = cross_entropy(network(torch.tensor(x)), labels)
    loss.backward()
    trained = systola.train(model, x, labels, trainable="all", device=device, **ONE_STEP)
    # In 8 bits, some pools and ReLUs choose otherwise.
    tolerance = 0.25 if device == "systemc" else 1e-3
    assert trained.losses[0] == pytest.approx(loss.item(), tolerance / 10)
    before, after = weights_of(model), weights_of(trained.model)
    for key, value in network.named_parameters():
        assert error(before[key] - after[key], value.grad.numpy()) < tolerance, key
    for key in before.keys() - dict(network.named_parameters()).keys():
        np.testing.assert_array_equal(before[key], after[key])


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_several_steps_follow_pytorchs_optimizers(optimizer):
    kind, x, labels = NETWORKS["residual"]
    network = fresh(kind)
    model = exported(network, x)
    parameters = list(network.parameters())
    theirs = (
        torch.optim.Adam(parameters, 0.01)
        if optimizer == "adam"
        else torch.optim.SGD(parameters, 0.01, 0.9)
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(theirs, lambda step: 1 - step / 6)
    losses = []
    for _ in range(6):
        theirs.zero_grad()
        losses.append(cross_entropy(network(torch.tensor(x)), labels))
        losses[-1].backward()
        nn.utils.clip_grad_norm_(parameters, 0.2)
        theirs.step()
        schedule.step()
    trained = systola.train(
        model,
        x,
        labels,
        trainable="all",
        optimizer=optimizer,
        learning_rate=0.01,
        clip=0.2,
        epochs=6,
    )
    np.testing.assert_allclose(trained.losses, [loss.item() for loss in losses], 1e-4)
    before, after = weights_of(model), weights_of(trained.model)
    for key, value in network.named_parameters():
        assert error(after[key] - before[key], value.detach().numpy() - before[key]) < 0.01, key


def window(random, rank):
    size = random.integers(1, 5, rank)
    pads = [int(random.integers(0, s)) for s in [*size, *size]]
    return size, f"strides = {random.integers(1, 5, rank).tolist()}, pads = {pads}"


def random_layer(seed):
    """The text of `y` from `h`, which is 2 x 4 x 11 x 10, and its constants."""
    random = np.random.default_rng(seed)
    size, steps = window(random, 2)
    dilations = f"dilations = {random.integers(1, 4, 2).tolist()}"
    kernel = f"kernel_shape = {size.tolist()}"
    groups = int(random.choice([1, 2, 4]))
    starts = random.integers(0, 10, 2)
    steps_of_slice = random.choice([-3, -1, 1, 2, 3], 2)
    return [
        (
            f"y = Conv<{steps}, {dilations}, group = {groups}>(h, k)",
            {"k": normal(groups * int(random.integers(1, 3)), 4 // groups, *size)},
        ),
        (f"y = MaxPool<{steps}, {kernel}>(h)", {}),
        (f"y = AveragePool<{steps}, {kernel}>(h)", {}),
        (
            "y = Slice(h, a, b, c, d)",
            {"a": starts, "b": 99 * np.sign(steps_of_slice), "c": [2, 3], "d": steps_of_slice},
        ),
    ][seed % 4]


SPECIAL = [
    ("y = ReduceProd(h, a)", {"a": [1]}),
    ("y = ReduceMin(h, a)", {"a": [1, 3]}),
    ("y = CumSum<reverse = 1>(h, a)", {"a": np.int64(2)}),
    ("y = Gather<axis = 2>(h, a)", {"a": [3, 3, -1]}),
    ("y = Tile(h, a)", {"a": [1, 2, 1, 3]}),
    ("f = Floor(h) \n y = Sub(h, f)", {}),
    ("y, i = TopK(h, a)", {"a": [3]}),
    ("y = LogSoftmax<axis = 1>(h)", {}),
    ("y = LRN<size = 3, alpha = 0.5>(h)", {}),
    ("y = SpaceToDepth<blocksize = 1>(h)", {}),
]


@pytest.mark.parametrize(("text", "constants"), [*map(random_layer, range(80)), *SPECIAL])
def test_a_layers_gradient_is_its_finite_difference(text, constants):
    random = np.random.default_rng(5)
    shape = (2, 4, 11, 10)
    # No two are close, and none is near a whole number, so that a small change crosses no kink.
    spread = (random.permutation(880).reshape(shape) - 439.5).astype(np.float32) / 220
    own = {"w": spread, **constants}

    def built(values):
        header = "g (float[2, 4, 11, 10] x) => (float[A, B, C, D] y)"
        return parsed(f"{header} {{ h = Add(x, w) \n {text} }}", **values)

    x = np.zeros(shape, np.float32)
    model = built(own)
    y = peer(model, {"x": x})[0]
    target = y + random.normal(size=y.shape).astype(np.float32)
    names = [name for name in ("w", "k") if name in own]
    trained = systola.train(model, x[None], target[None], trainable=names, loss="mse", **ONE_STEP)
    for name in names:
        gradient = own[name] - weights_of(trained.model)[name]
        direction = random.choice([-1e-3, 1e-3], gradient.shape).astype(np.float32)
        ends = [
            peer(built({**own, name: own[name] + sign * direction}), {"x": x})[0].astype(np.float64)
            for sign in (1, -1)
        ]
        change = np.mean((ends[0] - target) ** 2 - (ends[1] - target) ** 2) / 2
        scale = 1e-3 * float(np.linalg.norm(gradient))
        assert np.sum(gradient * direction) == pytest.approx(float(change), abs=0.01 * scale)


def test_equal_maxima_share_one_gradient():
    model = parsed(
        "g (float[1, 1, 4] x) => (float[1, 1, 1] y) {"
        "h = Add(x, w) \n y = MaxPool<kernel_shape = [4]>(h) }",
        w=np.zeros((1, 1, 4), np.float32),
    )
    trained = systola.train(model, [[[1, 0, 1, 0]]], [0.0], trainable="w", **ONE_STEP)
    np.testing.assert_allclose(weights_of(trained.model)["w"].ravel(), [-1, 0, -1, 0])
