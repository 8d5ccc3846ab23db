"""Turns a hardware configuration into the text that the library reads."""

import json
import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from systola._errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Config: TypeAlias = PathLike | Mapping[str, Any]

# The library's own limit, which also ends a dictionary that holds itself.
_MOST_DEPTH = 32


def plain(value: object, key: str, depth: int = 0) -> Any:
    """The same data as only dicts, lists, strings and numbers. `key` is for messages."""
    if depth > _MOST_DEPTH:
        raise InputError(f"{key}: it is nested too deeply")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(name): plain(item, f"{key}.{name}", depth + 1) for name, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | range):
        return [plain(item, key, depth + 1) for item in value]
    raise InputError(f"{key} must be a number, text, a list or a dict, not {type(value).__name__}")


def name_or_file(value: PathLike) -> str:
    """pathlib drops the "./" by which a file is told from a preset of the same name."""
    name = os.fsdecode(value)
    is_bare_file = isinstance(value, os.PathLike) and os.sep not in name and os.path.isfile(name)
    return os.path.join(os.curdir, name) if is_bare_file else name


def config_text(config: Config) -> str:
    """As `--config` takes it: a preset's name, a file, or a dictionary written as YAML."""
    if isinstance(config, Mapping):
        return json.dumps(plain(config, "config"), ensure_ascii=False)
    if not isinstance(config, str | os.PathLike):
        raise TypeError(f"config must be a name, a path or a dict, not {type(config).__name__}")
    if config == "":
        raise InputError("config is given an empty value")
    return name_or_file(config)


def setting_texts(settings: Mapping[str, Any]) -> list[str]:
    """As `--set` takes them, from nested or dotted keys: ["dram.latency=200"]."""
    if not isinstance(settings, Mapping):
        raise TypeError(f"settings must be a dict, as in {{'dram.latency': 200}}, not {settings!r}")
    texts = []
    for key, value in plain(settings, "settings").items():
        if isinstance(value, dict):
            texts += [f"{key}.{text}" for text in setting_texts(value)]
        elif isinstance(value, list):
            texts.append(f"{key}={','.join(map(str, value))}")
        else:
            texts.append(f"{key}={value}")
    keys = [text.partition("=")[0] for text in texts]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"settings: the key '{twice[0]}' is given twice")
    return texts
