"""What a notebook shows of each result."""

import pickle
import re
import xml.etree.ElementTree as xml

import numpy as np
import onnx
from small_models import ROOT

import systola

DIGITS = ROOT / "examples/digits"
HOSTILE = '<script>alert("x")</script> & co'


def shown(result):
    return xml.fromstring(f"<div>{result._repr_html_()}</div>")


def tables(page):
    def rows(table):
        head, *body = (["".join(cell.itertext()).strip() for cell in row] for row in table)
        return [dict(zip(head, row, strict=True)) for row in body]

    return [rows(table) for table in page.iter("table")]


def test_figures_show_the_slowest_layer_first_and_names_as_text():
    model = onnx.load(DIGITS / "model.onnx")
    next(node for node in model.graph.node if node.op_type == "Conv").name = HOSTILE
    figures = systola.timing(model, settings={"clock_mhz": 4000})
    page = shown(figures)
    (summary,), layers, energy, _ = tables(page)
    assert summary["cycles"] == f"{figures.cycles:,}" and "energy, mJ (estimated)" in summary
    slowest = max(figures.layers, key=lambda layer: layer.cycles)
    assert layers[0]["layer"] == slowest.name
    assert layers[0]["share of the time"] == f"{slowest.cycles / figures.cycles:.1%}"
    assert HOSTILE in [row["layer"] for row in layers] and not list(page.iter("script"))
    assert abs(sum(float(row["share"][:-1]) for row in energy) - 100) < 0.5
    assert re.search("Timing only.*assumes 8 bits.*clock is above", "".join(page.itertext()))


def test_other_devices_show_what_they_have():
    feed = {"image": np.load(DIGITS / "samples.npy")[0]}
    for device in ("cpu", "reference"):
        result = systola.Session(DIGITS / "model.onnx", device=device).profile(None, feed)
        (summary,) = tables(shown(result))[0]
        assert summary["device"] == device and "seconds" in summary and "cycles" not in summary


def test_a_sweep_shows_its_front_among_its_designs(tmp_path):
    parameters = {"array.rows": [4, 8, 16], "dram.latency": [20, 400]}
    keys = {"models": [DIGITS / "model.onnx"], "parameters": parameters}
    rows = systola.sweep(keys, tmp_path, jobs=1)
    assert pickle.loads(pickle.dumps(rows)) == list(rows)
    page = shown(rows)
    assert {dot.find("title").text for dot in page.iter("circle")} == {
        f"point {number}" for number in range(6)
    }
    (front,) = tables(page)
    assert {int(row["point"]) for row in front} == {r["point"] for r in rows if r["model_pareto"]}
    assert set(parameters) < set(front[0])


def test_training_and_generation_show_curves():
    samples = np.load(DIGITS / "samples.npy")[:16].reshape(16, 1, 8, 8)
    labels = np.loadtxt(DIGITS / "labels.txt", int)[:16]
    training = systola.train(DIGITS / "model.onnx", samples, labels, device="cpu", epochs=2)
    labels = [dot.find("title").text for dot in shown(training).iter("circle")]
    assert labels == [f"{loss:.4g}" for loss in training.losses] != []

    generator = systola.Generator(ROOT / "examples/generation/decoder.onnx", timing_only=True)
    generation = generator.generate(prompt_length=4, tokens=4)
    labels = [dot.find("title").text for dot in shown(generation).iter("circle")]
    assert labels == [f"{cycles:,}" for cycles in generation.token_cycles] != []
