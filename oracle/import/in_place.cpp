// An in-place step is safe if each element of its result needs, of the operand that it replaces, only the element at
// its own address. So a cursor walks from the root of the fusion back to that operand, along every path:
//
//   %t = f32[64,64]{0,1} transpose(%x)      64 * j + i   <- needs another element than the one being written
//   %c = f32[64,64]{1,0} copy(%t)           64 * i + j
//   ROOT %r = add(%x, %c)                   64 * i + j

#include "oracle/import/in_place.h"

#include <algorithm>
#include <charconv>

#include "oracle/import/operand_maps.h"

namespace fuseproof::xla {
namespace {

constexpr size_t kMostCursors = 20'000;
constexpr int kDeepestComparison = 12;

bool is_update(const Instruction& instruction) {
  return (instruction.opcode == "dynamic-update-slice" || instruction.opcode == "scatter") &&
         instruction.operands.size() >= 2;
}

size_t before_bitcasts(const Computation& computation, size_t at) {
  while (computation.instructions[at].opcode == "bitcast" && !computation.instructions[at].operands.empty())
    at = computation.instructions[at].operands[0];
  return at;
}

/// The update that gives `result`, if its target is a parameter.
const Instruction* update_at(const Computation& computation, size_t result) {
  const Instruction& update = computation.instructions[before_bitcasts(computation, result)];
  const bool is_found =
      is_update(update) &&
      computation.instructions[before_bitcasts(computation, update.operands[0])].opcode == "parameter";
  return is_found ? &update : nullptr;
}

std::vector<Update> updates_of_fusion(const Computation& fused, const Instruction& fusion) {
  const Instruction& root = fused.instructions[fused.root];
  if (fusion.is_tuple) {
    if (is_update(root) ||
        std::ranges::any_of(root.operands, [&](size_t part) { return update_at(fused, part) != nullptr; }))
      unsupported(fusion.loc, "%{} is a fusion with several results that updates an operand", fusion.name);
    return {};
  }
  const Instruction* update = update_at(fused, fused.root);
  if (update == nullptr) return {};
  const Instruction& target = fused.instructions[before_bitcasts(fused, update->operands[0])];
  const bool has_bitcasts = update != &root || &target != &fused.instructions[update->operands[0]];
  return {{{{}, target.parameter, {}}, has_bitcasts}};
}

/// A bare instruction, as the fusion of just itself.
Computation wrapped(const Computation& computation, Instruction instruction) {
  Computation fused;
  for (size_t& operand : instruction.operands) {
    Instruction& parameter = fused.instructions.emplace_back(computation.instructions[operand]);
    parameter.opcode = "parameter";
    parameter.operands.clear();
    operand = parameter.parameter = fused.root++;
  }
  fused.instructions.push_back(std::move(instruction));
  return fused;
}

class Tracer {
 public:
  Tracer(const Computation& outer, const Instruction& step, const Computation& fused, const std::set<size_t>& positions)
      : outer_(outer),
        step_(step),
        fused_(fused),
        all_(fused.instructions),
        result_(step.leaves[0]),
        cursors_(all_.size()) {
    for (const Instruction& instruction : all_) {
      if (instruction.opcode == "parameter" && instruction.parameter >= step.operands.size())
        bad_input(instruction.loc, "%{} has no operand for the parameter %{}", step.name, instruction.name);
      leads_there_.push_back(
          instruction.opcode == "parameter"
              ? positions.contains(instruction.parameter)
              : std::ranges::any_of(instruction.operands, [&](size_t i) { return leads_there_[i]; }));
    }
  }

  IndexMaps run() && {
    const Instruction* update = update_at(fused_, fused_.root);
    if (update == nullptr || !leads_there_[update->operands[0]]) {
      start_at(fused_.root, result_, result_, {});
    } else if (update->opcode == "scatter") {
      const bool is_read =
          std::any_of(update->operands.begin() + 1, update->operands.end(), [&](size_t i) { return leads_there_[i]; });
      return {{}, std::nullopt, std::vector<plan::Access>(is_read ? 1 : 0)};
    } else {
      start_at_window(*update);
    }
    for (size_t at = all_.size(); at-- > 0;) {
      for (const Cursor& cursor : cursors_[at]) follow(all_[at], cursor);
    }
    return std::move(maps_);
  }

 private:
  const Leaf& shape_of(size_t at) const {
    if (all_[at].is_tuple) unsupported(all_[at].loc, "the index map of %{}, a tuple, is not understood", all_[at].name);
    return all_[at].leaves[0];
  }

  /// The domain is `window`, which lies in `whole` at `starts`. A start that is data gets a variable of its own.
  Cursor start_at(size_t at, const Leaf& window, const Leaf& whole, const std::vector<std::optional<int64_t>>& starts) {
    Cursor cursor;
    for (int64_t size : window.sizes) cursor.coordinates.push_back(cursor.new_variable(size));
    maps_.domain = cursor.extents;
    const Strides strides = whole.strides();
    for (size_t axis = 0; axis < strides.size(); ++axis) cursor.written += cursor.coordinates[axis] * strides[axis];
    for (size_t axis = 0; axis < starts.size(); ++axis)
      cursor.written += Affine(starts[axis].value_or(0) * strides[axis]);
    // Where the window lies makes no difference to a read that moves with it.
    maps_.write = {cursor.written};
    for (size_t axis = 0; axis < starts.size(); ++axis) {
      starts_.push_back(starts[axis] ? Affine() : cursor.new_variable(whole.sizes[axis] - window.sizes[axis] + 1));
      cursor.written += starts_.back() * strides[axis];
    }
    has_moving_window_ = cursor.extents.size() > maps_.domain.size();
    cursor.ravel(window);
    add(at, cursor);
    return cursor;
  }

  void start_at_window(const Instruction& update) {
    update_ = &update;
    const Leaf& whole = shape_of(update.operands[0]);
    const Leaf& window = shape_of(update.operands[1]);
    const size_t rank = whole.sizes.size();
    if (window.sizes.size() != rank || update.operands.size() != rank + 2 || whole.bytes() != result_.bytes() ||
        whole.width != result_.width || !std::ranges::equal(window.sizes, whole.sizes, [](int64_t part, int64_t size) {
          return part > 0 && part <= size;
        }))
      unsupported(update.loc, "the window of %{} is not understood", update.name);
    std::vector<std::optional<int64_t>> starts;
    for (size_t axis = 0; axis < rank; ++axis)
      starts.push_back(known_start(update.operands[axis + 2], whole.sizes[axis] - window.sizes[axis]));
    Cursor cursor = start_at(update.operands[1], window, whole, starts);
    cursor.position = {};
    for (size_t axis = 0; axis < rank; ++axis) add(update.operands[axis + 2], cursor);
  }

  /// XLA clamps a start, so that the window lies within the operand.
  std::optional<int64_t> known_start(size_t at, int64_t most) const {
    const bool is_parameter = all_[at].opcode == "parameter";
    const std::string& text =
        (is_parameter ? outer_.instructions[step_.operands[all_[at].parameter]] : all_[at]).literal;
    int64_t start = 0;
    if (most > 0 && std::from_chars(text.data(), text.data() + text.size(), start).ec != std::errc{})
      return std::nullopt;
    return std::clamp<int64_t>(start, 0, std::max<int64_t>(most, 0));
  }

  bool are_equal(size_t a, size_t b, int depth = 0) const {
    const Instruction& x = all_[a];
    const Instruction& y = all_[b];
    if (a == b || x.opcode != y.opcode || depth == kDeepestComparison) return a == b;
    if (x.opcode == "parameter") return step_.operands[x.parameter] == step_.operands[y.parameter];
    return x.leaves == y.leaves && x.literal == y.literal && x.literal.find("...") == std::string::npos &&
           x.attributes == y.attributes && x.operands.size() <= 3 &&
           std::ranges::equal(x.operands, y.operands, [&](size_t p, size_t q) { return are_equal(p, q, depth + 1); });
  }

  std::vector<std::optional<Affine>> starts_of(const Instruction& slice, const Cursor& cursor) const {
    std::vector<std::optional<Affine>> starts;
    if (slice.opcode != "dynamic-slice" || slice.is_tuple) return starts;
    const Shape& whole = shape_of(slice.operands[0]).sizes;
    const Shape& window = slice.leaves[0].sizes;
    for (size_t axis = 0; axis < std::min({whole.size(), window.size(), slice.operands.size() - 1}); ++axis) {
      const int64_t most = whole[axis] - window[axis];
      std::optional<Affine>& start = starts.emplace_back();
      if (const std::optional<int64_t> known = known_start(slice.operands[axis + 1], most)) start = Affine(*known);
      for (size_t other = 0; !start && other < starts_.size(); ++other) {
        if (starts_[other].highest(cursor.extents) == most &&
            are_equal(slice.operands[axis + 1], update_->operands[other + 2]))
          start = starts_[other];
      }
    }
    return starts;
  }

  void add(size_t at, const Cursor& cursor) {
    if (leads_there_[at] && cursors_[at].insert(cursor).second && ++count_ > kMostCursors)
      unsupported(step_.loc, "%{} reads the operand that it writes over in too many ways", step_.name);
  }

  void follow(const Instruction& instruction, const Cursor& cursor) {
    if (instruction.opcode == "parameter") add_read(instruction, cursor);
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      if (!leads_there_[instruction.operands[i]]) continue;
      if (const auto next = cursor_in_operand(cursor, fused_, instruction, i, starts_of(instruction, cursor)))
        add(instruction.operands[i], *next);
    }
  }

  /// The plan's index maps are affine in the domain. Where a cursor is not, the answer is plain without them.
  void add_read(const Instruction& parameter, const Cursor& cursor) {
    plan::Access read;
    const bool is_alike = !parameter.is_tuple && parameter.leaves[0].width == result_.width;
    if (is_alike && (cursor.is_in_step() || maps_.domain.empty())) {
      read.index = maps_.write;
    } else if (is_alike && !cursor.is_remapped && !has_moving_window_ &&
               cursor.position.strides().size() <= maps_.domain.size()) {
      read.index = {cursor.position};
    }
    if (std::ranges::count(maps_.reads, read.index, &plan::Access::index) == 0) maps_.reads.push_back(read);
  }

  const Computation& outer_;
  const Instruction& step_;
  const Computation& fused_;
  const std::vector<Instruction>& all_;
  const Leaf& result_;
  std::vector<bool> leads_there_;  ///< Whether an instruction depends on the operand that is written over.
  std::vector<std::set<Cursor>> cursors_;
  size_t count_ = 0;
  const Instruction* update_ = nullptr;
  std::vector<Affine> starts_;  ///< Of its window, where they are data.
  bool has_moving_window_ = false;
  IndexMaps maps_;
};

}  // namespace

std::vector<Update> updates_of(const Module& module, const Instruction& instruction) {
  std::vector<Update> updates;
  for (Alias& alias : parse_aliases(instruction.attribute("output_to_operand_aliasing"), instruction.loc))
    updates.push_back({std::move(alias)});
  if (instruction.opcode == "fusion" && updates.empty())
    return updates_of_fusion(*module.called(instruction, "calls")[0], instruction);
  if (instruction.opcode == "triangular-solve") updates.push_back({{{}, 1, {}}, true});
  if (is_update(instruction) || instruction.opcode == "sort") {
    for (size_t i = 0; i < instruction.leaves.size(); ++i)
      updates.push_back({{instruction.leaves[i].path, i, {}}, instruction.opcode == "sort"});
  }
  return updates;
}

IndexMaps index_maps_of(const Module& module, const Computation& computation, const Instruction& instruction,
                        const std::set<size_t>& positions) {
  if (instruction.opcode == "fusion")
    return Tracer(computation, instruction, *module.called(instruction, "calls")[0], positions).run();
  return Tracer(computation, instruction, wrapped(computation, instruction), positions).run();
}

}  // namespace fuseproof::xla
