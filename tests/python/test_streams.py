"""Models whose state stays on the device, against ONNX Runtime with the state fed back by hand."""

import subprocess

import numpy as np
import pytest
from onnx import save
from peers import assert_close, normal, parsed, peer

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

STATE = {"h": "next_h", "c": "next_c", "earlier": "next_earlier", "latest": "next_latest"}
ZEROS = {"h": (1, 1, 32), "c": (1, 1, 32), "earlier": (1, 1, 16), "latest": (1, 1, 16)}
FRAMES = normal(24, 1, 1, 16)
WEIGHTS = {"w": normal(1, 128, 48) / 7, "r": normal(1, 128, 32) / 6, "last": np.int64(2)}


def denoiser(ending="Identity(s)"):
    """An LSTM behind a line of two delays, of which one state is the other's next value."""
    return parsed(
        f"""g (float[1, 1, 32] h, float[1, 1, 16] x, float[1, 1, 32] c, float[1, 1, 16] latest,
            float[1, 1, 16] earlier)
        => (float[1, 1, 32] next_h, float[1, 1, 32] y, float[1, 1, 32] next_c,
            float[1, 1, 16] next_latest, float[1, 1, 16] next_earlier, float[1, 1, 16] delayed) {{
        next_latest = Identity(x)
        next_earlier = Identity(latest)
        delayed = Identity(earlier)
        window = Concat<axis = 2>(earlier, latest, x)
        all, next_h, next_c = LSTM<hidden_size = 32>(window, w, r, "", "", h, c)
        s = Add(next_h, h)
        y = {ending}
    }}""",
        **WEIGHTS,
    )


def expected(model):
    state, outputs = {name: np.zeros(shape, np.float32) for name, shape in ZEROS.items()}, []
    for frame in FRAMES:
        found = dict(
            zip(
                [port.name for port in model.graph.output],
                peer(model, {"x": frame, **state}),
                strict=True,
            )
        )
        state = {name: found[output] for name, output in STATE.items()}
        outputs.append([found["y"], found["delayed"]])
    return [np.stack(each) for each in zip(*outputs, strict=True)]


def streamed(session):
    outputs = [session.run(None, {"x": frame}) for frame in FRAMES]
    return [np.stack(each) for each in zip(*outputs, strict=True)]


@pytest.mark.parametrize("device", ["reference", "cpu", "ptx-sim"])
def test_float_devices_keep_the_state_until_a_reset(device):
    session = systola.Session(denoiser(), device=device, state=STATE)
    assert [port.name for port in session.get_inputs() + session.get_outputs()] == [
        "x",
        "y",
        "delayed",
    ]
    for _ in range(2):
        assert_close(streamed(session), expected(denoiser()))
        session.reset()


@pytest.mark.parametrize("ending", ["Identity(s)", "CumSum(s, last)"])
@pytest.mark.parametrize(
    "hardware",
    [{}, {"config": "tiny8"}, {"config": "fpga4", "settings": {"cores": 3}}, {"no_fusion": True}],
    ids=str,
)
def test_the_npu_gives_the_bits_of_the_quantised_reference(hardware, ending):
    model, options = denoiser(ending), {"state": STATE, "calibrate": FRAMES}
    exact = streamed(systola.Session(model, device="reference", quantized=True, **options))
    assert_close(exact, expected(model), 0.05)
    for source, more in [
        (model, options | hardware),
        (systola.compile(model, **options, **hardware), {}),
    ]:
        session = systola.Session(source, **more)
        assert_close(streamed(session), exact, 0)
        session.reset()
        assert_close(streamed(session), exact, 0)


def test_the_state_is_the_programs_own_and_samples_are_frames(tmp_path, command):
    def call(*words):
        subprocess.run([command, *words], cwd=tmp_path, capture_output=True, check=True)

    save(denoiser(), tmp_path / "m.onnx")
    np.save(tmp_path / "frames.npy", FRAMES)
    states = [f"--state={name}={output}" for name, output in STATE.items()]
    call("compile", "m.onnx", *states, "--calibrate", "frames.npy", "-o", "m.npu")
    call("disasm", "m.npu", "-o", "m.s")
    directives = [line.partition(" ")[0] for line in (tmp_path / "m.s").read_text().splitlines()]
    assert [directives.count(word) for word in (".state", ".input", ".output")] == [4, 1, 2]
    call("run", "m.npu", "--input", "frames.npy", "--repeat", "2", "--output-dir", "out")
    assert_close(
        [np.load(tmp_path / f"out/output_{i}.npy") for i in (0, 1)], expected(denoiser()), 0.05
    )


def test_what_would_lose_or_misjudge_a_state_is_refused():
    with pytest.raises(systola.InputError, match="one frame does not show"):
        systola.Session(denoiser(), state=STATE).run(None, {"x": FRAMES[0]})
    with pytest.raises(systola.InputError, match="belongs to one program"):
        systola.Session(denoiser(), state=STATE, device="cpu").run(["window"], {"x": FRAMES[0]})
    with pytest.raises(systola.InputError, match=r"its next value 'delayed' is float32\[1x1x16\]"):
        systola.timing(denoiser(), state={"h": "delayed"})
    with pytest.raises(systola.InputError, match="did you mean 'next_h'"):
        systola.timing(denoiser(), state={"h": "nexth"})
