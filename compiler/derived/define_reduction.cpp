#include "compiler/derived/definitions.h"

namespace fuseproof::derived {
namespace {

using enum Op;

Argument log_sum_exp(Builder& b, const Argument& x, const Argument& dims, const Argument& keepdim) {
  if (dims.integers().empty()) bad_input({}, "it needs at least one axis");
  const Argument largest = b(Amax, b(Detach, x), dims, true);
  const Argument shift = b(Where, b(Eq, b(Abs, largest), std::numeric_limits<double>::infinity()), 0, largest);
  // The gradient is taken as exp(x - result), which is rounded at the size of the result.
  const Argument shifted = b.within(b(Sub, x, shift), {2, 1}, [&] { return b(Add, b(Abs, shift), 1); });
  const Argument logarithm = b(Log, b(Sum, b(Exp, shifted), dims, keepdim));
  return b(Add, logarithm, b(Reshape, shift, b.shape(logarithm)));
}

Argument top_k(Builder& b, const Argument& x, int64_t count, const Argument& dim, const Argument& is_largest) {
  const int64_t size = b.shape(x)[b.axis(x, dim.integer())];
  if (count < 0 || count > size) bad_input({}, "k must be 0 to {}", size);
  ArgumentList results = b(Sort, x, dim, is_largest).as<ArgumentList>();
  for (Argument& result : results) result = b(Slice, result, dim, 0, count);
  return {results};
}

}  // namespace

Argument first_extreme(Builder& b, const Argument& x, const Argument& dim, const Argument& keepdim, bool is_largest) {
  // Two elements that rounding could swap leave an index undecided, so only a gradient goes by way of one.
  if (!b.is_recorded() || b.rank(x) == 0) return b(is_largest ? Amax : Amin, x, dim, keepdim);
  // Of several NaNs PyTorch's kernels take now the first and now the last.
  const Argument numbers = is_float(b.dtype(x)) ? b(Where, b(Ne, x, x), b.if_finite(x), x) : x;
  const Argument chosen = b(Gather, x, dim, b(is_largest ? Argmax : Argmin, numbers, dim, true));
  return b.within(keepdim.as<bool>() ? chosen : b(Squeeze, chosen, dim), {});
}

Argument define_reduction(Builder& b, const Node& node) {
  const ArgumentList& args = node.args;
  const Argument& x = args[0];
  switch (node.op) {
    case Std: return b.within(b(Sqrt, b(Var, x, args[1], args[2], args[3], args[4])), {2});
    case LogSumExp: return log_sum_exp(b, x, args[1], args[2]);
    case Max:
    case Min:
      return {ArgumentList{first_extreme(b, x, args[1], args[2], node.op == Max),
                           b(node.op == Max ? Argmax : Argmin, x, args[1], args[2])}};
    case TopK: return top_k(b, x, args[1].integer(), args[2], args[3]);
    default: internal_error("{} has no definition", node.name());
  }
}

}  // namespace fuseproof::derived
