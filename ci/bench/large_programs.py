"""Programs of any length, each of a form that would show a pass that is quadratic or recurses too deep."""

from collections.abc import Callable

PARAMS = "%v0: f32[8, 8], %w: f32[8, 8], %p: bool[], %big: f32[100000, 8]"


def chain(statement: str, operators: int = 1, end: str = "return %v{n}") -> Callable[[int], str]:
    """`statement` is repeated with {i} counting from 1, and {h} one behind. {all} in `end` is every %v."""

    def write(total: int) -> str:
        count = total // operators
        body = "".join(f"  {statement.format(i=i, h=i - 1)}\n" for i in range(1, count + 1))
        every = ", ".join(f"%v{i}" for i in range(1, count + 1))
        return f"graph({PARAMS}) {{\n{body}  {end.format(n=count, all=every)}\n}}\n"

    return write


def there_and_back(total: int) -> str:
    """Like a training step: the second half reads the first half's results, last first."""
    half = total // 2
    forward = "".join(f"  %v{i} = matmul(%v{i - 1}, %w)\n" for i in range(1, half + 1))
    backward = "".join(f"  %v{half + i} = matmul(%v{half + i - 1}, %v{half - i})\n" for i in range(1, half + 1))
    return f"graph({PARAMS}) {{\n{forward}{backward}  return %v{2 * half}\n}}\n"


FORMS: dict[str, Callable[[int], str]] = {
    "pointwise": chain("%v{i} = add(%v{h}, %w)"),
    "products": chain("%v{i} = matmul(%v{h}, %w)"),
    "training": there_and_back,
    "results": chain("%v{i} = mul(%w, {i})", end="return {all}"),
    "cat": chain("%v{i} = mul(%w, {i})", end="%c = cat([{all}], 0) return %c"),
    "cat-columns": chain("%v{i} = mul(%w, {i})", end="%c = cat([{all}], 1) return %c"),
    "recurrence": chain("%v{i} = matmul(%v{h}, %w)", end="%c = cat([{all}], 1) return %c"),
    "views": chain("%v{i} = transpose(%v{h}, 0, 1)"),
    "clones": chain("%v{i} = clone(%v{h})"),
    "written-clones": chain("%v{i} = clone(%v{h}) add_(%v{i}, 1)", 2),
    "snapshots": chain("%s{i} = clone(%w) %v{i} = add(%v{h}, %s{i})", 2),
    "updates": chain("mul_(%v0, %w)", end="return"),
    "rows": chain("%v{i} = select(%big, 0, {i}) add_(%v{i}, 1)", 2, "return"),
    "scatters": chain("%r{i} = select(%v{h}, 0, 1) %v{i} = select_scatter(%v{h}, %r{i}, 0, 2)", 2),
    "branches": chain(
        "%v{i} = if %p {{ %a{i} = neg(%v{h}) yield %a{i} }} else {{ %b{i} = exp(%v{h}) yield %b{i} }}", 3
    ),
    "guarded-writes": chain("if %p {{ add_(%v0, {i}) }}", 2, "return"),
    "loops": chain("%v{i} = for %i{i} in 3 with (%c{i} = %v{h}) {{ %n{i} = add(%c{i}, %w) yield %n{i} }}", 2),
    "dead": chain("%v{i} = neg(%v{h})", end="return %w"),
}
