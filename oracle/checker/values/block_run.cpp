#include "oracle/checker/values/block_run.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "compiler/ir/error.h"

namespace fuseproof::checker::values {
namespace {

using kernel::BufferKind;
using kernel::RegId;
using Value = Machine::Value;
using Threads = std::vector<size_t>;

class BlockRun {
 public:
  BlockRun(const kernel::Kernel& kernel, Machine& machine)
      : kernel_(kernel),
        machine_(machine),
        threads_(static_cast<size_t>(kernel.threads())),
        variables_(threads_, Shape(kernel.variables.size())),
        registers_(kernel.registers.size(), std::vector<Value>(threads_)) {}

  void run(int64_t block) {
    Threads all(threads_);
    std::iota(all.begin(), all.end(), 0);
    for (size_t thread : all) {
      bind(kernel_.block_vars, thread, block);
      bind(kernel_.thread_vars, thread, static_cast<int64_t>(thread));
    }
    run(kernel_.body, all);
  }

 private:
  void bind(const std::vector<VarId>& vars, size_t thread, int64_t position) {
    for (VarId var : std::views::reverse(vars)) {
      variables_[thread][index_of(var)] = position % kernel_.variables[var].extent;
      position /= kernel_.variables[var].extent;
    }
  }

  void require_no_data_in(const Affine& index) const {
    if (std::ranges::any_of(lookups_, [&](const auto& lookup) { return index.stride(lookup.first) != 0; }))
      unsupported({}, "an index that is data is used for more than an address");
  }

  void run(const kernel::Body& body, const Threads& active) {
    for (size_t at = 0; at < body.size() && !active.empty(); ++at) {
      const auto [known, is_new] = contests_.try_emplace(&body[at]);
      if (is_new) known->second = contest_at(kernel_, body, at);
      if (const std::optional<Contest>& contest = known->second; contest && run(*contest, active)) {
        ++at;
      } else {
        std::visit([&](const auto& statement) { run(statement, active); }, body[at].content);
      }
    }
  }

  bool run(const Contest& contest, const Threads& active) {
    const auto& [op, challenger, holder, winner] = contest;
    for (size_t thread : active) {
      const auto in = [&](RegId reg) { return registers_[reg][thread]; };
      const auto best = machine_.contest(op, {in(holder[0]), in(holder[1]), in(challenger[0]), in(challenger[1])});
      if (!best) return false;
      for (size_t field = 0; field < 2; ++field) registers_[winner.at(field)][thread] = best->at(field);
    }
    return true;
  }

  Value& on_chip(kernel::BufferRef buffer, size_t thread, int64_t element) {
    const auto elements = static_cast<size_t>(kernel_.buffer(buffer).elements);
    const bool is_local = buffer.kind == BufferKind::Local;
    std::vector<Value>& cells = chip_[buffer];
    cells.resize(is_local ? elements * threads_ : elements);
    return cells.at((is_local ? thread * elements : 0) + static_cast<size_t>(element));
  }

  void run(const kernel::Transfer& transfer, const Threads& active) {
    Machine::Address address;
    for (size_t thread : active) {
      address.offset = transfer.index.at(variables_[thread]);
      address.picks.clear();
      for (const auto& [var, values] : lookups_)
        address.picks.push_back({values[thread], kernel_.variables[var].extent, transfer.index.stride(var)});
      for (RegId lane : transfer.lanes) {
        Value& value = registers_[lane][thread];
        if (transfer.buffer.kind == BufferKind::Read) {
          value = machine_.load(transfer.buffer.index, address);
        } else if (transfer.buffer.kind == BufferKind::Write) {
          machine_.store(transfer, address, value);
        } else if (transfer.is_store) {
          on_chip(transfer.buffer, thread, address.offset) = value;
        } else {
          value = on_chip(transfer.buffer, thread, address.offset);
        }
        address.offset += transfer.lane_stride;
      }
    }
  }

  void run(const kernel::Compute& compute, const Threads& active) {
    const auto& [result, op, sources] = compute;
    std::array<Value, 3> operands{};
    for (size_t thread : active) {
      std::ranges::transform(sources, operands.begin(), [&](RegId reg) { return registers_[reg][thread]; });
      registers_[result][thread] = machine_.compute(op, kernel_.registers[sources.back()], kernel_.registers[result],
                                                    std::span(operands).first(sources.size()));
    }
  }

  void run(const kernel::Constant& constant, const Threads& active) {
    const Value value = machine_.constant(constant, kernel_.registers[constant.result]);
    for (size_t thread : active) registers_[constant.result][thread] = value;
  }

  void run(const kernel::IndexValue& value, const Threads& active) {
    require_no_data_in(value.index);
    for (size_t thread : active)
      registers_[value.result][thread] =
          machine_.constant({value.result, value.index.at(variables_[thread])}, DType::I64);
  }

  void run(const kernel::Shuffle& shuffle, const Threads& active) {
    const std::vector<Value> offered = registers_[shuffle.source];
    for (size_t thread : active)
      registers_[shuffle.result][thread] = offered.at(thread ^ static_cast<size_t>(shuffle.lane_mask));
  }

  void run(const kernel::Barrier& /*barrier*/, const Threads& /*active*/) {}

  void run(const kernel::For& loop, const Threads& active) {
    for (int64_t iteration = 0; iteration < kernel_.variables[loop.var].extent; ++iteration) {
      for (size_t thread : active) variables_[thread][index_of(loop.var)] = iteration;
      run(loop.body, active);
    }
  }

  void run(const kernel::Lookup& lookup, const Threads& active) {
    for (size_t thread : active) {
      variables_[thread][index_of(lookup.var)] = 0;
      machine_.look_up(registers_[lookup.source][thread], kernel_.variables[lookup.var].extent);
    }
    lookups_.emplace_back(lookup.var, registers_[lookup.source]);
    run(lookup.body, active);
    lookups_.pop_back();
  }

  void run(const kernel::Split& split, const Threads& active) {
    require_no_data_in(split.flat);
    const int64_t count = kernel_.count(split.coordinates);
    Threads inside;
    for (size_t thread : active) {
      const int64_t flat = split.flat.at(variables_[thread]);
      if (flat < 0 || flat >= count) continue;
      inside.push_back(thread);
      bind(split.coordinates, thread, flat);
    }
    run(split.body, inside);
  }

  const kernel::Kernel& kernel_;
  Machine& machine_;
  size_t threads_;
  std::vector<Shape> variables_;  ///< Each thread has a number for each variable. That of a lookup is 0.
  IdVector<RegId, std::vector<Value>> registers_;
  std::map<kernel::BufferRef, std::vector<Value>> chip_;
  std::vector<std::pair<VarId, std::vector<Value>>> lookups_;
  std::map<const kernel::Statement*, std::optional<Contest>> contests_;
};

double work_of(const kernel::Kernel& kernel, const kernel::Body& body) {
  double work = 0;
  for (const kernel::Statement& statement : body) {
    const auto* loop = std::get_if<kernel::For>(&statement.content);
    const auto* transfer = std::get_if<kernel::Transfer>(&statement.content);
    work += transfer != nullptr ? static_cast<double>(transfer->lanes.size()) : 1;
    if (const kernel::Body* inner = body_of(statement))
      work += (work_of(kernel, *inner) + 1) *
              (loop != nullptr ? static_cast<double>(kernel.variables[loop->var].extent) : 1);
  }
  return work;
}

}  // namespace

void run_block(const kernel::Kernel& kernel, int64_t block, Machine& machine) { BlockRun(kernel, machine).run(block); }

double work_of_a_block(const kernel::Kernel& kernel) {
  return (work_of(kernel, kernel.body) + 1) * static_cast<double>(kernel.threads());
}

}  // namespace fuseproof::checker::values
