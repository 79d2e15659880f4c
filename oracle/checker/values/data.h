#pragma once

#include <map>
#include <string>
#include <vector>

#include "oracle/reference/element.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::checker::values {

/// The elements of one value, in a form that stays short however large the value is.
struct Filling {
  std::string name;
  DType dtype = DType::F32;
  std::vector<reference::Scalar> cycle = {{}};  ///< These repeat from element 0 on.
  std::map<int64_t, reference::Scalar> exceptions = {};

  reference::Scalar at(int64_t element) const;
  /// Reads the value's bytes as elements of another dtype. Bytes that are no such element are bad input.
  reference::Scalar at(int64_t element, DType as) const;
};

/// There are this many kinds of cycle, such as small integers, fractions and the edges of the dtype.
inline constexpr int kKindsOfCycle = 10;

/// Draws a cycle of the kind `trial % kKindsOfCycle`. The early kinds are the easiest to read.
std::vector<reference::Scalar> draw_cycle(DType dtype, int trial, uint64_t seed);

/// Draws a cycle of indices below `extent`.
std::vector<reference::Scalar> draw_indices(DType dtype, int64_t extent, int trial, uint64_t seed);

reference::Element element_of(reference::Scalar scalar, DType dtype);
std::string to_string(reference::Scalar scalar, DType dtype);

/// "%x[3] = 2 and all else 0"
std::string describe(const std::vector<Filling>& data);

}  // namespace fuseproof::checker::values
