#include "props/properties/external_plans.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuseproof::test {
namespace {

using plan::SpaceId;
using plan::SpaceKind;
using plan::ValueId;

class ExternalPlanner {
 public:
  explicit ExternalPlanner(fuzz::Choices& choices) : choices_(choices) {}

  plan::Plan build() {
    for (int64_t count = choices_.between(1, 2); count > 0; --count) arenas_.push_back(space(SpaceKind::Arena));
    for (int64_t count = choices_.between(1, 2); count > 0; --count) add_inputs();
    plan_.body = sequence(0);
    for (ValueId value : live_) {
      if (choices_.percent(50) && !plan_.values[value].is_blank) plan_.at_exit.push_back(value);
    }
    if (choices_.percent(30)) add_result();
    for (plan::Space& space : plan_.spaces) space.bytes -= space.bytes > 0 && errs(1) ? 1 : 0;
    for (Tier tier : kTiers) {
      if (choices_.percent(30)) add_capacity(tier);
    }
    return plan_;
  }

 private:
  /// Each mistake is rare, so that many plans have just one, or none.
  bool errs(int64_t chance = 3) { return choices_.percent(chance); }

  std::string name(std::string_view kind) { return fmt::format("{}{}", kind, names_++); }

  SpaceId space(SpaceKind kind) {
    const int64_t alignment = errs() ? 2 : choices_.one_of<int64_t>({8, 8, 16, 64});
    return plan_.spaces.add({name("space"), kind, 0, alignment, {}, choices_.one_of(kTiers)});
  }

  DType dtype() { return choices_.one_of({DType::U8, DType::F16, DType::F32, DType::F32}); }

  Shape shape() {
    Shape sizes(choices_.one_of<size_t>({0, 1, 1, 2, 2, 2}));
    for (int64_t& size : sizes) size = errs(1) ? 0 : choices_.between(1, 4);
    return sizes;
  }

  TensorType type_of(const Shape& sizes) {
    TensorType type = TensorType::contiguous(dtype(), sizes);
    if (sizes.size() == 2 && choices_.percent(15)) type.strides = {1, std::max<int64_t>(sizes[0], 1)};
    const int64_t factor = choices_.percent(15) ? choices_.one_of<int64_t>({2, -1}) : 1;
    for (int64_t& stride : type.strides) stride = errs(1) ? choices_.between(0, 2) : stride * factor;
    return type;
  }

  /// After all else in its space, unless it reuses some bytes.
  ValueId place(SpaceId id, const TensorType& type, int64_t chance_of_reuse) {
    plan::Space& space = plan_.spaces[id];
    const int64_t width = size_of(type.dtype);
    const Affine address = Affine(0, type.strides) * width;
    const bool is_empty = element_count(type.shape) == 0;
    const int64_t start = choices_.percent(chance_of_reuse) ? choices_.between(0, space.bytes) : space.bytes;
    const int64_t offset = round_up(start, width) - (is_empty ? 0 : address.lowest(type.shape)) + (errs(1) ? 1 : 0);
    if (!is_empty) space.bytes = std::max(space.bytes, offset + address.highest(type.shape) + width);
    return plan_.values.add({name("v"), 0, id, offset, type});
  }

  ValueId fresh(const TensorType& type) { return place(choices_.one_of(arenas_), type, 20); }

  ValueId version_of(ValueId other) {
    plan::Value value = plan_.values[other];
    value.name = name("v");
    value.is_blank = false;
    value.offset += errs(1) ? size_of(value.type.dtype) : 0;
    return plan_.values.add(value);
  }

  plan::Tensor tensor_of(ValueId id) {
    const plan::Value& value = plan_.values[id];
    if (choices_.percent(60)) return {id, errs() ? 1 : 0, value.type};
    const DType seen = choices_.percent(80) ? value.type.dtype : dtype();
    const Shape sizes = shape();
    const Affine index = index_below(elements_in(value, seen), sizes);
    Strides strides = index.strides();
    strides.resize(sizes.size());
    return {id, index.offset(), {seen, sizes, strides}};
  }

  void add_inputs() {
    const SpaceId id =
        space(errs(1) ? SpaceKind::Output
                      : choices_.one_of({SpaceKind::Input, SpaceKind::Input, SpaceKind::Input, SpaceKind::Constant}));
    for (int64_t count = choices_.between(1, 2); count > 0; --count) {
      live_.push_back(place(id, type_of(shape()), 20));
      if (!errs(1)) plan_.at_entry.push_back(live_.back());
      if (choices_.percent(30)) plan_.arguments.push_back(tensor_of(live_.back()));
    }
  }

  void add_result() {
    const SpaceId id = space(errs() ? SpaceKind::Arena : SpaceKind::Output);
    const DType type = dtype();
    const ValueId result = place(id, TensorType::contiguous(type, shape()), 0);
    plan_.body.push_back(step({result, std::nullopt, std::nullopt}));
    plan_.results.push_back({{tensor_of(result)}});
  }

  /// From just under the sum of the sizes to enough for any padding.
  void add_capacity(Tier tier) {
    int64_t bytes = 0;
    int64_t padding = 0;
    for (const plan::Space& space : plan_.spaces) {
      if (space.tier != tier) continue;
      bytes += space.bytes;
      padding += space.alignment;
    }
    plan_.capacities[tier] = std::max<int64_t>(bytes + choices_.between(-1, padding / 2), 0);
  }

  /// Any map that stays below `size`, with negative, zero and overlapping strides.
  Affine index_below(int64_t size, const Shape& domain) {
    std::vector<int64_t> strides;
    int64_t room = std::max<int64_t>(size - 1, 0);
    int64_t offset = 0;
    for (int64_t extent : domain) {
      const int64_t steps = std::max<int64_t>(extent - 1, 0);
      const auto stride = choices_.one_of<int64_t>({-1, 0, 1, 1, 1, 2, 3});
      strides.push_back(std::abs(stride) * steps <= room ? stride : 0);
      room -= std::abs(strides.back()) * steps;
      offset -= std::min<int64_t>(strides.back(), 0) * steps;
    }
    return Affine(offset + choices_.between(0, room + (errs() ? 1 : 0)), strides);
  }

  bool is_flat(ValueId id) const { return is_contiguous(plan_.values[id].type.shape, plan_.values[id].type.strides); }

  /// Gives the access any index map, and perhaps another dtype or a lookup.
  void map_freely(plan::Access& access, const Shape& domain, bool may_be_odd) {
    const plan::Value& value = plan_.values[access.value];
    access.index.emplace();
    if (!is_flat(access.value) || choices_.percent(40)) {
      for (int64_t size : value.type.shape) access.index->push_back(index_below(size, domain));
      return;
    }
    if (may_be_odd && choices_.percent(15)) access.dtype = dtype();
    int64_t size = elements_in(value, dtype_of(plan_, access));
    if (may_be_odd && size > 2 && choices_.percent(15)) {
      access.lookups = {{2, choices_.between(1, size / 2)}};
      size -= access.lookups[0].stride;
    }
    access.index->push_back(index_below(size, domain));
    if (choices_.percent(35) && size > 0) add_variables(access, access.index->front(), domain, size);
  }

  /// Gives the access a loop of its own, a remainder in the place of its index, or a guard that may keep it in bounds.
  void add_variables(plan::Access& access, Affine& position, Shape extents, int64_t size) {
    if (choices_.percent(25)) {
      extents.push_back(access.loops.emplace_back(choices_.between(1, 3)));
      position = index_below(size, extents);
    }
    if (choices_.percent(40)) {
      const Affine dividend = index_below(3 * size, extents) - choices_.between(0, 2);
      access.quotients = {{dividend, choices_.between(1, size + (errs() ? 1 : 0))}};
      const auto quotient = static_cast<VarId>(extents.size() + access.lookups.size());
      position = dividend - Affine::of(quotient, access.quotients[0].divisor);
    }
    if (choices_.percent(50)) {
      position += Affine(choices_.between(-2, 2));
      access.guards = {position + (errs() ? 1 : 0), Affine(size - 1) - position};
    }
    if (choices_.percent(25)) access.guards.push_back(index_below(4, extents) - 2);
  }

  /// Gives the write a box of its value, each element once, and returns the domain.
  Shape map_box(plan::Access& write) {
    const Shape& sizes = plan_.values[write.value].type.shape;
    const bool is_transposed = choices_.percent(20);
    Shape domain(sizes.size());
    write.index.emplace();
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const size_t var = is_transposed ? sizes.size() - 1 - axis : axis;
      domain[var] = write.updates && choices_.percent(50) ? choices_.between(1, sizes[axis]) : sizes[axis];
      const int64_t start = choices_.between(0, sizes[axis] - domain[var]);
      const Affine along = Affine::of(static_cast<VarId>(var));
      write.index->push_back(choices_.percent(15) ? Affine(start + domain[var] - 1) - along : along + start);
    }
    return domain;
  }

  bool is_empty(ValueId id) const { return element_count(plan_.values[id].type.shape) == 0; }

  plan::Item step(plan::Access write, std::optional<ValueId> operand = std::nullopt, bool may_chain = false) {
    plan::Step step{name("step"), {}, {}, 0, {}, {}, std::nullopt};
    if (is_empty(write.value) || choices_.percent(15)) {
      step.domain = {choices_.between(1, 3)};
    } else if (choices_.percent(write.updates ? 35 : 8)) {
      step.domain = {choices_.between(1, 3), choices_.between(1, 3)};
      step.reduced_axes = choices_.index_below(3);
      map_freely(write, step.domain, write.updates.has_value());
    } else {
      step.domain = map_box(write);
      if (choices_.percent(20)) {
        step.domain.push_back(choices_.between(1, 3));
        step.reduced_axes = errs(20) ? 0 : 1;
      }
    }
    if (operand)
      step.reads.push_back({*operand, write.index, std::nullopt, write.dtype, write.lookups, write.loops,
                            write.quotients, write.guards});
    for (int64_t count = live_.empty() ? 0 : choices_.between(0, 2); count > 0; --count) {
      plan::Access read{choices_.one_of(live_), std::nullopt, std::nullopt};
      if (plan_.values[read.value].is_blank && !errs(10)) continue;
      if (!is_empty(read.value) && choices_.percent(75)) map_freely(read, step.domain, true);
      step.reads.push_back(read);
    }
    step.writes = {write};
    if (choices_.percent(10)) step.writes.push_back({fresh(type_of(shape())), std::nullopt, std::nullopt});
    for (const plan::Access& each : step.writes) live_.push_back(each.value);
    if (may_chain && !is_empty(write.value) && choices_.percent(12)) {
      plan::Access& next = step.writes.emplace_back(write);
      next.updates = write.value;
      live_.push_back(next.value = version_of(write.value));
      if (choices_.percent(50)) map_freely(next = {next.value, std::nullopt, write.value}, step.domain, true);
      if (!errs(10)) std::erase(live_, write.value);
    }
    return {step};
  }

  /// The next version of a value, at its place.
  plan::Item step_over(ValueId old, bool may_chain = false) {
    if (!errs(5)) std::erase(live_, old);
    const bool is_blank = plan_.values[old].is_blank;
    const std::optional<ValueId> updated = is_blank || choices_.percent(60) ? std::optional(old) : std::nullopt;
    const bool is_read = !is_blank && choices_.percent(30);
    return step({version_of(old), std::nullopt, updated}, is_read ? std::optional(old) : std::nullopt, may_chain);
  }

  static ValueId result_of(const plan::Item& step) { return std::get<plan::Step>(step.content).writes[0].value; }

  /// A value to write over, which may be a new blank one.
  ValueId target() {
    const ValueId value = choices_.one_of(live_);
    const bool is_constant = plan_.spaces[plan_.values[value].space].kind == SpaceKind::Constant;
    if (choices_.percent(85) && (!is_constant || errs(10))) return value;
    const ValueId blank = fresh(type_of(shape()));
    plan_.values[blank].is_blank = true;
    return blank;
  }

  plan::Item branch(int depth) {
    const ValueId changed = target();
    const std::vector<ValueId> before = live_;
    plan::Branch branch{name("branch"), std::nullopt, 0, {}, {}, {}};
    std::vector<ValueId> results;
    for (plan::Sequence* arm : {&branch.then_body, &branch.else_body}) {
      *arm = sequence(depth);
      const bool writes = choices_.percent(70);
      if (writes) arm->push_back(step_over(changed));
      results.push_back(writes ? result_of(arm->back()) : changed);
      if (!errs(5)) live_ = before;
    }
    std::erase(live_, changed);
    live_.push_back(version_of(changed));
    branch.phis = {{live_.back(), results[0], results[1]}};
    return {branch};
  }

  plan::Item loop(int depth) {
    const ValueId initial = target();
    std::erase(live_, initial);
    const std::vector<ValueId> before = live_;
    const ValueId param = version_of(initial);
    live_.push_back(param);
    plan::Loop loop{name("loop"), choices_.between(0, 3), std::nullopt, {}, {}};
    if (choices_.percent(20)) loop.counter = fresh({DType::I64, {}, {}});
    loop.body = sequence(depth);
    loop.body.push_back(step_over(param));
    if (choices_.percent(80)) live_ = before;
    live_.push_back(version_of(initial));
    loop.carried = {{initial, param, result_of(loop.body.back()), live_.back()}};
    return {loop};
  }

  plan::Item item(int depth) {
    const int64_t kind = choices_.between(0, depth == 0 ? 11 : 9);
    if (kind < 5) return step({fresh(type_of(shape())), std::nullopt, std::nullopt});
    if (kind < 9) return step_over(target(), true);
    if (kind == 9) return {plan::Print{1, tensor_of(choices_.one_of(live_))}};
    return kind == 10 ? branch(depth + 1) : loop(depth + 1);
  }

  void fuse(const plan::Step& previous, plan::Step& step) {
    const auto is_indexed = [](const plan::Step& each) {
      const auto has_index = [](const plan::Access& access) { return access.index.has_value(); };
      return std::ranges::all_of(each.reads, has_index) && std::ranges::all_of(each.writes, has_index);
    };
    const auto shared = std::ranges::mismatch(step.domain, previous.domain).in1 - step.domain.begin();
    if (shared > 0 && is_indexed(previous) && is_indexed(step))
      step.fused_axes = static_cast<size_t>(choices_.between(1, shared));
  }

  void give_order(plan::Step& step, int64_t order) {
    for (plan::Access& read : step.reads) read.order = errs(8) ? choices_.between(-1, 8) : order;
    for (plan::Access& write : step.writes) write.order = errs(8) ? choices_.between(-1, 8) : order + 1;
  }

  plan::Sequence sequence(int depth) {
    plan::Sequence items;
    for (int64_t count = depth == 0 ? choices_.between(1, 4) : choices_.between(0, 1); count > 0; --count)
      items.push_back(item(depth));
    for (size_t i = 0; i < items.size(); ++i) {
      auto* step = std::get_if<plan::Step>(&items[i].content);
      const auto* previous = i > 0 ? std::get_if<plan::Step>(&items[i - 1].content) : nullptr;
      if (step != nullptr && previous != nullptr) fuse(*previous, *step);
      if (step != nullptr && depth == 0) give_order(*step, 2 * static_cast<int64_t>(i));
    }
    return items;
  }

  fuzz::Choices& choices_;
  plan::Plan plan_;
  std::vector<SpaceId> arenas_;
  std::vector<ValueId> live_;
  int names_ = 0;
};

}  // namespace

plan::Plan external_plan(fuzz::Choices& choices) { return ExternalPlanner(choices).build(); }

}  // namespace fuseproof::test
