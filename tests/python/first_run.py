"""What an installed wheel must do with no tool and no library of the system's but the C++ one.

usage: python first_run.py examples/digits
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import systola

COMMAND = Path(sys.executable).with_name("systola")


def command(line, status=0):
    done = subprocess.run([COMMAND, *line.split()], capture_output=True, text=True)
    assert done.returncode == status, f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def main():
    digit = int(Path("labels.txt").read_text().split()[0])
    image = np.load("samples.npy")[0]
    np.save("one.npy", image)
    for device in ("systemc", "cpu", "reference", "ptx-sim"):
        samples = "--calibrate calibration.npy" if device == "systemc" else ""
        command(f"run model.onnx --on {device} --input one.npy {samples} --output-dir {device}")
        assert np.load(f"{device}/output_0.npy").argmax() == digit, device
        (scores,) = systola.Session("model.onnx", device=device).run(None, {"image": image})
        assert scores.argmax() == digit, device

    command("run model.onnx --timing-only --report run.html")
    assert "<script" in Path("run.html").read_text()
    Path("sweep.yaml").write_text("models: [model.onnx]\nparameters: {array.rows: [4, 8]}\n")
    command("sweep sweep.yaml -o study")
    assert [row["status"] for row in systola.sweep("sweep.yaml", "again")] == ["ok", "ok"]
    command("export-rtl -o hardware")
    assert Path("hardware/files.f").exists()
    # It is linked by the wheel's own lld, and this is told by the wheel's own database of kinds.
    command("compile model.onnx --target gpu --gpu-arch gfx90a -o amd.gpu --emit amd")
    assert [file.read_bytes()[:4] for file in Path("amd").glob("*.hsaco")] == [b"\x7fELF"]
    Path("page.onnx").write_text("<!DOCTYPE html>\n<html><body>Sign in</body></html>\n")
    assert "this is a web page" in command("run page.onnx", status=2)
    assert "verilator" in command("run model.onnx --timing-only --on rtl", status=2).lower()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(shutil.copytree(sys.argv[1], Path(folder, "digits")))
        os.environ["PATH"] = folder
        main()
    print("The wheel works.")
