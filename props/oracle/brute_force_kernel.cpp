#include "props/oracle/brute_force_kernel.h"

#include <algorithm>
#include <map>

namespace fuseproof::test {
namespace {

using kernel::BufferKind;

/// Runs each thread of a kernel alone, and then compares what they did to each byte.
class KernelEnumerator {
 public:
  KernelEnumerator(const plan::Plan& plan, const plan::Step& step, const kernel::Kernel& kernel, Findings& findings)
      : plan_(plan), step_(step), kernel_(kernel), findings_(findings), vars_(kernel.variables.size()) {}

  void run() {
    if (kernel_.threads() > 1024) findings_.add(Hazard::OverCapacity, step_.name);
    for (const kernel::OnChipMemory* memory : {&kernel_.shared, &kernel_.local}) {
      for (const kernel::OnChipBuffer& b : memory->buffers) {
        if (b.offset < 0 || b.offset + (b.elements * size_of(b.dtype)) > memory->bytes)
          findings_.add(Hazard::OverCapacity, step_.name);
      }
    }
    for (now_.block = 0; now_.block < kernel_.blocks(); ++now_.block) {
      for (now_.thread = 0; now_.thread < kernel_.threads(); ++now_.thread) {
        bind(kernel_.block_vars, now_.block);
        bind(kernel_.thread_vars, now_.thread);
        now_.barriers = 0;
        walk(kernel_.body);
      }
    }
    for (const auto& [sync_point, arrivals] : meetings_) {
      if (arrivals != (std::get<1>(sync_point) < 0 ? kernel_.threads() : 32))
        findings_.add(Hazard::Divergence, step_.name);
    }
    for (const auto& [place, touches] : bytes_) judge(std::get<0>(place), std::get<2>(place), touches);
    for (size_t i = 0; i < step_.reads.size(); ++i) compare_with_step({BufferKind::Read, i});
    for (size_t i = 0; i < step_.writes.size(); ++i) compare_with_step({BufferKind::Write, i});
  }

 private:
  struct Touch {
    int64_t block = 0;
    int64_t thread = 0;
    int64_t barriers = 0;
    Point time;  ///< The statement and iteration numbers that lead to it, outermost first.
    const kernel::Transfer* transfer = nullptr;
  };

  void bind(const std::vector<VarId>& vars, int64_t position) {
    for (size_t i = vars.size(); i-- > 0; position /= kernel_.variables[vars[i]].extent)
      vars_[index_of(vars[i])] = position % kernel_.variables[vars[i]].extent;
  }

  void walk(const kernel::Body& body) {
    now_.time.push_back(0);
    for (const kernel::Statement& statement : body) {
      ++now_.time.back();
      if (const auto* transfer = std::get_if<kernel::Transfer>(&statement.content)) touch(*transfer);
      if (std::holds_alternative<kernel::Shuffle>(statement.content))
        ++meetings_[{now_.block, now_.thread / 32, now_.time}];
      if (std::holds_alternative<kernel::Barrier>(statement.content)) {
        ++meetings_[{now_.block, -1, now_.time}];
        ++now_.barriers;
      }
      if (const auto* split = std::get_if<kernel::Split>(&statement.content)) {
        const int64_t flat = split->flat.at(vars_);
        if (flat < 0 || flat >= kernel_.count(split->coordinates)) continue;
        bind(split->coordinates, flat);
        walk(split->body);
      }
      const auto* lookup = std::get_if<kernel::Lookup>(&statement.content);
      for (int64_t index = 0; lookup != nullptr && index < kernel_.variables[lookup->var].extent; ++index) {
        vars_[index_of(lookup->var)] = index;
        walk(lookup->body);
      }
      const auto* loop = std::get_if<kernel::For>(&statement.content);
      for (int64_t iteration = 0; loop != nullptr && iteration < kernel_.variables[loop->var].extent; ++iteration) {
        vars_[index_of(loop->var)] = iteration;
        now_.time.push_back(iteration);
        walk(loop->body);
        now_.time.pop_back();
      }
    }
    now_.time.pop_back();
  }

  void touch(const kernel::Transfer& transfer) {
    now_.transfer = &transfer;
    const bool on_chip = is_on_chip(transfer.buffer.kind);
    const plan::Value* value = on_chip ? nullptr : &plan_.values[step_.access(transfer.buffer).value];
    const int64_t size = size_of(kernel_.registers[transfer.lanes[0]]);
    const int64_t base = on_chip ? kernel_.buffer(transfer.buffer).offset : value->offset;
    const int64_t count =
        on_chip ? kernel_.buffer(transfer.buffer).elements : elements_in(*value, kernel_.registers[transfer.lanes[0]]);
    const std::string space = on_chip ? std::string(name_of(transfer.buffer.kind)) : plan_.spaces[value->space].name;
    const int64_t owner =
        (now_.block * kernel_.threads()) + (transfer.buffer.kind == BufferKind::Local ? now_.thread : 0);
    for (int64_t lane = 0; lane < std::ssize(transfer.lanes); ++lane) {
      const int64_t element = transfer.index.at(vars_) + (lane * transfer.lane_stride);
      const int64_t address = base + (element * size);
      if (element < 0 || element >= count) findings_.add(Hazard::OutOfBounds, step_.name, space, address);
      if (lane % transfer.vector_width == 0 && address % (transfer.vector_width * size) != 0)
        findings_.add(Hazard::Misaligned, step_.name, space, address);
      elements_[{transfer.buffer.kind, transfer.buffer.index}].insert(address);
      for (int64_t byte = address; byte < address + size; ++byte)
        bytes_[{space, on_chip ? owner : -1, byte}].push_back(now_);
    }
  }

  void judge(const std::string& space, int64_t byte, const std::vector<Touch>& touches) {
    std::vector<const Touch*> stores;
    for (const Touch& touch : touches) {
      if (touch.transfer->is_store) stores.push_back(&touch);
    }
    for (const Touch& touch : touches) {
      const Touch* last = nullptr;
      bool own_buffer_was_stored = false;
      for (const Touch* store : stores) {
        if (store->block != touch.block || (store->thread != touch.thread && store->barriers == touch.barriers))
          findings_.add(Hazard::Race, step_.name, space, byte);
        if (store->time >= touch.time) continue;
        own_buffer_was_stored = own_buffer_was_stored || store->transfer->buffer == touch.transfer->buffer;
        if (last == nullptr || store->time > last->time) last = store;
      }
      if (touch.transfer->is_store) continue;
      if (is_on_chip(touch.transfer->buffer.kind) && !own_buffer_was_stored)
        findings_.add(Hazard::Unwritten, step_.name, space, byte);
      if (last != nullptr && last->transfer->buffer != touch.transfer->buffer)
        findings_.add(Hazard::Overwritten, step_.name, space, byte);
    }
  }

  void compare_with_step(kernel::BufferRef buffer) {
    const std::string& space = plan_.spaces[plan_.values[step_.access(buffer).value].space].name;
    const Addresses addresses = addresses_of(plan_, step_, step_.access(buffer), findings_);
    const std::set<int64_t> listed(addresses.begin(), addresses.end());
    const std::set<int64_t>& touched = elements_[{buffer.kind, buffer.index}];
    for (int64_t address : touched) {
      if (!listed.contains(address)) findings_.add(Hazard::WrongAccess, step_.name, space, address);
    }
    for (int64_t address : listed) {
      if (!touched.contains(address))
        findings_.add(buffer.kind == BufferKind::Write ? Hazard::PartialWrite : Hazard::WrongAccess, step_.name, space,
                      address);
    }
  }

  const plan::Plan& plan_;
  const plan::Step& step_;
  const kernel::Kernel& kernel_;
  Findings& findings_;
  Point vars_;
  Touch now_;
  std::map<std::tuple<int64_t, int64_t, Point>, int64_t> meetings_;  ///< By block, warp (-1 for a barrier) and time.
  std::map<std::tuple<std::string, int64_t, int64_t>, std::vector<Touch>>
      bytes_;  ///< By space, owner (on the chip) and byte.
  std::map<std::pair<BufferKind, size_t>, std::set<int64_t>> elements_;
};

}  // namespace

void enumerate_kernel(const plan::Plan& plan, const plan::Step& step, const kernel::Kernel& kernel,
                      Findings& findings) {
  KernelEnumerator(plan, step, kernel, findings).run();
}

}  // namespace fuseproof::test
