"""What runs at once in an XLA dump: asynchronous pairs, collectives, and the results of one fusion.

Each module is a few lines, and the same one is safe or not by where a single value lies.
"""

import pytest
from conftest import write

V = "f32[8]"
PARAMETER = f"%p = {V} parameter(0)"


@pytest.fixture
def verdict(fuseproof):
    """The entry starts with %a and %b, at 0 and 64. Each slot is a name with its offset, and perhaps its size."""

    def of(entry, slots, computations="", shape=V):
        head = f"%x = {shape} parameter(0)\n%a = {shape} negate(%x)\n%b = {shape} abs(%x)"
        write(
            "dump/module.hlo.txt",
            f"HloModule m, is_scheduled=true\n{computations}\nENTRY %main {{\n{head}\n{entry}\n}}\n",
        )
        places = {name: place if isinstance(place, tuple) else (place, 32) for name, place in slots.items()}
        values = "".join(
            f" value: <1 {name} @0> (size={size},offset={offset}): {V}\n"
            for name, (offset, size) in ({"a": (0, 32), "b": (64, 32)} | places).items()
        )
        write(
            "dump/buffer-assignment.txt",
            f"BufferAssignment:\nallocation 0: size 32, parameter 0:\n value: <0 x @0> (size=32,offset=0): {V}\n"
            f"allocation 1: size 1024, maybe-live-out:\n{values}",
        )
        answer = fuseproof("verify dump", status=(0, 1, 3))
        return answer["verdict"] + ": " + answer.get("reason", answer.get("witness", {}).get("explanation", ""))

    return of


WRAPPED = f"%wrapped {{\n{PARAMETER}\nROOT %r = {V} collective-permute(%p), source_target_pairs={{{{0,1}}}}\n}}"
# Each has its start, its end, and the name of its result's slot.
PAIRS = {
    "async": (f"(({V}), {V}, u32[]) async-start(%a), calls=%wrapped", "async-done", "r"),
    "all-gather": (f"({V}, {V}) all-gather-start(%a), dimensions={{0}}", "all-gather-done", "s{1}"),
    "permute": (f"({V}, {V}, u32[], u32[]) collective-permute-start(%a)", "collective-permute-done", "s{1}"),
    "copy": (f"({V}, {V}, u32[]) copy-start(%a)", "copy-done", "s{0}"),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_the_buffers_of_an_operation_are_busy_until_it_is_done(verdict, pair):
    start, done, result = PAIRS[pair]
    meanwhile, end = f"%t = {V} exponential(%b)", f"%d = {V} {done}(%s)"

    def with_lines(first, second, result_at, t_at):
        entry = f"%s = {start}\n{first}\n{second}\nROOT %y = {V} sine(%t)"
        return verdict(entry, {result: result_at, "t": t_at, "y": 512}, WRAPPED)

    assert with_lines(meanwhile, end, 128, 256).startswith("safe")
    assert "d (line 12) reads a" in with_lines(meanwhile, end, 128, 0)
    # Nothing else reads the result, so only the pair itself makes this a hazard.
    assert f"d (line 12) reads {result}" in with_lines(meanwhile, end, 128, 128)
    assert "t (line 11) reads b" in with_lines(meanwhile, end, 64, 256)
    assert with_lines(end, meanwhile, 128, 0).startswith("safe")
    assert with_lines(end, meanwhile, 128, 128).startswith("safe")


def test_an_all_reduce_that_has_started_owns_its_operand(verdict):
    entry = (
        f"%s = {V} all-reduce-start(%a)\n%t = {V} sine({{}})\n%d = {V} all-reduce-done(%s)\nROOT %y = {V} add(%t, %d)"
    )
    slots = {"s": 0, "t": 128, "y": 256}
    assert verdict(entry.format("%b"), slots).startswith("safe")
    assert verdict(entry.format("%a"), slots).startswith("unsafe")


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        (f"ROOT %y = {V} sine(%b)", "does not end in the computation"),
        (f"%g = {V} get-tuple-element(%s), index=1\nROOT %y = {V} async-done(%s)", "has not ended"),
    ],
)
def test_a_pair_that_is_not_plain_is_unknown(verdict, rest, reason):
    answer = verdict(f"%s = {PAIRS['async'][0]}\n{rest}", {"r": 128, "y": 256}, WRAPPED)
    assert answer.startswith("unknown") and reason in answer


@pytest.mark.parametrize(
    ("collective", "in_place"),
    [
        ('all-reduce(%a), backend_config={"collective_backend_config":{}}', "safe"),
        ("all-reduce(%a)", "unknown"),
        ("all-to-all(%a)", "unsafe"),
        ("collective-permute(%a)", "unsafe"),
        ('custom-call(%b, %a), custom_call_target="__cublas$triangularSolve"', "safe"),
        ('custom-call(%a, %b), custom_call_target="__cublas$triangularSolve"', "unknown"),
    ],
)
def test_only_some_calls_may_work_in_place(verdict, collective, in_place):
    verdicts = [verdict(f"ROOT %y = {V} {collective}", {"y": offset}).split(":")[0] for offset in (128, 0, 16)]
    assert verdicts == ["safe", in_place, "unsafe"]


def with_second_result(verdict, body, shape=V, kind="kLoop", first="negate(%p)"):
    """The first result lies exactly on %a, and the second is %u."""
    both = f"({V}, {shape})"
    fused = (
        f"%fused {{\n{PARAMETER}\n%z = f32[] constant(0)\n%n = {V} {first}\n{body}\nROOT %t = {both} tuple(%n, %u)\n}}"
    )
    return verdict(f"ROOT %y = {both} fusion(%a), kind={kind}, calls=%fused", {"y{0}": 0, "y{1}": 128}, fused).split(
        ":"
    )[0]


def test_a_result_may_replace_an_operand_that_every_result_reads_in_step(verdict):
    reverse = "reverse(%p), dimensions={0}"
    assert with_second_result(verdict, f"%u = {V} sine(%p)") == "safe"
    assert with_second_result(verdict, f"%u = {V} {reverse}") == "unsafe"
    assert with_second_result(verdict, f"%u = {V} sine(%p)", first=reverse) == "unsafe"
    assert with_second_result(verdict, f"%u = {V} reverse(%n), dimensions={{0}}") == "unsafe"
    assert with_second_result(verdict, "%u = f32[4] slice(%p), slice={[4:8]}", "f32[4]") == "unknown"
    # The results of such a kernel need not share their threads.
    assert with_second_result(verdict, f"%u = {V} sine(%p)", kind="kInput") == "unknown"


def test_a_reduction_may_read_the_operand_that_another_result_replaces(verdict):
    def reducing(body):
        return with_second_result(verdict, body, "f32[]", "kInput")

    assert reducing("%u = f32[] reduce(%p, %z), dimensions={0}") == "safe"
    assert reducing("%r = f32[] reduce(%n, %z), dimensions={0}\n%u = f32[] sqrt(%r)") == "safe"
    assert reducing(f"%v = {V} reverse(%p), dimensions={{0}}\n%u = f32[] reduce(%v, %z), dimensions={{0}}") == "unknown"
    after = "%e = f32[1] slice(%p), slice={[3:4]}\n%f = f32[] bitcast(%e)\n%u = f32[] add(%r, %f)"
    assert reducing(f"%r = f32[] reduce(%p, %z), dimensions={{0}}\n{after}") == "unknown"


def test_each_update_of_a_fusion_must_lie_on_its_own_target(verdict):
    def updating(window, second_at):
        fused = (
            f"%fused {{\n{PARAMETER}\n%q = {V} parameter(1)\n%one = s32[] constant(1)\n"
            "%i = f32[4] iota(), iota_dimension=0\n"
            f"%w = f32[4] {window}\n%u = {V} dynamic-update-slice(%p, %i, %one)\n"
            f"%v = {V} dynamic-update-slice(%q, %w, %one)\nROOT %t = ({V}, {V}) tuple(%u, %v)\n}}"
        )
        entry = f"ROOT %y = ({V}, {V}) fusion(%a, %b), kind=kLoop, calls=%fused"
        return verdict(entry, {"y{0}": 0, "y{1}": second_at}, fused).split(":")[0]

    assert updating("negate(%i)", 64) == "safe"
    assert updating("negate(%i)", 128) == "unsafe"
    assert updating("slice(%q), slice={[1:5]}", 64) == "safe"
    assert updating("slice(%q), slice={[0:4]}", 64) == "unsafe"
    assert updating("slice(%p), slice={[0:4]}", 64) != "safe"


def test_packed_elements_take_only_their_bits(verdict):
    packed = "s4[64]{0:E(4)}"

    def placing(operation, offset, shape=packed, size=32):
        return verdict(f"ROOT %y = {shape} {operation}", {"y": (offset, size)}, shape=packed).split(":")[0]

    assert [placing("add(%a, %b)", offset) for offset in (32, 0, 31)] == ["safe", "safe", "unsafe"]
    assert placing("reverse(%a), dimensions={0}", 0) == "unknown"
    assert placing("convert(%a)", 128, "s4[64]{0}") == "unsafe"
    assert placing("convert(%a)", 128, "s4[64]{0}", 64) == "safe"


@pytest.mark.parametrize("copy", ["copy(%a)", "fusion(%a), kind=kLoop, calls=%copies"])
def test_a_copy_onto_its_own_source_leaves_that_to_be_read(verdict, copy):
    def with_copy(layout, change="abs(%b)", change_at=128):
        square = "f32[2,4]{1,0}"
        copies = f"%copies {{\n%p = {square} parameter(0)\nROOT %r = f32[2,4]{layout} copy(%p)\n}}"
        entry = f"%c = f32[2,4]{layout} {copy}\n%d = {square} {change}\nROOT %y = {square} add(%a, %d)"
        return verdict(entry, {"c": 0, "d": change_at, "y": 256}, copies, square)

    assert with_copy("{1,0}").startswith("safe")
    assert with_copy("{0,1}").startswith("unsafe")
    assert "reads a (line 8), but d" in with_copy("{1,0}", "negate(%c)", 0)
