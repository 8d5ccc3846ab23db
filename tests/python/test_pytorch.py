"""A `torch.nn.Module` as a model, against the module itself."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import systola


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.layers = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Dropout(0.5))
        self.layers[1].running_mean.normal_()

    def forward(self, image, gate, scale=1.0):
        return self.layers(image) * gate * scale


IMAGE, GATE = (torch.linspace(-1, 1, 3 * 36).reshape(1, 3, 6, 6), torch.ones(1, 8, 1, 1))


def test_a_module_in_training_runs_as_after_eval_and_stays_as_it_was():
    module = Gated()
    module.layers[0].eval()
    modes = [part.training for part in module.modules()]
    session = systola.Session(module, {"image": IMAGE, "gate": GATE, "scale": 2.0}, device="cpu")
    assert [part.training for part in module.modules()] == modes
    image, gate = torch.rand(1, 3, 6, 6, requires_grad=True), GATE.bfloat16()
    (got,) = session.run(None, {"image": image, "gate": gate})
    np.testing.assert_allclose(got, module.eval()(image, GATE, 2.0).detach(), atol=1e-5)


def test_examples_do_not_calibrate():
    module, zeros = Gated().eval(), (torch.zeros(1, 3, 6, 6), np.zeros((1, 8, 1, 1), np.float32))
    feed = {"image": IMAGE, "gate": GATE}
    (got,) = systola.compile(module, zeros, calibrate=feed).run(None, feed)
    want = module(IMAGE, GATE).detach().numpy()
    assert np.linalg.norm(got - want) < 0.03 * np.linalg.norm(want)
    with pytest.raises(systola.InputError, match="example inputs do not calibrate"):
        systola.compile(module, inputs=zeros)


def test_one_tensor_is_the_only_argument():
    assert systola.timing(nn.Linear(40, 24), torch.zeros(3, 40)).macs == 3 * 40 * 24


def test_what_cannot_be_exported_names_its_cause():
    module = nn.Linear(4, 2)
    with pytest.raises(systola.InputError, match="Linear needs example inputs"):
        systola.timing(module)
    with pytest.raises(systola.InputError, match=r"cannot export the module Linear: .*\b5\b"):
        systola.timing(module, torch.zeros(1, 5))
    assert module.training
    with pytest.raises(systola.InputError, match="2 GiB"):
        systola.timing(nn.Linear(2**15, 2**15, device="meta"), torch.zeros(1, 2**15))
    with pytest.raises(TypeError, match="export it to ONNX"):
        systola.Generator(module)
    with pytest.raises(TypeError, match=r"run\(\) takes"):
        systola.Session("model.onnx", {"image": IMAGE})


def test_the_package_does_not_import_pytorch():
    code = "import sys, systola; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
