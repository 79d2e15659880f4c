"""What a worker declares in its hello, and the graphs that it returns for proof."""

import json
import re

import pytest
from conftest import EXAMPLE_WORKER, NEG_CASE, alarms, write

SOURCE = "graph(%x, %y) { %c = clone(%x) add_(%x, %y) %n = neg(%c) %s = sub(%n, %x) return %s }"


@pytest.fixture(autouse=True)
def case(workspace):
    return write("case.fuse", NEG_CASE)


def declaring(worker, **keys):
    return worker("declaring", before=f"example.HELLO |= {keys!r}")


def returning(worker, graph):
    return worker("returning", after=f"for result in results: result['graph'] = {graph!r}")


def test_the_example_worker_is_given_only_what_it_takes(fuseproof):
    answer = fuseproof("fuzz --cases 400 --target", EXAMPLE_WORKER)
    assert (answer["findings"], answer["refused"]) == ([], 0)
    assert answer["checked"] > 360
    assert answer["cases_by_feature"]["mutation"] > 100


def test_a_case_beyond_the_declaration_is_refused_without_being_sent(fuseproof, worker):
    target = worker("fragile", before='example.HELLO["dtypes"] = ["f64"]\nif cases: os._exit(9)')
    answer = fuseproof("check case.fuse", target, status=3)
    assert (answer["refused"], answer["reason"]) == (True, "the target does not declare the dtype i64")


def test_gen_prints_the_program_that_a_campaign_gave_that_target(fuseproof, worker):
    target = worker("wrong", before='example.POINTWISE["neg"] = abs')
    finding = fuseproof("fuzz --max-findings 1 --no-reduce --out found", target, status=1)["findings"][0]
    program = fuseproof("gen --seed", str(finding["seed"]), target)["program"]
    with open(f"found/seed-{finding['seed']}/original.fuse") as original:
        assert original.read().startswith(program)


def test_a_functional_target_gets_no_write(fuseproof, worker):
    target = declaring(worker, operators=["add", "neg"], features=[])
    programs = [fuseproof(f"gen --seed {seed}", target)["program"] for seed in range(20)]
    graphs = [program[program.index("graph") :] for program in programs]
    assert {op for graph in graphs for op in re.findall(r"(\w+)\(", graph)} == {"graph", "add", "neg"}


@pytest.mark.parametrize(("cost", "batch"), [(0.001, 1), (2, 16)])
def test_a_slow_target_gets_its_cases_in_batches(fuseproof, worker, cost, batch):
    log = 'open("sizes", "a").write(f"{len(cases)}\\n")'
    fuseproof("fuzz --cases 32 --jobs 1", worker("timed", before=f'example.HELLO["cost"] = {cost}\n{log}'))
    with open("sizes") as sizes:
        assert max(map(int, sizes)) == batch


@pytest.mark.parametrize(
    ("keys", "status", "cause"),
    [
        ({"operators": ["add", "negg"]}, 3, "'negg' is not an operator; did you mean 'neg'?"),
        ({"operators": "add"}, 3, '"operators" is not a list'),
        ({"dtypes": ["float"]}, 3, "'float' is not a dtype"),
        ({"dtypes": []}, 3, "list of dtypes is empty"),
        ({"features": ["mutations"]}, 3, "did you mean 'mutation'?"),
        ({"features": []}, 3, "not the feature mutation"),
        ({"cost": "high"}, 3, "not a number of seconds"),
        ({"operators": []}, 2, "makes no program"),
    ],
)
def test_a_declaration_that_makes_no_sense_stops_the_campaign(fuseproof, worker, keys, status, cause):
    assert cause in fuseproof.error("fuzz --cases 5", declaring(worker, **keys), status=status)


def test_a_right_graph_is_proved(fuseproof, worker):
    without_the_clone = "graph(%x, %y) { %n = neg(%x) add_(%x, %y) %s = sub(%n, %x) return %s }"
    answer = fuseproof("check case.fuse", returning(worker, without_the_clone))
    assert (answer["verdict"], answer["graphs"]) == ("pass", 1)


@pytest.mark.parametrize(("body", "status"), [("add_(%a, %b)", 0), ("sub_(%a, %b)", 1)])
def test_the_custom_operators_of_a_graph_are_proved_by_their_bodies(fuseproof, worker, body, status):
    definition = f"op my::bump(Tensor(a!) %a, Tensor %b) -> () alias=schema {{ {body} return }} "
    target = returning(worker, definition + SOURCE.replace("add_", "my::bump"))
    assert fuseproof("check case.fuse", target, status=status)["graphs"] == 1 - status


def test_a_wrong_graph_fails_although_the_numbers_are_right(fuseproof, worker):
    stale = "graph(%x, %y) { add_(%x, %y) %n = neg(%x) %s = sub(%n, %x) return %s }"
    target = returning(worker, stale)
    answer = fuseproof("check case.fuse", target, status=1)
    assert (alarms(answer), answer["graphs"]) == ([("checker", "wrong rewrite")], 0)
    assert fuseproof("check case.fuse --no-prove", target)["graphs"] == 0


def test_a_graph_that_is_right_by_an_unknown_identity_is_unknown(fuseproof, worker):
    answer = fuseproof("check case.fuse", returning(worker, SOURCE.replace("neg(%c)", "mul(%c, -1)")), status=3)
    assert (answer["alarms"], answer["graphs"], answer["refused"]) == ([], 0, False)


@pytest.mark.parametrize("graph", ["", "graph(%x) { return %x }", SOURCE.replace("neg", "nag")])
def test_an_invalid_graph_breaks_the_protocol(fuseproof, worker, graph):
    answer = fuseproof("check case.fuse", returning(worker, graph), status=1)
    assert alarms(answer) == [("protocol", "invalid graph")]


@pytest.mark.parametrize(("last", "status", "found"), [("sub", 0, []), ("add", 1, [("checker", "wrong rewrite")])])
def test_a_safe_plan_is_tied_to_the_program_by_its_graph(fuseproof, worker, last, status, found):
    plan = json.loads(fuseproof.text("compile - --emit plan", input=NEG_CASE.replace("sub", last)))
    target = worker("planner", after=f"for result in results: result['plan'] = {plan!r}")
    answer = fuseproof("check case.fuse", target, status=status)
    assert (alarms(answer), answer["plans"], answer["graphs"]) == (found, 1, 1 - status)
