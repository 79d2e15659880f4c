// The bytes are a `.fuse` file. It is refused with a message, or else it prints as text that reads back the same. A
// small one is checked too, because mutated text has forms that the generator never writes.

#include "compiler/ir/custom_op.h"
#include "compiler/ir/printer.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/types/verifier.h"
#include "fuzz/cases/case_file.h"
#include "fuzz/libfuzzer/support.h"

namespace fuseproof::fuzz {
namespace {

/// Above this, a slow input would be a large one and not a bug.
constexpr double kMostWork = 20'000;

/// Axes of size 0 count as 1, since the reference may walk the others.
double work_of(const TensorType& type) {
  double work = 1;
  for (int64_t size : type.shape) work *= static_cast<double>(std::max<int64_t>(size, 1));
  return work;
}

double work_of(const Block& block, const TypeTable& types) {
  double work = 10;
  for (const Node& node : block.nodes) {
    double operands = node.op == Op::Matmul ? 1 : 0;
    for (ValueId operand : node.operands())
      operands = node.op == Op::Matmul ? operands * work_of(types[operand]) : operands + work_of(types[operand]);
    work += 10 + operands;
    for (ValueId result : node.results) work += work_of(types[result]);
    const auto trip_count = static_cast<double>(node.op == Op::For ? std::max<int64_t>(node.args[0].integer(), 2) : 1);
    for (const Block& inner : node.blocks) work += trip_count * work_of(inner, types);
  }
  return work;
}

/// Adds the elements that the function touches to `work`.
void add_work(const Function& source, const Passed& passed, double& work) {
  const std::vector<TensorType>& arguments = passed.tensors;
  Function function = primitive_form(source, passed);
  inline_calls(function);
  // A result without a name is made all the same.
  TypeTable types = infer_types(function, arguments);
  for_each_node(function.body, [&](const Node& node) {
    if (!node.results.empty() || !node.blocks.empty()) return;
    for (const TensorType& type : infer_results(node, types)) work += work_of(type);
  });
  work += work_of(function.body, types);
  for (const TensorType& type : arguments) work += work_of(type);
}

bool is_small(const Program& program) {
  double work = 0;
  for (const Function& call : program.calls) add_work(call, {}, work);
  for (size_t call = 0; call < reference::call_count(program); ++call)
    add_work(program.graph, passed_by(program, call), work);
  return work <= kMostWork;
}

void test_one(const std::string& text) {
  Program program;
  Directives directives;
  const auto read = [&] {
    directives = read_corpus_directives(text);
    program = read_program(text);
  };
  if (!is_accepted(read)) return;
  const std::string printed = print_program(program);
  if (print_program(read_program(printed)) != printed) report_finding("this does not read back as itself", printed);

  std::vector<reference::Call> expected;
  if (!is_small(program) || !is_accepted([&] { expected = reference::expected_results(program); })) return;
  Options options = directives.flags.applied_to({}).options;
  options.fault = Fault::None;
  require_no_alarm(text + "\n", program, expected, options);
}

}  // namespace
}  // namespace fuseproof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuseproof::fuzz::test_one({data, data + size});
  return 0;
}
