"""The README, docs/ and the examples' READMEs: all that they name exists, and their commands run.

Every `systola` command of an `sh` block is run as it is written, unless a table below has it.
A block that opens with a file's name in a comment is saved for them, and they must print each line
of a `text` block. The LONG ones, and the SHORTENED ones in full, run in a section that has such a
block, and with SYSTOLA_LONG_TESTS=1 in every section.
"""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pages import (
    GUIDE,
    PAGES,
    ROOT,
    anchors,
    blocks,
    blocks_in,
    commands,
    commands_in,
    links,
    named_files,
    quoted,
    sections,
)

IN_FULL = bool(os.environ.get("SYSTOLA_LONG_TESTS"))

# Each key is a regular expression, to be found in the command.
NEVER = {
    r"--on gpu|^systola-gpu-run": "needs a GPU",
    r"^systola generate.*--prompt ": "needs a trained model and its tokenizer",
    r"^systola run silero": "needs a trained model",
    r"^systola synthesize": "takes minutes; `scripts/test --silicon` runs its like",
    r"--technology osu018.yaml": "needs the table that synthesis writes",
}
LONG = {
    r"--on \S*rtl|--verify rtl": "builds the RTL",
}
# These take more than a few seconds without the further options.
SHORTENED = {
    r"^systola tune": ["--trials", "2"],
    r"^systola sweep(?!.*--shard)": ["--shard", "0/384"],
}
NEEDS_A_DOWNLOAD = r"hf://|smollm2/"

# For the files that a reader brings. Full-size networks are no part of the repository.
COPIED = {
    "model.onnx": "digits/model.onnx",
    "calibration.npy": "digits/calibration.npy",
    "samples.npy": "digits/samples.npy",
    "labels.txt": "digits/labels.txt",
    "resnet50.onnx": "custom-instruction/model.onnx",
    "cat.jpg": "classify-image/seven.png",
    "keywords.onnx": "sizing/anomaly.onnx",
    "person.onnx": "sizing/person.onnx",
}
SCALESIM_CONFIG = """[architecture_presets]
ArrayHeight: 32
ArrayWidth: 32
IfmapSramSzkB: 64
FilterSramSzkB: 64
OfmapSramSzkB: 64
Dataflow: ws
"""
WRITTEN = {
    "Resnet18.csv": "Layer,H,W,R,S,Channels,Filters,Stride\nConv1,16,16,3,3,8,8,1\n",
    "gpt2.csv": "Layer,M,N,K\nLinear1,16,32,64\n",
    "scale.cfg": SCALESIM_CONFIG,
    "google.cfg": SCALESIM_CONFIG,
}

# Named like sources, but written by Systola or by its build.
OUTPUT_PATHS = r"build.*|NN-.*|(bin|lib|share|generated|program)/.*|digits\.h"
# Spelt like identifiers, but put together at run time, or ONNX's.
OTHER_NAMES = (
    r"DIGITS_\w+|NAME_\d|HasName|SemanticsName|scratchpad_stride\d|nonpad_kv_seqlen|sm_\d+"
)


@functools.cache
def source_files():
    tops = [top for top in ROOT.iterdir() if not re.match(r"build|\.(?!ci$|clang)", top.name)]
    files = [file for top in tops for file in [top, *top.rglob("*")] if file.is_file()]
    return [file for file in files if "__pycache__" not in file.parts]


@functools.cache
def source_paths():
    return "".join(f"/{file.relative_to(ROOT).as_posix()}\n" for file in source_files())


@functools.cache
def source_words():
    """With the names of files that the sources write, and of the test programs."""
    files = [file for file in source_files() if file.suffix != ".md"]
    text = "\n".join(file.read_text(errors="replace") for file in files)
    programs = [f"{name}_tests" for name in re.findall(r"systola_test\((\w+)", text)]
    written = re.findall(r'\{"(\w+\.h)",', text)
    written += [f"{name}.sv" for name in re.findall(r'generated\("(\w+)"', text)]
    return {*re.findall(r"\w+", text), *written, *programs}


@functools.cache
def help_text(*program):
    return subprocess.run([*program, "--help"], capture_output=True, text=True, check=True).stdout


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))


def is_ours(words):
    return Path(words[0]).name in ("systola", "systola-gpu-run")


def listed(table, words):
    line = " ".join([Path(words[0]).name, *words[1:]])
    return [pattern for pattern in table if re.search(pattern, line)]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_or_the_index_links_every_page():
    files = [file for page in ("README.md", "docs/index.md") for file, _ in links(page)]
    linked = {file / "README.md" if file.is_dir() else file for file in files}
    assert not [page for page in PAGES[1:] if (ROOT / page).resolve() not in linked]


def test_the_guide_is_short():
    """As `wc -w` counts, so with its commands, their output and the home page."""
    assert sum(len((ROOT / page).read_text().split()) for page in GUIDE) <= 10_000


@pytest.mark.parametrize("page", PAGES)
def test_named_sources_exist(page):
    """A path may start at any folder, as pages give a folder once and then only names."""
    tops = "|".join({re.escape(path.split("/")[1]) for path in source_paths().splitlines()})
    like_a_source = rf"({tops})/[\w./-]*|[\w./-]*\w(/|\.(cpp|h|sv|py|js|cmake))"
    first_words = [span.split()[0] for span in quoted(page)] + [w[0] for w in commands(page)]
    missing = [
        path
        for path in first_words
        if re.fullmatch(like_a_source, path)
        and not re.fullmatch(OUTPUT_PATHS, path)
        and path not in source_words()
        and not re.search(f"/{re.escape(path.rstrip('/'))}[/\n]", source_paths())
    ]
    assert not missing


@pytest.mark.parametrize("page", PAGES)
def test_named_identifiers_exist(page):
    spans = [span for span in quoted(page) if re.fullmatch(r"\w+(_|::|[a-z][A-Z])\w+", span)]
    names = {name for span in spans for name in span.split("::")}
    defined = set(re.findall(r"name: (\w+)", "".join(blocks(page, "yaml"))))
    unknown = names - defined - source_words()
    assert not [name for name in unknown if not re.fullmatch(OTHER_NAMES, name)]


@pytest.mark.parametrize("page", PAGES)
def test_options_exist(page, command):
    verbs = re.findall(r"^  ([a-z-]+)  ", help_text(command).split("Subcommands:")[1], re.M)
    everything = help_text(command) + "".join(help_text(command, verb) for verb in verbs)
    unknown = []
    for words in [*commands(page), *(span.split() for span in quoted(page))]:
        program, line = Path(words[0]), " ".join(words)
        if program.name == "systola" and len(words) > 1:
            assert words[1] in verbs or words[1].startswith("-"), line
            known = help_text(command, words[1])
        elif program.name == "systola-gpu-run":
            known = help_text(command.with_name(program.name))
        elif program.parts[:1] in (("bench",), ("scripts",)) and len(words) > 1:
            # Their --help needs packages that the tests lack.
            known = (ROOT / program).read_text()
        elif words[0] in verbs:
            known = help_text(command, words[0])
        elif words[0].startswith("--"):
            known = everything
        else:
            continue
        unknown += [(line, option) for option in options_in(line) - options_in(known)]
    assert not unknown


@pytest.fixture
def checkout(tmp_path):
    """A folder with the examples and the stand-ins."""
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").mkdir()
    for name, source in COPIED.items():
        shutil.copy(examples / source, tmp_path / name)
    for name, text in WRITTEN.items():
        (tmp_path / name).write_text(text)
    # The guide's reader saves this in one chapter, and uses it in later ones.
    (examples / "sizing/camera.yaml").write_text(named_files("docs/guide/sizing.md")["camera.yaml"])
    return tmp_path


@pytest.mark.parametrize(
    ("page", "file"),
    [
        ("docs/guide/sizing.md", "examples/sizing/sweep.yaml"),
        ("docs/guide/language-model.md", "examples/generation/sweep.yaml"),
        ("docs/guide/instruction.md", "examples/custom-instruction/config.yaml"),
        ("docs/custom-instructions.md", "examples/custom-instruction/config.yaml"),
    ],
)
def test_examples_are_quoted_as_they_are(page, file):
    uncommented = re.sub(r"(?m)^#.*\n", "", (ROOT / file).read_text())
    assert named_files(page)[Path(file).name] == uncommented


@pytest.mark.parametrize("page", [page for page in PAGES if any(map(is_ours, commands(page)))])
def test_commands_run(page, checkout, command, rtl_cache):
    folder, printed = checkout, []
    shown = "".join(blocks(page, "text")).splitlines()
    for words, section in [(w, text) for text in sections(page) for w in commands_in(text)]:
        if words[0] == "cd" and words[1].startswith("examples/"):
            folder = checkout / words[1]
        if not is_ours(words) or listed(NEVER, words):
            continue
        if not (IN_FULL or blocks_in(section, "text")):
            if listed(LONG, words):
                continue
            words += [word for pattern in listed(SHORTENED, words) for word in SHORTENED[pattern]]
        for name, text in named_files(page).items():
            (folder / name).write_text(text)
        done = subprocess.run([command, *words[1:]], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{' '.join(words)}\n{done.stderr}"
        printed += done.stdout.splitlines()
    assert not [line for line in shown if line and line not in printed]


def test_every_exception_is_still_needed():
    patterns = NEVER | LONG | SHORTENED
    ours = [words for page in PAGES for words in commands(page) if is_ours(words)]
    assert {pattern for words in ours for pattern in listed(patterns, words)} == set(patterns)


def test_the_readmes_python_runs(capsys):
    (code,) = blocks("README.md", "python")
    exec(code, {})
    ideal_cycles = 54 * 54 * 64 * 64 * 9 / 256
    assert ideal_cycles < int(capsys.readouterr().out) < 1.1 * ideal_cycles


@pytest.mark.parametrize("page", [page for page in GUIDE if blocks(page, "python")])
def test_the_guides_python_runs(page, checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    for code in blocks(page, "python"):
        compiled = compile(code, page, "exec")
        if not re.search(NEEDS_A_DOWNLOAD, code):
            exec(compiled, {})
