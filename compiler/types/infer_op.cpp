// The type rule of each operator family, and the arguments that it refuses.

#include <algorithm>
#include <cmath>

#include "compiler/derived/statement.h"
#include "compiler/ir/custom_op.h"
#include "compiler/types/axes.h"
#include "compiler/types/call_body.h"
#include "compiler/types/indexing.h"
#include "compiler/types/infer.h"
#include "compiler/types/moves.h"
#include "compiler/types/promotion.h"
#include "compiler/types/views.h"

namespace fuseproof {
namespace {

void require_accepted(const Node& node, DType dtype) {
  if (!accepts(node.info(), dtype)) bad_input({}, "it is not defined for {}", name_of(dtype));
}

TensorType fresh(DType dtype, const Shape& shape) {
  require_valid_shape(shape);
  return TensorType::contiguous(dtype, shape);
}

Shape shape_of_data(const Argument& data) {
  if (!data.is<ArgumentList>()) return {};
  const auto& items = data.as<ArgumentList>();
  Shape shape = items.empty() ? Shape{} : shape_of_data(items[0]);
  for (size_t i = 1; i < items.size(); ++i) {
    if (shape_of_data(items[i]) != shape) bad_input({}, "the nested lists differ in length");
  }
  shape.insert(shape.begin(), std::ssize(items));
  return shape;
}

TensorType infer_tensor(const Node& node) {
  const ArgumentList numbers = flat_data(node.arg("data"));
  DType natural = numbers.empty() ? DType::F32 : DType::Bool;
  for (const Argument& number : numbers) natural = promote(natural, default_dtype_of(number));
  const Shape written = shape_of_data(node.arg("data"));
  TensorType type =
      fresh(node.arg("dtype").dtype_or(natural), node.arg("shape").is_none() ? written : node.arg("shape").integers());
  if (element_count(type.shape) != std::ssize(numbers)) {
    bad_input({}, "{} values do not fill the shape {}", numbers.size(), to_string(type.shape));
  }
  for (const Argument& number : numbers) require_fits(number, type.dtype);
  return type;
}

TensorType infer_arange(const Node& node) {
  const auto [start, end, step] = range_of(node);
  const bool is_real = start.is<double>() || end.is<double>() || step.is<double>();
  const DType dtype = node.arg("dtype").dtype_or(is_real ? DType::F32 : DType::I64);
  require_accepted(node, dtype);
  if (is_real && !is_float(dtype)) bad_input({}, "an integer range needs integer bounds");
  if (step.real() == 0) bad_input({}, "the step must not be 0");
  const double steps = (end.real() - start.real()) / step.real();
  if (std::isnan(steps) || steps < 0) bad_input({}, "the step does not lead from the start to the end");
  if (steps > static_cast<double>(kMaxElements)) bad_input({}, "the range is past the limit of 2^38 elements");
  if (is_real) return fresh(dtype, {static_cast<int64_t>(std::ceil(steps))});

  const int64_t span = checked_add(end.integer(), checked_mul(start.integer(), -1));
  const int64_t count = (span / step.integer()) + (span % step.integer() != 0 ? 1 : 0);
  if (count > 0) {
    require_fits(start, dtype);
    require_fits({start.integer() + ((count - 1) * step.integer())}, dtype);
  }
  return fresh(dtype, {count});
}

void check_randint(const Node& node, DType dtype) {
  const int64_t low = node.arg("low").integer();
  const int64_t high = node.arg("high").integer();
  if (low >= high) bad_input({}, "low must be less than high");
  if (dtype == DType::Bool && (low < 0 || high > 2)) bad_input({}, "a bool is 0 or 1");
  require_fits({low}, dtype);
  require_fits({high - 1}, dtype);
}

TensorType infer_create(const Node& node, const TypeTable& types) {
  if (node.op == Op::Tensor) return infer_tensor(node);
  if (node.op == Op::Arange) return infer_arange(node);
  const Argument& fill = node.arg("fill_value");
  const bool is_like = node.args[0].is_value();
  DType natural = node.op == Op::Randint ? DType::I64 : DType::F32;
  if (is_like) natural = types[node.self()].dtype;
  if (node.op == Op::Full) natural = default_dtype_of(fill);
  const DType dtype = node.arg("dtype").dtype_or(natural);
  require_accepted(node, dtype);
  if (!fill.is_none()) require_fits(fill, dtype);
  if (node.op == Op::Randint) check_randint(node, dtype);
  return fresh(dtype, is_like ? types[node.self()].shape : node.arg("size").integers());
}

void require_one_of(const Node& node, std::string_view param, std::string_view first, std::string_view second) {
  const Argument& choice = node.arg(param);
  if (choice.is_none() || choice.as<std::string>() == first || choice.as<std::string>() == second) return;
  bad_input({}, R"({} must be "{}" or "{}")", param, first, second);
}

void check_sum_arguments(const Node& node, const TypeTable& types, DType dtype) {
  const Argument& alpha = node.arg("alpha");
  if (alpha.is<double>() && !is_float(dtype)) bad_input({}, "alpha must be an integer for {} operands", name_of(dtype));
  if (alpha.is<bool>() && dtype != DType::Bool) bad_input({}, "alpha may be a bool only for bool operands");
  if (node.op == Op::Add) return;
  for (const Argument& operand : {node.args[0], node.args[1]}) {
    if (operand.is<bool>() || (operand.is_value() && types[operand.value()].dtype == DType::Bool)) {
      bad_input({}, "a bool cannot be subtracted, or subtracted from");
    }
  }
}

void check_bounds(const Node& clamp, DType dtype) {
  const bool has_number = clamp.arg("min").is_number() || clamp.arg("max").is_number();
  const bool has_tensor = clamp.operands().size() > 1;
  if (has_number == has_tensor) bad_input({}, "it needs min or max, and both must be numbers or both tensors");
  if (has_number && dtype == DType::Bool) bad_input({}, "it is not defined for bool");
}

void check_pointwise_arguments(const Node& node, const TypeTable& types, DType dtype) {
  constexpr int64_t kMaxDecimals = 22;  // The last power of ten that a double holds exactly.
  switch (node.op) {
    case Op::Add:
    case Op::Sub: check_sum_arguments(node, types, dtype); break;
    case Op::Div: require_one_of(node, "rounding_mode", "trunc", "floor"); break;
    case Op::Gelu: require_one_of(node, "approximate", "none", "tanh"); break;
    case Op::Pow:
      if (!is_float(dtype) && node.args[1].is_number() && node.args[1].real() < 0) {
        bad_input({}, "an integer cannot be raised to a negative constant");
      }
      break;
    case Op::Clamp: check_bounds(node, dtype); break;
    case Op::Round: {
      const int64_t decimals = node.arg("decimals").integer();
      if (decimals != 0 && !is_float(dtype)) bad_input({}, "decimals is defined only for floats");
      if (decimals < -kMaxDecimals || decimals > kMaxDecimals) bad_input({}, "decimals must be -22 to 22");
      break;
    }
    case Op::MaskedFill:
    case Op::Fill:
      if (node.arg("value").is_value() && !types[node.arg("value").value()].shape.empty()) {
        bad_input({}, "the value must be a number or a 0-d tensor");
      }
      break;
    default: break;
  }
}

TensorType infer_pointwise(const Node& node, const TypeTable& types) {
  if (node.operands().empty()) bad_input({}, "it needs at least one tensor");
  const DType dtype = operand_dtype(node, types);
  require_accepted(node, dtype);
  check_pointwise_arguments(node, types, dtype);
  Shape shape;
  for (size_t i = 0; i < node.args.size(); ++i) {
    const Argument& argument = node.args[i];
    const Param& param = node.info().params[i];
    if (argument.is_value()) shape = broadcast_shapes(shape, types[argument.value()].shape);
    if (param.kind == ParamKind::Mask && types[argument.value()].dtype != DType::Bool) {
      bad_input({}, "'{}' must be bool, but is {}", param.name, to_string(types[argument.value()]));
    }
    if (argument.is_number() && (param.kind == ParamKind::Operand || param.kind == ParamKind::Number)) {
      require_fits(argument, dtype);
    }
  }
  return fresh(node.info().result == ResultRule::Comparison ? DType::Bool : dtype, shape);
}

DType accumulated_dtype(const Node& node, DType self) {
  const bool widens = node.info().result == ResultRule::Widened && !is_float(self);
  const DType dtype = node.arg("dtype").dtype_or(widens ? DType::I64 : self);
  require_accepted(node, dtype);
  return dtype;
}

TensorType infer_reduce(const Node& node, const TensorType& self) {
  const bool is_position = node.op == Op::Argmax || node.op == Op::Argmin;
  const bool needs_element = is_position || node.op == Op::Amax || node.op == Op::Amin;
  DType dtype = accumulated_dtype(node, self.dtype);
  if (is_position) dtype = DType::I64;
  if ((node.op == Op::Any || node.op == Op::All) && dtype != DType::U8) dtype = DType::Bool;

  const std::vector<bool> reduced = reduced_axes(node, self.shape.size());
  Shape shape;
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (reduced[axis] && needs_element && self.shape[axis] == 0) bad_input({}, "axis {} is empty", axis);
    if (!reduced[axis] || node.arg("keepdim").as<bool>()) shape.push_back(reduced[axis] ? 1 : self.shape[axis]);
  }
  return fresh(dtype, shape);
}

TensorType infer_norm(const Node& node, const TypeTable& types) {
  const TensorType& input = types[node.self()];
  require_accepted(node, input.dtype);
  const Shape normalized = node.arg("normalized_shape").integers();
  if (normalized.empty() || normalized.size() > input.shape.size() ||
      !std::equal(normalized.rbegin(), normalized.rend(), input.shape.rbegin())) {
    bad_input({}, "the shape of {} does not end with {}", to_string(input), to_string(normalized));
  }
  for (const char* param : {"weight", "bias"}) {
    if (!node.arg(param).is_value()) continue;
    const TensorType& type = types[node.arg(param).value()];
    const bool dtype_fits = type.dtype == input.dtype || (is_half(input.dtype) && type.dtype == DType::F32);
    if (type.shape != normalized || !dtype_fits) {
      bad_input({}, "the {} is {}, but must be {}{}", param, to_string(type), name_of(input.dtype),
                to_string(normalized));
    }
  }
  return fresh(input.dtype, input.shape);
}

TensorType infer_matmul(const Node& node, const TensorType& a, const TensorType& b) {
  require_accepted(node, a.dtype);
  if (a.dtype != b.dtype || a.shape.empty() || b.shape.empty() ||
      a.shape.back() != b.shape[b.shape.size() - std::min<size_t>(b.shape.size(), 2)]) {
    bad_input({}, "{} and {} cannot be multiplied", to_string(a), to_string(b));
  }
  const auto batch_of = [](const Shape& shape) {
    return Shape(shape.begin(), shape.end() - (shape.size() > 1 ? 2 : 1));
  };
  Shape shape = broadcast_shapes(batch_of(a.shape), batch_of(b.shape));
  if (a.shape.size() > 1) shape.push_back(a.shape[a.shape.size() - 2]);
  if (b.shape.size() > 1) shape.push_back(b.shape.back());
  return fresh(a.dtype, shape);
}

TensorType infer_along_axis(const Node& node, const TensorType& self) {
  wrap_axis(node.arg("dim").integer(), self.shape.size());
  return fresh(accumulated_dtype(node, self.dtype), self.shape);
}

TensorType infer_in_place(const Node& node, const TypeTable& types) {
  if (!node.args[0].is_value()) bad_input({}, "the destination must be a tensor");
  const TensorType& self = types[node.self()];
  const TensorType result = infer_pointwise(node, types);
  if (result.shape != self.shape || !can_write_in_place(result.dtype, self.dtype)) {
    bad_input({}, "a result of {} cannot be written to {}", to_string(result), to_string(self));
  }
  return self;
}

TensorType infer_indexed(const Node& node, const TypeTable& types) {
  const Shape domain = indexing_of(node, types).domain;
  const TensorType& self = types[node.self()];
  if (node.op == Op::Gather) return fresh(self.dtype, types[node.arg("index").value()].shape);
  if (node.op == Op::IndexSelect && self.shape.empty() && domain[0] != 1) bad_input({}, "a 0-d tensor takes one index");
  if (node.op == Op::IndexSelect && !self.shape.empty()) return fresh(self.dtype, domain);
  return node.in_place ? self : fresh(self.dtype, self.shape);
}

std::vector<TensorType> infer_call(const Node& node, const TypeTable& types) {
  std::vector<TensorType> arguments;
  for (ValueId operand : node.operands()) arguments.push_back(types[operand]);
  const Function body = body_of(node);
  try {
    const TypeTable inner = infer_types(body, arguments);
    std::vector<TensorType> results;
    for (ValueId result : body.body.results) results.push_back(inner[result]);
    return results;
  } catch (const Error& error) {
    throw Error(error.kind(), {}, fmt::format("on line {}, {}", error.loc().line, error.what()));
  }
}

std::vector<TensorType> infer_grad(const Node& node, const TypeTable& types) {
  const auto& outputs = node.arg("outputs").as<ArgumentList>();
  const auto& seeds = node.arg("grad_outputs").as<ArgumentList>();
  const auto& inputs = node.arg("inputs").as<ArgumentList>();
  if (outputs.empty() || inputs.empty()) bad_input({}, "it needs an output and an input");
  if (seeds.size() != outputs.size()) bad_input({}, "it needs one of grad_outputs for each output");
  for (ValueId operand : node.operands()) require_accepted(node, types[operand].dtype);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorType& output = types[outputs[i].value()];
    const TensorType& seed = types[seeds[i].value()];
    if (output.dtype != seed.dtype || output.shape != seed.shape)
      bad_input({}, "an output is {}, but its gradient is {}", to_string(output), to_string(seed));
  }
  std::vector<TensorType> gradients;
  for (const Argument& input : inputs)
    gradients.push_back(fresh(types[input.value()].dtype, types[input.value()].shape));
  return gradients;
}

/// A message about a statement of a definition does not name that statement, which the user never wrote.
std::vector<TensorType> infer(const Node& node, const TypeTable& types) {
  if (node.op == Op::Grad) return infer_grad(node, types);
  if (derived::is_derived(node)) return derived::result_types(node, types, {infer, is_view});
  if (node.callee) return infer_call(node, types);
  if (node.op == Op::Print) return {};
  if (node.op == Op::Empty) return {fresh(node.arg("dtype").as<DType>(), node.arg("size").integers())};
  if (node.op == Op::Either) return {types[node.arg("then").value()]};
  if (node.info().family == Family::Indexed) return {infer_indexed(node, types)};
  if (node.in_place) return {infer_in_place(node, types)};
  if (node.args[0].is_value() && returns_view(node, types[node.self()])) {
    std::vector<TensorType> results;
    for (const View& view : views_of(node, types[node.self()])) {
      require_valid_shape(view.type.shape);
      results.push_back(view.type);
    }
    return results;
  }
  if (node.op == Op::Frexp) {
    const TensorType mantissa = infer_pointwise(node, types);
    return {mantissa, fresh(DType::I32, mantissa.shape)};
  }
  switch (node.info().family) {
    case Family::Create: return {infer_create(node, types)};
    case Family::Pointwise: return {infer_pointwise(node, types)};
    case Family::Move: return {infer_move(node, types)};
    case Family::Reduce: return {infer_reduce(node, types[node.self()])};
    case Family::View: return {fresh(types[node.self()].dtype, requested_shape(node, types[node.self()]))};
    default: break;
  }
  if (node.op == Op::Sort) {
    const TensorType values = infer_along_axis(node, types[node.self()]);
    return {values, fresh(DType::I64, values.shape)};
  }
  if (node.op == Op::Matmul) return {infer_matmul(node, types[node.self()], types[node.args[1].value()])};
  if (node.op == Op::LayerNorm || node.op == Op::RmsNorm) return {infer_norm(node, types)};
  return {infer_along_axis(node, types[node.self()])};
}

}  // namespace

Range range_of(const Node& arange) {
  const Argument& start = arange.arg("start");
  const Argument& end = arange.arg("end");
  if (start.is_none() && end.is_none()) bad_input({}, "it needs an end");
  if (start.is_none() || end.is_none()) return {{int64_t{0}}, end.is_none() ? start : end, arange.arg("step")};
  return {start, end, arange.arg("step")};
}

std::vector<TensorType> infer_results(const Node& node, const TypeTable& types) {
  try {
    return infer(node, types);
  } catch (const Error& error) {
    throw Error(error.kind(), node.loc, fmt::format("{}: {}", node.name(), error.what()));
  }
}

}  // namespace fuseproof
