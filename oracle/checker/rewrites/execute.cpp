#include "oracle/checker/rewrites/execute.h"

#include <utility>

#include "compiler/ir/printer.h"
#include "oracle/checker/rewrites/difference.h"
#include "oracle/checker/rewrites/identities.h"
#include "oracle/reference/cast.h"
#include "oracle/reference/operators.h"
#include "oracle/reference/overlap.h"
#include "oracle/reference/rearrange.h"

namespace fuseproof::checker {
namespace {

using reference::Tensor;

int64_t bytes_of(const TensorType& type) { return element_count(type.shape) * size_of(type.dtype); }

Affine byte_position(const Tensor& tensor) {
  const Affine byte = Affine::of(static_cast<VarId>(tensor.type.shape.size()));
  return Affine(tensor.offset, tensor.type.strides) * size_of(tensor.type.dtype) + byte;
}

TensorBytes bytes_in(ContentId content, const Tensor& tensor) {
  Shape box = tensor.type.shape;
  box.push_back(size_of(tensor.type.dtype));
  return {box, {content, byte_position(tensor)}};
}

std::string describe(const reference::Element& constant, DType dtype) {
  return fmt::format("the {} constant {}", name_of(dtype),
                     is_float(dtype) ? print_real(constant.real) : std::to_string(constant.integer));
}

}  // namespace

TensorBytes SymbolicState::bytes_at(const Tensor& tensor) const { return bytes_in(storages[tensor.storage], tensor); }

Tensor SymbolicState::add_storage(const TensorType& type, ContentId content) {
  storages.push_back(content);
  return {storages.size() - 1, 0, TensorType::contiguous(type.dtype, type.shape)};
}

std::optional<bool> constant_truth(const Contents& contents, TensorBytes bytes) {
  contents.trace(bytes.ref, bytes.box);
  const auto* constant = std::get_if<symbol::Constant>(&contents[bytes.ref.content].symbol);
  if (constant == nullptr || constant->dtype != DType::Bool) return std::nullopt;
  return std::get<int64_t>(constant->value) != 0;
}

void SymbolicExecutor::execute(const Node& node, SymbolicState& state) {
  state_ = &state;
  for (ValueId operand : node.operands()) tensors_[operand] = state.tensors.at(operand);
  const std::vector<Tensor> results = results_of(node);
  for (size_t i = 0; i < node.results.size(); ++i) state.tensors[node.results[i]] = results[i];
}

std::vector<Tensor> SymbolicExecutor::results_of(const Node& node) {
  // What has been printed is a chain of terms, so the order of the prints is part of the claim.
  if (node.op == Op::Print) {
    const Tensor& tensor = tensors_[node.self()];
    state_->printed = contents_.leaf({.bytes = 1,
                                      .operands = {{{}, {state_->printed, {}}}, state_->bytes_at(tensor)},
                                      .symbol = symbol::Printed{symbol::operand(tensor.type)},
                                      .description = fmt::format("the print on line {}", node.loc.line)});
    return {};
  }
  if (node.op == Op::Either) {
    if (const std::optional<Tensor> chosen = chosen_by_flag(node)) return {*chosen};
    unsupported(node.loc, "a result is chosen by a flag that does not follow from the branches taken");
  }
  if (node.in_place) {
    if (rules_ == Rules::Checked) require_no_overlap(node);
    write_in_place(node);
    return {tensors_[node.self()]};
  }
  const std::optional<std::vector<Tensor>> views = reference::view_results(node, tensors_);
  if (!views) return compute(node);
  for (const Tensor& view : *views) {
    if (rules_ == Rules::Checked) require_inside_storage(node, view);
  }
  return *views;
}

// The source may have the same error, on a path that no data take. So neither of these two differences is certain.
void SymbolicExecutor::require_inside_storage(const Node& node, const Tensor& view) const {
  const TensorBytes bytes = state_->bytes_at(view);
  if (bytes_of(view.type) == 0 || bytes.ref.position.highest(bytes.box) < contents_[bytes.ref.content].bytes) return;
  throw DifferenceFound(
      {fmt::format("the {} on line {} of the compiled graph reaches beyond its storage", node.name(), node.loc.line)});
}

void SymbolicExecutor::require_no_overlap(const Node& node) const {
  const Tensor& target = tensors_[node.self()];
  const std::vector<ValueId> operands = node.operands();
  for (size_t i = 1; i < operands.size(); ++i) {
    if (reference::may_be_read_by_write(node, tensors_[operands[i]], target)) continue;
    throw DifferenceFound({fmt::format("the {} on line {} of the compiled graph reads what it writes, in another order",
                                       node.name(), node.loc.line)});
  }
}

std::optional<Tensor> SymbolicExecutor::chosen_by_flag(const Node& node) const {
  const Tensor& flag = tensors_[node.self()];
  const std::optional<bool> truth =
      flag.type.shape.empty() ? constant_truth(contents_, state_->bytes_at(flag)) : std::nullopt;
  return truth ? std::optional(tensors_[node.args[*truth ? 1 : 2].value()]) : std::nullopt;
}

std::vector<Tensor> SymbolicExecutor::compute(const Node& node) {
  std::vector<Tensor> results;
  for (const TensorType& type : reference::result_types(node, tensors_))
    results.push_back(state_->add_storage(type, content_of(node, type, results.size())));
  return results;
}

// Fills, copies and moves are interpreted, since passes turn them into one another. Any operator that is not named here
// is safely uninterpreted.
ContentId SymbolicExecutor::content_of(const Node& node, const TensorType& type, size_t result) {
  if (bytes_of(type) == 0 || node.op == Op::Empty) return contents_.undefined(bytes_of(type));
  const auto filled = [&](const Argument& number) {
    return dense_copy(reference::stretched(constant(number, type.dtype), type.shape));
  };
  switch (node.op) {
    case Op::Zeros:
    case Op::ZerosLike: return filled({false});
    case Op::Ones:
    case Op::OnesLike: return filled({true});
    case Op::Full:
    case Op::FullLike: return filled(node.arg("fill_value"));
    case Op::To:
    case Op::Clone:
    case Op::Contiguous:
    case Op::Reshape: return dense_copy(cast(tensors_[node.self()], type.dtype, node));
    case Op::Choose:
      if (const std::optional<Tensor> chosen = chosen_by_flag(node))
        return dense_copy(reference::stretched(cast(*chosen, type.dtype, node), type.shape));
      break;
    default: break;
  }
  if (reference::operator_of(node).is<reference::Rearrangement>()) return move(node, type);
  const std::optional<Instantiation> instance = apply_identity(node, tensors_);
  return instance ? expand(node, instance->equal) : uninterpreted(node, type, result);
}

// Both graphs expand an identity in the same way, so one that keeps the statement matches one that spells it out.
ContentId SymbolicExecutor::expand(const Node& node, const Function& equal) {
  auto outer = std::exchange(state_->tensors, {});
  const std::vector<ValueId> operands = node.operands();
  for (size_t i = 0; i < operands.size(); ++i) state_->tensors[equal.body.params[i]] = tensors_[operands[i]];
  SymbolicExecutor inner(contents_, equal);
  for (const Node& statement : equal.body.nodes) inner.execute(statement, *state_);
  const ContentId content = dense_copy(state_->tensors.at(equal.body.results[0]));
  state_->tensors = std::move(outer);
  return content;
}

// Each piece is a write into fresh storage, so two moves are equal whenever they take each byte from the same place.
ContentId SymbolicExecutor::move(const Node& node, const TensorType& type) {
  std::vector<ContentId> operands;
  for (ValueId operand : node.operands()) operands.push_back(dense_copy(cast(tensors_[operand], type.dtype, node)));
  ContentId content = contents_.undefined(bytes_of(type));
  for (reference::Move::Piece piece : reference::move_of(node, tensors_).pieces) {
    piece.target.type.dtype = piece.source.type.dtype = type.dtype;
    const ContentId source =
        piece.operand ? operands[*piece.operand] : dense_copy(constant(node.arg("value"), type.dtype));
    content = contents_.write(content, byte_position(piece.target), bytes_in(source, piece.source));
  }
  return content;
}

// The result is some function of the operands' elements. Nothing more is assumed, so no arithmetic needs modelling.
ContentId SymbolicExecutor::uninterpreted(const Node& node, const TensorType& type, size_t result) {
  Term term{.bytes = bytes_of(type),
            .symbol = symbol::application(node, tensors_, result),
            .description =
                fmt::format("{}the {} on line {}", node.results.size() > 1 ? fmt::format("result {} of ", result) : "",
                            node.info().name, node.loc.line),
            .element_bytes = size_of(type.dtype)};
  for (ValueId operand : node.operands()) term.operands.push_back(state_->bytes_at(tensors_[operand]));
  return contents_.leaf(std::move(term));
}

// The new values are computed in full from the old contents, and only then stored. That is the language's meaning even
// where a source overlaps the destination.
void SymbolicExecutor::write_in_place(const Node& node) {
  const Tensor target = tensors_[node.self()];
  if (bytes_of(target.type) == 0) return;
  if (reference::overlaps_itself(target))
    throw DifferenceFound(
        {fmt::format("the {} on line {} writes a tensor that overlaps itself", node.name(), node.loc.line), true});
  Tensor source;
  if (node.info().family != Family::Write) {
    source = compute(node).front();
  } else if (node.op == Op::Zero) {
    source = constant({false}, target.type.dtype);
  } else {
    source = node.args[1].is_value() ? tensors_[node.args[1].value()] : constant(node.args[1], target.type.dtype);
  }
  const TensorBytes values =
      state_->bytes_at(reference::stretched(cast(source, target.type.dtype, node), target.type.shape));
  ContentId& content = state_->storages[target.storage];
  content = contents_.write(content, byte_position(target), values);
}

Tensor SymbolicExecutor::constant(const Argument& number, DType dtype) {
  const reference::Element value = reference::literal(number, dtype);
  const int64_t bytes = size_of(dtype);
  return state_->add_storage({dtype, {}, {}}, contents_.leaf({.bytes = bytes,
                                                              .symbol = symbol::constant(value, dtype),
                                                              .description = describe(value, dtype),
                                                              .element_bytes = bytes}));
}

/// A cast to another dtype is uninterpreted, so a graph that drops a rounding or adds one gets a different term.
Tensor SymbolicExecutor::cast(const Tensor& tensor, DType dtype, const Node& node) {
  if (tensor.type.dtype == dtype) return tensor;
  const auto type = TensorType::contiguous(dtype, tensor.type.shape);
  return state_->add_storage(type, contents_.leaf({.bytes = bytes_of(type),
                                                   .operands = {state_->bytes_at(tensor)},
                                                   .symbol = symbol::Cast{symbol::operand(tensor.type), dtype},
                                                   .description = fmt::format("the cast on line {}", node.loc.line),
                                                   .element_bytes = size_of(dtype)}));
}

ContentId SymbolicExecutor::dense_copy(const Tensor& tensor) {
  const Tensor copy{0, 0, TensorType::contiguous(tensor.type.dtype, tensor.type.shape)};
  return contents_.write(contents_.undefined(bytes_of(copy.type)), byte_position(copy), state_->bytes_at(tensor));
}

}  // namespace fuseproof::checker
