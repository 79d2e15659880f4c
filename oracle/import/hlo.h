// The parts of an HLO module that bear on memory.

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/error.h"
#include "compiler/ir/shape.h"

namespace fuseproof::xla {

/// One array of a shape, which may be a tuple.
struct Leaf {
  Shape path;  ///< Its place in the tuples round it.
  Shape sizes;
  std::vector<size_t> minor_to_major;
  int64_t width = 0;                  ///< Of an element, in bytes. A token has none.
  std::string unsupported_form = {};  ///< What makes its memory more than these fields say, such as "a tiled layout".

  int64_t bytes() const { return checked_mul(element_count(sizes), width); }
  /// For each axis, in elements.
  Strides strides() const;
  bool operator==(const Leaf&) const = default;
};

struct Instruction {
  std::string name;
  SourceLoc loc;
  std::string opcode;
  bool is_tuple = false;
  std::vector<Leaf> leaves;
  std::vector<size_t> operands;  ///< Earlier instructions of its computation.
  std::string literal;           ///< What stands in the brackets of a constant.
  size_t parameter = 0;          ///< The number of a parameter.
  std::map<std::string, std::string, std::less<>> attributes;

  /// Empty if it has none.
  std::string_view attribute(std::string_view key) const;
};

struct Computation {
  std::vector<Instruction> instructions;
  size_t root = 0;
};

/// A leaf of a result that has the place of a leaf of a parameter or an operand.
struct Alias {
  Shape result_path;
  size_t source = 0;
  Shape source_path;
};

struct Module {
  bool is_scheduled = false;
  std::vector<Alias> donations;
  std::map<std::string, Computation, std::less<>> computations;
  std::string entry;

  /// The computations that an attribute of the instruction names. There is at least one.
  std::vector<const Computation*> called(const Instruction& instruction, std::string_view key) const;
};

/// Reads a module as XLA prints it.
Module parse_hlo(std::string_view text);

/// Reads a value of `input_output_alias` or `output_to_operand_aliasing`.
std::vector<Alias> parse_aliases(std::string_view text, SourceLoc loc);

/// The numbers in an attribute such as "{1,0}" or "{[0:4:2]}", in order.
Shape numbers_in(std::string_view text);

/// "x", or "x{1,0}" for a part of a tuple.
std::string name_of(std::string_view instruction, const Shape& path);

}  // namespace fuseproof::xla
