#include "props/oracle/addresses.h"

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

size_t addresses_per_point(const plan::Access& access) {
  size_t count = 1;
  for (const plan::Lookup& lookup : access.lookups) count *= static_cast<size_t>(lookup.extent);
  return count;
}

Addresses addresses_of(const plan::Plan& plan, const plan::Step& step, const plan::Access& access, Findings& findings) {
  const plan::Value& value = plan.values[access.value];
  if (!access.index) return addresses_of(value);
  const bool by_axis = is_by_axis(value, access);
  const DType dtype = dtype_of(plan, access);
  if (!is_aligned(plan, value, dtype)) findings.add(Hazard::Misaligned, step.name);
  Shape extents;
  Strides strides;
  for (const plan::Lookup& lookup : access.lookups) {
    extents.push_back(lookup.extent);
    strides.push_back(lookup.stride);
  }
  Addresses addresses;
  for (const Point& point : points_of(step.domain)) {
    for (const Point& looked_up : points_of(extents)) {
      Point element;
      for (const Affine& index : *access.index) {
        const int64_t size = by_axis ? value.type.shape[element.size()] : elements_in(value, dtype);
        element.push_back(index.at(point) + Affine(0, strides).at(looked_up));
        if (element.back() < 0 || element.back() >= size) findings.add(Hazard::OutOfBounds, step.name);
      }
      addresses.push_back(by_axis ? address_of(value, element) : value.offset + (element[0] * size_of(dtype)));
    }
  }
  return addresses;
}

}  // namespace fuseproof::test
