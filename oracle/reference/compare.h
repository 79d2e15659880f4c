#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracle/reference/precision.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::reference {

struct Tally {
  int64_t elements = 0;
  int64_t undecided = 0;

  double fraction() const { return elements == 0 ? 0 : static_cast<double>(undecided) / static_cast<double>(elements); }
  Tally& operator+=(const Tally& other) {
    elements += other.elements;
    undecided += other.undecided;
    return *this;
  }
};

struct Comparison {
  /// The first thing that is wrong, in the user's terms.
  std::optional<std::string> mismatch;
  std::string_view kind;  ///< Of that mismatch: "wrong value", "wrong type", "wrong sharing" or "wrong count".
  /// Set if the call's course is undecided, or most of one result is. That is then the `vague_result`.
  std::optional<std::string> unknown_because;
  std::optional<Result> vague_result;

  /// The elements of the outputs, of the input storages that are written, and of the printed values, by dtype.
  std::array<Tally, kAllDTypes.size()> tallies;
  /// Those of the other inputs, which must stay as they are. In the tallies they would only flatter.
  int64_t unwritten_elements = 0;
  double resolution = 0;             ///< The coarsest of the results'.
  bool is_coarse = false;            ///< Sampled bounds may show more.
  int samples = 0;                   ///< The noisy runs behind the bounds.
  std::set<Relaxation> relaxations;  ///< Those without which it would be a mismatch. `Expectation` finds them.
};

/// Compares the outputs, every element of the inputs' storages, which tensors share storage, and what was printed.
Comparison compare(const Function& graph, const Call& expected, const CallData& actual);

/// What `compare` holds each element to, in row-major order.
struct Bounds {
  std::vector<std::vector<Element>> outputs;
  std::vector<std::vector<Element>> storages;  ///< Those of the inputs.
  std::vector<std::vector<Element>> printed;
};
Bounds bounds_of(const Call& expected);

/// The storage of each input and then each output, numbered in order of first appearance.
std::vector<size_t> storage_numbers(const CallData& call);

/// The tensor's elements in row-major order.
std::vector<Scalar> elements_of(const Bytes& bytes, const TensorRef& tensor);

inline std::vector<Scalar> elements_of(const CallData& call, const TensorRef& tensor) {
  return elements_of(call.storages.at(tensor.storage), tensor);
}

}  // namespace fuseproof::reference
