"""Mistakes that are patched into Inductor must be refuted, and a brute force must see the same hazards of memory."""

from unittest import mock

import brute_force
import pytest
import torch
from conftest import slow
from decoder import decoder
from inductor_faults import FAULTS

from fuseproof import verify
from fuseproof.verifying import capture

# Each fault has the obligation that it breaks, and a word of the pass that is to blame.
REFUTED = {
    "early_reuse": ("memory", "reuse"),
    "in_place_over_a_live_buffer": ("memory", "in-place"),
    "in_place_with_another_index": ("memory", "in-place"),
    "dropped_dependency": ("memory", "scheduling"),
    "wrong_fusion": ("memory", "fusion"),
    "overlap_in_a_pool": ("memory", "reuse"),
    "wrong_reinplace": ("effects", "reinplacing"),
    "in_place_in_a_pure_graph": ("effects", "post-grad"),
    "lost_write": ("effects", "post-grad"),
}


def hazards_of(function, call):
    hazards = set()
    torch.compiler.reset()
    with mock.patch.object(capture, "interpret", brute_force.executor(hazards)):
        watching = capture.Capture("", interprets=True).watching()
    try:
        with watching, torch.no_grad():
            torch.compile(function)(*call)
    except NameError:
        assert hazards
    finally:
        torch.compiler.reset()
    return hazards


@pytest.mark.parametrize("fault", REFUTED)
def test_a_fault_is_refuted_on_a_transformer(fault):
    model, call = decoder()
    # One layer is quicker, but is too little for Inductor to make the wrong fusion.
    if fault != "wrong_fusion":
        del model.layers[1], call[1][1], call[2][1]
    with FAULTS[fault](), torch.no_grad():
        proof = verify(model, call)
    obligation, guilty = REFUTED[fault]
    assert proof.verdict == "unsafe", proof
    assert proof.witness["obligation"] == obligation
    assert guilty in proof.witness["pass"]
    assert any(line["file"].endswith("decoder.py") for line in proof.witness["lines"])


def test_an_operator_that_is_inlined_after_a_write_is_refuted():
    def function(x, positions):
        old = x * 2
        x.index_fill_(0, positions, 0)
        return (old + x).sum()

    call = (torch.randn(8), torch.tensor([1, 2]))
    assert verify(function, call)
    with FAULTS["late_inlining"]():
        proof = verify(function, call)
    assert (proof.verdict, proof.witness and proof.witness["hazard"]) == ("unsafe", "reordered"), proof


@slow
@pytest.mark.parametrize("fault", REFUTED)
def test_brute_force_finds_a_hazard_just_where_the_proof_of_memory_does(fault):
    with FAULTS[fault]():
        assert bool(hazards_of(*decoder())) == (REFUTED[fault][0] == "memory")


def test_brute_force_finds_no_hazard_without_a_fault():
    assert hazards_of(*decoder()) == set()
