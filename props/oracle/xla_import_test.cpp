// Small modules in which a write lands on an operand, and the verdict depends on what the instruction really needs.

#include "oracle/import/xla_plan.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

struct Placed {
  std::string name;
  int64_t allocation;
  int64_t offset;
  int64_t bytes;
};

/// The entry takes `%x`, an f32[8] that is donated to nothing, and the indices `%i` and `%j`. Allocation 3 holds
/// results and scratch values alike, and 4 constants.
std::string verdict_on_dump(const std::string& computations, const std::string& entry, std::vector<Placed> values) {
  const std::string module = fmt::format(R"(HloModule m, is_scheduled=true
%max {{
  %l = f32[] parameter(0)
  %r = f32[] parameter(1)
  ROOT %m = f32[] maximum(%l, %r)
}}
{}
ENTRY %main {{
  %x = f32[8] parameter(0)
  %i = s32[] parameter(1)
  %j = s32[] parameter(2)
  %a = f32[8] negate(%x)
  {}
}})",
                                         computations, entry);
  values.insert(values.end(), {{"x", 0, 0, 32}, {"i", 1, 0, 4}, {"j", 2, 0, 4}, {"a", 3, 0, 32}});
  std::string assignment = "BufferAssignment:\n";
  int64_t number = 0;
  for (const char* flag : {"parameter 0", "parameter 1", "parameter 2", "maybe-live-out", "constant"}) {
    assignment += fmt::format("allocation {}: size 256, {}:\n", number, flag);
    for (const auto& [name, allocation, offset, bytes] : values) {
      if (allocation == number)
        assignment += fmt::format(" value: <0 {} @0> (size={},offset={}): f32[]\n", name, bytes, offset);
    }
    ++number;
  }
  try {
    checker::Solver solver;
    const checker::Report report =
        check_imported(xla::plan_of(xla::parse_hlo(module), xla::parse_buffer_assignment(assignment)), solver);
    if (report.witness) return "unsafe: " + report.witness->explanation;
    return report.verdict == Verdict::Pass ? "is safe" : "unknown: " + report.unknown_because;
  } catch (const Error& error) {
    return (error.kind() == ErrorKind::Unsupported ? "unknown: " : "error: ") + std::string(error.what());
  }
}

/// A fusion of `%p`, `%k` and `%n` whose result lies exactly on its first operand.
std::string in_place(const std::string& body, const std::string& kind = "kLoop") {
  return verdict_on_dump(fmt::format(R"(%fused {{
  %p = f32[8] parameter(0)
  %k = s32[] parameter(1)
  %n = s32[] parameter(2)
  %zero = f32[] constant(0)
  {}
}})",
                                     body),
                         "ROOT %y = f32[8] fusion(%a, %i, %j), calls=%fused, kind=" + kind, {{"y", 3, 0, 32}});
}

TEST(XlaImport, OneElementIsNeededOnlyWhereItIsPlaced) {
  const auto padded = [](const std::string& padding) {
    return in_place("%s = f32[1] slice(%p), slice={[1:2]}\n ROOT %t = f32[8] pad(%s, %zero), padding=" + padding);
  };
  EXPECT_EQ(padded("1_6"), "is safe");
  EXPECT_TRUE(contains(padded("2_5"), "unsafe: y (line 20) writes its result to allocation 3+4"));
}

TEST(XlaImport, AnIndexMapThatIsOnlyBoundedIsNoWitness) {
  for (const char* body : {
           "ROOT %t = f32[8] reduce-window(%p, %zero), window={size=1}, to_apply=%max",
           // Only the last element needs the padding value, which is that element.
           "%s = f32[1] slice(%p), slice={[7:8]}\n %v = f32[] bitcast(%s)\n %h = f32[7] slice(%p), slice={[0:7]}\n"
           "ROOT %t = f32[8] pad(%h, %v), padding=0_1",
           // The two starts are equal, though they are not spelt alike.
           "%c = s32[] copy(%k)\n %s = f32[4] dynamic-slice(%p, %c), dynamic_slice_sizes={4}\n"
           "ROOT %t = f32[8] dynamic-update-slice(%p, %s, %k)",
       })
    EXPECT_TRUE(contains(in_place(body), "unknown: y (line")) << body;
}

TEST(XlaImport, WindowsAtUnrelatedIndicesRace) {
  const auto moved = [](int size) {
    return in_place(
        fmt::format("%s = f32[{0}] dynamic-slice(%p, %n), dynamic_slice_sizes={{{0}}}\n"
                    "ROOT %t = f32[8] dynamic-update-slice(%p, %s, %k)",
                    size));
  };
  EXPECT_TRUE(contains(moved(4), "unsafe: y"));
  EXPECT_EQ(moved(1), "is safe");
}

TEST(XlaImport, AWindowThatMayLieAnywhereNeedsAllOfItsTarget) {
  EXPECT_TRUE(contains(verdict_on_dump("",
                                       "%u = f32[2] slice(%x), slice={[0:2]}\n %z = s32[] negate(%j)\n"
                                       "ROOT %y = f32[8] dynamic-update-slice(%a, %u, %i)",
                                       {{"u", 3, 64, 8}, {"z", 3, 0, 4}, {"y", 3, 0, 32}}),
                       "updates a (line 12), but z"));
}

TEST(XlaImport, AWriteOverAPartThatASliceLeavesOutIsNoWitness) {
  const auto with_scalar_at = [](int64_t offset) {
    return verdict_on_dump("", "%z = s32[] negate(%i)\n ROOT %y = f32[4] slice(%a), slice={[4:8]}",
                           {{"z", 3, offset, 4}, {"y", 3, 64, 16}});
  };
  EXPECT_EQ(with_scalar_at(32), "is safe");
  EXPECT_TRUE(contains(with_scalar_at(12), "unknown: z (line 13) is written over a"));
  EXPECT_TRUE(contains(with_scalar_at(16), "unsafe: y (line 14) reads a (line 12), but z"));
}

TEST(XlaImport, ALibraryCallInPlaceIsUnknownUnlessItIsKnownToWorkSo) {
  const auto call = [](const std::string& target, int64_t offset) {
    return verdict_on_dump("",
                           fmt::format("ROOT %y = (f32[8], s32[]) custom-call(%a), custom_call_target=\"{}\"", target),
                           {{"y{0}", 3, offset, 32}, {"y{1}", 3, 128, 4}});
  };
  EXPECT_EQ(call("__cusolver$cholesky", 0), "is safe");
  EXPECT_EQ(call("__cusolver$cholesky", 64), "is safe");
  EXPECT_TRUE(contains(call("__cusolver$cholesky", 16), "unsafe"));
  EXPECT_TRUE(contains(call("mine", 0), "unknown: y{0}"));
  EXPECT_TRUE(contains(in_place("ROOT %t = f32[8] negate(%p)", "kCustom"), "unknown: y"));
  EXPECT_TRUE(contains(in_place("ROOT %t = f32[8] reverse(%p), dimensions={0}", "kCustom"), "unsafe: y"));
}

TEST(XlaImport, AFusionIsNotTrustedToKeepToItsTarget) {
  const std::string declared = "kLoop, output_to_operand_aliasing={{}: (0, {})}";
  EXPECT_EQ(in_place("ROOT %t = f32[8] negate(%p)", declared), "is safe");
  EXPECT_TRUE(contains(in_place("ROOT %t = f32[8] reverse(%p), dimensions={0}", declared), "unsafe: y"));
  const auto updated_with = [](const std::string& window) {
    return in_place("%w = f32[4] " + window + "\n ROOT %t = f32[8] dynamic-update-slice(%p, %w, %k)", "kCustom");
  };
  EXPECT_EQ(updated_with("broadcast(%zero), dimensions={}"), "is safe");
  EXPECT_TRUE(contains(updated_with("slice(%p), slice={[0:4]}"), "unsafe: y"));
}

TEST(XlaImport, ASortInAFusionMayWorkInPlace) {
  const auto sorted = [](const std::string& second, int64_t offset) {
    return verdict_on_dump(fmt::format("%fused {{\n %p = f32[8] parameter(0)\n %q = f32[8] {}\n"
                                       "ROOT %s = (f32[8], f32[8]) sort(%p, %q), dimensions={{0}}, to_apply=%max\n}}",
                                       second),
                           "ROOT %y = (f32[8], f32[8]) fusion(%a), kind=kCustom, calls=%fused",
                           {{"y{0}", 3, offset, 32}, {"y{1}", 3, 128, 32}});
  };
  EXPECT_EQ(sorted("iota(), iota_dimension=0", 0), "is safe");
  EXPECT_TRUE(contains(sorted("iota(), iota_dimension=0", 16), "unsafe"));
  EXPECT_TRUE(contains(sorted("reverse(%p), dimensions={0}", 0), "unknown"));
}

TEST(XlaImport, APartOfATupleIsTheValueThatWasPutThere) {
  const auto reading = [](const std::string& part) {
    return verdict_on_dump(
        "",
        "%t = (f32[8], f32[8]) tuple(%x, %a)\n %e = () tuple()\n %u = ((), (f32[8], f32[8])) tuple(%e, %t)\n"
        "%z = s32[] negate(%i)\n ROOT %y = f32[8] abs(" +
            part + ")",
        {{"z", 3, 0, 4}, {"y", 3, 64, 32}});
  };
  for (const char* part : {"%t#0", "%u#1#0", "f32[8]{0} %u#1#0"}) EXPECT_EQ(reading(part), "is safe");
  for (const char* part : {"%t#1", "u#1#1", "f32[8]{0} %u#1#1"})
    EXPECT_TRUE(contains(reading(part), "reads a (line 12), but z"));
  for (const char* part : {"%t#2", "%t#0#0", "%t#", "%t#1x", "%a#0"})
    EXPECT_TRUE(contains(reading(part), "has no part"));
}

TEST(XlaImport, ConstantsHaveOnePlaceOnlyIfTheyAreEqual) {
  const auto with_second = [](const std::string& literal) {
    return verdict_on_dump(
        "%one {\n ROOT %c = f32[] constant(1)\n}",
        "%b = f32[] call(), to_apply=%one\n %d = f32[] call(), to_apply=%one\n %e = f32[] constant(" + literal +
            ")\n ROOT %y = f32[] clamp(%b, %d, %e)",
        {{"c", 4, 0, 4}, {"e", 4, 0, 4}, {"y", 3, 64, 4}});
  };
  EXPECT_EQ(with_second("1"), "is safe");
  EXPECT_TRUE(contains(with_second("2"), "are both in memory at entry, but overlap at allocation 4+0"));
}

TEST(XlaImport, WhatIsGivenTwiceIsAnError) {
  for (const auto& [entry, message] : {std::pair("%y = f32[8] parameter(0)", "a second parameter(0)"),
                                       {"ROOT %y = f32[8] abs(%a)\n ROOT %z = f32[8] abs(%a)", "a second ROOT"},
                                       {"%y = f32[8] reverse(%a), dimensions={}, dimensions={0}", "is given twice"}})
    EXPECT_TRUE(contains(verdict_on_dump("", entry, {}), message));
  EXPECT_TRUE(contains(
      error_of(
          ErrorKind::BadInput,
          [] { xla::parse_buffer_assignment("BufferAssignment:\nallocation 1: size 4:\nallocation 1: size 4:\n"); }),
      "allocation 1 is listed twice"));
}

}  // namespace
}  // namespace fuseproof::test
