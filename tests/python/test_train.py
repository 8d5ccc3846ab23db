"""Fine-tuning and averaging, as users meet them. ONNX Runtime judges what they write."""

import csv
import json
import signal
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from peers import normal, parsed, peer
from small_models import DIGITS, IMAGES, ROOT

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

TURNED = IMAGES[:, 0].swapaxes(-1, -2)
LABELS = np.loadtxt(ROOT / "examples/digits/labels.txt", int)
SEEN = TURNED[:260], LABELS[:260]
X = normal(64, 6)
Y = X.argmax(1) % 3


def accuracy(model):
    scores = onnxruntime.InferenceSession(model).run(None, {"image": TURNED[260:]})[0]
    return np.mean(scores.argmax(1) == LABELS[260:])


def weights_of(model):
    proto = onnx.load_from_string(model) if isinstance(model, bytes) else model
    return {t.name: numpy_helper.to_array(t) for t in proto.graph.initializer}


def dense(ending="Identity", rows="N", **others):
    return parsed(
        f"""g (float[{rows}, 6] x) => (float[{rows}, 3] y) {{
            [first] h = MatMul(x, u)
            r = Relu(h)
            [second] p = MatMul(r, w)
            s = Add(p, b)
            y = {ending}(s)
        }}""",
        **{"u": np.eye(6, 8, dtype="f") + 0.1, "w": np.ones((8, 3), "f"), "b": np.zeros(3, "f")}
        | others,
    )


@pytest.mark.parametrize("device", ["cpu", "systemc"])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize(("trainable", "least"), [(None, 0.7), ("all", 0.85)])
def test_the_defaults_teach_a_trained_model_new_data(device, optimizer, trainable, least):
    trained = systola.train(
        DIGITS, *SEEN, epochs=12, device=device, optimizer=optimizer, trainable=trainable
    )
    assert accuracy(DIGITS) < 0.3
    assert accuracy(trained.model) >= least
    assert trained.losses[-1] < trained.losses[0] / 2
    assert (trained.batch_size, trained.steps) == (16, 12 * 17)
    assert not trained.figures.host_ops


def test_a_step_has_the_same_bits_and_cycles_on_the_rtl(rtl_cache):
    options = {"trainable": "all", "learning_rate": 0.01, "batch_size": 2, "config": "tiny8"}
    data = TURNED[:4], LABELS[:4]
    model, rtl = (systola.train(DIGITS, *data, device=on, **options) for on in ("systemc", "rtl"))
    reference = systola.train(DIGITS, *data, device="reference", quantized=True, **options)
    assert model.model == rtl.model == reference.model
    assert model.figures.cycles == rtl.figures.cycles


@pytest.mark.parametrize("settings", [{}, {"cores": 2}, {"scratchpad.kib": 32}])
def test_a_step_is_timed_without_data_and_keeps_its_bits_on_other_hardware(settings):
    options = {"trainable": "all", "precision": "int8", "learning_rate": 0.01}
    trained = systola.train(
        DIGITS, TURNED[:48], LABELS[:48], settings=settings, device="systemc", **options
    )
    timed = systola.train(DIGITS, timing_only=True, settings=settings, trainable="all")
    assert timed.figures.cycles == trained.figures.cycles
    assert timed.state_bytes == 12 * sum(timed.trainable.values()) < timed.figures.memory_bytes
    forward = systola.timing(DIGITS, dims={"batch": 16}).macs
    assert 2.5 * forward < timed.figures.macs <= 3 * forward
    same = systola.train(DIGITS, TURNED[:48], LABELS[:48], device="cpu", quantized=True, **options)
    assert same.model == trained.model


def test_a_sweep_times_a_step(tmp_path):
    (tmp_path / "s.yaml").write_text(
        f"models:\n  - file: {DIGITS}\n"
        "    train: {trainable: all, optimizer: sgd, batch_size: 4}\n"
        "parameters: {array.rows: [8, 16]}\n"
    )
    systola.sweep(tmp_path / "s.yaml", tmp_path / "out")
    row = list(csv.DictReader((tmp_path / "out/results.csv").open()))[1]
    timed = systola.train(DIGITS, timing_only=True, trainable="all", optimizer="sgd", batch_size=4)
    assert int(row["cycles"]) == timed.figures.cycles
    assert int(row["memory_bytes"]) == timed.figures.memory_bytes


@pytest.mark.parametrize(
    ("trainable", "changed"),
    [(None, "wb"), ("first", "u"), (["u", "b"], "ub"), ("[uw]", "uw"), ("all", "uwb")],
)
def test_only_the_chosen_weights_change(trainable, changed):
    model = dense(w=normal(8, 3))
    before, after = (
        weights_of(model),
        weights_of(systola.train(model, X, Y, trainable=trainable).model),
    )
    assert {name for name in before if (before[name] != after[name]).any()} == set(changed)


def test_a_final_softmax_is_not_applied_twice_and_labels_may_be_probabilities():
    options = {"learning_rate": 0.05, "epochs": 3}
    plain = systola.train(dense(), X, Y, **options).losses
    assert systola.train(dense("Softmax"), X, Y, **options).losses == pytest.approx(plain, 1e-5)
    soft = systola.train(dense("Softmax"), X, np.eye(3)[Y], **options)
    assert soft.losses == pytest.approx(plain, 1e-5)
    assert systola.train(dense(), X, Y.astype(float), **options).losses == plain


def test_squared_error_finds_a_linear_map():
    model = parsed(
        "g (float[N, 6] x) => (float[N, 1] y) { p = MatMul(x, w) \n y = Add(p, b) }",
        w=np.zeros((6, 1), "f"),
        b=np.zeros(1, "f"),
    )
    trained = systola.train(model, X, X @ np.arange(6) / 4 + 2, epochs=200)
    assert trained.loss == "mse"
    np.testing.assert_allclose(weights_of(trained.model)["w"][:, 0], np.arange(6) / 4, atol=0.02)
    np.testing.assert_allclose(weights_of(trained.model)["b"], 2, atol=0.02)


def test_a_fixed_batch_takes_rows_or_whole_samples():
    assert systola.train(dense(rows=4), X, Y).steps == 16
    assert systola.train(dense(rows=4), X.reshape(16, 4, 6), Y.reshape(16, 4)).steps == 16
    assert systola.train(dense(rows=1), X[:, None], Y).steps == 64


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_weights_keep_their_type_in_constant_nodes_too(dtype):
    model = parsed(
        "g (float[N, 6] x) => (float[N, 3] y) { w = Cast<to = 1>(h) \n y = MatMul(x, w) }"
    )
    value = numpy_helper.from_array(np.zeros((6, 3), dtype))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["h"], value=value))
    trained = onnx.load_from_string(systola.train(model, X, Y, epochs=20).model)
    weights = numpy_helper.to_array(trained.graph.node[0].attribute[0].t)
    assert weights.dtype == dtype
    assert np.mean((X @ weights.astype("f")).argmax(1) == Y) > 0.7


def test_external_weights_come_along(tmp_path):
    (tmp_path / "a").mkdir()
    onnx.save(dense(), tmp_path / "a/m.onnx", save_as_external_data=True, size_threshold=0)
    systola.train(tmp_path / "a/m.onnx", X, Y, output=tmp_path / "out.onnx")
    np.testing.assert_array_equal(
        weights_of(onnx.load(tmp_path / "out.onnx"))["u"], weights_of(dense())["u"]
    )


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y[:10]), {}, "64 examples"),
        ((X, Y + 1), {}, "classes 0 to 2"),
        ((X, Y + 0.5), {}, "classes 0 to 2"),
        ((X, np.ones((64, 2))), {}, "16 classes or 48 values"),
        ((X[:, :5], Y), {}, "no stack of examples for input 'x'"),
        ((np.where(X > 2, np.nan, X), Y), {}, "is nan"),
        ((X, Y), {"trainable": "secnd"}, "did you mean 'second'"),
        ((X, Y), {"learning_rate": -1}, "positive"),
        ((X, Y), {"loss": "hinge"}, "cross-entropy or mse"),
        ((X, Y), {"calibrate": X, "device": "systemc"}, "its own data"),
        ((X, Y), {"batch_size": 8, "dims": {"N": 4}}, "open first axis"),
        ((X, Y), {"output": "/nowhere/a.onnx"}, "no file can be written"),
    ],
)
def test_bad_requests_name_their_cause(arguments, options, message):
    with pytest.raises(systola.InputError, match=message):
        systola.train(dense(), *arguments, **options)


def test_weights_behind_a_choice_are_refused():
    model = parsed(
        "g (float[N, 6] x) => (float[N, 3] y) { p = MatMul(x, w) \n y = Hardmax(p) }",
        w=normal(6, 3),
    )
    with pytest.raises(systola.InputError, match="no gradient reaches 'w'"):
        systola.train(model, X, Y)


@pytest.mark.parametrize("device", ["cpu", "systemc"])
def test_divergence_stops_and_writes_no_bad_weights(tmp_path, device):
    wild = {"optimizer": "sgd", "clip": 0, "learning_rate": 10, "epochs": 50, "device": device}
    with pytest.raises(systola.ProgramFault, match=r"diverged in epoch 1.*nothing is written"):
        systola.train(dense(), X, normal(64, 3), output=tmp_path / "a.onnx", **wild)
    assert not list(tmp_path.iterdir())


def test_a_run_that_its_caller_stops_keeps_that_epochs_weights(tmp_path):
    def stop(epoch, loss):
        if epoch == 3:
            raise KeyboardInterrupt

    options = {"learning_rate": 0.01, "constant_rate": True}
    with pytest.raises(KeyboardInterrupt):
        systola.train(dense(), X, Y, epochs=9, on_epoch=stop, output=tmp_path / "a.onnx", **options)
    assert (tmp_path / "a.onnx").read_bytes() == systola.train(
        dense(), X, Y, epochs=3, **options
    ).model


def test_the_command_keeps_its_weights_when_it_is_interrupted(tmp_path, command):
    np.save(tmp_path / "x.npy", SEEN[0])
    np.savetxt(tmp_path / "y.txt", SEEN[1], "%d")
    words = [command, "train", DIGITS, "--input", "x.npy", "--labels", "y.txt", "-o", "a.onnx"]
    with subprocess.Popen(
        [*words, "--epochs", "10000000", "--json", "a.json"], cwd=tmp_path, stderr=subprocess.PIPE
    ) as process:
        for line in process.stderr:
            if b"epoch 20 of" in line:
                process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert accuracy(tmp_path / "a.onnx") > 0.7
    assert len(json.loads((tmp_path / "a.json").read_text())["losses"]) >= 20


def test_the_mean_is_weighted_and_keeps_what_all_agree_on():
    mask = np.float32([0, -np.inf, 0.1])
    models = [dense(w=normal(8, 3), b=mask) for _ in range(3)]
    mean = weights_of(systola.average(models, [1, 0, 3]))
    each = [weights_of(model) for model in models]
    np.testing.assert_allclose(mean["w"], (each[0]["w"] + 3 * each[2]["w"]) / 4, 1e-5, 1e-7)
    np.testing.assert_array_equal(mean["b"], mask)
    assert np.isfinite(
        peer(onnx.load_from_string(systola.average(models[:2])), {"x": X})[0][:, 0]
    ).all()


@pytest.mark.parametrize(
    ("other", "counts", "message"),
    [
        (dense(b=np.zeros((1, 3), "f")), None, r"'b' is float32\[1x3\], not float32\[3\]"),
        (dense("Tanh"), None, "node 'y' is another"),
        (dense(extra=[1]), None, "also has the tensor 'extra'"),
        (dense(b=np.full(3, np.nan, "f")), None, "'b' holds nan"),
        (dense(), [1], "1 number for 2 models"),
        (dense(), [0, 0], "not all 0"),
        (dense(), [2, -1], "from 0 up"),
    ],
)
def test_unlike_models_have_no_mean(other, counts, message):
    with pytest.raises(systola.InputError, match=message):
        systola.average([dense(), other], counts)


@pytest.mark.parametrize("options", [[], ["--dask"]])
def test_federated_rounds_learn_all_classes_from_clients_that_lack_some(options):
    script = ROOT / "examples/federated/rounds.py"
    lines = subprocess.check_output([sys.executable, script, *options], text=True).splitlines()
    alone, together = (float(line.split()[-1].rstrip("%")) for line in (lines[1], lines[-1]))
    assert alone < 60
    assert together > 80


@pytest.mark.parametrize("hidden", [1, -1e9])
def test_a_mask_is_trained_only_by_its_own_name(hidden):
    op = "Mul" if hidden == 1 else "Add"
    model = parsed(
        f"g (float[N, 6] x) => (float[N, 3] y) {{ p = MatMul(x, w)\n y = {op}(p, mask) }}",
        w=normal(6, 3),
        mask=np.float32([[hidden, 0, hidden]]),
    )
    for trainable, names in ((None, {"w"}), ("all", {"w"}), ("mask", {"mask"})):
        assert set(systola.train(model, timing_only=True, trainable=trainable).trainable) == names
