#include "fuzz/outside/enlarge.h"

#include <set>

#include "compiler/ir/error.h"
#include "compiler/ir/printer.h"
#include "fuzz/cases/case_file.h"
#include "fuzz/cases/resize.h"
#include "fuzz/check/expected.h"
#include "oracle/reference/expectation.h"

namespace fuseproof::fuzz {
namespace {

/// A vector has at most 64 elements, and Inductor may take two at once.
constexpr int64_t kGrowth = 192;
constexpr size_t kMostEnlargements = 4;
/// Several axes may have the size that grows.
constexpr int64_t kMostElements = 1 << 20;

std::set<int64_t, std::greater<>> sizes_at_the_boundary(const std::vector<reference::Call>& expected) {
  std::set<int64_t, std::greater<>> sizes;
  for (const reference::Call& call : expected) {
    for (const auto* tensors : {&call.inputs, &call.outputs}) {
      for (const auto& tensor : *tensors) sizes.insert(tensor.type.shape.begin(), tensor.type.shape.end());
    }
  }
  std::erase_if(sizes, [](int64_t size) { return size < 2 || size >= kGrowth; });
  return sizes;
}

std::string grown(Program program, const Resizing& resizing) {
  resize(program.graph, resizing);
  for (Function& call : program.calls) resize(call, resizing);
  return print_program(program);
}

}  // namespace

std::vector<Enlarged> enlargements_of(const Program& program, const std::vector<reference::Call>& expected) {
  std::vector<Enlarged> all;
  std::set<std::string> texts;
  for (const int64_t size : sizes_at_the_boundary(expected)) {
    // A window on an axis is often a little shorter than the axis, and a range of numbers may end just beyond it.
    for (const int64_t slack : {-1, 0, 1, 2}) {
      const auto [text, is_new] = texts.insert(grown(program, {size, size + kGrowth, slack >= 0, slack}));
      if (!is_new || all.size() == kMostEnlargements) continue;
      try {
        Program larger = read_program(*text);
        if (largest_tensor_of(larger) > kMostElements) continue;
        std::vector<reference::Call> results = reference::expected_results(larger);
        all.push_back(
            {fmt::format("the size {} made {}", size, size + kGrowth), std::move(larger), std::move(results)});
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::Internal) throw;
      }
    }
  }
  return all;
}

}  // namespace fuseproof::fuzz
