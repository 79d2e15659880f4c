#include "props/oracle/brute_force.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "props/oracle/brute_force_kernel.h"

namespace fuseproof::test {
namespace {

/// Runs a plan down every path, stamping each byte with the write that stored it.
class PlanEnumerator {
 public:
  explicit PlanEnumerator(const plan::Plan& plan) : plan_(plan) {}

  Enumeration run() {
    check_entry();
    check_order();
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

  struct Use {
    const plan::Step* step;
    const plan::Access* access;
    bool is_write;
  };

  static std::vector<Use> uses_of(const plan::Step& step) {
    std::vector<Use> uses;
    for (const plan::Access& read : step.reads) uses.push_back({&step, &read, false});
    for (const plan::Access& write : step.writes) uses.push_back({&step, &write, true});
    return uses;
  }

  /// Notes a hazard at each byte that both touch, one of them writing, unless their points agree on that many axes.
  /// The witness names the step of the access that suffers.
  void check_pair(const Use& a, const Use& b, std::optional<size_t> axes, Hazard hazard = Hazard::Race) {
    const plan::ValueId value = a.access->value;
    if ((!a.is_write && !b.is_write) || plan_.values[value].space != plan_.values[b.access->value].space) return;
    std::multimap<int64_t, Point> owners;
    for (const auto& [point, address] : touches_of(plan_, *a.step, *a.access, findings_)) {
      for (int64_t byte : bytes_at(dtype_of(plan_, *a.access), {address})) owners.emplace(byte, point);
    }
    for (const auto& [point, address] : touches_of(plan_, *b.step, *b.access, findings_)) {
      for (int64_t byte : bytes_at(dtype_of(plan_, *b.access), {address})) {
        for (auto [owner, end] = owners.equal_range(byte); owner != end; ++owner) {
          if (!axes || !std::ranges::equal(point | std::views::take(*axes), owner->second | std::views::take(*axes)))
            findings_.add(hazard, (b.is_write ? a : b).step->name, space_of(value), byte);
        }
      }
    }
  }

  void check_step_itself(const plan::Step& step) {
    const size_t rank = step.domain.size();
    for (const plan::Access& write : step.writes) {
      const Use use{&step, &write, true};
      const Addresses written = addresses_of(plan_, step, write, findings_);
      const plan::Access all{write.value, std::nullopt, std::nullopt};
      check_pair({&step, &all, true}, {&step, &all, true}, 1);
      for (int64_t address : addresses_of(plan_.values[write.value])) {
        if (!write.updates && std::ranges::find(written, address) == written.end())
          findings_.add(Hazard::PartialWrite, step.name, space_of(write.value), address);
      }
      if (!step.kernel && write.index) check_pair(use, use, rank - step.reduced_axes);
      for (const plan::Access& later : std::span(&write + 1, step.writes.data() + step.writes.size())) {
        const bool is_ordered = write.index && later.index && builds_on(step, later, write);
        check_pair(use, {&step, &later, true}, is_ordered ? std::optional(rank) : std::nullopt);
      }
      for (const plan::Access& read : step.reads) {
        const bool is_ordered = write.index && read.index && write.loops.empty() && read.loops.empty();
        if (!step.kernel) check_pair(use, {&step, &read, false}, is_ordered ? std::optional(rank) : std::nullopt);
      }
    }
    if (step.kernel) enumerate_kernel(plan_, step, *step.kernel, findings_);
  }

  void check_fusion(const plan::Sequence& sequence) {
    for (size_t last = 0; last < sequence.size(); ++last) {
      size_t axes = SIZE_MAX;
      for (size_t first = last; first > 0 && std::holds_alternative<plan::Step>(sequence[first].content); --first) {
        axes = std::min(axes, std::get<plan::Step>(sequence[first].content).fused_axes);
        if (axes == 0) break;
        for (const Use& a : uses_of(std::get<plan::Step>(sequence[first - 1].content))) {
          for (const Use& b : uses_of(std::get<plan::Step>(sequence[last].content))) check_pair(a, b, axes);
        }
      }
    }
  }

  void check_order() {
    std::map<plan::ValueId, plan::ValueId> roots;
    const auto root_of = [&](plan::ValueId id) { return roots.try_emplace(id, id).first->second; };
    std::vector<std::pair<Use, plan::ValueId>> earlier;
    for (const plan::Item& item : plan_.body) {
      const auto* step = std::get_if<plan::Step>(&item.content);
      for (const Use& use : step != nullptr ? uses_of(*step) : std::vector<Use>()) {
        const plan::ValueId root = roots[use.access->value] = root_of(use.access->updates.value_or(use.access->value));
        if (!use.access->order) continue;
        for (const auto& [other, others_root] : earlier) {
          if (others_root == root && other.access->order > use.access->order)
            check_pair(other, use, std::nullopt, Hazard::Reordered);
        }
        earlier.emplace_back(use, root);
      }
    }
  }

  Worlds run(const plan::Sequence& sequence, Worlds worlds) {
    check_fusion(sequence);
    for (const plan::Item& item : sequence)
      std::visit([&](const auto& content) { run(content, worlds); }, item.content);
    return worlds;
  }

  void run(const plan::Step& step, Worlds& worlds) {
    if (checked_.insert(&step).second) check_step_itself(step);
    for (World& world : worlds) {
      for (const plan::Access& access : step.reads) read(world, access.value, bytes_of(step, access), step.name);
      const auto is_chained = [&](const plan::Access& access) {
        return std::ranges::count(step.writes, access.updates, &plan::Access::value) > 0;
      };
      std::map<plan::ValueId, Stamps> kept;
      for (const plan::Access& access : step.writes) {
        if (access.updates && !is_chained(access)) kept[access.value] = update(world, step, access, *access.updates);
      }
      const World before = world;
      for (const plan::Access& access : step.writes) {
        if (access.updates && is_chained(access)) kept[access.value] = update(world, step, access, *access.updates);
        const auto memory = before.memory.find(plan_.values[access.value].space);
        world.contents[access.value] = memory == before.memory.end() ? Stamps() : memory->second;
        for (const auto& [byte, stamp] : kept[access.value]) world.contents[access.value][byte] = stamp;
        write(world, access.value, bytes_of(step, access));
      }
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
