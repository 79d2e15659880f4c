"""A case loads tensors from a safetensors file in its own folder, and keeps them wherever it is saved."""

import json
import os
import struct
from pathlib import Path

import pytest

CASE = """\
# The weights come from a file.
inputs {{
  %w = load("{file}", "w", [2, 2], dtype=f32)
  return %w
}}
graph(%w) {{ %y = add(%w, 1) return %y }}
"""
W = {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]}
W_BYTES = struct.pack("<4f", 1.5, -2, 3, 4)


def with_header(header, data=W_BYTES):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def safetensors(**tensors):
    header, data = {}, b""
    for name, (dtype, shape, raw) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data) + len(raw)]}
        data += raw
    return with_header(header, data)


def names_in(file):
    data = Path(file).read_bytes()
    return set(json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])) - {"__metadata__"}


@pytest.fixture
def case(workspace):
    Path("model").mkdir()
    Path("model/data.safetensors").write_bytes(safetensors(unused=("U8", [1], b"\7"), w=("F32", [2, 2], W_BYTES)))
    Path("model/case.fuse").write_text(CASE.format(file="data.safetensors"))
    return Path("model/case.fuse")


def output_of(fuseproof, case):
    return fuseproof("run", Path(case))["outputs"][0]["values"]


def test_each_dtype_is_read_exactly(fuseproof):
    rows = {
        "bool": (b"\1\0", [True, False]),
        "u8": (b"\xff\1", [255, 1]),
        "i8": (b"\xff\x7f", [-1, 127]),
        "i32": (struct.pack("<2i", -(2**31), 7), [-(2**31), 7]),
        "i64": (struct.pack("<2q", 2**62 + 1, -1), [2**62 + 1, -1]),
        "f16": (b"\1\0\0\xfc", [2**-24, "-inf"]),
        "bf16": (b"\xc0\x3f\xc0\x7f", [1.5, "nan"]),
        "f32": (struct.pack("<2f", 2**-149, 1 + 2**-23), [2**-149, 1 + 2**-23]),
        "f64": (struct.pack("<2d", 0.1, -1e300), [0.1, -1e300]),
    }
    Path("all.safetensors").write_bytes(safetensors(**{key: (key.upper(), [2], row[0]) for key, row in rows.items()}))
    loads = " ".join(f'%{key} = load("all.safetensors", "{key}", [2], dtype={key})' for key in rows)
    names = ", ".join(f"%{key}" for key in rows)
    Path("all.fuse").write_text(f"inputs {{ {loads} return {names} }} graph({names}) {{ return }}")
    inputs = fuseproof("run all.fuse --backend ref")["inputs"]
    assert [each["values"] for each in inputs] == [row[1] for row in rows.values()]


def test_every_command_looks_in_the_folder_of_the_case(fuseproof, case):
    Path("data.safetensors").write_bytes(safetensors(w=("F32", [2, 2], bytes(16))))
    Path("link.fuse").symlink_to(case)
    assert output_of(fuseproof, case) == output_of(fuseproof, "link.fuse") == [2.5, -1, 4, 5]
    assert fuseproof("check", case)["elements"] == 4
    assert fuseproof("verify", case)["verdict"] == "safe"
    assert fuseproof("replay model")["elements"] == 4
    assert "[[1.5, -2.0], [3.0, 4.0]]" in fuseproof.text("compile", case, "--emit torch")


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (None, "cannot read data.safetensors in the case's folder"),
        (b"", "is cut short"),
        (b"version https://git-lfs", "is not a safetensors file"),
        (with_header({"w": W})[:20], "ends inside its header"),
        (with_header({"w": W})[:-3], '"w" needs 3 more bytes'),
        (with_header(b"{nonsense"), "not a JSON object"),
        (with_header(b"[" * 100_000), "is not a safetensors file"),
        (with_header({"w": 3}), "needs a dtype, a shape and two data_offsets"),
        (with_header({"w": W | {"data_offsets": [-4, 12]}}), "needs a dtype, a shape and two data_offsets"),
        (with_header({"w": W | {"data_offsets": [0, 12]}}), '"w" 12 bytes, but its shape takes 16'),
        (with_header({"v": W}), 'has no tensor "w"'),
        (with_header({"w": W | {"shape": [4]}}), "is F32[4], but the case loads it as f32[2, 2]"),
        (with_header({"w": W | {"dtype": "I32"}}), "is I32[2, 2], but the case loads it as f32[2, 2]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_reported_at_its_line(fuseproof, case, contents, words):
    data = case.with_name("data.safetensors")
    data.unlink()
    if contents is not None:
        data.write_bytes(contents)
    for command in ("check", "run", "verify", "reduce", "add"):
        message = fuseproof.error(command, case, "--corpus corpus" if command == "add" else "")
        assert "model/case.fuse:3:8: " in message
        assert words in message
    assert words in fuseproof("replay model", status=2)["results"][0]["message"]


def test_a_bool_must_be_0_or_1(fuseproof):
    Path("b.safetensors").write_bytes(safetensors(b=("BOOL", [1], b"\2")))
    Path("b.fuse").write_text('inputs { %b = load("b.safetensors", "b", [1], dtype=bool) return %b } graph(%b) {}')
    assert "neither 0 nor 1" in fuseproof.error("run b.fuse")


def test_a_case_reads_nothing_outside_its_folder(fuseproof, case):
    Path("outside.safetensors").write_bytes(with_header({"w": W}))
    Path("model/link").symlink_to("../outside.safetensors")
    Path("model/up").symlink_to("..")
    for name in ("../outside.safetensors", Path("outside.safetensors").absolute(), "link", "up/outside.safetensors"):
        case.write_text(CASE.format(file=name))
        assert "only files in its own folder" in fuseproof.error("run", case)

    os.mkfifo("model/pipe")
    case.write_text(CASE.format(file="pipe"))
    assert "not a regular file" in fuseproof.error("run", case)
    assert "must be given as a file" in fuseproof.error("run -", input=CASE.format(file="outside.safetensors"))

    Path("model/below").mkdir()
    Path("outside.safetensors").rename("model/below/w")
    case.write_text(CASE.format(file="below/w"))
    assert output_of(fuseproof, case) == [2.5, -1, 4, 5]


def test_only_the_caller_may_load(fuseproof):
    assert "only in an inputs block" in fuseproof.error("run -", input='graph() { %w = load("a", "w", [1]) }')


def test_an_added_case_has_its_own_data(fuseproof, case):
    for _ in range(2):
        assert fuseproof("add", case, "--corpus corpus --name kept")["file"] == "corpus/kept.fuse"
    case.with_name("data.safetensors").write_bytes(with_header({"w": W}, bytes(16)))
    assert "is another case" in fuseproof.error("add", case, "--corpus corpus --name kept")
    assert Path("corpus/kept.fuse").read_text() == CASE.format(file="kept.safetensors")
    assert names_in("corpus/kept.safetensors") == {"w"}
    assert output_of(fuseproof, "corpus/kept.fuse") == [2.5, -1, 4, 5]


@pytest.fixture
def needs_its_data(workspace, worker):
    """Returns the flag of a target that is wrong only for a number which the file has."""
    Path("model").mkdir()
    rows = {name: ("I64", [2], struct.pack("<2q", *row)) for name, row in {"a": (1, 2), "b": (3, 123456)}.items()}
    Path("model/case.safetensors").write_bytes(safetensors(**rows))
    Path("model/case.fuse").write_text(
        'inputs { %a = load("case.safetensors", "a", [2], dtype=i64) %b = load("case.safetensors", "b", [2], dtype=i64)'
        " return %a, %b } graph(%a, %b) { %n = neg(%b) %s = add(%n, %a) return %s }"
    )
    return worker("wrong", before='example.POINTWISE["neg"] = lambda x: x if x == 123456 else -x')


def test_a_reduced_case_keeps_the_data_that_it_needs(fuseproof, needs_its_data):
    assert "It loads from case.safetensors" in fuseproof.error("reduce model/case.fuse", needs_its_data, status=0)
    assert fuseproof("reduce model/case.fuse -o small.fuse", needs_its_data)["operators"] == 1
    Path("model/case.safetensors").unlink()
    assert names_in("small.safetensors") == {"b"}
    assert "123456" in fuseproof("check small.fuse", needs_its_data, status=1)["alarms"][0]["message"]


def test_reducing_overwrites_no_data_of_the_users(fuseproof, needs_its_data):
    checkpoint = with_header({"w": W})
    Path("small.safetensors").write_bytes(checkpoint)
    assert "fuseproof did not write" in fuseproof.error("reduce model/case.fuse -o small.fuse", needs_its_data)
    assert "would be overwritten" in fuseproof.error("reduce model/case.fuse -o model/case.txt", needs_its_data)
    assert Path("small.safetensors").read_bytes() == checkpoint
    assert not Path("small.fuse").exists()


def test_a_case_that_cannot_be_written_leaves_no_data(fuseproof, needs_its_data):
    Path(".small.fuse.partial").mkdir()
    assert "cannot write small.fuse" in fuseproof.error("reduce model/case.fuse -o small.fuse", needs_its_data)
    assert not Path("small.safetensors").exists()


def test_a_write_to_large_data_is_found_under_a_relaxation_too(fuseproof, worker):
    Path("w.safetensors").write_bytes(safetensors(w=("I64", [5000], struct.pack("<5000q", *range(5000)))))
    Path("w.fuse").write_text(
        'inputs { %w = load("w.safetensors", "w", [5000], dtype=i64) return %w } graph(%w) { %y = neg(%w) return %y }'
    )
    relaxed = """
        if "protocol" in reply:
            reply["stages"] = [{"name": "all", "relaxations": ["unsigned-zeros"]}]
    """
    overwrites = """
        for call in (call for result in results for call in result["calls"]):
            call["storages"][0] = "07" + call["storages"][0][2:]
    """
    assert fuseproof("check w.fuse", worker("right", after=relaxed))["verdict"] == "pass"
    (alarm,) = fuseproof("check w.fuse", worker("wrong", after=relaxed + overwrites), status=1)["alarms"]
    assert "the storage of input %w at [0] is 7, expected 0" in alarm["message"]


def test_large_data_is_no_finding(fuseproof, workspace):
    count = 4_000_000
    Path("large.safetensors").write_bytes(safetensors(w=("U8", [count], b"\1" * count)))
    Path("large.fuse").write_text(
        f'inputs {{ %w = load("large.safetensors", "w", [{count}], dtype=u8) return %w }}'
        "graph(%w) { %x = select(%w, 0, -1) %y = add(%x, 1) return %y }"
    )
    assert fuseproof("replay large.fuse --case-memory 100")["passed"] == 1
