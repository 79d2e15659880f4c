// What holds of the compiler for every program.

#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/alias/alias_db.h"
#include "compiler/cuda/emit.h"
#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/plan/json.h"
#include "compiler/plan/printer.h"
#include "compiler/reports/explain.h"
#include "compiler/types/verifier.h"
#include "fuzz/cases/case_file.h"
#include "fuzz/check/prove.h"
#include "oracle/reference/overlap.h"
#include "props/property.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

void require_equal(const std::string& a, const std::string& b, std::string_view what) {
  if (a == b) return;
  const auto at = static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  const size_t start = at == 0 ? 0 : a.rfind('\n', at - 1) + 1;
  const auto line = [&](const std::string& text) { return text.substr(start, text.find('\n', start) - start); };
  falsified("{} differs:\n{}\n{}", what, line(a), line(b));
}

std::string plan_text(const Function& graph, const Subject& subject) {
  return plan::write_json(compile(graph, subject.signature(), subject.options).plan);
}

TEST(Property, PrintAndParseRoundTrip) {
  for_all_programs([](const Subject& subject) {
    const std::string text = print_program(subject.program);
    const Program again = fuzz::read_program(text);
    require_equal(print_program(again), text, "the program's text");
    if (reference::expected_results(again)[0].to_data().storages != subject.expected[0].to_data().storages)
      falsified("the printed program has another result");

    const plan::Plan plan = compile(again.graph, subject.signature(), subject.options).plan;
    require_equal(print_graph(parse_lowered_graph(plan.graph)), plan.graph, "the lowered graph");
    require_equal(plan::write_json(plan::read_json(plan::write_json(plan))), plan::write_json(plan), "the plan's JSON");
  });
}

/// Says what only a compiler writes in the words of the language, so that the reference can run it.
Function in_source_language(Function graph) {
  for_each_node(graph.body, [](Node& node) {
    if (node.op == Op::Empty) node.op = Op::Zeros;
    if (node.op == Op::Choose) node.op = Op::Where;
    if (node.op != Op::Either) return;
    node.blocks = {{{}, {}, {node.args[1].value()}, {}}, {{}, {}, {node.args[2].value()}, {}}};
    node.args.resize(1);
    node.op = Op::If;
  });
  return graph;
}

// The reference judges here, and not the checker, so that the two back each other up.
TEST(Property, EachPassKeepsTheResult) {
  std::set<std::string> passes;
  const bool is_sampled = for_all_programs([&](const Subject& subject) {
    const Function& source = subject.program.graph;
    const reference::Call arguments = reference::make_arguments(subject.program, 0);
    std::string before = print_graph(source);
    compile(source, subject.signature(), subject.options, [&](std::string_view pass, const Function& graph) {
      if (const std::string now = print_graph(graph); std::exchange(before, now) == now) return;
      passes.emplace(pass);
      const CallData result = reference::run(in_source_language(graph), arguments).to_data();
      if (const auto mismatch = reference::compare(source, subject.expected[0], result).mismatch)
        falsified("after the pass '{}', {}. The graph is then:\n{}", pass, *mismatch, before);
    });
  });
  if (is_sampled) {
    EXPECT_GE(passes.size(), 12) << "Too few passes changed a graph.";
  }
}

/// For each statement, the values that are visible just after it.
void find_visible(const Block& block, std::vector<ValueId> visible,
                  std::map<const Node*, std::vector<ValueId>>& found) {
  visible.insert(visible.end(), block.params.begin(), block.params.end());
  for (const Node& node : block.nodes) {
    for (const Block& inner : node.blocks) find_visible(inner, visible, found);
    visible.insert(visible.end(), node.results.begin(), node.results.end());
    found[&node] = visible;
  }
}

TEST(Property, NoAliasSeenAtRunTimeIsMissed) {
  int64_t overlaps = 0;
  int64_t told_apart = 0;
  const bool is_sampled = for_all_programs([&](const Subject& subject) {
    TypedGraph graph{primitive_form(subject.program.graph, subject.signature().passed()), subject.signature(), {}};
    graph.types = verify_function(graph.function, graph.signature.types());
    const Planting planting(subject.options.fault);
    const AliasDb aliases = analyse_aliases_for_rewrites(graph);
    std::map<const Node*, std::vector<ValueId>> visible;
    find_visible(graph.function.body, {}, visible);

    const auto observe = [&](const Node& node, const reference::Tensors& tensors, const reference::Call& /*memory*/) {
      std::vector<ValueId> touched = node.operands();
      touched.insert(touched.end(), node.results.begin(), node.results.end());
      for (ValueId a : touched) {
        for (ValueId b : visible.at(&node)) {
          if (a == b || tensors[a].storage != tensors[b].storage) continue;
          const bool shares = aliases.may_share_storage(a, b);
          const bool may_alias = aliases.may_alias(a, b);
          ++(may_alias ? overlaps : told_apart);
          if (shares && (may_alias || !reference::overlap(tensors[a], tensors[b]))) continue;
          falsified("on line {}, {} and {} share {}, and the analysis says that they cannot", node.loc.line,
                    graph.function.name_of(a), graph.function.name_of(b), shares ? "bytes" : "a storage");
        }
      }
    };
    reference::run(graph.function, reference::make_arguments(subject.program, 0), observe);
  });
  if (is_sampled) {
    EXPECT_GT(overlaps, 1000);
    EXPECT_GT(told_apart, 50) << "An analysis that says yes to everything would pass.";
  }
}

TEST(Property, WatchingThePassesOrDumpingTheQueriesChangesNoDecision) {
  const ScratchFolder folder;
  checker::SolverOptions dumping;
  dumping.dump_folder = folder.path();
  checker::Solver quiet;
  checker::Solver loud(dumping);
  const bool is_sampled = for_all_programs(
      [&](const Subject& subject) {
        const Function& source = subject.program.graph;
        const auto dump = [](std::string_view /*pass*/, const Function& graph) { print_graph(graph); };
        const Compilation dumped = compile(source, subject.signature(), subject.options, dump);
        require_equal(plan::write_json(dumped.plan), plan_text(source, subject), "with dumps, the plan");

        const auto verdict = [&](checker::Solver& solver) {
          return std::string(
              name_of(fuzz::prove_compilation(subject.program, 0, dumped, subject.options, solver).verdict));
        };
        require_equal(verdict(loud), verdict(quiet), "with its queries dumped, the verdict");
      },
      {.share = 0.3});
  if (is_sampled) {
    EXPECT_FALSE(std::filesystem::is_empty(folder.path()));
  }
}

TEST(Property, ASeedGivesTheSamePlanTwice) {
  for_all_programs(
      [](const Subject& subject) {
        const fuzz::Case first = case_of(subject.seed);
        const fuzz::Case second = case_of(subject.seed);
        require_equal(first.text + to_flags(first.options), second.text + to_flags(second.options), "the seed's case");

        // A copy lies at other addresses, which would show an order that depends on pointers.
        const std::string plan = plan_text(subject.program.graph, subject);
        const Function copy = subject.program.graph;
        require_equal(plan_text(copy, subject), plan, "the second plan");
      },
      {.share = 0.5});
}

}  // namespace
}  // namespace fuseproof::test
