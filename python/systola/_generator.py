"""Language models: tokens from a prompt, and what they cost."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, SupportsIndex, Unpack

from numpy.typing import ArrayLike

from systola import _native, _notebook
from systola._arrays import tensor_of
from systola._config import PathLike
from systola._errors import InputError
from systola._hub import located
from systola._options import (
    RunOptions,
    check_keywords,
    count,
    native_options,
    number,
    token_ids,
    token_rows,
    warning_about,
)
from systola._session import Model, load_model, with_figures
from systola._text import Text


@dataclass(frozen=True, kw_only=True)
class Generation:
    """What the device does not give is None, or an empty list. `figures` is all of `--json`."""

    __module__ = "systola"

    tokens: list[int]
    text: str | None = None
    perplexity: float | None = None
    prefill_cycles: int | None = None
    token_cycles: list[int] = field(default_factory=list, repr=False)
    interpolated: list[int] = field(default_factory=list, repr=False)
    time_to_first_token_ms: float | None = None
    tokens_per_second: float | None = None
    energy_mj_per_token: float | None = None
    figures: dict[str, Any] = field(repr=False)

    def _repr_html_(self) -> str:
        return _notebook.generation_html(self)


def _generation_of(answer: str, **more: str) -> Generation:
    figures = json.loads(answer) | more
    own = {key.name: figures[key.name] for key in fields(Generation) if key.name in figures}
    return Generation(figures=figures, **own)


class Generator:
    """A language model or its program on one device, as `systola generate` runs it.

    Each call is a new sequence. The first compiles, and without `context` so does any that needs
    another one.
    """

    __module__ = "systola"

    def __init__(
        self,
        model: Model,
        *,
        device: str | None = None,
        context: int | None = None,
        timing_only: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        check_keywords("Generator", options, RunOptions, ["device", "context", "timing_only"])
        model = located(model, with_tokenizer=True)
        loaded = load_model(model)
        native = native_options(
            loaded, True, device=device, context=context, timing_only=timing_only, **options
        )
        self._folder = None
        if isinstance(model, str | os.PathLike):
            self._folder = Path(os.fsdecode(model)).absolute().parent
        self._timing_only = timing_only
        self._warnings = native.warnings
        with warning_about(self._warnings):
            self._generator = _native.Generator(loaded, native)

    def generate(
        self,
        prompt: str | Iterable[SupportsIndex] | None = None,
        tokens: int = 32,
        *,
        source: ArrayLike | None = None,
        prompt_length: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        seed: int = 0,
        stop_tokens: Iterable[SupportsIndex] | None = None,
        on_token: Callable[[int, str], object] | None = None,
        trace: PathLike | None = None,
        report: PathLike | None = None,
    ) -> Generation:
        """`prompt` is text or ids. `on_token` gets each id, and the text that it completes.

        `source` is the encoder's output, for an encoder-decoder.
        """
        text = self._text(prompt) if isinstance(prompt, str) else None
        ids = self._prompt_ids(text.ids if text else prompt, prompt_length)
        options = _native.GenerateOptions()
        options.tokens = count(tokens, "tokens", _native.MOST_TOKENS)
        options.seed = count(seed, "seed", 2**64 - 1, least=0)
        if source is not None:
            options.source = tensor_of(source, "source")
        if temperature is not None:
            options.temperature = number(temperature, "temperature")
        if top_k is not None:
            options.top_k = count(top_k, "top_k")
        if stop_tokens is not None:
            options.stop_tokens = token_ids(stop_tokens, "stop_tokens")
        elif text:
            options.stop_tokens = text.ends
        pieces = []

        def follow(token: int) -> None:
            pieces.append(text.follow(token) if text else "")
            if on_token:
                on_token(token, pieces[-1])

        options.on_token = follow
        with warning_about(self._warnings):
            answer = self._generator.generate(ids, options, with_figures(trace, report))
        return _generation_of(answer, **({"text": "".join(pieces)} if text and pieces else {}))

    def score(
        self, rows: Iterable[Iterable[SupportsIndex]] | Iterable[SupportsIndex]
    ) -> Generation:
        """Feeds each row of ids through the cache, for the perplexity of all but their first."""
        with warning_about(self._warnings):
            return _generation_of(self._generator.score(token_rows(rows, "rows")))

    def _text(self, prompt: str) -> Text:
        if self._folder is None:
            raise InputError("text needs the model's path, to find tokenizer.json beside it")
        try:
            return Text(self._folder, prompt)
        except ValueError as error:
            raise InputError(str(error)) from None

    def _prompt_ids(self, prompt: object, length: int | None) -> list[int]:
        if (prompt is None) == (length is None):
            raise InputError("give either a prompt or a prompt_length")
        if prompt is not None:
            return token_ids(prompt, "prompt")
        if not self._timing_only:
            raise InputError("prompt_length needs timing_only: it gives no tokens")
        return [0] * count(length, "prompt_length", _native.MOST_TOKENS)

    def __reduce__(self) -> str:
        raise TypeError("a Generator cannot be pickled or copied; compile() gives a Program")
