"""docs/options.md is what scripts/options.py makes of the program's --help."""

import subprocess
import sys

from pages import ROOT


def test_the_page_is_current(command):
    script = ROOT / "scripts/options.py"
    current = subprocess.check_output([sys.executable, script, command], text=True)
    stored = (ROOT / "docs/options.md").read_text()
    assert stored == current, "the page is stale: run `scripts/options.py > docs/options.md`"
