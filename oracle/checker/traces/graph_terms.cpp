#include "oracle/checker/traces/graph_terms.h"

#include <algorithm>

#include "oracle/checker/values/row_axes.h"
#include "oracle/reference/operators.h"

namespace fuseproof::checker::traces {

using values::held_as;
using values::Index;
using values::TermId;
using Kind = StorageVersion::Kind;

TermId Sources::element(values::Terms& terms, const std::string& buffer, DType dtype, Index index) {
  const auto number = std::ranges::find(names_, buffer) - names_.begin();
  if (number == std::ssize(names_)) names_.push_back(buffer);
  return terms.cast(terms.element(static_cast<values::SourceId>(number), dtype, std::move(index)), held_as(dtype));
}

std::optional<std::vector<Index>> point_in(values::Indices& indices, const Shape& shape, const Strides& strides,
                                           const Index& index) {
  const values::RowAxes axes = values::RowAxes::of(indices, shape, indices.free(index));
  std::vector<Index> point(shape.size());
  Index sum;
  for (size_t axis = 0, next = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) sum.add(axes.variables[next++], strides[axis]);
  }
  const std::optional<values::Bindings> digits = indices.solve(sum, axes.all, index);
  if (!digits || digits->size() < axes.variables.size()) return std::nullopt;
  for (size_t axis = 0, next = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const Index& digit =
        std::ranges::find(*digits, axes.variables[next++], &values::Bindings::value_type::first)->second;
    // A digit that is kept whole can be read back out of any position that is made of it.
    const auto is_divided = [&](const Index::Part& part) {
      return indices[part.atom].kind == values::Atom::Kind::Quotient;
    };
    const auto [low, high] = indices.bounds(digit);
    const bool is_plain = low >= 0 && high < shape[axis] && std::ranges::none_of(digit.parts(), is_divided);
    point[axis] = is_plain ? digit : indices.coordinate(digit, 1, shape[axis]);
  }
  return point;
}

TermId reinterpreted(values::Terms& terms, TermId held, DType from, DType to) {
  if (from == to) return held;
  if (size_of(from) != size_of(to)) return terms.unknown("a view changes the size of the elements");
  return terms.cast(terms.bits(terms.cast(held, from), to), held_as(to));
}

TermId GraphTerms::give_up_on(size_t version) {
  if (!unknown && depth_under_a_home_ == 0) unknown = version;
  return terms_.unknown(lowering_.versions[version].operation + " has no scalar meaning");
}

std::optional<Index> GraphTerms::in_home(size_t version, const Index& index) {
  const auto& [kind, whole, home] =
      std::tie(lowering_.versions[version].kind, lowering_.versions[version].whole, lowering_.versions[version].home);
  if (!home || !whole) return std::nullopt;
  if (kind == Kind::Argument) return index;
  const Shape& shape = whole->type.shape;
  bool is_alike = true;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    is_alike &= shape[axis] == 1 || home->strides[axis] == whole->type.strides[axis];
  if (is_alike) return index - whole->offset + home->offset;
  const auto point = point_in(terms_.indices, shape, whole->type.strides, index - whole->offset);
  return point ? std::optional(values::index_of(Affine(home->offset, home->strides), *point)) : std::nullopt;
}

template <class Meaning>
TermId GraphTerms::by_statement(size_t version, const Meaning& meaning) {
  // A right loop ends at buffers that it loads. Only a wrong one leads further, through the whole graph.
  constexpr int kDeepest = 200;
  constexpr size_t kMostTerms = 50'000;
  const StorageVersion& made = lowering_.versions[version];
  const bool is_derived =
      made.statement && reference::operator_of(made.statement->body.nodes[0]).is<reference::Structure>();
  if (!made.statement || is_derived || depth_ > kDeepest || terms_.size() > kMostTerms) return give_up_on(version);
  reference::Tensors tensors(made.statement->values.size());
  for (size_t i = 0; i < made.operands.size(); ++i) tensors[made.statement->body.params[i]] = made.operands[i];
  const auto operand = [&](ValueId value, const Index& index) {
    return element(tensors[value].storage, tensors[value].type.dtype, index);
  };
  ++depth_;
  const size_t before = terms_.size();
  const TermId term = meaning(values::Statement{made.statement->body.nodes[0], tensors, operand, {}, true});
  --depth_;
  if (terms_[term].kind == values::Term::Kind::Unknown && index_of(term) >= before) give_up_on(version);
  return term;
}

TermId GraphTerms::computed(size_t version, const Index& position) {
  return by_statement(version, [&](const values::Statement& statement) {
    return (lowering_.versions[version].is_picked ? values::element_picked_by : values::meaning_of)(terms_, statement,
                                                                                                    position);
  });
}

TermId GraphTerms::updates(size_t version) {
  return by_statement(version, [&](const values::Statement& statement) { return updates_of(terms_, statement); });
}

TermId GraphTerms::in_own_dtype(size_t version, const Index& index) {
  constexpr int kDeepestUnderAHome = 3;
  const Kind kind = lowering_.versions[version].kind;
  const size_t first = lowering_.versions[version].first;
  const StorageVersion& storage = lowering_.versions[first];
  if (!storage.whole) return give_up_on(version);
  const auto& [number, offset, type] = *storage.whole;
  const auto loaded = [&] {
    const std::optional<Index> place = in_home(first, index);
    return place && storage.home ? sources_.element(terms_, storage.home->buffer, type.dtype, *place)
                                 : give_up_on(version);
  };
  const auto by_its_statement = [&] {
    const auto point = point_in(terms_.indices, type.shape, type.strides, index - offset);
    if (!point) return give_up_on(version);
    TermId term = computed(version, values::flattened(*point, type.shape));
    if (is_half(type.dtype)) term = terms_.may_round(term, type.dtype);
    if (storage.fills_its_storage) return term;
    const Index reached = values::index_of(Affine(offset, type.strides), *point);
    return terms_.guarded({reached - index}, term, terms_.unknown("an element lies between those of " + storage.name));
  };
  reads_a_written_version |= kind == Kind::Written;
  if (kind != Kind::Computed) return loaded();
  if (homes_ == Homes::Computed || !storage.home || !loaded_.contains(storage.home->buffer)) return by_its_statement();
  if (homes_ == Homes::Loaded || depth_under_a_home_ == kDeepestUnderAHome) return loaded();
  ++depth_under_a_home_;
  const TermId inlined = by_its_statement();
  --depth_under_a_home_;
  return terms_.either(loaded(), inlined);
}

TermId GraphTerms::element(size_t version, DType dtype, const Index& index) {
  const std::optional<TensorRef>& whole = lowering_.versions[lowering_.versions[version].first].whole;
  if (!whole || size_of(whole->type.dtype) != size_of(dtype) || element_count(whole->type.shape) == 0)
    return give_up_on(version);
  const auto known = known_.find({version, index});
  const TermId own = known != known_.end() ? known->second : in_own_dtype(version, index);
  known_[{version, index}] = own;
  return reinterpreted(terms_, own, whole->type.dtype, dtype);
}

}  // namespace fuseproof::checker::traces
