// The external compiler here is the reference, run on a program in which bugs have been planted.

#include "fuzz/campaign/triage.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/ir/custom_op.h"
#include "compiler/ir/numbers.h"
#include "compiler/passes/inline_calls.h"
#include "fuzz/generate/generator.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

/// Miscompiles a statement, given the type of its first tensor.
using Bug = std::function<void(Node&, const TensorType&)>;

void drop(Node& node) {
  const std::vector<ValueId> results = node.results;
  node = make_node(Op::Detach, {node.args[0]});
  node.results = results;
}

Bug drops(const std::set<std::string>& names) {
  return [=](Node& node, const TensorType& /*type*/) {
    if (names.contains(node.name())) drop(node);
  };
}

Bug swaps(
    const std::string& name, Op other, bool (*applies)(const TensorType&) = [](const TensorType&) { return true; }) {
  return [=](Node& node, const TensorType& type) {
    if (node.name() == name && applies(type)) node.op = other;
  };
}

void ignores_alpha(Node& node, const TensorType& /*type*/) {
  if (node.op == Op::Add) node.args[2] = {int64_t{1}};
}

void drops_strided_writes(Node& node, const TensorType& type) {
  if (node.in_place && !is_contiguous(type.shape, type.strides)) drop(node);
}

fuzz::Judgement judge_with(const std::vector<Bug>& bugs, const std::string& text) {
  try {
    const Program program = fuzz::read_program(text);
    const std::vector<reference::Call> expected = reference::expected_results(program);
    for (size_t call = 0; call < expected.size(); ++call) {
      if (expected[call].undecided_because || expected[call].broken_declaration) return {Verdict::Unknown};
      Function graph = specialised(program.graph, expected[call].signature().passed());
      inline_calls(graph);
      const TypeTable types = infer_types(graph, expected[call].signature().types());
      for_each_node(graph.body, [&](Node& node) {
        if (node.operands().empty()) return;
        for (const Bug& bug : bugs) bug(node, types[node.operands()[0]]);
      });
      infer_types(graph, expected[call].signature().types());
      const CallData actual = reference::run(graph, reference::make_arguments(program, call)).to_data();
      if (const auto mismatch = reference::compare(program.graph, expected[call], actual).mismatch)
        return {Verdict::Fail, {{fuzz::Oracle::Comparison, *mismatch, "wrong value"}}};
    }
    return {};
  } catch (const Error&) {
    return {Verdict::Error};
  }
}

/// The first failures from that seed on, as a campaign would file them.
std::vector<fuzz::Finding> findings_with(const std::vector<Bug>& bugs, uint64_t seed, size_t count,
                                         const fuzz::KnownList& known = {}) {
  const fuzz::Judge judge = [&](const std::string& text, const fuzz::Setup&) { return judge_with(bugs, text); };
  const fuzz::Setup setup = fuzz::with_flags({}, "--target ./planted");
  fuzz::Precedents precedents;
  std::vector<fuzz::Finding> findings;
  for (; findings.size() < count; ++seed) {
    fuzz::Choices choices(seed);
    const std::string text = fuzz::generate(choices, {.focus = fuzz::Focus::Aliasing}).text;
    const fuzz::Judgement judgement = judge(text, setup);
    if (judgement.verdict != Verdict::Fail) continue;
    const auto [failure, note] = fuzz::Triage{judge, fuzz::Seconds(600), precedents.all(), known}.diagnose(
        fuzz::unreduced(text, setup, judgement.alarms));
    findings.push_back({0, seed, failure, text, note, fmt::format("seed-{}", seed)});
    precedents.learn(findings.back());
  }
  return findings;
}

struct Pair {
  std::string name;
  Bug listed;
  Bug other;
};

std::ostream& operator<<(std::ostream& stream, const Pair& pair) { return stream << pair.name; }

class TwoBugs : public testing::TestWithParam<Pair> {};

TEST_P(TwoBugs, AListSilencesMostOfItsBugAndNoneOfTheOther) {
  constexpr size_t kFindings = 30;
  const auto& [name, listed, other] = GetParam();
  const std::string list = fuzz::known_list_of(findings_with({listed}, 0, kFindings));
  const fuzz::KnownList known(list);
  const auto is_known = [&](const fuzz::Finding& finding) { return known.match(finding, {}).is_known; };
  const auto silenced = std::ranges::count_if(findings_with({listed}, 1'000'000, kFindings, known), is_known);
  RecordProperty("silenced", static_cast<int>(silenced));
  EXPECT_GE(silenced, kFindings * 2 / 3) << list;

  int of_other = 0;
  for (const fuzz::Finding& finding : findings_with({listed, other}, 2'000'000, 2 * kFindings, known)) {
    if (judge_with({listed}, finding.original).verdict != Verdict::Pass) continue;
    ++of_other;
    EXPECT_FALSE(is_known(finding)) << finding.failure.cause << "\n" << finding.original << finding.failure.text;
  }
  EXPECT_GT(of_other, 0);
}

bool is_of_floats(const TensorType& type) { return is_float(type.dtype); }
bool is_of_integers(const TensorType& type) { return is_integer(type.dtype); }

INSTANTIATE_TEST_SUITE_P(
    Triage, TwoBugs,
    testing::Values(Pair{"TwoWrites", drops({"zero_", "fill_"}), swaps("add_", Op::Sub)},
                    Pair{"ManyWrites", drops({"zero_", "fill_", "add_", "neg_"}), drops({"copy_"})},
                    Pair{"PlainestOperator", swaps("neg", Op::Abs), swaps("mul", Op::Maximum)},
                    Pair{"TwoDtypes", swaps("add_", Op::Sub, is_of_floats), swaps("add_", Op::Sub, is_of_integers)},
                    Pair{"AnArgument", swaps("add", Op::Sub, is_of_integers), ignores_alpha},
                    Pair{"AClassAndAMember", drops_strided_writes, drops({"mul_"})},
                    Pair{"AMemberAndAClass", drops({"zero_"}), drops_strided_writes},
                    Pair{"TwoMoves", drops({"flip"}), drops({"roll"})}),
    testing::PrintToStringParamName());

fuzz::Diagnosis diagnosis_of(const std::vector<Bug>& bugs, const std::string& text,
                             const std::vector<fuzz::Precedent>& precedents = {}) {
  const fuzz::Judge judge = [&](const std::string& program, const fuzz::Setup&) { return judge_with(bugs, program); };
  const fuzz::Setup setup = fuzz::with_flags({}, "--target ./planted");
  return fuzz::Triage{judge, fuzz::Seconds(600), precedents, {}}.diagnose(
      fuzz::unreduced(text, setup, judge(text, setup).alarms));
}

TEST(Triage, ACauseNamesAClassOnlyIfItsOtherMembersFailToo) {
  const std::string text = "graph(%x: i32[2, 2]) { %t = transpose(%x, 0, 1) sub_(%t, 1) return }";
  EXPECT_EQ(diagnosis_of({drops({"sub_"})}, text).failure.cause,
            "comparison: wrong value, with sub_ sub_.other=number");
  EXPECT_EQ(diagnosis_of({drops_strided_writes}, text).failure.cause,
            "comparison: wrong value, with any-write transpose");
}

TEST(Triage, ALookalikeNeedsBothPiecesOfEvidence) {
  const std::vector<fuzz::Precedent> precedents = {{"comparison: wrong value, with zero_", 7}};
  const std::string text = "graph(%x: f32[3], %y: f32[3]) { %e = exp(%y) zero_(%x) add_(%y, %e) return }";
  EXPECT_TRUE(diagnosis_of({drops({"zero_"})}, text, precedents).note.starts_with("it was not reduced"));
  for (const std::set<std::string>& names : {std::set<std::string>{"add_"}, {"add_", "zero_"}})
    EXPECT_EQ(diagnosis_of({drops(names)}, text, precedents).failure.cause, "comparison: wrong value, with add_");
}

TEST(KnownList, AStoredLineStandsForAClassAndNotForEachOfItsMembers) {
  const fuzz::KnownList known("comparison: wrong value, in Inductor, with copy unfold write\n");
  EXPECT_TRUE(known.has_cause("comparison: wrong value, in Inductor, with any-copy any-write unfold"));
  EXPECT_FALSE(known.has_cause("comparison: wrong value, in Inductor, with add_ any-copy unfold"));
}

}  // namespace
}  // namespace fuseproof::test
