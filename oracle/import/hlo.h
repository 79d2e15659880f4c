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
  Shape path;  ///< This is its place in the tuples around it.
  Shape sizes;
  std::vector<size_t> minor_to_major;
  int64_t width = 0;                  ///< An element takes this many bytes. A token takes none.
  std::string unsupported_form = {};  ///< This names what the fields cannot describe, such as "a tiled layout".
  int64_t packed_bits = 0;            ///< If several elements share a byte, each has this many bits, and `width` is 1.

  int64_t bytes() const {
    return packed_bits > 0 ? ceil_div(element_count(sizes) * packed_bits, 8) : checked_mul(element_count(sizes), width);
  }
  /// The strides are in elements.
  Strides strides() const;
  bool operator==(const Leaf&) const = default;
};

struct Instruction {
  std::string name;
  SourceLoc loc;
  std::string opcode;
  bool is_tuple = false;
  std::vector<Leaf> leaves;
  std::vector<size_t> operands;  ///< These are earlier instructions of its computation.
  std::string literal;           ///< A constant has this text in its brackets.
  size_t parameter = 0;          ///< A parameter has this number.
  std::map<std::string, std::string, std::less<>> attributes;

  /// Returns an empty text if the instruction has no such attribute.
  std::string_view attribute(std::string_view key) const;
  /// Whether its `backend_config` has this text. That is all that is asked of one, since it is not always JSON.
  bool is_configured_with(std::string_view text) const;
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
  /// The text does not name its device, but only a GPU has asynchronous pairs and configures its collectives.
  bool is_for_a_gpu = false;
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
