#include "oracle/import/operand_maps.h"

#include <algorithm>

#include "oracle/import/opcodes.h"
#include "oracle/import/scanner.h"

namespace fuseproof::xla {
namespace {

/// Turns the coordinates in an instruction's result into those in one operand.
class OperandMap {
 public:
  OperandMap(Cursor& cursor, const Instruction& instruction, const Leaf& operand)
      : cursor_(cursor),
        at_(cursor.coordinates),
        instruction_(instruction),
        result_(instruction.leaves[0]),
        operand_(operand) {}

  void require(bool condition) const {
    if (!condition)
      unsupported(instruction_.loc, "the index map of %{}, a {}, is not understood", instruction_.name,
                  instruction_.opcode);
  }

  void require_same_rank() const { require(operand_.sizes.size() == result_.sizes.size()); }

  /// Each axis of the operand is the result's axis of that number, or else is run along in full.
  void take(const std::vector<std::optional<size_t>>& sources) {
    require(sources.size() == operand_.sizes.size());
    std::vector<Affine> taken;
    for (const std::optional<size_t>& source : sources) {
      const int64_t size = operand_.sizes[taken.size()];
      require(!source || *source < at_.size());
      taken.push_back(source && size > 1 ? at_[*source] : cursor_.new_variable(size));
    }
    at_ = std::move(taken);
  }

  void take_any() { take(std::vector<std::optional<size_t>>(operand_.sizes.size())); }

  void broadcast() {
    const std::vector<size_t> sources = axes("dimensions", result_);
    take({sources.begin(), sources.end()});
  }

  void transpose() {
    std::vector<std::optional<size_t>> sources(operand_.sizes.size());
    size_t next = 0;
    for (size_t axis : axes("dimensions", operand_)) sources[axis] = next++;
    take(sources);
  }

  /// The result's axes are the batch axes and then, from `first_free` on, those that are neither batch axes nor summed.
  void contract(const std::vector<size_t>& batch, const std::vector<size_t>& summed, size_t first_free) {
    std::vector<std::optional<size_t>> sources;
    for (size_t axis = 0; axis < operand_.sizes.size(); ++axis) {
      const auto in_batch = std::ranges::find(batch, axis);
      if (in_batch != batch.end()) {
        sources.emplace_back(in_batch - batch.begin());
      } else {
        sources.push_back(std::ranges::count(summed, axis) > 0 ? std::nullopt : std::optional(first_free++));
      }
    }
    take(sources);
  }

  void dot(const std::string& side) {
    const std::vector<size_t> batch = axes(side + "_batch_dims", operand_);
    const std::vector<size_t> summed = axes(side + "_contracting_dims", operand_);
    contract(batch, summed,
             side == "lhs" ? batch.size() : at_.size() - (operand_.sizes.size() - batch.size() - summed.size()));
  }

  void reverse() {
    for (size_t axis : axes("dimensions", result_)) at_[axis] = Affine(result_.sizes[axis] - 1) - at_[axis];
  }

  // slice={[0:8:2], [4:6]}
  void slice() {
    std::string_view rest = instruction_.attribute("slice");
    for (Affine& coordinate : at_) {
      const size_t end = rest.find(']');
      const Shape range = numbers_in(rest.substr(0, end));
      require(end != std::string_view::npos && range.size() >= 2);
      coordinate = (coordinate * (range.size() > 2 ? range[2] : 1)) + range[0];
      rest.remove_prefix(end + 1);
    }
  }

  void dynamic_slice(const std::vector<std::optional<Affine>>& starts) {
    require_same_rank();
    for (size_t axis = 0; axis < at_.size(); ++axis) {
      const std::optional<Affine> start = axis < starts.size() ? starts[axis] : std::nullopt;
      at_[axis] += start ? *start : cursor_.new_variable(operand_.sizes[axis] - result_.sizes[axis] + 1);
    }
  }

  /// Makes the operand start at `start` along the axis. Returns false if the cursor is then never inside it.
  bool shift(size_t axis, int64_t start) {
    require_same_rank();
    at_[axis] = at_[axis] - start;
    const Cursor::Range range = cursor_.narrow(axis, operand_.sizes[axis]);
    require(range != Cursor::Range::NotABox);
    return range == Cursor::Range::Narrowed;
  }

  // padding=1_0x-2_3_0 gives the low, the high and the interior padding of each axis.
  bool pad() {
    Scanner in(instruction_.attribute("padding"));
    for (size_t axis = 0; axis < at_.size(); ++axis) {
      require(!in.at_end());
      const int64_t low = in.number("a padding");
      const Shape others = numbers_in(in.balanced("x"));
      in.accept("x");
      require(others.size() < 2 || others[1] == 0);
      if (!shift(axis, low)) return false;
    }
    return true;
  }

  std::vector<size_t> axes(std::string_view key, const Leaf& of) const {
    const Shape numbers = numbers_in(instruction_.attribute(key));
    require(std::ranges::all_of(numbers, [&](int64_t axis) { return axis < std::ssize(of.sizes); }));
    return {numbers.begin(), numbers.end()};
  }

 private:
  Cursor& cursor_;
  std::vector<Affine>& at_;
  const Instruction& instruction_;
  const Leaf& result_;
  const Leaf& operand_;
};

Leaf in_row_major(Leaf leaf) {
  std::ranges::sort(leaf.minor_to_major, std::greater{});
  return leaf;
}

/// Whether an element of the result may need any element of the operand, or many that lie far apart.
bool reads_widely(std::string_view opcode, size_t operand) {
  return opcode == "reduce-window" || opcode == "convolution" || opcode == "fft" || opcode == "gather" ||
         (opcode == "dynamic-update-slice" && operand > 0);
}

/// A reduction of several arrays gives a tuple, whose parts differ only in their types.
bool is_one_shape(const Instruction& instruction) {
  const auto is_like_first = [&](const Leaf& leaf) {
    return leaf.sizes == instruction.leaves[0].sizes && leaf.minor_to_major == instruction.leaves[0].minor_to_major;
  };
  return !instruction.is_tuple || (instruction.opcode == "reduce" && !instruction.leaves.empty() &&
                                   std::ranges::all_of(instruction.leaves, is_like_first));
}

/// Whether every element of the result needs an operand that has just one.
bool is_needed_everywhere(std::string_view opcode) {
  static const std::set<std::string_view> opcodes = {"bitcast", "broadcast", "dot",   "dynamic-slice", "reduce",
                                                     "reshape", "reverse",   "slice", "transpose"};
  return is_elementwise(opcode) || opcodes.contains(opcode);
}

}  // namespace

std::optional<Cursor> cursor_in_operand(Cursor cursor, const Computation& computation, const Instruction& instruction,
                                        size_t operand, const std::vector<std::optional<Affine>>& starts) {
  const auto shape_of = [&](size_t number) -> const Leaf& {
    const Instruction& source = computation.instructions[instruction.operands[number]];
    if (!is_one_shape(source) || !is_one_shape(instruction) || !source.leaves[0].unsupported_form.empty())
      unsupported(instruction.loc, "the index map of %{} is not understood, since it has a tuple or an unusual shape",
                  instruction.name);
    return source.leaves[0];
  };
  const Leaf& source = shape_of(operand);
  const Leaf& result = instruction.leaves[0];
  const std::string& opcode = instruction.opcode;
  if (source.bytes() == 0) return std::nullopt;
  const bool is_placed = opcode == "concatenate" || (opcode == "pad" && operand == 0);
  if (element_count(source.sizes) == 1 && !is_placed) {
    cursor.position = {};
    cursor.is_exact = cursor.is_exact && is_needed_everywhere(opcode);
    return cursor;
  }

  OperandMap map(cursor, instruction, source);
  // An update that is not in place takes each element outside its window from the same place in its target.
  const bool is_target = opcode == "dynamic-update-slice" && operand == 0;
  const bool is_alike =
      (is_elementwise(opcode) || opcode == "get-tuple-element" || is_target) && source.sizes == result.sizes;
  cursor.is_exact = cursor.is_exact && !is_target && !instruction.is_tuple;
  if (opcode == "bitcast" || (is_alike && source.minor_to_major == result.minor_to_major)) {
    map.require(element_count(source.sizes) == element_count(result.sizes));
    return cursor;
  }
  if (reads_widely(opcode, operand)) {
    map.take_any();
    cursor.is_exact = false;
    cursor.ravel(source);
    return cursor;
  }

  map.require(cursor.unravel(result));
  if (opcode == "broadcast") {
    map.broadcast();
  } else if (opcode == "transpose") {
    map.transpose();
  } else if (opcode == "reshape") {
    cursor.ravel(in_row_major(result));
    map.require(cursor.unravel(in_row_major(source)));
  } else if (opcode == "reverse") {
    map.reverse();
  } else if (opcode == "slice") {
    map.slice();
  } else if (opcode == "dynamic-slice") {
    map.dynamic_slice(starts);
  } else if (opcode == "reduce") {
    map.contract({}, map.axes("dimensions", source), 0);
  } else if (opcode == "dot") {
    map.dot(operand == 0 ? "lhs" : "rhs");
  } else if (opcode == "pad") {
    if (!map.pad()) return std::nullopt;
  } else if (opcode == "concatenate") {
    const std::vector<size_t> axes = map.axes("dimensions", result);
    map.require(axes.size() == 1);
    int64_t start = 0;
    for (size_t i = 0; i < operand; ++i) {
      map.require(shape_of(i).sizes.size() == result.sizes.size());
      start += shape_of(i).sizes[axes[0]];
    }
    if (!map.shift(axes[0], start)) return std::nullopt;
  } else {
    map.require(is_alike);
  }
  map.require(cursor.coordinates.size() == source.sizes.size());
  cursor.ravel(source);
  map.require(cursor.position.lowest(cursor.extents) >= 0 &&
              cursor.position.highest(cursor.extents) < element_count(source.sizes));
  return cursor;
}

}  // namespace fuseproof::xla
