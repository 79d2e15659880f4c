"""Which values may be views of which, as far as that decides how a case must be written."""

from collections import Counter, defaultdict

from fuseproof.operator_table import names_in
from fuseproof.program import Block, Statement, Type, Value

# These return a view or a copy, as the strides allow.
VIEWS_IF_POSSIBLE = {"reshape", "contiguous"}
VIEWS = names_in("View") - VIEWS_IF_POSSIBLE
# PyTorch lays their results out in row-major order, whatever the operands.
ALWAYS_ROW_MAJOR = {"repeat", "index_select", "gather", "cumsum", "softmax", "log_softmax", "contiguous", "reshape"}
# Their results have the operand's own strides and offset, gaps and all.
KEEP_GAPS = {"slice_scatter", "select_scatter", "diagonal_scatter"}
# Their strides follow from the kernel that PyTorch picks, even if the operands are all in row-major order.
BY_THE_KERNEL = names_in("Window", "ViewCopy") | {"scaled_dot_product_attention", "batch_norm", "group_norm"}


def returns_its_operand(statement: Statement) -> bool:
    if statement.op == "to":
        dtype = statement.args["dtype"].name
        return not statement.args["copy"] and any(type_.dtype == dtype for type_ in statement.args["self"].types)
    return (
        statement.is_in_place or "out" in statement.args or statement.op in VIEWS or statement.op in VIEWS_IF_POSSIBLE
    )


def is_row_major(type_: Type) -> bool:
    strides = [stride for size, stride in zip(type_.shape, type_.strides, strict=True) if size != 1]
    return strides == sorted(set(strides), reverse=True) and 0 not in strides


class Sharing:
    def __init__(self, graph: Block) -> None:
        self._graph = graph
        self._bases: dict[Value, list[Value]] = defaultdict(list)
        for statement in graph.walk(into_operators=True):
            self._link(statement)

    def _link(self, statement: Statement) -> None:
        def connect(views: list[Value], bases: list[Value]) -> None:
            for view, base in zip(views, bases, strict=False):
                self._bases[view].append(base)

        if statement.operator:
            connect(statement.operator.body.params, statement.operands())
            connect(statement.results, statement.operator.body.results)
        elif statement.op in ("for", "while"):
            carried = statement.blocks[0].params[1:]
            connect(carried, statement.args["carried"])
            connect(carried, statement.blocks[0].results[statement.op == "while" :])
            connect(statement.results, carried)
        elif statement.op == "if":
            for block in statement.blocks:
                connect(statement.results, block.results)
        elif statement.is_in_place or "out" in statement.args:
            connect(statement.results, statement.destinations())
        elif returns_its_operand(statement):
            connect(statement.results, [statement.args["self"]] * len(statement.results))

    def bases_of(self, *values: Value) -> set[Value]:
        """The values, and all that they may be views of."""
        found = set(values)
        pending = list(values)
        while pending:
            new = set(self._bases[pending.pop()]) - found
            found |= new
            pending += new
        return found

    def written_in(self, block: Block) -> set[Value]:
        return self.bases_of(*(value for s in block.walk(into_operators=True) for value in s.destinations()))

    def is_functional(self, loop: Statement, uses: Counter[Value]) -> bool:
        """Whether it makes no difference if the loop copies what it carries, as `torch.while_loop` may."""
        body = loop.blocks[0]
        if any(s.destinations() or s.blocks or s.operator or s.op == "print" for s in body.statements):
            return False
        fresh = {
            v for s in self._graph.walk() if not s.blocks and not s.operator for v in s.results if not self._bases[v]
        }
        made_inside = {value for statement in body.statements for value in statement.results}
        yielded = body.results[1:]
        # Nor may two tensors that the loop uses share a storage.
        outside = (
            {value for statement in body.statements for value in statement.operands()} - made_inside - {*body.params}
        )
        bases = [base for value in outside for base in self.bases_of(value)]
        return (
            len(set(bases)) == len(bases)
            and len(set(yielded)) == len(yielded)
            and (fresh & made_inside).issuperset(yielded)
            and all(value in fresh and uses[value] == 1 for value in loop.args["carried"])
        )

    def must_be_made_contiguous(self) -> set[Value]:
        """The fresh results whose strides PyTorch may choose otherwise than we do, and whose strides then matter."""
        statements = list(self._graph.walk(into_operators=True))
        written = self.written_in(self._graph)
        returned = self.bases_of(*self._graph.results)
        observed: set[Value] = set()
        for statement in statements:
            if statement.op in ("view", "as_strided", "as_strided_copy"):
                observed |= self.bases_of(statement.args["self"])
            elif statement.op in VIEWS_IF_POSSIBLE:
                # A view and a copy differ only to a write, or to a caller who gets both.
                bases = self.bases_of(statement.args["self"])
                seen = [result for result in self._graph.results if bases & self.bases_of(result)]
                if bases & written or (len(seen) > 1 and returned.intersection(statement.results)):
                    observed |= bases

        # One that nothing observes may hand its strides on to one that something does.
        unusual: set[Value] = set()
        for _ in range(2):
            for statement in statements:
                if self._may_choose_strides(statement, unusual - observed):
                    unusual.update(statement.results)
        return unusual & observed

    def _may_choose_strides(self, statement: Statement, unusual: set[Value]) -> bool:
        if statement.blocks or statement.operator or statement.op in ALWAYS_ROW_MAJOR or not statement.results:
            return False
        if statement.op == "grad":
            return False
        if statement.op in KEEP_GAPS | BY_THE_KERNEL:
            return True
        if returns_its_operand(statement) or all(len(type_.shape) < 2 for type_ in statement.results[0].types):
            return False
        operands = statement.operands()
        return bool(unusual & self.bases_of(*operands)) or not all(is_row_major(t) for x in operands for t in x.types)
