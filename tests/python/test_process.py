"""Living in a user's process: threads, signals, forks, memory, and other libraries."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from small_models import CALIBRATION, DIGITS, FEED, IMAGES, dense

import systola


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@pytest.fixture(scope="module")
def slow_call():
    """It simulates for a good part of a second."""
    model, _ = dense(6144, 1024, 1024)
    x = np.ones((6144, 1024), np.float32)
    session = systola.Session(model, config="tiny8", calibrate=x)
    return lambda: session.run(None, {"x": x})


def longest_pause_share(call):
    """How long this thread stood still while another made the call, as a share of that call."""
    with ThreadPoolExecutor(1) as pool:
        ticks = [time.perf_counter()]
        future = pool.submit(call)
        while not future.done():
            time.sleep(0.001)
            ticks.append(time.perf_counter())
        future.result()
    ticks.append(time.perf_counter())
    return np.diff(ticks).max() / (ticks[-1] - ticks[0])


def test_other_threads_go_on_while_it_runs_or_compiles(slow_call):
    assert longest_pause_share(slow_call) < 0.5
    assert longest_pause_share(lambda: systola.Session(DIGITS, device="cpu")) < 0.5
    assert longest_pause_share(lambda: systola.compile(DIGITS, target="cpu")) < 0.5


def test_ctrl_c_ends_a_simulation_and_the_session_goes_on(slow_call):
    start = time.process_time()
    want = slow_call()
    whole_seconds = time.process_time() - start
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        start = time.process_time()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.03)
        with pytest.raises(KeyboardInterrupt):
            slow_call()
        assert time.process_time() - start < 0.7 * whole_seconds
    finally:
        signal.signal(signal.SIGVTALRM, earlier)
    np.testing.assert_array_equal(slow_call(), want)


@pytest.mark.parametrize("device", ["systemc", "cpu"])
def test_threads_on_one_session_get_their_own_outputs_and_figures(device):
    session = systola.Session(DIGITS, device=device, quantized=True, calibrate=CALIBRATION)

    def work(index):
        result = session.profile(None, {"image": IMAGES[index : index + 1 + index % 2, 0]})
        return result.outputs[0].tolist(), result.figures.macs, result.figures.cycles

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, range(40)))
    assert together == [work(index) for index in range(40)]
    assert together[1][1] == 2 * together[0][1]


def test_hundreds_of_simulations_from_threads_agree_and_keep_no_memory():
    programs = [
        systola.compile(DIGITS, config=c, calibrate=CALIBRATION) for c in ("tiny8", "mid32")
    ]

    def work(index):
        result = systola.Session(programs[index % 2]).profile(None, FEED)
        return result.outputs[0].tolist(), result.figures.cycles

    want = [work(0), work(1)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(60))) == want * 30
        before_mb = resident_mb()
        assert list(pool.map(work, range(300))) == want * 150
        assert resident_mb() - before_mb < 10


def cycles_of_digits():
    return systola.timing(DIGITS).cycles


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_that_is_forked_during_a_simulation_can_simulate(slow_call):
    want = cycles_of_digits()
    thread = threading.Thread(target=slow_call)
    thread.start()
    time.sleep(0.1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(cycles_of_digits).get(timeout=30) == want
    thread.join()


def test_the_rtl_gives_systemcs_bits_and_cycles(rtl_cache):
    program = systola.compile(DIGITS, config="tiny8", calibrate=CALIBRATION)
    want = systola.Session(program).profile(None, FEED)
    session = systola.Session(program, device="rtl")
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: session.profile(None, FEED), range(2)))
    for got in results:
        np.testing.assert_array_equal(got.outputs, want.outputs)
        assert (got.figures.device, got.figures.layers) == ("rtl", want.figures.layers)


USE = {
    "systola": f"""
for device in ("systemc", "cpu"):
    session = systola.Session({str(DIGITS)!r}, device=device, quantized=True, calibrate=x)
    assert session.run(None, {{"image": x}})[0].shape == (1, 10)
""",
    "onnx": f"onnx.checker.check_model(onnx.load({str(DIGITS)!r}), full_check=True)",
    "onnxruntime": f"onnxruntime.InferenceSession({str(DIGITS)!r}).run(None, {{'image': x}})",
    "torch": "assert torch.nn.Conv2d(1, 2, 3)(torch.from_numpy(x)).shape == (1, 2, 6, 6)",
}


def run_beside(modules, ending=""):
    script = [f"import {', '.join(modules)}, numpy", "x = numpy.ones((1, 1, 8, 8), 'f4')"]
    script += [USE[module] for module in modules] + [ending]
    done = subprocess.run([sys.executable, "-c", "\n".join(script)], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_it_prints_nothing_and_needs_only_numpy():
    run_beside(["systola"], "import sys; assert not {'onnx', 'pandas', 'dask'} & set(sys.modules)")


def test_python_exits_cleanly_while_daemon_threads_run():
    ending = """
import threading, time
def work(session):
    while True:
        session.run(None, {"image": x})
for each in (session, systola.Session(model, calibrate=x)):
    threading.Thread(target=work, args=[each], daemon=True).start()
time.sleep(0.1)
"""
    run_beside(["systola"], f"model = {str(DIGITS)!r}{ending}")


@pytest.mark.parametrize("other", ["onnx", "onnxruntime", "torch"])
def test_it_lives_beside_other_copies_of_protobuf_and_llvm(other):
    run_beside(["systola", other])
    run_beside([other, "systola"])
