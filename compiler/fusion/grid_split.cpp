#include "compiler/fusion/grid_split.h"

#include <map>

namespace fuseproof {
namespace {

/// Builds a fusion from parts of another, leaving out the terms and reads that those do not need.
class Excerpt {
 public:
  explicit Excerpt(const Fusion& whole) : whole_(whole) { part.lines = whole.lines; }

  TermId copy(TermId id) {
    if (const auto known = copies_.find(id); known != copies_.end()) return known->second;
    Term term = whole_.terms[id];
    for (TermId& operand : term.operands) operand = copy(operand);
    const auto number = static_cast<size_t>(term.integer);
    if (term.kind == Term::Kind::Load) return copies_[id] = load(whole_.reads[number], term.operands);
    if (term.kind == Term::Kind::Index) {
      term.integer = std::ssize(part.positions);
      part.positions.push_back(whole_.positions[number]);
    }
    return copies_[id] = part.terms.add(term);
  }

  TermId load(const Fusion::Read& read, const std::vector<TermId>& looked_up = {}) {
    part.reads.push_back(read);
    return part.terms.add(
        {.kind = Term::Kind::Load, .dtype = read.dtype, .integer = std::ssize(part.reads) - 1, .operands = looked_up});
  }

  void add_reduction(Fusion::Reduction reduction, std::vector<TermId> inputs) {
    reduction.inputs = std::move(inputs);
    for (TermId& result : reduction.results) result = copy(result);
    part.reductions.push_back(std::move(reduction));
  }

  void add_writes(bool in_reduction_loop) {
    for (Fusion::Write write : whole_.writes) {
      if (write.in_reduction_loop != in_reduction_loop) continue;
      write.value = copy(write.value);
      part.writes.push_back(std::move(write));
    }
  }

  Fusion part;

 private:
  const Fusion& whole_;
  std::map<TermId, TermId> copies_;
};

Fusion first_kernel(const Fusion& fusion) {
  Excerpt first(fusion);
  first.part.domain = fusion.domain;
  first.part.reduced_axes = fusion.reduced_axes;
  first.part.parts = fusion.parts;
  for (const Fusion::Reduction& reduction : fusion.reductions) {
    std::vector<TermId> inputs;
    for (TermId input : reduction.inputs) inputs.push_back(first.copy(input));
    first.add_reduction(reduction, inputs);
    for (TermId result : first.part.reductions.back().results) {
      first.part.writes.push_back({.node = fusion.writes[0].node,
                                   .index = fusion.position_in(0, fusion.kept_axes()),
                                   .value = result,
                                   .is_partial = true});
    }
  }
  first.add_writes(true);
  return std::move(first.part);
}

Fusion second_kernel(const Fusion& fusion) {
  Excerpt second(fusion);
  second.part.domain = fusion.domain;
  second.part.domain.resize(fusion.kept_axes());
  second.part.domain.push_back(fusion.parts);
  second.part.reduced_axes = 1;
  const Affine index =
      fusion.position_in(0, fusion.kept_axes()) + Affine::of(static_cast<VarId>(fusion.kept_axes()), fusion.rows());
  for (const Fusion::Reduction& reduction : fusion.reductions) {
    std::vector<TermId> inputs;
    for (TermId input : reduction.inputs)
      inputs.push_back(second.load({.dtype = fusion.terms[input].dtype, .index = index, .is_partial = true}));
    second.add_reduction(reduction, inputs);
  }
  second.add_writes(false);
  return std::move(second.part);
}

}  // namespace

std::array<Fusion, 2> split_across_grid(const Fusion& fusion) { return {first_kernel(fusion), second_kernel(fusion)}; }

std::vector<StorageType> partials_of(const Fusion& fusion) {
  std::vector<StorageType> arrays;
  for (size_t i = 0; fusion.parts > 1 && i < fusion.reductions.size(); ++i) {
    for (TermId input : fusion.reductions[i].inputs)
      arrays.push_back({fusion.terms[input].dtype, fusion.parts * fusion.rows()});
  }
  return arrays;
}

}  // namespace fuseproof
