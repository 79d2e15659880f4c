"""Files as people save and type them, and the messages for mistakes in a file or on the command line."""

import re

import pytest
from conftest import BINARY, replaced, run, write

CLEAN = """\
# A case.
graph(%x: f16[2, 3]) {
  # fuseproof options: --keep-f32 --disable fuse
  %s = sum(%x, dim=[1], keepdim=true, dtype=f32)
  %c = clamp(%x, none, 0.5)
  %g = gelu(%c, approximate="tanh")
  return %s, %g
}
"""


def edited(*pairs):
    text = CLEAN
    for old, new in pairs:
        text = replaced(text, old, new)
    return text


VARIANTS = {
    "byte order mark": "\ufeff" + CLEAN,
    "CR LF": edited(("\n", "\r\n")),
    "CR": edited(("\n", "\r")),
    "tabs": edited((" ", "\t")),
    "no final newline": CLEAN.rstrip(),
    "no-break spaces": edited((" = ", "\xa0=\xa0")),
    "no space after a directive": edited(("options: ", "options:")),
    "capitals and spaces in a directive": edited(("# fuseproof options:", "#Fuseproof\xa0 Options :")),
    "directive after code": edited(("{\n  #", "{ #")),
    "options in two directives": edited((" --disable fuse", ""), ("A case.", "exit 0: --disable fuse")),
    "prose about fuseproof": edited(
        ("A case.", "fuseproof expects that this passes: fuseproof check --fault F01 does not.")
    ),
    "directive commented out": edited(("A case.", "# fuseproof options: --frobnicate")),
    "trailing commas": edited(("f32)", "f32,)"), ("3]", "3,]"), ("%g\n", "%g,\n")),
    "UTF-8 in a comment": edited(("A case", "Größe ≤ 例")),
    "Latin-1 in a comment": edited(("A case", "Größe")).encode("latin-1"),
    "long names of dtypes": edited(("f16", "float16"), ("=f32", "=torch.float32")),
    "torch.half": edited(("f16", "torch.half")),
    "Python's constants": edited(("true", "True"), ("none", "None")),
    "single quotes": edited(('"', "'")),
    "aten prefixes": edited(*((f"= {op}(", f"= aten::{op}(") for op in ("sum", "clamp", "gelu"))),
}


def test_a_directive_sets_the_options_of_the_compiler(fuseproof):
    assert fuseproof("compile -", input=CLEAN)["kernels"] == 3
    assert fuseproof("compile -", input=edited((" --disable fuse", "")))["kernels"] < 3


@pytest.mark.parametrize("name", VARIANTS)
def test_another_spelling_of_a_file_means_the_same(fuseproof, name):
    variant = write("ein Ordner für später/für 例.fuse", VARIANTS[name])
    for command in ("run", "compile"):
        assert fuseproof(command, variant) == fuseproof(command, "-", input=CLEAN)


def diagnostic(fuseproof, text):
    """Returns the line, the column and the cause of the error in a file."""
    message = fuseproof.error("check", write("typo.fuse", text))
    match = re.match(r"typo\.fuse:(\d+):(\d+): error: (.*)", message)
    assert match, message
    return int(match[1]), int(match[2]), match[3]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("sum", "summ", 4, "unknown operator 'summ'; did you mean 'sum'?"),
        ("sum", "torch.ops.aten.sum.dim_IntList", 4, "did you mean 'sum'?"),
        ("keepdim", "keepdims", 4, "did you mean 'keepdim'?"),
        ("--disable", "--disabel", 3, "did you mean '--disable'?"),
        ("A case.", "fuseproof expects: fail with crush", 1, "not 'crush'"),
        ("A case.", "fuseproof before: 0", 1, "of the case that follows"),
        ("[1]", "(1,)", 4, "square brackets"),
        ('"tanh"', "“tanh”", 6, "typographic quote"),
        ("5)", "5);", 5, "need no ';'"),
        ("# A", "// A", 1, "starts with '#'"),
    ],
)
def test_a_mistake_is_named_with_its_line(fuseproof, old, new, line, cause):
    found_line, _, found_cause = diagnostic(fuseproof, edited((old, new)))
    assert found_line == line
    assert cause in found_cause


@pytest.mark.parametrize(
    "comment",
    [
        "# fuseproof option: --keep-f32",
        "# fuseproof options --keep-f32",
        "# fuseproof flags: --keep-f32",
        "# fuseproof: options: --keep-f32",
        "# fuseproof-options: --keep-f32",
        "# fuseproof: --keep-f32",
        "# fuseprof options: --keep-f32",
        "# options: --keep-f32",
        "## fuseproof options: --keep-f32",
        "# fuseproof expect: fail",
        "# fuseproof expects fail on torch",
        "# fuseproof target: cuda",
        "# exit 1 --no-run",
    ],
)
def test_a_comment_that_narrowly_misses_a_directive_is_an_error(fuseproof, comment):
    is_first_line = comment.startswith("# exit")
    old = "# A case." if is_first_line else "# fuseproof options: --keep-f32 --disable fuse"
    line, column, cause = diagnostic(fuseproof, edited((old, comment)))
    assert (line, column) == ((1, 1) if is_first_line else (3, 3))
    assert "almost a directive" in cause


def test_a_file_in_utf_16_is_named_as_such(fuseproof):
    assert "UTF-16" in fuseproof.error("check", write("typo.fuse", CLEAN.encode("utf-16")))


@pytest.mark.parametrize("newline", ["\n", "\r"])
def test_an_error_shows_its_line_with_a_caret(fuseproof, newline):
    case = write("typo.fuse", edited(("clamp", "clmp"), ("\n", newline)))
    assert fuseproof.error("check", case).splitlines() == [
        "typo.fuse:5:8: error: unknown operator 'clmp'; did you mean 'clamp'?",
        "    %c = clmp(%x, none, 0.5)",
        "         ^",
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("chek clean.fuse", "did you mean 'check'?"),
        ("check clean.fuse --noprove", "did you mean '--no-prove'?"),
        ("check clean.fuse --target cuda_host", "did you mean 'cuda-host'?"),
        ("check clean.fuse --target trch", "such as ./worker"),
        ("run clean.fuse --backend simm", "did you mean 'sim'?"),
        ("run clean.fuse --backend gpu", "gpu"),
        ("run absent.fuse", "absent.fuse: error: cannot read the file: No such file"),
        ("fuzz --time soon", "--time takes a duration"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(fuseproof, command, message):
    write("clean.fuse", CLEAN)
    assert message in fuseproof.error(command)


def test_without_a_command_the_commands_are_listed(workspace):
    done = run(BINARY, status=2)
    listed = re.findall(r"^  ([a-z]+) ", done.stdout + done.stderr, re.MULTILINE)
    assert {"run", "compile", "verify", "check", "fuzz"} <= set(listed)
