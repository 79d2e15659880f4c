#include "props/oracle/addresses.h"

#include <algorithm>
#include <cmath>

namespace fuseproof::test {
namespace {

std::vector<Point> points_of(const Shape& shape) {
  std::vector<Point> points = {{}};
  for (int64_t size : shape) {
    std::vector<Point> longer;
    for (const Point& point : points) {
      for (int64_t i = 0; i < size; ++i) longer.emplace_back(point).push_back(i);
    }
    points = std::move(longer);
  }
  return points;
}

int64_t address_of(const plan::Value& value, const Point& element) {
  return value.offset + (size_of(value.type.dtype) * Affine(0, value.type.strides).at(element));
}

}  // namespace

Addresses addresses_of(const plan::Value& value) {
  Addresses addresses;
  for (const Point& element : points_of(value.type.shape)) addresses.push_back(address_of(value, element));
  return addresses;
}

bool is_aligned(const plan::Plan& plan, const plan::Value& value, DType dtype) {
  // The space may start at any multiple of its alignment.
  return value.offset % size_of(dtype) == 0 &&
         (plan.spaces[value.space].alignment + value.offset) % size_of(dtype) == 0;
}

std::vector<Touch> touches_of(const plan::Plan& plan, const plan::Step& step, const plan::Access& access,
                              Findings& findings) {
  const plan::Value& value = plan.values[access.value];
  std::vector<Touch> touches;
  if (!access.index) {
    for (int64_t address : addresses_of(value)) touches.push_back({{std::ssize(touches)}, address});
    return touches;
  }
  const bool by_axis = is_by_axis(value, access);
  const DType dtype = dtype_of(plan, access);
  if (!is_aligned(plan, value, dtype)) findings.add(Hazard::Misaligned, step.name);
  Shape extents = step.domain;
  extents.insert(extents.end(), access.loops.begin(), access.loops.end());
  Strides lookup_strides(extents.size());
  for (const plan::Lookup& lookup : access.lookups) {
    extents.push_back(lookup.extent);
    lookup_strides.push_back(lookup.stride);
  }
  for (Point point : points_of(extents)) {
    for (const auto& [dividend, divisor] : access.quotients)
      point.push_back(
          static_cast<int64_t>(std::floor(static_cast<double>(dividend.at(point)) / static_cast<double>(divisor))));
    if (std::ranges::any_of(access.guards, [&](const Affine& guard) { return guard.at(point) < 0; })) continue;
    Point element;
    for (const Affine& index : *access.index) {
      const int64_t size = by_axis ? value.type.shape[element.size()] : elements_in(value, dtype);
      element.push_back(index.at(point) + Affine(0, lookup_strides).at(point));
      if (element.back() < 0 || element.back() >= size) findings.add(Hazard::OutOfBounds, step.name);
    }
    point.resize(step.domain.size());
    touches.push_back({point, by_axis ? address_of(value, element) : value.offset + (element[0] * size_of(dtype))});
  }
  return touches;
}

Addresses addresses_of(const plan::Plan& plan, const plan::Step& step, const plan::Access& access, Findings& findings) {
  Addresses addresses;
  for (const Touch& touch : touches_of(plan, step, access, findings)) addresses.push_back(touch.address);
  return addresses;
}

}  // namespace fuseproof::test
