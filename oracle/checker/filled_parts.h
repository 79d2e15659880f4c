#pragma once

#include <map>
#include <memory>
#include <span>

#include "oracle/checker/footprint.h"

namespace fuseproof::checker {

/// The writes that have filled parts of a blank value, as a `cat` does. Each version of the value has one part more
/// than the last, so copies share one list and differ in how much of it they see.
class FilledParts {
 public:
  /// `written` is the value that the write defines. A write that is already here, from an earlier iteration, adds
  /// nothing.
  void add(plan::ValueId written, const Footprint& footprint);

  size_t size() const { return size_; }
  std::span<const Footprint> footprints() const { return {list_->footprints.data(), size_}; }
  bool includes(const FilledParts& other) const;

  /// Says whether the parts fill the value. Parts that are in bounds and do not overlap do so once their sizes add up
  /// to its own, and that test needs no quantifier.
  bool fill(Proof& proof, const plan::Value& value, std::string_view where) const;

  /// Finds a byte of `needed` that no part has.
  std::optional<int64_t> find_unfilled(Proof& proof, const Footprint& needed, std::string_view where) const;

 private:
  struct List {
    std::vector<Footprint> footprints;
    std::map<plan::ValueId, size_t> positions;
  };

  bool contains(plan::ValueId written) const;

  std::shared_ptr<List> list_ = std::make_shared<List>();
  size_t size_ = 0;
  /// This is the sum of the parts' sizes. It is unset if a part may touch one element twice.
  std::optional<int64_t> bytes_ = 0;
};

}  // namespace fuseproof::checker
