// The checker and the back ends index a plan without further checks, and rely on the rules here. Two of them bear on
// soundness: each value is defined once, so that its id identifies a write, and offsets and indices are small enough
// that sums of a few addresses cannot overflow.

#include "compiler/plan/validate.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/error.h"

namespace fuseproof::plan {
namespace {

using kernel::RegId;
using kernel::ScalarOp;

/// This is far above any real address, and low enough that sums of a few addresses cannot overflow.
constexpr int64_t kMaxMagnitude = int64_t{1} << 52;

bool is_modest(int64_t number) { return number > -kMaxMagnitude && number < kMaxMagnitude; }

bool is_modest(const Affine& index, const Shape& extents) {
  return index.strides().size() <= extents.size() && is_modest(index.lowest(extents)) &&
         is_modest(index.highest(extents)) &&
         std::ranges::all_of(index.strides(), [](int64_t stride) { return is_modest(stride); });
}

bool accepts(ScalarOp op, DType dtype) {
  switch (operands_of(op)) {
    case kernel::Operands::Any: return true;
    case kernel::Operands::Bits: return !is_float(dtype);
    case kernel::Operands::WideFloats: return is_float(dtype) && !is_half(dtype);
    case kernel::Operands::Numbers: return !is_half(dtype) && dtype != DType::Bool;
    case kernel::Operands::Ordered: return !is_half(dtype);
  }
  return false;
}

class KernelValidator {
 public:
  KernelValidator(const Plan& plan, const Step& step, const kernel::Kernel& kernel)
      : plan_(plan),
        step_(step),
        kernel_(kernel),
        extents_(kernel.extents()),
        bound_(extents_.size()),
        assigned_(kernel.registers.size()) {}

  void run() {
    for (int64_t extent : extents_) require(extent > 0 && is_modest(extent), "a variable's extent must be positive");
    for (const kernel::OnChipMemory* memory : {&kernel_.shared, &kernel_.local}) {
      require(memory->bytes >= 0 && is_modest(memory->bytes), "shared_bytes or local_bytes is out of range");
      for (const kernel::OnChipBuffer& buffer : memory->buffers) {
        require(buffer.elements > 0 && is_modest(buffer.elements) && is_modest(buffer.offset),
                "a shared or local buffer has no size");
      }
    }
    for (VarId var : kernel_.block_vars) bind(var);
    for (VarId var : kernel_.thread_vars) bind(var);
    body(kernel_.body);
  }

 private:
  void require(bool condition, std::string_view rule) const {
    if (!condition) bad_input({}, "the kernel of step '{}': {}", step_.name, rule);
  }
  void bind(VarId var) {
    require(bound_.contains(var) && !bound_[var], "a variable is unknown, or bound twice");
    bound_[var] = true;
  }
  void use(const Affine& index) const {
    require(is_modest(index, extents_), "an index is too large, or has more strides than there are variables");
    for (VarId var : index.variables()) require(bound_[var], "a variable is used where it is not bound");
  }
  DType use(RegId reg) const {
    require(assigned_.contains(reg) && assigned_[reg], "a register is read where it may not have been written");
    return kernel_.registers[reg];
  }
  DType assign(RegId reg) {
    require(assigned_.contains(reg), "a register is unknown");
    assigned_[reg] = true;
    return kernel_.registers[reg];
  }

  void body(const kernel::Body& statements) {
    for (const kernel::Statement& statement : statements)
      std::visit([&](const auto& s) { check(s); }, statement.content);
  }

  void check(const kernel::Transfer& transfer) {
    const auto [kind, index] = transfer.buffer;
    const std::array counts = {step_.reads.size(), step_.writes.size(), kernel_.shared.buffers.size(),
                               kernel_.local.buffers.size()};
    require(index < counts.at(index_of(kind)), "a buffer is unknown");
    if (!is_on_chip(kind)) {
      require(transfer.is_store == (kind == kernel::BufferKind::Write), "loads name a read, and stores a write");
      const TensorType& type = plan_.values[step_.access(transfer.buffer).value].type;
      require(is_contiguous(type.shape, type.strides), "a kernel addresses only contiguous values");
    }
    // What happens under a lookup may not happen at all, so nothing may count on it.
    const bool is_looked_up = !is_on_chip(kind) && !step_.access(transfer.buffer).lookups.empty();
    require(is_looked_up == (lookups_ > 0), "the accesses that have lookups, and no others, stand inside a lookup");
    require(!transfer.adds || (transfer.is_store && is_looked_up && transfer.vector_width == 1 &&
                               !is_half(dtype_of(plan_, step_, kernel_, transfer.buffer))),
            "only a scalar store under a lookup can add, and not in 16 bits");
    const DType dtype = dtype_of(plan_, step_, kernel_, transfer.buffer);
    const int64_t width = transfer.vector_width;
    require(width > 0 && width <= kernel::kMaxVectorBytes / size_of(dtype) &&
                std::has_single_bit(static_cast<uint64_t>(width)) && !transfer.lanes.empty() &&
                std::ssize(transfer.lanes) % width == 0 && (width == 1 || transfer.lane_stride == 1) &&
                is_modest(transfer.lane_stride),
            "a vector must be a power of two of adjacent lanes, within 16 bytes");
    require(width == 1 || kind != kernel::BufferKind::Local, "a local buffer has no vectors");
    use(transfer.index);
    for (RegId lane : transfer.lanes) {
      require((transfer.is_store ? use(lane) : assign(lane)) == dtype, "a register's dtype is not its buffer's");
    }
  }

  void check(const kernel::Compute& compute) {
    require(compute.operands.size() == arity_of(compute.op), "an operation has the wrong number of operands");
    const DType dtype = use(compute.operands.back());
    for (size_t i = 0; i < compute.operands.size(); ++i) {
      const bool is_condition = compute.op == ScalarOp::Select && i == 0;
      require(use(compute.operands[i]) == (is_condition ? DType::Bool : dtype), "the operands' dtypes differ");
    }
    require(accepts(compute.op, dtype), "an operation is not defined for its dtype");
    const DType result = assign(compute.result);
    require(compute.op == ScalarOp::Cast || result == (is_comparison(compute.op) ? DType::Bool : dtype),
            "a result has the wrong dtype");
  }

  void check(const kernel::Constant& constant) {
    require(!is_half(assign(constant.result)), "a constant cannot be 16 bits wide");
  }

  void check(const kernel::IndexValue& value) {
    use(value.index);
    require(assign(value.result) == DType::I64, "an index needs an i64 register");
  }

  void check(const kernel::Shuffle& shuffle) {
    require(lookups_ == 0, "a shuffle cannot stand inside a lookup");
    const DType dtype = use(shuffle.source);
    require(assign(shuffle.result) == dtype, "a shuffle changes the dtype");
    require(shuffle.lane_mask >= 0 && shuffle.lane_mask < kernel::kWarpSize, "a lane mask must be 0 to 31");
  }

  void check(const kernel::Barrier& /*barrier*/) const {
    require(lookups_ == 0, "a barrier cannot stand inside a lookup");
  }

  void check(const kernel::Lookup& lookup) {
    require(use(lookup.source) == DType::I64 && has_lookups(step_) && lookup.line > 0,
            "a lookup needs an i64 register, a line, and an access that has lookups");
    bind(lookup.var);
    const auto before = assigned_;
    ++lookups_;
    body(lookup.body);
    --lookups_;
    assigned_ = before;
    bound_[lookup.var] = false;
  }

  void check(const kernel::For& loop) {
    bind(loop.var);
    body(loop.body);
    bound_[loop.var] = false;
  }

  void check(const kernel::Split& split) {
    use(split.flat);
    for (VarId var : split.coordinates) bind(var);
    require(is_modest(kernel_.count(split.coordinates)), "a split is too large");
    // Some threads skip the body, so what it alone assigns does not count afterwards.
    const auto before = assigned_;
    body(split.body);
    assigned_ = before;
    for (VarId var : split.coordinates) bound_[var] = false;
  }

  const Plan& plan_;
  const Step& step_;
  const kernel::Kernel& kernel_;
  Shape extents_;
  IdVector<VarId, bool> bound_;
  IdVector<RegId, bool> assigned_;
  int lookups_ = 0;  ///< This counts the lookups around the current statement.
};

class PlanValidator {
 public:
  explicit PlanValidator(const Plan& plan) : plan_(plan), defined_(plan.values.size()) {}

  void run() {
    for (const Space& space : plan_.spaces) check(space);
    for (const Value& value : plan_.values) {
      if (!plan_.spaces.contains(value.space)) bad_input({}, "the value '{}' is in an unknown space", value.name);
      check_layout(value.type, value.offset, value.name);
    }
    for (ValueId value : plan_.at_entry) define(value);
    sequence(plan_.body);
    for (ValueId value : plan_.at_exit) use(value);
    for (const Tensor& argument : plan_.arguments) check(argument);
    for (const Result& result : plan_.results) check(result);
  }

 private:
  void check(const Tensor& tensor) const { check_layout(tensor.type, tensor.offset, use(tensor.value).name); }

  void check(const Print& print) const { check(print.tensor); }

  void check(const Result& choices) const {
    if (choices.empty()) bad_input({}, "a result needs at least one choice");
    for (const Choice& choice : choices) {
      check(choice.tensor);
      const bool is_last = &choice == &choices.back();
      if (choice.flag ? is_last || use(*choice.flag).type != TensorType{DType::Bool, {}, {}} : !is_last)
        bad_input({}, "each choice of a result but the last needs a flag, which is a 0-d bool value");
    }
  }

  static void check(const Space& space) {
    if (space.bytes < 0 || !is_modest(space.bytes) || space.alignment <= 0 ||
        !std::has_single_bit(static_cast<uint64_t>(space.alignment))) {
      bad_input({}, "the space '{}' needs a size of 0 to 2^52 bytes, and an alignment that is a power of two",
                space.name);
    }
    if (!space.data.empty() && std::ssize(space.data) != space.bytes) {
      bad_input({}, "the data of the space '{}' is not {} bytes long", space.name, space.bytes);
    }
  }

  static void check_layout(const TensorType& type, int64_t offset, const std::string& name) {
    require_valid_shape(type.shape);
    if (type.shape.size() != type.strides.size()) bad_input({}, "'{}' needs one stride for each axis", name);
    if (!is_modest(Affine(offset, type.strides), type.shape))
      bad_input({}, "the offset or strides of '{}' are too large", name);
  }

  const Value& use(ValueId value) const {
    if (!plan_.values.contains(value)) bad_input({}, "there is no value number {}", index_of(value));
    return plan_.values[value];
  }

  void define(ValueId value) {
    const std::string& name = use(value).name;
    if (use(value).is_blank) bad_input({}, "the value '{}' is blank, so nothing may define it", name);
    if (defined_[value]) bad_input({}, "the value '{}' is defined twice; a second write makes a new value", name);
    defined_[value] = true;
  }

  void sequence(const Sequence& items) {
    const Step* previous = nullptr;
    for (const Item& item : items) {
      std::visit([&](const auto& content) { check(content); }, item.content);
      const auto* step = std::get_if<Step>(&item.content);
      if (step != nullptr && step->fused_axes > 0) check_fusion(previous, *step);
      if (step != nullptr) check_context(*step, &items == &plan_.body);
      previous = step;
    }
  }

  static bool any_access(const Step& step, bool (*holds)(const Access&)) {
    return std::ranges::any_of(step.reads, holds) || std::ranges::any_of(step.writes, holds);
  }

  void check_fusion(const Step* previous, const Step& step) const {
    const auto can_fuse = [&](const Step& each) {
      return !each.kernel && each.domain.size() >= step.fused_axes &&
             !any_access(each, [](const Access& access) { return !access.index; });
    };
    const auto axes = static_cast<ptrdiff_t>(step.fused_axes);
    if (previous == nullptr || !can_fuse(*previous) || !can_fuse(step) || !plan_.graph.empty() ||
        !std::equal(step.domain.begin(), step.domain.begin() + axes, previous->domain.begin())) {
      bad_input({},
                "step '{}' has fused_axes, so the step before it must start with the same axes, neither may have a "
                "kernel or an access without an index, and the plan may have no graph",
                step.name);
    }
  }

  /// A kernel and a graph are matched with plain accesses only, and an order is one line through the whole plan.
  void check_context(const Step& step, bool is_outermost) const {
    if ((step.kernel || !plan_.graph.empty()) &&
        any_access(step, [](const Access& access) { return !access.is_plain(); })) {
      bad_input({}, "step '{}' has loops, quotients or guards, which cannot go with a kernel or a graph", step.name);
    }
    if (!is_outermost && any_access(step, [](const Access& access) { return access.order.has_value(); }))
      bad_input({}, "step '{}' gives an order, but stands inside a branch or a loop", step.name);
    for (const Access& write : step.writes) {
      const auto source = std::ranges::find(step.writes, write.updates, &Access::value);
      if (source != step.writes.end() && (&*source >= &write || step.kernel))
        bad_input({}, "a write of step '{}' may update only an earlier write of it, and not in a kernel", step.name);
    }
  }

  /// Returns a box in which the magnitude of every variable of the access lies.
  static Shape check_variables(const Access& access, const Step& step) {
    Shape extents = step.domain;
    if (access.is_plain() && access.lookups.empty()) return extents;
    const auto require = [&](bool condition) {
      if (!condition) bad_input({}, "a loop, quotient or guard of step '{}' is empty, too large or unbound", step.name);
    };
    extents.insert(extents.end(), access.loops.begin(), access.loops.end());
    for (const Lookup& lookup : access.lookups) extents.push_back(lookup.extent);
    require(std::ranges::all_of(extents, [](int64_t extent) { return extent > 0 && is_modest(extent); }));
    for (const Quotient& quotient : access.quotients) {
      const Affine& dividend = quotient.dividend;
      require(quotient.divisor > 0 && is_modest(quotient.divisor) && is_modest(dividend, extents));
      const int64_t reach = std::max(-dividend.lowest(extents), dividend.highest(extents));
      extents.push_back((reach / quotient.divisor) + 2);
    }
    for (const Affine& guard : access.guards) require(is_modest(guard, extents));
    return extents;
  }

  void check_by_position(const Access& access, const Step& step) const {
    const Value& value = use(access.value);
    const auto is_valid = [](const Lookup& lookup) {
      return lookup.extent > 0 && lookup.stride >= 0 && is_modest(checked_mul(lookup.extent, lookup.stride + 1));
    };
    if (!access.index || access.index->size() != 1 || !is_contiguous(value.type.shape, value.type.strides) ||
        access.lookups.size() > kMaxRank || !std::ranges::all_of(access.lookups, is_valid)) {
      bad_input({}, "step '{}' needs a row-major position in '{}', and lookups of a positive size", step.name,
                value.name);
    }
  }

  void check(const Access& access, const Step& step) const {
    const Value& value = use(access.value);
    if (access.updates) use(*access.updates);
    if (access.dtype || !access.lookups.empty() || !access.is_plain()) check_by_position(access, step);
    const Shape extents = check_variables(access, step);
    if (!access.index) return;
    const bool is_flat = access.index->size() == 1 && is_contiguous(value.type.shape, value.type.strides);
    if (!is_flat && access.index->size() != value.type.shape.size()) {
      bad_input({}, "step '{}' needs one index for each axis of '{}'", step.name, value.name);
    }
    for (const Affine& index : *access.index) {
      if (!is_modest(index, step.kernel || !plan_.graph.empty() ? step.domain : extents))
        bad_input({}, "an index of step '{}' is too large, or has too many strides", step.name);
    }
  }

  void check(const Step& step) {
    if (step.reduced_axes > step.domain.size() ||
        std::ranges::any_of(step.domain, [](int64_t size) { return size < 1; }) ||
        !is_modest(element_count(step.domain))) {
      bad_input({}, "the domain of step '{}' must have positive sizes, and no more reduced axes than axes", step.name);
    }
    for (const Access& read : step.reads) {
      check(read, step);
      if (read.updates) bad_input({}, "a read of step '{}' updates a value; only a write can", step.name);
    }
    for (const Access& write : step.writes) {
      check(write, step);
      if (!write.updates && (write.dtype || !write.lookups.empty()))
        bad_input({}, "a write of step '{}' has a dtype or lookups, so it must update a value", step.name);
      define(write.value);
    }
    if (step.kernel) KernelValidator(plan_, step, *step.kernel).run();
  }

  void check(const Branch& branch) {
    if (branch.condition) {
      const TensorType& type = use(*branch.condition).type;
      if (type.dtype != DType::Bool || !is_contiguous(type.shape, type.strides) || branch.element < 0 ||
          branch.element >= element_count(type.shape)) {
        bad_input({}, "the condition of '{}' must be an element of a contiguous bool value", branch.name);
      }
    }
    sequence(branch.then_body);
    sequence(branch.else_body);
    for (const Phi& phi : branch.phis) {
      use(phi.then_value);
      use(phi.else_value);
      define(phi.result);
    }
  }

  void check(const Loop& loop) {
    if (loop.trip_count < 0) bad_input({}, "the loop '{}' has a negative trip count", loop.name);
    if (loop.counter) {
      define(*loop.counter);
      const TensorType& type = use(*loop.counter).type;
      if (type.dtype != DType::I64 || element_count(type.shape) != 1)
        bad_input({}, "the counter of '{}' must be one i64", loop.name);
    }
    for (const Carried& carried : loop.carried) {
      use(carried.initial);
      use(carried.next);
      define(carried.param);
      define(carried.result);
    }
    sequence(loop.body);
  }

  const Plan& plan_;
  IdVector<ValueId, bool> defined_;
};

}  // namespace

void validate(const Plan& plan) { PlanValidator(plan).run(); }

}  // namespace fuseproof::plan
