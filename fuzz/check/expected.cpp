#include "fuzz/check/expected.h"

#include "compiler/types/verifier.h"

namespace fuseproof::fuzz {

int64_t largest_tensor_of(const Program& program) {
  int64_t largest = 0;
  for (size_t call = 0; call < reference::call_count(program); ++call) {
    const Signature signature = reference::signature_of(program, call);
    for (const StorageType& storage : signature.storages) largest = std::max(largest, storage.elements);
    for (const TensorType& type : types_in_call(program.graph, signature.passed()))
      largest = std::max(largest, element_count(type.shape));
  }
  return largest;
}

std::vector<reference::Call> expected_layouts(const Program& program) {
  std::vector<reference::Call> calls;
  for (size_t call = 0; call < reference::call_count(program); ++call)
    calls.push_back(reference::layouts_of_result(program.graph, reference::signature_of(program, call)));
  return calls;
}

std::vector<reference::Call> expected_under(const Setup& setup, const Program& program) {
  // A proof needs no data, so a run that would take seconds is left out.
  constexpr int64_t kMostRunForAProof = 1 << 20;
  const bool is_only_proved = !setup.checks.run && !setup.target.is_external();
  return is_only_proved && largest_tensor_of(program) > kMostRunForAProof ? expected_layouts(program)
                                                                          : reference::expected_results(program);
}

}  // namespace fuseproof::fuzz
