// The threads of a block run in lockstep: each statement is carried out for all that reach it. That is fast, and it
// hides nothing, because shadow memory judges an access by what orders it and not by when it happened.

#include "oracle/sim/launch.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <ranges>

#include "compiler/ir/error.h"
#include "compiler/plan/printer.h"
#include "oracle/sim/arithmetic.h"

namespace fuseproof::sim {
namespace {

using kernel::RegId;
using kernel::ScalarOp;
using Threads = std::vector<uint16_t>;

/// A NaN keeps its bits in the field that a float does not use, because a copy on a device does not change them.
[[gnu::flatten, gnu::always_inline]] inline Scalar load_bits(const uint8_t* bytes, DType dtype) {
  Scalar scalar = reference::load(bytes, dtype);
  if (std::isnan(scalar.real)) std::memcpy(&scalar.integer, bytes, static_cast<size_t>(size_of(dtype)));
  return scalar;
}

[[gnu::flatten, gnu::always_inline]] inline void store_bits(uint8_t* bytes, DType dtype, Scalar scalar) {
  if (std::isnan(scalar.real) && scalar.integer != 0) {
    std::memcpy(bytes, &scalar.integer, static_cast<size_t>(size_of(dtype)));
  } else {
    reference::store(bytes, dtype, scalar);
  }
}

class Launch {
 public:
  Launch(Machine& machine, const plan::Step& step, const kernel::Kernel& kernel)
      : machine_(machine),
        step_(step),
        kernel_(kernel),
        threads_(static_cast<size_t>(kernel.threads())),
        variables_(kernel.variables.size() * threads_),
        registers_(kernel.registers.size() * threads_),
        indices_(threads_) {
    for (const plan::Access& read : step.reads) buffers_[0].push_back(machine.buffer_of(read.value, read.dtype));
    for (const plan::Access& write : step.writes) buffers_[1].push_back(machine.buffer_of(write.value, write.dtype));
    declare(kernel::BufferKind::Shared, shared_, 0);
    declare(kernel::BufferKind::Local, local_, round_up(kernel.local.bytes, kernel::kMaxVectorBytes));
  }

  void run() {
    Threads all(threads_);
    std::iota(all.begin(), all.end(), 0);
    for (uint16_t thread : all) bind(kernel_.thread_vars, thread, thread);
    machine_.clock.start_launch();
    for (block_ = 0; block_ < kernel_.blocks(); ++block_) {
      machine_.clock.start_block();
      shared_.forget();
      local_.forget();
      bind(kernel_.block_vars, 0, block_);
      for (VarId var : kernel_.block_vars) std::fill_n(&variable(var, 0), threads_, variable(var, 0));
      execute(kernel_.body, all);
    }
  }

 private:
  void declare(kernel::BufferKind kind, Memory& memory, int64_t thread_stride) {
    std::vector<Buffer>& buffers = buffers_.at(index_of(kind));
    int64_t cell_bytes = kernel::kMaxVectorBytes;
    for (const kernel::OnChipBuffer& buffer : kernel_.memory(kind).buffers) {
      cell_bytes = std::min(cell_bytes, size_of(buffer.dtype));
      const std::string name = name_of(kernel::BufferRef{kind, buffers.size()});
      buffers.push_back({&memory, name, std::string(name_of(kind)), buffer.offset, buffer.elements, buffer.dtype,
                         machine_.new_lineage(name), thread_stride});
    }
    const int64_t bytes = kernel_.memory(kind).bytes + (thread_stride * (kernel_.threads() - 1));
    memory = Memory(Bytes(static_cast<size_t>(bytes)), cell_bytes);
  }

  int64_t& variable(VarId var, size_t thread) { return variables_[(index_of(var) * threads_) + thread]; }
  Scalar& reg(RegId id, size_t thread) { return registers_[(index_of(id) * threads_) + thread]; }
  std::string who(size_t thread) const {
    return fmt::format("in {}, thread {} of block {}", describe(step_), thread, block_);
  }

  void bind(const std::vector<VarId>& vars, size_t thread, int64_t position) {
    for (VarId var : std::views::reverse(vars)) {
      const int64_t extent = kernel_.variables[var].extent;
      // Most positions need no division, which is slow.
      const int64_t rest = position < extent ? 0 : position / extent;
      variable(var, thread) = position - (rest * extent);
      position = rest;
    }
  }

  void evaluate_index(const Affine& index, const Threads& active) {
    for (uint16_t thread : active) indices_[thread] = index.offset();
    for (size_t var = 0; var < index.strides().size(); ++var) {
      const int64_t stride = index.strides()[var];
      if (stride == 0) continue;
      for (uint16_t thread : active) indices_[thread] += stride * variable(static_cast<VarId>(var), thread);
    }
  }

  void execute(const kernel::Body& body, const Threads& active) {
    for (const kernel::Statement& statement : body)
      std::visit([&](const auto& s) { execute(s, active); }, statement.content);
  }

  void execute(const kernel::Transfer& s, const Threads& active) {
    // A copy of the loop for each dtype has its size and its conversion as constants.
    static constexpr auto kTransfers = []<size_t... I>(std::index_sequence<I...>) {
      return std::array{&Launch::transfer<kAllDTypes[I]>...};
    }(std::make_index_sequence<kAllDTypes.size()>());
    const Buffer& buffer = buffers_.at(index_of(s.buffer.kind))[s.buffer.index];
    evaluate_index(s.index, active);
    (this->*kTransfers.at(index_of(buffer.dtype)))(s, buffer, active);
  }

  template <DType kDType>
  void transfer(const kernel::Transfer& s, const Buffer& buffer, const Threads& active) {
    constexpr int64_t kSize = size_of(kDType);
    size_t current = 0;
    const std::function<std::string()> actor = [&] { return who(current); };
    for (uint16_t thread : active) {
      current = thread;
      int64_t element = indices_[thread];
      if (s.vector_width > 1 && ((buffer.offset + (element * kSize)) & ((s.vector_width * kSize) - 1)) != 0) {
        execution_error("misaligned: {} moves {} bytes at once from element {} of {}", who(thread),
                        s.vector_width * kSize, element, buffer.name);
      }
      for (RegId lane : s.lanes) {
        Scalar& held = reg(lane, thread);
        Scalar value = held;
        if (s.adds || !s.is_store)
          value = load_bits(machine_.touch(buffer, kSize, element, false, thread, actor), kDType);
        if (s.adds) value = evaluate(ScalarOp::Add, kDType, value, held);
        if (s.is_store) {
          store_bits(machine_.touch(buffer, kSize, element, true, thread, actor), kDType, value);
        } else {
          held = value;
        }
        element += s.lane_stride;
      }
    }
  }

  void execute(const kernel::Compute& s, const Threads& active) {
    const RegId first = s.operands.front();
    const RegId last = s.operands.back();
    const DType from = kernel_.registers[last];
    const DType to = kernel_.registers[s.result];
    Scalar* result = &reg(s.result, 0);
    const Scalar* a = &reg(first, 0);
    const Scalar* b = &reg(last, 0);
    if (s.op == ScalarOp::Select) {
      for (uint16_t t : active) result[t] = a[t].integer != 0 ? reg(s.operands[1], t) : b[t];
    } else if (s.op == ScalarOp::Move || s.op == ScalarOp::Cast) {
      for (uint16_t t : active) result[t] = reference::convert(a[t], from, to);
    } else {
      evaluate(s.op, from, active, a, b, result);
    }
  }

  void execute(const kernel::Constant& s, const Threads& active) {
    for (uint16_t thread : active) reg(s.result, thread) = {s.integer, s.real};
  }

  void execute(const kernel::IndexValue& s, const Threads& active) {
    evaluate_index(s.index, active);
    for (uint16_t thread : active) reg(s.result, thread) = {indices_[thread]};
  }

  void execute(const kernel::Shuffle& s, const Threads& active) {
    constexpr auto kWarp = static_cast<size_t>(kernel::kWarpSize);
    for (size_t i = 0; i < active.size(); i += kWarp) {
      if (active[i] % kWarp != 0 || i + kWarp > active.size() || active[i + kWarp - 1] != active[i] + kWarp - 1) {
        execution_error("divergent shuffle: {} reaches it without the rest of its warp", who(active[i]));
      }
    }
    const std::vector<Scalar> offered(&reg(s.source, 0), &reg(s.source, 0) + threads_);
    for (uint16_t thread : active) reg(s.result, thread) = offered[thread ^ static_cast<size_t>(s.lane_mask)];
  }

  void execute(const kernel::Barrier& /*s*/, const Threads& active) {
    if (active.size() != threads_)
      execution_error("divergent barrier: {} reaches it, but only {} of {} threads do", who(active[0]), active.size(),
                      threads_);
    machine_.clock.pass_barrier();
  }

  void execute(const kernel::For& s, const Threads& active) {
    for (int64_t iteration = 0; iteration < kernel_.variables[s.var].extent; ++iteration) {
      for (uint16_t thread : active) variable(s.var, thread) = iteration;
      execute(s.body, active);
    }
  }

  void execute(const kernel::Lookup& s, const Threads& active) {
    for (uint16_t thread : active) {
      const int64_t index = variable(s.var, thread) = reg(s.source, thread).integer;
      if (index < 0 || index >= kernel_.variables[s.var].extent) plan::index_out_of_range(s.line);
    }
    execute(s.body, active);
  }

  void execute(const kernel::Split& s, const Threads& active) {
    const int64_t count = kernel_.count(s.coordinates);
    evaluate_index(s.flat, active);
    Threads inside;
    inside.reserve(active.size());
    for (uint16_t thread : active) {
      if (indices_[thread] < 0 || indices_[thread] >= count) continue;
      inside.push_back(thread);
      bind(s.coordinates, thread, indices_[thread]);
    }
    if (!inside.empty()) execute(s.body, inside);
  }

  Machine& machine_;
  const plan::Step& step_;
  const kernel::Kernel& kernel_;
  size_t threads_;
  int64_t block_ = 0;
  std::array<std::vector<Buffer>, 4> buffers_;  ///< The array is indexed by `BufferKind`.
  Memory shared_{{}, 1};
  Memory local_{{}, 1};
  std::vector<int64_t> variables_;
  std::vector<Scalar> registers_;
  std::vector<int64_t> indices_;
};

}  // namespace

void launch(Machine& machine, const plan::Step& step, const kernel::Kernel& kernel) {
  if (kernel.threads() > kernel::kMaxBlockThreads || kernel.blocks() > kernel::kMaxGridBlocks ||
      kernel.shared.bytes > kernel::kMaxSharedBytes || kernel.local.bytes > kernel::kMaxLocalBytes) {
    execution_error("over capacity: {} has {} blocks of {} threads, {} shared bytes and {} local ones", describe(step),
                    kernel.blocks(), kernel.threads(), kernel.shared.bytes, kernel.local.bytes);
  }
  Launch(machine, step, kernel).run();
}

}  // namespace fuseproof::sim
