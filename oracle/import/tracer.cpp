// An in-place step is safe if each element of its result needs, of the operand that it replaces, only the element at
// its own address. So a cursor walks from the root of the fusion back to that operand, along every path:
//
//   %t = f32[64,64]{0,1} transpose(%x)      64 * j + i   <- needs another element than the one being written
//   %c = f32[64,64]{1,0} copy(%t)           64 * i + j
//   ROOT %r = add(%x, %c)                   64 * i + j

#include "oracle/import/tracer.h"

#include <algorithm>
#include <charconv>

#include "oracle/import/opcodes.h"
#include "oracle/import/operand_maps.h"
#include "oracle/import/updates.h"

namespace fuseproof::xla {
namespace {

constexpr size_t kMostCursors = 20'000;
constexpr int kDeepestComparison = 12;

/// Wraps a bare instruction as a fusion of just itself.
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
  Tracer(const Computation& outer, const Instruction& step, const Computation& fused, const std::set<size_t>& positions,
         Leaf result)
      : outer_(outer),
        step_(step),
        fused_(fused),
        all_(fused.instructions),
        result_(std::move(result)),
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

  /// The arrays that reductions make into the result of `at`, as far as they depend on the operand.
  std::set<size_t> reduced_into(size_t at) const {
    std::set<size_t> arrays;
    std::set<size_t> open = {at};
    while (!open.empty()) {
      const size_t next = open.extract(std::prev(open.end())).value();
      const Instruction& instruction = all_[next];
      const std::string& opcode = instruction.opcode;
      if (!leads_there_[next]) continue;
      if (opcode != "reduce" && opcode != "bitcast" && opcode != "get-tuple-element" && !is_elementwise(opcode))
        unsupported(instruction.loc, "%{} does not come from a reduction", instruction.name);
      for (size_t operand : instruction.operands) {
        if (leads_there_[operand]) (opcode == "reduce" ? arrays : open).insert(operand);
      }
    }
    return arrays;
  }

  /// The result is that of `root`.
  Needs run(size_t root) && {
    needs_.result_width = result_.width;
    const Instruction* update = update_at(fused_, root);
    needs_.is_update = update != nullptr;
    needs_.is_target = update != nullptr && leads_there_[update->operands[0]];
    if (update == nullptr) {
      start_at(root, result_, result_, {});
    } else if (update->opcode == "scatter") {
      // Any element of the target may be written, whichever is being read.
      needs_.has_moving_window = true;
      const auto is_read = [&](size_t i) { return leads_there_[i]; };
      if (std::any_of(update->operands.begin() + 1, update->operands.end(), is_read))
        needs_.elements.push_back({{.extents = {}, .written = {}, .position = {}, .is_exact = false}, 0});
    } else {
      start_at_window(*update);
    }
    for (size_t at = all_.size(); at-- > 0;) {
      for (const Cursor& cursor : cursors_[at]) follow(all_[at], cursor);
    }
    return std::move(needs_);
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
    needs_.domain = cursor.extents;
    const Strides strides = whole.strides();
    for (size_t axis = 0; axis < strides.size(); ++axis) cursor.written += cursor.coordinates[axis] * strides[axis];
    for (size_t axis = 0; axis < starts.size(); ++axis)
      cursor.written += Affine(starts[axis].value_or(0) * strides[axis]);
    needs_.write = cursor.written;
    for (size_t axis = 0; axis < starts.size(); ++axis) {
      starts_.push_back(starts[axis] ? Affine() : cursor.new_variable(whole.sizes[axis] - window.sizes[axis] + 1));
      cursor.window_start += starts_.back() * strides[axis];
      if (!starts[axis]) note_free_start(cursor, update_->operands[axis + 2]);
    }
    cursor.written += cursor.window_start;
    needs_.has_moving_window = !cursor.window_start.is_constant();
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

  /// Finds the operand of the step that a start comes from, if the start may take any value. It may be that number
  /// itself, be moved by a constant, or be counted from the end when it is negative.
  std::optional<size_t> source_of(size_t start) const {
    const auto is_constant = [&](size_t at) { return all_[at].opcode == "constant"; };
    static const std::set<std::string_view> passing = {"bitcast",       "convert", "copy",
                                                       "dynamic-slice", "reshape", "slice"};
    while (all_[start].opcode != "parameter") {
      const std::string& opcode = all_[start].opcode;
      const std::vector<size_t>& operands = all_[start].operands;
      const bool is_shift =
          (opcode == "add" || opcode == "subtract") && operands.size() == 2 && is_constant(operands[1]);
      const bool is_wrap = opcode == "select" && operands.size() == 3 &&
                           all_[operands[0]].attribute("direction") == "LT" && all_[operands[0]].operands.size() == 2 &&
                           all_[operands[0]].operands[0] == operands[2] &&
                           known_start(all_[operands[0]].operands[1], 1) == 0;
      if (operands.empty() || !(is_shift || is_wrap || passing.contains(opcode))) return std::nullopt;
      start = operands[is_wrap ? 2 : 0];
    }
    const size_t source = step_.operands[all_[start].parameter];
    return outer_.instructions[source].opcode == "constant" ? std::nullopt : std::optional(source);
  }

  /// The cursor assumes that this start may be anything in range, whatever its other starts are. Unless the start has a
  /// source of its own that may be too much, and the cursor is then no longer exact.
  void note_free_start(Cursor& cursor, size_t start) const {
    const std::optional<size_t> source = source_of(start);
    if (!source || !cursor.start_sources.insert(*source).second) cursor.is_exact = false;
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

  std::vector<std::optional<Affine>> starts_of(const Instruction& slice, Cursor& cursor) const {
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
      if (!start) note_free_start(cursor, slice.operands[axis + 1]);
    }
    return starts;
  }

  void add(size_t at, const Cursor& cursor) {
    if (leads_there_[at] && cursors_[at].insert(cursor).second && ++count_ > kMostCursors)
      unsupported(step_.loc, "%{} reads the operand that it writes over in too many ways", step_.name);
  }

  void follow(const Instruction& instruction, const Cursor& cursor) {
    if (instruction.opcode == "parameter") {
      if (instruction.is_tuple)
        unsupported(instruction.loc, "the index map of %{}, a tuple, is not understood", instruction.name);
      needs_.elements.push_back({cursor, instruction.leaves[0].width, instruction.leaves[0].packed_bits});
    }
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      if (!leads_there_[instruction.operands[i]]) continue;
      Cursor moved = cursor;
      const std::vector<std::optional<Affine>> starts = starts_of(instruction, moved);
      if (const auto next = cursor_in_operand(std::move(moved), fused_, instruction, i, starts))
        add(instruction.operands[i], *next);
    }
  }

  const Computation& outer_;
  const Instruction& step_;
  const Computation& fused_;
  const std::vector<Instruction>& all_;
  Leaf result_;
  std::vector<bool> leads_there_;  ///< Whether an instruction depends on the operand that is written over.
  std::vector<std::set<Cursor>> cursors_;
  size_t count_ = 0;
  const Instruction* update_ = nullptr;
  std::vector<Affine> starts_;  ///< These are the starts of the update's window, where they are data.
  Needs needs_;
};

}  // namespace

Needs trace_needs(const Module& module, const Computation& computation, const Instruction& instruction,
                  const std::set<size_t>& positions, size_t leaf) {
  const Leaf& result = instruction.leaves.at(leaf);
  const auto trace = [&](const Computation& fused) {
    return Tracer(computation, instruction, fused, positions, result).run(producer_of(fused, leaf));
  };
  if (instruction.opcode == "fusion") return trace(*module.called(instruction, "calls")[0]);
  return trace(wrapped(computation, instruction));
}

std::vector<Needs> trace_needs_before_reductions(const Module& module, const Computation& computation,
                                                 const Instruction& fusion, const std::set<size_t>& positions,
                                                 size_t leaf) {
  const Computation& fused = *module.called(fusion, "calls")[0];
  std::vector<Needs> all;
  for (size_t array : Tracer(computation, fusion, fused, positions, {}).reduced_into(producer_of(fused, leaf))) {
    const Instruction& reduced = fused.instructions[array];
    if (reduced.is_tuple) unsupported(reduced.loc, "the index map of %{}, a tuple, is not understood", reduced.name);
    all.push_back(Tracer(computation, fusion, fused, positions, reduced.leaves[0]).run(array));
  }
  return all;
}

}  // namespace fuseproof::xla
