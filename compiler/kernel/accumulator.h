#pragma once

#include "compiler/fusion/fusion.h"
#include "compiler/kernel/builder.h"
#include "compiler/options.h"

namespace fuseproof {

/// A partial result of a reduction: its value and, for argmax and argmin, then its position.
using Partial = std::vector<kernel::RegId>;

/// Emits the arithmetic of one reduction.
class Accumulator {
 public:
  Accumulator(KernelBuilder& builder, const Fusion& fusion, size_t number)
      : builder_(builder), reduction_(fusion.reductions[number]), dtype_(fusion.terms[reduction_.inputs[0]].dtype) {}

  /// Returns fresh registers that hold the result of reducing nothing.
  Partial identity() const;
  /// Updates `total`. The outcome does not depend on which partial results meet first, rounding aside.
  void combine(const Partial& total, const Partial& other) const;

  /// Updates `total` only in the threads where `condition` holds.
  void combine_if(kernel::RegId condition, const Partial& total, const Partial& other) const;
  /// The dtype that the program declares for the result.
  DType declared_dtype() const { return reduction_.declared_dtype; }

 private:
  bool wants_largest() const { return reduction_.combiner == Combiner::Max || reduction_.combiner == Combiner::Argmax; }
  kernel::ScalarOp scalar_op() const;
  kernel::RegId beats(const Partial& challenger, const Partial& holder) const;

  KernelBuilder& builder_;
  const Fusion::Reduction& reduction_;
  DType dtype_;
};

}  // namespace fuseproof
