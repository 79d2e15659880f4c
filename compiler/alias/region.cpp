#include "compiler/alias/region.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace fuseproof {
namespace {

/// Decides whether a sum of terms `stride * x`, with each x from 0 to its own limit, can equal a given number. That is
/// NP-complete, but when the strides come from ordinary views, taking the largest first leaves one or two choices for
/// each.
class SumSearch {
 public:
  explicit SumSearch(const std::map<int64_t, int64_t>& most_by_stride) {
    for (const auto& [stride, most] : most_by_stride) {
      const Term below = terms_.empty() ? Term{} : terms_.back();
      terms_.push_back({stride, most, below.reach + (stride * most), std::gcd(below.divisor, stride)});
    }
  }

  bool may_reach(int64_t target) { return may_reach(target, terms_.size()); }

 private:
  struct Term {
    int64_t stride = 0;
    int64_t most = 0;
    int64_t reach = 0;    ///< This term and the smaller ones add up to at most this.
    int64_t divisor = 0;  ///< This divides the strides of this term and the smaller ones.
  };

  bool may_reach(int64_t target, size_t count) {
    if (count == 0) return target == 0;
    const Term& term = terms_[count - 1];
    if (target < 0 || target > term.reach || target % term.divisor != 0) return false;
    const int64_t rest = term.reach - (term.stride * term.most);
    const int64_t last = std::min(term.most, target / term.stride);
    for (int64_t x = std::max<int64_t>(ceil_div(target - rest, term.stride), 0); x <= last; ++x) {
      if (--effort_ < 0 || may_reach(target - (x * term.stride), count - 1)) return true;
    }
    return false;
  }

  std::vector<Term> terms_;
  int effort_ = 2000;
};

/// A kernel's lookups add axes to its region, whose sizes may then multiply to more than 64 bits hold.
bool is_empty(const Region& region) { return region.offset && std::ranges::count(region.type.shape, 0) > 0; }

/// The coordinates in `type` of the element that lies `distance` from its first.
std::optional<Shape> coordinates_at(int64_t distance, const TensorType& type) {
  std::vector<size_t> axes(type.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](size_t axis) { return std::pair(-type.strides[axis], axis); });
  Shape coordinates(axes.size());
  for (size_t axis : axes) {
    if (type.shape[axis] == 1 || type.strides[axis] == 0 || distance < 0) continue;
    coordinates[axis] = distance / type.strides[axis];
    distance %= type.strides[axis];
  }
  return distance == 0 ? std::optional(coordinates) : std::nullopt;
}

}  // namespace

bool may_overlap(const Region& a, const Region& b) {
  if (a.storage != b.storage || is_empty(a) || is_empty(b)) return false;
  if (!a.offset || !b.offset) return true;
  // The regions overlap if an address of `a` minus an address of `b` can be 0. An axis that is subtracted is counted
  // from its far end instead, so that every stride is positive.
  std::map<int64_t, int64_t> most_by_stride;
  int64_t target = (*b.offset * size_of(b.type.dtype)) - (*a.offset * size_of(a.type.dtype));
  const auto add_axis = [&](int64_t stride, int64_t size) {
    if (stride == 0 || size == 1) return;
    most_by_stride[std::abs(stride)] += size - 1;
    if (stride < 0) target -= stride * (size - 1);
  };
  for (const auto& [type, sign] : {std::pair(&a.type, 1), std::pair(&b.type, -1)}) {
    add_axis(sign, size_of(type->dtype));
    for (size_t axis = 0; axis < type->shape.size(); ++axis)
      add_axis(sign * type->strides[axis] * size_of(type->dtype), type->shape[axis]);
  }
  return SumSearch(most_by_stride).may_reach(target);
}

bool covers(const Region& outer, const Region& inner) {
  return outer.storage == inner.storage && (!outer.offset || same_part_of(outer, outer, inner));
}

std::optional<Region> same_part_of(const Region& other, const Region& outer, const Region& inner) {
  if (outer.storage != inner.storage || !other.offset || !outer.offset || !inner.offset ||
      outer.type.dtype != inner.type.dtype || is_empty(inner)) {
    return std::nullopt;
  }
  const auto in_other = [&](const Shape& steps) {
    return std::inner_product(steps.begin(), steps.end(), other.type.strides.begin(), int64_t{0});
  };
  std::optional<Shape> farthest = coordinates_at(*inner.offset - *outer.offset, outer.type);
  if (!farthest) return std::nullopt;
  Region part{other.storage, *other.offset + in_other(*farthest),
              TensorType::contiguous(other.type.dtype, inner.type.shape)};
  for (size_t axis = 0; axis < inner.type.shape.size(); ++axis) {
    if (inner.type.shape[axis] == 1) continue;
    const std::optional<Shape> step = coordinates_at(inner.type.strides[axis], outer.type);
    if (!step) return std::nullopt;
    part.type.strides[axis] = in_other(*step);
    for (size_t i = 0; i < step->size(); ++i) (*farthest)[i] += (*step)[i] * (inner.type.shape[axis] - 1);
  }
  return std::ranges::equal(*farthest, outer.type.shape, std::less()) ? std::optional(part) : std::nullopt;
}

}  // namespace fuseproof
