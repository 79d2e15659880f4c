#pragma once

// Holds what a target returned to the reference's bounds. An undecided element allows anything, so they are counted: a
// comparison that rests on too many of them is `unknown`, and not a pass.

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
  /// This describes the first thing that is wrong, in the user's terms.
  std::optional<std::string> mismatch;
  std::string_view kind;  ///< The mismatch is a "wrong value", "wrong type", "wrong sharing" or "wrong count".
  /// This is set if a condition, an index or a divisor is undecided, if there is nothing to compare, or if most of one
  /// result is undecided. In the last case `vague_result` says which.
  std::optional<std::string> unknown_because;
  std::optional<Result> vague_result;

  /// These count, by dtype, the elements of the outputs, of the written input storages and of the printed values.
  std::array<Tally, kAllDTypes.size()> tallies;
  /// The elements of the other inputs must stay as they are. They are counted apart, since they are always decided and
  /// would make the tallies look better than they are.
  int64_t unwritten_elements = 0;
  double resolution = 0;             ///< This is the coarsest resolution of any result.
  bool is_coarse = false;            ///< The bounds are so wide that sampled ones may show more.
  int samples = 0;                   ///< This many noisy runs narrowed the bounds.
  std::set<Relaxation> relaxations;  ///< Without these it would be a mismatch. `Expectation` finds them.
};

/// Compares the outputs, every element of the inputs' storages, which tensors share storage, and what was printed.
Comparison compare(const Function& graph, const Call& expected, const CallData& actual);

/// What `compare` holds each element to, in row-major order.
struct Bounds {
  std::vector<std::vector<Element>> outputs;
  std::vector<std::vector<Element>> storages;  ///< These are the storages of the inputs.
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

/// Whether a correct compiler may give `actual` for an element with this bound.
bool allows(const Element& bound, DType dtype, Scalar actual);

}  // namespace fuseproof::reference
