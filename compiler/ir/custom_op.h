#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/ir/names.h"

namespace fuseproof {

/// The kinds of declaration, from the one that promises least to the one that promises most.
enum class AliasKind : uint8_t { Conservative, Inputs, Schema, Pure };

inline constexpr std::array<std::string_view, 4> kAliasKindNames = {"conservative", "inputs", "schema", "pure"};

/// What stands in the brackets of `Tensor(a!)`, `Tensor(a|b)`, `Tensor(*)` or `Tensor(a -> *)`.
struct AliasMark {
  std::vector<std::string> sets;
  bool is_written = false;
  bool is_wildcard = false;

  bool shares_a_set_with(const AliasMark& other) const;
};

/// It is held by pointer and never copied, because `info` refers to `name`.
struct CustomOp {
  CustomOp() = default;
  CustomOp(const CustomOp&) = delete;
  CustomOp& operator=(const CustomOp&) = delete;

  std::string name;
  OpInfo info = info_of(Op::Call);
  AliasKind kind = AliasKind::Conservative;
  std::vector<AliasMark> operands;  ///< There is one for each tensor parameter. Marks count only under `Schema`.
  std::vector<AliasMark> results;
  Function body;              ///< Its parameters are the tensors. The numbers appear in it as `ScalarParam`.
  int64_t expanded_size = 0;  ///< This counts the statements in the body, with its calls inlined.
  int depth = 1;              ///< Calls nest this deep, counting this one.
};

using CustomOps = std::vector<std::shared_ptr<const CustomOp>>;

/// Adds the custom operators that the function needs, each once and after those that it calls.
void collect_callees(const Function& function, CustomOps& found);

}  // namespace fuseproof
