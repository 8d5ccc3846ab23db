"""Transposed convolutions, which are computed by phases. The oracle is ONNX Runtime."""

import numpy as np
import pytest
from peers import assert_close, assert_runs_everywhere, normal, parsed, peer

import systola

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("seed", range(24))
def test_random_windows(seed):
    random = np.random.default_rng(seed)
    axes, groups = random.integers(1, 4), int(random.choice([1, 1, 2, 4]))

    def draw(*choices, count=axes):
        return [int(value) for value in random.choice(choices, count)]

    taps, strides, sizes = draw(1, 2, 3, 4, 5), draw(1, 2, 2, 3, 5), draw(6, 7)
    filters = int(random.choice([3, 16]))
    extra = [int(random.integers(stride)) for stride in strides]
    model = parsed(
        f"""g (float[2, 8, {str(sizes)[1:-1]}] x) => (float[] y) {{
        t = ConvTranspose<strides = {strides}, dilations = {draw(1, 1, 1, 2)}, group = {groups},
            pads = {draw(0, 1, 2, count=2 * axes)}, output_padding = {extra}>(x, w, b)
        y = Relu(t)
    }}""",
        w=normal(8, filters, *taps),
        b=normal(filters * groups),
    )
    assert_runs_everywhere(model, {"x": normal(2, 8, *sizes)})


@pytest.mark.parametrize("taps", [2, 3, 4])
def test_a_quantised_file_keeps_its_scales(taps):
    scales = np.linspace(0.01, 0.02, 16, dtype=np.float32)
    model = parsed(
        """g (float[1, 32, 8, 8] x) => (float[] y) {
        q = QuantizeLinear(x, s, z)
        d = DequantizeLinear(q, s, z)
        w = DequantizeLinear<axis = 1>(codes, scales)
        b = DequantizeLinear<axis = 0>(sums, both)
        y = ConvTranspose<strides = [2, 2]>(d, w, b)
    }""",
        s=np.float32(0.03),
        z=np.uint8(120),
        codes=(normal(32, 16, taps, taps) * 20).astype(np.int8),
        scales=scales,
        sums=(normal(16) * 1000).astype(np.int32),
        both=scales * np.float32(0.03),
    )
    feed = {"x": normal(1, 32, 8, 8)}
    result = systola.Session(model).profile(None, feed)
    assert_close(result.outputs, peer(model, feed))
    assert result.figures.host_ops == []


def test_no_cycles_go_to_the_zeros_between_the_data():
    model = parsed(
        """g (float[1, 64, 400] x) => (float[] y) { y = ConvTranspose<strides = [8]>(x, w) }""",
        w=normal(64, 64, 16),
    )
    assert systola.timing(model).utilization > 0.7
