#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/argument.h"

namespace fuseproof {

enum class Op : uint8_t {
#define FUSEPROOF_OP(id, ...) id,
#include "compiler/ir/ops.def"
// The derived operators come after the primitive ones.
#include "compiler/ir/derived.def"
#undef FUSEPROOF_OP
};

/// Which compilers are given an operator.
enum class Support : uint8_t {
  Core,       ///< Ours, and every worker that does not list its operators. Workers rely on this set never growing.
  Lowered,    ///< Ours, and the workers that list it.
  Unlowered,  ///< Only the workers that list it.
  Internal,   ///< None: only a compiler writes it, in a graph that it has lowered.
  Bounding,   ///< None: only the reference sees it, where a derived operator has been expanded.
};

enum class Family : uint8_t {
  Create,
  Pointwise,
  Reduce,
  Scan,
  Composite,
  Window,
  View,
  ViewCopy,
  Move,
  Indexed,
  Write,
  Foreach,
  Gradient,
  Effect,
  Control,
  Custom,
  Internal
};

/// How the result's dtype follows from the operands. A `dtype=` argument overrides it.
enum class ResultRule : uint8_t {
  Promoted,    ///< The operands' common dtype.
  Float,       ///< The common dtype, or f32 where that is not a float.
  Comparison,  ///< Bool, from operands in their common dtype.
  Logical,     ///< Bool, from each operand's truth.
  First,       ///< The first operand's dtype.
  Widened,     ///< The first operand's dtype, or i64 where that is not a float.
  Custom,
};

/// The dtypes that an operator can compute in.
enum class Accepts : uint8_t { All, NotBool, NotFloat, Floats };

/// In the table a parameter is "KIND name", "KIND name=default", or "KIND? name", which may be `none` and defaults to
/// it.
enum class ParamKind : uint8_t {
  Tensor,
  Mask,     ///< A bool tensor, which takes no part in promotion.
  Operand,  ///< A tensor or a number.
  Number,
  Int,
  Ints,  ///< A list of integers, or one integer.
  Bool,
  DType,
  String,
  Data,      ///< A number, or a list of numbers, nested or flat.
  Tensors,   ///< A list of tensors.
  Indices,   ///< A list of tensors, with `none` for an axis that is not indexed.
  Operands,  ///< An operand for each tensor of a list, or one for all of them.
};

struct Param {
  std::string name;
  ParamKind kind = ParamKind::Tensor;
  bool may_be_none = false;
  std::optional<Argument> default_value;
};

bool is_default(const Argument& argument, const Param& param);

struct OpInfo {
  Op op;
  std::string_view name;
  Support support;
  Family family;
  ResultRule result;
  Accepts accepts;
  bool has_in_place_form;
  std::vector<Param> params;

  std::optional<size_t> position_of(std::string_view param) const;
};

/// A few operators exist only in their trailing-underscore form.
inline bool has_functional_form(const OpInfo& info) {
  return info.family != Family::Write && info.op != Op::ForeachCopy && info.op != Op::ForeachZero;
}

inline bool accepts(const OpInfo& info, DType dtype) {
  switch (info.accepts) {
    case Accepts::NotBool: return dtype != DType::Bool;
    case Accepts::NotFloat: return !is_float(dtype);
    case Accepts::Floats: return is_float(dtype);
    default: return true;
  }
}

std::span<const OpInfo> all_ops();
const OpInfo& info_of(Op op);

/// Whether no program may name it.
inline bool is_internal(Op op) { return info_of(op).support >= Support::Internal; }

/// Whether it is a row of derived.def.
constexpr bool is_derived(Op op) { return op > Op::Apart; }

/// The operator that a foreach operator applies to each tensor, or the view that a `_copy` view copies.
Op base_of(Op op);

/// Whether a statement of it may name its destination with `out=`.
bool takes_out(Op op);

}  // namespace fuseproof
