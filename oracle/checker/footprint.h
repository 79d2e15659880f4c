#pragma once

#include "oracle/checker/proof.h"
#include "oracle/checker/strided_set.h"

namespace fuseproof::checker {

/// A kernel's `split`: the access happens only where `flat` equals `position`, which its coordinates spell.
struct Guard {
  Affine flat;
  Affine position;
  bool operator==(const Guard&) const = default;
};

/// A set of elements in one space: one for each value of the variables that satisfies the guards.
struct Footprint {
  Shape extents;
  std::vector<Guard> guards;
  Affine address;     ///< In bytes.
  int64_t bytes = 1;  ///< Of an element.

  bool is_empty() const;
};

Footprint footprint_of(const plan::Value& value);
Footprint footprint_of(const plan::Plan& plan, const plan::Tensor& tensor);

/// Its variables are the step's domain and then the lookups, unless the access is to the whole value.
Footprint footprint_of(const plan::Plan& plan, const plan::Step& step, const plan::Access& access);

/// Whether the value starts at a multiple of the size of `dtype`, wherever its space may lie.
bool is_aligned_for(const plan::Plan& plan, const plan::Value& value, DType dtype);

Footprint as_footprint(const StridedSet& strided, int64_t bytes);

/// The same elements in fewer variables, which the solver finds much easier.
Footprint with_axes_merged(const Footprint& footprint);

/// One element of a footprint within a query, which has fresh variables for it.
class Instance {
 public:
  Instance(Query& query, const Footprint& footprint);

  /// Makes it use the other's variables for `vars`.
  void share(const Instance& other, const std::vector<VarId>& vars);

  /// An expression in the footprint's variables, in the query's.
  Affine operator()(const Affine& affine) const { return affine.substitute(variables_); }
  Affine operator[](VarId var) const { return variables_[index_of(var)]; }
  Affine address() const { return (*this)(footprint_.address); }
  /// Its guards hold.
  Formula happens() const;
  Formula overlaps(const Instance& other) const;
  /// The first byte that both touch.
  int64_t shared_byte(const Instance& other, const Point& point) const;

 private:
  const Footprint& footprint_;
  std::vector<Affine> variables_;
};

/// The same bytes, each as an element.
Footprint byte_by_byte(Footprint footprint);

/// False if their byte ranges are disjoint, which needs no solver.
bool ranges_meet(const Footprint& a, const Footprint& b);

/// A byte that both touch.
std::optional<int64_t> find_overlap(Proof& proof, const Footprint& a, const Footprint& b, std::string_view where);

/// A byte that both touch, and that `except` does not.
std::optional<int64_t> find_overlap_outside(Proof& proof, const Footprint& a, const Footprint& b,
                                            const Footprint& except, std::string_view where);

/// Whether `flat` gives a different number for each value of its variables.
bool is_injective(const Affine& flat, const Shape& extents);

}  // namespace fuseproof::checker
