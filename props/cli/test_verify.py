"""`verify` on programs and on plans in JSON: it succeeds only on what it has checked, and says what that was."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import jsonschema
import pytest
from conftest import DOCS, EDGE_PLANS, SWAP, breach, write

NEG = "graph(%x: f32[3]) { %y = neg(%x) return %y }"
SUM = "graph(%x: f32[256]) { %s = sum(%x) return %s }"
EMPTY_PLAN = {"format": "fuseproof-plan", "version": 1, "spaces": [], "values": [], "body": []}
SCHEMA = jsonschema.Draft202012Validator(json.loads((DOCS / "plan.schema.json").read_text()))


def edge_plan(name):
    return json.loads((EDGE_PLANS / f"{name}.json").read_text())


def named(items, name):
    return next(item for item in items if item["name"] == name)


@pytest.fixture
def verify(fuseproof):
    return lambda plan, *flags, **options: fuseproof("verify -", *flags, input=json.dumps(plan), **options)


@pytest.fixture
def example():
    """The manual's example, in which the step g writes b over a value that is still needed."""
    return json.loads(re.search(r"^```json\n(.*?)^```", (DOCS / "plan-format.md").read_text(), re.S | re.M)[1])


@pytest.fixture
def own_plan(fuseproof):
    return write("own.json", fuseproof.text("compile - --emit plan", input=NEG))


def test_a_program_without_a_kernel_still_has_every_obligation_proved(fuseproof):
    checked = fuseproof("verify -", input="graph(%x: f32[3]) { return %x }")["checked"]
    assert checked["obligations"] == ["rewrites", "provenance", "races", "placement", "values"]
    assert (checked["calls"], checked["plans"]) == (1, 1)


def test_a_safe_verdict_counts_what_it_covers(fuseproof):
    answer = fuseproof("verify -", input=NEG)
    assert answer["verdict"] == "safe"
    assert [answer["checked"][key] for key in ("steps", "kernels", "reads", "writes")] == [1, 1, 1, 1]


def test_the_report_of_a_safe_verdict_says_what_it_covers(fuseproof):
    report = fuseproof.text("verify -", input=NEG)
    assert "proved rewrites, provenance, races, placement, values for 1 call in 1 plan" in report
    assert "checked 1 step (1 with a kernel), 1 read and 1 write" in report


def test_a_wrong_rewrite_names_its_pass(fuseproof):
    answer = fuseproof("verify --fault F01", SWAP, status=1)
    assert breach(answer) == ("rewrites", "wrong rewrite")
    assert answer["witness"]["pass"] == "copies"


def test_a_program_that_the_prover_cannot_follow_is_unknown(fuseproof):
    program = """graph(%x: f32[2], %y: f32[2], %p: bool[]) {
      %z = if %p { yield %x } else { yield %y } %v = as_strided(%z, [1], [1]) return %v }"""
    assert fuseproof("verify -", input=program, status=3)["verdict"] == "unknown"


def test_an_emitted_plan_is_proved_against_its_graph(fuseproof, own_plan):
    assert fuseproof("verify --always-z3", own_plan)["checked"]["graphs"] == 1


def test_an_emitted_plan_keeps_its_race(fuseproof):
    plan = write("racy.json", fuseproof.text("compile - --emit plan --fault missing-barrier", input=SUM))
    assert breach(fuseproof("verify", plan, status=1)) == ("races", "race")


def test_an_option_of_the_compiler_is_refused_for_a_plan(fuseproof, own_plan):
    assert "--l1 goes with a .fuse program" in fuseproof.error("verify --l1 4", own_plan)


@pytest.mark.parametrize("declared", [{}, {"reduced_axes": 1}], ids=["no axis", "one axis"])
def test_points_that_write_one_element_race_along_an_axis_that_is_not_reduced(verify, declared):
    plan = edge_plan("racing-step")
    named(plan["body"], "f").update(declared)
    answer = verify(plan, status=1)
    assert breach(answer) == ("races", "race")
    assert "both write one element of y" in answer["witness"]["explanation"]


def test_points_may_write_one_element_along_reduced_axes(verify):
    plan = edge_plan("racing-step")
    named(plan["body"], "f")["reduced_axes"] = 2
    checked = verify(plan)["checked"]
    assert (checked["steps"], checked["kernels"]) == (1, 0)


def test_a_key_that_is_given_twice_is_refused_with_its_path(fuseproof):
    message = fuseproof.error("verify", EDGE_PLANS / "duplicate-key.json")
    assert 'plan.body[1].reads[0]: the key "value" is given twice' in message


def test_the_capacity_of_a_tier_must_cover_alignment(verify):
    plan = edge_plan("capacity-needs-alignment")
    answer = verify(plan, status=1)
    assert breach(answer) == ("placement", "over capacity")
    assert "at least 260 bytes" in answer["witness"]["explanation"]
    plan["capacities"]["l1"] = 260
    assert verify(plan)["checked"]["capacities"] == 1


def plan_with_argument_of(size):
    plan = edge_plan("argument-out-of-bounds")
    plan["arguments"][0]["shape"] = [size]
    return plan


def test_an_argument_must_lie_within_its_value(verify):
    answer = verify(plan_with_argument_of(1600), status=1)
    assert breach(answer) == ("placement", "out of bounds")
    assert "an argument, f32[1600]" in answer["witness"]["explanation"]


@pytest.mark.parametrize("size", [16, 16.0])
def test_a_whole_number_may_have_a_decimal_point(verify, size):
    assert verify(plan_with_argument_of(size))["verdict"] == "safe"


def test_a_fraction_is_no_size(fuseproof):
    assert "expected a 64-bit integer" in fuseproof.error("verify -", input=json.dumps(plan_with_argument_of(16.5)))


@pytest.mark.parametrize(
    "plan",
    [
        pytest.param(EMPTY_PLAN, id="empty"),
        pytest.param(EMPTY_PLAN | {"body": [{"kind": "step", "name": "f"}]}, id="a step without an access"),
        pytest.param(
            {key: value for key, value in edge_plan("argument-out-of-bounds").items() if key != "arguments"},
            id="a value that is never used",
        ),
    ],
)
def test_a_plan_with_nothing_to_prove_is_unknown(verify, plan):
    answer = verify(plan, status=3)
    assert answer["verdict"] == "unknown"
    assert "nothing to prove" in answer["reason"]


@pytest.mark.parametrize("seed", range(1, 13))
def test_the_schema_takes_our_own_plans(fuseproof, seed):
    plan = fuseproof.text("compile - --emit plan --l1 512", input=fuseproof.text("gen --seed", seed))
    assert list(SCHEMA.iter_errors(json.loads(plan))) == []


def test_the_example_of_the_manual_is_valid_and_unsafe(verify, example):
    assert list(SCHEMA.iter_errors(example)) == []
    witness = verify(example, status=1)["witness"]
    assert (witness["step"], witness["writer"], witness["space"]) == ("g", "b", "arena")


def test_the_schema_and_the_reader_both_refuse_a_misspelled_key(fuseproof, example):
    step = named(example["body"], "g")
    step["raeds"] = step.pop("reads")
    assert not SCHEMA.is_valid(example)
    assert 'unknown key "raeds"' in fuseproof.error("verify -", input=json.dumps(example))


def test_the_example_is_safe_once_its_values_are_apart(verify, example):
    named(example["values"], "b")["offset"] = 64
    assert verify(example)["verdict"] == "safe"


def test_a_space_larger_than_its_tier_is_over_capacity(verify, example):
    named(example["values"], "b")["offset"] = 64
    named(example["spaces"], "arena")["tier"] = "l1"
    assert breach(verify(example | {"capacities": {"l1": 100}}, status=1)) == ("placement", "over capacity")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_a_picture_shows_names_as_text(verify, example):
    name = "</script><marquee>"
    verify(json.loads(json.dumps(example).replace('"b"', json.dumps(name))), "--html markup.html", status=1)
    source = Path("markup.html").read_text()
    page = Page(source)
    assert name in page.text
    assert "marquee" not in page.tags
    assert name not in source


@pytest.mark.parametrize(
    ("source", "picture"),
    [("own.json", "./own.json"), ("own.json", "link.html"), ("-", "own.json"), ("neg.fuse", "neg.fuse")],
)
def test_a_picture_never_overwrites_the_input(fuseproof, own_plan, source, picture):
    write("neg.fuse", NEG)
    Path("link.html").symlink_to(own_plan)
    before = Path(picture).read_bytes()
    with own_plan.open() as stdin:
        assert "would overwrite the input" in fuseproof.error("verify", source, "--html", picture, stdin=stdin)
    assert Path(picture).read_bytes() == before
