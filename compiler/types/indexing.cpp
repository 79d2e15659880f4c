#include "compiler/types/indexing.h"

#include <algorithm>

#include "compiler/types/axes.h"
#include "compiler/types/promotion.h"

namespace fuseproof {
namespace {

/// Indexing along an axis treats a 0-d tensor as one of shape [1].
TensorType with_an_axis(const TensorType& type) { return type.shape.empty() ? TensorType{type.dtype, {1}, {1}} : type; }

void require_index(const TensorType& type) {
  if (type.dtype == DType::Bool || type.dtype == DType::U8)
    bad_input({}, "boolean-mask indices are not part of the language");
  if (type.dtype != DType::I64 && type.dtype != DType::I32)
    bad_input({}, "an index must be i64 or i32, but is {}", to_string(type));
}

bool fits_within(const Shape& inner, const Shape& outer, std::optional<size_t> except) {
  if (element_count(inner) == 0) return true;
  if (inner.size() != outer.size()) return false;
  for (size_t axis = 0; axis < inner.size(); ++axis) {
    if (axis != except && inner[axis] > outer[axis]) return false;
  }
  return true;
}

Indexing along_one_axis(const Node& node, const TypeTable& types) {
  const TensorType self = with_an_axis(types[node.self()]);
  const ValueId index_value = node.arg("index").value();
  const TensorType index = with_an_axis(types[index_value]);
  const size_t axis = wrap_axis(node.arg("dim").integer(), self.shape.size());
  require_index(index);

  Indexing indexing{index.shape, self.strides, {{index_value, index.strides, self.shape[axis], self.strides[axis]}}};
  indexing.strides[axis] = 0;
  const bool index_is_a_list = node.op == Op::IndexSelect || node.op == Op::IndexAdd || node.op == Op::IndexCopy;
  if (index_is_a_list) {
    if (index.shape.size() != 1) bad_input({}, "the index must have one axis, but is {}", to_string(index));
    indexing.domain = self.shape;
    indexing.domain[axis] = index.shape[0];
    indexing.lookups[0].index_strides.assign(self.shape.size(), 0);
    indexing.lookups[0].index_strides[axis] = index.strides[0];
  } else if (!fits_within(index.shape, self.shape, axis)) {
    bad_input({}, "the index {} does not fit within {}", to_string(index), to_string(self));
  }
  if (is_gather(node)) return indexing;

  indexing.may_collide.resize(self.shape.size());
  indexing.may_collide[axis] = true;
  indexing.source = node.args[3];
  if (!indexing.source.is_value()) return indexing;
  const TensorType source = with_an_axis(types[indexing.source.value()]);
  if (index_is_a_list ? source.shape != indexing.domain : !fits_within(index.shape, source.shape, std::nullopt))
    bad_input({}, "the source {} does not fit the shape {}", to_string(source), to_string(indexing.domain));
  indexing.source_strides = source.strides;
  return indexing;
}

/// The indices broadcast to one shape. It takes the place of the indexed axes if they are neighbours, and otherwise
/// comes first.
Indexing along_several_axes(const Node& node, const TypeTable& types) {
  const TensorType& self = types[node.self()];
  const auto& indices = node.arg("indices").as<ArgumentList>();
  if (indices.size() > self.shape.size()) bad_input({}, "{} has fewer than {} axes", to_string(self), indices.size());
  Indexing indexing{.domain = {}, .strides = {}, .lookups = {}, .wraps = true, .source = node.arg("values")};
  std::vector<size_t> indexed;
  Shape joint;
  for (size_t axis = 0; axis < self.shape.size(); ++axis) {
    if (axis < indices.size() && indices[axis].is_value()) {
      require_index(types[indices[axis].value()]);
      joint = broadcast_shapes(joint, types[indices[axis].value()].shape);
      indexed.push_back(axis);
    } else {
      indexing.domain.push_back(self.shape[axis]);
      indexing.strides.push_back(self.strides[axis]);
    }
  }
  if (indexed.empty()) bad_input({}, "it needs at least one index");
  const auto first = static_cast<ptrdiff_t>(indexed.back() - indexed.front() < indexed.size() ? indexed.front() : 0);
  indexing.may_collide.resize(indexing.domain.size());
  indexing.may_collide.insert(indexing.may_collide.begin() + first, joint.size(), true);
  indexing.domain.insert(indexing.domain.begin() + first, joint.begin(), joint.end());
  indexing.strides.insert(indexing.strides.begin() + first, joint.size(), 0);
  for (size_t axis : indexed) {
    Strides strides(indexing.domain.size());
    std::ranges::copy(broadcast_strides(types[indices[axis].value()], joint), strides.begin() + first);
    indexing.lookups.push_back({indices[axis].value(), strides, self.shape[axis], self.strides[axis]});
  }

  TensorType values = types[indexing.source.value()];
  while (values.shape.size() > indexing.domain.size() && values.shape[0] == 1) {
    values.shape.erase(values.shape.begin());
    values.strides.erase(values.strides.begin());
  }
  if (broadcast_shapes(values.shape, indexing.domain) != indexing.domain)
    bad_input({}, "the values {} do not broadcast to {}", to_string(values), to_string(indexing.domain));
  indexing.source_strides = broadcast_strides(values, indexing.domain);
  return indexing;
}

}  // namespace

Indexing indexing_of(const Node& node, const TypeTable& types) {
  Indexing indexing = node.op == Op::IndexPut ? along_several_axes(node, types) : along_one_axis(node, types);
  require_valid_shape(indexing.domain);
  const DType dtype = types[node.self()].dtype;
  if (indexing.source.is_value() && types[indexing.source.value()].dtype != dtype)
    bad_input({}, "the source is {}, but must be {}", to_string(types[indexing.source.value()]), name_of(dtype));
  for (const Argument& number : {indexing.source, node.arg("alpha")}) {
    if (number.is_number()) require_fits(number, dtype);
  }
  if (element_count(indexing.domain) > 0 && element_count(types[node.self()].shape) == 0)
    bad_input({}, "every index is out of range for {}", to_string(types[node.self()]));
  return indexing;
}

}  // namespace fuseproof
