#include <gtest/gtest.h>

#include "compiler/types/verifier.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using fuzz::Capabilities;
using Names = std::vector<std::string>;

std::string lack_of(const Capabilities& target, const std::string& text) {
  const Program program = program_of(text);
  std::vector<Signature> calls;
  for (size_t call = 0; call < reference::call_count(program); ++call)
    calls.push_back(reference::signature_of(program, call));
  return target.lack_for(program.graph, calls).value_or("");
}

TEST(Capabilities, EachFeatureIsNeededByJustItsOwnProgram) {
  const std::string two_inputs = "graph(%x, %y) { %z = add(%x, %y) return %z }";
  const std::string ones = "inputs { %a = ones([2]) %b = ones([2]) return %a, %b } ";
  const std::map<std::string, std::string> programs = {
      {"mutation", "graph(%x: f32[2]) { neg_(%x) return }"},
      {"broadcasting", "graph(%x: f32[2], %y: f32[1]) { %z = add(%x, %y) return %z }"},
      {"promotion", "graph(%x: f32[2], %y: i64[2]) { %z = add(%x, %y) return %z }"},
      {"number-operands", "graph(%x: f32[2]) { %z = add(%x, 1) return %z }"},
      {"optional-arguments", "graph(%x: f32[2]) { %z = add(%x, %x, alpha=2) return %z }"},
      {"dtype-views", "inputs { %a = ones([2]) %b = view(%a, i32) return %b } graph(%x) { %z = neg(%x) return %z }"},
      {"empty-tensors", "graph(%x: f32[0]) { %z = neg(%x) return %z }"},
      {"scalar-tensors", "graph(%x: f32[2]) { %z = sum(%x) return %z }"},
      {"strided-inputs", "inputs { %a = ones([3]) %b = slice(%a, 0, 1) %c = ones([2]) return %b, %c } " + two_inputs},
      {"shared-inputs", "inputs { %a = ones([2]) return %a, %a } " + two_inputs},
      {"several-calls", ones + ones + two_inputs},
      {"number-arguments", "graph(%x: f32[2]) { %z = reshape(%x, [size(%x, 0)]) return %z }"},
      {"out-arguments", "graph(%x: f32[2], %y: f32[2]) { neg(%x, out=%y) return }"},
  };
  ASSERT_EQ(programs.size(), fuzz::kCapabilities.size());
  for (const auto& [missing, unused] : programs) {
    Names others = names_in(fuzz::kCapabilities);
    std::erase(others, missing);
    Capabilities target;
    target.list_features(others);
    for (const auto& [needed, text] : programs) {
      const bool lacks = needed == missing || (needed == "out-arguments" && missing == "mutation");
      EXPECT_EQ(lack_of(target, text), lacks ? "the feature " + missing : "") << text;
    }
  }
}

TEST(Capabilities, ATargetThatListsNothingIsNotGivenLaterOperators) {
  const std::string text = "graph(%x: f32[2]) { %m, %e = frexp(%x) return %m, %e }";
  Capabilities target;
  EXPECT_EQ(lack_of(target, text), "the operator frexp");
  target.list_operators(Names{"frexp"});
  EXPECT_EQ(lack_of(target, text), "");
  target.list_dtypes(Names{"f32"});
  EXPECT_EQ(lack_of(target, text), "the dtype i32");
}

Capabilities random_subset(fuzz::Choices& choices) {
  const auto some_of = [&](Names names, int64_t share) {
    std::erase_if(names, [&](const std::string& /*name*/) { return !choices.percent(share); });
    return names;
  };
  Names operators;
  for (const OpInfo& info : all_ops()) {
    if (is_internal(info.op)) continue;
    if (has_functional_form(info)) operators.emplace_back(info.name);
    if (info.has_in_place_form) operators.push_back(fmt::format("{}_", info.name));
  }
  Names dtypes = some_of({"bool", "u8", "i8", "i32", "i64", "f16", "bf16", "f64"}, 50);
  dtypes.emplace_back("f32");
  operators = some_of(operators, choices.between(10, 90));
  operators.emplace_back("neg");
  Capabilities target;
  target.list_operators(operators);
  target.list_dtypes(dtypes);
  target.list_features(some_of(names_in(fuzz::kCapabilities), 60));
  return target;
}

TEST(Capabilities, TheGeneratorKeepsToAnySubsetAndStillReachesMuchOfIt) {
  std::set<Op> seen;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    fuzz::Choices choices(seed);
    const fuzz::GeneratorSettings settings{.target = random_subset(choices)};
    for (int i = 0; i < 10; ++i) {
      const fuzz::Case drawn = fuzz::generate(choices, settings);
      const TypeTable types = types_in_call(drawn.program.graph, drawn.expected[0].signature().passed());
      for (const TensorType& type : types) ASSERT_TRUE(settings.target.takes(type.dtype)) << drawn.text;
      for_each_node(drawn.program.graph.body, [&](const Node& node) {
        seen.insert(node.op);
        EXPECT_TRUE(settings.target.takes(node.op, node.in_place)) << drawn.text;
      });
    }
  }
  for (Op op : {Op::If, Op::For, Op::Call, Op::Copy, Op::Frexp, Op::Matmul, Op::Cat})
    EXPECT_TRUE(seen.contains(op)) << info_of(op).name;
}

TEST(Capabilities, ALoopIsWellTypedThoughTheTargetHasNoWayToCopyATensor) {
  fuzz::GeneratorSettings settings;
  settings.target.list_operators(Names{"for", "add", "transpose"});
  settings.target.list_dtypes(Names{"f32", "i64"});
  settings.target.list_features(Names{"scalar-tensors"});
  fuzz::Choices choices(134480211441050);
  EXPECT_EQ(error_of(ErrorKind::BadInput, [&] { fuzz::generate(choices, settings); }), "");
}

TEST(Capabilities, ANumberThatIsPassedForAnOptionalArgumentNeedsThatFeature) {
  Capabilities target;
  target.list_features(Names{"number-operands"});
  EXPECT_EQ(lack_of(target,
                    "op my::f(Tensor %t, float %k) -> (Tensor) alias=pure { %r = leaky_relu(%t, %k) return %r }"
                    "graph(%x: f32[2]) { %y = my::f(%x, 0.01) return %y }"),
            "the feature optional-arguments");
}

TEST(Capabilities, ATargetThatTakesNoProgramIsBadInput) {
  fuzz::GeneratorSettings settings;
  settings.target.list_operators(Names{"bitwise_not"});
  settings.target.list_dtypes(Names{"f32"});
  fuzz::Choices choices(1);
  EXPECT_TRUE(contains(error_of(ErrorKind::BadInput, [&] { fuzz::generate(choices, settings); }), "makes no program"));
}

}  // namespace
}  // namespace fuseproof::test
