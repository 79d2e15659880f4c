#include "compiler/figures.h"

#include <algorithm>
#include <map>

#include "compiler/fusion/compose.h"
#include "compiler/sector_use.h"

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

/// The most that an access with lookups can touch: something new at each point, until there is nothing new.
int64_t most_looked_up(const plan::Access& access, const Affine& index, const Shape& domain) {
  int64_t reachable = element_count(footprint_of(index, domain, 1).domain);
  for (const plan::Lookup& lookup : access.lookups) reachable = checked_mul(reachable, lookup.extent);
  return std::min(reachable, element_count(domain));
}

int64_t distinct_bytes(const plan::Plan& plan, const std::vector<plan::Access>& accesses, const Shape& domain) {
  std::map<plan::ValueId, int64_t> units;  // The narrowest dtype as which each value is seen.
  for (const plan::Access& access : accesses) {
    int64_t& unit = units.try_emplace(access.value, size_of(plan.values[access.value].type.dtype)).first->second;
    unit = std::min(unit, size_of(dtype_of(plan, access)));
  }
  int64_t bytes = 0;
  std::map<plan::ValueId, std::vector<Footprint>> by_value;
  for (const plan::Access& access : accesses) {
    if (!access.index) {
      bytes += elements_in(plan.values[access.value], DType::U8);
      continue;
    }
    const int64_t size = size_of(dtype_of(plan, access));
    if (access.lookups.empty()) {
      by_value[access.value].push_back(footprint_of(access.index->front(), domain, size / units[access.value]));
    } else {
      bytes += most_looked_up(access, access.index->front(), domain) * size;
    }
  }
  for (const auto& [value, footprints] : by_value)
    bytes += distinct_elements(footprints, elements_in(plan.values[value], DType::U8) / units[value]) * units[value];
  return bytes;
}

/// A scatter that adds also reads what it writes.
bool adds(const kernel::Body& body) {
  bool found = false;
  for_each_transfer(body, [&](const kernel::Transfer& transfer) { found |= transfer.adds; });
  return found;
}

int64_t traffic(const plan::Plan& plan, const plan::Sequence& sequence) {
  int64_t bytes = 0;
  for (const plan::Item& item : sequence) {
    if (const auto* step = std::get_if<plan::Step>(&item.content)) {
      bytes = checked_add(bytes, distinct_bytes(plan, step->reads, step->domain) +
                                     (distinct_bytes(plan, step->writes, step->domain) *
                                      (step->kernel && adds(step->kernel->body) ? 2 : 1)));
    } else if (const auto* branch = std::get_if<plan::Branch>(&item.content)) {
      bytes = checked_add(bytes, std::max(traffic(plan, branch->then_body), traffic(plan, branch->else_body)));
    } else if (const auto* loop = std::get_if<plan::Loop>(&item.content)) {
      bytes = checked_add(bytes, checked_mul(loop->trips, traffic(plan, loop->body)));
    }
  }
  return bytes;
}

}  // namespace

Figures figures_of(const plan::Plan& plan) {
  Figures figures;
  figures.dram_bytes = traffic(plan, plan.body);
  figures.sector_use = sector_use(plan);
  for (const plan::Space& space : plan.spaces)
    figures.arena_bytes += space.kind == plan::SpaceKind::Arena ? space.bytes : 0;
  plan::for_each_step(plan.body, [&](const plan::Step& step) {
    if (!step.kernel) return;
    ++figures.kernels;
    figures.shared_bytes = std::max(figures.shared_bytes, step.kernel->shared.bytes);
    figures.local_bytes = std::max(figures.local_bytes, step.kernel->local.bytes);
  });
  return figures;
}

}  // namespace fuseproof
