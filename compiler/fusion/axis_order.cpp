#include "compiler/fusion/axis_order.h"

#include <algorithm>
#include <limits>

namespace fuseproof {
namespace {

VarId axis_id(size_t axis) { return static_cast<VarId>(axis); }

/// Axes along which an index does not move count as the slowest.
int64_t pace(const Affine& index, size_t axis) {
  const int64_t stride = std::abs(index.stride(axis_id(axis)));
  return stride == 0 ? std::numeric_limits<int64_t>::max() : stride;
}

}  // namespace

VarId fastest_axis(const Affine& index) {
  return std::ranges::min(index.variables(), {}, [&](VarId var) { return pace(index, index_of(var)); });
}

void follow(const Affine& index, size_t first, size_t end, std::vector<size_t>& order) {
  std::ranges::sort(order.begin() + static_cast<ptrdiff_t>(first), order.begin() + static_cast<ptrdiff_t>(end), {},
                    [&](size_t axis) { return std::pair(-pace(index, axis), axis); });
}

void rearrange(Fusion& fusion, const std::vector<size_t>& order) {
  Shape domain;
  size_t reduced = 0;
  std::vector<Affine> replacements(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const size_t axis = order[i];
    bool merges = i > 0 && i != fusion.kept_axes();
    Fusion::for_each_index(fusion, [&](const Affine& index) {
      merges = merges && index.stride(axis_id(order[i - 1])) == index.stride(axis_id(axis)) * fusion.domain[axis];
    });
    if (merges) {
      // The merged axis steps as its innermost part does.
      domain.back() *= fusion.domain[axis];
      replacements[order[i - 1]] = {};
    } else {
      domain.push_back(fusion.domain[axis]);
      reduced += i >= fusion.kept_axes() ? 1 : 0;
    }
    replacements[axis] = Affine::of(axis_id(domain.size() - 1));
  }
  Fusion::for_each_index(fusion, [&](Affine& index) { index = index.substitute(replacements); });
  fusion.domain = domain;
  fusion.reduced_axes = reduced;
}

}  // namespace fuseproof
