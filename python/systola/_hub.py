"""Fetches `hf://owner/name/path.onnx` into Hugging Face's cache, with the files that go with it."""

import contextlib
import posixpath
import re
from typing import TypeVar

from systola import _native
from systola._errors import InputError
from systola._extras import needs
from systola._text import FILES

_SCHEME = "hf://"
_ADDRESS = re.compile(r"(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?/(?P<path>.+)")
_Model = TypeVar("_Model")


def located(model: _Model, with_tokenizer: bool = False) -> _Model | str:
    """The model as it was given, unless it is an address."""
    if isinstance(model, str) and model.startswith(_SCHEME):
        return _fetch(model, with_tokenizer)
    return model


def _fetch(address: str, with_tokenizer: bool) -> str:
    """The model's path in the cache. What is there already is not downloaded again."""
    parts = _ADDRESS.fullmatch(address.removeprefix(_SCHEME))
    if parts is None or {"", ".", ".."} & set(parts["path"].split("/")):
        raise InputError(
            f"{address}: expected hf://OWNER/NAME/PATH.onnx, or hf://OWNER/NAME@REVISION/PATH.onnx"
        )
    with needs("hub"):
        from huggingface_hub import errors, hf_hub_download

    def download(path: str, revision: str | None) -> str:
        return str(hf_hub_download(parts["repo"], path, revision=revision))

    try:
        model = download(parts["path"], parts["revision"])
        # A snapshot's folder is named by its commit, so the rest is of the same one.
        commit = posixpath.basename(model.removesuffix("/" + parts["path"]))
        folder = posixpath.dirname(parts["path"])
        # This also refuses all but ONNX, such as a CPU program with its machine code.
        others = {posixpath.join(folder, name) for name in _native.weight_files(model)}
        for place in (folder, posixpath.dirname(folder)) if with_tokenizer else ():
            others |= {posixpath.join(place, name) for name in FILES}
        for path in sorted(others):
            # Timing needs no weights, and whatever needs a file names it.
            with contextlib.suppress(errors.EntryNotFoundError):
                download(posixpath.normpath(path), commit)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: {error}") from error
    return model
