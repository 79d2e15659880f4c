"""Numbers, `while`, `out=`, gradients and the derived operators, as a user meets them."""

from pathlib import Path

import pytest
from conftest import write

NUMBERS = """
inputs { %x = tensor([1.0, 2.0, 3.0, 4.0]) return %x, 0.5 }
inputs { %x = tensor([1.0, 2.0, 3.0, 4.0]) return %x, 3.0 }
inputs { %x = tensor([1.0, 2.0]) return %x, 3.0 }
graph(%x, %k: float) {
  %y = mul(%x, %k)
  %z = slice(%y, 0, floor_divide(size(%x, 0), 2))
  return %z
}
"""

DOUBLING = """
inputs { %x = tensor([1.0]) return %x }
graph(%x) {
  %go = lt(%x, 5)
  %y = while %go for %i in LIMIT with (%acc = %x) {
    %next = mul(%acc, 2)
    %again = lt(%next, 5)
    yield %again, %next
  }
  return %y
}
"""

WRITE_BEFORE_BACKWARD = """
inputs { %x = tensor([1.0, 2.0]) %w = tensor([3.0, 4.0]) return %x, %w }
graph(%x, %w) {
  %y = mul(%x, %w)
  zero_(%w)
  %seed = ones_like(%y)
  %dx = grad([%y], [%x], [%seed])
  return %dx
}
"""

OUT = """
inputs { %x = tensor([1.0, 2.0]) %y = zeros([2]) return %x, %y }
graph(%x, %y) { add(%x, %x, alpha=2, out=%y) return %y }
"""


@pytest.mark.parametrize("backend", ["ref", "sim"])
@pytest.mark.parametrize(
    ("case", "values"),
    [
        (NUMBERS, [1.5, 2]),
        (DOUBLING.replace("LIMIT", "9"), [8]),
        (DOUBLING.replace("LIMIT", "2"), [4]),
        (WRITE_BEFORE_BACKWARD, [3, 4]),
        (OUT, [3, 6]),
    ],
    ids=["numbers", "while to its end", "while to its limit", "a write before the backward pass", "out"],
)
def test_the_result_is_the_documented_one(fuseproof, backend, case, values):
    assert fuseproof(f"run - --backend {backend}", input=case)["outputs"][0]["values"] == values


def test_a_call_with_another_number_is_compiled_again(fuseproof):
    assert fuseproof("check -", input=NUMBERS)["elements"] == 5


@pytest.mark.parametrize(
    ("statements", "status", "message"),
    [
        ("%h = neg(%x) %y = exp(%h) %d = grad([%y], [%h], [%x])", 2, "%h is not a parameter"),
        ("%y = ones_like(%x) %d = grad([%y], [%x], [%x])", 2, "depends on no parameter"),
        ("%y = exp(%x) neg_(%x) %d = grad([%y], [%x], [%y])", 2, "is written before a gradient"),
        (
            "%s = sum(%x) %c = gt(%s, 0) %y = if %c { %e = exp(%x) yield %e } else { %n = neg(%x) yield %n }"
            " %d = grad([%y], [%x], [%x])",
            3,
            "cannot be taken through an if",
        ),
        ("%d = zeros([3]) neg(%x, out=%d)", 2, "cannot be written to"),
        ("%a, %d = _foreach_add([%x, %x], [%x])", 2, "equally long"),
        ("%d = log1p(%x)", 3, "log1p"),
    ],
)
def test_a_mistake_is_named(fuseproof, statements, status, message):
    assert message in fuseproof.error(
        "run - --backend sim", input=f"graph(%x: f32[2]) {{ {statements} return %d }}", status=status
    )


def test_lost_precision_is_laid_to_the_statement_that_was_written(fuseproof):
    case = "graph(%x: f32[8]) { %e = exp(%x)\n %big = mul(%e, 1e8)\n %y = frac(%big) return %y }"
    assert "lost at the frac on line 3" in fuseproof.text("check -", input=case, status=3)


def test_a_campaign_splices_statements_of_the_given_cases(fuseproof):
    write("donors/a.fuse", "graph(%x: f32[4]) { %y = mul(%x, 1234.5) return %y }")
    programs = [fuseproof.text(f"gen --seed {seed} --splice donors") for seed in range(100)]
    assert any("1234.5" in program for program in programs)
    Path("donors/b.fuse").write_text("graph(")
    assert "b.fuse" in fuseproof.error("gen --seed 1 --splice donors")
