"""The graph as the function `f`, and its custom operators."""

import re
import zlib
from collections import Counter

from fuseproof.emit.literals import device_text
from fuseproof.emit.names import Names
from fuseproof.emit.sharing import KEEP_GAPS, Sharing
from fuseproof.emit.spelling import Speller
from fuseproof.program import Block, Case, Number, Operator, Statement, Value
from fuseproof.target import Target

INDENT = "    "
LINE_MARK = "  # fuseproof line "
# Each branch that is passed leaves a Python frame on the stack until the function returns.
MOST_UNROLLED_BRANCHES = 128


def indented(lines: list[str]) -> list[str]:
    return [INDENT + line for line in lines or ["pass"]]


def prints(block: Block) -> bool:
    return any(statement.op == "print" for statement in block.walk(into_operators=True))


def branches_in(block: Block) -> int:
    """As many as it has once its loops are unrolled."""
    count = 0
    for statement in block.statements:
        inner = sum(map(branches_in, [statement.operator.body] if statement.operator else statement.blocks))
        trips = statement.args["trips"] if statement.op == "for" else 1
        count += (statement.op == "if") + inner * max(trips, 1)
    return count


class Module:
    """All the definitions that one case needs. With `marks_lines`, a comment gives each statement's line in it."""

    def __init__(self, case: Case, target: Target, marks_lines: bool = False) -> None:
        self.marks_lines = marks_lines
        self.case = case
        self.target = target
        self.sharing = Sharing(case.graph)
        self.to_make_contiguous = self.sharing.must_be_made_contiguous()
        # Dynamo skips the whole of a function that has a branch in a loop. It unrolls the other loops itself.
        self.unrolls_branching_loops = target.uses_dynamo and branches_in(case.graph) <= MOST_UNROLLED_BRANCHES
        self._definitions: dict[str, str] = {}
        self._graph = Function(self, case.graph)
        self.param_names = self._graph.names_of(case.graph.params)

    def source(self) -> str:
        """`f` returns the outputs, and after them what was printed."""
        graph = self.case.graph
        lines = self._graph.statements(graph)
        results = self._graph.names_of(graph.results)
        if prints(graph):
            lines = ["printed: list[torch.Tensor] = []", *lines, f"return [{', '.join(results)}] + printed"]
            lines[-1] = lines[-1].replace("[] + ", "")
        elif results:
            lines.append(f"return {', '.join(results)}")
        main = "\n".join([f"def f({', '.join(self.param_names)}):", *indented(lines)])
        return "\n\n\n".join([*self._definitions.values(), main]) + "\n"

    def fits_torch_library(self, operator: Operator) -> bool:
        """Its results must be fresh and distinct. It must also be traceable, since its body is its own fake."""
        body = operator.body
        if any(statement.op in ("print", "if", "as_strided", "view") for statement in body.walk(into_operators=True)):
            return False
        bases = [self.sharing.bases_of(result) for result in body.results]
        shared = [value for value, count in Counter(value for each in bases for value in each).items() if count > 1]
        return bool(body.params) and not shared and not set(body.params).intersection(set().union(*bases))

    def define(self, operator: Operator) -> str:
        """Returns what to call. An operator that torch.library would forbid is a plain function, which is inlined."""
        body, function = operator.body, Function(self, operator.body)
        tensors = iter(function.names_of(body.params))
        params = [
            f"{next(tensors)}: torch.Tensor" if type_ == "Tensor" else f"{function.name_of(Number(name))}: {type_}"
            for name, type_ in operator.param_types.items()
        ] + ["printed: list[torch.Tensor]"] * prints(body)
        count = len(body.results)
        returned = ["None", "torch.Tensor", f"tuple[{', '.join(['torch.Tensor'] * count)}]"][min(count, 2)]
        lines = function.statements(body) + [f"return {', '.join(function.names_of(body.results))}"] * (count > 0)
        text = "\n".join([f"({', '.join(params)}) -> {returned}:", *indented(lines)])

        # PyTorch's caches know an operator by its name, so another body needs another name.
        namespace, _, short = (re.sub(r"\W", "_", part, flags=re.ASCII) for part in operator.name.partition("::"))
        short += f"_{zlib.crc32(text.encode()):08x}"
        name = f"op_{namespace}_{short}"
        if not self.fits_torch_library(operator):
            self._definitions[name] = f"def {name}{text}"
            return name
        written = self.sharing.written_in(body)
        mutated = function.names_of([param for param in body.params if param in written])
        self._definitions[name] = (
            f"def {name}{text}\n\n\n"
            f'torch.library.custom_op("{namespace}::{short}", {name}, mutates_args={mutated}).register_fake({name})'
        )
        return f"torch.ops.{namespace}.{short}"


class Function:
    def __init__(self, module: Module, body: Block) -> None:
        self._module = module
        self._names = Names()
        self._speller = Speller(module.case.spelling, module.target, self.name_of)
        inner = [block for statement in body.walk() for block in statement.blocks]
        self._uses = Counter(value for statement in body.walk() for value in statement.operands())
        self._uses.update(value for block in [body, *inner] for value in block.results)

    def name_of(self, value: Value | Number) -> str:
        return self._names.of(value, value.name)

    def names_of(self, values: list[Value]) -> list[str]:
        return [self.name_of(value) for value in values]

    def statements(self, block: Block) -> list[str]:
        # A slice that is only ever written is not named: x[1:] = y.
        written = {s.args["self"] for s in block.statements if s.is_in_place and not s.results}
        subscripts = {}
        lines: list[str] = []
        for statement in block.statements:
            first = len(lines)
            view = statement.results[0] if statement.results else None
            if view and view in written and self._uses[view] == 1 and (subscript := self._speller.subscript(statement)):
                subscripts[view] = subscript
            elif statement.is_in_place and not statement.results:
                lines.append(self._write(statement, subscripts.get(statement.args["self"])))
            else:
                lines += self._statement(statement)
            if self._module.marks_lines and not statement.blocks:
                lines[first:] = [f"{line}{LINE_MARK}{statement.line}" for line in lines[first:]]
        return lines

    def _write(self, statement: Statement, subscript: str | None) -> str:
        name = self.name_of(statement.args["self"])
        call = re.sub(
            rf"(?<![\w.]){name}(?![\w=])", lambda _: subscript or name, self._speller.expression(statement), count=1
        )
        assignment = self._speller.assignment(statement, subscript or name, subscript is not None)
        if assignment is None:
            return call
        return self._speller.pick(f"={statement.op}", [assignment, call] if subscript else [call, assignment])

    def _assign(self, targets: list[Value], values: list[Value]) -> list[str]:
        return [f"{', '.join(self.names_of(targets))} = {', '.join(self.names_of(values))}"] if targets else []

    def _statement(self, statement: Statement) -> list[str]:
        results, args = statement.results, statement.args
        if statement.op == "if":
            then, other = (self.statements(block) + self._assign(results, block.results) for block in statement.blocks)
            return [
                f"if {self.name_of(args['condition'])}:",
                *indented(then),
                *(["else:", *indented(other)] if other else []),
            ]
        if statement.op == "for":
            return self._loop(statement)
        if statement.op == "print":
            return [f"printed.append({self.name_of(args['self'])}.clone())"]

        if operator := statement.operator:
            words = [*map(self._speller.text, args.values()), *["printed"] * prints(operator.body)]
            expression = f"{self._module.define(operator)}({', '.join(words)})"
        else:
            expression = self._speller.expression(statement)
        if self._module.to_make_contiguous.intersection(results):
            # `contiguous` would keep an offset.
            fix = "clone(memory_format=torch.contiguous_format)" if statement.op in KEEP_GAPS else "contiguous()"
            is_call = (
                re.match(r"\w+\.", expression) and expression.endswith(")") and " " not in expression.split("(")[0]
            )
            if len(results) > 1:
                names = self.names_of(results)
                return [f"{', '.join(names)} = {expression}", *(f"{name} = {name}.{fix}" for name in names)]
            expression = f"{expression if is_call else f'({expression})'}.{fix}"
        comma = "," if statement.op == "split" and len(results) == 1 else ""
        return [f"{', '.join(self.names_of(results))}{comma} = {expression}" if results else expression]

    def _loop(self, loop: Statement) -> list[str]:
        body = loop.blocks[0]
        counter, *carried = body.params

        def trip(number: object) -> list[str]:
            count = f"{self.name_of(counter)} = torch.tensor({number}{device_text(self._module.target.device)})"
            return [count] * (self._uses[counter] > 0) + self.statements(body) + self._assign(carried, body.results)

        lines = self._assign(carried, loop.args["carried"])
        if self._module.unrolls_branching_loops and branches_in(body):
            lines += [line for number in range(loop.args["trips"]) for line in trip(number)]
        else:
            lines += [f"for trip in range({self._speller.text(loop.args['trips'])}):", *indented(trip("trip"))]
        return lines + self._assign(loop.results, carried)
