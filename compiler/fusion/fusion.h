#pragma once

#include <vector>

#include "compiler/alias/alias_db.h"
#include "compiler/fusion/terms.h"
#include "compiler/plan/plan.h"

namespace fuseproof {

enum class Combiner : uint8_t { Sum, Product, Max, Min, Argmax, Argmin };

/// What one kernel computes, before any thread is assigned: terms over a domain. A *row* is one point of its kept
/// axes, and every reduction runs along all of a row.
///
/// The domain is the kept axes and then the reduced ones. Each index is a position in a storage, affine in those axes.
struct Fusion {
  struct Read {
    StorageId storage{};
    bool is_literal = false;  ///< It reads the data of the `tensor(...)` statement that would fill the storage.
    DType dtype = DType::F32;
    Affine index;
    std::vector<plan::Lookup> lookups = {};
    int line = 0;             ///< An index that is out of range is reported at this line.
    bool is_partial = false;  ///< It reads no storage, but the partial results of the kernel before.

    bool operator==(const Read&) const = default;
  };

  struct Write {
    const Node* node = nullptr;
    StorageId storage{};
    Affine index;
    TermId value{};
    bool in_reduction_loop = false;  ///< It happens at every point of the domain, and not once for each row.
    std::vector<plan::Lookup> lookups = {};
    std::vector<TermId> looked_up = {};  ///< These terms give the coordinate of each lookup.
    bool adds = false;
    bool is_partial = false;  ///< It writes no storage, but one block's share of a reduction.
  };

  struct Reduction {
    Combiner combiner = Combiner::Sum;
    bool is_scan = false;
    /// It combines a term of the accumulator's dtype. For argmax and argmin, a second term gives the position.
    std::vector<TermId> inputs;
    std::vector<TermId> results;        ///< One `Reduced` term for each input.
    DType declared_dtype = DType::F32;  ///< The program declares this dtype; the accumulator may be wider.
  };

  Shape domain;
  size_t reduced_axes = 0;
  Terms terms;
  std::vector<Read> reads;
  std::vector<Affine> positions;      ///< These indices are used as numbers.
  std::vector<Reduction> reductions;  ///< Each comes after those whose results it needs.
  std::vector<Write> writes;
  std::vector<int> lines;
  int64_t parts = 1;  ///< This many blocks share a row. Above 1, a second kernel combines their results.

  size_t kept_axes() const { return domain.size() - reduced_axes; }

  int64_t rows() const { return element_count({domain.begin(), domain.end() - static_cast<ptrdiff_t>(reduced_axes)}); }
  int64_t row_length() const { return element_count(domain) / rows(); }
  /// The row-major position along the axes from `first` up to `end`.
  Affine position_in(size_t first, size_t end) const {
    Affine position;
    for (size_t axis = first; axis < end; ++axis)
      position = position * domain[axis] + Affine::of(static_cast<VarId>(axis));
    return position;
  }
  bool is_scan() const { return !reductions.empty() && reductions[0].is_scan; }
  /// A scatter has no reduction. Its "reduced" axes are those along which points may collide, so one thread takes them.
  bool is_scatter() const { return !writes.front().lookups.empty(); }

  template <class Self, class Visit>
  static void for_each_index(Self& fusion, const Visit& visit) {
    for (auto& read : fusion.reads) visit(read.index);
    for (auto& write : fusion.writes) visit(write.index);
    for (auto& position : fusion.positions) visit(position);
  }
};

}  // namespace fuseproof
