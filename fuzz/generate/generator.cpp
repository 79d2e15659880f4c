#include "fuzz/generate/generator.h"

#include <algorithm>

#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/verifier.h"
#include "fuzz/generate/proposals.h"
#include "fuzz/outcome.h"

namespace fuseproof::fuzz {
namespace {

/// Most unused values, so that little is dead, and a few others, so that kernels have several outputs.
std::vector<ValueId> draw_results(Draft& graph) {
  std::vector<ValueId> results;
  const size_t params = graph.function().body.params.size();
  for (ValueId value : graph.visible()) {
    const bool is_open = !graph.is_used(value) && index_of(value) >= params;
    if (value == graph.visible().back() || graph.choices().percent(is_open ? 85 : 8)) results.push_back(value);
  }
  return results;
}

Program draw_program(Draft& graph, int64_t statements) {
  Program program;
  program.calls = draw_calls(graph);

  while (graph.statements() < statements) propose_statement(graph);
  graph.function().body.results = draw_results(graph);
  program.graph = std::move(graph.function());
  return program;
}

/// False if the data make the program an error, or leave its course undecided.
bool find_expected(Case& drawn) {
  try {
    drawn.expected = expected_results(drawn.program);
    return std::ranges::none_of(drawn.expected,
                                [](const reference::Call& call) { return call.undecided_because.has_value(); });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadInput) throw;
    return false;
  }
}

}  // namespace

Case generate(Choices& choices, std::optional<int64_t> statements, Focus focus, std::optional<int64_t> elements) {
  while (true) {
    Case drawn;
    Swarm swarm = draw_swarm(choices, focus);
    if (elements) swarm.base_shape = draw_shape_of_size(choices, *elements);
    drawn.exact_data = swarm.exact_data;

    Draft graph(choices, swarm, "v");
    drawn.text =
        print_program(draw_program(graph, statements ? *statements : choices.between(2, focus == Focus::All ? 16 : 6)));
    drawn.recipes = graph.recipes();
    drawn.statements = graph.statements();
    drawn.largest_tensor = graph.largest_tensor();
    drawn.options = draw_options(choices, swarm, drawn.recipes);
    drawn.program = parse_program(drawn.text);
    verify_program(drawn.program);
    if (find_expected(drawn)) return drawn;
  }
}

Case generate(std::span<const uint8_t> bytes) {
  Choices choices(0, bytes);
  return generate(choices);
}

}  // namespace fuseproof::fuzz
