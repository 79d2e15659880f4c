"""Verdicts on torch.compile where intervals alone cannot tell."""

import pytest
import torch
from conftest import pinned, run_script

from fuseproof import export


@pinned
@pytest.mark.parametrize(("alpha", "status"), [(2, 1), (1, 0)])
def test_a_dropped_alpha_is_seen_behind_four_layers(alpha, status, fuseproof, tmp_path):
    torch.manual_seed(0)
    parts = [part for _ in range(4) for part in (torch.nn.Linear(128, 128), torch.nn.LayerNorm(128))]
    layers = torch.nn.Sequential(*parts).requires_grad_(False)

    def function(x, w):
        hidden = layers(x)
        return (hidden @ w).add(hidden, alpha=alpha)

    export(function, (torch.randn(4, 128), torch.randn(128, 128) / 11), tmp_path / "case.fuse")
    exit_status, report = fuseproof("check", "case.fuse", "--target", "torch")
    assert (exit_status, report["bounds"], report["undecided_fraction"]) == (status, "sampled", 0)
    script = fuseproof("compile", "case.fuse", "--emit", "torch")[1]
    assert "# The ranges are sampled from 32 runs" in script
    assert run_script(script, tmp_path).returncode == status


@pinned
def test_a_dropped_cast_that_decides_the_result_is_no_pass(fuseproof, tmp_path):
    (tmp_path / "case.fuse").write_text("""
        inputs { %x = tensor([2049.25, 4097.0, 1000.1, 30001.0]) return %x }
        graph(%x) { %narrow = to(%x, f16) %r = sub(%x, %narrow) return %r }""")
    status, report = fuseproof("check", "case.fuse", "--target", "torch")
    assert (status, report["verdict"], report["relaxations"]) == (3, "unknown", ["dropped-casts"])


@pinned
def test_a_result_that_is_undecided_in_eager_mode_hides_no_other(fuseproof, tmp_path):
    (tmp_path / "case.fuse").write_text("""
        graph(%a: f32[4], %b: f32[4]) {
          %old = clone(%a) copy_(%a, %b) copy_(%b, %old)
          %two = full([1], 2.0) %p = pow(%two, 3) %c = ge(%p, 8) return %c }""")
    assert fuseproof("check", "case.fuse", "--target", "torch:eager")[1]["verdict"] == "unknown"
    assert fuseproof("check", "case.fuse", "--target", "torch")[1]["verdict"] == "fail"
