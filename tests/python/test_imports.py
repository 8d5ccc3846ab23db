"""Control flow, sequences, lengths that depend on values, and random numbers.

The oracle is ONNX Runtime.
"""

import subprocess

import numpy as np
import pytest
from onnx import helper, save
from peers import FLOAT_DEVICES, RANDOM, assert_close, assert_runs_everywhere, normal, parsed, peer
from small_models import declare, model_of

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

BY_RATE = parsed(
    """g (float[4, 16] x, int64 rate) => (float[4, N] y) {
        is_high = Equal(rate, high)
        y = If(is_high) <
            then_branch = a () => (float[4, 32] p) { p = MatMul(x, v) },
            else_branch = b () => (float[4, 8] q) { q = MatMul(x, w) }>
    }""",
    high=np.int64(16000),
    v=normal(16, 32),
    w=normal(16, 8),
)


def at_rate(rate):
    return {"x": np.linspace(-1, 1, 64, dtype=np.float32).reshape(4, 16), "rate": np.array(rate)}


def test_a_session_follows_a_setting():
    session = systola.Session(BY_RATE, calibrate=at_rate(8000))
    for rate, macs in [(16000, 2048), (8000, 512), (16000, 2048)]:
        result = session.profile(None, at_rate(rate))
        assert_close(result.outputs, peer(BY_RATE, at_rate(rate)), 0.03)
        assert result.figures.macs == macs
    with pytest.raises(systola.InputError, match="pass --input rate=FILE"):
        systola.timing(BY_RATE)


@pytest.mark.parametrize(
    ("target", "device"), [("npu", "systemc"), ("cpu", "cpu"), ("gpu", "ptx-sim")]
)
def test_a_program_refuses_another_value_of_its_setting(target, device):
    feed = at_rate(8000)
    program = systola.compile(BY_RATE, target=target, inputs=feed)
    session = systola.Session(program, device=device)
    for given in (feed, {"x": feed["x"]}):
        assert_close(session.run(None, given), peer(BY_RATE, feed), 0.03)
    with pytest.raises(systola.InputError, match="compiled for the value 8000 of input 'rate'"):
        session.run(None, at_rate(16000))


def test_a_setting_outlasts_assembly_and_may_come_with_each_sample(tmp_path, command):
    def call(*words):
        return subprocess.run(
            [command, *words], cwd=tmp_path, capture_output=True, text=True, check=False
        )

    save(BY_RATE, tmp_path / "m.onnx")
    x = np.stack([at_rate(0)["x"]] * 2)
    np.savez(tmp_path / "same.npz", x=x, rate=[8000, 8000])
    np.savez(tmp_path / "mixed.npz", x=x, rate=[8000, 16000])
    assert call("compile", "m.onnx", "--input", "same.npz", "-o", "a.npu").returncode == 0
    call("disasm", "a.npu", "-o", "a.s")
    call("asm", "a.s", "-o", "b.npu")
    assert (tmp_path / "a.npu").read_bytes() == (tmp_path / "b.npu").read_bytes()
    assert call("run", "b.npu", "--input", "same.npz").returncode == 0
    assert "is given another" in call("run", "b.npu", "--input", "mixed.npz").stderr


LOOP = """g (float[4, 16] x) => (float[4, 16] y, float[N, 4, 16] all) {
    y, all = Loop(turns, yes, x) <body = b (int64 i, bool go, float[4, 16] h)
            => (bool more, float[4, 16] next, float[4, 16] each) {
        more = Less(i, last)
        p = MatMul(h, w)
        next = Tanh(p)
        each = Neg(next)
    }>
}"""


@pytest.mark.parametrize(("turns", "last", "taken"), [(3, 9, 3), (9, 1, 2), (0, 9, 0)])
def test_a_loop_is_unrolled(turns, last, taken):
    model = parsed(LOOP, turns=np.int64(turns), last=np.int64(last), yes=True, w=normal(16, 16) / 4)
    figures = assert_runs_everywhere(model, {"x": normal(4, 16)})
    assert (figures.macs, figures.host_ops) == (1024 * taken, [])


def test_a_loop_without_end_is_refused():
    model = parsed(LOOP, turns=np.int64(2**62), last=np.int64(2**62), yes=True, w=normal(16, 16))
    with pytest.raises(systola.InputError, match="more than 16384 turns"):
        systola.timing(model)


def test_a_scan_goes_either_way_along_any_axis():
    model = parsed(
        """g (float[2, 8] s, float[2, 5, 8] x) => (float[2, 8] last, float[2, 8, 5] y) {
        last, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2, 8] h, float[2, 8] row) => (float[2, 8] next, float[2, 8] out) {
                p = MatMul(h, w)
                next = Add(p, row)
                out = Relu(next)
            }>(s, x)
    }""",
        w=normal(8, 8) / 3,
    )
    assert_runs_everywhere(model, {"s": normal(2, 8), "x": normal(2, 5, 8)})


def test_sequences_leave_nothing_for_the_host():
    model = parsed(
        """g (float[5, 8] x) => (float[5, 8] y, int64 n) {
        rows = SplitToSequence<keepdims = 0>(x)
        first = SequenceAt(rows, zero)
        rest = SequenceErase(rows, zero)
        turned = SequenceInsert(rest, first, back)
        mapped = SequenceMap<body = b (float[8] r, float[8] f) => (float[8] o) {
            o = Mul(r, f)
        }>(turned, first)
        y = ConcatFromSequence<axis = 0, new_axis = 1>(mapped)
        n = SequenceLength(rest)
    }""",
        zero=np.int64(0),
        back=np.int64(-1),
    )
    assert assert_runs_everywhere(model, {"x": normal(5, 8)}).host_ops == []


@pytest.mark.parametrize(
    ("stride", "dilation", "pad"), [(3, 1, 0), (3, 1, 1), (2, 1, 1), (1, 2, 2)]
)
def test_col2im(stride, dilation, pad):
    blocks = [(size + 2 * pad - 2 * dilation - 1) // stride + 1 for size in (7, 10)]
    x = normal(2, 18, blocks[0] * blocks[1])
    node = helper.make_node(
        "Col2Im",
        ["x", "image", "block"],
        ["y"],
        strides=[stride] * 2,
        dilations=[dilation] * 2,
        pads=[pad] * 4,
    )
    ports = [declare("x", "float32", x.shape)], [declare("y", "float32", None)]
    model = model_of([node], *ports, image=np.array([7, 10]), block=np.array([3, 3]))
    model.ir_version = 10
    assert assert_runs_everywhere(model, {"x": x}).host_ops == []


# Each takes `kept`, the rows of x whose score is positive, and gives y.
AFTER_SELECTION = {
    "a product": "p = MatMul(kept, w) y = Softmax(p)",
    "its shape": "s = Shape(kept) n = Gather(s, zero) r = Range(zero, n, one) y = Cast<to = 1>(r)",
    "a reshape": "s = Shape<end = 1>(kept) t = Concat<axis = 0>(s, twos) y = Reshape(kept, t)",
    "a flat copy": "y = Reshape(kept, minus)",
    "a filling": "s = Shape(kept) z = ConstantOfShape(s) y = Concat<axis = 1>(z, kept)",
    "an expansion": "s = Shape(kept) y = Expand(half, s)",
    "a join": "y = Concat<axis = 0>(kept, x, kept)",
    "the first few": "y = Slice(kept, ones, fours, zeros)",
    "all but the last": "y = Slice(kept, zeros, minus, zeros)",
    "a sum": "y = ReduceSum(kept, zeros)",
    "a running sum": "y = CumSum(kept, zero)",
    "a ranking": "s = Shape<end = 1>(kept) k = Min(s, fours) y, i = TopK<axis = 0>(kept, k)",
    "a second selection": "c = Gather<axis = 1>(kept, one) m = Less(c, half) "
    "y = Compress<axis = 0>(kept, m)",
    "a scatter into it": "s = Shape<end = 1>(kept) n = Squeeze(s) r = Range(one, n, one) "
    "i = Unsqueeze(r, ones) u = Slice(kept, zeros, minus, zeros) y = ScatterND(kept, i, u)",
    "a scatter": "n = Neg(kept) y = ScatterND(x, places, n)",
}


def selecting(rest):
    scalars = {
        "zero": np.int64(0),
        "one": np.int64(1),
        "half": np.float32(0.5),
        "none": np.float32(0),
    }
    vectors = {"zeros": [0], "ones": [1], "fours": [4], "minus": [-1], "twos": [2, 2]}
    model = parsed(
        f"""g (float[12, 4] x) => (float y) {{
        score = Gather<axis = 1>(x, zero)
        is_kept = Greater(score, none)
        found = NonZero(is_kept)
        places = Transpose(found)
        kept = GatherND(x, places)
        {rest}
    }}""",
        w=normal(4, 3),
        **scalars,
        **vectors,
    )
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


@pytest.mark.parametrize("rest", AFTER_SELECTION.values(), ids=AFTER_SELECTION)
def test_a_length_that_depends_on_values_is_followed(rest):
    model = selecting(rest)
    feeds = [{"x": normal(12, 4)} for _ in range(4)]
    for feed, count in zip(feeds, (1, 2, 7, 12), strict=True):
        feed["x"][:, 0] = np.where(RANDOM.permutation(12) < count, 1, -1) * (1 + RANDOM.random(12))
    sessions = [systola.Session(model, device=device) for device in FLOAT_DEVICES]
    npu = systola.Session(systola.compile(model, calibrate=feeds))
    for feed in feeds:
        for session in sessions:
            assert_close(session.run(None, feed), peer(model, feed))
        assert_close(npu.run(None, feed), peer(model, feed), 0.06)
    if "TopK" not in rest:  # ONNX Runtime has no k of 0
        nothing = {"x": -np.abs(feeds[0]["x"])}
        assert_close(sessions[1].run(None, nothing), peer(model, nothing))


@pytest.mark.parametrize(
    "rest",
    [
        "y = ReduceMean(kept, zeros)",
        "y = Softmax<axis = 0>(kept)",
        "t = Transpose(kept) y = MatMul(t, kept)",
        "t = Transpose(kept) y = MatMul(kept, t)",
        "t = Transpose(kept) y = Reshape(t, minus)",
        "y = Slice(kept, minus, fours, zeros)",
        "s = Shape(kept) y = Tile(x, s)",
        "p = Concat<axis = 0>(twos, twos) y = Pad(kept, p)",
        'p = Concat<axis = 0>(twos, twos) y = Pad<mode = "edge">(kept, p)',
        "y = LayerNormalization<axis = 0>(kept, half)",
        "a = ArgMax<select_last_index = 1>(kept) y = Cast<to = 1>(a)",
        "y = CumSum<reverse = 1>(kept, zero)",
    ],
)
def test_what_would_read_beyond_such_a_length_is_refused(rest):
    with pytest.raises(systola.InputError, match="found at run time"):
        systola.timing(selecting(rest))


# As a voice does, it computes how many frames to make, and then convolves them.
SPEAKER = parsed(
    """g (float[1, 8] x) => (float[1, 2, N] y) {
        p = MatMul(x, ones)
        total = Squeeze(p)
        frames = Cast<to = 7>(total)
        places = Range(zero, frames, one)
        times = Cast<to = 1>(places)
        angles = Mul(times, pitches)
        waves = Sin(angles)
        a = Conv<pads = [2, 1]>(waves, v, bias)
        b = ConvTranspose<strides = [4], pads = [1, 1]>(a, w)
        y = Conv<strides = [3], pads = [1, 1]>(b, u)
    }""",
    ones=np.ones((8, 1), np.float32),
    zero=np.int64(0),
    one=np.int64(1),
    pitches=normal(1, 4, 1) / 9,
    v=normal(6, 4, 3),
    bias=normal(6),
    w=normal(6, 3, 6),
    u=normal(2, 3, 3),
)


def of_frames(count):
    return {"x": np.full((1, 8), (count + 0.5) / 8, np.float32)}


@pytest.mark.parametrize("device", [*FLOAT_DEVICES, "systemc"])
def test_a_session_makes_room_for_a_size_that_the_network_computes(device):
    options = {"calibrate": of_frames(60)} if device == "systemc" else {}
    session = systola.Session(SPEAKER, device=device, **options)
    for feed in map(of_frames, (12, 5, 21, 50, 2)):
        assert_close(session.run(None, feed), peer(SPEAKER, feed), 0.06 if options else 1e-5)


def test_a_program_has_the_cycles_of_its_bound_and_refuses_more():
    with pytest.raises(systola.InputError, match="--dim bound=N"):
        systola.timing(SPEAKER)
    with pytest.raises(systola.InputError, match="--dim bound does nothing"):
        systola.timing(selecting("y = Neg(kept)"), dims={"bound": 40})
    program = systola.compile(SPEAKER, calibrate=of_frames(60), dims={"bound": 40})
    with pytest.warns(systola.SystolaWarning, match="those of its bound, 40"):
        session = systola.Session(program)
    result = session.profile(None, of_frames(40))
    assert_close(result.outputs, peer(SPEAKER, of_frames(40)), 0.06)
    assert result.figures.host_macs == 0
    assert [port.shape for port in session.get_outputs()] == [[1, 2, None]]
    with pytest.raises(systola.InputError, match="size of 41, and the program has room for 40"):
        session.run(None, of_frames(41))


@pytest.mark.parametrize("seed", range(6))
def test_suppression_of_random_boxes(seed):
    model = parsed(
        f"""g (float[2, 40, 4] boxes, float[2, 3, 40] scores) => (int64[N, 3] y) {{
        y = NonMaxSuppression<center_point_box = {seed % 2}>(boxes, scores, most, overlap, least)
    }}""",
        most=[2**62 if seed < 3 else 5],
        overlap=np.float32([0.1 * seed]),
        least=np.float32([0.3]),
    )
    feed = {"boxes": np.abs(normal(2, 40, 4)), "scores": normal(2, 3, 40)}
    assert assert_runs_everywhere(model, feed).host_cycles > 0


def test_random_numbers_have_their_distribution_and_repeat():
    model = parsed("""g (float[20000] x) => (float[20000] n, float[20000] u, float[20000] v) {
        n = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
        u = RandomUniformLike<low = -1.0, high = 5.0, seed = 1.0>(x)
        v = RandomUniformLike<low = -1.0, high = 5.0, seed = 2.0>(x)
    }""")
    feed = {"x": np.zeros(20000, np.float32)}
    (n, u, v), again = (
        systola.Session(model, device=on).run(None, feed) for on in FLOAT_DEVICES[:2]
    )
    np.testing.assert_array_equal([n, u, v], again)
    assert (n.mean(), n.std(), u.mean(), u.std()) == pytest.approx((3, 2, 2, 3**0.5), abs=0.05)
    assert -1 <= u.min() < u.max() <= 5
    assert abs(np.corrcoef(u, v)[0, 1]) < 0.03
