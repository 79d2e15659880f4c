#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ir/dtype.h"

namespace fuseproof {

using Shape = std::vector<int64_t>;
using Strides = std::vector<int64_t>;  ///< In elements.

inline constexpr size_t kMaxRank = 32;
inline constexpr int64_t kMaxElements = int64_t{1} << 38;

/// Size arithmetic that reports bad input instead of wrapping.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_mul(int64_t a, int64_t b);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a / b) + (a % b > 0 ? 1 : 0); }
constexpr int64_t floor_div(int64_t a, int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// Reports a shape with a negative size, or one past the limits on rank and elements.
void require_valid_shape(const Shape& shape);

int64_t element_count(const Shape& shape);
Strides contiguous_strides(const Shape& shape);
/// Contiguous means row-major and dense. The stride of an axis of size 1 plays no part, and an empty tensor is
/// contiguous.
bool is_contiguous(const Shape& shape, const Strides& strides);
/// "[2, 3]"
std::string to_string(const Shape& shape);

struct TensorType {
  DType dtype = DType::F32;
  Shape shape;
  Strides strides;

  static TensorType contiguous(DType dtype, const Shape& shape) { return {dtype, shape, contiguous_strides(shape)}; }
  bool operator==(const TensorType&) const = default;
};

/// "f32[2, 3]"
std::string to_string(const TensorType& type);

}  // namespace fuseproof
