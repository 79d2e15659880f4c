#include "oracle/reference/evaluate.h"

#include <algorithm>
#include <unordered_map>

#include "oracle/reference/cast.h"
#include "oracle/reference/dtypes.h"
#include "oracle/reference/limits.h"
#include "oracle/reference/relax.h"
#include "oracle/reference/relax_ranges.h"
#include "oracle/reference/relaxations.h"
#include "oracle/reference/scalar.h"
#include "oracle/reference/scatter.h"

namespace fuseproof::reference {
namespace {

Row converted(Row row, DType from, DType to, Conversion convert) {
  if (from == to) return row;
  for (Element& element : row) element = convert(element, from, to);
  return row;
}

Row within_range(const Profile& profile, DType dtype, Row row) {
  if (profile.relaxations.empty()) return row;
  for (Element& element : row) element = in_range(profile, dtype, element);
  return row;
}

}  // namespace

Row Evaluator::read(const Tensor& tensor) const {
  require_interpretable(tensor.type.shape);
  const Storage& storage = call_.storages[tensor.storage];
  const int64_t count = element_count(tensor.type.shape);
  const bool is_plain = tensor.type.dtype == storage.type.dtype && storage.overlay.empty();
  if (count == 0 || !is_plain || !is_contiguous(tensor.type.shape, tensor.type.strides))
    return read_at(tensor, offsets_of(tensor));
  Row row(storage.elements.begin() + tensor.offset, storage.elements.begin() + tensor.offset + count);
  if (sample_ != nullptr && sample_->holds(tensor.storage)) {
    for (int64_t i = 0; i < count; ++i)
      sample_->restore(tensor.storage, tensor.offset + i, row[static_cast<size_t>(i)]);
  }
  return within_range(profile_, tensor.type.dtype, std::move(row));
}

Row Evaluator::read_at(const Tensor& tensor, const std::vector<int64_t>& offsets) const {
  const Storage& storage = call_.storages[tensor.storage];
  const DType dtype = tensor.type.dtype;
  Row row;
  row.reserve(offsets.size());
  for (int64_t offset : offsets) row.push_back(storage.read(dtype, offset));
  if (sample_ != nullptr && dtype == storage.type.dtype && sample_->holds(tensor.storage)) {
    for (size_t i = 0; i < row.size(); ++i) sample_->restore(tensor.storage, offsets[i], row[i]);
  }
  // The bounds of later statements rely on an undecided bool being 0 or 1. One that is read through a dtype view may be
  // neither, and then nothing about the call is decided.
  const bool may_be_no_bool = dtype == DType::Bool && (storage.type.dtype != dtype || !storage.overlay.empty());
  if (may_be_no_bool && !call_.undecided_because && std::ranges::any_of(row, &Element::is_undecided))
    call_.undecided_because = "a byte that is read as a bool through a dtype view may be neither 0 nor 1";
  return within_range(profile_, dtype, std::move(row));
}

Row Evaluator::operand(const Tensor& tensor, size_t use) const {
  Row row = read(tensor);
  if (sample_ != nullptr && is_float(tensor.type.dtype)) sample_->draw(row, use);
  return row;
}

void Evaluator::note_undecided(const Node& node, std::string_view what) {
  if (!call_.undecided_because)
    call_.undecided_because = fmt::format("the {} on line {} depends on rounding", what, node.loc.line);
}

Row Evaluator::compute(const Node& node, const Shape& shape, size_t result) {
  require_interpretable(shape);
  if (element_count(shape) == 0) return {};
  const Request request{node, shape, result, computed_dtype(node, tensors_)};
  Row row = std::visit([&](const auto& map) { return elements_of(map, request); }, operator_of(node).map);
  return profile_.relaxations.empty() ? row
                                      : within_range(profile_, result_dtype(node, tensors_, result), std::move(row));
}

Row Evaluator::elements_of(const Creation& map, const Request& r) const {
  return relaxed_creation(profile_, r.node, r.dtype, map.elements(r.node, r.dtype, element_count(r.shape)));
}

template <class Rule>
Row Evaluator::at_each_point(const Request& r, Conversion convert, DType of_numbers, const Rule& rule) const {
  const Node& node = r.node;
  PointOperands x;
  std::array<Row, 3> columns;
  for (size_t i = 0; i < std::min(node.args.size(), x.size()); ++i) {
    if (!node.args[i].is_value()) {
      const bool is_operand = node.args[i].is_number() && node.info().params[i].kind != ParamKind::Int;
      x.at(i) =
          is_operand ? relaxed_scalar(profile_, r.dtype, node.args[i], literal(node.args[i], of_numbers)) : Element{};
      continue;
    }
    const Tensor tensor = stretched(tensors_[node.args[i].value()], r.shape);
    const DType own = tensor.type.dtype;
    columns.at(i) = converted(operand(tensor, i), own, is_converted(node, i) ? r.dtype : own, convert);
  }
  // The results overwrite the first operand's row, each after that element has been read.
  Row& result = columns[0];
  const bool first_is_number = result.empty();
  result.resize(static_cast<size_t>(element_count(r.shape)));
  for (size_t at = 0; at < result.size(); ++at) {
    for (size_t i = first_is_number ? 1 : 0; i < x.size(); ++i) {
      if (!columns.at(i).empty()) x.at(i) = columns.at(i)[at];
    }
    result[at] = rule(x);
  }
  return std::move(result);
}

Row Evaluator::elements_of(const Arithmetical& map, const Request& r) {
  if (!is_float(r.dtype)) {
    return at_each_point(r, promote, r.dtype, [&](const PointOperands& x) {
      if (map.divides && x[1].integer == 0) bad_input({}, "integer division by zero");
      if (map.divides && x[1].is_undecided()) note_undecided(r.node, "divisor");
      const int64_t value = map.on_integers({r.node, r.dtype, r.result, x[0].integer, x[1].integer, x[2].integer});
      return Element::of_integer(wrap_to(r.dtype, value))
          .undecided_if(std::ranges::any_of(x, &Element::is_undecided) || is_unspecified(profile_, r.node, r.dtype, x));
    });
  }
  const Arithmetic math(r.dtype);
  const bool gives_floats = is_float(result_dtype(r.node, tensors_, r.result));
  const DType of_numbers = is_half(r.dtype) && map.keeps_numbers_wide ? DType::F32 : r.dtype;
  return at_each_point(r, promote, of_numbers, [&](const PointOperands& x) {
    const Element exact = map.on_floats({r.node, r.dtype, math, r.result, x[0], x[1], x[2]});
    if (!gives_floats) return exact;
    const Element strict = as_result(exact, r.dtype);
    return profile_.relaxations.empty() ? strict : relaxed_pointwise(profile_, r.node, r.dtype, x, strict);
  });
}

Row Evaluator::elements_of(const Selection& map, const Request& r) const {
  const Arithmetic math(r.dtype);
  return at_each_point(
      r, map.must_round ? cast_under(profile_, r.node) : promote, r.dtype,
      [&](const PointOperands& x) { return map.pick({r.node, r.dtype, math, r.result, x[0], x[1], x[2]}); });
}

template <class Visit>
void Evaluator::for_each_row(const Request& r, bool rereads, const Visit& visit) const {
  const Node& node = r.node;
  const Tensor& self = tensors_[node.self()];
  const std::vector<bool> inner = inner_axes(node, self.type.shape.size());
  const auto optional_row = [&](std::string_view param) {
    return node.arg(param).is_none() ? Row{} : operand(tensors_[node.arg(param).value()], 0);
  };
  const Arithmetic math(r.dtype, profile_.spreads);
  const Row weight = optional_row("weight");
  const Row bias = optional_row("bias");
  Tensor source = only_axes(self, inner, true);
  // `dtype=` casts the operand first.
  const auto row_for = [&](size_t use) {
    return converted(operand(source, use), self.type.dtype, r.dtype, cast_under(profile_, node));
  };
  const bool may_differ = rereads && sample_ != nullptr;
  for (int64_t start : offsets_of(only_axes(self, inner, false))) {
    source.offset = start;
    const Row row = row_for(0);
    const Row reread = may_differ ? row_for(1) : Row{};
    visit(RowPoint{node, r.dtype, math, r.result, {row, may_differ ? reread : row, weight, bias}});
  }
}

Row Evaluator::elements_of(const Reduction& map, const Request& r) const {
  const bool gives_floats = is_float(result_dtype(r.node, tensors_, r.result));
  Row result;
  for_each_row(r, map.rereads, [&](const RowPoint& p) {
    const Row& row = p.operands.row;
    if (!is_float(r.dtype)) {
      result.push_back(Element::of_integer(map.on_integers(p)).undecided_if(any_undecided(row)));
    } else if (gives_floats) {
      result.push_back(relaxed_reduction(profile_, r.node, r.dtype, row, as_result(map.on_floats(p), r.dtype)));
    } else {
      result.push_back(map.on_floats(p));
    }
    result.back() = result.back().undecided_if(is_unspecified(profile_, r.node, r.dtype, row));
  });
  return result;
}

Row Evaluator::elements_of(const RowMap& map, const Request& r) const {
  const std::vector<bool> inner = inner_axes(r.node, r.shape.size());
  const Tensor target{0, 0, TensorType::contiguous(r.dtype, r.shape)};
  const std::vector<int64_t> starts = offsets_of(only_axes(target, inner, false));
  const std::vector<int64_t> steps = offsets_of(only_axes(target, inner, true));
  const bool gives_floats = is_float(result_dtype(r.node, tensors_, r.result));
  Row result(static_cast<size_t>(element_count(r.shape)));
  auto start = starts.begin();
  for_each_row(r, map.rereads, [&](const RowPoint& p) {
    Row mapped = map.of_row(p);
    if (gives_floats) {
      for (Element& element : mapped) element = as_result(element, r.dtype);
      mapped = relaxed_row(profile_, r.node, r.dtype, p.operands, std::move(mapped));
    }
    const bool is_open = is_unspecified(profile_, r.node, r.dtype, p.operands.row);
    for (size_t i = 0; i < mapped.size(); ++i)
      result[static_cast<size_t>(*start + steps[i])] = mapped[i].undecided_if(is_open);
    ++start;
  });
  return result;
}

Row Evaluator::elements_of(const Contraction& /*map*/, const Request& r) const {
  const Node& node = r.node;
  const auto [left, right] = matmul_operands(tensors_[node.self()], tensors_[node.args[1].value()]);
  std::vector<bool> contracted(left.type.shape.size());
  contracted.back() = true;
  const std::vector<int64_t> left_starts = offsets_of(only_axes(left, contracted, false));
  const std::vector<int64_t> right_starts = offsets_of(only_axes(right, contracted, false));
  Tensor a = only_axes(left, contracted, true);
  Tensor b = only_axes(right, contracted, true);
  const DType dtype = left.type.dtype;
  const Arithmetic math(dtype, profile_.spreads);
  Row result;
  Row row;
  // Every row meets the same columns, so each is read once.
  std::unordered_map<int64_t, Row> columns;
  for (size_t i = 0; i < left_starts.size(); ++i) {
    a.offset = left_starts[i];
    b.offset = right_starts[i];
    if (i == 0 || a.offset != left_starts[i - 1]) row = operand(a, 0);
    const auto [column, is_new] = columns.try_emplace(b.offset);
    if (is_new) column->second = operand(b, 1);
    result.push_back(relaxed_dot(profile_, dtype, row, column->second, dot(dtype, math, row, column->second))
                         .undecided_if(is_unspecified_dot(profile_, dtype, row, column->second)));
  }
  return result;
}

Row Evaluator::elements_of(const Rearrangement& map, const Request& r) const {
  const Node& node = r.node;
  const DType dtype = r.dtype;
  std::vector<Row> operands;
  for (ValueId value : node.operands())
    operands.push_back(converted(read(tensors_[value]), tensors_[value].type.dtype, dtype, cast_under(profile_, node)));
  const Move move = map.pieces(node, tensors_);
  const Row padding = node.op == Op::Pad ? Row{literal(node.arg("value"), dtype)} : Row{};
  Row result(static_cast<size_t>(element_count(move.shape)));
  for (const Move::Piece& piece : move.pieces) {
    const Row& source = piece.operand ? operands[*piece.operand] : padding;
    const std::vector<int64_t> from = offsets_of(piece.source);
    const std::vector<int64_t> to = offsets_of(piece.target);
    for (size_t i = 0; i < to.size(); ++i) result[static_cast<size_t>(to[i])] = source[static_cast<size_t>(from[i])];
  }
  return result;
}

std::vector<int64_t> Evaluator::offsets_by_index(const Node& node, const Indexed& indexed) {
  std::vector<Row> indices;
  for (const Indexed::Pick& pick : indexed.picks) {
    indices.push_back(read(pick.index));
    if (std::ranges::any_of(indices.back(), &Element::is_undecided)) note_undecided(node, "index");
  }
  return picked_offsets(node, indexed, indices);
}

void Evaluator::scatter_into(const Node& node, Storage& storage, const Tensor& target) {
  const Indexed indexed = indexed_of(node, target, tensors_);
  const DType dtype = target.type.dtype;
  const std::vector<int64_t> offsets = offsets_by_index(node, indexed);
  const Row values = indexed.source_operand ? read(indexed.source) : Row(offsets.size(), literal(node.args[3], dtype));
  scatter(node, storage, dtype, offsets, values, profile_);
  // A sum in 16 bits may take all of its destination through f32, which does not keep the bits of a NaN.
  if (!adds_by_index(node) || !is_half(dtype)) return;
  for (int64_t offset : offsets_of(target)) storage.write(dtype, offset, storage.read(dtype, offset));
}

Row Evaluator::elements_of(const Gathering& /*map*/, const Request& r) {
  const Tensor& self = tensors_[r.node.self()];
  return read_at(self, offsets_by_index(r.node, indexed_of(r.node, self, tensors_)));
}

Row Evaluator::elements_of(const Scattering& /*map*/, const Request& r) {
  Storage copy{{r.dtype, element_count(r.shape)}, read(tensors_[r.node.self()])};
  scatter_into(r.node, copy, {0, 0, TensorType::contiguous(r.dtype, r.shape)});
  return std::move(copy.elements);
}

Row Evaluator::elements_of(const Viewing& /*map*/, const Request& r) const { return read(tensors_[r.node.self()]); }

Row Evaluator::elements_of(const Structure& /*map*/, const Request& r) {
  internal_error("{} computes nothing", r.node.name());
}

Row Evaluator::compute_in_place(const Node& node) {
  const TensorType& type = tensors_[node.self()].type;
  return converted(compute(node, type.shape), result_dtype(node, tensors_), type.dtype, cast_under(profile_, node));
}

void Evaluator::write_in_place(const Node& node) {
  const Tensor& target = tensors_[node.self()];
  Storage& storage = call_.storages[target.storage];
  if (operator_of(node).is<Scattering>()) {
    scatter_into(node, storage, target);
    return;
  }
  const Row values = compute_in_place(node);
  const std::vector<int64_t> offsets = offsets_of(target);
  const DType dtype = target.type.dtype;
  // Bytes cannot hold an unrounded value, which a compiler that cancels the two dtype views may hand to the next read.
  const bool may_skip_rounding =
      profile_.allows(Relaxation::DroppedCasts) && is_half(dtype) && dtype != storage.type.dtype;
  for (size_t i = 0; i < offsets.size(); ++i)
    storage.write(dtype, offsets[i], values[i].undecided_if(may_skip_rounding && !is_held_exactly(values[i], dtype)));
}

}  // namespace fuseproof::reference
