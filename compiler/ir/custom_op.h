#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/ir/names.h"

namespace fuseproof {

/// How much a declaration promises, from least to most.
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
  std::vector<AliasMark> operands;  ///< Of the tensor parameters, in order. Marks count only under `Schema`.
  std::vector<AliasMark> results;
  Function body;              ///< Its parameters are the tensors. The numbers appear in it as `ScalarParam`.
  int64_t expanded_size = 0;  ///< Statements in the body, with the calls among them inlined.
  int depth = 1;              ///< Of calls within calls.
};

using CustomOps = std::vector<std::shared_ptr<const CustomOp>>;

/// Adds the custom operators that the function needs, each once and after those that it calls.
void collect_callees(const Function& function, CustomOps& found);

}  // namespace fuseproof
