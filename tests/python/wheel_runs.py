"""The manylinux wheel, and its first run on a system that has only Python. It needs root and the
package indexes, so only `scripts/test --wheel` runs it."""

import re
import shutil
import sys
import zipfile

import pytest
from installed import DIGITS, SOURCE, call


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a wheel")
    call(SOURCE / "scripts/wheel", ".", cwd=folder)
    (file,) = folder.iterdir()
    return file


def test_it_is_small_and_for_every_python(wheel):
    assert re.fullmatch(r"systola-[\d.]+-cp311-abi3-manylinux_[\w.]+\.whl", wheel.name)
    assert wheel.stat().st_size < 100 * 2**20


def test_it_has_its_libraries_notices(wheel):
    with zipfile.ZipFile(wheel) as archive:
        notices = {
            name.rpartition("/")[2]: archive.read(name).decode()
            for name in archive.namelist()
            if "/licenses/third-party/" in name
        }
    assert "Accellera" in notices["systemc.txt"]
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices["LGPL-2.1"]
    assert re.search(r"^libexif=\S+: LGPL", notices["README"], re.M)


def test_it_runs_on_a_bare_debian_13(wheel, tmp_path):
    root = tmp_path / "root"
    call("debootstrap", "--variant=minbase", "--include=python3-venv", "trixie", root, cwd=tmp_path)
    assert not [*root.glob("usr/bin/g++"), *root.rglob("libLLVM*"), *root.rglob("libsystemc*")]
    download = ["download", "--python-version", "3.13", "--only-binary", ":all:", wheel]
    platforms = [f"--platform=manylinux_2_{minor}_x86_64" for minor in range(17, 42)]
    call(sys.executable, "-m", "pip", *download, *platforms, "--dest", root / "wheels", cwd=root)
    shutil.copytree(DIGITS, root / "digits")
    shutil.copy(SOURCE / "tests/python/first_run.py", root)
    steps = """
        python3 -m venv /env
        /env/bin/pip install --no-index --find-links /wheels systola
        /env/bin/python /first_run.py /digits"""
    # The mount of /proc is this command's own, and ends with it.
    inside = ["unshare", "--mount", f"--root={root}", "--fork", "--pid", "--mount-proc"]
    printed = call(*inside, "env", "-i", "PATH=/usr/bin", "sh", "-ec", steps, cwd=root)
    assert "The wheel works." in printed
    shutil.rmtree(root)
