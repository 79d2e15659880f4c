#include "oracle/checker/values/goals.h"

#include <algorithm>

namespace fuseproof::checker::values {

namespace {

/// Guesses the point of an element where the strides of a view interleave, so that they cannot be read as digits.
Bindings by_equal_strides(const Index& index, const Index& element) {
  Bindings point;
  for (const auto& [variable, stride] : index.parts()) {
    const auto part = std::ranges::find(element.parts(), stride, &Index::Part::factor);
    point.emplace_back(variable, part == element.parts().end() ? Index() : Index::of(part->atom));
  }
  return point;
}

}  // namespace

Goals::Goals(Terms& terms, const plan::Plan& plan, const GraphFacts& facts, std::vector<const plan::Step*> steps)
    : terms_(terms),
      plan_(plan),
      facts_(facts),
      steps_(std::move(steps)),
      first_{steps_.front()},
      second_{steps_.back()} {
  const Shape& domain = steps_.front()->domain;
  for (size_t axis = 0; axis < domain.size(); ++axis) {
    point_.push_back(terms.indices.axis(fmt::format("d{}", axis), domain[axis]));
    domain_ |= terms.indices.free(point_.back());
  }
  const Shape kept(domain.begin(), domain.end() - static_cast<ptrdiff_t>(steps_.front()->reduced_axes));
  reduced_.assign(domain.begin() + std::ssize(kept), domain.end());
  row_ = flattened(point_, kept);
  rows_ = element_count(kept);
}

std::vector<Operand> Goals::reads_of(const plan::Step& step) const {
  std::vector<Operand> operands;
  for (const plan::Access& read : step.reads) operands.push_back({source_of(read.value), dtype_of(plan_, read)});
  return operands;
}

Statement Goals::statement_of(Walk& walk, const Version& version) {
  return {*version.node, facts_.tensors,
          [this, &walk, &version](ValueId operand, const Index& index) {
            return element(walk, version.operands.at(operand), facts_.tensors[operand].type.dtype, index);
          },
          version.node->in_place ? steps_.front()->domain : reduced_};
}

TermId Goals::element(Walk& walk, VersionId id, DType dtype, const Index& index) {
  const Version& version = facts_.versions[id];
  const auto loads_it = [&](const plan::Access& read) { return facts_.of_value[read.value] == id; };
  if (version.node == nullptr || version.node->in_place || dtype != version.type.dtype ||
      std::ranges::any_of(walk.step->reads, loads_it))
    return terms_.cast(terms_.element(static_cast<SourceId>(id), dtype, index), held_as(dtype));
  if (const auto known = walk.elements.find({id, index}); known != walk.elements.end()) return known->second;
  const TermId term = computed(walk, version, index);
  return walk.elements[{id, index}] = term;
}

TermId Goals::computed(Walk& walk, const Version& version, const Index& position) {
  if (version.literal) {
    const DType dtype = version.type.dtype;
    const TermId number = terms_.element(static_cast<SourceId>(*version.literal), held_as(dtype), position);
    return terms_.cast(terms_.cast(number, dtype), held_as(dtype));
  }
  if (&walk == &second_) {
    const Statement of_the_rows = statement_of(first_, version);
    if (const std::optional<TermId> fold = fold_of(terms_, of_the_rows, position)) {
      return result_of_fold(terms_, of_the_rows, *walk.combine ? (*walk.combine)(*fold) : *fold);
    }
  }
  return meaning_of(terms_, statement_of(walk, version), position);
}

Goal Goals::goal_of(const plan::Step& step, const plan::Access& write, const Combine& combine) {
  Walk& walk = &step == steps_.front() ? first_ : second_;
  walk.combine = &combine;
  const Version& version = facts_.versions[facts_.of_value[write.value]];
  const Node& node = *version.node;
  const Shape& domain = steps_.front()->domain;
  Goal goal{
      index_of(write.index.value_or(std::vector{Affine()}).front(), point_), {}, node.in_place && node.op != Op::Copy};
  if (goal.is_scatter) {
    goal.value = updates_of(terms_, statement_of(walk, version));
  } else if (node.in_place) {
    // A copy has one element for each row, or else one for each point of the domain.
    const reference::Tensor& target = facts_.tensors[node.self()];
    const Index position = element_count(target.type.shape) == rows_ ? row_ : flattened(point_, domain);
    goal.index = locate(terms_.indices, target, position);
    goal.value = meaning_of(terms_, statement_of(walk, version), position);
  } else {
    goal.value = computed(walk, version, goal.index);
  }
  if (!goal.is_scatter) goal.value = terms_.cast(goal.value, dtype_of(plan_, write));
  return goal;
}

std::optional<Bindings> Goals::point_of(const Goal& goal, const Index& element, Facts& facts, FactsId known) {
  std::optional<Bindings> point = terms_.indices.solve(goal.index, domain_, element);
  if (!point) point = by_equal_strides(goal.index, element);
  Index reached = goal.index;
  for (const auto& [variable, coordinate] : *point) {
    if (!facts.implies(known, {coordinate, terms_.indices[variable].extent})) return std::nullopt;
    reached.add(coordinate, goal.index.factor(variable)).add(variable, -goal.index.factor(variable));
  }
  return facts.are_equal(known, reached, element) ? std::move(point) : std::nullopt;
}

std::optional<TermId> Goals::value_at(const Goal& goal, const Index& element, Facts& facts, FactsId known) {
  const std::optional<Bindings> point = point_of(goal, element, facts, known);
  return point ? std::optional(Substitution(terms_, *point)(goal.value)) : std::nullopt;
}

}  // namespace fuseproof::checker::values
