"""Generation through a cache, against ONNX Runtime on the whole sequence."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import tokenizers
from decoders import POSITIONS, WORDS, WRITERS, perplexity_of, scores_of
from small_models import DIGITS

import systola

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = np.random.default_rng(2).integers(0, WORDS, (4, 90))
# It ends within the second chunk on every device.
PROMPT = ROWS[0, :70].tolist()
SMALL = {"config": "tiny8", "settings": {"dram.latency": 9}}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoders")
    for name, write in WRITERS.items():
        write(folder / f"{name}.onnx")
    words = {f"w{i}": i for i in range(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return {name: folder / f"{name}.onnx" for name in WRITERS}


@pytest.fixture(params=WRITERS)
def model(request, models):
    return models[request.param]


def margins(model, prompt, tokens):
    """How far each token's score is below the best."""
    scores = scores_of(model, prompt + tokens)[len(prompt) - 1 : -1]
    return scores.max(1) - scores[range(len(tokens)), tokens]


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_float_devices_follow_onnx_runtime(model, device):
    generator = systola.Generator(model, device=device, context=96)
    assert margins(model, PROMPT, generator.generate(PROMPT, 8).tokens).max() < 1e-3
    assert generator.score(ROWS[1, :20]).perplexity == pytest.approx(
        perplexity_of(model, ROWS[1, :20]), 1e-4
    )


def test_the_npu_is_close_to_float_and_equal_to_the_quantised_reference(model):
    npu = systola.Generator(model, context=96, calibrate=ROWS)
    tokens = npu.generate(PROMPT, 8).tokens
    assert margins(model, PROMPT, tokens).max() < 0.3
    score = npu.score(ROWS[1, :30]).perplexity
    assert score == pytest.approx(perplexity_of(model, ROWS[1, :30]), 0.03)
    reference = systola.Generator(
        model, device="reference", quantized=True, context=96, calibrate=ROWS
    )
    assert reference.generate(PROMPT, 8).tokens == tokens
    assert reference.score(ROWS[1, :30]).perplexity == score


@pytest.mark.parametrize(
    "options",
    [
        SMALL,
        {"config": "server64"},
        {"settings": {"array.rows": 12, "array.cols": 20, "vector.lanes": 5}},
        {"settings": {"disable": "matmul4,matmul_t,largest_size"}},
        {"no_fusion": True},
        {"settings": {"cores": 3, "dram.device": "lpddr5-6400"}},
        {"config": "tiny8", "settings": {"cores": 2, "array.dataflow": "input"}},
        {"settings": {"array.dataflow": "output"}},
        {"settings": {"array.sparsity": "2:4"}},
        {"device": "cpu", "quantized": True},
        {"device": "ptx-sim", "quantized": True},
    ],
    ids=str,
)
def test_hardware_and_devices_change_no_bit(models, options):
    def run(**more):
        generator = systola.Generator(models["genai_int4"], context=80, calibrate=ROWS, **more)
        sampled = generator.generate(PROMPT[:37], 4, temperature=3)
        return sampled.tokens, generator.score(ROWS[1, :6]).perplexity

    assert run(**options) == run(device="functional")


def test_a_prompt_of_any_length_gives_the_tokens_of_one_fed_singly(models):
    generator = systola.Generator(models["llama"], context=140, calibrate=ROWS, device="functional")
    sequence = [5, *generator.generate([5], 139).tokens]
    for length in (2, 15, 16, 17, 63, 64, 65, 66, 128, 129, 138):
        assert generator.generate(sequence[:length], 2).tokens == sequence[length : length + 2]


def test_the_rtl_gives_the_same_tokens_in_the_same_cycles(models, rtl_cache):
    program = systola.compile(models["genai_int4"], context=80, calibrate=ROWS)
    model, rtl = (
        systola.Generator(program, device=device).generate(PROMPT, 5)
        for device in ("systemc", "rtl")
    )
    assert len(rtl.token_cycles) == 4
    assert (rtl.tokens, rtl.prefill_cycles) == (model.tokens, model.prefill_cycles)
    assert rtl.token_cycles == model.token_cycles


def test_four_bit_weights_halve_what_a_token_reads_and_report_their_loss(models):
    def run(**options):
        return systola.Generator(models["genai"], calibrate=ROWS, **options).generate(PROMPT[:4], 2)

    eight, four = run().figures, run(weights="int4").figures
    assert 0.5 < four["token_bound_cycles"][0] / eight["token_bound_cycles"][0] < 0.62
    # A step of a seventh of the largest among 32 normal weights.
    assert 0.06 < four["int4_weight_error"] < 0.11
    assert four["int4_output_error"] > four["int4_weight_error"]


def test_timing_alone_gives_the_cycles_of_a_run(models):
    options = {"context": 90, "calibrate": ROWS}
    run = systola.Generator(models["gpt2"], **options).generate(PROMPT, 6)
    timed = systola.Generator(models["gpt2"], timing_only=True, **options).generate(
        prompt_length=70, tokens=6
    )
    assert (timed.prefill_cycles, timed.token_cycles) == (run.prefill_cycles, run.token_cycles)
    assert timed.interpolated == timed.tokens == []
    assert timed.tokens_per_second == pytest.approx(5e9 / sum(timed.token_cycles))
    parts = [timed.figures[f"token_{part}_cycles"] for part in ("weight", "cache", "lane")]
    assert np.sum(parts, 0).tolist() == timed.token_cycles


def test_draws_follow_the_softmax_of_the_best_scores(models):
    generator = systola.Generator(models["genai"], device="cpu", context=4)
    draws = [
        generator.generate([1, 2], 1, temperature=0.5, top_k=3, seed=s).tokens[0]
        for s in range(2000)
    ]
    scores = scores_of(models["genai"], [1, 2])[-1]
    best = np.argsort(-scores)[:3]
    weights = np.exp(scores[best] / 0.5)
    assert set(draws) == set(best)
    assert [draws.count(t) / 2000 for t in best] == pytest.approx(weights / weights.sum(), abs=0.04)
    assert generator.generate([1, 2], 1, temperature=0.5, top_k=3, seed=7).tokens == draws[7:8]


def test_text_streams_and_stops_at_its_end(models, command, monkeypatch):
    generator = systola.Generator(models["llama"], device="cpu")
    tokens = generator.generate([3, 4], 9).tokens
    tokens = tokens[: tokens.index(tokens[3]) + 1]
    models["llama"].with_name("config.json").write_text(json.dumps({"eos_token_id": tokens[-1]}))
    text = "".join(f" w{token}" for token in tokens)
    streamed = []
    made = generator.generate("w3 w4", 9, on_token=lambda *pair: streamed.append(pair))
    assert (made.tokens, made.text) == (tokens, text)
    assert streamed == [(token, f" w{token}") for token in tokens]
    monkeypatch.setenv("SYSTOLA_PYTHON", sys.executable)
    words = [command, "generate", models["llama"], "--on", "cpu", "--prompt", "w3 w4"]
    assert subprocess.run(words, capture_output=True, text=True).stdout.startswith(text + "\n")


@pytest.mark.parametrize(
    ("options", "prompt", "message"),
    [
        ({"context": 8}, [1] * 8, "need a context of 9, and it is 8"),
        ({}, [1, WORDS], "token 1 has the id 96, but the vocabulary has ids 0 to 95"),
        ({}, [], "the prompt has no tokens"),
        ({}, [1] * POSITIONS, "more than the 160 positions"),
        ({"calibrate": [[1, 2, 500]]}, [1], "the calibration: row 0: token 2"),
    ],
)
def test_what_cannot_work_is_refused(models, options, prompt, message):
    with pytest.raises(systola.InputError, match=message):
        systola.Generator(models["gpt2"], **options).generate(prompt, 2)


def test_other_models_and_a_plain_run_are_told_apart(models):
    with pytest.raises(systola.InputError, match="no language model"):
        systola.Generator(DIGITS).generate([1])
    with pytest.raises(systola.InputError, match="'systola generate' runs"):
        systola.timing(systola.compile(models["genai"], context=8, timing_only=True))


@pytest.mark.parametrize(
    "ids", [b"3 4 5", b"\xef\xbb\xbf3, 4, 5\r\n\r\n", b"[3, 4, 5]\n", b'"3";"4";"5";;\n']
)
def test_ids_as_users_type_them(models, command, tmp_path, ids):
    (tmp_path / "ids.txt").write_bytes(ids)
    words = [command, "generate", models["genai"], "--on", "cpu", "--prompt-ids", "ids.txt"]
    printed = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path).stdout
    assert (
        margins(models["genai"], [3, 4, 5], list(map(int, printed.split("\n")[0].split()))).max()
        < 1e-3
    )


def test_a_program_survives_its_assembly(models, command, tmp_path):
    systola.compile(models["genai_int4"], context=20, calibrate=ROWS, **SMALL).save(
        tmp_path / "a.npu"
    )
    for line in ("disasm a.npu -o a.s", "asm a.s -o b.npu", "check b.npu"):
        subprocess.run([command, *line.split()], check=True, cwd=tmp_path)
    assert (tmp_path / "a.npu").read_bytes() == (tmp_path / "b.npu").read_bytes()


def test_a_sweep_bounds_and_ranks_a_token(models, tmp_path):
    entry = {"file": str(models["genai_int4"]), "prompt_length": 20, "tokens": 4}
    timed = [
        systola.Generator(
            entry["file"], timing_only=True, settings={"dram.latency": latency}
        ).generate(prompt_length=20, tokens=4, report=tmp_path / "report.html")
        for latency in (400, 100, 10)
    ]
    file = {
        "models": [entry, str(DIGITS)],
        "parameters": {"dram.latency": [400, 100, 10]},
        "constraints": {"tokens_per_second": timed[1].tokens_per_second * 0.99},
        "objective": "tokens_per_second",
    }
    for _ in ("simulated", "read from the folder"):
        rows = systola.sweep(file, tmp_path / "out", jobs=1)
        for row, made in zip(rows[::2], timed, strict=True):
            assert row["cycles"] == made.prefill_cycles + sum(made.token_cycles)
            for key in ("time_to_first_token_ms", "tokens_per_second", "energy_mj_per_token"):
                assert row[key] == pytest.approx(getattr(made, key))
    assert rows[0]["status"].startswith("over limit: tokens_per_second")
    assert [row["feasible"] for row in rows[::2]] == [False, True, True]
    assert json.loads((tmp_path / "out/results.json").read_text())["winners"][0]["point"] == 2
    with open(tmp_path / "out/results.csv") as table:
        assert list(csv.DictReader(table))[1]["tokens_per_second"] == ""
    with pytest.raises(systola.InputError, match="needs a model with 'prompt_length'"):
        systola.sweep(file | {"models": [str(DIGITS)]}, tmp_path / "other")


def test_a_lost_id_is_refused(models, command, tmp_path):
    (tmp_path / "ids.csv").write_text("3,4\n5,,7\n")
    words = [command, "generate", models["genai"], "--score", tmp_path / "ids.csv"]
    assert "line 2: a cell is empty" in subprocess.run(words, capture_output=True, text=True).stderr
