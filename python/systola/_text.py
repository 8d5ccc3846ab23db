"""Text to token ids and back, by Hugging Face's `tokenizers` and the files beside a model.

The `systola` command runs this file by itself, so it imports nothing of the package.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

# Where a model's folder names the tokens that end a text, in the order of their authority.
_CONFIGURATIONS = ("generation_config.json", "genai_config.json", "config.json")
FILES = ("tokenizer.json", *_CONFIGURATIONS)
_USUAL_ENDS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>")


class Text:
    """One prompt, and the tokens that follow it. Raises ValueError for what a user can mend."""

    def __init__(self, folder: Path, prompt: str) -> None:
        try:
            import tokenizers
        except ImportError:
            raise ValueError(
                f"text needs the Python package tokenizers, which {sys.executable} lacks: "
                "pip install tokenizers, or give token ids"
            ) from None
        # Hugging Face's repositories keep their ONNX files one folder down.
        if folder.name == "onnx" and not (folder / "tokenizer.json").exists():
            folder = folder.parent
        file = folder / "tokenizer.json"
        if not file.is_file():
            raise ValueError(f"text needs {file}, beside the model; or give token ids")
        try:
            self._open(tokenizers, file, prompt)
        except Exception as error:  # the library raises no narrower type
            raise ValueError(f"{file}: {error}") from None
        self.ends = self._find_ends(folder)

    def _open(self, tokenizers: Any, file: Path, prompt: str) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(file))
        stream = tokenizers.decoders.DecodeStream
        # Version 1 has another interface than the 0.x that `transformers` installs.
        if hasattr(self._tokenizer, "compile"):
            self._tokenizer = self._tokenizer.compile()
            self.ids = list(self._tokenizer.encode(prompt, padding=None, truncation=None).ids)
            self._step = stream(self._tokenizer, self.ids, skip_special_tokens=True).step
        else:
            self._tokenizer.no_padding()
            self._tokenizer.no_truncation()
            self.ids = self._tokenizer.encode(prompt).ids
            self._step = partial(stream(self.ids, skip_special_tokens=True).step, self._tokenizer)

    def _find_ends(self, folder: Path) -> list[int]:
        for file in (folder / name for name in _CONFIGURATIONS):
            if not file.is_file():
                continue
            try:
                settings = json.loads(file.read_bytes())
                ends = settings.get("model", settings).get("eos_token_id")
                if ends is not None:
                    return [int(end) for end in (ends if isinstance(ends, list) else [ends])]
            except (ValueError, TypeError, AttributeError) as error:
                raise ValueError(f"{file}: {error}") from None
        return [end for end in map(self._tokenizer.token_to_id, _USUAL_ENDS) if end is not None]

    def follow(self, token: int) -> str:
        """The text that this token completes, which is none within a character."""
        return str(self._step(token) or "")


def _serve() -> None:
    """Answers a line of JSON with another: first the folder and the prompt, then each token."""
    folder, prompt = json.loads(sys.stdin.buffer.readline())
    try:
        text = Text(Path(folder), prompt)
    except ValueError as error:
        print(json.dumps({"error": str(error)}), flush=True)
        return
    print(json.dumps({"ids": text.ids, "ends": text.ends}), flush=True)
    for line in sys.stdin:
        print(json.dumps(text.follow(int(line))), flush=True)


if __name__ == "__main__":
    _serve()
