#include "oracle/checker/filled_parts.h"

#include <algorithm>
#include <limits>

#include "oracle/checker/coverage.h"

namespace fuseproof::checker {
namespace {

/// Shows without a solver that the parts are disjoint. It lays the bytes out in rows, as long as one of the value's
/// strides or endless, and looks for a length at which no two parts share a column.
bool are_plainly_disjoint(std::span<const Footprint> parts, const plan::Value& value) {
  std::vector<int64_t> periods = footprint_of(value).address.strides();
  periods.push_back(std::numeric_limits<int64_t>::max());
  return std::ranges::any_of(periods, [&](int64_t period) {
    if (period <= 0) return false;
    std::vector<Columns> all;
    for (const Footprint& part : parts) {
      if (!part.is_empty()) all.push_back(columns_of(part.address - value.offset, part.extents, part.bytes, period));
    }
    std::ranges::sort(all, {}, &Columns::first);
    return std::ranges::adjacent_find(all, &Columns::meets) == all.end();
  });
}

}  // namespace

bool FilledParts::contains(plan::ValueId written) const {
  const auto found = list_->positions.find(written);
  return found != list_->positions.end() && found->second < size_;
}

void FilledParts::add(plan::ValueId written, const Footprint& footprint) {
  if (contains(written)) return;
  if (list_->footprints.size() > size_) {  // Another copy has appended different parts to the shared list.
    list_ = std::make_shared<List>(*list_);
    list_->footprints.resize(size_);
    std::erase_if(list_->positions, [&](const auto& entry) { return entry.second >= size_; });
  }
  list_->footprints.push_back(footprint);
  list_->positions[written] = size_++;

  if (!footprint.guards.empty() || !is_injective(footprint.address, footprint.extents)) bytes_.reset();
  if (!bytes_) return;
  int64_t bytes = footprint.is_empty() ? 0 : footprint.bytes;
  for (VarId var : footprint.address.variables()) bytes *= footprint.extents[index_of(var)];
  *bytes_ += bytes;
}

bool FilledParts::includes(const FilledParts& other) const {
  if (list_ == other.list_) return size_ >= other.size_;
  return std::ranges::all_of(other.list_->positions,
                             [&](const auto& entry) { return entry.second >= other.size_ || contains(entry.first); });
}

bool FilledParts::fill(Proof& proof, const plan::Value& value, std::string_view where) const {
  if (bytes_ != elements_in(value, DType::U8)) return false;
  const std::span<const Footprint> parts = footprints();
  if (proof.allows_shortcuts() && are_plainly_disjoint(parts, value)) return true;
  for (size_t a = 0; a < parts.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      if (find_overlap(proof, parts[a], parts[b], where)) return false;
    }
  }
  return true;
}

std::optional<int64_t> FilledParts::find_unfilled(Proof& proof, const Footprint& needed, std::string_view where) const {
  const auto is_as_wide = [&](const Footprint& part) { return part.bytes == needed.bytes; };
  // A recurrence reads the part that it has just written.
  for (size_t at = size_; at-- > 0 && proof.allows_shortcuts();) {
    const Footprint& part = footprints()[at];
    if (is_as_wide(part) && !part.is_empty() && plainly_covers(part, needed)) return std::nullopt;
  }
  const bool is_one_width = std::ranges::all_of(footprints(), is_as_wide);
  std::vector<Footprint> sources;
  for (const Footprint& part : footprints()) sources.push_back(is_one_width ? part : byte_by_byte(part));
  return find_uncovered(proof, is_one_width ? needed : byte_by_byte(needed), sources, where);
}

}  // namespace fuseproof::checker
