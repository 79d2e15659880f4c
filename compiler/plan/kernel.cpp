#include "compiler/plan/kernel.h"

#include <array>
#include <utility>

#include "compiler/plan/json_names.h"

namespace fuseproof::kernel {

std::string_view name_of(ScalarOp op) {
  constexpr std::array<std::string_view, kScalarOpCount> kNames = {
      "move", "cast",  "neg",  "abs",   "not",   "sqrt", "rsqrt", "exp", "log", "sin",       "cos",       "tanh",
      "erf",  "floor", "ceil", "round", "trunc", "add",  "sub",   "mul", "div", "floor_div", "remainder", "pow",
      "max",  "min",   "and",  "or",    "xor",   "eq",   "ne",    "lt",  "le",  "select"};
  return kNames.at(index_of(op));
}

size_t arity_of(ScalarOp op) {
  if (op == ScalarOp::Select) return 3;
  return op < ScalarOp::Add ? 1 : 2;
}

const Body* body_of(const Statement& statement) {
  if (const auto* loop = std::get_if<For>(&statement.content)) return &loop->body;
  if (const auto* split = std::get_if<Split>(&statement.content)) return &split->body;
  const auto* lookup = std::get_if<Lookup>(&statement.content);
  return lookup != nullptr ? &lookup->body : nullptr;
}

Body* body_of(Statement& statement) { return const_cast<Body*>(body_of(std::as_const(statement))); }

std::string_view name_of(BufferKind kind) { return plan::kBufferKindNames.at(index_of(kind)); }

std::string name_of(BufferRef buffer) { return std::string(name_of(buffer.kind)) + std::to_string(buffer.index); }

Shape Kernel::extents() const {
  Shape all;
  for (const Variable& variable : variables) all.push_back(variable.extent);
  return all;
}

int64_t Kernel::count(const std::vector<VarId>& vars) const {
  int64_t product = 1;
  for (VarId var : vars) product = checked_mul(product, variables[var].extent);
  return product;
}

Affine Kernel::flatten(const std::vector<VarId>& vars) const {
  Affine flat;
  for (VarId var : vars) {
    if (variables[var].extent > 1) flat = flat * variables[var].extent + Affine::of(var);
  }
  return flat;
}

}  // namespace fuseproof::kernel
