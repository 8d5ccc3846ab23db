"""ONNX's backend interface, and ONNX's own runner through it. Only node cases run: the others
would download models."""

import fnmatch
import functools
import os
import warnings
from pathlib import Path

import numpy as np
import onnx.backend.test
import pytest
from onnx import helper
from small_models import unary

import systola
import systola.backend

LONG = "SYSTOLA_LONG_TESTS" in os.environ
KINDS = ("refused", "rounded")


def patterns(kind):
    lines = (Path(__file__).parent / f"backend_{kind}.txt").read_text().splitlines()
    return [word for line in lines for word in line.partition("#")[0].split()]


def matching(pattern, device):
    return fnmatch.filter(node_cases(), pattern.removeprefix(f"{device}:"))


@functools.cache
def node_cases():
    with warnings.catch_warnings(action="ignore"):
        runner = onnx.backend.test.BackendTest(systola.backend.Backend, __name__)
    suite = runner.test_cases["OnnxBackendNodeModelTest"]
    methods = fnmatch.filter(dir(suite), "test_*_cpu")
    # These expect NumPy's own random numbers.
    methods = [
        name for name in methods if not fnmatch.fnmatch(name, "test_bernoulli*_expanded_cpu")
    ]
    return {
        method[len("test_") : -len("_cpu")]: getattr(suite(method), method) for method in methods
    }


def outcome(case):
    """Any greater difference than rounding is raised."""
    try:
        case()
    except systola.InputError:
        return "refused"
    except AssertionError:
        case(rtol=2e-3, atol=1e-6)
        return "rounded"
    return "passes"


@pytest.mark.parametrize(("device", "step"), [("reference", 8), ("cpu", 64)])
def test_each_node_case_passes_or_is_listed(monkeypatch, device, step):
    cases = node_cases()
    monkeypatch.setitem(systola.backend._ONNX_DEVICES, "CPU", device)
    listed = {name: kind for kind in KINDS for p in patterns(kind) for name in matching(p, device)}
    chosen = list(cases)[:: 1 if LONG else step] + (list(listed) if device == "reference" else [])
    found = {name: outcome(cases[name]) for name in dict.fromkeys(chosen)}
    assert {name: kind for name, kind in found.items() if kind != listed.get(name, "passes")} == {}
    assert "passes" in found.values()


@pytest.mark.parametrize("kind", KINDS)
def test_no_listed_case_has_gone(kind):
    assert [p for p in patterns(kind) if not matching(p, "cpu")] == []


def test_a_model_takes_a_list_a_dict_or_an_array():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    prepared = systola.backend.prepare(unary("Neg"), "CPU", threads=1)
    for inputs in ([x], (x,), {"x": x}, x):
        outputs = prepared.run(inputs)
        np.testing.assert_array_equal(outputs["y"], -x)
        assert outputs[0] is outputs["y"]
    with pytest.raises(systola.InputError, match="expected 1 inputs"):
        prepared.run([x, x])
    (y,) = systola.backend.run_model(unary("Neg"), [x], "systemc")
    np.testing.assert_allclose(y, -x, atol=0.05)


def test_a_node_runs_alone():
    x = np.array([-2, 0, 3], np.float16)
    clip = helper.make_node("Clip", ["x", "", "most"], ["y"])
    for info in (None, [(x.dtype, x.shape)]):
        (y,) = systola.backend.run_node(clip, [x, np.float16(1)], outputs_info=info)
        np.testing.assert_array_equal(y, np.minimum(x, 1), strict=True)
    old = helper.make_node("Unsqueeze", ["x"], ["y"], axes=[0])
    assert systola.backend.run_node(old, [x], opset_version=11)[0].shape == (1, 3)


def test_devices():
    names = ("CPU", "systemc", "ptx-sim", "TPU", "CUDA:1")
    assert list(map(systola.backend.supports_device, names)) == [True, True, True, False, False]
