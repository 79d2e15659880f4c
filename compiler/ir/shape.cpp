#include "compiler/ir/shape.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/ir/overflow.h"

namespace fuseproof {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw SizeOverflow(a, '+', b);
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw SizeOverflow(a, '*', b);
  return product;
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) count = checked_mul(count, size);
  return count;
}

Strides contiguous_strides(const Shape& shape) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = checked_mul(stride, std::max<int64_t>(shape[axis], 1));
  }
  return strides;
}

bool is_contiguous(const Shape& shape, const Strides& strides) {
  if (element_count(shape) == 0) return true;
  int64_t expected = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string to_string(const TensorType& type) {
  return fmt::format("{}{}", name_of(type.dtype), to_string(type.shape));
}

void require_valid_shape(const Shape& shape) {
  if (shape.size() > kMaxRank) bad_input({}, "a tensor may have at most {} axes", kMaxRank);
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0) bad_input({}, "the shape {} has a negative size", to_string(shape));
    if (size > kMaxElements / count) bad_input({}, "the shape {} is past the limit of 2^38 elements", to_string(shape));
    count *= std::max<int64_t>(size, 1);
  }
}

}  // namespace fuseproof
