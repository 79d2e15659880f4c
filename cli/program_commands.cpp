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

fuzz::Outcome check_on_target(const Request& request, const Program& program, const fuzz::Setup& setup) {
  if (setup.is_outside())
    return fuzz::Harness({}, request.settings.limits).check(program, fuzz::expected_results(program), setup);
  const fuzz::Backend backend(setup.target, runtime::default_cache_folder());
  checker::Solver solver = request.solver();
  // A pin that cannot hold is the user's to mend. The harness would take it for the compiler's mistake.
  for (size_t call = 0; setup.options.has_overrides() && call < reference::call_count(program); ++call)
    compile(program.graph, reference::signature_of(program, call), setup.options);
  return fuzz::check_program(program, fuzz::expected_results(program), setup.options, setup.stages, backend, solver);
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
  const Json json = {{"kernels", figures.kernels},
                     {"arena_bytes", figures.arena_bytes},
                     {"dram_bytes", figures.dram_bytes},
                     {"shared_bytes", figures.shared_bytes},
                     {"local_bytes", figures.local_bytes},
                     {"sector_use", figures.sector_use},
                     {"live_bytes", compilation.live_bytes},
                     {"l1_bytes", figures.l1_bytes},
                     {"l1_arena_bytes", figures.l1_arena_bytes}};
  if (request.json) {
    print_json(json);
  } else {
    for (const auto& item : json.items()) fmt::print("{:<16}{}\n", item.key(), item.value().dump());
  }
  return ExitStatus::Fine;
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
