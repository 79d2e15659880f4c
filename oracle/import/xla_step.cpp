#include "oracle/import/xla_step.h"

#include <algorithm>

#include "oracle/import/lockstep_results.h"
#include "oracle/import/updates.h"

namespace fuseproof::xla {
namespace {

/// The plan's index maps are for one result, and count whole bytes.
bool has_index_maps(const Instruction& instruction) {
  return !instruction.is_tuple && instruction.leaves[0].packed_bits == 0;
}

class StepBuilder {
 public:
  StepBuilder(const Instruction& instruction, const std::vector<const Leaves*>& operands, const Values& values)
      : instruction_(instruction),
        operands_(operands),
        values_(values),
        step_{instruction.name, {instruction.loc.line}, {}, 0, {}, {}, {}} {}

  void add_writes(const Leaves& results, const std::vector<Update>& updates) {
    for (const auto& [path, value] : results) {
      step_.writes.push_back({value, std::nullopt, std::nullopt});
      for (const auto& [alias, is_optional, is_also_read] : updates) {
        if (alias.result_path != path) continue;
        if (alias.source >= operands_.size() || !operands_[alias.source]->contains(alias.source_path))
          bad_input(instruction_.loc, "%{} updates an operand that it does not have", instruction_.name);
        const plan::ValueId target = operands_[alias.source]->at(alias.source_path);
        if (is_optional && !values_.have_one_place(value, target)) continue;
        if (values_[value].type != values_[target].type && values_.have_one_place(value, target))
          unsupported(instruction_.loc, "%{} updates an operand whose elements have another width", instruction_.name);
        step_.writes.back().updates = target;
        if (!is_also_read) targets_.emplace(alias.source, alias.source_path);
      }
    }
  }

  /// Lists the reads. If they `can_be_mapped`, it returns instead those that lie exactly where a result does, with
  /// their positions among the operands.
  std::map<plan::ValueId, std::set<size_t>> add_reads(bool can_be_mapped) {
    std::map<plan::ValueId, std::set<size_t>> replaced;
    std::set<plan::ValueId> whole;
    for (size_t i = 0; i < operands_.size(); ++i) {
      for (const auto& [path, value] : *operands_[i]) {
        const bool is_target = targets_.contains({i, path});
        if (can_be_mapped && path.empty() && write_over(value) != nullptr && !(is_target && instruction_.is_tuple)) {
          replaced[value].insert(i);
        } else if (!is_target) {
          whole.insert(value);
        }
      }
    }
    for (plan::ValueId value : whole) add_read(value);
    return replaced;
  }

  void add_read(plan::ValueId value) { step_.reads.push_back({value, std::nullopt, std::nullopt}); }

  plan::Access* write_over(plan::ValueId value) {
    const auto found = std::ranges::find_if(
        step_.writes, [&](const plan::Access& write) { return values_.have_one_place(write.value, value); });
    return found == step_.writes.end() ? nullptr : &*found;
  }

  /// A result that is shown to be safe on an operand counts as an update of it, which needs all of it beforehand.
  bool take_as_update(plan::ValueId value) {
    plan::Access& write = *write_over(value);
    if (write.updates.value_or(value) != value || values_[value].type != values_[write.value].type) return false;
    write.updates = value;
    return true;
  }

  /// The plan's index maps are affine in the domain. What needs another map is listed as a read of the whole value.
  void add_maps(plan::ValueId value, const Needs& needs) {
    plan::Access& write = step_.writes[0];
    if (needs.is_update && write.updates != value) {
      add_read(value);
      return;
    }
    // An element of 16 bytes is two of the plan's, along one more axis.
    const bool is_wide = needs.result_width > 8;
    const auto index_of = [&](const Affine& position) {
      return std::vector{is_wide ? (position * 2) + Affine::of(static_cast<VarId>(needs.domain.size())) : position};
    };
    step_.domain = needs.domain;
    if (is_wide) step_.domain.push_back(2);
    if (!needs.has_moving_window) write.index = index_of(needs.write);

    std::set<std::optional<std::vector<Affine>>> indices;
    for (const auto& [cursor, width, packed_bits] : needs.elements) {
      const bool is_alike = width == needs.result_width && packed_bits == 0;
      if (is_alike && (cursor.is_in_step() || needs.domain.empty())) {
        // A window that may lie anywhere needs all of its target anyway.
        if (write.index) indices.insert(write.index);
      } else if (is_alike && write.index && cursor.is_exact && !cursor.is_remapped &&
                 cursor.position.strides().size() <= needs.domain.size()) {
        indices.insert(index_of(cursor.position));
      } else {
        indices.insert(std::nullopt);
      }
    }
    for (const std::optional<std::vector<Affine>>& index : indices) {
      if (index && values_[value].type != values_[write.value].type)
        unsupported(instruction_.loc, "%{} writes over an operand that it sees through a bitcast to another width",
                    instruction_.name);
      step_.reads.push_back({value, index, std::nullopt});
    }
  }

  plan::Step finish() && { return std::move(step_); }

 private:
  const Instruction& instruction_;
  const std::vector<const Leaves*>& operands_;
  const Values& values_;
  plan::Step step_;
  std::set<std::pair<size_t, Shape>> targets_;  ///< These operands are only updated, which does not count as a read.
};

}  // namespace

plan::Step step_of(const Module& module, const Computation& computation, const Instruction& instruction,
                   const std::vector<const Leaves*>& operands, const Leaves& results, const Values& values) {
  StepBuilder builder(instruction, operands, values);
  builder.add_writes(results, updates_of(module, instruction));
  auto replaced = builder.add_reads(!is_opaque(instruction));
  if (!replaced.empty() && !has_index_maps(instruction)) {
    for (const auto& [value, positions] : replaced) {
      const size_t leaf = leaf_of(instruction, results, builder.write_over(value)->value);
      if (!may_replace(module, computation, instruction, positions, leaf) || !builder.take_as_update(value))
        builder.add_read(value);
    }
  } else if (replaced.size() > 1) {
    // Two operands are in one place, which the checker will find.
    builder.add_reads(false);
  } else if (!replaced.empty()) {
    builder.add_maps(replaced.begin()->first, trace_needs(module, computation, instruction, replaced.begin()->second));
  }
  return std::move(builder).finish();
}

}  // namespace fuseproof::xla
