#!/usr/bin/env python3
"""Times generation: the CPU path beside ONNX Runtime and llama.cpp, and the NPU's simulator.

Give decoders with their weights. llama.cpp reads no ONNX, so it gets seeded weights in the sizes of
the config.json beside each model, as float32, or as Q4_0 where the model has 4-bit weights. It
exits with 1 if a goal is missed. Needs numpy, onnx, onnxruntime and a quiet machine, and for
--llama, PyPI's gguf and conda-forge's llama.cpp.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from peer import open_peer
from process import ROOT, Cost, add_systola_option, call
from results import Figure, print_row

PROMPT_TOKENS = 64
NEW_TOKENS = 64
PROMPT = np.random.default_rng(1).integers(0, 1000, PROMPT_TOKENS)


def peer_rate(session: Any) -> float:
    """Of the tokens after the first, with each step's outputs as the next one's past."""
    ports = {port.name: port for port in session.get_inputs()}
    names = [name for name, port in ports.items() if len(port.shape) == 4]
    shapes = [ports[name].shape for name in names]
    # onnxruntime-genai leaves the size of a head open, and its rotary tables have half of it.
    past = [np.zeros((1, s[1], 0, s[3] if isinstance(s[3], int) else 64), "f4") for s in shapes]
    ids, seconds = PROMPT[None], []
    for _ in range(NEW_TOKENS):
        start = time.perf_counter()
        length = past[0].shape[2] + ids.shape[1]
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones((1, length), np.int64),
            "position_ids": np.arange(length - ids.shape[1], length)[None],
            **dict(zip(names, past, strict=True)),
        }
        scores, *past = session.run(None, {name: feed[name] for name in ports})
        ids = scores[:, -1:].argmax(-1)
        seconds.append(time.perf_counter() - start)
    return 1 / statistics.mean(seconds[1:])


def write_gguf(config: dict[str, Any], path: Path, is_4_bit: bool) -> None:
    import gguf

    width, hidden = config["hidden_size"], config["intermediate_size"]
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    keys = width // heads * key_heads
    layer = {
        **dict.fromkeys(["attn_norm", "ffn_norm"], (width,)),
        **dict.fromkeys(["attn_q", "attn_output"], (width, width)),
        **dict.fromkeys(["attn_k", "attn_v"], (keys, width)),
        **dict.fromkeys(["ffn_gate", "ffn_up"], (hidden, width)),
        "ffn_down": (width, hidden),
    }
    shapes = {"token_embd": (config["vocab_size"], width), "output_norm": (width,)}
    for i in range(config["num_hidden_layers"]):
        shapes |= {f"blk.{i}.{name}": shape for name, shape in layer.items()}
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        values = 0.03 * random.standard_normal(shape, np.float32)
        is_packed = is_4_bit and len(shape) == 2
        kind = gguf.GGMLQuantizationType.Q4_0 if is_packed else gguf.GGMLQuantizationType.F32
        writer.add_tensor(f"{name}.weight", gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments = arguments
        self.folder = folder
        np.save(folder / "prompt.npy", PROMPT)

    def generate(self, model: Path, *options: object) -> tuple[dict[str, Any], Cost]:
        figures = self.folder / "figures.json"
        cost = call(self.arguments.systola, "generate", model, *options, "--json", figures)
        return json.loads(figures.read_text()), cost

    def after_prompt(self, model: Path, tokens: int, *options: object) -> dict[str, Any]:
        prompt = self.folder / "prompt.npy"
        return self.generate(model, "--prompt-ids", prompt, "--tokens", tokens, *options)[0]

    def llama_rate(self, model: Path) -> float:
        nodes = onnx.load(model, load_external_data=False).graph.node
        file = self.folder / "model.gguf"
        config = json.loads(model.with_name("config.json").read_text())
        write_gguf(config, file, any(node.op_type == "MatMulNBits" for node in nodes))
        options = (
            f"-p 0 -n {NEW_TOKENS} -d {PROMPT_TOKENS} -t {self.arguments.threads} -r 3 -o json"
        )
        command = [self.arguments.llama, "-m", file, *options.split()]
        answer = subprocess.run(command, check=True, capture_output=True).stdout
        return float(json.loads(answer)[0]["avg_ts"])

    def cpu(self, model: Path) -> Figure:
        threads = self.arguments.threads
        session = open_peer(model, threads)
        own, peers = [], []
        for _ in range(self.arguments.repeat):
            figures = self.after_prompt(model, NEW_TOKENS, "--on", "cpu", "--threads", threads)
            own.append(figures["tokens_per_second"])
            peers.append(peer_rate(session))
        rates = [statistics.median(own), statistics.median(peers)]
        if self.arguments.llama:
            rates.append(self.llama_rate(model))
        print_row(model.parent.name, *(f"{rate:.1f}" for rate in rates))
        return Figure(
            "CPU over ONNX Runtime", rates[0] / rates[1], "", 1.1, model.parent.name, True
        )

    def simulated(self, model: Path) -> Figure:
        calibration = ["--calibrate", self.folder / "prompt.npy"]
        seconds = statistics.median(self.after_prompt(model, 16, *calibration)["token_seconds"])
        return Figure("a token with values", 1000 * seconds, "ms", 300, model.parent.name)

    def timed(self) -> list[Figure]:
        model = self.folder / "1b.onnx"
        call(sys.executable, ROOT / "examples/generation/build_decoder.py", "1b", model)
        options = ["--timing-only", "--prompt-length", 128, "--tokens", 1000]
        figures, cost = self.generate(model, *options)
        note = f"{len(figures['interpolated'])} interpolated"
        return [
            Figure("1,000 tokens of 1B", cost.wall_seconds, "s", 60, note),
            Figure("their memory", cost.peak_mib, "MiB", 2048, ""),
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--llama", type=Path, metavar="LLAMA_BENCH")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--only", choices=["cpu", "values", "timing"])
    add_systola_option(parser)
    arguments = parser.parse_args()
    figures: list[Figure] = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        if arguments.only in (None, "cpu"):
            print_row("Tokens a second", "Systola", "ONNX Runtime", "llama.cpp")
            figures += map(bench.cpu, arguments.models)
        if arguments.only in (None, "values"):
            figures += map(bench.simulated, arguments.models)
        if arguments.only in (None, "timing"):
            figures += bench.timed()
    print(*figures, sep="\n")
    return 0 if all(figure.is_met() for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
