// The commands that run or compile one file.

#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/result_printer.h"
#include "compiler/cuda/emit.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/reports/explain.h"
#include "compiler/reports/statistics.h"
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
  const Statistics statistics = statistics_of(compilation.plan);
  const Json json = {{"kernels", statistics.kernels},
                     {"arena_bytes", statistics.arena_bytes},
                     {"dram_bytes", statistics.dram_bytes},
                     {"shared_bytes", statistics.shared_bytes},
                     {"local_bytes", statistics.local_bytes},
                     {"sector_use", statistics.sector_use},
                     {"live_bytes", compilation.live_bytes},
                     {"l1_bytes", statistics.l1_bytes},
                     {"l1_arena_bytes", statistics.l1_arena_bytes}};
  if (request.json) {
    print_json(json);
  } else {
    for (const auto& item : json.items()) fmt::print("{:<16}{}\n", item.key(), item.value().dump());
  }
  return ExitStatus::Fine;
}

}  // namespace fuseproof::cli
