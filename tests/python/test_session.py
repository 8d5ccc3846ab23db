"""Sessions: models, arrays, calibration, warnings and errors."""

import gc
import pickle
import shutil
import subprocess
import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from small_models import CALIBRATION, DIGITS, FEED, IMAGES, declare, dense, model_of, unary

import systola

pytestmark = pytest.mark.filterwarnings("error")


def identity(dtype, shape=(2, 3)):
    session = systola.Session(unary("Identity", dtype, shape), device="reference")
    return lambda value: session.run(None, {"x": value})[0]


@pytest.mark.parametrize("device", ["reference", "cpu", "ptx-sim"])
def test_float_devices_agree_with_onnx(device):
    (want,) = ReferenceEvaluator(str(DIGITS)).run(None, FEED)
    (got,) = systola.Session(DIGITS, device=device).run(None, FEED)
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, want, atol=1e-4)


def test_the_npu_gives_the_command_lines_bits(command, tmp_path):
    np.save(tmp_path / "x.npy", IMAGES[0])
    options = ["--input", tmp_path / "x.npy", "--calibrate", CALIBRATION, "--output-dir", tmp_path]
    subprocess.run([command, "run", DIGITS, *options], check=True, capture_output=True)
    (got,) = systola.Session(DIGITS, calibrate=CALIBRATION).run(None, FEED)
    np.testing.assert_array_equal(got, np.load(tmp_path / "output_0.npy"), strict=True)


def test_a_model_comes_in_any_form():
    data = DIGITS.read_bytes()
    forms = [str(DIGITS), data, bytearray(data), memoryview(data), onnx.load(DIGITS)]
    want = systola.Session(DIGITS, device="reference").run(None, FEED)
    for form in forms:
        np.testing.assert_array_equal(
            systola.Session(form, device="reference").run(None, FEED), want
        )
    with pytest.raises(TypeError, match="ModelProto or a Program, not int"):
        systola.Session(3)


def test_ports_are_as_in_onnx_runtime():
    session = systola.Session(DIGITS, device="reference")
    (image,), (scores,) = session.get_inputs(), session.get_outputs()
    assert (image.name, image.shape, image.type) == ("image", ["batch", 1, 8, 8], "tensor(float)")
    assert (scores.name, scores.shape, scores.dtype) == ("scores", ["batch", 10], "float32")
    (x,) = systola.Session(unary("Not", "bool", [None, 2]), device="reference").get_inputs()
    assert (x.shape, x.type) == ([None, 2], "tensor(bool)")


def test_other_tensors_and_shapes_outlive_the_models_source(tmp_path):
    model, w = dense("rows", 4, 3)
    onnx.save(model, tmp_path / "dense.onnx")
    sessions = [systola.Session(m, device="reference") for m in (model, tmp_path / "dense.onnx")]
    (tmp_path / "dense.onnx").unlink()
    x = np.arange(20, dtype=np.float32).reshape(5, 4)
    for session in sessions:
        y, product = session.run(["y", "product"], {"x": x})
        np.testing.assert_allclose(product, x @ w, atol=1e-4)
        np.testing.assert_array_equal(y, np.maximum(product, 0))


def test_external_weights_are_found_from_another_folder(tmp_path, monkeypatch):
    model, w = dense("rows", 64, 64)
    onnx.save(model, tmp_path / "dense.onnx", save_as_external_data=True, location="weights")
    monkeypatch.chdir(tmp_path)
    session = systola.Session("dense.onnx", device="reference")
    monkeypatch.chdir("/")
    (y,) = session.run(None, {"x": np.eye(64, dtype=np.float32)})
    np.testing.assert_array_equal(y, np.maximum(w, 0))


class Wrapped:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def test_any_layout_of_an_array_keeps_its_values():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(2, 3)
    forms = [np.asfortranarray(x), x.astype(">f4"), x.repeat(2, 1)[:, ::2], x[::-1].copy()[::-1]]
    forms += [unaligned, x.tolist(), Wrapped(x), memoryview(x), np.ma.array(x)]
    forms += [x.astype(dtype) for dtype in ("u1", ">i8", "f2", "f8", ml_dtypes.bfloat16)]
    run = identity("float32")
    for form in forms:
        np.testing.assert_array_equal(run(form), x, strict=True)
    np.testing.assert_array_equal(run(np.broadcast_to(x[0], (2, 3))), [x[0], x[0]])


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"]
)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_every_element_type_comes_back(dtype, shape):
    x = np.random.default_rng(1).integers(0, 100, shape).astype(dtype)
    np.testing.assert_array_equal(identity(dtype, shape)(x), x, strict=True)


@pytest.mark.parametrize(
    ("dtype", "value"), [("f4", 0.1), ("f2", 2049), ("f4", 2**24 + 1), ("f4", 2**53 + 1)]
)
def test_rounding_warns_at_the_callers_line(dtype, value):
    with pytest.warns(systola.SystolaWarning, match="'x': rounded from") as caught:
        identity(dtype, [1])([value])
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("dtype", "value", "cause"),
    [
        ("i4", [0.5], "cannot hold the value 0.5"),
        ("u1", [-1], "cannot hold the value -1"),
        ("i8", [2**63], "cannot hold"),
        ("i8", [2.0**63], "cannot hold"),
        ("f4", [1e300], "cannot hold"),
        ("?", [2], "cannot hold the value 2"),
        ("f4", np.array([1j]), "real numbers, not this complex128"),
        ("f4", np.ones(1, np.longdouble), "real numbers"),
        ("f4", "cat.png", "real numbers, not this str"),
        ("f4", None, "real numbers"),
        ("f4", [[1], [2, 3]], "input 'x'"),
        ("f4", np.ma.masked_all(1), "masked"),
        ("f4", [1, 2], "its shape is"),
    ],
)
def test_what_would_lose_a_value_is_refused(dtype, value, cause):
    with pytest.raises(systola.InputError, match=cause):
        identity(dtype, [1])(value)


def test_outputs_are_the_callers_own():
    session = systola.Session(unary("Identity"), device="cpu")
    x = np.ones((2, 3), np.float32)
    first, again = session.run(["y", "y"], {"x": x})
    first += 1
    session.run(None, {"x": x * 5})
    del session
    gc.collect()
    assert (x.sum(), first.sum(), again.sum()) == (6, 12, 6)


def test_calibration_comes_in_any_form():
    stack = np.load(CALIBRATION)
    want = systola.compile(DIGITS, calibrate=CALIBRATION)
    forms = [str(CALIBRATION), stack, stack[:, 0], Wrapped(stack), {"image": stack}, list(stack)]
    forms += [({"image": sample} for sample in stack), np.array_split(stack[:, 0], 3)]
    for form in forms:
        assert systola.compile(DIGITS, calibrate=form) == want
    assert systola.compile(DIGITS, calibrate=stack[:4] // 2) != want


def test_bad_calibration_is_refused():
    with pytest.raises(systola.InputError, match="no samples"):
        systola.Session(DIGITS, calibrate=iter([]))
    with pytest.raises(systola.InputError, match=r"calibration\[1\].*did you mean 'image'"):
        systola.Session(DIGITS, calibrate=[FEED, {"imag": IMAGES[0]}])
    inputs = [declare(name, "float32", [2]) for name in "ab"]
    add = model_of([helper.make_node("Add", ["a", "b"], ["y"])], inputs, [declare("y", "f4", [2])])
    with pytest.raises(systola.InputError, match="a dict with the inputs a, b"):
        systola.Session(add, calibrate=np.ones((4, 2)))


def test_a_warning_may_be_an_error_and_the_session_goes_on():
    session = systola.Session(DIGITS, device="functional")
    with pytest.raises(systola.SystolaWarning, match="calibrated on these same inputs"):
        session.run(None, FEED)
    with warnings.catch_warnings(record=True) as caught:
        assert session.run(None, FEED)[0].shape == (1, 10)
    assert not caught


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"device": "cpus"}, ["--on", "cpus"]),
        ({"config": "edge61"}, ["--config", "edge61"]),
        ({"settings": {"array": {"row": 8}}}, ["--set", "array.row=8"]),
        ({"device": "cpu", "config": "tiny8"}, ["--on", "cpu", "--config", "tiny8"]),
        ({"fetch": ["score"]}, ["--fetch", "score"]),
        ({"waves": "w.fst"}, ["--waves", "w.fst"]),
        ({"device": "cpu", "cpu": "z80"}, ["--on", "cpu", "--cpu", "z80"]),
    ],
)
def test_errors_have_the_command_lines_messages(command, keywords, flags):
    done = subprocess.run([command, "run", DIGITS, *flags], capture_output=True, text=True)
    with pytest.raises(ValueError) as caught:
        systola.Session(DIGITS, **keywords).run(None, FEED)
    assert done.stderr == f"systola: error: {caught.value}\n"
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.args) == (systola.InputError, caught.value.args)


@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({"calibration": 1}, TypeError, "no option 'calibration'; did you mean 'calibrate'"),
        ({"providers": []}, TypeError, "did you mean 'device'"),
        ({"settings": {"array": {"rows": 8}, "array.rows": 4}}, systola.InputError, "given twice"),
        ({"set": {}}, TypeError, "did you mean 'settings'"),
        ({"zzz": 1}, TypeError, "it has assume_sparse, calibrate"),
        ({"fetch": "scores"}, TypeError, "a list of names"),
        ({"fetch": {"scores": 1}}, TypeError, "a list of names"),
        ({"quantized": "no"}, TypeError, "True or False"),
        ({"threads": 1.5}, TypeError, "whole number"),
        ({"threads": 0}, systola.InputError, "from 1 to 1024"),
        ({"dims": {"batch": -1}}, systola.InputError, "batch"),
        ({"shapes": {"image": "1x1x8x8"}}, TypeError, "list of sizes"),
        ({"tiles": {"conv": [1, 2]}}, systola.InputError, "three or four"),
        ({"calibrate": ""}, systola.InputError, "empty"),
    ],
)
def test_a_bad_keyword_is_explained(keywords, error, cause):
    with pytest.raises(error, match=cause):
        systola.Session(DIGITS, **keywords)


def test_a_bad_call_is_explained():
    session = systola.Session(DIGITS, device="reference")
    with pytest.raises(systola.InputError, match="did you mean 'image'"):
        session.run(None, {"imag": IMAGES[0]})
    with pytest.raises(systola.InputError, match="input 'image' has no value"):
        session.run(None, {})
    with pytest.raises(TypeError, match="a dict of arrays"):
        session.run(None, IMAGES[0])
    with pytest.raises(TypeError, match="a list of names"):
        session.run("scores", FEED)
    with pytest.raises(TypeError, match="gives a Program"):
        pickle.dumps(session)
    with pytest.raises(systola.InputError, match="computes no outputs"):
        systola.Session(DIGITS, timing_only=True).run(None, FEED)


def test_a_path_need_not_be_utf8(tmp_path):
    path = tmp_path / "caf\udce9.onnx"
    with pytest.raises(systola.InputError, match=r"caf\\xe9"):
        systola.Session(path)
    shutil.copy(DIGITS, path)
    assert systola.timing(path, report=tmp_path / "report.html").cycles > 0
