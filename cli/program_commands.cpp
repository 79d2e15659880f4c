// The commands that run or compile one file.

#include <unistd.h>

#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/result_printer.h"
#include "compiler/cuda/emit.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/ir/printer.h"
#include "compiler/pipeline.h"
#include "compiler/plan/json.h"
#include "compiler/plan/printer.h"
#include "compiler/reports/explain.h"
#include "compiler/reports/statistics.h"
#include "compiler/runtime/image_cache.h"
#include "fuzz/builtin/builtin_target.h"
#include "fuzz/cases/case_data.h"
#include "fuzz/functional/proof.h"
#include "fuzz/outside/external_target.h"

namespace fuseproof::cli {
namespace {

std::string statistics_as_text(const Compilation& compilation, bool as_json) {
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
  if (as_json) return json.dump(2) + "\n";
  std::string text;
  for (const auto& item : json.items()) text += fmt::format("{:<16}{}\n", item.key(), item.value().dump());
  return text;
}

std::string form_as_text(Form form, const Compilation& compilation, const CompileOptions& options) {
  const auto from_nvrtc = [&](cuda::Code code) {
    return cuda::compile_with_nvrtc(cuda::emit_source(compilation.plan), options.architecture, code);
  };
  switch (form) {
    case Form::Statistics: return statistics_as_text(compilation, options.json);
    case Form::Graph:
      return print_operators(compilation.optimised.function) +
             print_graph(compilation.optimised.function, &compilation.optimised.types) +
             (options.explain ? explain(compilation) : "");
    case Form::Lowered: return print_graph(compilation.lowered.function, &compilation.lowered.types);
    case Form::Kernels: return plan::print_kernels(compilation.plan, compilation.notes);
    case Form::Plan: return plan::write_json(compilation.plan);
    case Form::Cuda: return cuda::emit_source(compilation.plan);
    case Form::Ptx: return from_nvrtc(cuda::Code::Ptx);
    case Form::Resources: return from_nvrtc(cuda::Code::Report);
    default: internal_error("our compiler has no such form");
  }
}

/// `--target` may pick a variant of that target, and any other is replaced by it.
std::string script_of(const fuzz::PackagedTarget& packaged, const Program& program, fuzz::Setup setup) {
  if (setup.target.packaged() != &packaged) setup.target.name = packaged.name;
  setup.batch = {};
  const std::vector<reference::Call> expected = reference::expected_results(program);
  return fuzz::ExternalTarget(setup.target, {}, fuzz::Connection::Use::NotRunning)
      .script_for({program, expected, setup});
}

std::string functional_form_as_text(const Program& program, const Signature& signature) {
  std::set<Op> every;
  for (const OpInfo& info : all_ops()) every.insert(info.op);
  return print_graph(fuzz::functional::proved_form_of(program.graph, signature, every).graph);
}

/// The worker for ONNX Runtime writes the model in place of its script. JSON holds only text, so bytes come as hex.
std::string onnx_model_of(const Program& program, fuzz::Setup setup, bool as_text) {
  if (!as_text && isatty(STDOUT_FILENO) != 0)
    bad_input({}, "an ONNX model is binary; redirect it to a file, or read it with --emit onnxtxt");
  setup.target = {"onnxruntime", {{"emit", as_text ? "onnxtxt" : "onnx"}}};
  std::string written = script_of(*setup.target.packaged(), program, setup);
  if (as_text) return written;
  const Bytes bytes = fuzz::protocol::bytes_of(written);
  return {bytes.begin(), bytes.end()};
}

std::string emitted(Form form, const Program& program, const fuzz::Setup& setup, const CompileOptions& options) {
  if (form == Form::Onnx || form == Form::OnnxText) return onnx_model_of(program, setup, form == Form::OnnxText);
  const Signature signature = reference::signature_of(program, 0);
  reference::check_layouts(program.graph, signature);
  if (form == Form::Functional) return functional_form_as_text(program, signature);
  return form_as_text(form, compile(program.graph, signature, setup.options), options);
}

}  // namespace

Verdict run_command(const SourceFile& file, const RunOptions& options) {
  const Program program = fuzz::read_case(file.text, file.path);
  const fuzz::Backend backend(options.backend, runtime::default_cache_folder());
  const CallData result = fuzz::run_first_call(program, fuzz::setup_of(file.text, options.flags).options, backend);
  fmt::print("{}", options.json ? result_as_json(result) : result_as_text(program.graph, result));
  return Verdict::Pass;
}

Verdict compile_command(const SourceFile& file, const CompileOptions& options) {
  if (options.explain && options.emit != Emitted(Form::Graph)) bad_input({}, "--explain goes with --emit graph");
  const Program program = fuzz::read_case(file.text, file.path);
  const fuzz::Setup setup = fuzz::setup_of(file.text, options.flags);
  if (const auto* form = std::get_if<Form>(&options.emit)) {
    fmt::print("{}", emitted(*form, program, setup, options));
  } else {
    fmt::print("{}", script_of(*std::get<const fuzz::PackagedTarget*>(options.emit), program, setup));
  }
  return Verdict::Pass;
}

}  // namespace fuseproof::cli
