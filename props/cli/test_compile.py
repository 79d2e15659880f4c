"""`run`, `compile`, `gen` and `faults`: the commands that show a program, its stages and its results."""

import pytest
from conftest import write

SUM = """\
inputs { %x = arange(256, dtype=f32) return %x }
graph(%x) {
  %s = sum(%x)
  return %s
}
"""
SWAP_AND_PRINT = """\
graph(%a: i32[2], %b: i32[2]) {
  %old = clone(%a)
  copy_(%a, %b)
  copy_(%b, %old)
  print(%a)
  return
}
"""


@pytest.mark.parametrize("backend", ["ref", "sim", "cuda-host"])
def test_run_prints_the_result_on_every_back_end(fuseproof, backend):
    assert "%s: f32[] = [32640.0]" in fuseproof.text("run - --backend", backend, input=SUM).splitlines()


def test_run_gives_the_type_storage_and_values_of_each_output(fuseproof):
    assert fuseproof("run -", input=SUM)["outputs"] == [
        {"dtype": "f32", "shape": [], "storage": 1, "values": [32640.0]}
    ]


def test_run_gives_what_the_program_printed(fuseproof):
    answer = fuseproof("run -", input=SWAP_AND_PRINT)
    [printed] = answer["printed"]
    assert (printed["dtype"], printed["shape"]) == ("i32", [2])
    assert printed["values"] == answer["inputs"][0]["values"]


def test_run_reports_a_race_with_its_kernel_and_line(fuseproof):
    assert "race: in k0 (line 3)" in fuseproof.error("run - --fault missing-barrier", input=SUM, status=1)


def test_compile_counts_each_byte_of_memory_traffic_once(fuseproof):
    assert fuseproof("compile -", input=SUM)["dram_bytes"] == 256 * 4 + 4


@pytest.mark.parametrize(
    ("program", "stage", "shown"),
    [
        pytest.param(SUM, "graph", "%s = sum(%x)  # f32[]", id="graph"),
        pytest.param(SWAP_AND_PRINT, "lowered", "copy_(%b, %old)", id="lowered"),
        pytest.param(SUM, "kernels", "shuffle", id="kernels"),
        pytest.param(SUM, "cuda", "__syncthreads", id="cuda"),
    ],
)
def test_compile_emits_each_stage(fuseproof, program, stage, shown):
    assert shown in fuseproof.text("compile - --emit", stage, input=program)


def test_explain_shows_the_alias_sets_and_the_refused_rewrites(fuseproof):
    explained = fuseproof.text("compile - --emit graph --explain", input=SWAP_AND_PRINT)
    assert "the storage of %a, input, written on line 3" in explained
    assert "2: copies refused: %old stays a copy" in explained


def test_a_seed_gives_the_same_program_twice(fuseproof):
    program = fuseproof.text("gen --seed 7 --ops 20")
    assert fuseproof.text("gen --seed 7 --ops 20") == program
    assert fuseproof.text("gen --seed 8 --ops 20") != program


def test_a_generated_program_passes_and_gives_the_same_plan_twice(fuseproof):
    case = write("generated.fuse", fuseproof.text("gen --seed 7 --ops 20"))
    assert fuseproof("check", case)["verdict"] == "pass"
    assert fuseproof.text("compile --emit plan", case) == fuseproof.text("compile --emit plan", case)


def test_faults_lists_the_planted_faults_by_name(fuseproof):
    assert "missing-barrier" in fuseproof("faults")
