// How references leave a block. A storage that the block made has no name outside it, and in a loop the next iteration
// makes it again. So it moves, whole, to a *slot* of the `if` or `for`: that of the first yielded value that is in it.
// Nothing else refers to the storage, so the move cannot be seen.
//
//   yield %fresh, %row_of_fresh, %x        slot 0 = %fresh; the values are slot 0, a row of slot 0, and %x
//
// Which value is the first may be known only at run time, and then flags decide.

#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <variant>
#include <vector>

#include "compiler/passes/rewriter.h"

namespace fuseproof {

/// A known truth, or a 0-d bool tensor.
using Flag = std::variant<bool, ValueId>;

struct Spot {
  ValueId root{};  ///< The first value of a storage.
  int64_t offset = 0;

  auto operator<=>(const Spot&) const = default;
};

/// Where a tensor may lie. At run time exactly one of the flags is true.
using Reference = std::map<Spot, Flag>;

ValueId flag_as_tensor(Rewriter& rewriter, const Flag& flag);

/// The slots of one `if` or `for`. A position has one for each size of storage that it may bring.
class Slots {
 public:
  ValueId find_or_add(Rewriter& rewriter, size_t position, const TensorType& type);
  bool contains(ValueId root) const;
  std::vector<ValueId> all() const;

 private:
  std::map<std::tuple<size_t, DType, int64_t>, ValueId> slots_;
};

struct Handover {
  std::vector<Reference> references;    ///< These are the references of the yielded values, after the moves.
  std::map<ValueId, ValueId> contents;  ///< Each slot is to hold this value.
};

/// Emits what is needed to decide the moves, but not the moves.
Handover hand_over(Rewriter& rewriter, const std::vector<Reference>& yields, Slots& slots,
                   const std::function<bool(ValueId root)>& must_move);

}  // namespace fuseproof
