"""The steps of one kernel. Each phase is a step for the loads of each statement, and then one for its stores."""

import dataclasses
from collections.abc import Callable

import torch
from torch import Tensor

from fuseproof.inductor.bodies import Kernel, Load, Phase, Statement, Store
from fuseproof.inductor.compilation import Lowered
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.inductor.wrapper import Variables
from fuseproof.verifying.demand import Condition, Demand
from fuseproof.verifying.domains import Domains
from fuseproof.verifying.linear import Guards, Linear, Variable, guards_of
from fuseproof.verifying.lines import Lines
from fuseproof.verifying.places import GraphFacts, Places, all_of
from fuseproof.verifying.plan import Access, Place, Plan, Space, Step

FORWARDING = "a load takes its value from a store of the same loop, which is of another element"
ASTRAY = "the kernel is passed other memory than the buffer that it stores"


class KernelSteps:
    def __init__(
        self,
        lowered: Lowered,
        kernel: Kernel,
        variables: Variables,
        plan: Plan,
        places: Places,
        facts: GraphFacts,
        lines_of: Callable[[list[torch.fx.Node]], Lines],
    ) -> None:
        self._lowering = lowered.lowering
        self._variables = lowered.wrapper.constants | dict(variables)
        self._kernel = kernel
        self._plan = plan
        self._places = places
        self._facts = facts
        self._lines_of = lines_of
        self._domains = Domains(kernel, variables)
        self._local_spaces: dict[str, Space] = {}
        # These steps read a place that nothing writes, wherever something is wrong that a plan cannot say otherwise.
        self._refutations: list[Step] = []
        # Nests that run at the same time are the iterations of one more loop, each under a guard.
        self._part = [Variable("part", len(kernel.nests))] * (kernel.is_concurrent and len(kernel.nests) > 1)
        self._in_part: Guards = frozenset()
        # The next step shares this many axes with the one before it.
        self._fused_axes = 0

    def add(self) -> None:
        for number, nest in enumerate(self._kernel.nests):
            if self._part:
                self._in_part = frozenset(
                    {Linear.of(self._part[0]) - number, Linear(number) - Linear.of(self._part[0])}
                )
            self._nest, self._demand = nest, Demand(nest, self._domains)
            for phase in nest.phases:
                self._demand.need_all_of(phase)
            for phase in nest.phases:
                self._add_phase(phase)
        for step in self._refutations:
            self._plan.add_step(step)

    def _digits(self, phase: Phase, axes: int | None = None) -> list[Variable]:
        return self._part + [digit for axis in list(phase.axes.items())[:axes] for digit in self._domains.digits(*axis)]

    def _add_phase(self, phase: Phase) -> None:
        domain = self._digits(phase)
        self._fused_axes = min(self._fused_axes, len(self._digits(phase, phase.fused_axes)))
        if not all(digit.extent for digit in domain):
            return
        loading = [self._loads(statement, domain) for statement in phase.statements]
        storing = [self._stores(statement, domain) for statement in phase.statements]
        for loads, stores in zip(loading, storing, strict=True):
            loads.feeds = stores
        if len(storing) == 1 and storing[0].writes and not storing[0].reads:
            storing[0].reads = loading[0].reads
            storing[0].is_inexact |= loading.pop().is_inexact
        for step in loading + storing:
            if step.reads or step.writes:
                step.fused_axes, self._fused_axes = self._fused_axes, len(domain)
                self._plan.add_step(step)

    def _locate(self, name: str) -> tuple[Place | None, torch.dtype, int]:
        """Returns the place that the kernel's pointer for a buffer leads into, with its dtype and first element."""
        buffer = self._lowering.buffers.get(name)
        if array := self._nest.local_arrays.get(name):
            assert buffer is not None
            assert buffer.dtype is not None
            size = self._domains.extent(buffer.elements) * buffer.dtype.itemsize
            if array not in self._local_spaces or self._local_spaces[array].size < size:
                self._local_spaces[array] = self._plan.add_space(array, "output", size)
            if name not in self._places.by_name:
                self._places.by_name[name] = self._plan.add_place(
                    name, self._local_spaces[array], 0, size, buffer.dtype
                )
            return self._places.by_name[name], buffer.dtype, 0
        tensor = self._variables.get(self._kernel.pointers.get(name, name))
        if not isinstance(tensor, Tensor):
            return None, torch.uint8, 0
        place = self._places.find(name, self._variables, tensor)
        if place is None:
            raise NotUnderstoodError(f"it is not known what {name} is a view of")
        if not self._places.holds(place, tensor):
            return None, tensor.dtype, 0
        return place, tensor.dtype, self._places.position_of(place, tensor)

    def _accesses(self, access: Load | Store, where: Condition) -> list[Access]:
        if not where:
            return []
        place, dtype, first = self._locate(access.buffer)
        cases = [
            (guards | more | self._in_part, form) for guards, form in self._demand.cases(access.index) for more in where
        ]
        if place is None:
            size = (max(form.bounds[1] for _, form in cases) + 1) * dtype.itemsize
            place = self._places.nowhere(access.buffer, dtype, size)
        is_uncertain = isinstance(access, Store) and (access.mode is not None or self._demand.is_inexact(access))
        accesses = [Access(place, dtype, form + first, guards, is_uncertain=is_uncertain) for guards, form in cases]
        has_lookups = not access.index.free_symbols.isdisjoint(self._nest.indirects)
        return [each for each in accesses if not has_lookups or self._keep_in_range(each, access)]

    def _keep_in_range(self, access: Access, made: Load | Store) -> bool:
        """An index that is data is assumed to be in range, also where Inductor has folded it into a larger one.

        The offset of a maximum within a padded window, for one, is never that of the padding.
        """
        last = access.place.size // min(access.dtype.itemsize, 8) - 1
        guards = guards_of([access.position, access.position * -1 + last])
        if guards:
            access.guards |= guards
            self._demand.inexact.add(made)
        return guards is not None

    def _add_read(self, step: Step, load: Load, statement: Statement, where: Condition) -> None:
        reader = load.reader or self._lowering.operations[statement.operation].reader
        for access in self._accesses(load, where):
            step.reads.append(access)
            access.lines = self._lines_of([reader.node])
            step.is_inexact |= self._demand.is_inexact(load)
            self._places.note_read(access, reader)

    def _loads(self, statement: Statement, domain: list[Variable]) -> Step:
        step = Step(f"a load of {statement.operation}", domain)
        for load in statement.loads:
            if not load.forwarded_from:
                self._add_read(step, load, statement, self._demand.of_term[load])
        return step

    def _check_forwarding(self, load: Load, store: Store, statement: Statement, step: Step) -> None:
        """Where the two indices differ, the load reads a place that nothing has written."""
        if self._places.root_of(load.buffer) != self._places.root_of(store.buffer):
            raise NotUnderstoodError(f"a load of {load.buffer} is forwarded from a store of {store.buffer}")
        if load.index != store.index:
            wrong = Step(f"a load of {statement.operation}", step.domain, lines=step.lines, remark=FORWARDING)
            wrong.placed_by = "fusion"
            for guards, loaded in self._demand.cases(load.index):
                place = self._places.nowhere(load.buffer, torch.uint8, loaded.bounds[1] + 1, "registers")
                for more, stored in self._demand.cases(store.index):
                    ways = (guards_of([difference - 1]) for difference in (loaded - stored, stored - loaded))
                    wrong.reads += [
                        Access(place, torch.uint8, loaded, guards | more | way | where)
                        for way in ways
                        if way is not None
                        for where in self._demand.of_term[load]
                    ]
            self._refutations += [wrong] * bool(wrong.reads)
        # The store may also be of another version than the graph means, which only a buffer that is mutated can have.
        if self._lowering.buffers[store.buffer].written_at is not None:
            self._add_read(step, dataclasses.replace(load, buffer=store.buffer), statement, self._demand.of_term[load])

    def _keeps(self, store: Store, load: Load) -> bool:
        is_alike = load.index == store.index and load.index.free_symbols.isdisjoint(self._nest.indirects)
        return bool(is_alike and self._locate(load.buffer) == self._locate(store.buffer))

    def _stores(self, statement: Statement, domain: list[Variable]) -> Step:
        operation = self._lowering.operations[statement.operation]
        step = Step(statement.operation, domain, is_scatter=statement.is_scatter)
        step.lines = self._lines_of([*operation.origins, operation.reader.node])
        step.overlap_by = self._facts.overlapping.get(operation.reader.node, "")
        for load in statement.loads:
            if load.forwarded_from:
                self._check_forwarding(load, load.forwarded_from, statement, step)
        for store in statement.stores:
            if store.buffer in self._nest.removed:
                continue
            if self._is_in_place(store.buffer):
                step.placed_by = "in-place buffers"
            where = self._demand.where_changing(store, lambda load, store=store: self._keeps(store, load))  # type: ignore[misc]
            place, _, _ = self._locate(store.buffer)
            if place is None:
                self._refute(f"a store of {statement.operation}", store.buffer, step.lines, ASTRAY)
                continue
            accesses = self._accesses(store, where)
            step.writes += accesses
            step.is_inexact |= self._demand.is_inexact(store)
            self._places.note_write(place, accesses, self._lowering.buffers[store.buffer].written_at)
        return step

    def _refute(self, name: str, buffer: str, lines: Lines, remark: str) -> None:
        step = Step(name, lines=lines, remark=remark, placed_by="the wrapper")
        step.reads.append(all_of(self._places.nowhere(buffer, torch.uint8, 1)))
        self._refutations.append(step)

    def _is_in_place(self, name: str) -> bool:
        pointers, root_of = self._kernel.pointers, self._places.root_of
        return any(pointers[other] == pointers[name] and root_of(other) != root_of(name) for other in pointers)
