#include "oracle/checker/values/meaning.h"

#include <algorithm>

#include "oracle/checker/values/conditions.h"
#include "oracle/checker/values/move_meaning.h"
#include "oracle/checker/values/row_axes.h"
#include "oracle/reference/dtypes.h"
#include "oracle/reference/operators.h"

namespace fuseproof::checker::values {
namespace {

using reference::Tensor;
using S = ScalarOp;

ScalarOp combiner_of(Op op) {
  if (op == Op::Prod || op == Op::All) return S::Mul;
  if (op == Op::Amax || op == Op::Argmax) return S::Max;
  return op == Op::Amin || op == Op::Argmin ? S::Min : S::Add;
}

bool finds_a_position(Op op) { return op == Op::Argmax || op == Op::Argmin; }

class Meaning {
 public:
  Meaning(Terms& terms, const Statement& statement)
      : t_(terms),
        statement_(statement),
        node_(statement.node),
        tensors_(statement.tensors),
        entry_(reference::operator_of(node_)),
        dtype_(reference::computed_dtype(node_, tensors_)) {}

  TermId at(const Index& position) {
    if (const std::optional<TermId> whole = fold(position)) return finished(*whole);
    if (const auto* creation = std::get_if<reference::Creation>(&entry_.map)) return created(*creation, position);
    if (entry_.is<reference::Arithmetical, reference::Selection>()) return pointwise(position);
    if (node_.op == Op::Var) return variance(position);
    if (node_.op == Op::Cumsum) return finished(scan(position));
    if (entry_.is<reference::Viewing>()) return element(node_.self(), self(), position);
    if (entry_.is<reference::Gathering>()) return gathered(position);
    if (!entry_.is<reference::Rearrangement>()) return unknown();
    const std::vector<ValueId> operands = node_.operands();
    return moved_element(t_, reference::move_of(node_, tensors_), position,
                         [&](std::optional<size_t> operand, const Index& there) {
                           if (!operand) return literal(node_.arg("value"));
                           return cast_element(operands[*operand], tensors_[operands[*operand]], there);
                         });
  }

  TermId gathered(const Index& position) {
    const reference::Indexed indexed = reference::indexed_of(node_, self(), tensors_);
    return statement_.operand(node_.self(),
                              picked(indexed, [&](const Tensor& each) { return locate(each, position); }));
  }

  std::optional<TermId> fold(const Index& position) {
    if (entry_.is<reference::Contraction>()) {
      const ValueId other = node_.args[1].value();
      const auto operands = reference::matmul_operands(self(), tensors_[other]);
      const TensorRef& left = std::get<0>(operands);
      const TensorRef& right = std::get<1>(operands);
      std::vector<bool> inner(left.type.shape.size());
      inner.back() = true;
      return over(S::Add, {left.type.shape.back()}, [&](const Index& k) {
        return t_.apply(S::Mul, {statement_.operand(node_.self(), in_row(left, inner, position, k)),
                                 statement_.operand(other, in_row(right, inner, position, k))});
      });
    }
    if (!entry_.is<reference::Reduction>() || node_.op == Op::Var) return std::nullopt;
    const std::vector<bool> inner = reference::inner_axes(node_, self().type.shape.size());
    return over(combiner_of(node_.op), reference::only_axes(self(), inner, true).type.shape, [&](const Index& k) {
      const TermId value =
          cast(statement_.operand(node_.self(), in_row(self(), inner, position, k)), self().type.dtype);
      return finds_a_position(node_.op) ? t_.pair(value, t_.position(k)) : value;
    });
  }

  TermId finished(TermId fold) {
    if (finds_a_position(node_.op)) {
      const bool is_known = statement_.is_external && t_[fold].kind == Term::Kind::Fold && t_[fold].index == Index(1);
      return is_known ? t_.position(Index()) : t_.field(fold, 1);
    }
    if (node_.op == Op::Mean) {
      const Tensor row = reference::only_axes(self(), reference::inner_axes(node_, self().type.shape.size()), true);
      fold = t_.apply(S::Div, {fold, t_.number(held_as(dtype_), static_cast<double>(element_count(row.type.shape)))});
    }
    return as_result(t_.cast(fold, held_as(reference::result_dtype(node_, tensors_))));
  }

  TermId updates() {
    const reference::Indexed indexed = reference::indexed_of(node_, self(), tensors_);
    const std::vector<bool>& inner = indexed.picked_axes;
    Shape axes = reference::only_axes(indexed.base, inner, false).type.shape;
    const Shape row = reference::only_axes(indexed.base, inner, true).type.shape;
    axes.insert(axes.end(), row.begin(), row.end());
    const int64_t length = std::max<int64_t>(element_count(row), 1);
    return over(reference::adds_by_index(node_) ? S::Add : S::Or, axes, [&](const Index& point) {
      const auto place_in = [&](const Tensor& tensor) {
        return in_row(tensor, inner, t_.indices.quotient(point, length), t_.indices.remainder(point, length));
      };
      TermId value = indexed.source_operand ? statement_.operand(*indexed.source_operand, place_in(indexed.source))
                                            : literal(node_.args[3]);
      if (node_.op == Op::IndexAdd && node_.arg("alpha").real() != 1)
        value = t_.apply(S::Mul, {value, literal_term(t_, node_.arg("alpha"), held_as(dtype_))});
      return t_.update(picked(indexed, place_in), statement_.is_external ? value : t_.cast(value, dtype_));
    });
  }

 private:
  const Tensor& self() const { return tensors_[node_.self()]; }
  TermId unknown() { return t_.unknown(fmt::format("{} has no scalar meaning", node_.name())); }
  Index locate(const Tensor& tensor, const Index& position) { return values::locate(t_.indices, tensor, position); }

  Index in_row(const Tensor& tensor, const std::vector<bool>& inner, const Index& row, const Index& along) {
    return locate(reference::only_axes(tensor, inner, false), row) +
           locate(reference::only_axes(tensor, inner, true), along) - tensor.offset;
  }

  TermId element(ValueId value, const Tensor& view, const Index& position) {
    return statement_.operand(value, locate(view, position));
  }

  /// An explicit cast must round.
  TermId cast(TermId term, DType from) {
    if (from == dtype_) return term;
    return statement_.is_external ? as_result(t_.cast(term, held_as(dtype_)))
                                  : t_.cast(t_.cast(term, dtype_), held_as(dtype_));
  }
  TermId cast_element(ValueId value, const Tensor& view, const Index& position) {
    return cast(element(value, view, position), view.type.dtype);
  }

  TermId literal(const Argument& number) {
    return statement_.is_external ? as_result(literal_term(t_, number, held_as(dtype_)))
                                  : literal_term(t_, number, dtype_);
  }

  /// An intermediate of 16 bits may be rounded, or stay in f32.
  TermId as_result(TermId term) {
    return is_half(dtype_) && t_[term].dtype == DType::F32 ? t_.may_round(term, dtype_) : term;
  }

  TermId over(ScalarOp op, const Shape& own_axes, const std::function<TermId(const Index&)>& body,
              const std::optional<Index>& count = {}) {
    const int64_t points = element_count(own_axes);
    if (points == 0) return t_.neutral(op, t_.number(held_as(dtype_), 0));
    RowAxes axes{!statement_.cut.empty() && element_count(statement_.cut) == points ? statement_.cut : own_axes};
    std::erase(axes.shape, 1);
    for (int64_t extent : axes.shape) axes.variables.push_back(t_.indices.variable("k", extent));
    return fold_over(t_, op, axes.variables, count.value_or(Index(points)), body(axes.position()));
  }

  TermId variance(const Index& position) {
    const std::vector<bool> inner = reference::inner_axes(node_, self().type.shape.size());
    const Shape row = reference::only_axes(self(), inner, true).type.shape;
    const auto count = static_cast<double>(element_count(row));
    const auto element_at = [&](const Index& k) {
      return statement_.operand(node_.self(), in_row(self(), inner, position, k));
    };
    const TermId mean = t_.apply(S::Div, {over(S::Add, row, element_at), t_.number(held_as(dtype_), count)});
    const TermId squares = over(S::Add, row, [&](const Index& k) {
      const TermId distance = t_.apply(S::Sub, {element_at(k), mean});
      return t_.apply(S::Mul, {distance, distance});
    });
    const Argument& correction = node_.arg(node_.arg("correction").is_none() ? "unbiased" : "correction");
    return as_result(t_.apply(S::Div, {squares, t_.number(held_as(dtype_), std::max(count - correction.real(), 0.0))}));
  }

  TermId scan(const Index& position) {
    const Shape& shape = self().type.shape;
    const std::vector<bool> inner = reference::inner_axes(node_, shape.size());
    const Index own = locate({0, 0, {DType::I64, shape, {inner.begin(), inner.end()}}}, position);
    const Tensor row = reference::only_axes(self(), inner, true);
    const Index first = locate(self(), position) - locate(row, own);
    const auto element_at = [&](const Index& k) {
      return cast(statement_.operand(node_.self(), first + locate(row, k)), self().type.dtype);
    };
    return over(S::Add, row.type.shape, element_at, own + 1);
  }

  Index picked(const reference::Indexed& indexed, const std::function<Index(const Tensor&)>& place_in) {
    Index index = place_in(indexed.base);
    const Wraps wraps = node_.op == Op::IndexPut ? Wraps::Yes : Wraps::Either;
    for (const reference::Indexed::Pick& pick : indexed.picks) {
      const TermId given = t_.cast(statement_.operand(pick.operand, place_in(pick.index)), DType::I64);
      index.add(picked_index(t_, given, pick.extent, wraps, statement_.is_external, pick.stride));
    }
    return index;
  }

  TermId created(const reference::Creation& creation, const Index& position) {
    if (node_.op == Op::Arange) {
      const DType wide = is_float(dtype_) ? DType::F64 : DType::I64;
      const bool has_start = !node_.args[0].is_none() && !node_.args[1].is_none();
      const TermId steps =
          t_.apply(S::Mul, {literal_term(t_, node_.args[2], wide), t_.cast(t_.position(position), wide)});
      return cast(t_.apply(S::Add, {literal_term(t_, has_start ? node_.args[0] : Argument{false}, wide), steps}), wide);
    }
    if (node_.op == Op::Tensor) {
      const ArgumentList numbers = flat_data(node_.args[0]);
      TermId term = numbers.empty() ? unknown() : literal(numbers[0]);
      for (size_t i = 1; i < numbers.size(); ++i)
        term = t_.guarded({position - static_cast<int64_t>(i)}, literal(numbers[i]), term);
      return term;
    }
    if (!node_.arg("fill_value").is_none()) return literal(node_.arg("fill_value"));
    constexpr std::array kUniform = {Op::Zeros, Op::Ones, Op::ZerosLike, Op::OnesLike};
    if (std::ranges::count(kUniform, node_.op) == 0) return unknown();
    const reference::Element value = creation.elements(node_, dtype_, 1)[0];
    return t_.constant(held_as(dtype_), {value.integer, value.real});
  }

  TermId pointwise(const Index& position) {
    const Shape shape = node_.in_place ? self().type.shape : reference::result_shape(node_, tensors_);
    const auto broadcast = [&](ValueId value) { return reference::stretched(tensors_[value], shape); };
    if (node_.op == Op::Copy || node_.op == Op::To || node_.op == Op::Clone || node_.op == Op::Contiguous) {
      const ValueId source = node_.args[node_.op == Op::Copy ? 1 : 0].value();
      return cast_element(source, broadcast(source), position);
    }
    std::vector<std::optional<TermId>> operands(node_.args.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!node_.args[i].is_value()) continue;
      const ValueId value = node_.args[i].value();
      const TermId term = element(value, broadcast(value), position);
      if (!reference::is_converted(node_, i)) {
        operands[i] = t_.cast(term, DType::Bool);
      } else {
        operands[i] = tensors_[value].type.dtype == dtype_ ? term : as_result(t_.cast(term, held_as(dtype_)));
      }
    }
    return as_result(pointwise_meaning(t_, node_, dtype_, operands, statement_.is_external));
  }

  Terms& t_;
  const Statement& statement_;
  const Node& node_;
  const reference::Tensors& tensors_;
  const reference::Operator& entry_;
  DType dtype_;
};

}  // namespace

// Adding up stride * coordinate is the same as stepping evenly, with a jump wherever an axis does not continue the one
// inside it. So a quotient is needed only where the tensor is not dense.
Index locate(Indices& indices, const Tensor& tensor, const Index& position) {
  Index index(tensor.offset);
  int64_t inner = 1;
  int64_t even_stride = 0;
  for (size_t axis = tensor.type.shape.size(); axis-- > 0;) {
    if (tensor.type.shape[axis] <= 1) continue;
    if (const int64_t jump = tensor.type.strides[axis] - even_stride; jump != 0)
      index.add(indices.quotient(position, inner), jump);
    inner = checked_mul(inner, tensor.type.shape[axis]);
    even_stride = checked_mul(tensor.type.strides[axis], tensor.type.shape[axis]);
  }
  return index;
}

Index picked_index(Terms& terms, TermId given, int64_t extent, Wraps wraps, bool is_external, int64_t stride) {
  if (const std::optional<Index> known = is_external ? as_index(terms, given) : std::nullopt) {
    const auto [low, high] = terms.indices.bounds(*known);
    if (low >= 0 && high < extent) return *known * stride;
  }
  const TermId wrapped =
      terms.apply(S::Select, {terms.apply(S::Lt, {given, terms.constant(DType::I64, {})}),
                              terms.apply(S::Add, {given, terms.constant(DType::I64, {extent})}), given});
  if (wraps == Wraps::Either) return terms.looked_up(terms.either(given, wrapped), extent, stride);
  return terms.looked_up(wraps == Wraps::Yes ? wrapped : given, extent, stride);
}

TermId meaning_of(Terms& terms, const Statement& statement, const Index& position) {
  return Meaning(terms, statement).at(position);
}

std::optional<TermId> fold_of(Terms& terms, const Statement& statement, const Index& position) {
  return Meaning(terms, statement).fold(position);
}

TermId result_of_fold(Terms& terms, const Statement& statement, TermId fold) {
  return Meaning(terms, statement).finished(fold);
}

TermId element_picked_by(Terms& terms, const Statement& statement, const Index& position) {
  return Meaning(terms, statement).gathered(position);
}

TermId updates_of(Terms& terms, const Statement& statement) { return Meaning(terms, statement).updates(); }

}  // namespace fuseproof::checker::values
