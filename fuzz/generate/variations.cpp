#include "fuzz/generate/variations.h"

#include "compiler/types/verifier.h"
#include "fuzz/cases/resize.h"
#include "fuzz/check/expected.h"
#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

std::optional<Program> if_valid(Program program) {
  try {
    verify_program(program);
    for (const reference::Call& call : expected_layouts(program)) {
      if (call.broken_declaration) return std::nullopt;
    }
    return program;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
    return std::nullopt;
  }
}

/// A number of the same kind as `old` that follows from `passed`, which is positive.
Argument made_from(Choices& choices, const Argument& passed, const Param& param, const Argument& old) {
  const bool is_float = dtype_of_symbol(passed) == DType::F64;
  Argument whole = is_float ? make_formula(NumberOp::Int, {passed}) : passed;
  if (old.is<int64_t>() && (param.kind == ParamKind::Int || param.kind == ParamKind::Ints))
    return make_formula(NumberOp::Remainder, {whole, integer(std::abs(old.integer()) + choices.between(1, 2) +
                                                             (old.integer() == 0 ? 1 : 0))});
  if (old.is<int64_t>() && choices.percent(40)) return whole;
  return choices.percent(45) ? passed : make_formula(choices.one_of({NumberOp::Add, NumberOp::Mul}), {passed, old});
}

struct Size {
  Argument formula;
  int64_t value = 0;
};

std::optional<Size> draw_size_of_an_input(const Program& program, Choices& choices) {
  const Passed passed = passed_by(program, 0);
  const size_t input = choices.percent(70) ? 0 : choices.index_below(passed.tensors.size());
  const Shape& shape = passed.tensors[input].shape;
  const size_t axis = shape.empty() ? 0 : choices.index_below(shape.size());
  if (shape.empty() || shape[axis] < 2) return std::nullopt;
  return Size{make_formula(NumberOp::Size, {{program.graph.body.params[input]}, integer(static_cast<int64_t>(axis))}),
              shape[axis]};
}

}  // namespace

std::optional<Program> with_passed_number(Program program, Choices& choices) {
  std::vector<std::pair<const Param*, Argument*>> sites;
  for_each_node(program.graph.body, [&](Node& node) {
    for (size_t i = 0; node.blocks.empty() && i < node.info().params.size(); ++i) {
      const Param& param = node.info().params[i];
      const bool is_offered = !is_default(node.args[i], param) || param.name == "eps" || choices.percent(20);
      if (is_offered && (node.args[i].is<int64_t>() || node.args[i].is<double>()) && param.kind != ParamKind::Data)
        sites.emplace_back(&param, &node.args[i]);
    }
  });
  if (sites.empty()) return std::nullopt;

  const bool is_float = choices.percent(65);
  const Argument passed{
      program.graph.number_params.emplace_back(ScalarParam{0, "k", is_float ? DType::F64 : DType::I64})};
  for (int64_t count = choices.between(1, 4); count > 0; --count) {
    const auto [param, argument] = choices.one_of(sites);
    if (!argument->is_symbolic()) *argument = made_from(choices, passed, *param, *argument);
  }
  // Dynamo makes a number dynamic at its second value, so the third is the first that can meet stale code.
  while (program.calls.size() < 3 || (program.calls.size() == 3 && choices.percent(30)))
    program.calls.push_back(with_other_seeds(program.calls.back()));
  int64_t whole = choices.between(0, 1);
  for (Function& call : program.calls) {
    call.number_results = {is_float ? Argument{static_cast<double>(whole) + choices.one_of({0.25, 0.5, 1.0})}
                                    : integer(whole + 1)};
    whole += choices.one_of({1, 1, 1, 2});
  }
  return if_valid(std::move(program));
}

std::optional<Program> with_changing_size(Program program, Choices& choices) {
  const std::optional<Size> size = draw_size_of_an_input(program, choices);
  // The program has not been run yet, and has no sizes to measure if its inputs are an error.
  if (!size || !if_valid(program)) return std::nullopt;
  // A size that is a high power of the changed one can grow a thousandfold, and then takes seconds to check.
  const int64_t most_elements = std::max<int64_t>(4 * largest_tensor_of(program), 20'000);
  for_each_argument(program.graph, [&](const Node& node, std::string_view param, Argument& argument) {
    const bool is_a_size = param == "size" || param == "shape" || param == "normalized_shape" || param == "end" ||
                           node.op == Op::Arange || node.op == Op::Remainder;
    if (!is_a_size || node.op == Op::Tensor) return;
    std::span whole(&argument, 1);
    for_each_leaf(whole, [&](Argument& leaf) {
      if (!leaf.is<int64_t>() || leaf.integer() == 0 || leaf.integer() % size->value != 0) return;
      const int64_t times = leaf.integer() / size->value;
      leaf = times == 1 ? size->formula : make_formula(NumberOp::Mul, {size->formula, integer(times)});
    });
  });
  const Function first = program.calls.front();
  for (int64_t count = choices.between(1, 2); count > 0; --count) {
    const int64_t other = size->value + choices.one_of<int64_t>({-1, 1, 2, 3, 8, size->value});
    resize(program.calls.emplace_back(first), {size->value, other, true});
  }
  std::optional<Program> valid = if_valid(std::move(program));
  if (valid && largest_tensor_of(*valid) > most_elements) return std::nullopt;
  return valid;
}

std::optional<Program> with_huge_size(const Program& program, Choices& choices) {
  const std::optional<Size> size = draw_size_of_an_input(program, choices);
  if (!size) return std::nullopt;
  const int64_t least = int64_t{1} << choices.between(31, 33);
  const auto rest = choices.one_of<int64_t>({0, 0, -1, 1, 24});
  for (int64_t to = 4096; to <= 2 * least; to *= 2) {
    Program larger = program;
    resize(larger.graph, {size->value, to + rest, true});
    for (Function& call : larger.calls) resize(call, {size->value, to + rest, true});
    try {
      verify_program(larger);
      if (largest_tensor_of(larger) >= least) return if_valid(std::move(larger));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal) throw;
      break;
    }
  }
  return std::nullopt;
}

}  // namespace fuseproof::fuzz
