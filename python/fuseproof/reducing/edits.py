"""Ways to make a program smaller. An edit may give nonsense, which then fails in eager mode and is dropped."""

import ast
import dataclasses
from collections.abc import Callable, Iterator

import torch

from fuseproof.checking.ambient import Ambient
from fuseproof.checking.tensors import is_float
from fuseproof.reducing import statements
from fuseproof.reducing.inputs import Block, Input, described, inputs_in, with_inputs
from fuseproof.reducing.program import Program

# Sizes are tried from the smallest up. The larger ones are at and just past the widths of vector registers.
SMALL_SIZES = (2, 4, 9, 16, 33)


def _live(program: Program, made_by: list[str], position: int) -> list[str]:
    later = set(statements.reads([*program.body[position:], program.result]))
    return [name for name in dict.fromkeys(made_by) if name in later]


def without_tail(program: Program, count: int) -> Program:
    """The program returns what its last statements would have read."""
    keep = len(program.body) - count
    names = _live(program, statements.writes(program.body[:keep]), keep)
    return program.replace(body=program.body[:keep], result=", ".join(names) or "None")


def without_statements(program: Program, start: int, stop: int) -> Program:
    """What these statements computed becomes an argument. If they are the first, so does all that is live there."""
    earlier = program.parameters if start == 0 else ()
    names = _live(program, [*earlier, *statements.writes(program.body[start:stop])], stop)
    values: list[tuple[object, ...]] = [() for _ in program.calls]
    if names:
        with program.ambient.entered():
            prefix = program.replace(body=program.body[:stop], result=f"[{', '.join(names)}]").load()
            values = [described(prefix.function(*call.args)) for call in prefix.calls]  # type: ignore[arg-type]
    return program.replace(
        parameters=(*(() if start == 0 else program.parameters), *names),
        body=program.body[:start] + program.body[stop:],
        calls=tuple((() if start == 0 else old) + new for old, new in zip(program.calls, values, strict=True)),
    )


def with_fewer_calls(program: Program) -> Iterator[Program]:
    if len(program.calls) > 1:
        yield program.replace(calls=program.calls[-1:])
        for position in range(len(program.calls) - 1):
            yield program.replace(calls=program.calls[:position] + program.calls[position + 1 :])


def with_fewer_results(program: Program, wrong: int | None) -> Iterator[Program]:
    """`wrong` is the position of a result that is known to be wrong."""
    returned = ast.parse(program.result, mode="eval").body
    parts = [ast.unparse(part) for part in returned.elts] if isinstance(returned, ast.Tuple | ast.List) else []
    if wrong is not None and wrong < len(parts):
        yield program.replace(result=parts[wrong])
    if len(parts) > 1:
        for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :]):
            yield program.replace(result=", ".join(half))
    if wrong is None and not program.backward and program.result != "None":
        yield program.replace(result="None")


def _operands(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        is_method = isinstance(node.func, ast.Attribute) and not ast.unparse(node.func).startswith("torch.")
        return [node.func.value, *node.args] if is_method else node.args  # type: ignore[attr-defined]
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    return [node.operand] if isinstance(node, ast.UnaryOp) else [node.value] if isinstance(node, ast.Subscript) else []


def _bypasses_in(text: str) -> Iterator[str]:
    class Bypass(ast.NodeTransformer):
        def visit(self, each: ast.AST) -> ast.AST:
            return operand if ast.dump(each) == ast.dump(node) else self.generic_visit(each)

    for node in ast.walk(ast.parse(text)):
        for operand in _operands(node):
            if statements.reads([ast.unparse(operand)]) and not isinstance(operand, ast.Starred):
                yield ast.unparse(Bypass().visit(ast.parse(text)))


def with_an_operator_bypassed(program: Program) -> Iterator[Program]:
    for result in _bypasses_in(program.result):
        yield program.replace(result=result)
    for position in reversed(range(len(program.body))):
        for text in _bypasses_in(program.body[position]):
            yield program.replace(body=(*program.body[:position], text, *program.body[position + 1 :]))


def _all_and_then_each(program: Program, change: Callable[[Input], Input | None]) -> Iterator[Program]:
    changes = {each: changed for each in inputs_in(program.calls) if (changed := change(each))}
    blocks = list(dict.fromkeys(each.block for each in changes))
    for chosen in ([blocks] if len(blocks) > 1 else []) + [[block] for block in blocks]:
        some = {old: new for old, new in changes.items() if old.block in chosen}
        yield program.replace(calls=with_inputs(program.calls, some))


def with_plainer_settings(program: Program) -> Iterator[Program]:
    if program.backward:
        yield program.replace(backward=False)
    for name in program.options.keys() - {"backend"}:
        yield program.replace(options={key: value for key, value in program.options.items() if key != name})
    yield from _all_and_then_each(
        program, lambda x: Input(x.block, x.view) if x.requires_grad or x.is_parameter else None
    )
    yield from _all_and_then_each(program, lambda x: Input(x.block, x.view, True) if x.is_parameter else None)
    if program.ambient != Ambient():
        yield program.replace(ambient=Ambient())


def with_plainer_layouts(program: Program) -> Iterator[Program]:
    """An input gets a contiguous storage of its own, so only aliasing that the failure needs is left."""
    blocks = [each.block for each in inputs_in(program.calls)]

    def alone(each: Input) -> Input | None:
        if not each.view and blocks.count(each.block) == 1:
            return None
        data = each.tensor().resolve_conj().clone(memory_format=torch.contiguous_format)
        return dataclasses.replace(each, block=Block(data, each.block.scale), view="")

    yield from _all_and_then_each(program, alone)


def _with_scales(program: Program, scale_of: Callable[[torch.Tensor], float]) -> Iterator[Program]:
    blocks = {
        each.block for each in inputs_in(program.calls) if each.block.scale is None and each.block.data.numel() > 1
    }
    fresh = {block: Block(block.data, scale_of(block.data)) for block in blocks}
    yield from _all_and_then_each(
        program, lambda x: dataclasses.replace(x, block=fresh[x.block]) if x.block in fresh else None
    )


def with_random_data(program: Program) -> Iterator[Program]:
    def own_scale(data: torch.Tensor) -> float:
        return float(f"{data.nan_to_num(0, 0, 0).abs().double().square().mean().sqrt():.1g}") if is_float(data) else 1

    yield from _with_scales(program, lambda _: 1)
    yield from _with_scales(program, own_scale)


def _resized(program: Program, old: int, new: int) -> Program:
    class Resize(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.Constant:
            return ast.Constant(new) if type(node.value) is int and node.value == old else node

    inputs = inputs_in(program.calls)
    fixed = {each.block for each in inputs if not each.can_be_resized}
    blocks = {
        block: Block(
            block.data[tuple(slice(new if size == old else size) for size in block.data.shape)].clone(), block.scale
        )
        for block in {each.block for each in inputs} - fixed
    }
    calls = with_inputs(
        program.calls, {x: dataclasses.replace(x, block=blocks[x.block]) for x in inputs if x.block in blocks}
    )
    *body, result = (ast.unparse(Resize().visit(ast.parse(text))) for text in (*program.body, program.result))
    return program.replace(body=tuple(body), result=result, calls=calls)


def with_smaller_sizes(program: Program) -> Iterator[Program]:
    """All dimensions of one size shrink together, and so do the numbers in the code that equal it."""
    sizes = {size for each in inputs_in(program.calls) if each.can_be_resized for size in each.block.data.shape}
    for old in sorted(sizes, reverse=True):
        for new in SMALL_SIZES:
            if 2 * new <= old > SMALL_SIZES[1]:
                yield _resized(program, old, new)
