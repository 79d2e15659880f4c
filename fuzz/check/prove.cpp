#include "fuzz/check/prove.h"

#include "compiler/ir/parser.h"
#include "compiler/plan/json.h"
#include "compiler/types/verifier.h"
#include "oracle/import/capture.h"

namespace fuseproof::fuzz {

checker::Report prove(const Program& program, size_t call, const Compiled& compiled, checker::Solver& solver) {
  checker::Report rewrites;
  if (compiled.graph != nullptr) {
    rewrites = checker::check_rewrites({program.graph, *compiled.graph, reference::signature_of(program, call),
                                        compiled.origin, [&] { return reference::make_arguments(program, call); },
                                        compiled.profile});
  }
  if (rewrites.verdict == Verdict::Fail || compiled.plan == nullptr) return rewrites;
  checker::Report plan = checker::check_plan(*compiled.plan, solver);
  return plan.verdict == Verdict::Pass ? rewrites : plan;
}

Function read_compiled_graph(std::string_view text, const std::vector<TensorType>& arguments) {
  Function graph = parse_lowered_graph(text);
  verify_function(graph, arguments);
  return graph;
}

plan::Plan read_plan(std::string_view json) {
  plan::Plan plan = plan::read_json(json);
  if (plan.graph.empty()) return plan;
  std::vector<TensorType> arguments;
  arguments.reserve(plan.arguments.size());
  for (const plan::Tensor& argument : plan.arguments) arguments.push_back(argument.type);
  try {
    read_compiled_graph(plan.graph, arguments);
  } catch (const Error& error) {
    throw Error(error.kind(), {}, fmt::format("line {} of the plan's graph: {}", error.loc().line, error.what()));
  }
  return plan;
}

namespace {

bool is_valid(const Function& statement, const checker::traces::StorageVersion& version) {
  std::vector<TensorType> operands;
  for (const TensorRef& operand : version.operands) operands.push_back(operand.type);
  try {
    const TensorType result = verify_function(statement, operands)[statement.body.results.at(0)];
    return !version.whole || version.is_picked ||
           (result.dtype == version.whole->type.dtype && result.shape == version.whole->type.shape);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

checker::traces::Capture read_verified_capture(std::string_view json) {
  checker::traces::Capture capture = read_capture(json);
  for (checker::traces::Run& run : capture.runs) {
    for (checker::traces::Lowering& lowering : run.lowerings) {
      for (checker::traces::StorageVersion& version : lowering.versions) {
        if (version.statement && !is_valid(*version.statement, version)) version.statement.reset();
      }
    }
  }
  return capture;
}

checker::SolverOptions solver_options(const Setup& setup, const std::filesystem::path& dump_folder) {
  return {.always_z3 = setup.always_z3,
          .dump_folder = dump_folder,
          .values = setup.proves_values ? checker::ValueProof::Best : checker::ValueProof::None};
}

}  // namespace fuseproof::fuzz
