"""Mistakes that Inductor could make, patched into it for the length of a `with` block."""

import contextlib
from unittest import mock

import torch
from torch._inductor import config, graph, scheduler
from torch._inductor.codegen import memory_planning, wrapper
from torch._inductor.dependencies import WeakDep
from torch._inductor.fx_passes import post_grad
from torch.utils._ordered_set import OrderedSet

aten = torch.ops.aten


@contextlib.contextmanager
def names_outlive_their_buffers():
    """A wrapper that used a name which it had deleted would fail loudly, and these faults are to be silent."""
    code = wrapper.PythonWrapperCodegen
    reuse = code.make_buffer_reuse
    with (
        mock.patch.object(code, "make_buffer_free", lambda *_: ""),
        mock.patch.object(code, "make_free_by_names", lambda *_: ""),
        mock.patch.object(code, "make_buffer_reuse", lambda self, old, new, *_, **__: reuse(self, old, new, False)),
    ):
        yield


@contextlib.contextmanager
def early_reuse():
    """A buffer is free after its first use, and not its last."""

    def compute_last_usage(self):
        used = set(graph.V.graph.get_output_names())
        for node in self.nodes:
            node.last_usage = OrderedSet(
                name for name in node.used_or_aliased_buffer_names() - node.get_buffer_names() if name not in used
            )
            used.update(node.last_usage)

    with (
        names_outlive_their_buffers(),
        mock.patch.object(scheduler.Scheduler, "compute_last_usage", compute_last_usage),
    ):
        yield


@contextlib.contextmanager
def in_place_over_a_live_buffer():
    """The other users of an operand are forgotten."""
    decide = scheduler.BaseSchedulerNode.decide_inplace_update

    def decide_alone(node):
        with contextlib.ExitStack() as stack:
            for read in node.read_writes.reads:
                if buffer := node.scheduler.name_to_buf.get(read.name):
                    own = [user for user in buffer.users if user.node is node]
                    stack.enter_context(mock.patch.object(buffer, "users", own))
            decide(node)

    with (
        names_outlive_their_buffers(),
        mock.patch.object(scheduler.BaseSchedulerNode, "decide_inplace_update", decide_alone),
    ):
        yield


def in_place_with_another_index():
    """A result takes its operand's place although it reads that operand at other positions."""
    return mock.patch.object(scheduler.SchedulerNode, "can_inplace", lambda node, _: len(node.read_writes.writes) == 1)


@contextlib.contextmanager
def dropped_dependency():
    """A write in place does not wait for the earlier reads, and so may run as early as it can."""
    add, sort = scheduler.BaseSchedulerNode.add_fake_dep, scheduler.Scheduler.topological_sort_schedule

    def add_unless_weak(node, dependency):
        if not isinstance(dependency, WeakDep):
            add(node, dependency)

    def writes_first(self, nodes):
        return sort(self, sorted(nodes, key=lambda node: not any(x.get_mutations() for x in node.get_outputs())))

    with (
        mock.patch.object(scheduler.BaseSchedulerNode, "add_fake_dep", add_unless_weak),
        mock.patch.object(scheduler.Scheduler, "topological_sort_schedule", writes_first),
    ):
        yield


def late_inlining():
    """An operator that is still to be inlined is not computed before its operand is overwritten."""
    return mock.patch.object(
        graph.GraphLowering, "mark_buffer_mutated", lambda self, name: self.mutated_buffers.add(name)
    )


@contextlib.contextmanager
def wrong_fusion():
    """A consumer joins its producer's loop, whichever elements it reads."""
    with (
        mock.patch.object(scheduler.Scheduler, "fusable_read_and_write", lambda _, a, b, *__, **___: a.name == b.name),
        mock.patch.object(
            scheduler.Scheduler, "score_fusion_memory", _always_worth_it(scheduler.Scheduler.score_fusion_memory)
        ),
    ):
        yield


def _always_worth_it(score):
    def raised(*args, **kwargs):
        found = score(*args, **kwargs)
        return (found[0] + 1000, *found[1:]) if isinstance(found, tuple) else found + 1000

    return raised


def _after_reinplacing(edit):
    reinplace = post_grad.reinplace_inplaceable_ops

    def edited(updater, nodes, **settings):
        reinplace(updater, nodes, **settings)
        edit(nodes)

    return mock.patch.object(post_grad, "reinplace_inplaceable_ops", edited)


def _put_in_place(nodes):
    for node in nodes.find_nodes(op="call_function", target=aten.index_put.default):
        node.target = aten.index_put_.default


def wrong_reinplace():
    """A scatter goes in place although its operand is still needed."""
    return _after_reinplacing(_put_in_place)


def in_place_in_a_pure_graph():
    """The same mistake, made by a pass whose other rewrites are assumed."""
    return config.patch(post_grad_custom_post_pass=_put_in_place)


def lost_write():
    """A pass takes the last write to an argument for dead code."""

    def drop(nodes):
        for node in nodes.find_nodes(op="call_function", target=aten.copy_.default)[-1:]:
            node.replace_all_uses_with(node.args[0])
            nodes.erase_node(node)

    return config.patch(post_grad_custom_post_pass=drop)


@contextlib.contextmanager
def overlap_in_a_pool():
    """The memory planner takes no two buffers to be live at once."""
    with (
        config.patch(memory_planning=True),
        mock.patch.object(memory_planning.LiveRanges, "overlaps", lambda *_: False),
    ):
        yield


FAULTS = {
    fault.__name__: fault
    for fault in (
        early_reuse,
        in_place_over_a_live_buffer,
        in_place_with_another_index,
        dropped_dependency,
        late_inlining,
        wrong_fusion,
        wrong_reinplace,
        in_place_in_a_pure_graph,
        lost_write,
        overlap_in_a_pool,
    )
}
