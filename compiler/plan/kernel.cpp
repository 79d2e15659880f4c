#include "compiler/plan/kernel.h"

#include <array>
#include <utility>

#include "compiler/plan/json_names.h"

namespace fuseproof::kernel {

namespace {

struct ScalarOpInfo {
  std::string_view name;
  size_t arity;
  Operands operands;
};

constexpr ScalarOpInfo info_of(ScalarOp op) {
  using enum Operands;
  switch (op) {
    case ScalarOp::Move: return {"move", 1, Any};
    case ScalarOp::Cast: return {"cast", 1, Any};
    case ScalarOp::Neg: return {"neg", 1, Numbers};
    case ScalarOp::Abs: return {"abs", 1, Numbers};
    case ScalarOp::Not: return {"not", 1, Bits};
    case ScalarOp::Sqrt: return {"sqrt", 1, WideFloats};
    case ScalarOp::Rsqrt: return {"rsqrt", 1, WideFloats};
    case ScalarOp::Exp: return {"exp", 1, WideFloats};
    case ScalarOp::Log: return {"log", 1, WideFloats};
    case ScalarOp::Sin: return {"sin", 1, WideFloats};
    case ScalarOp::Cos: return {"cos", 1, WideFloats};
    case ScalarOp::Tanh: return {"tanh", 1, WideFloats};
    case ScalarOp::Erf: return {"erf", 1, WideFloats};
    case ScalarOp::Floor: return {"floor", 1, WideFloats};
    case ScalarOp::Ceil: return {"ceil", 1, WideFloats};
    case ScalarOp::Round: return {"round", 1, WideFloats};
    case ScalarOp::Trunc: return {"trunc", 1, WideFloats};
    case ScalarOp::Add: return {"add", 2, Numbers};
    case ScalarOp::Sub: return {"sub", 2, Numbers};
    case ScalarOp::Mul: return {"mul", 2, Numbers};
    case ScalarOp::Div: return {"div", 2, Numbers};
    case ScalarOp::FloorDiv: return {"floor_div", 2, Numbers};
    case ScalarOp::Remainder: return {"remainder", 2, Numbers};
    case ScalarOp::Pow: return {"pow", 2, Numbers};
    case ScalarOp::Max: return {"max", 2, Ordered};
    case ScalarOp::Min: return {"min", 2, Ordered};
    case ScalarOp::And: return {"and", 2, Bits};
    case ScalarOp::Or: return {"or", 2, Bits};
    case ScalarOp::Xor: return {"xor", 2, Bits};
    case ScalarOp::Eq: return {"eq", 2, Ordered};
    case ScalarOp::Ne: return {"ne", 2, Ordered};
    case ScalarOp::Lt: return {"lt", 2, Ordered};
    case ScalarOp::Le: return {"le", 2, Ordered};
    case ScalarOp::Select: return {"select", 3, Any};
  }
  return {};
}

}  // namespace

std::string_view name_of(ScalarOp op) { return info_of(op).name; }
size_t arity_of(ScalarOp op) { return info_of(op).arity; }
Operands operands_of(ScalarOp op) { return info_of(op).operands; }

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
