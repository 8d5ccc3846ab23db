"""`hf://` models, from a stand-in for the hub that huggingface_hub itself talks to."""

import functools
import hashlib
import http.server
import re
import shutil
import subprocess
import threading

import huggingface_hub
import numpy as np
import onnx
import pytest
import tokenizers
from small_models import ROOT

import systola

DIGITS = ROOT / "examples/digits"
COMMIT = "0123456789" * 4


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = re.fullmatch(rf"/us/models/resolve/(main|v1|{COMMIT})/(.*)", self.path)
        is_there = path and (self.server.files / path[2]).is_file()
        data = (self.server.files / path[2]).read_bytes() if is_there else b""
        self.send_response(200 if is_there else 404)
        if not is_there:
            self.send_header("X-Error-Code", "EntryNotFound" if path else "RepoNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(data).hexdigest())
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self):
        self.server.sent.append(self.path.rpartition("/")[2])
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.sent = tmp_path / "hub", []
        (server.files / "onnx").mkdir(parents=True)
        apart = {"save_as_external_data": True, "location": "any-name.bin"}
        onnx.save(onnx.load(DIGITS / "model.onnx"), server.files / "onnx/digits.onnx", **apart)
        (server.files / "onnx/unrelated.bin").write_bytes(b"large")
        here = functools.partial(
            huggingface_hub.hf_hub_download,
            endpoint=f"http://127.0.0.1:{server.server_port}",
            cache_dir=tmp_path / "cache",
            token=False,
        )
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", here)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_model_comes_with_its_weights_once(hub, tmp_path):
    feed = {"image": np.load(DIGITS / "samples.npy")[0]}
    (want,) = systola.Session(DIGITS / "model.onnx", device="reference").run(None, feed)
    for address in ("hf://us/models/onnx/digits.onnx", "hf://us/models@v1/onnx/digits.onnx"):
        assert (systola.Session(address, device="reference").run(None, feed)[0] == want).all()
    keys = {"models": [{"file": address}], "parameters": {"array.rows": [16]}}
    (row,) = systola.sweep(keys, tmp_path / "study", jobs=1)
    assert row["cycles"] == systola.timing(DIGITS / "model.onnx").cycles
    assert hub.sent == ["digits.onnx", "any-name.bin"]


def test_a_decoder_comes_with_its_tokenizer(hub):
    shutil.copy(ROOT / "examples/generation/decoder.onnx", hub.files / "onnx")
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(hub.files / "tokenizer.json"))
    generator = systola.Generator("hf://us/models/onnx/decoder.onnx", timing_only=True)
    by_length = generator.generate(prompt_length=3, tokens=1)
    assert generator.generate("a a a", 1).prefill_cycles == by_length.prefill_cycles


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("hf://us/models", "expected hf://OWNER/NAME/PATH.onnx"),
        ("hf://us/models/../../x.onnx", "expected hf://OWNER/NAME/PATH.onnx"),
        ("hf://us/models/absent.onnx", "Entry Not Found"),
        ("hf://us/others/digits.onnx", "Repository Not Found"),
    ],
)
def test_a_bad_address_is_named(hub, address, cause):
    with pytest.raises(systola.InputError, match=f"(?s)^{re.escape(address)}: .*{cause}"):
        systola.timing(address)


def test_machine_code_is_not_taken_from_the_hub(hub):
    systola.compile(DIGITS / "model.onnx", target="cpu").save(hub.files / "model.onnx")
    with pytest.raises(systola.InputError, match="not an ONNX model"):
        systola.Session("hf://us/models/model.onnx")


def test_the_command_says_who_fetches(command):
    done = subprocess.run([command, "run", "hf://us/models/x.onnx"], capture_output=True, text=True)
    assert done.returncode == 2 and "only the Python package fetches" in done.stderr
