"""What makes values doubtful is said where they are shown, also long after the compile."""

import subprocess

import numpy as np
import onnx
import pytest
from peers import normal, parsed
from small_models import DIGITS, IMAGES

import systola

FEED = {"image": IMAGES[0]}
quietly = pytest.mark.filterwarnings("ignore")


def said_by_a_run(program, feed=FEED):
    with pytest.warns(systola.SystolaWarning) as warnings:
        systola.Session(bytes(program)).run(None, feed)
    return "\n".join(str(warning.message) for warning in warnings)


@quietly
@pytest.mark.parametrize("target", ["npu", "cpu"])
def test_a_program_repeats_that_its_weights_are_random_until_it_gets_real_ones(target, tmp_path):
    onnx.save(onnx.load(DIGITS), tmp_path / "m.onnx", save_as_external_data=True, location="w")
    (tmp_path / "w").unlink()
    program = systola.compile(tmp_path / "m.onnx", target=target, random_weights=True)
    said = said_by_a_run(program, {"image": IMAGES[0] / 16})
    assert "random weights" in said and ("random data" in said) == (target == "npu")
    samples = {"image": IMAGES[:32]} if target == "npu" else None
    with np.testing.assert_no_warnings():
        systola.update(program, DIGITS, calibrate=samples).run(None, FEED)


@quietly
def test_a_program_repeats_that_it_misses_its_bound():
    program = systola.compile(DIGITS, calibrate={"image": IMAGES[:8]}, max_error=1e-8)
    assert "no widening reaches the bound of 1e-08" in said_by_a_run(program)


@quietly
def test_a_random_operator_says_that_it_always_draws_the_same():
    model = parsed("g (float[4] x) => (float[4] y) { n = RandomNormalLike(x)\n y = Add(x, n) }")
    program = systola.compile(model, target="cpu")
    assert "RandomNormalLike is seeded" in said_by_a_run(program, {"x": normal(4)})


def test_the_float_reference_says_that_it_ignores_samples():
    with pytest.warns(systola.SystolaWarning, match="--calibrate is not used"):
        systola.Session(DIGITS, device="reference", calibrate=FEED).run(None, FEED)


def test_a_summary_gives_the_loss_of_four_bit_weights(command):
    words = [command, "run", DIGITS, "--weights", "int4"]
    assert "weights are rounded to 4 bits" in subprocess.check_output(words, text=True)


def test_a_program_for_amd_is_not_sent_to_the_ptx_simulator():
    with pytest.raises(systola.InputError, match="nothing here loads a code object for gfx90a"):
        systola.compile(DIGITS, target="gpu", gpu_arch="gfx90a").run(None, FEED)
