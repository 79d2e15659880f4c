"""The scripts of CI can fail, and do not pass when they have checked nothing."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from conftest import CI, HERE, ROOT, SKIPPED_FOR_CTEST, make_built_checkout, run, script, write


@pytest.fixture
def checkout(workspace, monkeypatch):
    """A checkout in which the scripts that build, install and lint do nothing."""
    monkeypatch.delenv("PRESET", raising=False)
    monkeypatch.delenv("FUSEPROOF_PYTHON", raising=False)
    make_built_checkout("checkout")
    shutil.copytree(ROOT / ".ci", "checkout/.ci")
    for name in ("check-layers", "quickstart", "lint"):
        script(f"checkout/ci/{name}", "#!/bin/sh\n")
    tests = "add_test(Runs true)\nadd_test(Skips false)\nset_tests_properties(Skips PROPERTIES SKIP_RETURN_CODE 1)\n"
    write("checkout/build/release/CTestTestfile.cmake", tests)
    return workspace / "checkout"


@pytest.mark.parametrize(
    ("file", "include", "chain"),
    [
        ("oracle/leak.cpp", '"compiler/passes/inliner.h"', ["oracle/leak.cpp:1", "compiler/passes/inliner.h"]),
        ("oracle/leak.cpp", "<compiler/passes/inliner.h>", ["oracle/leak.cpp:1", "compiler/passes/inliner.h"]),
        (
            "compiler/ir/graph.h",
            '"../passes/inliner.h"',
            ["oracle/checker/proof.cpp:1", "compiler/ir/graph.h:1", "compiler/passes/inliner.h"],
        ),
        ("fuzz/system/files.h", '"fuzz/campaign/job.h"', ["fuzz/system/files.h:1", "fuzz/campaign/job.h"]),
    ],
)
def test_the_layering_check_follows_includes_across_a_layer(workspace, file, include, chain):
    for name in ("compiler/passes/inliner.h", "compiler/ir/graph.h", "fuzz/campaign/job.h"):
        write(f"tree/{name}", "")
    write("tree/oracle/checker/proof.cpp", '#include "compiler/ir/graph.h"\n')
    run(CI / "check-layers", "tree")
    write(f"tree/{file}", f"#include {include}\n")
    complaints = run(CI / "check-layers", "tree", status=1).stderr.splitlines()
    assert chain in [line.split(": ")[0].split(" -> ") for line in complaints]


def test_the_layering_check_of_an_empty_folder_is_no_success(workspace):
    run(CI / "check-layers", ".", status=2)


def test_a_run_of_the_tests_may_skip_some(checkout):
    assert "Skips (Skipped)" in run(checkout / "ci/test").stdout


def test_a_run_that_skips_every_test_is_no_success(checkout):
    assert "Every test was skipped" in run(checkout / "ci/test", "-R Skips", status=3).stderr


@pytest.mark.parametrize(("other", "status"), [("pytest.skip()", SKIPPED_FOR_CTEST), ("pass", 0), ("assert False", 1)])
def test_a_module_is_skipped_only_if_all_its_tests_are(workspace, other, status):
    shutil.copy(HERE / "conftest.py", workspace)
    write("test_two.py", f"import pytest\ndef test_one(): pytest.skip()\ndef test_other(): {other}\n")
    done = run(Path(sys.executable), "-m pytest --basetemp nested test_two.py", status=status)
    assert "collected 2 items" in done.stdout


def test_ci_stops_if_there_is_no_way_to_get_pytorch(checkout, workspace):
    Path("tools").mkdir()
    for name in ("bash", "dirname"):
        Path("tools", name).symlink_to(shutil.which(name))
    assert "This needs micromamba" in run(checkout / ".ci/run", env={"PATH": str(workspace / "tools")}, status=3).stderr


def test_ci_stops_before_the_tests_if_pytorch_does_not_work(checkout):
    assert "Runs" not in run(checkout / ".ci/run", env={"FUSEPROOF_PYTHON": "false"}, status=3).stdout


@pytest.fixture
def build_as_oss_fuzz(checkout, workspace):
    """Runs a copy of ci/build-fuzzers in a folder. Its CMake says where it was started, and exits 9."""
    tools = script("tools/cmake", '#!/bin/sh\necho "configures $PWD" >&2\nexit 9\n').parent
    build = write(workspace / "src/build.sh", (CI / "build-fuzzers").read_text())
    env = {"PATH": f"{tools}:{os.environ['PATH']}", "SRC": str(workspace / "src"), "OUT": str(workspace / "out")}
    return lambda folder, status: run("bash -eux", build, cwd=folder, env=env, status=status)


def test_the_fuzzers_are_built_from_the_checkout_that_the_script_is_run_in(build_as_oss_fuzz, checkout):
    assert f"configures {checkout}" in build_as_oss_fuzz(checkout, status=9).stderr.splitlines()


def test_the_fuzzers_are_otherwise_built_from_the_sources_of_oss_fuzz(build_as_oss_fuzz, checkout, workspace):
    moved = checkout.rename(workspace / "src/fuseproof")
    assert f"configures {moved}" in build_as_oss_fuzz("src", status=9).stderr.splitlines()


def test_the_fuzzers_are_not_built_without_a_checkout(build_as_oss_fuzz):
    assert "in a checkout" in build_as_oss_fuzz("src", status=2).stderr
