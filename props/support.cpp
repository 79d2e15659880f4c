#include "props/support.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/types/verifier.h"

namespace fuseproof::test {

Program program_of(const std::string& text) {
  Program program = parse_program(text);
  verify_program(program);
  return program;
}

Compilation compile_text(const std::string& text, const Options& options) {
  const Program program = program_of(text);
  return compile(program.graph, reference::signature_of(program, 0), options);
}

fuzz::Outcome check_text(const std::string& text, const Options& options, fuzz::BackendKind target) {
  const Program program = program_of(text);
  checker::Solver solver;
  const fuzz::Setup setup{options};
  const std::vector<reference::Call> expected = reference::expected_results(program);
  return fuzz::BuiltinTarget(target).check(std::array{fuzz::Submission{program, expected, setup}}, solver).front();
}

std::string graph_after_passes(const std::string& text) { return print_graph(compile_text(text).optimised.function); }

Statistics checked_statistics(const std::string& text, const Options& options) {
  const fuzz::Outcome outcome = check_text(text, options);
  if (outcome.verdict() != Verdict::Pass)
    internal_error("{}\ndoes not pass: {}", text,
                   outcome.alarms.empty() ? outcome.unknown_because.value_or("") : outcome.alarms[0].message);
  return statistics_of(compile_text(text, options).plan);
}

fuzz::Case case_of(uint64_t seed) {
  fuzz::Choices choices(seed);
  return fuzz::generate(choices);
}

plan::Plan plan_of(const fuzz::Case& drawn) {
  return compile(drawn.program.graph, drawn.expected[0].signature(), drawn.options).plan;
}

std::string error_of(ErrorKind kind, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind) return fmt::format("{}:{}: {}", error.loc().line, error.loc().column, error.what());
  }
  return "";
}

std::vector<plan::Step*> steps_of(plan::Plan& plan) {
  std::vector<plan::Step*> steps;
  plan::for_each_step(plan.body, [&](const plan::Step& step) { steps.push_back(const_cast<plan::Step*>(&step)); });
  return steps;
}

std::vector<plan::Plan> without_each_barrier(const plan::Plan& plan) {
  const auto erase_barrier = [](plan::Plan& from, size_t number) {
    for (plan::Step* step : steps_of(from)) {
      for (kernel::Body* body : bodies_of(kernel_of(*step))) {
        const auto found = std::ranges::find_if(*body, [&](const kernel::Statement& s) {
          return std::holds_alternative<kernel::Barrier>(s.content) && number-- == 0;
        });
        if (found == body->end()) continue;
        body->erase(found);
        return true;
      }
    }
    return false;
  };
  std::vector<plan::Plan> all;
  for (plan::Plan copy = plan; erase_barrier(copy, all.size()); copy = plan) all.push_back(copy);
  return all;
}

std::vector<kernel::Body*> bodies_of(kernel::Kernel& kernel) {
  std::vector<kernel::Body*> bodies = {&kernel.body};
  for (size_t i = 0; i < bodies.size(); ++i) {
    for (kernel::Statement& statement : *bodies[i]) {
      if (kernel::Body* inner = body_of(statement)) bodies.push_back(inner);
    }
  }
  return bodies;
}

kernel::Kernel& kernel_of(plan::Step& step) {
  if (!step.kernel) internal_error("{} has no kernel", step.name);
  return *step.kernel;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "fuseproof-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) internal_error("cannot make {}", pattern);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string row_sum_program(int64_t size) {
  return fmt::format(R"(graph(%x: f16[{0}, {0}], %w: f16[{0}], %b: f16[{0}]) {{
    %p = mul(%x, %w)
    %q = add(%p, %b)
    %r = relu(%q)
    %s = sum(%r, dim=[-1], dtype=f32)
    %y = to(%s, dtype=f16)
    return %y
  }})",
                     size);
}

}  // namespace fuseproof::test
