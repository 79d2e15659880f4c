"""The graph as the function `f`, and its custom operators."""

import itertools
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


# Dynamo skips a function that has a `while` on a tensor, and in eager mode `torch.while_loop` would call Dynamo.
WHILE_LOOP = """def while_loop(goes_on, body, state):
    if torch.compiler.is_compiling():
        return torch.while_loop(goes_on, body, state)
    while goes_on(*state):
        state = body(*state)
    return state"""


def indented(lines: list[str]) -> list[str]:
    return [INDENT + line for line in lines or ["pass"]]


def prints(block: Block) -> bool:
    return any(statement.op == "print" for statement in block.walk(into_operators=True))


def branches_in(block: Block) -> int:
    """As many as it has once its loops are unrolled."""
    count = 0
    for statement in block.statements:
        inner = sum(map(branches_in, [statement.operator.body] if statement.operator else statement.blocks))
        trips = statement.args.get("trips", statement.args.get("limit")) if statement.op in ("for", "while") else 1
        count += (statement.op == "if") + (inner + (statement.op == "while")) * max(trips, 1)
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
        numbers = [f"{self._graph.name_of(Number(name))}: {type_}" for name, type_ in self.case.numbers.items()]
        lines = self._graph.statements(graph)
        results = self._graph.names_of(graph.results)
        if prints(graph):
            lines = ["printed: list[torch.Tensor] = []", *lines, f"return [{', '.join(results)}] + printed"]
            lines[-1] = lines[-1].replace("[] + ", "")
        elif results:
            lines.append(f"return {', '.join(results)}")
        main = "\n".join([f"def f({', '.join(self.param_names + numbers)}):", *indented(lines)])
        return "\n\n\n".join([*self._definitions.values(), main]) + "\n"

    def define_grad(self) -> str:
        """Dynamo would look into autograd's own Python. The backward pass that this runs is compiled all the same."""
        if not self.target.uses_dynamo:
            return "torch.autograd.grad"
        self._definitions["grad"] = "grad = torch.compiler.disable(torch.autograd.grad)"
        return "grad"

    def define_while_loop(self) -> None:
        self._definitions["while_loop"] = WHILE_LOOP

    def fits_torch_library(self, operator: Operator) -> bool:
        """Its results must be fresh and distinct. It must also be traceable, since its body is its own fake."""
        body = operator.body
        if any(
            statement.op in ("print", "if", "while", "as_strided", "view")
            for statement in body.walk(into_operators=True)
        ):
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
        plain_writes = [s for s in block.statements if s.is_in_place and not s.results and s.op[0] != "_"]
        written = {s.args["self"] for s in plain_writes}
        subscripts = {}
        lines: list[str] = []
        grads = [statement for statement in block.statements if statement.op == "grad"]
        after_last_grad = None
        for statement in block.statements:
            if grads and statement is self._first_between(block, grads[0]):
                lines.append("torch._dynamo.graph_break()")
            first = len(lines)
            view = statement.results[0] if statement.results else None
            if view and view in written and self._uses[view] == 1 and (subscript := self._speller.subscript(statement)):
                subscripts[view] = subscript
            elif statement.op == "grad":
                lines += self._grad(statement, is_last=statement is grads[-1])
                after_last_grad = len(lines)
            elif statement in plain_writes:
                lines.append(self._write(statement, subscripts.get(statement.args["self"])))
            else:
                lines += self._statement(statement)
            if self._module.marks_lines and not statement.blocks:
                lines[first:] = [f"{line}{LINE_MARK}{statement.line}" for line in lines[first:]]
        if after_last_grad and lines[after_last_grad:]:
            lines[after_last_grad:] = ["with torch.no_grad():", *indented(lines[after_last_grad:])]
        return lines

    def _first_between(self, block: Block, grad: Statement) -> Statement | None:
        """The writes just before a `grad` are compiled with the forward pass, or in some spellings after it."""
        if not self._module.target.uses_dynamo or self._speller.pick("between", ["with", "with", "after"]) == "with":
            return None
        before = block.statements[: block.statements.index(grad)]
        writes = list(itertools.takewhile(lambda statement: statement.is_in_place, reversed(before)))
        return writes[-1] if writes else None

    def _grad(self, grad: Statement, is_last: bool) -> list[str]:
        words = [*map(self._speller.text, grad.args.values()), *["retain_graph=True"] * (not is_last)]
        call = f"{self._module.define_grad()}({', '.join(words)}, materialize_grads=True)"
        names = self.names_of(grad.results)
        # Autograd may return one tensor twice, or a view of the gradient that it was given.
        copies = [f"{name} = {name}.detach().clone(memory_format=torch.contiguous_format)" for name in names]
        return [f"{', '.join(names)}{',' * (len(names) == 1)} = {call}" if names else call, *copies]

    def _write(self, statement: Statement, subscript: str | None) -> str:
        name = self.name_of(statement.args["self"])
        call = re.sub(
            rf"(?<![\w.'\"]){name}(?![\w=])", lambda _: subscript or name, self._speller.expression(statement)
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
        if statement.op == "while":
            return self._while(statement)
        if statement.op == "print":
            return [f"printed.append({self.name_of(args['self'])}.clone())"]

        if operator := statement.operator:
            words = [*map(self._speller.text, args.values()), *["printed"] * prints(operator.body)]
            expression = f"{self._module.define(operator)}({', '.join(words)})"
        else:
            expression = self._speller.expression(statement)
        is_a_list = statement.op in ("split", "split_copy") or statement.op.startswith("_foreach_")
        if is_a_list and statement.is_in_place:
            return [expression, *self._assign(results, args["self"])]
        comma = "," if is_a_list and len(results) == 1 else ""
        if self._module.to_make_contiguous.intersection(results):
            # `contiguous` would keep an offset.
            fix = "clone(memory_format=torch.contiguous_format)" if statement.op in KEEP_GAPS else "contiguous()"
            is_call = (
                re.match(r"\w+\.", expression) and expression.endswith(")") and " " not in expression.split("(")[0]
            )
            if len(results) > 1 or is_a_list:
                names = self.names_of(results)
                return [f"{', '.join(names)}{comma} = {expression}", *(f"{name} = {name}.{fix}" for name in names)]
            expression = f"{expression if is_call else f'({expression})'}.{fix}"
        return [f"{', '.join(self.names_of(results))}{comma} = {expression}" if results else expression]

    def _iteration(self, body: Block, number: object, carried: list[Value]) -> list[str]:
        counter = body.params[0]
        count = f"{self.name_of(counter)} = torch.tensor({number}{device_text(self._module.target.device)})"
        yielded = body.results[len(body.results) - len(carried) :]
        return [count] * (self._uses[counter] > 0) + self.statements(body) + self._assign(carried, yielded)

    def _loop(self, loop: Statement) -> list[str]:
        body = loop.blocks[0]
        carried = body.params[1:]
        lines = self._assign(carried, loop.args["carried"])
        if self._module.unrolls_branching_loops and branches_in(body):
            lines += [line for number in range(loop.args["trips"]) for line in self._iteration(body, number, carried)]
        else:
            lines += [f"for trip in range({loop.args['trips']}):", *indented(self._iteration(body, "trip", carried))]
        return lines + self._assign(loop.results, carried)

    def _while(self, loop: Statement) -> list[str]:
        body = loop.blocks[0]
        carried = body.params[1:]
        go = self._names.of(loop, "go")
        lines = [f"{go} = {self.name_of(loop.args['condition'])}.reshape([]).clone()"]
        lines += self._assign(carried, loop.args["carried"])

        def trip(number: object) -> list[str]:
            statements = self._iteration(body, number, [])
            again = f"{go} = {self.name_of(body.results[0])}.reshape([]).clone()"
            return [*statements, again, *self._assign(carried, body.results[1:])]

        if self._module.target.uses_dynamo and self._module.sharing.is_functional(loop, self._uses):
            self._module.define_while_loop()
            counter = self.name_of(body.params[0])
            state = ", ".join([counter, go, *self.names_of(carried)])
            following = ", ".join([f"{counter} + 1", f"{self.name_of(body.results[0])}.reshape([]).clone()"])
            dense = [f"{name}.contiguous()" for name in self.names_of(body.results[1:])]
            lines += [f"{name} = {name}.contiguous()" for name in self.names_of(carried)]
            lines += [
                f"{counter} = torch.tensor(0{device_text(self._module.target.device)})",
                f"def body({state}):",
                *indented([*self.statements(body), f"return {', '.join([following, *dense])}"]),
                f"{state} = while_loop(lambda {state}: {go} & ({counter} < {loop.args['limit']}), body, ({state}))",
            ]
        elif self._module.unrolls_branching_loops:
            lines += [line for number in range(loop.args["limit"]) for line in [f"if {go}:", *indented(trip(number))]]
        else:
            lines += [
                f"for trip in range({loop.args['limit']}):",
                *indented([f"if not {go}:", INDENT + "break", *trip("trip")]),
            ]
        return lines + self._assign(loop.results, carried)
