"""`verify` on XLA's dumps: it finds each planted overlap, and accounts for every module of a folder."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import CORPUS, DOCS, EDGE_PLANS, XLA_SAMPLES, breach, replaced, run, write

MODULE, ASSIGNMENT = "module.hlo.txt", "buffer-assignment.txt"


def copy_of(sample):
    return Path(shutil.copytree(XLA_SAMPLES / sample, sample))


def dump_as(stem, sample):
    """Saves a sample as the two files that XLA writes."""
    write(f"{stem}_after_optimizations.txt", (sample / MODULE).read_text())
    write(f"{stem}_after_optimizations-{ASSIGNMENT}", (sample / ASSIGNMENT).read_text())


def verdicts(answer):
    return {module["name"]: module["verdict"] for module in answer["modules"]}


def module_of(answer, name):
    return next(module for module in answer["modules"] if module["name"] == name)


@pytest.fixture
def dump(workspace):
    dump_as("dump/module_0001.jit_mlp.cpu", XLA_SAMPLES / "mlp")
    return Path("dump")


@pytest.fixture
def jax_dump(workspace):
    run("tar -xzf", CORPUS / "plans/jax-dump.tar.gz")
    return Path("jax-dump")


@pytest.fixture
def overlapping(workspace):
    """A module whose two parameters, a.1 and b.1, are given the same bytes."""
    folder = copy_of("while_swap")
    text = re.sub(r".* b\.1 @.*\n", "", (folder / ASSIGNMENT).read_text())
    write(folder / ASSIGNMENT, re.sub(r"(.* )a(\.1 @.*\n)", r"\1a\2\1b\2", text))
    return folder


@pytest.mark.parametrize(
    "name", sorted(str(file.relative_to(XLA_SAMPLES)) for file in XLA_SAMPLES.glob("*/twin*.json"))
)
def test_a_dump_is_safe_and_its_damaged_twin_has_the_stated_witness(fuseproof, name):
    folder = copy_of(Path(name).parent)
    assert fuseproof("verify", folder)["verdict"] == "safe"

    twin = json.loads(Path(name).read_text())
    lines = (folder / twin["file"]).read_text().split("\n")
    for change in reversed(twin["changes"]):
        first = change["line"] - 1
        lines[first : first + change["removes"]] = change["adds"]
    write(folder / twin["file"], "\n".join(lines))

    witness = fuseproof("verify", folder, status=1)["witness"]
    stated = {key: twin[key] for key in ("writer", "victim", "explanation") if key in twin}
    assert stated and stated == {key: witness[key] for key in stated}
    assert "bytes" not in twin or witness["byte"] in range(*twin["bytes"])


@pytest.mark.parametrize("name", ["tuple-parts", "pad-of-slice"])
def test_an_unusual_module_is_proved(fuseproof, name):
    assert fuseproof("verify", EDGE_PLANS / name)["checked"]["modules"] == 1


def test_parameters_that_have_changed_places_are_unsafe(fuseproof):
    file = copy_of("while_swap") / ASSIGNMENT
    write(file, re.sub(r" ([ab])\.1 @", lambda match: " b.1 @" if match[1] == "a" else " a.1 @", file.read_text()))
    assert "the caller does not put that at" in fuseproof("verify", file.parent, status=1)["witness"]["explanation"]


def test_parameters_that_overlap_are_unsafe(fuseproof, overlapping):
    answer = fuseproof("verify", overlapping, status=1)
    assert breach(answer)[0] == "placement"
    assert "are both in memory at entry, but overlap" in answer["witness"]["explanation"]


def test_an_instruction_that_is_not_understood_makes_the_verdict_unknown(fuseproof):
    file = copy_of("donated_transpose") / MODULE
    write(file, replaced(file.read_text(), " copy(%copy_add", " teleport(%copy_add"))
    answer = fuseproof("verify", file.parent, status=3)
    assert answer["verdict"] == "unknown"
    assert "%copy.3 has the opcode teleport, which is not understood" in answer["reason"]


def test_a_module_with_nothing_to_prove_is_unknown(fuseproof):
    write(f"nothing/{MODULE}", "HloModule m, is_scheduled=true\nENTRY %main {\n  ROOT %t = () tuple()\n}\n")
    write(f"nothing/{ASSIGNMENT}", "BufferAssignment:\n")
    assert "nothing to prove" in fuseproof("verify nothing", status=3)["reason"]


@pytest.mark.parametrize("name", [MODULE, ASSIGNMENT])
@pytest.mark.parametrize("percent", [10, 35, 60])
def test_a_file_that_is_cut_short_is_refused_by_name(fuseproof, name, percent):
    file = copy_of("while_cg") / name
    os.truncate(file, file.stat().st_size * percent // 100)
    assert fuseproof.error("verify", file.parent).startswith(f"{file}:")


def test_a_folder_without_a_dump_is_refused(fuseproof):
    Path("empty").mkdir()
    assert "no XLA dump" in fuseproof.error("verify empty")
    assert "no XLA dump" in fuseproof.error("verify", DOCS)


def test_one_file_of_a_dump_is_refused_with_advice(fuseproof):
    assert "give the folder" in fuseproof.error("verify", XLA_SAMPLES / "mlp" / MODULE)


def test_every_module_of_a_dump_from_jax_is_proved(fuseproof, jax_dump):
    assert list(verdicts(fuseproof("verify", jax_dump)).values()) == ["safe"] * 12


def test_a_module_is_selected_by_part_of_its_name(fuseproof, jax_dump):
    answer = fuseproof("verify --module stencil", jax_dump)
    assert verdicts(answer) == {"module_0008.jit_stencil": "safe"}
    assert answer["unselected_modules"] == 11


def test_a_module_without_its_assignment_is_not_proved(fuseproof, jax_dump):
    [assignment] = jax_dump.glob(f"*adam*-{ASSIGNMENT}")
    assignment.unlink()
    assert "11 of 12 modules are safe" in fuseproof.text("verify", jax_dump, status=3)
    assert "the dump is incomplete" in fuseproof.error("verify --module adam", jax_dump)


def test_the_other_files_of_a_module_are_ignored(fuseproof, dump):
    for name in ("module_0001.jit_mlp.before_optimizations.txt", "module_0001.jit_mlp.ir-with-opt.ll", "notes.txt"):
        (dump / name).touch()
    assert verdicts(fuseproof("verify", dump)) == {"module_0001.jit_mlp": "safe"}


@pytest.mark.parametrize(
    "suffix",
    [
        "before_optimizations.txt",
        "cpu_after_optimizations.txt.gz",
        "cpu_after_optimizations.hlo.pb",
        "cpu_after_optimizations-live-range.txt",
    ],
)
def test_a_module_that_has_only_other_files_is_unknown(fuseproof, dump, suffix):
    (dump / f"module_0002.jit_train.{suffix}").touch()
    answer = fuseproof("verify", dump, status=3)
    assert verdicts(answer) == {"module_0001.jit_mlp": "safe", "module_0002.jit_train": "unknown"}
    assert "it was skipped" in module_of(answer, "module_0002.jit_train")["reason"]


def test_selecting_a_module_says_how_many_are_left_unchecked(fuseproof, dump):
    (dump / "module_0002.jit_train.before_optimizations.txt").touch()
    assert "--module leaves 1 other module unchecked" in fuseproof.text("verify --module mlp", dump)


def test_a_dump_of_only_other_files_is_refused(fuseproof):
    write("dump/module_0002.jit_train.cpu_after_optimizations-live-range.txt", "")
    assert "only other files of module_0002.jit_train" in fuseproof.error("verify dump")


def relink(file, target):
    file.unlink()
    file.symlink_to(target)


DAMAGE = {
    "deleted": Path.unlink,
    "cut short": lambda file: os.truncate(file, 300),
    "a dangling link": lambda file: relink(file, "nowhere"),
    "a link to a folder": lambda file: relink(file, "."),
}


def add_damaged_module(damage, suffix):
    stem = "dump/module_0000.jit_train.sm_9.0a_gpu"
    dump_as(stem, XLA_SAMPLES / "cond")
    DAMAGE[damage](Path(f"{stem}_after_optimizations{suffix}"))


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", [".txt", f"-{ASSIGNMENT}"])
def test_a_module_that_cannot_be_read_is_unknown_and_the_rest_are_proved(fuseproof, dump, damage, suffix):
    add_damaged_module(damage, suffix)
    answer = fuseproof("verify", dump, status=3)
    assert verdicts(answer) == {"module_0000.jit_train": "unknown", "module_0001.jit_mlp": "safe"}
    assert "it cannot be read" in module_of(answer, "module_0000.jit_train")["reason"]


def test_selecting_a_module_that_cannot_be_read_is_an_error(fuseproof, dump):
    add_damaged_module("a link to a folder", f"-{ASSIGNMENT}")
    assert "cannot read" in fuseproof.error("verify --module train", dump)


def test_an_unsafe_module_in_a_subfolder_outweighs_an_unknown_one(fuseproof, dump, overlapping):
    add_damaged_module("a link to a folder", f"-{ASSIGNMENT}")
    dump_as("dump/host1/module_0001.jit_mlp.cpu", overlapping)
    # The search must not follow this link for ever.
    Path("dump/host1/back").symlink_to("..")
    answer = fuseproof("verify", dump, status=1)
    assert breach(answer)[0] == "placement"
    assert len(answer["modules"]) == 3
    assert verdicts(answer) == {
        "module_0000.jit_train": "unknown",
        "module_0001.jit_mlp": "safe",
        "host1/module_0001.jit_mlp": "unsafe",
    }


def test_a_picture_may_go_in_the_folder_of_a_dump_but_not_over_its_files(fuseproof, overlapping):
    assert "would overwrite the input" in fuseproof.error("verify", overlapping, "--html", overlapping / ASSIGNMENT)
    assert fuseproof("verify", overlapping, "--html", overlapping / "plan.html", status=1)["verdict"] == "unsafe"
    assert (overlapping / "plan.html").stat().st_size > 0
