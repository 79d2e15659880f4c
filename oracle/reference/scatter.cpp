#include "oracle/reference/scatter.h"

#include <map>

#include "oracle/reference/bounds.h"
#include "oracle/reference/cast.h"
#include "oracle/reference/relax.h"

namespace fuseproof::reference {
namespace {

Element total_of(const Node& node, DType dtype, const Arithmetic& math, const Element& old, const Row& terms) {
  const Argument alpha = node.op == Op::IndexAdd ? node.arg("alpha") : Argument{true};
  if (!is_float(dtype)) {
    Row all = terms;
    Row factors(terms.size(), literal(alpha, dtype));
    all.push_back(old);
    factors.push_back(Element::of_integer(1));
    return dot(dtype, math, all, factors);
  }
  Sum sum(math);
  sum.add(old);
  for (const Element& term : terms) sum.add(alpha.real() == 1 ? term : math.mul(term, literal(alpha, math.working())));
  return as_result(sum.result(), dtype);
}

Element common_value(const Node& node, DType dtype, const Row& values) {
  Element common = values.front();
  for (const Element& value : values) {
    const bool is_same = value.integer == common.integer && std::isnan(value.real) == std::isnan(common.real) &&
                         !ordered_below(value.real, common.real) && !ordered_below(common.real, value.real);
    if (!is_same) bad_input({}, "{}: duplicate indices store different values", node.name());
    common = is_float(dtype) ? hull(common, value) : common.undecided_if(value.is_undecided());
  }
  return common;
}

}  // namespace

std::vector<int64_t> picked_offsets(const Node& node, const Indexed& indexed, const std::vector<Row>& indices) {
  std::vector<int64_t> offsets = offsets_of(indexed.base);
  for (size_t which = 0; which < indices.size(); ++which) {
    const Indexed::Pick& pick = indexed.picks[which];
    for (size_t i = 0; i < offsets.size(); ++i) {
      const int64_t index = indices[which][i].integer;
      if (index < (node.op == Op::IndexPut ? -pick.extent : 0) || index >= pick.extent)
        bad_input({}, "{}: index {} is out of range for an axis of size {}", node.name(), index, pick.extent);
      offsets[i] += (index < 0 ? index + pick.extent : index) * pick.stride;
    }
  }
  return offsets;
}

void scatter(const Node& node, Storage& storage, DType dtype, const std::vector<int64_t>& offsets, const Row& values,
             const Profile& profile) {
  const Arithmetic math(dtype, profile.spreads);
  std::map<int64_t, Row> arrivals;
  for (size_t i = 0; i < offsets.size(); ++i) arrivals[offsets[i]].push_back(values[i]);
  for (const auto& [offset, row] : arrivals) {
    const Element old = storage.read(dtype, offset);
    storage.write(dtype, offset,
                  adds_by_index(node)
                      ? relaxed_total(profile, node, dtype, old, row, total_of(node, dtype, math, old, row))
                      : common_value(node, dtype, row));
  }
}

}  // namespace fuseproof::reference
