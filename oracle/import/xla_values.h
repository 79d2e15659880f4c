#pragma once

#include "oracle/import/xla_plan.h"

namespace fuseproof::xla {

/// The plan's value for each array in an instruction's result, by its place in the tuple. Empty arrays have none.
using Leaves = std::map<Shape, plan::ValueId>;

Leaves part_of(const Leaves& tuple, int64_t index);

/// The place among the instruction's leaves of one of its results.
size_t leaf_of(const Instruction& instruction, const Leaves& results, plan::ValueId result);

/// Whether the two values take the very same bytes.
bool have_one_place(const plan::Value& a, const plan::Value& b);

/// Makes the plan's spaces and values from XLA's allocations and slots.
///
/// A value is a flat array of some dtype of the right width, since a bitcast may change both shape and type.
class Values {
 public:
  Values(const BufferAssignment& assignment, ImportedPlan& imported);

  bool has_slot(const Instruction& instruction, const Leaf& leaf) const;
  [[noreturn]] void report_missing_slot(const Instruction& instruction, const Leaf& leaf) const;
  plan::ValueId add(const Instruction& instruction, const Leaf& leaf, const std::string& suffix = "");
  Leaves add_all(const Instruction& instruction);

  const plan::Value& operator[](plan::ValueId value) const { return imported_.plan.values[value]; }
  bool have_one_place(plan::ValueId a, plan::ValueId b) const;
  const Allocation& allocation_of(plan::ValueId value) const;
  /// Declares the plan unsafe. Only the first objection is kept.
  void object(std::string explanation);

 private:
  const BufferAssignment& assignment_;
  ImportedPlan& imported_;
  std::map<std::string, int> uses_of_names_;  ///< A computation may be called from several places.
};

}  // namespace fuseproof::xla
