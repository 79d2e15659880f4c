#include "compiler/kernel/builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace fuseproof {

using kernel::RegId;
using kernel::ScalarOp;

kernel::BufferRef KernelBuilder::buffer(kernel::BufferKind kind, DType dtype, int64_t elements, std::string purpose) {
  std::vector<kernel::OnChipBuffer>& buffers = kernel_.memory(kind).buffers;
  const kernel::BufferRef added{kind, buffers.size()};
  buffers.push_back({dtype, elements});
  roles_[added] = {std::move(purpose), depth_};
  return added;
}

Affine KernelBuilder::block_number(const std::string& name, int64_t extent) {
  return extent == 1 ? Affine() : Affine::of(kernel_.block_vars.emplace_back(variable(name, extent)));
}

Affine KernelBuilder::thread_number(const std::string& name, int64_t extent) {
  return extent == 1 ? Affine() : Affine::of(kernel_.thread_vars.emplace_back(variable(name, extent)));
}

Affine KernelBuilder::iteration_number(const std::string& name, int64_t extent) {
  return extent == 1 ? Affine() : Affine::of(variable(name, extent));
}

RegId KernelBuilder::compute(ScalarOp op, std::vector<RegId> operands) {
  const RegId result = new_register(is_comparison(op) ? DType::Bool : dtype_of(operands.back()));
  add({kernel::Compute{result, op, std::move(operands)}});
  return result;
}

RegId KernelBuilder::cast(RegId source, DType dtype) {
  const RegId result = new_register(dtype);
  add({kernel::Compute{result, ScalarOp::Cast, {source}}});
  return result;
}

RegId KernelBuilder::constant(DType dtype, int64_t integer, double real) {
  const RegId result = new_register(dtype);
  add({is_float(dtype) ? kernel::Constant{result, 0, real} : kernel::Constant{result, integer, 0}});
  return result;
}

RegId KernelBuilder::zero(DType dtype) {
  return is_half(dtype) ? cast(constant(DType::F32, 0, 0), dtype) : constant(dtype, 0, 0);
}

RegId KernelBuilder::index_value(const Affine& index) {
  const RegId result = new_register(DType::I64);
  add({kernel::IndexValue{result, index}});
  return result;
}

RegId KernelBuilder::shuffle(RegId source, int64_t lane_mask) {
  const RegId result = new_register(dtype_of(source));
  add({kernel::Shuffle{result, source, lane_mask}});
  return result;
}

int64_t KernelBuilder::vector_width(const Affine& index, const std::vector<RegId>& registers) const {
  int64_t width =
      std::gcd(std::max<int64_t>(vector_bytes_ / size_of(dtype_of(registers[0])), 1), std::ssize(registers));
  width = std::gcd(width, index.offset());
  for (int64_t stride : index.strides()) width = std::gcd(width, stride);
  return width;
}

void KernelBuilder::move(bool is_store, kernel::BufferRef buffer, const Affine& index, std::vector<RegId> registers,
                         int64_t stride) {
  const int64_t width = stride == 1 && buffer.kind == kernel::BufferKind::Shared ? vector_width(index, registers) : 1;
  add({kernel::Transfer{is_store, buffer, index, std::move(registers), stride, width}});
}

std::vector<RegId> KernelBuilder::load(kernel::BufferRef on_chip, const Affine& index, int64_t count, int64_t stride) {
  std::vector<RegId> registers(static_cast<size_t>(count));
  for (RegId& reg : registers) reg = new_register(kernel_.buffer(on_chip).dtype);
  move(false, on_chip, index, registers, stride);
  return registers;
}

void KernelBuilder::store(kernel::BufferRef on_chip, const Affine& index, std::vector<RegId> registers,
                          int64_t stride) {
  move(true, on_chip, index, std::move(registers), stride);
}

kernel::Body KernelBuilder::nested(const std::function<void()>& inside) {
  kernel::Body body;
  kernel::Body* outer = std::exchange(body_, &body);
  inside();
  body_ = outer;
  return body;
}

void KernelBuilder::loop(const std::string& name, int64_t trip_count,
                         const std::function<void(const Affine&)>& inside) {
  const Affine iteration = iteration_number(name, trip_count);
  repeat(iteration, [&] { inside(iteration); });
}

void KernelBuilder::repeat(const Affine& iteration, const std::function<void()>& inside) {
  if (iteration.is_constant()) {
    inside();
    return;
  }
  ++depth_;
  add({kernel::For{iteration.variables().front(), nested(inside)}});
  --depth_;
}

void KernelBuilder::lookup(RegId source, int64_t extent, int line, const std::function<void(const Affine&)>& inside) {
  const VarId var = variable("j" + std::to_string(kernel_.variables.size()), extent);
  add({kernel::Lookup{source, var, line, nested([&] { inside(Affine::of(var)); })}});
}

void KernelBuilder::split(const Affine& flat, std::vector<VarId> coordinates, const std::function<void()>& inside) {
  if (coordinates.empty() && flat == Affine()) {
    inside();
    return;
  }
  add({kernel::Split{flat, std::move(coordinates), nested(inside)}});
}

}  // namespace fuseproof
