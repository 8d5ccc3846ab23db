"""The package as the build stages it."""

import subprocess

import systola


def test_the_package_and_its_program_have_one_version(command):
    assert systola.__version__ in subprocess.check_output([command, "--version"], text=True).split()
