#include "oracle/reference/layout.h"

#include "oracle/reference/axes.h"
#include "oracle/reference/limits.h"

namespace fuseproof::reference {

Shape matmul_shape(const Tensor& left, const Tensor& right) {
  Shape shape = matmul_operands(left, right).first.type.shape;
  shape.pop_back();
  if (left.type.shape.size() == 1) shape.erase(shape.end() - 2);
  if (right.type.shape.size() == 1) shape.pop_back();
  return shape;
}

Shape reduced_shape(const Node& node, const Shape& from) {
  const std::vector<bool> inner = inner_axes(node, from.size());
  Shape shape;
  for (size_t i = 0; i < from.size(); ++i) {
    if (!inner[i] || node.arg("keepdim").as<bool>()) shape.push_back(inner[i] ? 1 : from[i]);
  }
  return shape;
}

Shape joint_shape(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t back = 1; back <= b.size(); ++back) {
    if (b[b.size() - back] != 1) a[a.size() - back] = b[b.size() - back];
  }
  return a;
}

std::vector<bool> inner_axes(const Node& node, size_t rank) {
  std::vector<bool> inner(rank);
  if (const Argument& normalized = node.arg("normalized_shape"); !normalized.is_none()) {
    std::fill_n(inner.rbegin(), normalized.integers().size(), true);
    return inner;
  }
  const std::vector<int64_t> dims = node.arg("dim").integers();
  const bool tests_truth = node.op == Op::Any || node.op == Op::All;
  if (tests_truth ? node.arg("dim").is_none() : dims.empty()) inner.flip();
  for (int64_t dim : dims) {
    if (rank > 0) inner[position(dim, rank)] = true;
  }
  return inner;
}

Tensor stretched(const Tensor& tensor, const Shape& shape) {
  Axes axes = axes_of(tensor);
  axes.insert(axes.begin(), shape.size() - axes.size(), {1, 0});
  for (size_t i = 0; i < shape.size(); ++i) {
    if (axes[i].size != shape[i]) axes[i] = {shape[i], 0};
  }
  return with_axes(tensor, axes);
}

Tensor only_axes(const Tensor& tensor, const std::vector<bool>& mask, bool wanted) {
  Axes kept;
  for (size_t i = 0; i < mask.size(); ++i) {
    if (mask[i] == wanted) kept.push_back({tensor.type.shape[i], tensor.type.strides[i]});
  }
  return with_axes(tensor, kept);
}

std::pair<Tensor, Tensor> matmul_operands(const Tensor& left, const Tensor& right) {
  constexpr Axis kAbsent{1, 0};
  Axes a = axes_of(left);
  Axes b = axes_of(right);
  if (a.size() == 1) a.insert(a.begin(), kAbsent);
  if (b.size() == 1) b.push_back(kAbsent);
  a.insert(a.end() - 1, kAbsent);
  std::swap(b[b.size() - 2], b.back());
  b.insert(b.end() - 2, kAbsent);
  const Tensor rows = with_axes(left, a);
  const Tensor columns = with_axes(right, b);
  const Shape shape = joint_shape(rows.type.shape, columns.type.shape);
  return {stretched(rows, shape), stretched(columns, shape)};
}

std::vector<int64_t> offsets_of(const Tensor& tensor) {
  require_interpretable(tensor.type.shape);
  std::vector<int64_t> offsets(static_cast<size_t>(element_count(tensor.type.shape)), tensor.offset);
  size_t done = 1;
  for (size_t axis = tensor.type.shape.size(); axis-- > 0 && !offsets.empty();) {
    const size_t count = done * static_cast<size_t>(tensor.type.shape[axis]);
    int64_t step = 0;
    for (size_t start = done; start < count; start += done) {
      step += tensor.type.strides[axis];
      for (size_t i = 0; i < done; ++i) offsets[start + i] = offsets[i] + step;
    }
    done = count;
  }
  return offsets;
}

}  // namespace fuseproof::reference
