#include "oracle/import/index_cursor.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/id.h"

namespace fuseproof::xla {

Affine Cursor::new_variable(int64_t extent) {
  if (extent <= 1) return {};
  extents.push_back(extent);
  return Affine::of(static_cast<VarId>(extents.size() - 1));
}

void Cursor::substitute(VarId var, const Affine& replacement) {
  const auto apply = [&](Affine& affine) { affine += (replacement - Affine::of(var)) * affine.stride(var); };
  apply(written);
  apply(window_start);
  apply(position);
  std::ranges::for_each(coordinates, apply);
  is_remapped = true;
}

/// Cuts in two each variable whose steps run across a stride of `boundary`.
void Cursor::split_at(int64_t boundary) {
  for (VarId var : position.variables()) {
    const int64_t stride = std::abs(position.stride(var));
    const int64_t inner = boundary / stride;
    const int64_t extent = extents[index_of(var)];
    if (inner <= 1 || boundary % stride != 0 || extent <= inner || extent % inner != 0) continue;
    extents[index_of(var)] = inner;
    substitute(var, (new_variable(extent / inner) * inner) + Affine::of(var));
  }
}

bool Cursor::unravel(const Leaf& shape) {
  const Strides strides = shape.strides();
  for (size_t axis : shape.minor_to_major) split_at(strides[axis]);
  coordinates.assign(strides.size(), {});
  Affine rest = position;
  for (size_t axis : std::views::reverse(shape.minor_to_major)) {
    if (shape.sizes[axis] == 1) continue;
    Affine& coordinate = coordinates[axis] = Affine(rest.offset() / strides[axis]);
    for (VarId var : rest.variables()) coordinate += Affine::of(var, rest.stride(var) / strides[axis]);
    if (coordinate.lowest(extents) < 0 || coordinate.highest(extents) >= shape.sizes[axis]) return false;
    rest = rest - (coordinate * strides[axis]);
  }
  return rest.lowest(extents) == 0 && rest.highest(extents) == 0;
}

void Cursor::ravel(const Leaf& shape) {
  const Strides strides = shape.strides();
  position = {};
  for (size_t axis = 0; axis < strides.size(); ++axis) position += coordinates[axis] * strides[axis];
  coordinates.clear();
}

Cursor::Range Cursor::narrow(size_t axis, int64_t size) {
  const Affine coordinate = coordinates[axis];
  const int64_t lowest = coordinate.lowest(extents);
  const int64_t highest = coordinate.highest(extents);
  if (highest < 0 || lowest >= size) return Range::Empty;
  if (lowest >= 0 && highest < size) return Range::Narrowed;
  if (coordinate.variables().size() != 1) return Range::NotABox;

  const VarId var = coordinate.variables()[0];
  const int64_t stride = std::abs(coordinate.stride(var));
  const int64_t below = ceil_div(std::max<int64_t>(-lowest, 0), stride);
  const int64_t above = ceil_div(std::max<int64_t>(highest - size + 1, 0), stride);
  const int64_t left = extents[index_of(var)] - below - above;
  if (left <= 0) return Range::Empty;
  extents[index_of(var)] = left;
  substitute(var, (left > 1 ? Affine::of(var) : Affine()) + (coordinate.stride(var) > 0 ? below : above));
  return Range::Narrowed;
}

bool Cursor::is_in_step() const {
  const Affine distance = position - written;
  return distance.lowest(extents) == 0 && distance.highest(extents) == 0;
}

}  // namespace fuseproof::xla
