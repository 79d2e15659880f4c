#include "oracle/reference/evaluate.h"

#include <algorithm>
#include <unordered_map>

#include "oracle/reference/cast.h"
#include "oracle/reference/create.h"
#include "oracle/reference/dtypes.h"
#include "oracle/reference/limits.h"
#include "oracle/reference/pointwise.h"
#include "oracle/reference/relax.h"
#include "oracle/reference/scatter.h"

namespace fuseproof::reference {
namespace {

Row converted(Row row, DType from, DType to, Conversion convert) {
  if (from == to) return row;
  for (Element& element : row) element = convert(element, from, to);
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
  if (sample_ == nullptr || !sample_->holds(tensor.storage)) return row;
  for (int64_t i = 0; i < count; ++i) sample_->restore(tensor.storage, tensor.offset + i, row[static_cast<size_t>(i)]);
  return row;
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
  // Any other undecided bool is still one of two values, which the bounds of what follows rely on.
  const bool may_be_no_bool = dtype == DType::Bool && (storage.type.dtype != dtype || !storage.overlay.empty());
  if (may_be_no_bool && !call_.undecided_because && std::ranges::any_of(row, &Element::is_undecided))
    call_.undecided_because = "a byte that is read as a bool through a dtype view may be neither 0 nor 1";
  return row;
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

Row Evaluator::compute(const Node& node, const Shape& shape) {
  require_interpretable(shape);
  const int64_t count = element_count(shape);
  if (count == 0) return {};
  switch (node.info().family) {
    case Family::Create: {
      const DType dtype = computed_dtype(node, tensors_);
      return relaxed_creation(profile_, node, dtype, created_elements(node, dtype, count));
    }
    case Family::View: return read(tensors_[node.self()]);
    case Family::Move: return move(node);
    case Family::Indexed: return by_index(node);
    case Family::Pointwise:
    case Family::Write: return pointwise(node, shape);
    default: return node.op == Op::Matmul ? matmul(node) : by_rows(node, shape);
  }
}

Row Evaluator::pointwise(const Node& node, const Shape& shape) {
  const DType dtype = computed_dtype(node, tensors_);
  const PointwiseOp op(node, dtype);
  const bool must_round = node.op == Op::To || node.info().family == Family::Write;
  PointwiseOp::Operands x;
  std::array<Row, 3> columns;
  for (size_t i = 0; i < std::min(node.args.size(), x.size()); ++i) {
    if (!node.args[i].is_value()) {
      x.at(i) = relaxed_scalar(profile_, dtype, op.constant_operand(i));
      continue;
    }
    const Tensor tensor = stretched(tensors_[node.args[i].value()], shape);
    columns.at(i) = converted(operand(tensor, i), tensor.type.dtype, is_converted(node, i) ? dtype : tensor.type.dtype,
                              must_round ? cast_under(profile_, node) : promote);
  }
  // Each result takes the place of an operand that has been read.
  Row& result = columns[0];
  const bool first_is_number = result.empty();
  result.resize(static_cast<size_t>(element_count(shape)));
  for (size_t at = 0; at < result.size(); ++at) {
    for (size_t i = first_is_number ? 1 : 0; i < x.size(); ++i) {
      if (!columns.at(i).empty()) x.at(i) = columns.at(i)[at];
    }
    result[at] = op(x);
    if (!profile_.relaxations.empty()) result[at] = relaxed_pointwise(profile_, node, dtype, x, result[at]);
  }
  if (op.saw_undecided_divisor()) note_undecided(node, "divisor");
  return std::move(result);
}

Row Evaluator::by_rows(const Node& node, const Shape& shape) {
  const Tensor& self = tensors_[node.self()];
  const DType dtype = computed_dtype(node, tensors_);
  const std::vector<bool> inner = inner_axes(node, self.type.shape.size());
  const auto optional_row = [&](std::string_view param) {
    return node.arg(param).is_none() ? Row{} : operand(tensors_[node.arg(param).value()], 0);
  };
  const Arithmetic math(dtype, profile_.spreads);
  const Row weight = optional_row("weight");
  const Row bias = optional_row("bias");
  // `dtype=` casts the operand first.
  const auto row_at = [&](const Tensor& source, size_t use) {
    return converted(operand(source, use), self.type.dtype, dtype, cast_under(profile_, node));
  };

  const Tensor target{0, 0, TensorType::contiguous(dtype, self.type.shape)};
  const std::vector<int64_t> target_starts = offsets_of(only_axes(target, inner, false));
  const std::vector<int64_t> target_steps = offsets_of(only_axes(target, inner, true));
  Row result(static_cast<size_t>(element_count(shape)));
  Tensor source = only_axes(self, inner, true);
  size_t number = 0;
  for (int64_t start : offsets_of(only_axes(self, inner, false))) {
    source.offset = start;
    const Row row = row_at(source, 0);
    const bool rereads = sample_ != nullptr && (node.info().family == Family::Composite || node.op == Op::Var);
    const Row reread = rereads ? row_at(source, 1) : Row{};
    const RowOperands operands{row, rereads ? reread : row, weight, bias};
    if (node.info().family == Family::Reduce) {
      result[number] = relaxed_reduction(profile_, node, dtype, row, reduce_row(node, dtype, math, operands));
    } else {
      const Row mapped = relaxed_row(profile_, node, dtype, operands, map_row(node, dtype, math, operands));
      for (size_t i = 0; i < mapped.size(); ++i)
        result[static_cast<size_t>(target_starts[number] + target_steps[i])] = mapped[i];
    }
    ++number;
  }
  return result;
}

Row Evaluator::matmul(const Node& node) const {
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
    result.push_back(relaxed_result(profile_, dtype, dot(dtype, math, row, column->second)));
  }
  return result;
}

Row Evaluator::move(const Node& node) const {
  const DType dtype = result_dtype(node, tensors_);
  std::vector<Row> operands;
  for (ValueId value : node.operands())
    operands.push_back(converted(read(tensors_[value]), tensors_[value].type.dtype, dtype, cast_under(profile_, node)));
  const Move move = move_of(node, tensors_);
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

Row Evaluator::by_index(const Node& node) {
  const Tensor& self = tensors_[node.self()];
  if (!reads_by_index(node)) {
    Storage copy{{self.type.dtype, element_count(self.type.shape)}, read(self)};
    scatter_into(node, copy, {0, 0, TensorType::contiguous(self.type.dtype, self.type.shape)});
    return std::move(copy.elements);
  }
  return read_at(self, offsets_by_index(node, indexed_of(node, self, tensors_)));
}

Row Evaluator::compute_in_place(const Node& node) {
  const TensorType& type = tensors_[node.self()].type;
  return converted(compute(node, type.shape), result_dtype(node, tensors_), type.dtype, cast_under(profile_, node));
}

void Evaluator::write_in_place(const Node& node) {
  const Tensor& target = tensors_[node.self()];
  Storage& storage = call_.storages[target.storage];
  if (node.info().family == Family::Indexed) {
    scatter_into(node, storage, target);
    return;
  }
  const Row values = compute_in_place(node);
  const std::vector<int64_t> offsets = offsets_of(target);
  for (size_t i = 0; i < offsets.size(); ++i) storage.write(target.type.dtype, offsets[i], values[i]);
}

}  // namespace fuseproof::reference
