"""Compiles ONNX models for a systolic NPU, runs them, and explores the NPU's design space."""

from systola import _loader as _loader
from systola._errors import Error, InputError, InternalError, ProgramFault, SystolaWarning
from systola._explore import suggest, tune
from systola._figures import Figures, Layer
from systola._generator import Generation, Generator
from systola._learning import Training, average, train
from systola._native import __version__
from systola._remote import run_remote
from systola._search import search
from systola._session import Port, Program, Result, Session, compile, timing, update
from systola._sweep import sweep

__all__ = [
    "Error",
    "Figures",
    "Generation",
    "Generator",
    "InputError",
    "InternalError",
    "Layer",
    "Port",
    "Program",
    "ProgramFault",
    "Result",
    "Session",
    "SystolaWarning",
    "Training",
    "__version__",
    "average",
    "compile",
    "run_remote",
    "search",
    "suggest",
    "sweep",
    "timing",
    "train",
    "tune",
    "update",
]
