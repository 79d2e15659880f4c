#pragma once

#include "oracle/import/xla_values.h"

namespace fuseproof::xla {

/// A step lists whole operands, and an instruction may need less. This tells a real collision from one that may not be.
class Collisions {
 public:
  explicit Collisions(std::shared_ptr<const Module> module) : module_(std::move(module)) {}

  /// The computation and the instruction are the module's.
  void add(const plan::Step& step, const Computation& computation, const Instruction& instruction,
           const std::vector<const Leaves*>& operands);

  /// A `checker::Confirm`.
  std::optional<int64_t> operator()(checker::Proof& proof, const checker::Collision& collision) const;

 private:
  struct Source {
    const Computation* computation;
    const Instruction* instruction;
    std::multimap<plan::ValueId, size_t> positions = {};  ///< Of each value among the operands.
  };

  std::shared_ptr<const Module> module_;
  std::map<plan::ValueId, Source> sources_;  ///< By the step's first write, since several may have one name.
};

}  // namespace fuseproof::xla
