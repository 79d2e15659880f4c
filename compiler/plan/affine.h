#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace fuseproof {

/// A bounded index variable: an axis of a step's domain, or a variable of a kernel. It runs from 0 to its extent - 1.
enum class VarId : uint32_t {};

/// An offset plus the sum of each stride times its variable. Every address in a plan has this form, which keeps proofs
/// linear.
class Affine {
 public:
  Affine() = default;
  explicit Affine(int64_t offset, std::vector<int64_t> strides = {});
  static Affine of(VarId var, int64_t stride = 1);

  int64_t offset() const { return offset_; }
  /// The strides are indexed by variable, and have no trailing zeros.
  const std::vector<int64_t>& strides() const { return strides_; }
  int64_t stride(VarId var) const;
  /// The variables with a stride other than 0.
  std::vector<VarId> variables() const;
  bool is_constant() const { return strides_.empty(); }

  int64_t at(std::span<const int64_t> point) const;
  int64_t lowest(std::span<const int64_t> extents) const;
  int64_t highest(std::span<const int64_t> extents) const;
  /// Puts `replacements[i]` in the place of variable i.
  Affine substitute(std::span<const Affine> replacements) const;
  std::string to_string(const std::function<std::string(VarId)>& name_of) const;

  Affine& operator+=(const Affine& other);
  friend Affine operator+(Affine a, const Affine& b) { return a += b; }
  friend Affine operator+(Affine a, int64_t b) { return a += Affine(b); }
  friend Affine operator-(Affine a, const Affine& b) { return a += b * -1; }
  friend Affine operator-(Affine a, int64_t b) { return a += Affine(b) * -1; }
  Affine operator*(int64_t factor) const;
  bool operator==(const Affine&) const = default;
  auto operator<=>(const Affine&) const = default;

 private:
  void trim();

  int64_t offset_ = 0;
  std::vector<int64_t> strides_;
};

}  // namespace fuseproof
