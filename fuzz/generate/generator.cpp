#include "fuzz/generate/generator.h"

#include <algorithm>

#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/types/verifier.h"
#include "fuzz/check/expected.h"
#include "fuzz/generate/proposals.h"
#include "fuzz/generate/validity.h"
#include "fuzz/generate/variations.h"
#include "oracle/reference/expectation.h"

namespace fuseproof::fuzz {
namespace {

/// Returns most of the unused values, so that little is dead, and a few others, so that kernels have several outputs.
std::vector<ValueId> draw_results(Draft& graph, const std::vector<ValueId>& params) {
  std::vector<ValueId> results;
  std::vector<ValueId> values = graph.retired();
  values.insert(values.end(), graph.visible().begin(), graph.visible().end());
  for (ValueId value : values) {
    const bool is_open = !graph.is_used(value) && std::ranges::find(params, value) == params.end();
    if (value == graph.visible().back() || graph.is_kept(value) || graph.choices().percent(is_open ? 85 : 8))
      results.push_back(value);
  }
  return results;
}

Program so_far(Draft& graph, std::vector<Function> calls) {
  Program program{std::move(calls), graph.function()};
  pass_late_inputs(graph, program);
  return program;
}

/// The longer a program, the likelier it is to be drawn again. So a long one is tried as it grows, and given up early.
std::optional<Program> draw_program(Draft& graph, int64_t statements) {
  constexpr int64_t kLongestWithoutTrials = 2000;
  constexpr int64_t kFirstTrial = 100;
  // The target may take none of the operators that this swarm has.
  constexpr int64_t kMostFruitlessProposals = 500;
  Program program;
  program.calls = draw_calls(graph);
  for (ValueId param : graph.function().body.params) {
    const bool may_be_leaf = graph.swarm().has(Feature::Gradients) && is_float(graph.type_of(param).dtype);
    if (may_be_leaf && (graph.leaves().empty() || graph.choices().percent(50))) graph.differentiate_by(param);
  }

  // A short program would often be over before its pattern came up.
  if (graph.swarm().focus == Focus::Layers && graph.swarm().has(Feature::Patterns) && graph.choices().percent(60))
    propose_pattern(graph);
  int64_t fruitless = 0;
  for (int64_t trial = kFirstTrial; graph.statements() < statements;) {
    graph.retire_old_values();
    const int64_t before = graph.statements();
    propose_statement(graph);
    fruitless = graph.statements() == before ? fruitless + 1 : 0;
    if (fruitless > kMostFruitlessProposals) return std::nullopt;
    if (statements <= kLongestWithoutTrials || graph.statements() < trial || 2 * trial > statements) continue;
    if (!decided_results(so_far(graph, program.calls))) return std::nullopt;
    trial *= 3;
  }
  if (!graph.leaves().empty()) propose_gradient(graph);
  program = so_far(graph, std::move(program.calls));
  program.graph.body.results = draw_results(graph, program.graph.body.params);
  return program;
}

int64_t draw_length(Choices& choices, Focus focus, const Swarm& swarm) {
  if (swarm.has(Feature::LongPrograms)) return choices.between(40, 140);
  if (focus != Focus::All) return choices.between(2, 6);
  return choices.between(swarm.has(Feature::EdgeTable) ? 8 : 2, swarm.has(Feature::Gradients) ? 10 : 16);
}

/// Each variation is tried a few times, since most guesses are invalid.
Program varied(Program program, Choices& choices, const Swarm& swarm) {
  for (const auto& [feature, vary] :
       {std::pair{Feature::ChangingSizes, &with_changing_size}, {Feature::ChangingNumbers, &with_passed_number}}) {
    for (int tries = swarm.has(feature) ? 3 : 0; tries > 0; --tries) {
      // Parsing numbers the parameters from 0, which a formula relies on.
      std::optional<Program> other = vary(parse_program(print_program(program)), choices);
      if (!other) continue;
      program = std::move(*other);
      break;
    }
  }
  return program;
}

/// The draft does not know every operator that has no derivative.
bool can_take_gradients(const Program& program) {
  try {
    verify_program(program);
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
    return false;
  }
}

void make_huge(Case& drawn, Choices& choices) {
  const std::optional<Program> huge = with_huge_size(drawn.program, choices);
  if (!huge) return;
  drawn.text = print_program(*huge);
  drawn.program = parse_program(drawn.text);
  drawn.expected = expected_layouts(drawn.program);
  drawn.largest_tensor = largest_tensor_of(drawn.program);
  drawn.is_too_large_to_run = true;
  // L1 was sized for the small tensors.
  drawn.options.device.l1_bytes = 0;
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
  constexpr int64_t kMostForExactPolicy = 24;
  const auto& [statements, focus, elements, target, donors, draws_huge_sizes] = settings;
  for (int failed = 0; failed < kMostFailedDraws;) {
    Case drawn;
    Swarm swarm = draw_swarm(choices, focus, target, donors.get());
    if (statements) swarm.features.erase(Feature::LongPrograms);
    if (elements) swarm.features.erase(Feature::EdgeTable);
    if (elements) swarm.base_shape = draw_shape_of_size(choices, *elements);
    drawn.exact_data = swarm.exact_data;

    Draft graph(choices, swarm, Draft::Part::Graph);
    const std::optional<Program> program =
        draw_program(graph, statements ? *statements : draw_length(choices, focus, swarm));
    failed += program ? 0 : 1;
    if (!program || (swarm.has(Feature::Gradients) && !can_take_gradients(*program))) continue;
    drawn.text = print_program(varied(*program, choices, swarm));
    drawn.recipes = graph.recipes();
    drawn.statements = graph.statements();
    drawn.largest_tensor = graph.largest_tensor();
    drawn.options = draw_options(choices, swarm, drawn.recipes);
    // Z3 takes seconds for the optimum of a long program.
    if (drawn.statements > kMostForExactPolicy && drawn.options.policy == Policy::Exact)
      drawn.options.policy = Policy::Auto;
    drawn.program = parse_program(drawn.text);
    verify_program(drawn.program);
    std::optional<std::vector<reference::Call>> expected = decided_results(drawn.program);
    if (!expected) continue;
    drawn.expected = std::move(*expected);
    // The target accepted each statement as it was added, but may not accept a loop's counter or a later call's layout.
    failed += 1;
    if (!is_taken(drawn, target)) continue;
    if (draws_huge_sizes && choices.percent(3)) make_huge(drawn, choices);
    return drawn;
  }
  bad_input({}, "the generator makes no program of the operators, dtypes and features that the target declares");
}

Case generate(std::span<const uint8_t> bytes) {
  Choices choices(0, bytes);
  return generate(choices);
}

}  // namespace fuseproof::fuzz
