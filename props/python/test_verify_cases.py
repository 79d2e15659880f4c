"""Proofs and the interpreter behind the commands: `verify`, `check` and `fuzz` with `--target torch`."""

import pytest
from conftest import hides_a_short_race, pinned, run_script, slow

# Each miscompilation has the hazard that refutes it, and a word of the pass that is to blame.
REFUTED = {
    "accumulate-from-a-clone": ("race", "reinplacing"),
    "any-of-u8-is-bool": ("wrong type", "lowering"),
    "as-strided-of-a-removed-copy": ("out of bounds", "lowering"),
    "as-strided-with-an-absolute-offset": ("wrong value", "lowering"),
    "cat-and-a-view-of-its-operand": ("wrong sharing", "lowering"),
    "clone-read-after-source-is-written": ("wrong version", "no-op removal"),
    "constant-written-becomes-the-input": ("wrong sharing", "joint"),
    "copy-from-an-input-that-is-then-written": ("wrong version", "no-op removal"),
    "custom-operator-given-one-tensor-twice": ("wrong version", "AOTAutograd"),
    "index-add-from-itself": ("race", "reinplacing"),
    "indexed-write-then-flip": ("race", "fusion"),
    "indexed-write-through-a-dtype-view": ("wrong value", "lowering"),
    "plus-zero-returns-its-input": ("wrong sharing", "joint"),
    "scatter-result-then-write": ("wrong sharing", "reinplacing"),
    "second-call-overlaps": ("wrong version", "guards"),
    "second-call-overlaps-elsewhere": ("wrong version", "guards"),
    "shift-through-a-clone": ("race", "reinplacing"),
    "view-of-a-transposed-alias": ("wrong sharing", "runtime wrappers"),
    "views-of-a-constant-come-apart": ("wrong sharing", "lowering"),
    "write-through-an-expand": ("wrong version", "functionalisation"),
    "write-through-windows-with-gaps": ("wrong version", "functionalisation"),
    "writes-to-overlapping-inputs": ("race", "fusion"),
}
QUICK = ("second-call-overlaps", "as-strided-with-an-absolute-offset", "indexed-write-through-a-dtype-view")
# A pass removes the product, and so reads the offset in the wrong storage. The lowering then ignores that offset.
UNDONE = """graph(%x: f32[66]) {
  %a = zeros_like(%x, dtype=i8)
  %b = slice(%a, start=10, end=37, step=2)
  fill_(%b, -3)
  %c = mul(1, %b)
  %d = as_strided(%c, [14], [1], storage_offset=0)
  %e = as_strided(%c, [1, 3, 1], [18, 5, 18])
  return %e
}"""
SHIFT = """graph(%a: f32[3]) {
  %b = slice(%a, start=1)
  %c = slice(%a, end=-1)
  %d = clone(%c)
  copy_(%b, %d)
  return
}"""


@pinned
@pytest.mark.parametrize("name", [name if name in QUICK else pytest.param(name, marks=slow) for name in REFUTED])
def test_a_miscompilation_is_refuted_for_its_reason(name, fuseproof, corpus):
    file = corpus / f"torch/{name}.fuse"
    status, answer = fuseproof("verify", file, "--target", "torch")
    assert (status, answer["witness"]["hazard"]) == (1, REFUTED[name][0]), answer["text"]
    assert REFUTED[name][1] in answer["witness"]["pass"]
    assert {line["file"] for line in answer["witness"]["lines"]} == {str(file)}


@pinned
def test_a_false_assumption_that_is_seen_is_not_safe(fuseproof, corpus):
    status, answer = fuseproof("verify", corpus / "torch/matmul-plus-scaled-operand.fuse", "--target", "torch")
    assert status == 3
    assert answer["reason"].startswith("one of them is false")


@pinned
def test_a_lowering_that_undoes_a_mistake_of_the_graph_is_no_alarm(fuseproof, tmp_path):
    (tmp_path / "undone.fuse").write_text(UNDONE)
    status, answer = fuseproof("verify", "undone.fuse", "--target", "torch")
    assert (status, answer["verdict"]) == (3, "unknown"), answer["text"]
    assert answer["obligations"]["values"]["reason"].startswith("the graph itself is in doubt")


@pinned
@hides_a_short_race
def test_a_race_that_is_right_at_its_size_is_confirmed_at_a_larger_one(fuseproof, tmp_path):
    (tmp_path / "shift.fuse").write_text(SHIFT)
    status, answer = fuseproof("check", "shift.fuse", "--target", "torch")
    assert (status, answer["proof"], [alarm["oracle"] for alarm in answer["alarms"]]) == (1, "unsafe", ["checker"])
    assert "it shows with the size 3 made 195" in answer["alarms"][0]["message"]


@pinned
@slow
def test_a_race_that_one_thread_gets_right_is_reported_as_proved_and_not_seen(fuseproof, tmp_path):
    (tmp_path / "shift.fuse").write_text(
        SHIFT.replace("copy_(%b, %d)", "copy_(%c, %d)").replace("clone(%c)", "clone(%b)")
    )
    status, answer = fuseproof("check", "shift.fuse", "--target", "torch")
    assert status == 1
    assert "proved, but not seen" in answer["alarms"][0]["message"]
    assert fuseproof("check", "shift.fuse", "--target", "torch", "--no-prove")[0] == 0


@pinned
@slow
def test_the_schedule_for_a_gpu_is_proved_without_one(fuseproof, tmp_path):
    (tmp_path / "shift.fuse").write_text(SHIFT)
    status, answer = fuseproof("verify", "shift.fuse", "--target", "torch", "--target-option", "device=cuda")
    assert (status, answer["witness"]["hazard"], answer["witness"]["lines"][-1]["line"]) == (1, "race", 5)


def test_the_interpreter_needs_no_compiler_and_a_campaign_proves_each_case(fuseproof, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", str(tmp_path / "none"))
    _, answer = fuseproof(
        "fuzz", "--target", "torch:interpreted", "--cases", 48, "--jobs", 1, "--no-reduce", "--seed", 5
    )
    proofs = {key: answer["cases_by_feature"].get(f"a proof that is {key}", 0) for key in ("safe", "unsafe", "unknown")}
    assert sum(proofs.values()) == 48 - answer["refused"]
    assert proofs["safe"] >= 38
    assert len(answer["findings"]) == proofs["unsafe"]


@pinned
@slow
def test_a_campaign_builds_a_share_of_the_kernels_and_confirms_its_findings(fuseproof, tmp_path):
    flags = ("--cases", 128, "--jobs", 1, "--no-reduce", "--seed", 5, "--target-option", "real-every=4")
    status, answer = fuseproof("fuzz", "--target", "torch", *flags)
    assert status == 1
    assert len(answer["findings"]) + 8 <= answer["cases_by_feature"]["a run on the target itself"] < 100
    for finding in answer["findings"]:
        if "proved, but not seen" not in finding["alarms"][0]["message"]:
            assert run_script((tmp_path / finding["folder"] / "repro.py").read_text(), tmp_path).returncode == 1
