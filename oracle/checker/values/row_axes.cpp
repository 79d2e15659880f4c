#include "oracle/checker/values/row_axes.h"

#include "oracle/checker/values/substitution.h"

namespace fuseproof::checker::values {

RowAxes RowAxes::of(Indices& indices, Shape shape, const Variables& taken) {
  std::erase(shape, 1);
  RowAxes axes{std::move(shape)};
  for (int64_t extent : axes.shape)
    axes.all |= indices[axes.variables.emplace_back(indices.fresh(extent, taken | axes.all))].free;
  return axes;
}

Index RowAxes::position() const {
  Index position;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + Index::of(variables[axis]);
  return position;
}

Shape axes_of(const Terms& terms, const Term& fold) {
  const auto given = terms.axes.find(fold.variable());
  return given != terms.axes.end() ? given->second : Shape{terms.indices[fold.variable()].extent};
}

TermId body_over(Terms& terms, const Term& fold, const RowAxes& axes) {
  return Substitution(terms, {{fold.variable(), axes.position()}})(fold.operands[0]);
}

TermId fold_over(Terms& terms, ScalarOp op, const std::vector<AtomId>& axes, Index count, TermId body) {
  if (axes.size() == 1) return terms.fold(op, axes[0], std::move(count), body);
  Shape shape;
  for (AtomId axis : axes) shape.push_back(terms.indices[axis].extent);
  int64_t inner = element_count(shape);
  const AtomId variable = terms.indices.variable("k", inner);
  Bindings coordinates;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    inner /= shape[axis];
    coordinates.emplace_back(axes[axis],
                             terms.indices.remainder(terms.indices.quotient(Index::of(variable), inner), shape[axis]));
  }
  terms.axes[variable] = std::move(shape);
  return terms.fold(op, variable, std::move(count), Substitution(terms, coordinates)(body));
}

}  // namespace fuseproof::checker::values
