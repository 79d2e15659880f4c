#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "compiler/ir/argument.h"
#include "compiler/plan/kernel.h"

namespace fuseproof {

enum class TermId : uint32_t {};

/// One scalar at each point of a fusion's domain.
struct Term {
  enum class Kind : uint8_t {
    Load,      ///< This is the fusion's read number `integer`. Its operands are the read's lookups.
    Constant,  ///< The number is in `integer` or `real`.
    Index,     ///< This is the fusion's position number `integer`.
    Compute,
    Reduced,  ///< A result of one of the fusion's reductions; in a scan, the running total. `integer` tells them apart.
  };

  Kind kind = Kind::Constant;
  DType dtype = DType::F32;
  int64_t integer = 0;
  double real = 0;
  kernel::ScalarOp op = kernel::ScalarOp::Move;
  std::vector<TermId> operands = {};
};

/// The dtype in which a kernel does arithmetic on `dtype`.
constexpr DType arithmetic_dtype(DType dtype) { return is_half(dtype) ? DType::F32 : dtype; }

/// A graph of terms, which are interned so that equal terms have one id.
class Terms {
 public:
  const Term& operator[](TermId id) const { return terms_[id]; }
  size_t size() const { return terms_.size(); }

  TermId add(const Term& term);
  TermId compute(kernel::ScalarOp op, std::vector<TermId> operands);
  TermId cast(TermId term, DType dtype);
  TermId constant(const Argument& number, DType dtype);

 private:
  IdVector<TermId, Term> terms_;
  std::map<std::tuple<Term::Kind, DType, int64_t, uint64_t, kernel::ScalarOp, std::vector<TermId>>, TermId> known_;
};

}  // namespace fuseproof
