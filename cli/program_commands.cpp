// The commands that take one file.

#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/result_printer.h"
#include "compiler/cuda/emit.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/explain.h"
#include "compiler/figures.h"
#include "compiler/ir/printer.h"
#include "compiler/pipeline.h"
#include "compiler/plan/json.h"
#include "compiler/plan/printer.h"
#include "compiler/runtime/image_cache.h"

namespace fuseproof::cli {
namespace {

checker::Solver solver_for(const Request& request) {
  checker::SolverOptions options;
  options.always_z3 = request.setup().always_z3;
  options.dump_folder = request.dump_folder;
  return checker::Solver(options);
}

std::string stage_as_text(const Compilation& compilation, const Request& request) {
  switch (request.emit) {
    case Stage::Graph:
      return print_operators(compilation.optimised.function) +
             print_graph(compilation.optimised.function, &compilation.optimised.types);
    case Stage::Lowered: return print_graph(compilation.lowered.function, &compilation.lowered.types);
    case Stage::Kernels: return plan::print_kernels(compilation.plan, compilation.notes);
    case Stage::Cuda: return cuda::emit_source(compilation.plan);
    case Stage::Ptx:
    case Stage::Resources:
      return cuda::compile_with_nvrtc(cuda::emit_source(compilation.plan), request.architecture,
                                      request.emit == Stage::Ptx ? cuda::Code::Ptx : cuda::Code::Report);
    default: return plan::write_json(compilation.plan);
  }
}

checker::Report prove_file(const Request& request, checker::Solver& solver) {
  if (request.path.ends_with(".csv")) unsupported({}, "MiniMalloc files are not supported yet");
  const size_t first = request.text.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  const bool is_plan = request.path.ends_with(".json") || (first != std::string::npos && request.text[first] == '{');
  if (is_plan) return checker::check_plan(plan::read_json(request.text), solver);
  return fuzz::prove_program(fuzz::read_program(request.text), request.setup().options, solver);
}

Json witness_as_json(const checker::Witness& witness) {
  Json json = {{"obligation", obligation_of(witness.hazard)},
               {"hazard", name_of(witness.hazard)},
               {"explanation", witness.explanation}};
  if (!witness.step.empty()) json["step"] = witness.step;
  if (!witness.pass.empty()) json["pass"] = witness.pass;
  if (witness.byte) {
    json["space"] = witness.space;
    json["byte"] = *witness.byte;
  }
  return json;
}

fuzz::Outcome check_on_target(const Request& request, const Program& program, const fuzz::Setup& setup) {
  if (setup.is_outside())
    return fuzz::Harness({}, request.settings.limits).check(program, fuzz::expected_results(program), setup);
  const fuzz::Backend backend(setup.target, runtime::default_cache_folder());
  checker::Solver solver = solver_for(request);
  return fuzz::check_program(program, fuzz::expected_results(program), setup.options, setup.stages, backend, solver);
}

ExitStatus status_of(bool has_finding, bool is_unknown) {
  if (has_finding) return ExitStatus::Finding;
  return is_unknown ? ExitStatus::Unknown : ExitStatus::Fine;
}

}  // namespace

ExitStatus run_command(const Request& request) {
  const Program program = fuzz::read_program(request.text);
  const fuzz::Backend backend(request.backend, runtime::default_cache_folder());
  const CallData result = fuzz::run_first_call(program, request.setup().options, backend);
  fmt::print("{}", request.json ? result_as_json(result) : result_as_text(program.graph, result));
  return ExitStatus::Fine;
}

ExitStatus compile_command(const Request& request) {
  if (request.explain && request.emit != Stage::Graph) bad_input({}, "--explain goes with --emit graph");
  const Program program = fuzz::read_program(request.text);
  if (request.emit == Stage::Torch) {
    fuzz::Setup setup = request.setup();
    if (!setup.outside.is_torch()) setup.outside.name = "torch";
    fmt::print("{}", fuzz::script_for(setup.outside, {&program, setup.spelling}));
    return ExitStatus::Fine;
  }
  reference::check_layouts(program.graph, reference::signature_of(program, 0));
  const Compilation compilation = compile(program.graph, reference::signature_of(program, 0), request.setup().options);
  if (request.emit != Stage::Figures) {
    fmt::print("{}{}", stage_as_text(compilation, request), request.explain ? explain(compilation) : "");
    return ExitStatus::Fine;
  }
  const Figures figures = figures_of(compilation.plan);
  const Json json = {{"kernels", figures.kernels},         {"arena_bytes", figures.arena_bytes},
                     {"dram_bytes", figures.dram_bytes},   {"shared_bytes", figures.shared_bytes},
                     {"local_bytes", figures.local_bytes}, {"sector_use", figures.sector_use}};
  if (request.json) {
    print_json(json);
  } else {
    for (const auto& item : json.items()) fmt::print("{:<13}{}\n", item.key(), item.value().dump());
  }
  return ExitStatus::Fine;
}

ExitStatus verify_command(const Request& request) {
  checker::Solver solver = solver_for(request);
  checker::Report report;
  const auto start = std::chrono::steady_clock::now();
  try {
    report = prove_file(request, solver);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    report = {checker::Verdict::Unknown, std::nullopt,
              (error.loc().line != 0 ? fmt::format("line {}: ", error.loc().line) : "") + error.what()};
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  const bool is_unknown = report.verdict == checker::Verdict::Unknown;
  if (request.json) {
    Json json = {{"verdict", name_of(report.verdict)}, {"queries", solver.queries()}, {"seconds", taken.count()}};
    if (report.witness) json["witness"] = witness_as_json(*report.witness);
    if (is_unknown) json["reason"] = report.unknown_because;
    print_json(json);
  } else {
    fmt::print("{}\n", name_of(report.verdict));
    if (report.witness) fmt::print("  {}\n", fuzz::describe(*report.witness));
    if (is_unknown) fmt::print("  {}\n", report.unknown_because);
  }
  return status_of(report.witness.has_value(), is_unknown);
}

ExitStatus check_command(const Request& request) {
  const Program program = fuzz::read_program(request.text);
  const fuzz::Setup setup = request.setup();
  const fuzz::Outcome outcome = check_on_target(request, program, setup);
  const reference::Tally total = outcome.total();
  const std::string stage = setup.is_outside() && !outcome.alarms.empty() ? outcome.alarms[0].pass : "";
  if (request.json) {
    Json json = {{"verdict", outcome.verdict()},
                 {"alarms", alarms_as_json(outcome.alarms)},
                 {"elements", total.elements},
                 {"undecided_fraction", total.fraction()}};
    if (outcome.unknown_because) json["reason"] = *outcome.unknown_because;
    if (setup.is_outside()) json["refused"] = outcome.refusal.has_value();
    if (!stage.empty()) json["first_wrong_stage"] = stage;
    print_json(json);
  } else {
    fmt::print("{}\n", outcome.verdict());
    for (const fuzz::Alarm& alarm : outcome.alarms) fmt::print("  {}: {}\n", name_of(alarm.oracle), alarm.message);
    if (!stage.empty()) fmt::print("  first wrong stage: {}\n", stage);
    if (outcome.unknown_because) fmt::print("  {}\n", *outcome.unknown_because);
    if (total.elements > 0)
      fmt::print("  {} output elements compared, {} of them undecided\n", total.elements, total.undecided);
  }
  return status_of(!outcome.alarms.empty(), outcome.unknown_because.has_value());
}

}  // namespace fuseproof::cli
