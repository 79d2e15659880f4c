#include "fuzz/generate/generator.h"

#include <algorithm>

#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/types/verifier.h"
#include "fuzz/generate/proposals.h"
#include "oracle/reference/expectation.h"

namespace fuseproof::fuzz {
namespace {

/// Returns most of the unused values, so that little is dead, and a few others, so that kernels have several outputs.
std::vector<ValueId> draw_results(Draft& graph) {
  std::vector<ValueId> results;
  const size_t params = graph.function().body.params.size();
  std::vector<ValueId> values = graph.retired();
  values.insert(values.end(), graph.visible().begin(), graph.visible().end());
  for (ValueId value : values) {
    const bool is_open = !graph.is_used(value) && index_of(value) >= params;
    if (value == graph.visible().back() || graph.choices().percent(is_open ? 85 : 8)) results.push_back(value);
  }
  return results;
}

/// Returns nothing if the data make the program an error, or leave a condition, an index or a divisor undecided.
std::optional<std::vector<reference::Call>> decided_results(const Program& program) {
  try {
    std::vector<reference::Call> calls = reference::expected_results(program);
    const auto is_undecided = [](const reference::Call& call) { return call.undecided_because.has_value(); };
    return std::ranges::any_of(calls, is_undecided) ? std::nullopt : std::optional(std::move(calls));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadInput) throw;
    return std::nullopt;
  }
}

/// The longer a program, the likelier it is to be drawn again. So a long one is tried as it grows, and given up early.
std::optional<Program> draw_program(Draft& graph, int64_t statements) {
  constexpr int64_t kLongestWithoutTrials = 2000;
  constexpr int64_t kFirstTrial = 100;
  // The target may take none of the operators that this swarm has.
  constexpr int64_t kMostFruitlessProposals = 500;
  Program program;
  program.calls = draw_calls(graph);

  int64_t fruitless = 0;
  for (int64_t trial = kFirstTrial; graph.statements() < statements;) {
    graph.retire_old_values();
    const int64_t before = graph.statements();
    propose_statement(graph);
    fruitless = graph.statements() == before ? fruitless + 1 : 0;
    if (fruitless > kMostFruitlessProposals) return std::nullopt;
    if (statements <= kLongestWithoutTrials || graph.statements() < trial || 2 * trial > statements) continue;
    if (!decided_results({program.calls, graph.function()})) return std::nullopt;
    trial *= 3;
  }
  graph.function().body.results = draw_results(graph);
  program.graph = std::move(graph.function());
  return program;
}

bool is_taken(const Case& drawn, const Capabilities& target) {
  std::vector<Signature> calls;
  calls.reserve(drawn.expected.size());
  for (const reference::Call& call : drawn.expected) calls.push_back(call.signature());
  return !target.lack_for(drawn.program.graph, calls);
}

}  // namespace

Case generate(Choices& choices, const GeneratorSettings& settings) {
  constexpr int kMostFailedDraws = 5000;
  const auto& [statements, focus, elements, target] = settings;
  for (int failed = 0; failed < kMostFailedDraws;) {
    Case drawn;
    Swarm swarm = draw_swarm(choices, focus, target);
    if (elements) swarm.base_shape = draw_shape_of_size(choices, *elements);
    drawn.exact_data = swarm.exact_data;

    Draft graph(choices, swarm, "v");
    const std::optional<Program> program =
        draw_program(graph, statements ? *statements : choices.between(2, focus == Focus::All ? 16 : 6));
    failed += program ? 0 : 1;
    if (!program) continue;
    drawn.text = print_program(*program);
    drawn.recipes = graph.recipes();
    drawn.statements = graph.statements();
    drawn.largest_tensor = graph.largest_tensor();
    drawn.options = draw_options(choices, swarm, drawn.recipes);
    drawn.program = parse_program(drawn.text);
    verify_program(drawn.program);
    std::optional<std::vector<reference::Call>> expected = decided_results(drawn.program);
    if (!expected) continue;
    drawn.expected = std::move(*expected);
    // The target accepted each statement as it was added, but may not accept a loop's counter or a later call's layout.
    if (is_taken(drawn, target)) return drawn;
    ++failed;
  }
  bad_input({}, "the generator makes no program of the operators, dtypes and features that the target declares");
}

Case generate(std::span<const uint8_t> bytes) {
  Choices choices(0, bytes);
  return generate(choices);
}

}  // namespace fuseproof::fuzz
