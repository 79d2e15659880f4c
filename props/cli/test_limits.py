"""Input past a limit is refused in bounded memory, and long programs within the limits are proved."""

import resource
import runpy

import pytest
from conftest import BINARY, CI, CORPUS, run, write

# The sanitizers replace the allocator, and reserve far more addresses than the cap allows.
CAN_CAP_MEMORY = "mimalloc" in run("ldd", BINARY).stdout
FORMS = runpy.run_path(str(CI / "bench/large_programs.py"))["FORMS"]


def cap_memory():
    if CAN_CAP_MEMORY:
        resource.setrlimit(resource.RLIMIT_AS, (2_048_000_000, 2_048_000_000))


def cap_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (512 * 1024, 512 * 1024))


def graph(shape, body):
    return f"graph(%x: f32[{shape}]) {{ {body} }}\n"


REFUSED = {
    "statements": (graph(4, "neg_(%x) " * 250_001), "at most 250000 statements"),
    "nested blocks": (graph(4, "if %x { " * 100_000), "nest at most 64 deep"),
    "nested lists": (graph(4, f"%t = tensor({'[' * 100_000})"), "nest at most 64 deep"),
    "rank": (graph("1," * 33, "return"), "a tensor may have at most 32 axes"),
    "elements": (graph("1000000, 1000000", "return"), "limit of 2^38 elements"),
    "strides": (graph("0, 4294967296, 4294967296", "return"), "overflows 64 bits"),
    "padding": (graph(4, f"%y = constant_pad_nd(%x, [{2**63 - 1}, {2**63 - 1}])"), "overflows 64 bits"),
}


@pytest.mark.parametrize("limit", REFUSED)
def test_a_program_past_a_limit_is_refused_at_its_line(fuseproof, limit):
    text, cause = REFUSED[limit]
    message = fuseproof.error("verify", write("large.fuse", text), preexec_fn=cap_memory).splitlines()[0]
    assert message.startswith("large.fuse:1:")
    assert cause in message


def test_a_tensor_of_the_largest_rank_is_accepted(fuseproof):
    assert fuseproof("verify -", input=graph("1," * 32, "%y = neg(%x) return %y"))["verdict"] == "safe"


def test_an_endless_file_is_refused(fuseproof):
    assert "larger than the limit of 256 MiB" in fuseproof.error("verify /dev/zero", preexec_fn=cap_memory)


def test_a_program_of_too_many_bytes_is_refused(fuseproof):
    assert "at most 32 MiB" in fuseproof.error("verify", write("large.fuse", bytes(34_000_000)), preexec_fn=cap_memory)


def test_a_plan_that_nests_too_deeply_is_refused(fuseproof):
    plan = write("large.json", '{"a": ' * 100_000)
    assert "nest at most 256 deep" in fuseproof.error("verify", plan, preexec_fn=cap_memory)


@pytest.mark.parametrize(
    ("shape", "body", "limit"),
    [
        ("20000, 20000", "%y = neg(%x) return %y", "at most 2^27 elements"),
        ("4", "%y = expand(%x, [60000000000, 4]) return %y", "at most 2^27 elements"),
        ("4", "for %i in 1000000000000 { neg_(%x) }", "at most 2^26 "),
        ("4", "for %i in 100000 { for %j in 100000 { neg_(%x) } }", "at most 2^26 "),
        ("100000", "for %i in 100000 { neg_(%x) }", "at most 2^33 elements"),
        ("3000, 3000", "%y = matmul(%x, %x) return %y", "at most 2^33 elements"),
    ],
)
def test_a_program_too_large_to_run_is_still_proved(fuseproof, shape, body, limit):
    case = write("large.fuse", graph(shape, body))
    assert fuseproof("verify", case, preexec_fn=cap_memory)["verdict"] == "safe"
    for command in ("check", "run"):
        done = run(BINARY, command, case, status=3, preexec_fn=cap_memory)
        assert limit in done.stdout + done.stderr


@pytest.mark.skipif(not CAN_CAP_MEMORY, reason="a build with sanitizers cannot run with its memory capped")
def test_running_out_of_memory_is_no_finding(workspace):
    case = write("large.fuse", graph(100_000_000, "%y = neg(%x) return %y"))
    done = run(BINARY, "check", case, status=3, preexec_fn=cap_memory)
    assert "more memory than the machine has" in done.stdout + done.stderr


@pytest.mark.parametrize("form", FORMS)
def test_a_long_program_is_proved_on_a_small_stack(fuseproof, form):
    assert fuseproof("verify -", input=FORMS[form](3000), preexec_fn=cap_stack)["verdict"] == "safe"


@pytest.mark.parametrize("seed", [2, 7, 14, 17, 21])
def test_a_long_generated_program_is_proved_on_a_small_stack(fuseproof, seed):
    program = fuseproof.text("gen --ops 1000 --seed", seed)
    assert fuseproof("verify -", input=program, preexec_fn=cap_stack)["verdict"] == "safe"


@pytest.mark.parametrize(
    "program", sorted(CORPUS.glob("regressions/hard-for-the-exact-policy.*.fuse")), ids=lambda path: path.stem
)
def test_the_exact_policy_finds_the_optimum_or_gives_up(workspace, program):
    done = run(BINARY, "verify --policy exact", program, status=(0, 3))
    if done.returncode == 0:
        assert done.stdout.startswith("safe")
    else:
        assert "gave up on this graph" in done.stdout + done.stderr


def test_a_proof_whose_index_arithmetic_overflows_is_unknown(fuseproof):
    case = """
    inputs {
      %a = zeros([2, 4, 1073741825], dtype=bf16)
      %rows = slice(%a, dim=1, start=0, step=2)
      %turned = permute(%rows, [1, 2, 0])
      return %rows, %turned
    }
    graph(%x, %y) { relu_(%x) %m = amin(%y) relu_(%y) return %m }
    """
    assert "overflows 64 bits" in fuseproof.text("check - --no-run --scheduler grid", input=case, status=3)
