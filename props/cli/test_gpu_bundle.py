"""The folder that ci/gpu-bundle packs works after it has been moved. Its check runs on cuda-host here."""

import json
import shutil

import pytest
from conftest import CI, PROGRAMS, run, write


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    run(CI / "gpu-bundle", folder / "packed", env={"PROGRAMS": str(PROGRAMS)})
    return (folder / "packed").rename(folder / "moved here")


def test_the_check_of_a_bundle_passes(bundle, tmp_path):
    report = run(bundle / "check", "cuda-host", cwd=tmp_path, env={"EVERY": "20", "CAMPAIGN_TIME": "2s"}).stdout
    assert report.splitlines()[-1].startswith("passed on cuda-host")


def test_a_bundle_says_when_the_c_library_is_too_old(bundle, tmp_path):
    demanding = shutil.copytree(bundle, tmp_path / "bundle")
    write(demanding / "glibc", "9.99\n")
    assert "needs glibc 9.99" in run(demanding / "check", "cuda-host", cwd=tmp_path, status=3).stderr


def test_the_timer_of_a_bundle_reports_a_time_and_the_memory_traffic(bundle):
    program = "graph(%x: f32[4, 64]) { %y = softmax(%x, 1) return %y }"
    answer = json.loads(run(bundle / "bin/fuseproof_time", "3 --target cuda-host", input=program).stdout)
    assert answer.keys() == {"microseconds", "dram_bytes"}
    assert answer["microseconds"] > 0
    assert answer["dram_bytes"] == 2 * 4 * 64 * 4
