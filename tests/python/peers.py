"""Small models from text, and their results beside ONNX Runtime's."""

import numpy as np
import onnxruntime
from onnx import numpy_helper, parser

import systola

RANDOM = np.random.default_rng(0)
FLOAT_DEVICES = ("reference", "cpu", "ptx-sim")


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def parsed(text, **constants):
    model = parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def peer(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


def assert_close(found, expected, tolerance=1e-5):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ours.dtype.kind == "f":
            assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs)
        else:
            np.testing.assert_array_equal(ours, theirs)


def assert_runs_everywhere(model, feed):
    """Gives the NPU's figures."""
    expected = peer(model, feed)
    for device in FLOAT_DEVICES:
        assert_close(systola.Session(model, device=device).run(None, feed), expected)
    result = systola.Session(model, calibrate=feed).profile(None, feed)
    assert_close(result.outputs, expected, 0.04)
    return result.figures
