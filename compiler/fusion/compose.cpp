#include "compiler/fusion/compose.h"

#include <algorithm>

namespace fuseproof {
namespace {

struct Run {
  int64_t size;
  int64_t stride;
};

/// Returns the runs from the innermost on. Axes that step evenly are one run, and need no division between them.
std::vector<Run> runs_of(const Shape& shape, const Strides& strides) {
  std::vector<Run> runs;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!runs.empty() && strides[axis] == runs.back().size * runs.back().stride) {
      runs.back().size *= shape[axis];
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  return runs;
}

template <class Function>
Affine each_coefficient(const Affine& affine, const Function& function) {
  std::vector<int64_t> strides = affine.strides();
  std::ranges::transform(strides, strides.begin(), function);
  return Affine(function(affine.offset()), std::move(strides));
}

}  // namespace

std::variant<Affine, NeedsSplit, NotAffine> compose(const Affine& position, const Shape& domain, const Shape& shape,
                                                    const Strides& strides) {
  Affine result;
  Affine rest = position;
  for (const Run& run : runs_of(shape, strides)) {
    const Affine digit = each_coefficient(rest, [&](int64_t c) { return c % run.size; });
    if (digit.lowest(domain) < 0 || digit.highest(domain) >= run.size) {
      for (size_t axis = 0; axis < digit.strides().size(); ++axis) {
        const int64_t step = std::abs(digit.strides()[axis]);
        if (step == 0 || run.size % step != 0) continue;
        const int64_t inner = run.size / step;
        if (domain[axis] > inner && domain[axis] % inner == 0) return NeedsSplit{axis, inner};
      }
      return NotAffine{};
    }
    result += digit * run.stride;
    rest = each_coefficient(rest, [&](int64_t c) { return c / run.size; });
  }
  return result;
}

bool is_one_to_one(const Affine& index, const Shape& domain, size_t axes) {
  if (index.strides().size() > axes) return false;
  std::vector<Run> runs;
  for (size_t axis = 0; axis < axes; ++axis)
    runs.push_back({domain[axis], std::abs(index.stride(static_cast<VarId>(axis)))});
  std::ranges::sort(runs, {}, &Run::stride);
  int64_t reach = 0;
  for (const Run& run : runs) {
    if (run.stride <= reach) return false;
    reach += run.stride * (run.size - 1);
  }
  return true;
}

}  // namespace fuseproof
