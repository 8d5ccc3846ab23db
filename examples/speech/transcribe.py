#!/usr/bin/env python3
"""Transcribes up to 30 seconds of English with Whisper-tiny, wholly on the simulated NPU."""

import argparse
import json
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

import systola

MODEL = "Xenova/whisper-tiny.en"
RATE, WINDOW, HOP, BANDS, SECONDS = 16000, 400, 160, 80, 30
MOST_TOKENS = 126

Floats = NDArray[np.float32]


def read_sound(path: Path) -> Floats:
    with wave.open(str(path)) as file:
        if (file.getframerate(), file.getnchannels(), file.getsampwidth()) != (RATE, 1, 2):
            raise SystemExit(f"{path}: it must have one channel of 16 bits at {RATE} Hz")
        if not 0 < file.getnframes() <= SECONDS * RATE:
            raise SystemExit(f"{path}: it must last from a moment to {SECONDS} seconds")
        return np.array(np.frombuffer(file.readframes(SECONDS * RATE), "<i2") / 32768, np.float32)


def mel_filters() -> Floats:
    """Triangles of equal area on Slaney's scale: linear up to 1 kHz, and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = (edges[band : band + 3] for band in range(BANDS))
    return np.array(
        [np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners], np.float32
    )


def features_of(sound: Floats) -> Floats:
    padded = np.pad(np.pad(sound, (0, SECONDS * RATE - len(sound))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return np.array([np.maximum(levels, levels.max() - 8) / 4 + 1], np.float32)


def text_of(tokens: list[int], vocabulary: dict[str, int]) -> str:
    """The vocabulary spells each byte that is not printable with a letter from 256 on."""
    hidden = [*range(33), *range(127, 161), 173]
    pieces = {token: piece for piece, token in vocabulary.items()}
    letters = map(ord, "".join(pieces[token] for token in tokens))
    return (
        bytes(c if c < 256 else hidden[c - 256] for c in letters).decode(errors="replace").strip()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sound", type=Path, help="a WAV file")
    parser.add_argument("--config", default="edge16")
    arguments = parser.parse_args()
    sound = read_sound(arguments.sound)
    tokenizer = json.loads(Path(hf_hub_download(MODEL, "tokenizer.json")).read_bytes())
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    *prompt, end = (
        special[f"<|{name}|>"] for name in ("startoftranscript", "notimestamps", "endoftext")
    )

    feed = {"input_features": features_of(sound)}
    encoder = systola.Session(
        hf_hub_download(MODEL, "onnx/encoder_model.onnx"),
        config=arguments.config,
        fetch=["last_hidden_state"],
        calibrate=feed,
        no_host=True,
    )
    encoded = encoder.profile(None, feed)
    decoder = systola.Generator(
        hf_hub_download(MODEL, "onnx/decoder_model_merged.onnx"), config=arguments.config
    )
    made = decoder.generate(prompt, MOST_TOKENS, source=encoded.outputs[0], stop_tokens=[end])

    encoder_ms = encoded.figures.latency_ms or 0
    decoder_ms = made.time_to_first_token_ms or 0
    if made.tokens_per_second:
        decoder_ms += 1000 * len(made.token_cycles) / made.tokens_per_second
    seconds = len(sound) / RATE
    print(text_of([token for token in made.tokens if token < end], tokenizer["model"]["vocab"]))
    print(f"{encoder_ms:.0f} ms to encode, and {decoder_ms:.0f} ms for {len(made.tokens)} tokens")
    print(f"real-time factor {(encoder_ms + decoder_ms) / 1000 / seconds:.3f} on {seconds:.1f} s")


if __name__ == "__main__":
    main()
