#include "fuzz/check/packing.h"

namespace fuseproof::fuzz {
namespace {

std::vector<Allocation> allocations_of(const minimalloc::Problem& problem) {
  std::vector<Allocation> allocations;
  for (const minimalloc::Buffer& buffer : problem.buffers) {
    allocations.push_back({buffer.bytes, buffer.alignment, {}, buffer.offset});
    for (const auto& [begin, end, low, high] : buffer.uses) allocations.back().uses.push_back({begin, end, low, high});
  }
  return allocations;
}

std::optional<checker::Witness> flaw_of(const minimalloc::Problem& solved, std::optional<int64_t> capacity) {
  checker::Solver solver;
  checker::Report report = check_imported(minimalloc::plan_of(solved, capacity), solver);
  if (report.verdict == Verdict::Unknown) unsupported({}, "the offsets cannot be proved: {}", report.unknown_because);
  return std::move(report.witness);
}

void require_sound_fixed_offsets(const minimalloc::Problem& problem) {
  minimalloc::Problem fixed;
  for (const minimalloc::Buffer& buffer : problem.buffers) {
    if (buffer.offset) fixed.buffers.push_back(buffer);
  }
  if (const auto flaw = flaw_of(fixed, std::nullopt))
    bad_input({}, "the offsets that the file fixes cannot hold: {}", flaw->explanation);
}

}  // namespace

Packing pack_table(minimalloc::Problem& problem, int64_t capacity, const Effort& effort) {
  require_sound_fixed_offsets(problem);
  Packing packing = pack_arena(allocations_of(problem), capacity, effort);
  for (size_t i = 0; i < problem.buffers.size(); ++i) problem.buffers[i].offset = packing.offsets[i];
  if (const auto flaw = flaw_of(problem, packing.bytes)) internal_error("the packing is wrong: {}", flaw->explanation);
  return packing;
}

}  // namespace fuseproof::fuzz
