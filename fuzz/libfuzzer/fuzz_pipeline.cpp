// The bytes are the generator's choices, so every input is a valid program. `fuseproof gen --bytes FILE` prints it.

#include "compiler/cuda/emit.h"
#include "compiler/pipeline.h"
#include "compiler/plan/printer.h"
#include "compiler/reports/explain.h"
#include "compiler/reports/statistics.h"
#include "fuzz/generate/generator.h"
#include "fuzz/libfuzzer/support.h"

namespace fuseproof::fuzz {
namespace {

/// All that `compile` can show.
void show_every_form(const Case& drawn) {
  Compilation compilation;
  if (!is_accepted([&] { compilation = compile(drawn.program.graph, drawn.expected[0].signature(), drawn.options); }))
    return;
  explain(compilation);
  statistics_of(compilation.plan);
  plan::print_kernels(compilation.plan);
  cuda::emit_source(compilation.plan);
  require_round_trip(compilation.plan);
}

void test_one(std::span<const uint8_t> bytes) {
  const Case drawn = generate(bytes);
  for (const reference::Call& call : drawn.expected) {
    if (call.broken_declaration) report_finding("the generator lies: " + *call.broken_declaration, drawn.text);
  }
  require_no_alarm(drawn.text, drawn.program, drawn.expected, drawn.options);
  // That takes longer than the check, so one input in four pays for it.
  if (bytes.size() % 4 == 0) show_every_form(drawn);
}

}  // namespace
}  // namespace fuseproof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuseproof::fuzz::test_one({data, size});
  return 0;
}
