// What the proof of values takes on trust, held to the reference: its identities, and its meaning of each operator.

#include <gtest/gtest.h>

#include "oracle/checker/values/data.h"
#include "oracle/checker/values/evaluate.h"
#include "oracle/checker/values/meaning.h"
#include "oracle/reference/compare.h"
#include "oracle/sim/arithmetic.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

namespace values = checker::values;
using kernel::ScalarOp;
using reference::Element;
using reference::Scalar;

std::vector<Scalar> edges_of(DType dtype) {
  std::vector<Scalar> edges;
  for (int64_t integer :
       {int64_t{0}, int64_t{1}, int64_t{-1}, int64_t{6}, int64_t{127}, int64_t{-128}, int64_t{2049},
        (int64_t{1} << 31) - 1, std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()})
    edges.push_back(reference::convert({integer}, DType::I64, dtype));
  for (double real : {-0.0, 0.1, -2.5, 1e-40, 1e30, HUGE_VAL, -HUGE_VAL, reference::kNan}) {
    if (is_float(dtype)) edges.push_back(reference::convert({.real = real}, DType::F64, dtype));
  }
  return edges;
}

/// Has the reference compute a call of the tensor `%x`, which holds these numbers, and of its elements `%a` and `%b`.
class Judge {
 public:
  Judge(const std::string& call, DType dtype, size_t count)
      : dtype_(dtype),
        program_(program_of(
            fmt::format("graph(%x: {}[{}]) {{ %a = select(%x, 0, 0) %b = select(%x, 0, -1) %r = {} return %r }}",
                        name_of(dtype), count, call))) {}

  bool allows(const std::vector<Scalar>& numbers, Scalar result) const {
    reference::Call call = reference::make_arguments(program_, 0);
    std::ranges::transform(numbers, call.storages[0].elements.begin(),
                           [&](Scalar number) { return values::element_of(number, dtype_); });
    const reference::Call done = reference::run(program_.graph, call);
    const TensorRef& output = done.outputs[0];
    const Element bound = done.storage(output.storage).read(output.type.dtype, output.offset);
    return bound.is_undecided() || reference::allows(bound, output.type.dtype, result);
  }

 private:
  DType dtype_;
  Program program_;
};

struct Spelling {
  std::string pointwise;
  std::string reduction = {};  ///< It has a place for the dtype. Without one, the pointwise operator is applied twice.
};

Spelling spelling_of(ScalarOp op) {
  if (op == ScalarOp::Add) return {"add", "sum(%x, dtype={})"};
  if (op == ScalarOp::Mul) return {"mul", "prod(%x, dtype={})"};
  if (op == ScalarOp::Max) return {"maximum", "amax(%x)"};
  if (op == ScalarOp::Min) return {"minimum", "amin(%x)"};
  if (op == ScalarOp::Or) return {"bitwise_or", "any(%x)"};
  if (op == ScalarOp::And) return {"bitwise_and", "all(%x)"};
  return {op == ScalarOp::Xor ? "bitwise_xor" : std::string(name_of(op))};
}

std::vector<DType> dtypes_for(ScalarOp op) {
  if (operands_of(op) == kernel::Operands::Bits) return {DType::Bool, DType::U8, DType::I8, DType::I32, DType::I64};
  return {DType::Bool, DType::U8, DType::I8, DType::I32, DType::I64, DType::F32, DType::F64};
}

bool commutes(ScalarOp op, DType dtype, ScalarOp computed_as) {
  const Judge judge(spelling_of(op).pointwise + "(%a, %b)", dtype, 2);
  return std::ranges::all_of(edges_of(dtype), [&](Scalar a) {
    return std::ranges::all_of(edges_of(dtype),
                               [&](Scalar b) { return judge.allows({a, b}, sim::evaluate(computed_as, dtype, b, a)); });
  });
}

/// Folds two numbers and the neutral element in several ways, and asks whether the reduction of the two allows each.
bool folds(const values::Identities& row, DType dtype, bool with_repeats) {
  const Judge judge(fmt::format(fmt::runtime(spelling_of(row.op).reduction), name_of(dtype)), dtype, 3);
  const auto op = [&](Scalar a, Scalar b) { return sim::evaluate(row.op, dtype, a, b); };
  const Scalar neutral = row.neutral(dtype);
  const std::vector<Scalar> edges = edges_of(dtype);
  for (size_t i = 0; i < edges.size() * edges.size(); ++i) {
    const Scalar a = edges[i % edges.size()];
    const Scalar b = edges[i / edges.size()];
    const Scalar c = edges[(i * 7) % (edges.size() - 1)];
    std::vector<Scalar> ways = {op(op(op(neutral, a), b), c), op(c, op(b, a)),
                                op(op(op(b, neutral), op(neutral, c)), a)};
    if (with_repeats) ways.push_back(op(op(a, b), op(op(c, a), b)));
    if (!std::ranges::all_of(ways, [&](Scalar way) { return judge.allows({a, b, c}, way); })) return false;
  }
  return true;
}

TEST(ScalarIdentities, EachRowHoldsInTheReference) {
  for (const values::Identities& row : values::identities()) {
    for (DType dtype : dtypes_for(row.op)) {
      SCOPED_TRACE(fmt::format("{} of {}", name_of(row.op), name_of(dtype)));
      EXPECT_TRUE(commutes(row.op, dtype, dtype == DType::Bool ? row.on_bools.value_or(row.op) : row.op));
      // No reduction folds wider integers bit by bit.
      const bool reduces =
          row.neutral != nullptr && (dtype == DType::Bool || operands_of(row.op) != kernel::Operands::Bits);
      EXPECT_TRUE(!reduces || folds(row, dtype, row.is_idempotent));
    }
  }
}

TEST(ScalarIdentities, AFalseRowWouldBeSeen) {
  EXPECT_FALSE(commutes(ScalarOp::Sub, DType::F32, ScalarOp::Sub));
  EXPECT_FALSE(commutes(ScalarOp::Max, DType::Bool, ScalarOp::And));
  EXPECT_FALSE(folds(*values::identities_of(ScalarOp::Add), DType::I32, true));
  EXPECT_FALSE(folds({ScalarOp::Max, values::identities_of(ScalarOp::Add)->neutral}, DType::F32, false));
}

TEST(ScalarIdentities, TheCastsHoldInTheReference) {
  int checked = 0;
  for (DType from : kAllDTypes) {
    for (DType to : kAllDTypes) {
      const Judge cast(fmt::format("to(%a, {})", name_of(to)), from, 1);
      const Judge itself("clone(%a)", from, 1);
      for (Scalar number : edges_of(from)) {
        if (is_float(from) && is_integer(to) && !reference::fits_integer(to, number.real)) continue;
        const std::optional<DType> between = values::cast_passes_through(from, to);
        const auto by_way_of = [&](DType first, DType second) {
          return reference::convert(reference::convert(number, from, first), first, second);
        };
        EXPECT_TRUE(!between || cast.allows({number}, by_way_of(*between, to)))
            << name_of(from) << " to " << name_of(to);
        EXPECT_TRUE(!values::is_exact_widening(from, to) || itself.allows({number}, by_way_of(to, from)));
        checked += between || values::is_exact_widening(from, to) ? 1 : 0;
      }
    }
  }
  EXPECT_GT(checked, 300);
}

/// Returns how many elements of the last statement's result were compared, which is none if the program is not valid.
int64_t compare_meaning(const std::string& text, bool is_external) {
  Program program;
  reference::Call arguments;
  reference::Tensors tensors;
  reference::Call result;
  const auto run = [&] {
    program = program_of(text);
    arguments = reference::make_arguments(program, 0);
    result = reference::run(program.graph, arguments,
                            [&](const Node&, const reference::Tensors& now, const reference::Call&) { tensors = now; });
  };
  if (!error_of(ErrorKind::BadInput, run).empty()) return 0;

  values::Terms terms;
  const auto operand = [&](ValueId value, const values::Index& index) {
    const DType dtype = tensors[value].type.dtype;
    return terms.cast(terms.element(static_cast<values::SourceId>(tensors[value].storage), dtype, index),
                      values::held_as(dtype));
  };
  const auto& [storage, offset, type] = result.outputs[0];
  const values::AtomId position = terms.indices.variable("p", element_count(type.shape));
  const values::Statement statement{program.graph.body.nodes.back(), tensors, operand, {}, is_external};
  const values::TermId term = meaning_of(terms, statement, values::Index::of(position));
  values::Evaluator evaluate(terms, [&](values::SourceId source, DType dtype, int64_t at) {
    return arguments.storages[index_of(source)].read(dtype, at);
  });
  for (int64_t at = 0; at < element_count(type.shape); ++at) {
    evaluate.bind(position, at);
    const Element wanted = result.storage(storage).read(type.dtype, offset + at);
    const Element got = reference::as_result(evaluate(term), is_float(type.dtype) ? type.dtype : DType::F64);
    const Scalar own = reference::convert({got.integer, got.real}, type.dtype, type.dtype);
    // Each side's own value must lie within the other's bound.
    EXPECT_TRUE(got.is_undecided() || reference::allows(got, type.dtype, {wanted.integer, wanted.real}))
        << text << " at " << at;
    EXPECT_TRUE(is_external || wanted.is_undecided() || reference::allows(wanted, type.dtype, own))
        << text << " at " << at;
  }
  return element_count(type.shape);
}

/// Tries the statement on each dtype that it takes.
void expect_the_meaning_of(const std::string& statements) {
  int64_t compared = 0;
  for (DType dtype : kAllDTypes) {
    const std::string text = fmt::format(
        "inputs {{ %n = randn([3, 4]) %m = mul(%n, 4) %w = abs(%m) %x = to(%{1}, {0}) %k = randint(1, 5, [4], seed=1) "
        "%y = to(%k, {0})"
        " %p = gt(%n, 0) %i = randint(0, 3, [3, 2], seed=2) return %x, %y, %p, %i }} graph(%x, %y, %p, %i) {{ {2} "
        "return %r }}",
        name_of(dtype), dtype == DType::U8 ? "w" : "m", statements);
    compared += compare_meaning(text, false) + compare_meaning(text, true);
  }
  EXPECT_GT(compared, 0) << statements;
}

TEST(ScalarMeaning, OfEachPointwiseOperatorIsTheReferences) {
  for (const OpInfo& info : all_ops()) {
    const bool is_plain =
        info.family == Family::Pointwise && (info.support == Support::Core || info.support == Support::Unlowered);
    const std::set others = {Op::Frexp, Op::Where, Op::MaskedFill, Op::To, Op::Contiguous};
    if (is_derived(info.op) || !is_plain || others.contains(info.op)) continue;
    const ParamKind second = info.params.size() > 1 ? info.params[1].kind : ParamKind::Int;
    expect_the_meaning_of(fmt::format("%r = {}(%x{})", info.name,
                                      second == ParamKind::Tensor || second == ParamKind::Operand ? ", %y" : ""));
  }
}

TEST(ScalarMeaning, OfOtherStatementsIsTheReferences) {
  for (const char* call : {"where(%p, %x, 2)",
                           "masked_fill(%x, %p, 1)",
                           "add(%x, %y, alpha=2)",
                           "sub(0.1, %x)",
                           "div(%x, 3)",
                           "lt(%x, 0.1)",
                           "div(%x, %y, rounding_mode=\"trunc\")",
                           "div(%x, %y, rounding_mode=\"floor\")",
                           "round(%x, decimals=1)",
                           "round(%x, decimals=-1)",
                           "gelu(%x, approximate=\"tanh\")",
                           "clamp(%x, max=1)",
                           "pow(%x, 3)",
                           "pow(%x, -2)",
                           "pow(%y, 0.5)",
                           "to(%x, bf16, copy=true)",
                           "to(%x, i32, copy=true)",
                           "full_like(%x, 3)",
                           "ones_like(%x)",
                           "arange(2, 9, 3)",
                           "arange(0.5, 2, 0.1, dtype=f16)",
                           "tensor([[1, 2], [3, 4.1]], dtype=f16)",
                           "sum(%x, [0])",
                           "sum(%x, [0, 1], dtype=f64)",
                           "prod(%x, 1)",
                           "mean(%x, [1])",
                           "var(%x, [0])",
                           "var(%x, [1], correction=0)",
                           "amax(%x, [1])",
                           "amin(%x)",
                           "argmax(%x, 0)",
                           "argmin(%x)",
                           "any(%x, [0])",
                           "all(%x, [1])",
                           "cumsum(%x, 0)",
                           "cumsum(%x, 1)",
                           "matmul(%x, %y)",
                           "gather(%x, 1, %i)",
                           "flip(%x, [0, 1])",
                           "cat([%x, %p, %x], 1)",
                           "cat([%x, %x])",
                           "roll(%x, [1, -2], [0, 1])",
                           "roll(%x, [5])",
                           "repeat(%x, [2, 1, 3])",
                           "constant_pad_nd(%x, [2, -1, 1, 1], 1)",
                           "select_scatter(%x, %y, 0, 1)"})
    expect_the_meaning_of(fmt::format("%r = {}", call));
  expect_the_meaning_of("%s = slice(%x, 1, 2) %r = slice_scatter(%x, %s, 1, 1, step=2)");
  expect_the_meaning_of("%t = transpose(%x, 0, 1) %r = reshape(%t, [2, 6])");
  expect_the_meaning_of("%t = transpose(%x, 0, 1) %r = matmul(%t, %x)");
  expect_the_meaning_of("%j = select(%i, 1, 0) %r = index_select(%x, 0, %j)");
}

}  // namespace
}  // namespace fuseproof::test
