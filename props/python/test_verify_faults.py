"""Mistakes that are patched into Inductor must be refuted, and a brute force must see the same hazards of memory."""

from unittest import mock

import brute_force
import pytest
import torch
from conftest import pinned, slow
from decoder import decoder
from inductor_faults import FAULTS
from torch._inductor import config, lowering, scheduler
from torch._inductor.codegen.common import KernelArgs
from torch._inductor.codegen.wrapper import PythonWrapperCodegen
from torch._inductor.graph import GraphLowering

from fuseproof import verify
from fuseproof.verifying import capture

aten = torch.ops.aten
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


def around(owner, name, change):
    original = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *args, **kwargs: change(original, *args, **kwargs))


def swap_kernel_arguments(original, arguments):
    declarations, passed, types = original(arguments)
    return declarations, passed[::-1], types


def forget_that_arguments_are_seen(original, schedule):
    original(schedule)
    for buffer in (buffer for node in schedule.nodes for buffer in node.get_outputs() if buffer.get_mutations()):
        buffer.users = [user for user in buffer.users if not isinstance(user.node, scheduler.OutputNode)]


def drop_the_offset(original, code, data, size, stride, offset, *args, **kwargs):
    return original(code, data, size, stride, 0, *args, **kwargs)


def reverse_the_results(original, lowered, *args):
    original(lowered, *args)
    lowered.graph_outputs = lowered.graph_outputs[::-1]


def drop_scatters(nodes):
    for node in nodes.find_nodes(op="call_function", target=aten.slice_scatter.default):
        node.replace_all_uses_with(node.args[0])
        nodes.erase_node(node)


def lowered_as(operator, other):
    return mock.patch.dict(lowering.lowerings, {operator: lowering.lowerings[other]})


def put(x, i, v):
    x[i] = v
    return x @ x


def overwrite_a_slice(x, i, v):
    y = x.sin()
    y[:1] = v
    return y * 2


DEPARTURES = {
    "swapped arguments": (lambda: around(KernelArgs, "cpp_argdefs", swap_kernel_arguments), lambda x, i, v: x + 1),
    "a write taken for dead": (
        lambda: around(scheduler.Scheduler, "compute_dependencies", forget_that_arguments_are_seen),
        lambda x, i, v: (x.add_(1), v * 2)[1],
    ),
    "a write to a copy": (lambda: lowered_as(aten.index_put_.default, aten.index_put.default), put),
    "a copy that is its operand": (
        lambda: mock.patch.object(lowering, "clone", lambda x, **_: x),
        lambda x, i, v: x.index_put((i,), v) * 2,
    ),
    "another view for a library": (
        lambda: around(PythonWrapperCodegen, "codegen_reinterpret_view", drop_the_offset),
        lambda x, i, v: x[2:] @ x,
    ),
    "swapped results": (lambda: around(GraphLowering, "output", reverse_the_results), lambda x, i, v: (x + 1, x * 2)),
    "a scatter taken for a no-op": (lambda: config.patch(post_grad_custom_post_pass=drop_scatters), overwrite_a_slice),
}


@pytest.mark.parametrize("fault", DEPARTURES)
def test_code_that_agrees_with_itself_and_not_with_the_graph_is_refuted(fault):
    patched, function = DEPARTURES[fault]
    with patched():
        proof = verify(function, (torch.randn(4, 4), torch.tensor([1]), torch.randn(1, 4)))
    assert proof.verdict == "unsafe", proof


@slow
@pytest.mark.parametrize("fault", REFUTED)
def test_brute_force_finds_a_hazard_just_where_the_proof_of_memory_does(fault):
    with FAULTS[fault]():
        assert bool(hazards_of(*decoder())) == (REFUTED[fault][0] == "memory")


def test_brute_force_finds_no_hazard_without_a_fault():
    assert hazards_of(*decoder()) == set()


def spread_the_first_column(x, y):
    product = y * x
    first = x.index_select(-1, torch.tensor([0]))
    x.copy_(first)
    return product, first


@pinned
@pytest.mark.parametrize(("columns", "verdict"), [(1, "safe"), (3, "unsafe")])
def test_an_early_write_is_a_hazard_only_if_it_changes_something(columns, verdict):
    call = (torch.randn(4, columns), torch.randn(4, columns))
    with FAULTS["dropped_dependency"]():
        assert verify(spread_the_first_column, call).verdict == verdict
        assert bool(hazards_of(spread_the_first_column, call)) == (verdict == "unsafe")
