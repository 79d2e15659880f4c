"""A full disk, a folder that cannot be written and a damaged cache are reported, and lose nothing."""

import os
import resource
import signal
from pathlib import Path

import pytest
from conftest import BINARY, files_in, run, write

FAULTY = "fuzz --fault early-free --cases 60"
NAMES_THE_LOST_CASE = "the failing case is `fuseproof gen --seed "


def fill_the_disk():
    """No file may grow past 1 KiB, so a write fails halfway, as it does on a full disk."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))


@pytest.fixture
def case(workspace):
    return write("case.fuse", "graph(%x: f32[4096]) { %y = softmax(%x, 0) return %y }\n")


def test_a_campaign_on_a_full_disk_names_the_lost_case_and_resumes_later(fuseproof):
    message = fuseproof.error(FAULTY, "--out full", preexec_fn=fill_the_disk)
    assert f"File too large; {NAMES_THE_LOST_CASE}" in message
    for folder in ("full", "whole"):
        assert fuseproof(FAULTY, "--out", folder, status=1)["cases"] == 60
    assert files_in("full", "seed-*/case.fuse") == files_in("whole", "seed-*/case.fuse") != {}


def test_a_full_disk_leaves_the_old_picture_whole(fuseproof, case):
    page = write("plan.html", "the old page")
    assert "cannot write plan.html" in fuseproof.error("verify", case, "--html", page, preexec_fn=fill_the_disk)
    assert page.read_text() == "the old page"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compile case.fuse --json", "standard output"),
        ("gen --ops 2000", "No space left on device"),
    ],
)
def test_standard_output_that_cannot_be_written_is_an_error(fuseproof, case, command, message):
    with open("/dev/full", "w") as full:
        assert message in fuseproof.error(command, stdout=full)


def test_a_reduced_case_that_cannot_be_written_is_an_error(fuseproof, case):
    assert "No space left on device" in fuseproof.error("reduce --fault missing-barrier -o /dev/full", case)


# Permissions do not stop root, but nobody can write below a file or in /proc.
@pytest.mark.parametrize(
    ("folder", "message"), [("case.fuse/out", "cannot make case.fuse/out"), ("/proc", "cannot write in /proc")]
)
def test_a_folder_that_cannot_be_written_is_refused_before_any_finding(fuseproof, case, folder, message):
    assert message in fuseproof.error("fuzz --cases 60 --out", folder)


def test_a_finding_that_cannot_be_saved_is_named_by_its_seed(fuseproof):
    assert NAMES_THE_LOST_CASE in fuseproof.error(FAULTY, cwd="/proc")


def test_a_damaged_entry_of_the_kernel_cache_is_made_anew(fuseproof, case):
    cache = Path("cache").absolute()

    def check():
        return run(BINARY, "check --target cuda-host", case, env={"FUSEPROOF_CACHE": str(cache)}).stderr

    def sizes():
        return {entry: entry.stat().st_size for entry in cache.iterdir()}

    assert "damaged" not in check()
    intact = sizes()
    for entry, size in intact.items():
        os.truncate(entry, size - 100)
    assert "warning: the kernel cache had a damaged entry" in check()
    assert sizes() == intact


def test_a_kernel_cache_that_cannot_be_written_is_done_without(fuseproof, case):
    assert fuseproof("check --target cuda-host", case, env={"FUSEPROOF_CACHE": "/proc/cache"})["verdict"] == "pass"
