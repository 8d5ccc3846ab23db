"""The GPU's kernels by OpenCL, under Oclgrind's checks, and as AMD's code objects."""

import json
import os
import re
import shutil
import subprocess

import networks
import numpy as np
import onnx
import pytest
from peers import assert_close, normal, parsed, peer
from small_models import DIGITS, FEED, IMAGES
from test_gradients import NETWORKS, exported, fresh

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

# A block for a long sum, a warp for a short one, rows, and a product whose depth is split.
MIXED = parsed(
    """g (float[3, 4500] x) => (float[3, 1] total, float[3, 33] y) {
        total = ReduceSum(x, last)
        p = MatMul(x, w)
        y = Softmax(p)
    }""",
    last=[1],
    w=normal(4500, 33) / 60,
)


def case(name):
    if name == "mixed":
        return MIXED, normal(3, 4500)
    kind, x, _ = NETWORKS[name]
    return onnx.load_from_string(exported(fresh(kind), x)), x


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="Debian 13 has no Oclgrind")
@pytest.mark.parametrize("options", [[], ["--quantized", "--precision", "int8"]])
@pytest.mark.parametrize("name", ["mixed", "residual", "encoder"])
def test_oclgrind_finds_no_race_and_no_access_out_of_bounds(tmp_path, command, name, options):
    model, x = case(name)
    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    run = [command, "run", "m.onnx", "--input", "x.npy", "--on", "opencl", "--no-host", *options]
    subprocess.run(
        [
            "oclgrind",
            "--data-races",
            "--check-api",
            "--log",
            "log",
            *run,
            "--output-dir",
            "out",
            "--json",
            "run.json",
        ],
        cwd=tmp_path,
        check=True,
    )
    assert "Oclgrind" in json.loads((tmp_path / "run.json").read_text())["processor"]
    assert (tmp_path / "log").read_text() == ""
    outputs = [np.load(file) for file in sorted((tmp_path / "out").glob("*.npy"))]
    assert_close(outputs, peer(model, {model.graph.input[0].name: x}), 0.05 if options else 1e-5)


def test_quantised_kernels_have_the_npus_bits():
    options = {"calibrate": {"image": IMAGES[:16]}, "max_error": 0.003}
    npu = systola.Session(DIGITS, **options).run(None, FEED)
    opencl = systola.Session(DIGITS, device="opencl", quantized=True, **options).run(None, FEED)
    np.testing.assert_array_equal(opencl, npu)


def test_a_stored_program_runs_on_opencl_by_itself_and_from_the_launcher(tmp_path, command):
    program = systola.compile(DIGITS, target="gpu", gpu_arch="opencl")
    expected = peer(onnx.load(DIGITS), FEED)
    result = systola.Session(program).profile(None, FEED)
    assert_close(result.outputs, expected)
    assert result.figures.device == "opencl"
    assert 0 < result.figures.gpu_seconds < result.figures.run_seconds
    program.save(tmp_path / "a.gpu")
    np.save(tmp_path / "x.npy", FEED["image"])
    for i, words in enumerate([[command, "run"], [command.with_name("systola-gpu-run")]]):
        given = ["a.gpu", "--input", "x.npy", "--output-dir", f"out{i}"]
        subprocess.run([*words, *given], cwd=tmp_path, check=True)
        assert_close([np.load(tmp_path / f"out{i}/output_0.npy")], expected)
    with pytest.raises(systola.InputError, match="code for opencl does not run on 'ptx-sim'"):
        systola.Session(program, device="ptx-sim")


def test_an_index_out_of_range_is_reported():
    model = parsed("g (int64[2] i) => (float[2, 3] y) { y = Gather(w, i) }", w=normal(5, 3))
    with pytest.raises(systola.InputError, match="index 7"):
        systola.Session(model, device="opencl").run(None, {"i": [1, 7]})


@pytest.mark.parametrize(
    ("variable", "message"),
    [("OCL_ICD_VENDORS", "finds no device"), ("SYSTOLA_OPENCL_DEVICE", "the devices are")],
)
def test_an_absent_device_is_named(tmp_path, command, variable, message):
    result = subprocess.run(
        [command, "run", DIGITS, "--on", "opencl"],
        env={**os.environ, variable: str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize("arch", ["gfx90a", "gfx1100"])
@pytest.mark.parametrize("network", [networks.resnet50, networks.mobilenet_v2, networks.bert_base])
def test_amds_code_objects_are_linked_and_spill_nothing(tmp_path, network, arch):
    onnx.save(network(), tmp_path / "m.onnx")
    program = systola.compile(
        tmp_path / "m.onnx", target="gpu", gpu_arch=arch, emit=tmp_path / "out", random_weights=True
    )
    (code,) = (file.read_bytes() for file in tmp_path.glob("out/*.hsaco"))
    assert code[:4] + code[16:19] == b"\x7fELF\x03\x00\xe0"
    assert f"amdgcn-amd-amdhsa--{arch}".encode() in code
    (text,) = (file.read_text() for file in tmp_path.glob("out/*.s"))
    assert set(re.findall(r"(?:spill_count|private_segment_fixed_size): +(\d+)", text)) == {"0"}
    with pytest.raises(systola.InputError, match="--on opencl runs a model on AMD's GPUs"):
        systola.Session(program, device="opencl")
