#include "fuzz/generate/validity.h"

#include <algorithm>

#include "oracle/reference/expansion.h"
#include "oracle/reference/expectation.h"

namespace fuseproof::fuzz {
namespace {

/// The reference does not enter such a loop, but a compiler does, and a passed number may put a view there out of
/// range.
void check_loops_that_never_run(const Function& graph, const std::vector<reference::Call>& calls) {
  if (graph.number_params.empty()) return;
  for (const reference::Call& call : calls) {
    Function entered = reference::primitive_form(graph, call.signature().passed(), derived::Reader::Compiler);
    for_each_node(entered.body, [](Node& node) {
      if (node.op == Op::For) node.args[0] = Argument{std::max<int64_t>(node.args[0].integer(), 1)};
    });
    Signature signature = call.signature();
    signature.numbers = {};
    reference::check_layouts(entered, signature);
  }
}

}  // namespace

std::optional<std::vector<reference::Call>> decided_results(const Program& program) {
  try {
    std::vector<reference::Call> calls = reference::expected_results(program);
    check_loops_that_never_run(program.graph, calls);
    const auto is_undecided = [](const reference::Call& call) { return call.undecided_because.has_value(); };
    return std::ranges::any_of(calls, is_undecided) ? std::nullopt : std::optional(std::move(calls));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadInput && error.kind() != ErrorKind::Unsupported) throw;
    return std::nullopt;
  }
}

}  // namespace fuseproof::fuzz
