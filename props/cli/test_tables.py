"""`verify` and `pack` on MiniMalloc's tables of buffers."""

import csv
import io
import re
from pathlib import Path

import pytest
from conftest import README, breach, write

HEADER = "id,lower,upper,size,offset"
UNPLACED = "id,lower,upper,size\nb1,0,3,4\nb2,3,9,4\nb3,0,9,4\nb4,9,21,4\nb5,0,21,4\n"
WITH_A_HINT = "\nid;lower;upper;size;offset;hint\na;0;4;32;0;\n\nb;0;4;32;32;\n"


def table(*rows):
    return write("table.csv", "".join(f"{row}\n" for row in rows))


def offsets_in(text):
    return {row["id"]: int(row["offset"]) for row in csv.DictReader(io.StringIO(text))}


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([HEADER, "a,0,3,4,0", "b,3,5,4,2"], id="upper is exclusive"),
        pytest.param([f"{HEADER},gaps", "a,0,9,4,0,3-5@0:2", "b,3,5,4,2,"], id="a gap leaves room"),
    ],
)
def test_buffers_that_are_never_live_in_the_same_bytes_are_safe(fuseproof, rows):
    assert fuseproof("verify -", input=table(*rows).read_text())["verdict"] == "safe"


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(["id,start,end,size,offset", "a,0,3,4,0", "b,3,5,4,2"], id="end is inclusive"),
        pytest.param([f"{HEADER},gaps", "a,0,9,4,0,3-5@0:3", "b,3,5,4,2,"], id="a gap is too small"),
    ],
)
def test_buffers_that_are_live_in_the_same_bytes_are_unsafe(fuseproof, rows):
    witness = fuseproof("verify -", input=table(*rows).read_text(), status=1)["witness"]
    assert (witness["hazard"], witness["writer"]) == ("overwritten", "b")
    assert re.search(r"reads a\S* \(line 2\), but time 3 has written b", witness["explanation"])


def test_a_misaligned_buffer_is_unsafe(fuseproof):
    answer = fuseproof("verify", table(f"{HEADER},alignment", "a,0,9,4,2,4"), status=1)
    assert breach(answer) == ("placement", "misaligned")


@pytest.mark.parametrize("gap", ["\n\n", "\r\r\n", "\n,,,,\n", "\n \n"])
def test_a_blank_row_hides_no_buffer(fuseproof, gap):
    file = write("gaps.csv", gap.join(["", HEADER, "a,0,4,32,0", "b,0,4,32,0", ""]))
    assert fuseproof("verify --capacity 64", file, status=1)["witness"]["writer"] == "b"


@pytest.mark.parametrize(
    ("flags", "capacity", "words"),
    [
        ("--capacity 64", 64, "checked 2 buffers for overlap and alignment, within 64 bytes"),
        ("", None, "against no --capacity"),
    ],
)
def test_a_safe_verdict_says_what_was_checked_and_what_was_ignored(fuseproof, flags, capacity, words):
    file = write("apart.csv", WITH_A_HINT)
    checked = fuseproof("verify", file, flags)["checked"]
    assert (checked["buffers"], checked["capacity"], checked["ignored_columns"]) == (2, capacity, ["hint"])
    report = fuseproof.text("verify", file, flags)
    assert words in report
    assert "ignored the columns: hint" in report


@pytest.mark.parametrize("column", ["align", "Alignment (bytes)", "alignement", "gap"])
def test_a_misspelled_column_is_not_ignored(fuseproof, column):
    file = write("misspelled.csv", WITH_A_HINT.replace("hint", column))
    assert f"the column '{column}' would be ignored" in fuseproof.error("verify", file)


@pytest.mark.parametrize(
    ("command", "rows", "message"),
    [
        ("verify", [HEADER], "no buffer"),
        ("pack", [HEADER], "no buffer"),
        ("verify", UNPLACED.split(), "table.csv:2:1: error: buffer b1 has no offset"),
        ("verify", ["My buffers", HEADER, "a,0,4,32,0"], "the header must come first, but is on line 2"),
        (
            "verify",
            [HEADER, "a,0,4,32,0", "b,0,4,32,32", "Total,0,8,64,32"],
            "table.csv:4:1: error: this row looks like the total",
        ),
    ],
)
def test_a_malformed_table_is_refused_with_its_cause(fuseproof, command, rows, message):
    assert message in fuseproof.error(command, table(*rows))


def test_a_table_that_is_cut_short_is_refused_at_its_last_row(fuseproof):
    assert fuseproof.error("pack", write("short.csv", UNPLACED[:-6])).startswith("short.csv:6:")


def test_another_kind_of_file_is_no_table(fuseproof):
    assert "no MiniMalloc table" in fuseproof.error("pack", README)


def test_a_table_whose_buffers_are_never_live_is_unknown(fuseproof):
    assert "nothing to prove" in fuseproof("verify", table(HEADER, "a,3,3,4,0"), status=3)["reason"]


def test_a_packing_is_safe_within_its_bytes_and_no_fewer(fuseproof):
    packed = fuseproof("pack --capacity 12 -o solved.csv", write("clean.csv", UNPLACED))
    assert (packed["fits"], packed["buffers"], packed["bytes"]) == (True, 5, 12)
    assert set(offsets_in(Path("solved.csv").read_text()).values()) == {0, 4, 8}
    assert fuseproof("verify solved.csv --capacity 12")["verdict"] == "safe"
    assert breach(fuseproof("verify solved.csv --capacity 11", status=1)) == ("placement", "over capacity")


def test_a_table_that_cannot_fit_is_told_the_least_capacity(fuseproof):
    packed = fuseproof("pack --capacity 11", write("clean.csv", UNPLACED), status=1)
    assert (packed["fits"], packed["least_bytes"], packed["excess"]) == (False, 12, 1)


def test_a_table_from_a_spreadsheet_is_packed_alike(fuseproof):
    header, *rows = csv.reader(io.StringIO(UNPLACED))
    with open("sheet.CSV", "w", encoding="utf-8-sig", newline="") as sheet:
        csv.writer(sheet, delimiter=";", quoting=csv.QUOTE_ALL).writerows([map(str.upper, header), *rows])
    packed = fuseproof.text("pack sheet.CSV")
    assert len(offsets_in(packed)) == 5
    assert packed == fuseproof.text("pack", write("clean.csv", UNPLACED))


def test_packing_in_place_loses_no_buffer_even_if_they_do_not_fit(fuseproof):
    file = table("id,lower,upper,size", "a,0,4,32", "b,0,4,32", "", "c,0,4,32", "d,0,4,32")
    packed = fuseproof("pack --capacity 64", file, "-o", file, status=1)
    assert (packed["fits"], packed["buffers"]) == (False, 4)
    assert fuseproof("verify --capacity 128", file)["checked"]["buffers"] == 4


def test_packing_in_place_leaves_a_table_with_fixed_offsets_alone_unless_it_fits(fuseproof):
    file = table(HEADER, "a,0,4,32,0", "b,0,4,32,")
    before = file.read_text()
    assert "is left as it was" in fuseproof.error("pack --capacity 63", file, f"-o ./{file}", status=1)
    assert file.read_text() == before
    assert fuseproof("pack --capacity 64", file, "-o", file)["fixed_buffers"] == 1
    assert offsets_in(file.read_text()) == {"a": 0, "b": 32}
