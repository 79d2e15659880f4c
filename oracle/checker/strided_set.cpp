#include "oracle/checker/strided_set.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/id.h"

namespace fuseproof::checker {

std::vector<Run> sorted_runs(const Affine& affine, const Shape& extents) {
  std::vector<Run> runs;
  for (VarId var : affine.variables()) {
    if (extents[index_of(var)] > 1) runs.push_back({std::abs(affine.stride(var)), extents[index_of(var)]});
  }
  std::ranges::sort(runs);
  return runs;
}

StridedSet strided_set_of(const Affine& affine, const Shape& extents) {
  StridedSet strided{affine.lowest(extents), {}};
  for (const Run& run : sorted_runs(affine, extents)) {
    const auto finer = std::ranges::find_if(
        strided.runs, [&](const Run& r) { return run.stride % r.stride == 0 && run.stride / r.stride <= r.count; });
    if (finer == strided.runs.end()) {
      strided.runs.push_back(run);
    } else {
      finer->count += (run.count - 1) * (run.stride / finer->stride);
    }
  }
  return strided;
}

bool spans(const StridedSet& strided, int64_t step, int64_t low, int64_t high) {
  if (strided.runs.empty()) return low == strided.first && high == strided.first;
  return strided.runs.size() == 1 && strided.runs[0].stride == step && strided.first <= low &&
         high <= strided.first + (step * (strided.runs[0].count - 1));
}

bool lies_within(const StridedSet& inner, StridedSet outer) {
  int64_t distance = inner.first - outer.first;
  if (distance < 0) return false;
  for (Run& run : std::views::reverse(outer.runs)) {
    run.count -= distance / run.stride;
    distance %= run.stride;
  }
  for (const Run& run : inner.runs) {
    auto coarsest_first = std::views::reverse(outer.runs);
    const auto host = std::ranges::find_if(coarsest_first, [&](const Run& r) { return run.stride % r.stride == 0; });
    if (host == coarsest_first.end()) return false;
    host->count -= (run.count - 1) * (run.stride / host->stride);
  }
  return distance == 0 && std::ranges::all_of(outer.runs, [](const Run& run) { return run.count > 0; });
}

Columns columns_of(const Affine& address, const Shape& extents, int64_t bytes, int64_t period) {
  std::vector<int64_t> strides = address.strides();
  std::ranges::replace_if(strides, [&](int64_t stride) { return stride % period == 0; }, 0);
  const Affine column(address.offset() % period, std::move(strides));
  const Columns found{period, column.lowest(extents), column.highest(extents) + bytes - 1};
  return found.first >= 0 && found.last < period ? found : Columns{period, 0, period - 1};
}

Columns either(const Columns& a, const Columns& b) {
  return a.period == b.period ? Columns{a.period, std::min(a.first, b.first), std::max(a.last, b.last)} : Columns{};
}

}  // namespace fuseproof::checker
