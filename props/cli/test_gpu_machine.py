"""Absent GPUs, unusable GPUs and faulting kernels, with a stand-in for the driver that runs nothing."""

import os
from pathlib import Path

import pytest
from conftest import BINARY, HERE, run, write

NEG = "graph(%x: f32[3]) { %y = neg(%x) return %y }\n"
FAULT = "CUDA_ERROR_ILLEGAL_ADDRESS"


@pytest.fixture(scope="module")
def driver_folder(tmp_path_factory):
    probe = run(BINARY, "compile - --emit ptx", input=NEG, status=(0, 3))
    if probe.returncode == 3:
        pytest.skip(f"there is no NVRTC: {probe.stderr.strip()}")
    folder = tmp_path_factory.mktemp("driver")
    run("gcc -shared -fPIC", HERE / "fake_libcuda.c", "-o", folder / "libcuda.so.1")
    return folder


@pytest.fixture
def fake_driver(driver_folder, workspace, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver_folder), prepend=os.pathsep)
    monkeypatch.setenv("FUSEPROOF_CACHE", "")
    for name in "abc":
        write(f"cases/{name}.fuse", NEG)


@pytest.fixture
def first_kernel_faults(fake_driver, workspace, monkeypatch):
    """The later kernels give wrong results too, but only because nothing runs."""
    monkeypatch.setenv("FAKE_ONCE", str(workspace / "faulted"))


@pytest.mark.parametrize("command", ["run - --backend cuda", "fuzz --target cuda"])
def test_without_a_gpu_the_other_back_ends_are_suggested(fuseproof, command):
    assert "use sim, or cuda-host" in fuseproof.error(command, input=NEG, status=3)


def test_a_replay_blames_no_later_case_for_a_fault(fuseproof, first_kernel_faults):
    results = fuseproof("replay cases --target cuda --jobs 1", status=1)["results"]
    assert [FAULT in result["message"] for result in results] == [True, False, False]


def test_a_campaign_blames_no_later_case_for_a_fault(fuseproof, first_kernel_faults):
    findings = fuseproof("fuzz --cases 6 --ops 2 --no-reduce --target cuda --jobs 1", status=1)["findings"]
    [faulted] = [finding for finding in findings if any(FAULT in alarm["message"] for alarm in finding["alarms"])]
    saved = [report.parent for report in Path("findings").glob("*/finding.txt") if FAULT in report.read_text()]
    assert saved == [Path(faulted["folder"])]


def test_a_reduction_does_not_take_the_sticky_error_for_a_failure_of_smaller_programs(fuseproof, first_kernel_faults):
    program = "graph(%x: f32[3]) { %a = exp(%x) %b = neg(%a) return %b }"
    answer = fuseproof("reduce - --target cuda --reduce-time 3s", input=program)
    assert FAULT in answer["alarms"][0]["message"]
    assert answer["operators"] == 2


@pytest.mark.parametrize(
    "command",
    ["check cases/a.fuse", "fuzz --cases 3", "fuzz --cases 3 --out kept", "replay cases", "reduce cases/a.fuse"],
)
@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("FAKE_MAJOR", "7", "need sm_80 or later"),
        ("FAKE_MAJOR", "99", "no kernel can run on this GPU (sm_990, nvrtc"),
        ("FAKE_LOAD", "200", "CUDA_ERROR_INVALID_IMAGE"),
        ("FAKE_RETAIN", "46", "exclusive mode"),
    ],
)
def test_an_unusable_gpu_is_no_finding(fake_driver, command, variable, value, cause):
    done = run(BINARY, command, "--target cuda", env={variable: value}, status=3)
    assert cause in done.stdout + done.stderr
