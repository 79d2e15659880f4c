#include "oracle/sim/simulator.h"

#include <algorithm>
#include <map>

#include "compiler/ir/error.h"
#include "compiler/plan/printer.h"
#include "oracle/reference/layout.h"
#include "oracle/reference/scalar.h"
#include "oracle/sim/launch.h"

namespace fuseproof::sim {
namespace {

constexpr int64_t kLargestSpace = int64_t{1} << 30;

class Simulator {
 public:
  /// Each branch in `forced` goes that way on every iteration, whatever its condition.
  Simulator(const plan::Plan& plan, CallData call, std::map<std::string, bool> forced = {})
      : plan_(plan), machine_{plan}, call_(std::move(call)), forced_(std::move(forced)) {
    plan::require_matching_inputs(plan, call_);
    IdVector<plan::SpaceId, int64_t> cell_bytes(plan.spaces.size(), kernel::kMaxVectorBytes);
    for (const plan::Value& value : plan.values)
      cell_bytes[value.space] = std::min(cell_bytes[value.space], size_of(value.type.dtype));
    plan::for_each_step(plan.body, [&](const plan::Step& step) {
      for (const auto* accesses : {&step.reads, &step.writes}) {
        for (const plan::Access& access : *accesses) {
          int64_t& bytes = cell_bytes[plan.values[access.value].space];
          bytes = std::min(bytes, size_of(dtype_of(plan, access)));
        }
      }
    });
    std::map<Tier, int64_t> left = plan.capacities;
    for (const plan::Space& space : plan.spaces) {
      if (!left.contains(space.tier)) continue;
      left[space.tier] -= space.bytes;
      if (left[space.tier] < 0)
        execution_error("over capacity: the space {} does not fit in what is left of the tier {}", space.name,
                        name_of(space.tier));
    }
    auto input = call_.storages.begin();
    for (plan::SpaceId id : plan.spaces.ids()) {
      const plan::Space& space = plan.spaces[id];
      if (space.bytes > kLargestSpace)
        unsupported({}, "the simulator holds at most 1 GiB in one space, and '{}' is larger", space.name);
      Bytes bytes = space.data;
      if (space.kind == plan::SpaceKind::Input) bytes = std::move(*input++);
      bytes.resize(static_cast<size_t>(space.bytes));
      machine_.spaces.add({std::move(bytes), cell_bytes[id]});
    }
    machine_.versions.resize(plan.values.size());
  }

  Simulation run() && {
    for (plan::ValueId value : plan_.at_entry) {
      define(value);
      touch_all(value, true, "the caller");
    }
    execute(plan_.body);
    for (plan::ValueId value : plan_.at_exit) touch_all(value, false, "at exit the caller");

    call_.outputs = plan::result_refs(plan_, [&](plan::ValueId flag) {
      return *touch_from_host(machine_.buffer_of(flag), 0, 1, false, "at exit the caller") != 0;
    });
    call_.storages.clear();
    for (plan::SpaceId space : plan::boundary_spaces(plan_))
      call_.storages.push_back(std::move(machine_.spaces[space].bytes()));

    return {std::move(call_), moved_[Tier::Dram], moved_[Tier::L1]};
  }

 private:
  void define(plan::ValueId value) { machine_.versions[value] = machine_.new_lineage(describe(plan_.values[value])); }

  /// The host's accesses are a launch of one thread, so they are ordered with every kernel.
  uint8_t* touch_from_host(const Buffer& buffer, int64_t first, int64_t count, bool is_store,
                           const std::string& actor) {
    machine_.clock.start_launch();
    machine_.clock.start_block();
    const std::function<std::string()> name = [&] { return actor; };
    const int64_t size = size_of(buffer.dtype);
    uint8_t* last = nullptr;
    for (int64_t element = first; element < first + count; ++element)
      last = machine_.touch(buffer, size, element, is_store, 0, name);
    return last;
  }

  void touch_all(plan::ValueId value, bool is_store, const std::string& actor) {
    const Buffer buffer = machine_.buffer_of(value);
    touch_from_host(buffer, 0, buffer.elements, is_store, actor);
  }

  /// Adds the traffic so far, times `sign`. Subtracting it before a kernel and adding it after leaves out the host's.
  void count_traffic(int64_t sign) {
    for (plan::SpaceId space : plan_.spaces.ids())
      moved_[plan_.spaces[space].tier] += sign * machine_.spaces[space].traffic();
  }

  void execute(const plan::Sequence& sequence) {
    for (const plan::Item& item : sequence) std::visit([&](const auto& content) { execute(content); }, item.content);
  }

  void execute(const plan::Step& step) {
    if (!step.kernel) unsupported({}, "the step '{}' has no kernel to run", step.name);
    for (const plan::Access& write : step.writes) {
      define(write.value);
      if (!write.updates) continue;
      const Version old = machine_.versions[*write.updates];
      if (old.lineage != 0) machine_.versions[write.value] = {old.lineage, old.generation + 1};
    }
    count_traffic(-1);
    launch(machine_, step, *step.kernel);
    count_traffic(1);
  }

  void execute(const plan::Print& print) {
    const plan::Tensor& tensor = print.tensor;
    const Buffer buffer = machine_.buffer_of(tensor.value, tensor.type.dtype);
    Bytes elements;
    for (int64_t offset : reference::offsets_of({0, tensor.offset, tensor.type})) {
      const uint8_t* first = touch_from_host(buffer, offset, 1, false, "print");
      elements.insert(elements.end(), first, first + size_of(buffer.dtype));
    }
    call_.printed.push_back({std::move(elements), 0, TensorType::contiguous(buffer.dtype, tensor.type.shape)});
  }

  void execute(const plan::Branch& branch) {
    if (!branch.condition) unsupported({}, "the branch '{}' has no condition to run by", branch.name);
    const bool is_true =
        *touch_from_host(machine_.buffer_of(*branch.condition), branch.element, 1, false, "a branch") != 0;
    const bool taken = forced_.contains(branch.name) ? forced_.at(branch.name) : is_true;
    execute(taken ? branch.then_body : branch.else_body);
    for (const plan::Phi& phi : branch.phis)
      machine_.versions[phi.result] = machine_.versions[taken ? phi.then_value : phi.else_value];
  }

  void execute(const plan::Loop& loop) {
    std::vector<Version> carried;
    carried.reserve(loop.carried.size());
    for (const plan::Carried& value : loop.carried) carried.push_back(machine_.versions[value.initial]);
    for (int64_t iteration = 0; iteration < loop.trip_count; ++iteration) {
      for (size_t i = 0; i < carried.size(); ++i) machine_.versions[loop.carried[i].param] = carried[i];
      if (loop.counter) {
        define(*loop.counter);
        reference::store(touch_from_host(machine_.buffer_of(*loop.counter), 0, 1, true, "a loop"), DType::I64,
                         {iteration});
      }
      execute(loop.body);
      for (size_t i = 0; i < carried.size(); ++i) carried[i] = machine_.versions[loop.carried[i].next];
    }
    for (size_t i = 0; i < carried.size(); ++i) machine_.versions[loop.carried[i].result] = carried[i];
  }

  const plan::Plan& plan_;
  Machine machine_;
  CallData call_;
  std::map<std::string, bool> forced_;
  std::map<Tier, int64_t> moved_;
};

void collect_branches(const plan::Sequence& sequence, std::vector<std::string>& names) {
  for (const plan::Item& item : sequence) {
    if (const auto* loop = std::get_if<plan::Loop>(&item.content)) collect_branches(loop->body, names);
    if (const auto* branch = std::get_if<plan::Branch>(&item.content)) {
      names.push_back(branch->name);
      collect_branches(branch->then_body, names);
      collect_branches(branch->else_body, names);
    }
  }
}

}  // namespace

Simulation simulate(const plan::Plan& plan, CallData call) { return Simulator(plan, std::move(call)).run(); }

std::optional<std::string> report_with_forced_branches(const plan::Plan& plan, const CallData& call) {
  constexpr size_t kFreeBranches = 8;
  std::vector<std::string> branches;
  collect_branches(plan.body, branches);
  for (size_t way = 0; !branches.empty() && way < size_t{1} << std::min(branches.size(), kFreeBranches); ++way) {
    std::map<std::string, bool> forced;
    std::string taken;
    for (size_t i = 0; i < branches.size(); ++i) {
      forced[branches[i]] = (way >> (i % kFreeBranches)) % 2 == 1;
      if (forced[branches[i]]) taken += " " + branches[i];
    }
    try {
      Simulator(plan, call, forced).run();
    } catch (const Error& error) {
      // On a forced path an index may well be out of range, which says nothing of the plan.
      if (error.kind() == ErrorKind::Execution)
        return fmt::format("with the branches forced (taken:{}), {}", taken.empty() ? " none" : taken, error.what());
    }
  }
  return std::nullopt;
}

}  // namespace fuseproof::sim
