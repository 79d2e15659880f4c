"""Finds memory hazards by listing every byte that the interpreter touches. It shares no code with the plans.

Each byte is stamped with the buffer that last wrote it, and the turn at which the graph has that write.
"""

import itertools
from collections import defaultdict

import torch

from fuseproof.inductor.bodies import Load, Term
from fuseproof.inductor.interpreter import Interpreter


def bytes_of(tensor):
    size, storage = tensor.element_size(), tensor.untyped_storage()._cdata
    positions = torch.arange(tensor.untyped_storage().nbytes() // size)
    elements = positions.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).flatten().tolist()
    return {(storage, element * size + byte) for element in elements for byte in range(size)}


def operands(term):
    flat = itertools.chain.from_iterable(arg if isinstance(arg, tuple | list) else [arg] for arg in term.args)
    return [arg for arg in flat if isinstance(arg, Term)]


def is_data(term):
    return isinstance(term, Load) or any(map(is_data, operands(term)))


class Uses:
    """Where the value of each load of a nest reaches a store."""

    def __init__(self, run):
        self.run = run
        self.where = {}
        for statement in (each for phase in run.nest.phases for each in phase.statements):
            for assertion in statement.assertions:
                self.use(assertion, run.mask(assertion.masks))
            for store in statement.stores:
                if store.buffer not in run.nest.removed:
                    self.use(store.value, run.mask(store.masks))
                    self.use_lookups(store.index, run.mask(store.masks))

    def use_lookups(self, index, where):
        for symbol in index.free_symbols & self.run.nest.indirects.keys():
            self.use(self.run.nest.indirects[symbol].value, where)

    def use(self, term, where):
        before = self.where.get(term, torch.tensor(False))
        if not (where & ~before).any():
            return
        self.where[term] = before | where
        if isinstance(term, Load):
            self.use_lookups(term.index, where)
            if term.forwarded_from:
                self.use(term.forwarded_from.value, where)
        elif term.op in ("where", "masked") and not is_data(term.args[0]):
            holds = self.run.value(term.args[0]).bool()
            for branch, taken in zip(term.args[1:], (holds, ~holds), strict=True):
                if isinstance(branch, Term):
                    self.use(branch, where & taken)
        else:
            for operand in operands(term):
                self.use(operand, torch.tensor(True) if term.op == "reduction" else where)


def keeps(run, term, store):
    """Says where the store puts back what a load has just taken from the same element."""
    if isinstance(term, Load):
        if term.forwarded_from:
            return keeps(run, term.forwarded_from.value, store)
        (one, here), (other, there) = run.positions(term), run.positions(store)
        return (here == there) & (one.data_ptr() == other.data_ptr())
    if term.op == "where" and not is_data(term.args[0]):
        return torch.where(run.value(term.args[0]), keeps(run, term.args[1], store), keeps(run, term.args[2], store))
    return torch.tensor(False)


class BruteForce(Interpreter):
    def __init__(self, lowered, arguments):
        super().__init__(lowered)
        self.hazards = set()
        self.buffers = lowered.lowering.buffers
        self.stamps = {}
        self.latest_reads = defaultdict(int)
        self.aliases = {}
        self.alive = []
        self.uses = {}
        self.group = {}
        for name, tensor in [*zip(lowered.lowering.inputs, arguments, strict=True), *lowered.wrapper.constants.items()]:
            if isinstance(tensor, torch.Tensor):
                storage = tensor.untyped_storage()
                self.aliases[name] = storage._cdata
                self.stamps.update({(storage._cdata, byte): (storage._cdata, -1) for byte in range(storage.nbytes())})
        self.given = dict(self.stamps)

    def root(self, name):
        while name in self.buffers and self.buffers[name].parent:
            name = self.buffers[name].parent
        return self.aliases.get(name, name)

    def read(self, name, byte, time):
        root = self.root(name)
        owner, turn = self.stamps.get(byte, (None, -1))
        if owner != root and not (root in self.buffers and self.buffers[root].is_uninitialised):
            self.hazards.add(f"a read of {name} finds {owner}")
        if turn >= time:
            self.hazards.add(f"a read of {name} comes too late")
        self.latest_reads[root, byte] = max(self.latest_reads[root, byte], time)

    def write(self, name, byte):
        root, turn = self.root(name), self.buffers[name].written_at
        if turn is not None and self.latest_reads[root, byte] > turn:
            self.hazards.add(f"the write of {name} comes too late")
        self.stamps[byte] = root, -1 if turn is None else turn

    def touches(self, run, phase, access, where):
        domain = run.domain_of(phase)
        memory, positions = run.positions(access)
        self.alive.append(memory)
        size, storage = memory.element_size(), memory.untyped_storage()._cdata
        where = (where & run.mask(access.masks)).expand(torch.broadcast_shapes(where.shape, domain))
        where = where.sum_to_size(domain).bool()
        for point, position in zip(where.nonzero().tolist(), positions.expand(domain)[where].tolist(), strict=True):
            if not 0 <= position < memory.numel():
                self.hazards.add(f"{access.buffer} is out of bounds")
            for byte in range(position * size, (position + 1) * size):
                yield tuple(point[: len(phase.axes)]), (storage, byte)

    def meet(self, byte, point, store, statement):
        """Each earlier access of the group has the part of its point that it shares with the present phase."""
        for shared, other, others_statement in self.group.setdefault(byte, set()):
            is_one_scatter = store and other and statement is others_statement and statement.is_scatter
            if (store or other) and shared != point[: len(shared)] and not is_one_scatter:
                self.hazards.add(f"a race in {statement.operation}")
        self.group[byte].add((point, store, statement))

    def run_phase(self, run, phase):
        self.group = {
            byte: {(point[: phase.fused_axes], *rest) for point, *rest in accesses}
            for byte, accesses in (self.group.items() if phase.fused_axes else ())
        }
        if run not in self.uses:
            self.uses[run] = Uses(run)
        for statement in phase.statements:
            for load in statement.loads:
                used = self.uses[run].where.get(load, torch.tensor(False))
                reader = load.reader or self.lowered.lowering.operations[statement.operation].reader
                if load.forwarded_from:
                    turn = self.buffers[load.forwarded_from.buffer].written_at
                    is_late = turn is not None and turn >= reader.time
                    if is_late and (used & ~keeps(run, load.forwarded_from.value, load.forwarded_from)).any():
                        self.hazards.add(f"{load.buffer} is forwarded from a later write")
                    if (used & (run.index(load.index) != run.index(load.forwarded_from.index))).any():
                        self.hazards.add(f"{load.buffer} is forwarded from another element")
                    continue
                for point, byte in self.touches(run, phase, load, used):
                    self.read(load.buffer, byte, reader.time)
                    self.meet(byte, point, False, statement)
        for statement in phase.statements:
            for store in (store for store in statement.stores if store.buffer not in run.nest.removed):
                is_kept = keeps(run, store.value, store) & (store.mode is None)
                # A byte that is put back is no later write, but it may pass to another buffer.
                for _, byte in self.touches(run, phase, store, is_kept):
                    if self.stamps.get(byte, (None,))[0] != self.root(store.buffer):
                        self.write(store.buffer, byte)
                for point, byte in self.touches(run, phase, store, ~is_kept):
                    self.write(store.buffer, byte)
                    self.meet(byte, point, True, statement)
        run.run_phase(phase)

    def begin(self, operation, variables):
        self.operands = {}
        for name in self.lowered.lowering.operations[operation].reads:
            if isinstance(variables.get(name), torch.Tensor):
                self.operands[name] = bytes_of(variables[name])
                for byte in self.operands[name] & self.stamps.keys():
                    if self.stamps[byte][0] != self.root(name):
                        self.hazards.add(f"a library reads {name} and finds {self.stamps[byte][0]}")

    def end(self, operation, variables):
        for name in self.lowered.lowering.operations[operation].writes:
            if not isinstance(tensor := variables.get(name), torch.Tensor) or self.buffers[name].written_at is not None:
                continue
            self.alive.append(tensor)
            written = bytes_of(tensor)
            shared = [other for other, theirs in self.operands.items() if theirs & written]
            if shared and self.buffers[name].elements is None and not self.buffers[name].parent:
                self.aliases[name] = self.root(shared[0])
                continue
            self.hazards.update(f"a library writes {name} over {other}" for other in shared)
            for byte in written:
                self.write(name, byte)

    def leave(self, results):
        for output, tensor in zip(self.lowered.lowering.outputs, results, strict=True):
            for byte in bytes_of(tensor) if isinstance(tensor, torch.Tensor) else ():
                self.read(output.buffer, byte, len(self.lowered.lowering.operations))
        for byte, (owner, _) in self.given.items() if not self.lowered.is_backward else ():
            if self.stamps[byte][0] != owner:
                self.hazards.add("an argument is destroyed")


def executor(hazards):
    """Returns what runs a pass in the interpreter's place, and adds what it finds to the set."""

    def execute(lowered, arguments):
        if not lowered.wrapper.text:
            return list(lowered.boxed(arguments))
        with torch.no_grad():
            machine = BruteForce(lowered, arguments)
            try:
                results = lowered.run(arguments, machine)
                machine.leave(results)
            finally:
                hazards.update(machine.hazards)
        return results

    return execute
