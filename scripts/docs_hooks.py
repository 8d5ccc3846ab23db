"""MkDocs hooks, so that the same Markdown reads well on a git host and in a site on disk.

A file or folder outside docs/ that a page links to becomes a page too, below checkout/. A link to
something that does not exist is left as it is, for MkDocs to report.
"""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"

CODE_OR_LINK = re.compile(r"(?ms)^```.*?^```|`[^`]+`|\]\((?P<path>[^):#]+)(?P<anchor>#[^)]*)?\)")

# A browser starts no worker from a file: URL, so the search's worker is started from its text.
WORKER_SHIM = """window.Worker = class extends Worker {
  constructor() {
    super(URL.createObjectURL(new Blob([%s], {type: "text/javascript"})));
  }
};
"""


def site_path(target: Path) -> str:
    if target.is_relative_to(DOCS):
        return target.relative_to(DOCS).as_posix()
    suffix = "" if target.suffix == ".md" else ".md"
    return f"checkout/{target.relative_to(ROOT).as_posix()}{suffix}"


def relink(markdown: str, source: Path, found: Callable[[Path], None]) -> str:
    """Points the links of `source` at their pages in the site, and tells `found` of each."""

    def replace(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = (source.parent / match["path"]).resolve()
        if not (target.exists() and target.is_relative_to(ROOT)):
            return match[0]
        if (target / "README.md").is_file():
            target /= "README.md"
        found(target)
        path = os.path.relpath(site_path(target), Path(site_path(source)).parent)
        return f"]({path}{match['anchor'] or ''})"

    return CODE_OR_LINK.sub(replace, markdown)


def as_markdown(path: Path) -> str:
    title = f"# {path.relative_to(ROOT).as_posix()}\n\n"
    if path.is_dir():
        names = sorted(file.name for file in path.iterdir() if file.name != "__pycache__")
        return title + "".join(f"- `{name}`\n" for name in names)
    try:
        text = path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return f"{title}This is a binary file in the checkout.\n"
    if path == ROOT / "rtl/handover/README.md":
        # export-rtl fills in the placeholder, and writes the files that it links to.
        return re.sub(r"@\w+@|\[([^]]+)\]\(docs/[^)]+\)", r"\1", text)
    if path.suffix == ".md":
        return text
    return f"{title}````{path.suffix[1:]}\n{text.rstrip()}\n````\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    waiting = [DOCS / file.src_uri for file in files.documentation_pages()]
    seen = set(waiting)

    def found(target: Path) -> None:
        if target not in seen and not target.is_relative_to(DOCS):
            seen.add(target)
            waiting.append(target)

    while waiting:
        source = waiting.pop()
        markdown = as_markdown(source)
        if source.suffix == ".md":
            markdown = relink(markdown, source, found)
        if page := files.get_file_from_path(site_path(source)):
            page.content_string = markdown
        else:
            unlisted = InclusionLevel.NOT_IN_NAV
            page = File.generated(config, site_path(source), content=markdown, inclusion=unlisted)
            files.append(page)
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if page.file.src_uri.startswith("checkout/"):
        page.meta["search"] = {"exclude": True}

    # In a table, a git host needs a bar escaped even within code. MkDocs would show the backslash.
    def unescape(row: re.Match[str]) -> str:
        return re.sub(r"`[^`]+`", lambda code: code[0].replace(r"\|", "|"), row[0])

    return re.sub(r"(?m)^\|.*", unescape, markdown)


def on_post_build(config: MkDocsConfig) -> None:
    site = Path(config.site_dir)
    (worker,) = site.glob("assets/javascripts/workers/search.*.min.js")
    (shim,) = config.extra["polyfills"]
    source = json.dumps(worker.read_text(encoding="utf-8"))
    (site / shim).write_text(WORKER_SHIM % source, encoding="utf-8")
