"""Branches, loops and lengths that the data decides. The oracle is ONNX Runtime."""

import json
import subprocess

import numpy as np
import pytest
from onnx import save
from peers import FLOAT_DEVICES, assert_close, normal, parsed, peer

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

GATED = parsed(
    """g (float[8, 64] x) => (float[8, N] y, float[8, 64] h) {
        h = MatMul(x, u)
        mean = ReduceMean<keepdims = 0>(x)
        is_hard = Greater(mean, zero)
        y = If(is_hard) <
            then_branch = a () => (float[8, 16] p) {
                wide = MatMul(h, v)
                on = Relu(wide)
                p = MatMul(on, w)
            },
            else_branch = b () => (float[8, 12] q) { q = MatMul(h, s) }>
    }""",
    zero=np.float32(0),
    u=normal(64, 64) / 8,
    v=normal(64, 512) / 8,
    w=normal(512, 16) / 8,
    s=normal(64, 12) / 8,
)
HARD = {"x": normal(8, 64) + 0.5}
EASY = {"x": normal(8, 64) - 0.5}
BOTH = {"x": np.stack([HARD["x"], EASY["x"]])}


@pytest.mark.parametrize("device", FLOAT_DEVICES)
def test_each_input_takes_its_own_branch(device):
    session = systola.Session(GATED, device=device)
    for feed in (HARD, EASY, HARD):
        assert_close(session.run(None, feed), peer(GATED, feed))


def test_a_stored_program_has_the_cycles_of_the_branch_that_ran(tmp_path):
    systola.compile(GATED, calibrate=BOTH).save(tmp_path / "a.npu")
    session = systola.Session(tmp_path / "a.npu")
    hard, easy = session.profile(None, HARD), session.profile(None, EASY)
    assert_close(hard.outputs, peer(GATED, HARD), 0.04)
    assert_close(easy.outputs, peer(GATED, EASY), 0.04)
    assert hard.figures.macs == 8 * (64 * 64 + 64 * 512 + 512 * 16)
    assert easy.figures.macs == 8 * (64 * 64 + 64 * 12)
    assert hard.figures.host_macs == easy.figures.host_macs == 0
    assert hard.figures.cycles > 2 * easy.figures.cycles
    assert easy.figures.host_cycles > 0
    assert systola.timing(GATED).macs == hard.figures.macs


def test_a_branch_that_no_sample_reaches_stays_right_on_the_host():
    with pytest.warns(systola.SystolaWarning, match="no calibration sample reaches"):
        session = systola.Session(GATED, calibrate=EASY)
    result = session.profile(None, HARD)
    assert_close(result.outputs, peer(GATED, HARD), 0.06)
    assert result.figures.host_macs == 8 * (64 * 512 + 512 * 16)
    with pytest.raises(systola.InputError, match="the data decides what node"):
        systola.Session(GATED, calibrate=EASY, no_host=True)


def test_the_command_takes_branches_through_assembly_and_the_rtl(command, tmp_path):
    def call(*arguments):
        done = subprocess.run([command, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    save(GATED, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.stack([HARD["x"], HARD["x"] - 0.25]))
    np.save(tmp_path / "both.npy", BOTH["x"])
    assert "with each branch" in call("inspect", "m.onnx")
    call("compile", "m.onnx", "--calibrate", "both.npy", "--config", "tiny8", "-o", "a.npu")
    call("disasm", "a.npu", "-o", "a.s")
    call("asm", "a.s", "-o", "b.npu")
    assert (tmp_path / "a.npu").read_bytes() == (tmp_path / "b.npu").read_bytes()
    call("compare", "b.npu", "--on", "systemc,rtl", "--input", "both.npy")
    call("run", "b.npu", "--input", "x.npy", "--json", "r.json", "--report", "r.html")
    figures = json.loads((tmp_path / "r.json").read_text())
    assert figures["sample_cycles"] == [figures["cycles"]] * 2


def halving(count):
    """Each turn halves what it carries, until that is small."""
    return parsed(
        f"""g (float[4, 32] x) => (float[4, 32] y, float[N, 4, 8] all) {{
        y, all = Loop({count}, yes, x) <body = b (int64 i, bool go, float[4, 32] h)
            => (bool again, float[4, 32] next, float[4, 8] seen) {{
            next = MatMul(h, half)
            seen = MatMul(h, w)
            top = ReduceMax<keepdims = 0>(next)
            again = Greater(top, one)
        }}>
    }}""",
        yes=np.bool_(True),
        four=np.int64(4),
        endless=np.int64(2**63 - 1),
        one=np.float32(1),
        half=np.roll(np.eye(32, dtype=np.float32), 1, 1) / 2,
        w=np.linspace(-1, 2, 256, dtype=np.float32).reshape(32, 8),
    )


def with_top(top):
    return {"x": np.linspace(0, top, 128, dtype=np.float32).reshape(4, 32)}


@pytest.mark.parametrize("count", ["four", "endless"])
@pytest.mark.parametrize("device", [*FLOAT_DEVICES, "systemc"])
def test_a_loop_runs_until_its_data_says(count, device):
    model = halving(count)
    options = {"calibrate": with_top(48), "max_error": 0.005} if device == "systemc" else {}
    session = systola.Session(model, device=device, **options)
    for top, turns in [(12, 4), (1.5, 1), (48, 4 if count == "four" else 6)]:
        result = session.profile(None, with_top(top))
        assert_close(result.outputs, peer(model, with_top(top)), 0.05 if options else 1e-5)
        assert result.figures.macs == turns * 4 * 32 * 40


def test_a_loop_has_a_limit_which_timing_asks_for():
    model = halving("endless")
    with pytest.raises(systola.InputError, match="--dim turns=N"):
        systola.timing(model)
    three, six = (systola.timing(model, dims={"turns": turns}) for turns in (3, 6))
    assert six.cycles == 2 * three.cycles
    assert systola.timing(halving("four")).macs == 4 * 4 * 32 * 40
    session = systola.Session(model, device="cpu", dims={"turns": 4})
    assert_close(session.run(None, with_top(12)), peer(model, with_top(12)))
    with pytest.raises(systola.InputError, match="has not ended after 4 turns"):
        session.run(None, with_top(24))
    with pytest.raises(systola.InputError, match="--dim turns does nothing"):
        systola.timing(GATED, dims={"turns": 3})


# Token t is followed by t + 1, and 0 ends the text. Odd tokens take a further layer.
WRITER = parsed(
    """g (float[16] hint) => (int64[N] text, float[M, 16] states) {
        first = ArgMax<keepdims = 1>(hint)
        top = ReduceMax<keepdims = 0>(hint)
        starts = Greater(top, none)
        empty = SequenceEmpty()
        one = SequenceInsert(empty, zeros)
        text, list = Loop(most, starts, first, one) <body = b (
            int64 i, bool go, int64[K] tokens, seq(float[2, 16]) kept)
            => (bool again, int64[L] more, seq(float[2, 16]) longer) {
            last = Gather(tokens, back)
            state = Gather(table, last)
            odd = Mod(last, two)
            is_odd = Cast<to = 9>(odd)
            scores = If(is_odd) <
                then_branch = c () => (float[1, 16] p) {
                    t = MatMul(state, twice) p = MatMul(t, step) },
                else_branch = d () => (float[1, 16] q) { q = MatMul(state, step) }>
            token = ArgMax<axis = 1, keepdims = 0>(scores)
            more = Concat<axis = 0>(tokens, token)
            pair = Concat<axis = 0>(state, scores)
            longer = SequenceInsert(kept, pair)
            sum = ReduceSum<keepdims = 0>(token)
            again = Cast<to = 9>(sum)
        }>
        states = ConcatFromSequence<axis = 0>(list)
    }""",
    none=np.float32(0),
    zeros=np.zeros((2, 16), np.float32),
    most=np.int64(20),
    back=np.int64([-1]),
    two=np.int64(2),
    table=np.eye(16, dtype=np.float32),
    twice=2 * np.eye(16, dtype=np.float32),
    step=np.roll(np.eye(16, dtype=np.float32), 1, 1),
)


@pytest.mark.parametrize("device", ["reference", "cpu", "systemc"])
def test_a_loop_may_branch_and_append_to_what_it_carries(device):
    hints = [np.eye(16, dtype=np.float32)[k] for k in (3, 15, 10)] + [-np.ones(16, np.float32)]
    options = {"calibrate": {"hint": np.stack(hints)}} if device == "systemc" else {}
    session = systola.Session(WRITER, device=device, **options)
    for hint in hints:
        assert_close(session.run(None, {"hint": hint}), peer(WRITER, {"hint": hint}), 0.02)


def test_loops_nest_and_a_stream_keeps_its_state_through_them():
    model = parsed(
        """g (float[32] x, float[32] s) => (float[N] totals, float[32] t) {
        top = ReduceMax<keepdims = 0>(x)
        count = Cast<to = 7>(top)
        t, totals = Loop(count, yes, s) <body = a (int64 i, bool go, float[32] h)
            => (bool again, float[32] next, float total) {
            again = Identity(go)
            next, steps = Loop(i, yes, h) <body = b (int64 j, bool on, float[32] k)
                => (bool more, float[32] sum, float[32] step) {
                more = Identity(on)
                sum = Add(k, x)
                step = Identity(k)
            }>
            total = ReduceSum<keepdims = 0>(steps)
        }>
    }""",
        yes=np.bool_(True),
    )
    session = systola.Session(model, device="cpu", state={"s": "t"})
    state = np.zeros(32, np.float32)
    for top in (3.5, 0.5, 4.5):
        feed = {"x": np.linspace(0, top, 32, dtype=np.float32)}
        totals, state = peer(model, feed | {"s": state})
        assert_close(session.run(None, feed), [totals])


def after_a_length(seed):
    """Random layers along an axis whose length is the number of rows that are kept."""
    random = np.random.default_rng(seed)
    constants = {"zero": np.int64(0), "none": np.float32(0), "front": np.int64([0])}
    lines, channels = [], 16
    for i in range(random.integers(1, 5)):
        before, channels = channels, int(random.choice([8, 16, 24, 40]))
        taps, kind = int(random.choice([1, 3, 5])), random.choice(["same", "up", "down", "each"])
        dilation = int(random.choice([1, 1, 3]))
        pads = f"pads = [{taps // 2 * dilation}, {taps // 2 * dilation}], dilations = [{dilation}]"
        shape, op = (channels, before, taps), f"Conv<{pads}>"
        if kind == "up":
            shape, op = (before, channels, 8), "ConvTranspose<strides = [4], pads = [2, 2]>"
        elif kind == "down":
            op = f"Conv<{pads}, strides = [2]>"
        elif kind == "each":
            channels, shape, op = before, (before, 1, taps), f"Conv<{pads}, group = {before}>"
        constants[f"w{i}"] = (random.normal(size=shape) / np.sqrt(shape[1] * taps)).astype("f")
        lines += [f"c{i} = {op}(t{i}, w{i})", f"t{i + 1} = {random.choice(['Relu', 'Tanh'])}(c{i})"]
    layers = "\n".join(lines)
    return parsed(
        f"""g (float[200, 16] x) => (float[1, C, N] y) {{
        first = Gather<axis = 1>(x, zero)
        is_kept = Greater(first, none)
        rows = Compress<axis = 0>(x, is_kept)
        lines = Transpose(rows)
        t0 = Unsqueeze(lines, front)
        {layers}
        y = Identity(t{len(lines) // 2})
    }}""",
        **constants,
    )


def keeping(count):
    x = np.random.default_rng(0).normal(size=(200, 16)).astype(np.float32)
    x[:, 0] = np.where(np.arange(200) < count, 1, -1)
    return {"x": x}


@pytest.mark.parametrize("seed", range(12))
def test_layers_after_a_length_give_the_same_bits_in_fewer_cycles(seed):
    model = after_a_length(seed)
    config = ["tiny8", "edge16", "mid32"][seed % 3]
    options = {"calibrate": keeping(200), "precision": "int8"}
    settings = {"cores": 2} if seed % 4 == 3 else {}
    session = systola.Session(model, config=config, settings=settings, **options)
    whole = systola.Session(model, device="reference", quantized=True, **options)
    cycles = []
    for count in (1, 7, 64, 133, 200):
        result = session.profile(None, keeping(count))
        np.testing.assert_array_equal(result.outputs[0], whole.run(None, keeping(count))[0])
        cycles.append(result.figures.cycles)
    assert_close(result.outputs, peer(model, keeping(200)), 0.1)
    assert cycles[0] < cycles[2] < cycles[4]
