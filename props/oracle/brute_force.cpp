#include "props/oracle/brute_force.h"

#include <algorithm>
#include <functional>
#include <map>

#include "props/oracle/brute_force_kernel.h"

namespace fuseproof::test {
namespace {

/// Runs a plan down every path, stamping each byte with the write that stored it.
class PlanEnumerator {
 public:
  explicit PlanEnumerator(const plan::Plan& plan) : plan_(plan) {}

  Enumeration run() {
    check_entry();
    for (const auto& [tier, capacity] : plan_.capacities) check_capacity(tier, capacity);
    for (const plan::Value& value : plan_.values) check_place(value);
    std::vector<plan::ValueId> at_exit = plan_.at_exit;
    for (const plan::Result& result : plan_.results) {
      for (const auto& [tensor, flag] : result) {
        at_exit.insert(at_exit.end(), {tensor.value, flag.value_or(tensor.value)});
        const plan::Value& value = plan_.values[tensor.value];
        check_tensor(tensor);
        const plan::Space& space = plan_.spaces[value.space];
        const bool is_visible = space.kind == plan::SpaceKind::Input || space.kind == plan::SpaceKind::Output;
        if (!is_visible || std::ssize(bytes_of(value)) != space.bytes || !is_row_major(value))
          findings_.add(Hazard::Misplaced);
      }
    }
    World start;
    for (plan::ValueId id : plan_.values.ids()) {
      for (int64_t byte : plan_.values[id].is_blank ? bytes_of(plan_.values[id]) : Addresses{})
        start.contents[id][byte] = kUnfilled;
    }
    for (plan::ValueId id : plan_.at_entry) start.contents[id] = {};
    for (World& world : run(plan_.body, {start})) {
      for (plan::ValueId id : at_exit) read(world, id, bytes_of(plan_.values[id]), "");
    }
    Hazards broken_rules = lost_in_updates_.all();
    broken_rules.insert(findings_.all().begin(), findings_.all().end());
    return {findings_.all(), broken_rules};
  }

 private:
  using Stamps = std::map<int64_t, int>;  ///< By byte. The stamp of what was there at entry is 0.
  static constexpr int kUnfilled = -1;
  struct World {
    std::map<plan::SpaceId, Stamps> memory;
    std::map<plan::ValueId, Stamps> contents;
  };
  using Worlds = std::vector<World>;

  const std::string& space_of(plan::ValueId id) const { return plan_.spaces[plan_.values[id].space].name; }

  static Addresses bytes_at(DType dtype, const Addresses& elements) {
    Addresses bytes;
    for (int64_t address : elements) {
      for (int64_t i = 0; i < size_of(dtype); ++i) bytes.push_back(address + i);
    }
    return bytes;
  }

  static Addresses bytes_of(const plan::Value& value) { return bytes_at(value.type.dtype, addresses_of(value)); }

  Addresses bytes_of(const plan::Step& step, const plan::Access& access) {
    return bytes_at(dtype_of(plan_, access), addresses_of(plan_, step, access, findings_));
  }

  static bool is_row_major(const plan::Value& value) {
    const Addresses bytes = bytes_of(value);
    return std::ranges::adjacent_find(bytes, [](int64_t a, int64_t b) { return b != a + 1; }) == bytes.end();
  }

  void check_place(const plan::Value& value) {
    const plan::Space& space = plan_.spaces[value.space];
    for (int64_t byte : bytes_of(value)) {
      if (byte < 0 || byte >= space.bytes) findings_.add(Hazard::OutOfBounds, "", space.name, byte);
      if (!is_aligned(plan_, value, value.type.dtype)) findings_.add(Hazard::Misaligned, "", space.name, value.offset);
    }
  }

  Addresses bytes_of(const plan::Tensor& tensor) const {
    const int64_t offset = plan_.values[tensor.value].offset + (tensor.offset * size_of(tensor.type.dtype));
    return bytes_of({"", 0, {}, offset, tensor.type});
  }

  void check_tensor(const plan::Tensor& tensor) {
    const plan::Value& value = plan_.values[tensor.value];
    const Addresses whole = bytes_of(value);
    const std::set<int64_t> own(whole.begin(), whole.end());
    for (int64_t byte : bytes_of(tensor)) {
      if (!own.contains(byte)) findings_.add(Hazard::OutOfBounds);
      if (!is_aligned(plan_, value, tensor.type.dtype)) findings_.add(Hazard::Misaligned);
    }
  }

  void check_entry() {
    std::map<std::pair<plan::SpaceId, int64_t>, plan::ValueId> owners;
    for (plan::ValueId id : plan_.at_entry) {
      for (int64_t byte : bytes_of(plan_.values[id])) {
        if (owners.try_emplace({plan_.values[id].space, byte}, id).first->second != id)
          findings_.add(Hazard::Misplaced, "", space_of(id), byte);
      }
    }
    std::vector<plan::ValueId> passed = plan_.at_entry;
    for (const plan::Tensor& argument : plan_.arguments) {
      check_tensor(argument);
      passed.push_back(argument.value);
    }
    for (plan::ValueId id : passed) {
      const plan::SpaceKind kind = plan_.spaces[plan_.values[id].space].kind;
      if (kind != plan::SpaceKind::Input && kind != plan::SpaceKind::Constant &&
          !addresses_of(plan_.values[id]).empty())
        findings_.add(Hazard::Misplaced);
    }
  }

  /// Lays out the spaces in every order.
  void check_capacity(Tier tier, int64_t capacity) {
    std::vector<const plan::Space*> spaces;
    for (const plan::Space& space : plan_.spaces) {
      if (space.tier == tier && space.bytes > 0) spaces.push_back(&space);
    }
    do {
      int64_t end = 0;
      for (const plan::Space* space : spaces) end = round_up(end, space->alignment) + space->bytes;
      if (end <= capacity) return;
    } while (std::ranges::next_permutation(spaces).found);
    findings_.add(Hazard::OverCapacity);
    // Where the sizes alone are too much, the witness names a space and its first byte that has no room.
    for (const plan::Space* space : spaces) {
      if (capacity >= 0 && space->bytes > capacity) findings_.add(Hazard::OverCapacity, "", space->name, capacity);
      capacity -= space->bytes;
    }
  }

  void check_same_place(plan::ValueId a, plan::ValueId b) {
    const plan::Value& x = plan_.values[a];
    const plan::Value& y = plan_.values[b];
    if (addresses_of(x).empty() && addresses_of(y).empty()) return;
    if (x.space != y.space || x.type.dtype != y.type.dtype || x.type.shape != y.type.shape ||
        addresses_of(x) != addresses_of(y))
      findings_.add(Hazard::Misplaced);
  }

  void read(World& world, plan::ValueId id, const Addresses& bytes, const std::string& step) {
    read(world, id, bytes, step, findings_);
  }

  void read(World& world, plan::ValueId id, const Addresses& bytes, const std::string& step, Findings& findings) const {
    for (int64_t byte : bytes) {
      if (!world.contents.contains(id) || world.contents[id][byte] == kUnfilled) {
        findings.add(Hazard::Unwritten, step);
      } else if (world.memory[plan_.values[id].space][byte] != world.contents[id][byte]) {
        findings.add(Hazard::Overwritten, step, space_of(id), byte);
      }
    }
  }

  void write(World& world, plan::ValueId id, const Addresses& bytes) {
    if (plan_.spaces[plan_.values[id].space].kind == plan::SpaceKind::Constant) findings_.add(Hazard::Misplaced);
    ++stamp_;
    for (int64_t byte : bytes) world.memory[plan_.values[id].space][byte] = world.contents[id][byte] = stamp_;
  }

  void rename(Worlds& worlds, const std::vector<std::pair<plan::ValueId, plan::ValueId>>& targets_and_sources) {
    for (World& world : worlds) {
      const auto before = world.contents;
      for (const auto& [target, source] : targets_and_sources) {
        check_same_place(target, source);
        world.contents.erase(target);
        if (before.contains(source)) world.contents[target] = before.at(source);
      }
    }
  }

  /// Calls `visit` with a byte and the numbers of two elements, one from each list, that both have it.
  void for_each_shared_byte(const plan::Access& a, const Addresses& of_a, const plan::Access& b, const Addresses& of_b,
                            const std::function<void(int64_t, size_t, size_t)>& visit) const {
    if (plan_.values[a.value].space != plan_.values[b.value].space) return;
    std::multimap<int64_t, size_t> owners;
    for (size_t i = 0; i < of_a.size(); ++i) {
      for (int64_t byte : bytes_at(dtype_of(plan_, a), {of_a[i]})) owners.emplace(byte, i / addresses_per_point(a));
    }
    for (size_t j = 0; j < of_b.size(); ++j) {
      for (int64_t byte : bytes_at(dtype_of(plan_, b), {of_b[j]})) {
        for (auto [owner, end] = owners.equal_range(byte); owner != end; ++owner)
          visit(byte, owner->second, j / addresses_per_point(b));
      }
    }
  }

  /// Points are numbered in row-major order, so those of one reduction are neighbours.
  void check_one_writer(const plan::Step& step, const plan::Access& write, const Addresses& written) {
    size_t row = 1;
    for (size_t axis = step.domain.size() - step.reduced_axes; axis < step.domain.size(); ++axis)
      row *= step.domain[axis];
    for_each_shared_byte(write, written, write, written, [&](int64_t byte, size_t i, size_t j) {
      if (i / row != j / row) findings_.add(Hazard::Race, step.name, space_of(write.value), byte);
    });
  }

  void check_step_itself(const plan::Step& step) {
    const auto addresses = [&](const plan::Access& access) { return addresses_of(plan_, step, access, findings_); };
    for (const plan::Access& write : step.writes) {
      const auto race_unless = [&](bool same_point_is_safe) {
        return [&, same_point_is_safe](int64_t byte, size_t i, size_t j) {
          if (!same_point_is_safe || i != j) findings_.add(Hazard::Race, step.name, space_of(write.value), byte);
        };
      };
      const Addresses whole = addresses_of(plan_.values[write.value]);
      const Addresses written = addresses(write);
      const plan::Access all{write.value, std::nullopt, std::nullopt};
      for_each_shared_byte(all, whole, all, whole, race_unless(true));
      for (int64_t address : whole) {
        if (!write.updates && std::ranges::find(written, address) == written.end())
          findings_.add(Hazard::PartialWrite, step.name, space_of(write.value), address);
      }
      if (!step.kernel && write.index) check_one_writer(step, write, written);
      for (const plan::Access& other : step.writes) {
        if (&other != &write) for_each_shared_byte(write, written, other, addresses(other), race_unless(false));
      }
      for (const plan::Access& read : step.reads) {
        if (!step.kernel)
          for_each_shared_byte(write, written, read, addresses(read), race_unless(write.index && read.index));
      }
    }
    if (step.kernel) enumerate_kernel(plan_, step, *step.kernel, findings_);
  }

  Worlds run(const plan::Sequence& sequence, Worlds worlds) {
    for (const plan::Item& item : sequence)
      std::visit([&](const auto& content) { run(content, worlds); }, item.content);
    return worlds;
  }

  void run(const plan::Step& step, Worlds& worlds) {
    if (checked_.insert(&step).second) check_step_itself(step);
    for (World& world : worlds) {
      for (const plan::Access& access : step.reads) read(world, access.value, bytes_of(step, access), step.name);
      std::map<plan::ValueId, Stamps> kept;
      for (const plan::Access& access : step.writes) {
        if (access.updates) kept[access.value] = update(world, step, access, *access.updates);
      }
      for (const plan::Access& access : step.writes) {
        world.contents[access.value] = world.memory[plan_.values[access.value].space];
        for (const auto& [byte, stamp] : kept[access.value]) world.contents[access.value][byte] = stamp;
      }
      for (const plan::Access& access : step.writes) write(world, access.value, bytes_of(step, access));
    }
  }

  /// Returns what the old value should hold, which the new one inherits wherever it is not written.
  Stamps update(World& world, const plan::Step& step, const plan::Access& access, plan::ValueId old) {
    check_same_place(access.value, old);
    const Addresses written = bytes_of(step, access);
    if (!access.lookups.empty()) read(world, old, written, step.name);
    const std::set<int64_t> replaced(written.begin(), access.index ? written.end() : written.begin());
    Stamps kept;
    for (int64_t byte : bytes_of(plan_.values[old])) {
      const bool is_defined = world.contents.contains(old);
      kept[byte] = is_defined ? world.contents[old][byte] : kUnfilled;
      if (!replaced.contains(byte) && (!is_defined || kept[byte] != kUnfilled))
        read(world, old, {byte}, step.name, lost_in_updates_);
    }
    return kept;
  }

  void run(const plan::Print& print, Worlds& worlds) {
    check_tensor(print.tensor);
    for (World& world : worlds) read(world, print.tensor.value, bytes_of(print.tensor), "");
  }

  void run(const plan::Branch& branch, Worlds& worlds) {
    for (World& world : worlds) {
      if (branch.condition)
        read(world, *branch.condition, {plan_.values[*branch.condition].offset + branch.element}, branch.name);
    }
    Worlds after;
    for (bool taken : {true, false}) {
      Worlds arm = run(taken ? branch.then_body : branch.else_body, worlds);
      std::vector<std::pair<plan::ValueId, plan::ValueId>> phis;
      phis.reserve(branch.phis.size());
      for (const plan::Phi& phi : branch.phis) phis.emplace_back(phi.result, taken ? phi.then_value : phi.else_value);
      rename(arm, phis);
      after.insert(after.end(), arm.begin(), arm.end());
    }
    worlds = std::move(after);
  }

  void run(const plan::Loop& loop, Worlds& worlds) {
    const auto pass = [&](auto target, auto source) {
      std::vector<std::pair<plan::ValueId, plan::ValueId>> pairs;
      pairs.reserve(loop.carried.size());
      for (const plan::Carried& carried : loop.carried) pairs.emplace_back(carried.*target, carried.*source);
      rename(worlds, pairs);
    };
    pass(&plan::Carried::param, &plan::Carried::initial);
    for (int64_t iteration = 0; iteration < loop.trip_count; ++iteration) {
      for (World& world : worlds) {
        if (loop.counter) write(world, *loop.counter, bytes_of(plan_.values[*loop.counter]));
      }
      worlds = run(loop.body, std::move(worlds));
      pass(&plan::Carried::param, &plan::Carried::next);
    }
    pass(&plan::Carried::result, &plan::Carried::param);
  }

  const plan::Plan& plan_;
  Findings findings_;
  Findings lost_in_updates_;
  std::set<const plan::Step*> checked_;
  int stamp_ = 0;
};

}  // namespace

Enumeration enumerate_hazards(const plan::Plan& plan) { return PlanEnumerator(plan).run(); }

}  // namespace fuseproof::test
