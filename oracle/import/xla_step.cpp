#include "oracle/import/xla_step.h"

#include <algorithm>

#include "oracle/import/tracer.h"
#include "oracle/import/updates.h"

namespace fuseproof::xla {
namespace {

/// These call a library, which may read and write in any order.
bool is_opaque(const Instruction& instruction) {
  static const std::set<std::string_view> opcodes = {"cholesky", "custom-call", "select-and-scatter",
                                                     "sort",     "topk",        "triangular-solve"};
  return opcodes.contains(instruction.opcode) || instruction.attribute("kind") == "kCustom";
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

  /// Lists the reads. If they `can_be_mapped`, it returns those that lie exactly where a result does, with their
  /// positions among the operands.
  std::map<plan::ValueId, std::set<size_t>> add_reads(bool can_be_mapped) {
    std::map<plan::ValueId, std::set<size_t>> replaced;
    std::set<plan::ValueId> whole;
    for (size_t i = 0; i < operands_.size(); ++i) {
      for (const auto& leaf : *operands_[i]) {
        const auto is_over_it = [&](const plan::Access& write) {
          return values_.have_one_place(write.value, leaf.second);
        };
        const bool is_target = targets_.contains({i, leaf.first});
        if (can_be_mapped && !(is_target && instruction_.is_tuple) && std::ranges::any_of(step_.writes, is_over_it)) {
          if (instruction_.is_tuple || !leaf.first.empty())
            unsupported(instruction_.loc, "%{} has several results or a tuple operand, and writes over an operand",
                        instruction_.name);
          replaced[leaf.second].insert(i);
        } else if (!is_target) {
          whole.insert(leaf.second);
        }
      }
    }
    for (plan::ValueId value : whole) step_.reads.push_back({value, std::nullopt, std::nullopt});
    return replaced;
  }

  /// The plan's index maps are affine in the domain. What needs another map is listed as a read of the whole value.
  void add_maps(plan::ValueId value, const Needs& needs) {
    plan::Access& write = step_.writes[0];
    if (needs.is_update && write.updates != value) {
      step_.reads.push_back({value, std::nullopt, std::nullopt});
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
    for (const auto& [cursor, width] : needs.elements) {
      const bool is_alike = width == needs.result_width;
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
  if (replaced.size() > 1) {
    // Two operands are in one place, which the checker will find.
    builder.add_reads(false);
  } else if (!replaced.empty()) {
    builder.add_maps(replaced.begin()->first, trace_needs(module, computation, instruction, replaced.begin()->second));
  }
  return std::move(builder).finish();
}

}  // namespace fuseproof::xla
