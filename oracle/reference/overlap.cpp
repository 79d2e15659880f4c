#include "oracle/reference/overlap.h"

#include <algorithm>
#include <utility>

#include "oracle/reference/limits.h"
#include "oracle/reference/operators.h"

namespace fuseproof::reference {
namespace {

/// Returns the tensor's first byte, and one past its last.
std::pair<int64_t, int64_t> byte_range(const Tensor& tensor) {
  int64_t last = tensor.offset;
  for (size_t axis = 0; axis < tensor.type.shape.size(); ++axis)
    last += (tensor.type.shape[axis] - 1) * tensor.type.strides[axis];
  return {tensor.offset * size_of(tensor.type.dtype), (last + 1) * size_of(tensor.type.dtype)};
}

/// Visits the units of `unit` bytes that the tensor covers, numbered from byte `first`.
template <class Visit>
void for_each_unit(const Tensor& tensor, int64_t first, int64_t unit, const Visit& visit) {
  require_interpretable(tensor.type.shape);
  const int64_t size = size_of(tensor.type.dtype);
  for (int64_t offset : offsets_of(tensor)) {
    for (int64_t byte = offset * size; byte < (offset + 1) * size; byte += unit)
      visit(static_cast<size_t>((byte - first) / unit));
  }
}

}  // namespace

bool overlaps_itself(const Tensor& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < tensor.type.shape.size(); ++axis) {
    if (tensor.type.shape[axis] == 0) return false;
    if (tensor.type.shape[axis] > 1) axes.emplace_back(tensor.type.strides[axis], tensor.type.shape[axis]);
  }
  // If each stride exceeds all that the finer axes can add up to, no two elements coincide, and none need be listed.
  std::ranges::sort(axes);
  int64_t reach = 0;
  const auto steps_past = [&](const auto& axis) {
    return std::exchange(reach, reach + (axis.first * (axis.second - 1))) < axis.first;
  };
  if (std::ranges::all_of(axes, steps_past)) return false;
  require_interpretable(tensor.type.shape);
  std::vector<int64_t> offsets = offsets_of(tensor);
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) != offsets.end();
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (a.storage != b.storage || element_count(a.type.shape) == 0 || element_count(b.type.shape) == 0) return false;
  const auto [a_first, a_end] = byte_range(a);
  const auto [b_first, b_end] = byte_range(b);
  if (a_end <= b_first || b_end <= a_first) return false;
  if (a_first == b_first) return true;
  const int64_t first = std::min(a_first, b_first);
  const int64_t unit = std::min(size_of(a.type.dtype), size_of(b.type.dtype));
  std::vector<bool> in_a(static_cast<size_t>((std::max(a_end, b_end) - first) / unit));
  for_each_unit(a, first, unit, [&](size_t at) { in_a[at] = true; });
  bool is_shared = false;
  for_each_unit(b, first, unit, [&](size_t at) { is_shared = is_shared || in_a[at]; });
  return is_shared;
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  if (a.storage != b.storage || a.offset != b.offset || a.type.dtype != b.type.dtype || a.type.shape != b.type.shape)
    return false;
  for (size_t axis = 0; axis < a.type.shape.size(); ++axis) {
    if (a.type.shape[axis] > 1 && a.type.strides[axis] != b.type.strides[axis]) return false;
  }
  return true;
}

bool may_be_read_by_write(const Node& node, const Tensor& operand, const Tensor& destination) {
  if (!overlap(operand, destination)) return true;
  return !operator_of(node).is<Scattering>() && is_same_view(stretched(operand, destination.type.shape), destination);
}

}  // namespace fuseproof::reference
