#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracle/reference/interpreter.h"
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
  /// The elements of the outputs, by dtype. The inputs are compared too, but would only flatter these figures.
  std::array<Tally, kAllDTypes.size()> tallies;
};

/// Compares the outputs, every element of the inputs' storages, which tensors share storage, and what was printed.
Comparison compare(const Function& graph, const Call& expected, const CallData& actual);

/// What `compare` holds each element to, in row-major order. One that is not checked is undecided.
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
