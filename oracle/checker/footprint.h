#pragma once

// A footprint is a set of bytes, given by an affine address over a box of variables. Values, a step's accesses and a
// kernel's loads and stores all take this one form, so every question about them is in linear integer arithmetic.

#include "oracle/checker/proof.h"
#include "oracle/checker/strided_set.h"

namespace fuseproof::checker {

/// An access happens only where `flat` equals `position`. For a kernel's `split`, that is the row-major position of the
/// split's coordinates. The quotients and guards of a step's access take the same form.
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
  int64_t bytes = 1;  ///< This is the size of one element.

  bool is_empty() const;
};

Footprint footprint_of(const plan::Value& value);
Footprint footprint_of(const plan::Plan& plan, const plan::Tensor& tensor);

/// Its variables start with the step's domain, unless the access is to the whole value.
Footprint footprint_of(const plan::Plan& plan, const plan::Step& step, const plan::Access& access);

/// Whether the value starts at a multiple of the size of `dtype`, wherever its space may lie.
bool is_aligned_for(const plan::Plan& plan, const plan::Value& value, DType dtype);

Footprint as_footprint(const StridedSet& strided, int64_t bytes);

/// Returns the same elements in fewer variables, which the solver finds much easier.
Footprint with_axes_merged(const Footprint& footprint);

/// An arbitrary element of a footprint, within one query. Each instance has variables of its own, so two instances of
/// one footprint can stand for two threads.
class Instance {
 public:
  Instance(Query& query, const Footprint& footprint);

  /// Makes this instance use the other's variables for `vars`, so that the two agree on them.
  void share(const Instance& other, const std::vector<VarId>& vars);

  /// Rewrites an expression over the footprint's variables into one over the query's.
  Affine operator()(const Affine& affine) const { return affine.substitute(variables_); }
  Affine operator[](VarId var) const { return variables_[index_of(var)]; }
  Affine address() const { return (*this)(footprint_.address); }
  /// The access happens if all of its guards hold.
  Formula happens() const;
  Formula overlaps(const Instance& other) const;
  /// Returns the first byte that both elements touch, at a point where they overlap.
  int64_t shared_byte(const Instance& other, const Point& point) const;

 private:
  const Footprint& footprint_;
  std::vector<Affine> variables_;
};

/// Returns the same bytes as elements of one byte, so that footprints of different dtypes can be compared.
Footprint byte_by_byte(Footprint footprint);

/// Returns false if the two byte ranges are disjoint, which rules out an overlap without a solver.
bool ranges_meet(const Footprint& a, const Footprint& b);

/// Finds a byte that both footprints touch.
std::optional<int64_t> find_overlap(Proof& proof, const Footprint& a, const Footprint& b, std::string_view where);

/// Finds a byte that both footprints touch, and that `except` does not.
std::optional<int64_t> find_overlap_outside(Proof& proof, const Footprint& a, const Footprint& b,
                                            const Footprint& except, std::string_view where);

/// Two different iterations of some loops, which touch one byte.
struct Clash {
  int64_t byte;
  Shape first;
  Shape second;
};

/// Finds a byte that the footprints touch at different values of their first `axes` variables, which they share.
std::optional<Clash> find_clash(Proof& proof, const Footprint& a, const Footprint& b, size_t axes,
                                std::string_view where);

/// Returns true only if `flat` gives a different number for each value of its variables. False proves nothing.
bool is_injective(const Affine& flat, const Shape& extents);

}  // namespace fuseproof::checker
