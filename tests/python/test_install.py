"""Each kind of package, made from the build that is there, and what a user is told is missing."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from installed import SOURCE, call, check_command, check_package

import systola
from _systola_program import PROGRAM

BUILD = Path(systola.__file__).parents[2]


@pytest.fixture
def wheel(tmp_path):
    """The wheel's files as pip lays them out, and the command that pip writes for them."""
    site = tmp_path / "site packages"
    call("cmake", "--install", BUILD, "--component", "python", "--prefix", site, cwd=tmp_path)
    project = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]
    module, function = project["scripts"]["systola"].split(":")
    (site / "command.py").write_text(f"import sys, {module}\nsys.exit({module}.{function}())\n")
    return site


def test_a_moved_prefix_works_through_a_link(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", "first", cwd=tmp_path)
    prefix = (tmp_path / "first").rename(tmp_path / "moved prefix, é")
    assert sorted(path.name for path in prefix.iterdir() if "lib" not in path.name) == [
        "bin",
        "include",
        "share",
    ]
    assert not [path for path in prefix.rglob("*") if not path.resolve().is_relative_to(prefix)]
    (tmp_path / "link").symlink_to(prefix / "bin/systola")
    check_command([tmp_path / "link"], prefix, tmp_path / "my work")


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs Debian's tools")
def test_the_deb_works_and_depends_on_what_it_links(tmp_path):
    cpack = ["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path]
    subprocess.run(cpack, check=True, umask=0o077)
    (deb,) = tmp_path.glob(f"systola_{systola.__version__}_*.deb")
    call("dpkg-deb", "--extract", deb, "root", cwd=tmp_path)
    program = tmp_path / "root/usr/bin/systola"

    def packages(field):
        listed = call("dpkg-deb", "--field", deb, field, cwd=tmp_path)
        return {entry.split()[0] for entry in listed.split(",")}

    sections = call("readelf", "--dynamic", "--sections", program, cwd=tmp_path, LC_ALL="C")
    needed = re.findall(r"Shared library: \[(lib(?!c\.|m\.).*)\]", sections)
    assert len(needed) > 5
    for library in needed:
        owners = call("dpkg-query", "--search", f"*/{library}", cwd=tmp_path)
        assert set(re.findall(r"^([^:]+):", owners, re.MULTILINE)) & packages("Depends"), library
    assert {"verilator", "make", "g++"} <= packages("Recommends")
    assert ".symtab" not in sections and "RUNPATH" not in sections
    listing = call("dpkg-deb", "--contents", deb, cwd=tmp_path)
    assert set(re.findall(r"^d\S+", listing, re.MULTILINE)) == {"drwxr-xr-x"}
    check_command([program], tmp_path / "root", tmp_path / "work")


def test_the_wheel_has_the_command_and_the_package(wheel, tmp_path):
    assert (wheel / "systola/py.typed").exists() and (wheel / "systola/_native.pyi").exists()
    assert not list(wheel.rglob("*.cpp"))
    check_command([sys.executable, "-B", wheel / "command.py"], wheel, tmp_path / "work")
    check_package(sys.executable, wheel, tmp_path / "work", PYTHONPATH=wheel)
    version = call(sys.executable, "-m", "systola", "--version", cwd=tmp_path, PYTHONPATH=wheel)
    assert systola.__version__ in version.split()


def test_the_command_becomes_the_program_without_importing_the_package(wheel, tmp_path):
    command = [sys.executable, "-X", "importtime", wheel / "command.py"]
    assert "numpy" not in call(*command, "--version", cwd=tmp_path)

    # Opening the pipe returns once the program reads its list of instructions.
    os.mkfifo(tmp_path / "text.s")
    process = subprocess.Popen([*command, "asm", "text.s", "-o", "x.npu"], cwd=tmp_path)
    with process, open(tmp_path / "text.s", "w"):
        assert Path(f"/proc/{process.pid}/exe").resolve() == wheel / "systola/bin/systola"
        process.send_signal(signal.SIGTERM)
        assert process.wait() == -signal.SIGTERM


def test_every_absent_library_is_named(wheel, tmp_path):
    # Both binaries are made to ask for versions that no system has.
    for binary in (wheel / "systola/bin/systola", *wheel.glob("systola/_native*.so")):
        pattern = rb"(libstb\.so\.|libhwy\.so\.)\d"
        binary.write_bytes(re.sub(pattern, rb"\g<1>9", binary.read_bytes()))
    for words, status in (([wheel / "command.py", "--help"], 2), (["-c", "import systola"], 1)):
        message = call(sys.executable, *words, cwd=tmp_path, status=status, PYTHONPATH=wheel)
        assert "libstb.so.9" in message and "libhwy.so.9" in message


def test_a_program_that_may_not_run_is_refused(wheel, tmp_path):
    (wheel / Path(PROGRAM).relative_to(BUILD / "python")).chmod(0o644)
    assert "cannot run it" in call(sys.executable, wheel / "command.py", cwd=tmp_path, status=2)


def configure(folder, *options, **variables):
    """The packages that a failing configuration tells its user to install."""
    words = [shutil.which("cmake"), "-S", SOURCE, "-B", "build", *options]
    message = call(*words, cwd=folder, status=1, **variables)
    assert message.count("CMake Error") == 1, message
    return set(re.search("apt install (.*)", message)[1].split())


def test_configuring_names_every_absent_package(tmp_path):
    names = ["fmt", "ZLIB", "yaml-cpp", "nlohmann_json", "CLI11", "hwy", "Protobuf"]
    names += ["Python", "GTest", "rapidcheck"]
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in names]
    hidden += [f"-D{name}=OFF" for name in ("LLVM_CONFIG", "ONNX_PROTO_LIBRARY", "VERILATOR")]
    named = configure(tmp_path, "-DSYSTOLA_PYTHON=ON", *hidden, PKG_CONFIG_LIBDIR=tmp_path)

    setup = (SOURCE / "scripts/setup").read_text()
    sets = dict(
        re.findall(r"(\w+)\)\s+packages\+=\(([^)]*)", setup.replace("$llvm", "19").replace('"', ""))
    )
    assert named <= {name for key in ("build", "test", "python") for name in sets[key].split()}
    assert named >= {name for name in sets["build"].split() if name.endswith("-dev")}
    assert named >= {"python3-dev", "libgtest-dev", "librapidcheck-dev", "verilator"}


def test_configuring_names_an_absent_compiler(tmp_path):
    (tmp_path / "make").symlink_to(shutil.which("make"))
    assert configure(tmp_path, "-G", "Unix Makefiles", PATH=tmp_path, CXX="") == {"g++"}
