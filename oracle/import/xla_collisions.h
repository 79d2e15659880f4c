#pragma once

#include "oracle/import/xla_values.h"

namespace fuseproof::xla {

/// A step lists whole operands, and an instruction may need less. This tells a real collision from one that may not be.
class Collisions {
 public:
  explicit Collisions(std::shared_ptr<const Module> module) : module_(std::move(module)) {}

  /// The computation must belong to the module.
  void add(const plan::Step& step, const Computation& computation, const Instruction& instruction,
           const std::vector<const Leaves*>& operands, const Leaves& results);

  /// This makes the object a `checker::Confirm`.
  std::optional<int64_t> operator()(checker::Proof& proof, const checker::Collision& collision) const;

 private:
  struct Source {
    const Computation* computation;
    Instruction instruction;
    Leaves results;
    std::multimap<plan::ValueId, size_t> positions = {};  ///< This says where each value stands among the operands.
  };

  std::shared_ptr<const Module> module_;
  /// The key is a step's first write, since several steps may have one name.
  std::map<plan::ValueId, Source> sources_;
};

}  // namespace fuseproof::xla
