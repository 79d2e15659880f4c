// Obligation 1, on pairs of graphs that no compiler of ours made.

#include "oracle/checker/rewrites/rewrites.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/ir/custom_op.h"
#include "compiler/ir/printer.h"
#include "compiler/passes/rewriter.h"
#include "compiler/types/verifier.h"
#include "oracle/checker/rewrites/identities.h"
#include "oracle/reference/compare.h"
#include "oracle/reference/relaxations.h"
#include "props/matchers.h"
#include "props/property.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

std::string verdict_on(const std::string& params, const std::string& source, const std::string& compiled) {
  const Program a = program_of("graph(" + params + ") { " + source + " }");
  const Program b = program_of("graph(" + params + ") { " + compiled + " }");
  const checker::Report report = checker::check_rewrites({a.graph, b.graph, reference::signature_of(a, 0)});
  return report.witness ? report.witness->explanation : std::string(name_of_proof(report.verdict));
}

checker::Report report_on(const std::string& params, const std::string& source, const std::string& compiled) {
  const Program a = program_of("graph(" + params + ") { " + source + " }");
  const Program b = program_of("graph(" + params + ") { " + compiled + " }");
  return checker::check_rewrites({a.graph, b.graph, reference::signature_of(a, 0), checker::Origin::External});
}

TEST(Rewrites, ARightRewriteThatTheProverDoesNotKnowIsUnknownAndNotUnsafe) {
  const std::vector<std::pair<std::string, std::string>> pairs = {
      {"%r = add(%x, %y)", "%r = add(%y, %x)"},
      {"%r = mul(%x, 2)", "%r = add(%x, %x)"},
      {"%a = neg(%x) %r = neg(%a)", "%r = clone(%x)"},
      {"%t = transpose(%x, 0, 1) %r = exp(%t)", "%e = exp(%x) %t = transpose(%e, 0, 1) %r = clone(%t)"},
      {"%t = transpose(%x, 0, 1) %r = clone(%t)", "%c = clone(%x) %r = transpose(%c, 0, 1)"},
      {"%r = silu(%x)", "%s = sigmoid(%x) %r = mul(%x, %s)"},
      {"%r = sigmoid(%x)", "%n = neg(%x) %e = exp(%n) %d = add(%e, 1) %r = reciprocal(%d)"},
      {"%s = sum(%x) %c = eq(%s, %s) %r = if %c { %a = clone(%x) yield %a } else { %b = clone(%y) yield %b }",
       "%s = sum(%x) %c = ne(%s, %s) %r = if %c { %a = clone(%y) yield %a } else { %b = clone(%x) yield %b }"},
  };
  for (const auto& [source, compiled] : pairs) {
    EXPECT_EQ(report_on("%x: f32[16, 16], %y: f32[16, 16]", source + " return %r", compiled + " return %r").verdict,
              Verdict::Unknown)
        << compiled;
  }
}

TEST(Rewrites, AWrongRewriteOfArithmeticComesWithItsCounterexample) {
  const checker::Report report =
      report_on("%x: f32[4], %y: f32[4]", "%r = sub(%x, %y) return %r", "%r = sub(%y, %x) return %r");
  EXPECT_EQ(report.verdict, Verdict::Fail);
  EXPECT_TRUE(
      contains(report.witness.value_or(checker::Witness{}).counterexample, "on random data, output 0 (%r) at [0] is"));
}

TEST(Rewrites, AnExternalGraphMustKeepToTheRulesForMemory) {
  const std::string params = "%x: f32[4, 4], %p: bool[]";
  const std::string copied = "%t = transpose(%x, 0, 1) %c = add(%x, %t) copy_(%x, %c)";
  const std::string in_place = "%t = transpose(%x, 0, 1) add_(%x, %t)";
  EXPECT_EQ(report_on(params, copied + " return", copied + " return").verdict, Verdict::Pass);
  EXPECT_EQ(report_on(params, copied + " return", in_place + " return").verdict, Verdict::Fail);
  EXPECT_EQ(report_on(params, "if %p { " + copied + " } return", "if %p { " + in_place + " } return").verdict,
            Verdict::Fail);
  const std::string stray = "%z = zeros([2]) %v = as_strided(%z, [100], [1]) fill_(%v, 1) ";
  EXPECT_EQ(report_on(params, "neg_(%x) return", stray + "neg_(%x) return").verdict, Verdict::Fail);
}

TEST(Rewrites, ADeclaredRelaxationIsNoCounterexample) {
  const Program source = program_of("graph(%x: f32[8]) { %r = add(%x, 0) return %r }");
  const Program compiled = program_of("graph(%x: f32[8]) { %r = clone(%x) return %r }");
  const Signature signature = reference::signature_of(source, 0);
  checker::Translation translation{source.graph, compiled.graph, signature};
  EXPECT_EQ(checker::check_rewrites(translation).verdict, Verdict::Fail);
  translation.profile.relaxations = {reference::Relaxation::UnsignedZeros};
  EXPECT_EQ(checker::check_rewrites(translation).verdict, Verdict::Unknown);
}

TEST(Rewrites, TheTwoResultsOfAnOperatorAreDifferentTerms) {
  const std::string both = "%m, %e = frexp(%x) %b = view(%e, f32) ";
  EXPECT_EQ(report_on("%x: f32[4]", both + "return %m, %e", both + "return %m, %e").verdict, Verdict::Pass);
  EXPECT_EQ(report_on("%x: f32[4]", both + "%r = clone(%m) return %r", both + "%r = clone(%b) return %r").verdict,
            Verdict::Fail);
}

TEST(Rewrites, ABugInTheInlinerIsRefutedByTheProofAlone) {
  const Program program = program_of(
      "op my::bump(Tensor(a!) %t) -> () alias=schema { add_(%t, 1) return }"
      "graph(%x: f32[4]) { my::bump(%x) return }");
  checker::Solver solver;
  Options options;
  EXPECT_EQ(fuzz::prove_program(program, options, solver).verdict, Verdict::Pass);
  options.fault = Fault::LostWrite;
  EXPECT_EQ(fuzz::prove_program(program, options, solver).witness.value_or(checker::Witness{}).pass, "inline");
}

TEST(Rewrites, MovesAreComparedByWhereTheirBytesComeFromAtAnySize) {
  const std::vector<std::pair<std::string, std::string>> pairs = {
      {"%a = flip(%x, [0]) %r = flip(%a, [0])", "%r = clone(%x)"},
      {"%r = roll(%x, [3], [1])", "%a, %b = split(%x, [65533, 3], 1) %r = cat([%b, %a], 1)"},
      {"%r = roll(%x, [65536])", "%r = roll(%x, [1], [0])"},
      {"%t = transpose(%x, 0, 1) %f = reshape(%t, [-1]) %v = view(%f, [65536, 65536]) %u = transpose(%v, 0, 1) %r = "
       "clone(%u)",
       "%r = clone(%x)"},
      {"%b = view(%x, u8) %c = clone(%b) %r = view(%c, f32)", "%r = clone(%x)"},
      {"%n = neg(%x) %e = slice(%n, 1, 0, none, 2) zero_(%e) %o = slice(%n, 1, 1, none, 2) %r = exp(%o)",
       "%n = neg(%x) %o = slice(%n, 1, 1, none, 2) %r = exp(%o)"},
  };
  for (const auto& [source, compiled] : pairs)
    EXPECT_EQ(verdict_on("%x: f32[65536, 65536]", source + " return %r", compiled + " return %r"), "safe") << source;
}

TEST(Rewrites, WritesToColumnsAreSkippedOnlyByReadsOfOtherColumns) {
  const std::string unwritten = "%y = neg(%x) ";
  std::string written = unwritten;
  for (int column : {0, 2, 1}) written += fmt::format("%c{0} = select(%y, 1, {0}) zero_(%c{0}) ", column);
  for (int first = 0; first < 14; ++first) {
    for (int step : {1, 2, 6, 7}) {
      const std::string read = fmt::format("%f = view(%y, [24]) %s = slice(%f, 0, {}, {}, {}) %r = clone(%s) return %r",
                                           first, first + step + 1, step);
      const bool is_untouched = first % 6 > 2 && (first + step) % 6 > 2;
      const std::string verdict = verdict_on("%x: f32[4, 6]", written + read, unwritten + read);
      EXPECT_TRUE(is_untouched ? verdict == "safe" : contains(verdict, "but gets")) << read << ": " << verdict;
    }
  }
}

TEST(Rewrites, EachOfTheFourPartsOfAResultCounts) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"%r = add(%x, 0) return %r", "%r = clone(%x) return %r",
       "result 0 (%r) needs element 0 of the add on line 1, but gets element 0 of the storage of %x"},
      {"%v = slice(%x, 0, 1) zero_(%v) return", "zero_(%x) return",
       "the storage of %x at exit needs element 0 of the storage of %x as it was passed, but gets the f32 constant "
       "0.0"},
      {"%r = mul(%x, 1) return %r", "return %x", "must be f32[4] in fresh storage, but is f32[4] in the storage of %x"},
      {"%a = neg(%x) %b = neg(%x) return %a, %b", "%a = neg(%x) return %a, %a",
       "but is f32[4] in the storage of result 0"},
      {"print(%x) neg_(%x) return", "neg_(%x) print(%x) return",
       "what is printed depends on the print on line 1, which needs"},
  };
  for (const auto& [source, compiled, why] : cases)
    EXPECT_TRUE(contains(verdict_on("%x: f32[4]", source, compiled), why));
}

TEST(Rewrites, AWitnessNamesTheBranchAndTheIteration) {
  const std::string params = "%x: f32[4], %p: bool[]";
  EXPECT_TRUE(contains(verdict_on(params, "if %p { neg_(%x) } else { abs_(%x) } return", "if %p { neg_(%x) } return"),
                       "when the if on line 1 is not taken"));
  // Going in place is right on the first iteration only.
  const auto loop = [](int trip_count, const std::string& statement) {
    return fmt::format("%t = neg(%x) for %i in {} {{ %s = {}(%t) add_(%x, %s) }} return", trip_count, statement);
  };
  EXPECT_EQ(verdict_on(params, loop(1, "exp"), loop(1, "exp_")), "safe");
  EXPECT_TRUE(
      contains(verdict_on(params, loop(2, "exp"), loop(2, "exp_")), "after an iteration of the loop on line 1"));
}

TEST(Rewrites, TheParityOfALongLoopThatSwapsReferencesIsKnown) {
  const auto swaps = [](int64_t trip_count) {
    return fmt::format("%a, %b = for %i in {} with (%p = %x, %q = %y) {{ yield %q, %p }} return %a", trip_count);
  };
  EXPECT_EQ(verdict_on("%x: f32[4], %y: f32[4]", swaps(1'000'000'000), "return %x"), "safe");
  EXPECT_TRUE(contains(verdict_on("%x: f32[4], %y: f32[4]", swaps(1'000'000'001), "return %x"),
                       "must be f32[4] in the storage of %y"));
}

TEST(Rewrites, TooManyLiveChoicesAreUnknownAndNotSafe) {
  std::string choices;
  std::string uses;
  for (int i = 0; i < 12; ++i) {
    choices += fmt::format("%r{} = if %p {{ yield %x }} else {{ yield %y }}\n", i);
    uses += fmt::format("neg_(%r{})\n", i);
  }
  EXPECT_EQ(verdict_on("%x: f32[4], %y: f32[4], %p: bool[]", choices + uses, choices + uses), "unknown");
}

TEST(Rewrites, ResultsThatAreChosenAtRunTimeAreProvedOneByOne) {
  constexpr const char* kParams = "%x: f32[4], %p: bool[]";
  const auto program = [](const std::string& first_else, const std::string& end) {
    std::string body;
    std::string results = "%x";
    for (int i = 0; i < 40; ++i) {
      body +=
          fmt::format("%a{0} = add(%x, {0}) %b{0} = neg(%a{0}) %r{0} = if %p {{ yield %a{0} }} else {{ yield {1} }}\n",
                      i, i == 0 ? first_else : fmt::format("%b{}", i));
      results += fmt::format(", %r{}", i);
    }
    return body + end + " return " + results;
  };
  const std::string source = program("%b0", "");
  EXPECT_EQ(verdict_on(kParams, source, source), "safe");
  EXPECT_TRUE(contains(verdict_on(kParams, source, program("%a0", "")), "result 1 (%r0)"));
  // A result stays pinned for as long as either graph can reach its storage.
  EXPECT_TRUE(contains(verdict_on(kParams, source, program("%b0", "zero_(%b0)")), "result 1 (%r0)"));
  EXPECT_TRUE(contains(verdict_on(kParams, source + ", %b0", source + ", %a0"), "the storage of result 1"));
}

/// How the reference's results for `other` leave the bounds of its results for the program, or "".
std::string difference(const Program& program, const reference::Call& expected, const Function& other) {
  const reference::Call result = reference::run(other, reference::make_arguments(program, 0));
  return reference::compare(program.graph, expected, result.to_data()).mismatch.value_or("");
}

/// Replaces each statement of the outermost block to which an identity applies by its right-hand side.
Function with_identities_applied(const fuzz::Case& drawn, std::set<const checker::Identity*>& applied) {
  Function graph = primitive_form(drawn.program.graph, drawn.expected[0].signature().passed());
  const TypeTable types = verify_function(graph, drawn.expected[0].signature().types());
  reference::Tensors tensors;
  for (const TensorType& type : types) tensors.add({0, 0, type});
  for (Node& node : graph.body.nodes) {
    if (node.in_place || node.callee || node.results.size() != 1 || element_count(types[node.results[0]].shape) == 0)
      continue;
    std::optional<checker::Instantiation> instance = checker::apply_identity(node, tensors);
    if (!instance) continue;
    applied.insert(instance->identity);
    const auto op = std::make_shared<CustomOp>();
    op->body = std::move(instance->equal);
    ArgumentList operands;
    for (ValueId operand : node.operands()) operands.push_back({operand});
    node = {Op::Call, false, operands, node.results, {}, node.loc, op, {}};
  }
  return graph;
}

TEST(Identities, EachAgreesWithTheReference) {
  std::set<const checker::Identity*> applied;
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    const fuzz::Case drawn = case_of(seed);
    ASSERT_EQ(difference(drawn.program, drawn.expected[0], with_identities_applied(drawn, applied)), "") << drawn.text;
  }
  // The generator draws this one too seldom.
  fuzz::Case rare;
  rare.program = program_of("graph(%x: f32[3], %i: i64[0]) { %y = scatter(%x, 0, %i, 1) return %y }");
  rare.expected = reference::expected_results(rare.program);
  EXPECT_EQ(difference(rare.program, rare.expected[0], with_identities_applied(rare, applied)), "");
  for (const checker::Identity& identity : checker::identities())
    EXPECT_TRUE(applied.contains(&identity)) << identity.name;
}

/// One of the mistakes that a pass could make. It may leave the graph invalid, or mean the same.
void damage(Function& graph, fuzz::Choices& choices) {
  std::vector<Block*> blocks = {&graph.body};
  for_each_node(graph.body, [&](Node& node) {
    for (Block& inner : node.blocks) blocks.push_back(&inner);
  });
  Block& block = *choices.one_of(blocks);
  if (block.nodes.empty()) return;
  const auto place = block.nodes.begin() + static_cast<ptrdiff_t>(choices.index_below(block.nodes.size()));
  const auto nearby = [&](ValueId value) {
    return static_cast<ValueId>(
        std::clamp<int64_t>(static_cast<int64_t>(value) + choices.between(-3, 2), 0, std::ssize(graph.values) - 1));
  };
  switch (choices.between(0, 6)) {
    case 0: block.nodes.erase(place); break;
    case 1:
    case 2:
      std::rotate(place, std::next(place), std::ranges::next(place, choices.between(2, 4), block.nodes.end()));
      break;
    case 3:
      for_each_operand(*place, [&](ValueId& operand) { operand = choices.percent(50) ? nearby(operand) : operand; });
      break;
    case 4:
      if (place->op == Op::Clone) place->op = Op::Detach;
      if (place->info().has_in_place_form && place->info().family != Family::Write) place->in_place = !place->in_place;
      break;
    case 5:
      for (ValueId& result : block.results) result = choices.percent(50) ? nearby(result) : result;
      break;
    default:
      for_each_leaf(place->args, [&](Argument& argument) {
        if (argument.is<int64_t>() && place->op != Op::For && choices.percent(40))
          argument = {argument.integer() + choices.one_of({-1, 1})};
      });
  }
}

TEST(RewritesProperty, ADamagedGraphThatIsCalledSafeGivesTheSameResults) {
  std::map<Verdict, int> verdicts;
  int missed = 0;
  const bool is_sampled = for_all_programs([&](const Subject& subject) {
    fuzz::Choices choices = subject.choices();
    const Signature signature = subject.signature();
    const Function source = primitive_form(subject.program.graph, signature.passed());
    for (int attempt = 0; attempt < 20; ++attempt) {
      Function other = source;
      damage(other, choices);
      const auto is_valid = [&] {
        verify_function(other, signature.types());
        reference::check_layouts(other, signature);
        reference::run(other, reference::make_arguments(subject.program, 0));
      };
      if (print_graph(other) == print_graph(source) || !error_of(ErrorKind::BadInput, is_valid).empty()) continue;
      const checker::Translation translation{subject.program.graph, other, signature, checker::Origin::Builtin,
                                             [&] { return reference::make_arguments(subject.program, 0); }};
      const checker::Report report = checker::check_rewrites(translation);
      const Verdict verdict = report.verdict;
      ++verdicts[verdict];
      const std::string why = difference(subject.program, subject.expected[0], other);
      if (verdict == Verdict::Fail && why.empty() && !checker::find_counterexample(translation))
        falsified("no data show that {}:\n{}", report.witness.value_or(checker::Witness{}).explanation,
                  print_graph(other));
      if (verdict == Verdict::Unknown && !why.empty()) ++missed;
      if (verdict == Verdict::Pass && !why.empty())
        falsified("this is called the same, but {}:\n{}", why, print_graph(other));
    }
  });
  if (!is_sampled) return;
  fmt::print("{} safe, {} unsafe, {} unknown\n", verdicts[Verdict::Pass], verdicts[Verdict::Fail],
             verdicts[Verdict::Unknown]);
  EXPECT_GT(verdicts[Verdict::Pass], verdicts[Verdict::Fail] / 4);
  EXPECT_GT(verdicts[Verdict::Fail], verdicts[Verdict::Pass] / 4);
  // Much damage changes no result, as when the operands of a sum change places. That is unknown, but little else is.
  EXPECT_LT(missed, verdicts[Verdict::Fail] / 100);
}

}  // namespace
}  // namespace fuseproof::test
