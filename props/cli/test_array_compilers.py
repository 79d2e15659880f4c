"""The targets jax, onnxruntime and openvino, on the releases that ci/install-compilers gets."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, COMPILERS_PYTHON, CORPUS, DOCS, HERE, PYTHON_PACKAGE, alarms, run, shell, tally, write
from manual import examples_of, make_files_for

pytestmark = pytest.mark.skipif(not COMPILERS_PYTHON.exists(), reason="ci/install-compilers has not been run")

PREFIXES = {"jax": "xla", "onnxruntime": "ort", "openvino": "openvino"}
each_target = pytest.mark.parametrize("target", PREFIXES)
FINDINGS = CORPUS / "arrays"
RELAXATIONS = CORPUS / "array-relaxations"
WRITES = "graph(%x: f32[2, 4]) { %row = select(%x, 0, 1) neg_(%row) %y = relu(%x) return %y }"


@pytest.fixture(autouse=True)
def compilers(workspace, monkeypatch):
    monkeypatch.setenv("FUSEPROOF_PYTHON", str(COMPILERS_PYTHON))
    monkeypatch.setenv("HOME", str(workspace / "home"))
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    Path("home").mkdir()


def run_script(text, status):
    # -I leaves our package out of reach.
    return run(COMPILERS_PYTHON, "-I", write("repro.py", text), status=status).stdout


def relaxations_of(target):
    entries = json.loads((PYTHON_PACKAGE / "fuseproof/targets.json").read_text())
    [module] = [entry["module"] for entry in entries if entry["name"] == target]
    command = f"'import {module} as worker; print(*worker.RELAXATIONS)'"
    return run(COMPILERS_PYTHON, "-c", command, env={"PYTHONPATH": str(PYTHON_PACKAGE)}).stdout.split()


@each_target
def test_a_pass_compares_the_results_and_the_written_inputs_and_reports_to_nobody(fuseproof, target):
    answer = fuseproof("check - --target", target, input=WRITES)
    assert (answer["verdict"], answer["elements"], answer["plans"]) == ("pass", 16, int(target == "jax"))
    # Both kinds of telemetry keep an identifier under the home folder.
    assert list(Path("home").iterdir()) == []


@each_target
def test_each_finding_fails_as_it_is_marked(fuseproof, target):
    cases = sorted(FINDINGS.glob(f"{PREFIXES[target]}-*.fuse"))
    assert cases
    # Some of them damage the heap, so each has a process to itself.
    for case in cases:
        assert tally(fuseproof("replay --target", target, case)) == {"expected": 1}


def test_the_workarounds_hide_just_their_bugs(fuseproof):
    replay = ("replay --jobs 1 --target onnxruntime", FINDINGS / "worked-round")
    assert tally(fuseproof(*replay)) == {"passed": 3}
    assert tally(fuseproof(*replay, "--target-option workarounds=false", status=1)) == {"failed": 3}


def test_the_page_links_to_each_finding():
    linked = re.findall(r"\(\.\./corpus/arrays/(\S+\.fuse)\)", (DOCS / "array-findings.md").read_text())
    assert sorted(linked) == sorted(str(case.relative_to(FINDINGS)) for case in FINDINGS.rglob("*.fuse"))


def test_the_prover_refutes_the_update_that_reads_its_own_output(fuseproof):
    answer = fuseproof("check --target jax", FINDINGS / "xla-update-reads-its-own-output.fuse", status=1)
    assert alarms(answer) == [("checker", "race"), ("comparison", "wrong value")]
    assert answer["first_wrong_stage"] == "XLA"


@each_target
def test_each_relaxation_is_needed_and_together_they_are_enough(fuseproof, target):
    results = fuseproof("replay --jobs 1 --target", target, RELAXATIONS, status=(0, 3))["results"]
    assert {result["status"] for result in results if "does not declare" not in result["message"]} == {"passed"}
    for relaxation in relaxations_of(target):
        cases = RELAXATIONS.glob(f"{relaxation}.*")
        fuseproof("replay --jobs 1 --target", target, f"--target-option without={relaxation}", *cases, status=1)


@pytest.mark.parametrize(
    ("target", "case", "last_line"),
    [
        ("jax", "xla-product-with-a-bool-drops-nan", "XLA: WRONG"),
        ("onnxruntime", "ort-expand-to-empty-is-removed", "ORT basic optimisations: WRONG"),
        ("openvino", "openvino-integer-sum-then-neg", "OpenVINO: WRONG"),
    ],
)
def test_a_script_needs_only_its_compiler_and_fails_only_on_a_bug(fuseproof, target, case, last_line):
    assert "WRONG" not in run_script(fuseproof.text("compile - --emit", target, input=WRITES), 0)
    assert last_line in run_script(fuseproof.text("compile --emit", target, FINDINGS / f"{case}.fuse"), 1)


def test_a_script_tells_the_two_zeros_apart(fuseproof):
    script = fuseproof.text("compile - --emit jax", input="graph() { %x = tensor([-0.0]) return %x }")
    run_script(script, 0)
    head, _, expected = script.partition("EXPECTED = ")
    run_script(f"{head}EXPECTED = {expected.replace('-0.0', '0.0', 1)}", 1)


def test_an_emitted_model_passes_the_checker_of_onnx(fuseproof):
    with open("model.onnx", "wb") as model:
        run(BINARY, "compile - --emit onnx", input=WRITES, stdout=model)
    run(COMPILERS_PYTHON, "-c", """'import onnx; onnx.checker.check_model("model.onnx", full_check=True)'""")


def test_a_short_campaign_checks_nearly_every_case(fuseproof):
    answer = fuseproof("fuzz --target onnxruntime --cases 300 --jobs 1 --known", CORPUS / "known.txt")
    assert answer["checked"] > 270


def test_a_missing_compiler_or_a_wrong_option_is_named(fuseproof, monkeypatch):
    assert "not disable=all" in fuseproof.error("check - --target jax --target-option disable=all", input=WRITES)
    monkeypatch.setenv("FUSEPROOF_PYTHON", str(HERE.parents[1] / "build/python-tools/bin/python"))
    assert "pip install 'fuseproof[openvino]'" in fuseproof.error("check - --target openvino", input=WRITES, status=3)


@pytest.mark.parametrize("page", ["array-compilers.md", "array-findings.md"])
def test_the_examples_of_the_manual_run(fuseproof, page):
    make_files_for(DOCS / page, fuseproof)
    examples = [example for example in examples_of(DOCS / page) if example.needs_array_compilers]
    assert examples
    for example in examples:
        # A campaign may meet one of the compiler's bugs.
        shell(example.command, status=(0, 1) if " fuzz " in example.command else 0, stderr=subprocess.STDOUT)


def test_verify_takes_a_jitted_function(fuseproof):
    run(COMPILERS_PYTHON, "-m pytest", HERE.parent / "jax", env={"PYTHONPATH": str(PYTHON_PACKAGE)})
