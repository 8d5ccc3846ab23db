"""Reads the manual's pages: their links, anchors, quoted names and shell commands."""

import re
import shlex
from collections import Counter
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parents[2]


def matching(*patterns):
    files = [file for pattern in patterns for file in sorted(ROOT.glob(pattern))]
    return [file.relative_to(ROOT).as_posix() for file in files]


PAGES = matching(
    "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**/*.md", "examples/*/README.md"
)
GUIDE = matching("docs/index.md", "docs/guide/*.md")


def blocks_in(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def blocks(page, language):
    return blocks_in((ROOT / page).read_text(), language)


def sections(page):
    """The text from each heading to the next. A comment in a block is no heading."""
    text = (ROOT / page).read_text()
    marks = re.finditer(r"^```.*?^```|^#+ ", text, re.S | re.M)
    starts = [mark.start() for mark in marks if mark[0].startswith("#")]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]


def named_files(page):
    """The text of each block whose first line is a comment with a file's name, by that name."""
    named = r"^```\w+\n# (\w+\.\w+)\n(.*?)^```"
    return dict(re.findall(named, (ROOT / page).read_text(), re.S | re.M))


def prose(page):
    return re.sub(r"^```.*?^```", "", (ROOT / page).read_text(), flags=re.S | re.M)


def quoted(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]+`", "", prose(page))):
        if "://" not in target:
            file, _, anchor = target.partition("#")
            yield ((ROOT / page).parent / file if file else ROOT / page).resolve(), anchor


def anchors(page):
    """As GitHub makes them, which numbers a repeated heading."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def commands(page):
    return commands_in((ROOT / page).read_text())


def commands_in(text):
    """The words of each command of the `sh` blocks, without its environment variables."""
    for block in blocks_in(text, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            for command in line.split(" && "):
                words = shlex.split(command, comments=True)
                while words and re.match(r"\w+=", words[0]):
                    del words[0]
                if words:
                    yield words
