#include "compiler/memory/traffic.h"

#include <algorithm>

#include "compiler/fusion/compose.h"

namespace fuseproof {
namespace {

/// An index without the axes that it ignores.
struct Footprint {
  Affine index;
  Shape domain;
};

/// `width` is how many units an element takes.
Footprint footprint_of(const Affine& index, const Shape& domain, int64_t width) {
  Shape used;
  Strides strides;
  for (VarId axis : index.variables()) {
    used.push_back(domain[index_of(axis)]);
    strides.push_back(index.stride(axis) * width);
  }
  if (width > 1) {
    used.push_back(width);
    strides.push_back(1);
  }
  return {Affine(index.offset() * width, strides), used};
}

void mark(const Footprint& footprint, size_t axis, int64_t at, std::vector<bool>& touched) {
  if (axis == footprint.domain.size()) {
    touched[static_cast<size_t>(at)] = true;
    return;
  }
  for (int64_t i = 0; i < footprint.domain[axis]; ++i)
    mark(footprint, axis + 1, at + (i * footprint.index.strides()[axis]), touched);
}

int64_t distinct_elements(const std::vector<Footprint>& footprints, int64_t elements) {
  for (const auto& [index, domain] : footprints) {
    const bool is_all = footprints.size() == 1 || element_count(domain) == elements;
    if (is_all && is_one_to_one(index, domain, domain.size())) return element_count(domain);
  }
  std::vector<bool> touched(static_cast<size_t>(elements));
  for (const Footprint& footprint : footprints) mark(footprint, 0, footprint.index.offset(), touched);
  return std::count(touched.begin(), touched.end(), true);
}

/// Bounds what an access with lookups can touch, by assuming a new element at each point until none is left.
int64_t most_looked_up(const Touch& touch, const Shape& domain) {
  int64_t reachable = element_count(footprint_of(touch.index, domain, 1).domain);
  for (const plan::Lookup& lookup : touch.lookups) reachable = checked_mul(reachable, lookup.extent);
  return std::min(reachable, element_count(domain));
}

}  // namespace

int64_t distinct_bytes(const std::vector<Touch>& touches, const TensorType& storage, const Shape& domain) {
  // It becomes the size of the narrowest dtype through which the storage is accessed.
  int64_t unit = size_of(storage.dtype);
  for (const Touch& touch : touches) unit = std::min(unit, size_of(touch.dtype));
  int64_t bytes = 0;
  std::vector<Footprint> footprints;
  for (const Touch& touch : touches) {
    if (touch.lookups.empty()) {
      footprints.push_back(footprint_of(touch.index, domain, size_of(touch.dtype) / unit));
    } else {
      bytes += most_looked_up(touch, domain) * size_of(touch.dtype);
    }
  }
  const int64_t units = element_count(storage.shape) * size_of(storage.dtype) / unit;
  return footprints.empty() ? bytes : bytes + (distinct_elements(footprints, units) * unit);
}

}  // namespace fuseproof
