"""The cycles of three full-size networks. A change that moves one must mean to, and say so here."""

import networks
import pytest
from small_models import DIGITS

import systola

# The MACs are the networks' own, which no change may move.
PINNED = [
    (networks.resnet50, 4_089_184_256, {"edge16": 16_179_042, "mid32": 4_097_343}),
    (networks.mobilenet_v2, 300_774_272, {"edge16": 1_582_061, "mid32": 548_375}),
    (networks.bert_base, 11_173_625_856, {"edge16": 44_241_662, "mid32": 11_386_004}),
]


@pytest.mark.parametrize(("network", "macs", "cycles"), PINNED)
def test_cycles_stay(network, macs, cycles, tmp_path):
    file = tmp_path / "network.onnx"
    file.write_bytes(network().SerializeToString())
    found = {config: systola.timing(file, config=config) for config in cycles}
    assert {figures.macs for figures in found.values()} == {macs}
    assert not any(figures.host_ops for figures in found.values())
    assert {config: figures.cycles for config, figures in found.items()} == cycles


@pytest.mark.parametrize("better", [{"dram.max_bursts": 100}, {"dram.bytes_per_cycle": 32}])
def test_a_better_memory_does_not_tempt_a_small_first_layer_into_padding_its_input(better):
    assert systola.timing(DIGITS, settings=better).cycles <= systola.timing(DIGITS).cycles
