#include "oracle/import/opcodes.h"

#include <set>

namespace fuseproof::xla {

bool is_elementwise(std::string_view opcode) {
  static const std::set<std::string_view> opcodes = {"abs",
                                                     "acos",
                                                     "acosh",
                                                     "add",
                                                     "and",
                                                     "asin",
                                                     "asinh",
                                                     "atan2",
                                                     "atanh",
                                                     "bitcast-convert",
                                                     "cbrt",
                                                     "ceil",
                                                     "clamp",
                                                     "compare",
                                                     "complex",
                                                     "convert",
                                                     "copy",
                                                     "cosh",
                                                     "cosine",
                                                     "count-leading-zeros",
                                                     "divide",
                                                     "erf",
                                                     "exp2",
                                                     "exponential",
                                                     "exponential-minus-one",
                                                     "floor",
                                                     "fma",
                                                     "imag",
                                                     "is-finite",
                                                     "log",
                                                     "log-plus-one",
                                                     "log2",
                                                     "logistic",
                                                     "map",
                                                     "maximum",
                                                     "minimum",
                                                     "mulhi",
                                                     "multiply",
                                                     "negate",
                                                     "not",
                                                     "or",
                                                     "popcnt",
                                                     "power",
                                                     "real",
                                                     "reduce-precision",
                                                     "remainder",
                                                     "round-nearest-afz",
                                                     "round-nearest-even",
                                                     "rsqrt",
                                                     "select",
                                                     "shift-left",
                                                     "shift-right-arithmetic",
                                                     "shift-right-logical",
                                                     "sign",
                                                     "sine",
                                                     "sinh",
                                                     "sqrt",
                                                     "stochastic-convert",
                                                     "subtract",
                                                     "tan",
                                                     "tanh",
                                                     "xor"};
  return opcodes.contains(opcode);
}

bool is_collective(std::string_view opcode) {
  static const std::set<std::string_view> opcodes = {"all-gather",           "all-reduce",         "all-to-all",
                                                     "collective-broadcast", "collective-permute", "collective-reduce",
                                                     "ragged-all-to-all",    "reduce-scatter"};
  return opcodes.contains(opcode);
}

bool is_library_call(std::string_view opcode) {
  static const std::set<std::string_view> opcodes = {"batch-norm-grad",
                                                     "batch-norm-inference",
                                                     "batch-norm-training",
                                                     "cholesky",
                                                     "custom-call",
                                                     "infeed",
                                                     "outfeed",
                                                     "ragged-dot",
                                                     "recv",
                                                     "rng",
                                                     "rng-bit-generator",
                                                     "scaled-dot",
                                                     "select-and-scatter",
                                                     "send",
                                                     "sort",
                                                     "topk",
                                                     "triangular-solve"};
  return is_collective(opcode) || opcodes.contains(opcode);
}

bool is_plain_step(std::string_view opcode) {
  static const std::set<std::string_view> opcodes = {
      "broadcast", "concatenate",   "convolution", "dot",     "dynamic-slice", "dynamic-update-slice",
      "fft",       "fusion",        "gather",      "iota",    "pad",           "partition-id",
      "reduce",    "reduce-window", "replica-id",  "reshape", "reverse",       "rng-get-and-update-state",
      "scatter",   "slice",         "transpose"};
  return is_elementwise(opcode) || is_library_call(opcode) || opcodes.contains(opcode);
}

}  // namespace fuseproof::xla
