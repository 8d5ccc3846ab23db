"""New weights in a compiled program. The oracle is a fresh compile of the new model."""

import re
import subprocess

import numpy as np
import onnx
import pytest
from decoders import WORDS, WRITERS
from onnx import numpy_helper
from onnxruntime import quantization
from peers import assert_close, normal, parsed, peer
from small_models import DIGITS, IMAGES, ROOT
from test_gradients import NETWORKS, exported, fresh
from test_run_time_flow import BOTH, EASY, GATED, HARD

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

SAMPLES = {"image": IMAGES[:32]}
FEED = {"image": IMAGES[40]}


def changed(model, seed=0, by=0.3):
    proto = onnx.load_from_string(model if isinstance(model, bytes) else model.SerializeToString())
    random = np.random.default_rng(seed)
    for tensor in proto.graph.initializer:
        value = numpy_helper.to_array(tensor)
        if value.dtype == np.float32 and value.size > 1:
            noisy = value * random.uniform(1 - by, 1 + by, value.shape).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(noisy, tensor.name))
    return proto


OLD = onnx.load(DIGITS)
NEW = changed(OLD)


def network(name):
    kind, x, _ = NETWORKS[name]
    model = exported(fresh(kind), x)
    return model, {onnx.load_from_string(model).graph.input[0].name: x}


# Both addends saturate, so their scales and zero points are equal until the weights change.
TIED = parsed(
    """g (float[1, 8, 6, 6] x) => (float[1, 8, 6, 6] y) {
        p = Conv(x, u)
        a = Clip(p, low, high)
        q = Conv<pads = [1, 1, 1, 1]>(a, v)
        b = Clip(q, low, high)
        r = Conv(b, w)
        s = Sum(r, a, b)
        e = Pad(s, pads, one)
        y = Conv(e, k)
    }""",
    **{"u": normal(8, 8, 1, 1), "v": normal(8, 8, 3, 3), "w": normal(8, 8, 1, 1) / 9},
    **{"low": np.float32(-1), "high": np.float32(1), "one": np.float32(1.5)},
    k=normal(8, 8, 3, 3),
    pads=[0, 0, 1, 1] * 2,
)
HARDWARE = [
    {},
    {"config": "tiny8", "no_fusion": True},
    {"config": "server64"},
    {"config": "mid32", "settings": {"cores": 4}},
    {"settings": {"array.dataflow": "input"}},
    {"config": ROOT / "examples/custom-instruction/config.yaml"},
]


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize("name", NETWORKS)
def test_an_update_is_a_fresh_compile_to_the_byte(name, hardware):
    model, samples = network(name)
    new = changed(model)
    options = {"precision": "int8", **hardware}
    old = systola.compile(model, calibrate=samples, **options)
    updated = systola.update(old, new, calibrate=samples)
    assert updated != old
    assert updated == systola.compile(new, calibrate=samples, **options)
    assert systola.update(updated, model, calibrate=samples) == old


def test_numbers_that_were_equal_by_chance_come_apart():
    loud, quiet = {"x": normal(1, 8, 6, 6)}, {"x": abs(normal(1, 8, 6, 6)) / 90}
    old = systola.compile(TIED, calibrate=loud, precision="int8")
    updated = systola.update(old, changed(TIED), calibrate=quiet)
    assert updated == systola.compile(changed(TIED), calibrate=quiet, precision="int8")


def test_widened_layers_stay_so_and_the_cycles_with_them():
    old = systola.compile(OLD, calibrate=SAMPLES, max_error=0.002)
    assert systola.timing(old).cycles > systola.timing(OLD).cycles
    for samples in (SAMPLES, None):
        updated = systola.update(old, changed(OLD, by=0.05), calibrate=samples)
        assert systola.timing(updated).cycles == systola.timing(old).cycles
        assert_close(updated.run(None, FEED), peer(changed(OLD, by=0.05), FEED), 0.01)


@pytest.mark.parametrize("factor", [0.3, 1.1, 3])
def test_without_samples_the_ranges_follow_the_weights(factor):
    old = systola.compile(OLD, calibrate=SAMPLES)
    new = changed(OLD, by=0.5)
    for tensor in new.graph.initializer:
        if len(tensor.dims) == 4:
            tensor.CopyFrom(
                numpy_helper.from_array(factor * numpy_helper.to_array(tensor), tensor.name)
            )
    with pytest.warns(systola.SystolaWarning, match="estimated"):
        updated = systola.update(old, new)
    feeds = [{"image": image} for image in IMAGES[40:60]]
    found = np.array([updated.run(None, feed) for feed in feeds])
    assert_close([found], [np.array([peer(new, feed) for feed in feeds])], 0.04)
    assert systola.update(updated, OLD) == old


@pytest.mark.parametrize("weight_type", ["QInt8", "QUInt8"])
def test_a_quantised_model_brings_its_own_scales_and_zero_points(tmp_path, weight_type):
    def quantized(model, name):
        class Reader(quantization.CalibrationDataReader):
            feeds = iter({"image": image} for image in IMAGES[:8])

            def get_next(self):
                return next(self.feeds, None)

        onnx.save(model, tmp_path / "float.onnx")
        kind = quantization.QuantType[weight_type]
        quantization.quantize_static(
            tmp_path / "float.onnx",
            tmp_path / name,
            Reader(),
            weight_type=kind,
            activation_type=kind,
        )
        return tmp_path / name

    old, new = quantized(OLD, "old.onnx"), quantized(NEW, "new.onnx")
    assert systola.update(systola.compile(old), new) == systola.compile(new)


def test_branches_and_host_stages_take_new_weights():
    old, new = systola.compile(GATED, calibrate=BOTH), changed(GATED, by=0.1)
    for samples in (BOTH, HARD):
        updated = systola.update(old, new, calibrate=samples)
        for feed in (HARD, EASY):
            assert_close(updated.run(None, feed), peer(new, feed), 0.1 if samples is HARD else 0.04)
    with pytest.raises(systola.InputError, match="give --calibrate"):
        systola.update(old, new)
    only_easy = systola.update(systola.compile(GATED, calibrate=EASY), new, calibrate=BOTH)
    assert_close(only_easy.run(None, HARD), peer(new, HARD), 0.04)


@pytest.mark.parametrize("weights", [None, "int4"])
def test_a_decoders_program_takes_new_weights(tmp_path, weights):
    next(iter(WRITERS.values()))(tmp_path / "old.onnx")
    new = changed(onnx.load(tmp_path / "old.onnx"), by=0.1)
    rows = np.random.default_rng(2).integers(0, WORDS, (2, 20))
    options = {"context": 32, "calibrate": rows, "precision": "int8", "weights": weights}
    old = systola.compile(tmp_path / "old.onnx", **options)
    assert systola.update(old, new, calibrate=rows) == systola.compile(new, **options) != old
    assert systola.update(systola.update(old, new), tmp_path / "old.onnx") == old


def test_a_stream_and_its_settings_survive():
    model = parsed(
        """g (float[1, 8] x, float[1, 8] h, int64[2] to) => (float[2, 4] y, float[1, 8] next) {
            p = MatMul(x, w)
            s = Add(p, h)
            next = Tanh(s)
            y = Reshape(next, to)
        }""",
        w=normal(8, 8),
    )
    frames = {"x": normal(9, 1, 8), "to": [2, 4]}
    options = {"state": {"h": "next"}, "inputs": {"to": [2, 4]}, "calibrate": frames}
    old = systola.compile(model, **options)
    new = changed(model)
    assert systola.update(old, new, calibrate=frames) == systola.compile(new, **options)


@pytest.mark.parametrize("options", [{}, {"float16": True}, {"quantized": True}])
@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_kernels_keep_their_code_unless_it_holds_scales(target, options, recwarn):
    samples = {"calibrate": normal(1, 8, 6, 6)} if "quantized" in options else {}
    options = {"target": target, **options, **samples, **({"precision": "int8"} if samples else {})}
    updated = systola.update(systola.compile(TIED, **options), changed(TIED), **samples)
    assert any("generated again" in str(w.message) for w in recwarn) == bool(samples)
    assert updated == systola.compile(changed(TIED), **options)


def test_a_program_for_another_processor_stays_so():
    options = {"target": "cpu", "triple": "aarch64-linux-gnu", "cpu": "neoverse-n1"}
    assert systola.update(systola.compile(OLD, **options), NEW) == systola.compile(NEW, **options)


@pytest.mark.parametrize("device", ["systemc", "cpu", "reference", "ptx-sim", "program"])
def test_a_session_takes_new_weights_in_memory_or_stays_as_it_was(device):
    samples = {"calibrate": SAMPLES} if device in ("systemc", "program") else {}
    if device == "program":
        session = systola.Session(systola.compile(OLD, **samples), settings={"dram.latency": 7})
    else:
        session = systola.Session(OLD, device=device, **samples)
    before = session.profile(None, FEED)
    with pytest.raises(systola.InputError, match="has no tensor"):
        session.update(TIED)
    np.testing.assert_array_equal(session.run(None, FEED), before.outputs)
    session.update(NEW, **samples)
    after = session.profile(None, FEED)
    assert_close(after.outputs, peer(NEW, FEED), 0.03 if samples else 1e-5)
    assert after.figures.cycles == before.figures.cycles
    if device != "program":
        batch = {"image": IMAGES[:3, 0]}
        assert_close(session.run(None, batch), peer(NEW, batch), 0.03)


def small(op="Relu", slope=0.25, **others):
    return parsed(
        f"""g (float[4, 8] x) => (float[4, N] y) {{
            [layer] p = MatMul(x, w)
            [slope] s = PRelu(p, a)
            [last] y = {op}(s)
        }}""",
        **{"w": np.eye(8, dtype="f") - np.eye(8, k=1, dtype="f"), "a": np.float32([slope])}
        | others,
    )


X = {"x": normal(4, 8)}


def test_a_scalar_weight_is_an_operand_that_changes_too():
    new = small("Tanh", 0.1)
    updated = systola.update(systola.compile(small("Tanh"), calibrate=X), new, calibrate=X)
    assert_close(updated.run(None, X), peer(new, X), 0.02)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (small(w=normal(8, 9)), r"'w' is float32\[8x9\], and the program's is float32\[8x8\]"),
        (small("Tanh"), "differs from the program's at node '(slope|last)'"),
        (small(more=normal(2)), "it has the tensor 'more'"),
    ],
)
@pytest.mark.parametrize("target", ["npu", "cpu", "gpu"])
def test_another_model_is_refused_by_name(tmp_path, command, target, other, message):
    old = systola.compile(small(), target=target, inputs=X)
    with pytest.raises(systola.InputError, match=message):
        systola.update(old, other)
    old.save(tmp_path / "p")
    onnx.save(other, tmp_path / "m.onnx")
    words = [command, "update", "p", "--weights", "m.onnx", "-o", "p"]
    assert subprocess.run(words, cwd=tmp_path, capture_output=True, check=False).returncode == 2
    assert (tmp_path / "p").read_bytes() == bytes(old)


def test_a_sparse_program_refuses_dense_weights():
    def model(weights):
        return parsed(
            "g (float[9, 64] x) => (float[9, 64] y) { [layer] y = MatMul(x, w) }", w=weights
        )

    options = {"calibrate": normal(9, 64), "precision": "int8"}
    old = systola.compile(
        model(np.eye(64, dtype="f")), settings={"array.sparsity": "2:4"}, **options
    )
    assert systola.update(old, model(np.eye(64, k=3, dtype="f"))) != old
    with pytest.raises(systola.InputError, match=r"layer.*not 2:4 sparse"):
        systola.update(old, model(normal(64, 64)))


def test_assembly_keeps_the_origin_and_an_edit_is_noticed(tmp_path, command):
    def assembled(text):
        (tmp_path / "b.s").write_text(text)
        subprocess.run([command, "asm", "b.s", "-o", "b.npu"], cwd=tmp_path, check=True)
        return systola.Program.load(tmp_path / "b.npu")

    old = systola.compile(OLD, calibrate=SAMPLES)
    old.save(tmp_path / "a.npu")
    subprocess.run([command, "disasm", "a.npu", "-o", "a.s"], cwd=tmp_path, check=True)
    text = (tmp_path / "a.s").read_text()
    assert assembled(text) == old
    with pytest.raises(systola.InputError, match="changed after it was compiled"):
        systola.update(assembled(re.sub(r"(\n *matmul\w*)", r"\1 weight_zero_point=3", text)), NEW)
    with pytest.raises(systola.InputError, match="compile its model once more"):
        systola.update(assembled(text[: text.index(".origin")]), NEW)
    with pytest.raises(systola.InputError, match="damaged"):
        systola.update(assembled(text[: text.rindex(".origin") - 200] + "\n"), NEW)
