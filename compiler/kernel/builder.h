#pragma once

#include <functional>
#include <map>

#include "compiler/plan/kernel.h"

namespace fuseproof {

/// What the lowering knows of a shared or local buffer, beyond its size.
struct BufferRole {
  std::string purpose;
  /// This many loops enclose its declaration. It holds nothing when an iteration of one of those begins.
  size_t depth = 0;
};

/// A kernel that has no barriers yet, and whose buffers have no addresses.
struct KernelDraft {
  kernel::Kernel kernel;
  std::map<kernel::BufferRef, BufferRole> roles;
};

/// Appends statements to a kernel, at the current depth of its loop nest.
class KernelBuilder {
 public:
  using RegId = kernel::RegId;

  explicit KernelBuilder(int64_t vector_bytes = kernel::kMaxVectorBytes) : vector_bytes_(vector_bytes) {}
  KernelBuilder(const KernelBuilder&) = delete;
  KernelBuilder& operator=(const KernelBuilder&) = delete;

  kernel::Kernel& kernel() { return kernel_; }
  KernelDraft finish() && { return {std::move(kernel_), std::move(roles_)}; }
  DType dtype_of(RegId reg) const { return kernel_.registers[reg]; }

  VarId variable(const std::string& name, int64_t extent) { return kernel_.variables.add({name, extent}); }
  RegId new_register(DType dtype) { return kernel_.registers.add(dtype); }
  kernel::BufferRef buffer(kernel::BufferKind kind, DType dtype, int64_t elements, std::string purpose);

  // These give the number of a block, thread or iteration. If the extent is 1, the number is 0 and needs no variable.
  // Among the numbers for blocks, and among those for threads, the one that is declared last changes fastest.
  Affine block_number(const std::string& name, int64_t extent);
  Affine thread_number(const std::string& name, int64_t extent);
  Affine iteration_number(const std::string& name, int64_t extent);

  void add(kernel::Statement statement) { body_->push_back(std::move(statement)); }
  RegId compute(kernel::ScalarOp op, std::vector<RegId> operands);
  RegId cast(RegId source, DType dtype);
  RegId constant(DType dtype, int64_t integer, double real);
  RegId zero(DType dtype);
  RegId index_value(const Affine& index);
  RegId shuffle(RegId source, int64_t lane_mask);
  /// These two move registers `stride` elements apart, in vectors where the index allows.
  std::vector<RegId> load(kernel::BufferRef on_chip, const Affine& index, int64_t count, int64_t stride = 1);
  void store(kernel::BufferRef on_chip, const Affine& index, std::vector<RegId> registers, int64_t stride = 1);
  /// Every buffer starts on a 16-byte boundary, so a vector is aligned when its element index is.
  int64_t vector_width(const Affine& index, const std::vector<RegId>& registers) const;
  void assign(RegId target, RegId source) { add({kernel::Compute{target, kernel::ScalarOp::Move, {source}}}); }

  /// Gives `inside` the iteration number. A single iteration needs no loop.
  void loop(const std::string& name, int64_t trip_count, const std::function<void(const Affine&)>& inside);
  /// Loops over an `iteration_number`. Loops that share one have the same indices, which makes them easy to compare.
  void repeat(const Affine& iteration, const std::function<void()>& inside);
  void split(const Affine& flat, std::vector<VarId> coordinates, const std::function<void()>& inside);
  /// Gives `inside` the coordinate that `source` holds, if it is below `extent`.
  void lookup(RegId source, int64_t extent, int line, const std::function<void(const Affine&)>& inside);

 private:
  kernel::Body nested(const std::function<void()>& inside);

  void move(bool is_store, kernel::BufferRef buffer, const Affine& index, std::vector<RegId> registers, int64_t stride);

  int64_t vector_bytes_;
  kernel::Kernel kernel_;
  std::map<kernel::BufferRef, BufferRole> roles_;
  size_t depth_ = 0;
  kernel::Body* body_ = &kernel_.body;
};

}  // namespace fuseproof
