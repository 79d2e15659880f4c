#include "oracle/checker/traces/loop_terms.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/named.h"
#include "compiler/ir/op_lookup.h"
#include "oracle/checker/values/conditions.h"
#include "oracle/checker/values/substitution.h"

namespace fuseproof::checker::traces {
namespace {

using values::held_as;
using values::Index;
using values::TermId;
using S = kernel::ScalarOp;

/// Each of these operations of a loop is, on operands of one dtype, the language's operator of the same name.
constexpr auto kSameNames = std::to_array<std::string_view>(
    {"abs",     "neg",       "sign", "floor",       "ceil",       "trunc",       "round",      "relu", "minimum",
     "maximum", "remainder", "add",  "sub",         "mul",        "pow",         "eq",         "ne",   "lt",
     "le",      "gt",        "ge",   "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"});
/// These take only floats.
constexpr auto kSameNamesOfFloats =
    std::to_array<std::string_view>({"exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "reciprocal", "sin", "cos",
                                     "asin", "acos", "atan", "sinh", "cosh", "tanh", "erf", "sigmoid"});

constexpr auto kOtherNames = std::to_array<Named<S>>(
    {{S::And, "and_"}, {S::Or, "or_"}, {S::Xor, "xor"}, {S::Mul, "mul_rn"}, {S::FloorDiv, "floordiv"}});
constexpr auto kLogical = std::to_array<Named<S>>(
    {{S::And, "logical_and"}, {S::Or, "logical_or"}, {S::Xor, "logical_xor"}, {S::Not, "logical_not"}});
constexpr auto kReductions = std::to_array<Named<S>>({{S::Add, "sum"},
                                                      {S::Mul, "prod"},
                                                      {S::Max, "max"},
                                                      {S::Min, "min"},
                                                      {S::Or, "any"},
                                                      {S::Max, "argmax"},
                                                      {S::Min, "argmin"}});

}  // namespace

class LoopTerms::Body {
 public:
  Body(LoopTerms& all, const Loop& loop) : all_(all), t_(all.terms_), loop_(loop), values_(loop.nodes.size()) {
    for (size_t axis = 0; axis < loop.axes.size(); ++axis)
      point_.push_back(t_.indices.axis(fmt::format("x{}", axis), loop.axes[axis]));
  }

  LoopStore store() {
    const TermId stored = loop_.dtype ? converted(value(loop_.value), *loop_.dtype) : not_understood("its dtype");
    std::vector<values::Range> needs;
    const std::optional<Index> element = index(loop_.index, needs);
    return {point_, needs.empty() ? element : std::nullopt, stored};
  }

 private:
  TermId not_understood(std::string_view what) { return t_.unknown(fmt::format("{} is not understood", what)); }

  TermId converted(TermId term, DType dtype) {
    const TermId held = t_.cast(term, held_as(dtype));
    if (!is_half(dtype)) return held;
    return all_.graph_ != nullptr ? t_.may_round(held, dtype) : t_.cast(t_.cast(held, dtype), DType::F32);
  }

  std::optional<Index> looked_up(const LoopNode& node) {
    const TermId given = t_.cast(value(node.operands.at(0)), DType::I64);
    if (t_[given].kind == values::Term::Kind::Unknown) return std::nullopt;
    return picked_index(t_, given, node.number.integer(), node.text == "wraps" ? values::Wraps::Yes : values::Wraps::No,
                        true);
  }

  /// The index is right only where the `needs` hold.
  std::optional<Index> index(size_t number, std::vector<values::Range>& needs) {
    const LoopNode& node = loop_.nodes[number];
    if (node.op == "number") return Index(node.number.integer());
    if (node.op == "axis") return point_.at(static_cast<size_t>(node.number.integer()));
    if (node.op == "lookup") return looked_up(node);
    const std::optional<Index> a = node.operands.size() == 2 ? index(node.operands[0], needs) : std::nullopt;
    const std::optional<Index> b = a ? index(node.operands[1], needs) : std::nullopt;
    if (!a || !b) return std::nullopt;
    if (node.op == "plus") return *a + *b;
    if (node.op == "times" && a->is_constant()) return *b * a->offset();
    if (!b->is_constant()) return std::nullopt;
    if (node.op == "times") return *a * b->offset();
    if (b->offset() > 0 && node.op == "quotient") return t_.indices.quotient(*a, b->offset());
    // The generated code takes a remainder as C does, which differs below 0.
    if (node.op == "modulo" && t_.indices.bounds(*a).low < 0) needs.push_back(t_.indices.not_negative(*a));
    if (b->offset() > 0 && node.op == "modulo") return t_.indices.remainder(*a, b->offset());
    return std::nullopt;
  }

  TermId value(size_t number) {
    std::optional<TermId>& known = values_[number];
    if (known) return *known;
    const TermId term = computed(loop_.nodes[number]);
    known = term;
    return term;
  }

  TermId computed(const LoopNode& node) {
    if (node.op == "load" || node.op == "index_expr") {
      std::vector<values::Range> needs;
      const std::optional<Index> at = index(node.operands.at(0), needs);
      if (!at || !node.dtype) return not_understood("an index");
      all_.loads_a_written_buffer |= node.number.integer() != 0;
      TermId term =
          node.op == "load" ? all_.load(node.text, *node.dtype, *at) : converted(t_.position(*at), *node.dtype);
      for (const values::Range& need : needs) term = t_.guarded(need, term, not_understood("a negative remainder"));
      return term;
    }
    std::vector<TermId> operands;
    for (size_t operand : node.operands) {
      operands.push_back(value(operand));
      if (t_[operands.back()].kind == values::Term::Kind::Unknown) return operands.back();
    }
    if (node.dtype) return typed(node, *node.dtype, operands);
    if (node.op == "masked" && operands.size() == 2)
      return masked(t_.cast(operands[0], DType::Bool), operands[1],
                    literal_term(t_, node.number, t_[operands[1]].dtype));
    return operands.empty() ? not_understood(node.op) : applied(node.op, operands);
  }

  TermId typed(const LoopNode& node, DType dtype, const std::vector<TermId>& operands) {
    if (node.op == "constant") return converted(literal_term(t_, node.number, held_as(dtype)), dtype);
    if (node.op == "reduction" && !operands.empty()) return reduced(node, dtype, operands);
    if (operands.size() != 1) return not_understood(node.op);
    if (node.op == "to_dtype") return converted(operands[0], dtype);
    if (const std::optional<DType> from = dtype_named(node.text); from && node.op == "to_dtype_bitcast")
      return reinterpreted(t_, t_.cast(operands[0], held_as(*from)), *from, dtype);
    return not_understood(node.op);
  }

  /// What is masked off is not evaluated, so a mask on indices becomes guards.
  TermId masked(TermId mask, TermId inside, TermId outside) {
    const auto guarded = [&](const auto& self, TermId term) -> TermId {
      const auto choice = term == inside || term == outside ? std::nullopt : as_choice(t_, term);
      return choice ? t_.guarded(choice->range, self(self, choice->inside), self(self, choice->outside)) : term;
    };
    return guarded(guarded, t_.apply(S::Select, {mask, inside, outside}));
  }

  TermId folded(S op, TermId body) {
    for (const Index& axis : std::views::reverse(std::span(point_).subspan(loop_.kept_axes))) {
      if (!axis.is_constant()) body = t_.fold(op, axis.parts()[0].atom, body);
    }
    return body;
  }

  TermId reduced(const LoopNode& node, DType dtype, const std::vector<TermId>& operands) {
    const TermId operand = operands[0];
    if (operands.size() > (node.text.starts_with("arg") ? 2 : 1)) return not_understood(node.text);
    const Shape row(loop_.axes.begin() + static_cast<ptrdiff_t>(loop_.kept_axes), loop_.axes.end());
    if (node.text == "welford_reduce" && is_float(dtype)) {
      const TermId element = t_.cast(operand, held_as(dtype));
      const TermId count = t_.number(held_as(dtype), static_cast<double>(element_count(row)));
      const TermId mean = t_.apply(S::Div, {folded(S::Add, element), count});
      const TermId distance = t_.apply(S::Sub, {element, mean});
      return std::array{mean, folded(S::Add, t_.apply(S::Mul, {distance, distance})), count}.at(
          static_cast<size_t>(node.number.integer()));
    }
    const std::optional<S> op = value_in(kReductions, node.text);
    if (!op || element_count(row) < 2) return not_understood(node.text);
    if (!node.text.starts_with("arg")) return folded(*op, t_.cast(operand, held_as(dtype)));
    const std::vector<Index> along(point_.begin() + static_cast<ptrdiff_t>(loop_.kept_axes), point_.end());
    const TermId position =
        operands.size() == 2 ? t_.cast(operands[1], DType::I64) : t_.position(values::flattened(along, row));
    return t_.cast(t_.field(folded(*op, t_.pair(operand, position)), 1), dtype);
  }

  TermId applied(const std::string& name, std::vector<TermId> operands) {
    if (const std::optional<S> op = value_in(kLogical, name); op && arity_of(*op) == operands.size()) {
      for (TermId& operand : operands) operand = t_.cast(operand, DType::Bool);
      return t_.apply(*op, operands);
    }
    const DType dtype = t_[operands.back()].dtype;
    const auto is_alike = [&](TermId operand) { return t_[operand].dtype == dtype; };
    const auto is = [&](std::string_view wanted, size_t arity) { return name == wanted && operands.size() == arity; };
    if (is("where", 3) && is_alike(operands[1]))
      return t_.apply(S::Select, {t_.cast(operands[0], DType::Bool), operands[1], operands[2]});
    if (!std::ranges::all_of(operands, is_alike)) return not_understood(name + " of different dtypes");
    const TermId a = operands[0];
    if (is("identity", 1)) return a;
    if (is("square", 1)) return t_.apply(S::Mul, {a, a});
    if (is("isnan", 1)) return t_.apply(S::Ne, {a, a});
    if (is("fma", 3)) return t_.apply(S::Add, {t_.apply(S::Mul, {a, operands[1]}), operands[2]});
    if (is_float(dtype) ? is("truediv", 2) || is("div_rn", 2) : is("truncdiv", 2)) return t_.apply(S::Div, operands);
    if (const std::optional<S> op = value_in(kOtherNames, name);
        op && operands.size() == 2 && (!is_float(dtype) || *op == S::Mul || *op == S::FloorDiv))
      return t_.apply(*op, operands);
    const bool is_same = std::ranges::count(kSameNames, name) > 0 ||
                         (is_float(dtype) && std::ranges::count(kSameNamesOfFloats, name) > 0);
    const bool fits =
        dtype == DType::Bool ? name != "sub" && name != "neg" : !is_float(dtype) || !name.starts_with("bitwise");
    if (!is_same || !fits) return not_understood(name);
    const Node statement =
        make_node(look_up_op(name, {}, false).op, ArgumentList(operands.size(), Argument{ValueId{}}));
    std::vector<std::optional<TermId>> tensors(operands.begin(), operands.end());
    tensors.resize(statement.args.size());
    return pointwise_meaning(t_, statement, dtype, tensors, false);
  }

  LoopTerms& all_;
  values::Terms& t_;
  const Loop& loop_;
  std::vector<Index> point_;
  std::vector<std::optional<TermId>> values_;
};

const LoopStore& LoopTerms::store_of(const Loop& loop) {
  // The entry is unknown until it is made, in case the loop loads its own buffer.
  const auto [entry, is_new] = stores_.try_emplace(&loop);
  if (is_new) entry->second = Body(*this, loop).store();
  return entry->second;
}

TermId LoopTerms::inlined(const Loop& loop, const Index& index) {
  const LoopStore& store = store_of(loop);
  const TermId unknown = terms_.unknown(fmt::format("it is not known which iteration of {} a load finds", loop.name));
  values::Variables axes;
  for (const Index& axis : store.point) axes |= terms_.indices.free(axis);
  const std::optional<values::Bindings> writer =
      store.index ? terms_.indices.solve(*store.index, axes, index) : std::nullopt;
  if (!writer || !store.index) return unknown;
  values::Substitution as_writer(terms_, *writer);
  TermId term = terms_.guarded({as_writer(*store.index) - index}, as_writer(store.value), unknown);
  for (const auto& [axis, digit] : *writer) {
    const auto [low, high] = terms_.indices.bounds(digit);
    if (const int64_t extent = terms_.indices[axis].extent; low < 0 || high >= extent)
      term = terms_.guarded({digit, extent}, term, unknown);
  }
  return term;
}

TermId LoopTerms::load(const std::string& buffer, DType dtype, const Index& index) {
  for (const Loop& loop : lowering_.loops) {
    if (loop.defines_its_buffer && loop.buffer == buffer && loop.dtype)
      return reinterpreted(terms_, inlined(loop, index), *loop.dtype, dtype);
  }
  const auto owner = std::ranges::find_if(lowering_.versions, [&](const StorageVersion& version) {
    return version.home && version.home->buffer == buffer;
  });
  if (owner == lowering_.versions.end()) return terms_.unknown(fmt::format("it is not known what {} holds", buffer));
  const auto& [kind, name, first, whole, home] =
      std::tie(owner->kind, owner->name, owner->first, owner->whole, owner->home);
  if (!whole || !home) return terms_.unknown(fmt::format("the dtype of {} is not known", buffer));
  loaded.insert(buffer);
  const TensorType& type = whole->type;
  if (graph_ == nullptr || kind != StorageVersion::Kind::Computed)
    return reinterpreted(terms_, sources_.element(terms_, buffer, type.dtype, index), type.dtype, dtype);

  const TermId outside = terms_.unknown(fmt::format("a load lies outside {}", name));
  const auto point = point_in(terms_.indices, type.shape, home->strides, index - home->offset);
  if (!point) return outside;
  const TermId term = graph_->element(first, dtype, values::index_of(Affine(whole->offset, type.strides), *point));
  return terms_.guarded({values::index_of(Affine(home->offset, home->strides), *point) - index}, term, outside);
}

}  // namespace fuseproof::checker::traces
