#include "oracle/import/hlo.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <set>

#include "oracle/import/scanner.h"

namespace fuseproof::xla {
namespace {

constexpr size_t kDeepestTuple = 64;

/// Returns 0 for a type that is unknown. One of fewer than 8 bits takes a byte, unless its layout packs it.
int64_t width_of(std::string_view type) {
  static const std::map<std::string_view, int64_t> widths = {
      {"pred", 1}, {"s8", 1},  {"u8", 1},  {"s16", 2}, {"u16", 2}, {"f16", 2}, {"bf16", 2}, {"s32", 4},
      {"u32", 4},  {"f32", 4}, {"s64", 8}, {"u64", 8}, {"f64", 8}, {"c64", 8}, {"c128", 16}};
  const auto found = widths.find(type);
  if (found != widths.end()) return found->second;
  static const std::set<std::string_view> narrow = {"s1", "u1", "s2", "u2", "s4", "u4"};
  return narrow.contains(type) || type.starts_with("f8e") || type.starts_with("f6e") || type.starts_with("f4e") ? 1 : 0;
}

/// The instructions of a computation that is being read.
class Body {
 public:
  size_t add(Instruction instruction) {
    if (!numbers_.emplace(instruction.name, instructions.size()).second)
      bad_input(instruction.loc, "%{} is defined twice", instruction.name);
    instructions.push_back(std::move(instruction));
    return instructions.size() - 1;
  }

  /// Newer releases print a part of a tuple as "t#1", or "t#1#0", and leave out its `get-tuple-element`.
  size_t operand(std::string_view name, SourceLoc loc) {
    size_t end = name.find('#');
    const auto whole = numbers_.find(name.substr(0, end));
    if (whole == numbers_.end()) bad_input(loc, "the operand '%{}' is not defined before its use", name);
    size_t number = whole->second;
    while (end != std::string_view::npos) {
      end = name.find('#', end + 1);
      const auto known = numbers_.find(name.substr(0, end));
      number = known != numbers_.end() ? known->second : add(part_of(number, name.substr(0, end), loc));
    }
    return number;
  }

  std::vector<Instruction> instructions;

 private:
  Instruction part_of(size_t tuple, std::string_view name, SourceLoc loc) const {
    const std::string_view digits = name.substr(name.rfind('#') + 1);
    int64_t index = -1;
    if (std::from_chars(digits.begin(), digits.end(), index).ptr != digits.end()) index = -1;
    Instruction part;
    part.name = name;
    part.loc = loc;
    part.opcode = "get-tuple-element";
    part.operands = {tuple};
    part.attributes.emplace("index", digits);
    for (const Leaf& leaf : instructions[tuple].leaves) {
      if (leaf.path.empty() || leaf.path[0] != index) continue;
      Shape& path = part.leaves.emplace_back(leaf).path;
      path.erase(path.begin());
      part.is_tuple = !path.empty();
    }
    if (part.leaves.empty()) bad_input(loc, "%{} has no part '{}'", instructions[tuple].name, digits);
    return part;
  }

  std::map<std::string, size_t, std::less<>> numbers_;
};

class HloParser {
 public:
  explicit HloParser(std::string_view text) : in_(text) {}

  Module run() && {
    in_.skip_empty_lines();
    if (!in_.accept("HloModule")) bad_input(in_.loc(), "this is not HLO text, which starts with 'HloModule'");
    const SourceLoc header = in_.loc();
    in_.name("the module's name");
    auto attributes = read_attributes();
    module_.is_scheduled = attributes["is_scheduled"] == "true";
    module_.donations = parse_aliases(attributes["input_output_alias"], header);
    for (in_.skip_empty_lines(); !in_.at_end(); in_.skip_empty_lines()) read_item();
    if (module_.entry.empty()) in_.fail("the ENTRY computation");
    return std::move(module_);
  }

 private:
  /// Reads a computation, or a heading or a numbered row of the tables of source locations.
  void read_item() {
    const bool is_entry = in_.accept("ENTRY ");
    const SourceLoc loc = in_.loc();
    const std::string name(in_.name("a computation"));
    if (name == "FileNames" || name == "FunctionNames" || name == "FileLocations" || name == "StackFrames" ||
        name.find_first_not_of("0123456789") == std::string::npos) {
      in_.rest_of_line();
      return;
    }
    if (in_.sees("(")) skip_signature();
    in_.expect("{");
    if (!module_.computations.emplace(name, read_computation()).second || (is_entry && !module_.entry.empty()))
      bad_input(loc, "the computation %{} is defined twice, or is a second ENTRY", name);
    if (is_entry) module_.entry = name;
    read_attributes();
  }

  /// The instructions repeat all that the signature says.
  void skip_signature() {
    in_.balanced("-\n");
    in_.expect("->");
    in_.balanced(" \n");
  }

  Computation read_computation() {
    Body body;
    std::optional<size_t> root;
    std::set<size_t> parameters;
    for (in_.skip_empty_lines(); body.instructions.empty() || !in_.accept("}"); in_.skip_empty_lines()) {
      const bool is_root = in_.accept("ROOT ");
      const size_t number = body.add(read_instruction(body));
      const Instruction& added = body.instructions[number];
      if (is_root && root) bad_input(added.loc, "%{} is a second ROOT", added.name);
      if (is_root) root = number;
      if (added.opcode == "parameter" && !parameters.insert(added.parameter).second)
        bad_input(added.loc, "%{} is a second parameter({})", added.name, added.parameter);
    }
    const size_t last = body.instructions.size() - 1;
    return {std::move(body.instructions), root.value_or(last)};
  }

  Instruction read_instruction(Body& body) {
    Instruction instruction;
    instruction.loc = in_.loc();
    instruction.name = in_.name("an instruction or '}'");
    in_.expect("=");
    instruction.is_tuple = in_.sees("(");
    read_shape({}, instruction.leaves);
    instruction.opcode = in_.name("an opcode");
    in_.expect("(");
    if (instruction.opcode == "constant") instruction.literal = in_.balanced("");
    if (instruction.opcode == "parameter") instruction.parameter = static_cast<size_t>(in_.number("a number"));
    while (!in_.accept(")")) {
      if (!instruction.operands.empty()) in_.expect(",");
      in_.at_line_end();
      const SourceLoc loc = in_.loc();
      // Older releases print each operand's shape before its name.
      const std::string_view operand = in_.balanced(",\n");
      if (in_.at_end()) in_.fail("')'");
      instruction.operands.push_back(body.operand(operand.substr(operand.find_last_of("% ") + 1), loc));
    }
    instruction.attributes = read_attributes();
    if (instruction.opcode.ends_with("-start") || instruction.is_configured_with("collective_backend_config"))
      module_.is_for_a_gpu = true;
    return instruction;
  }

  std::map<std::string, std::string, std::less<>> read_attributes() {
    std::map<std::string, std::string, std::less<>> attributes;
    while (!in_.at_line_end()) {
      in_.expect(",");
      const SourceLoc loc = in_.loc();
      const std::string_view key = in_.name("an attribute");
      in_.expect("=");
      const std::string_view value = in_.balanced(",\n");
      if (key != "metadata" && !attributes.emplace(key, value).second)
        bad_input(loc, "the attribute '{}' is given twice", key);
    }
    return attributes;
  }

  void read_shape(Shape path, std::vector<Leaf>& leaves) {
    if (!in_.accept("(")) {
      leaves.push_back(read_array(std::move(path)));
      return;
    }
    if (path.size() == kDeepestTuple) bad_input(in_.loc(), "tuples may nest at most {} deep", kDeepestTuple);
    // Like a token, an empty part takes no memory, but it can be named.
    if (!path.empty() && in_.sees(")")) leaves.push_back({path, {}, {}});
    for (path.push_back(0); !in_.accept(")"); ++path.back()) {
      if (path.back() > 0) in_.expect(",");
      read_shape(path, leaves);
    }
  }

  Leaf read_array(Shape path) {
    const SourceLoc loc = in_.loc();
    const std::string_view type = in_.name("a shape");
    Leaf leaf{std::move(path), {}, {}, width_of(type)};
    if (leaf.width == 0 && type != "token") leaf.unsupported_form = fmt::format("the element type {}", type);
    for (in_.expect("["); !in_.accept("]");) {
      if (!leaf.sizes.empty()) in_.expect(",");
      if (in_.accept("<=") || in_.sees("?")) leaf.unsupported_form = "a dynamic dimension";
      leaf.sizes.push_back(in_.accept("?") ? 1 : in_.number("a size"));
    }
    std::vector<size_t> row_major(leaf.sizes.size());
    std::iota(row_major.rbegin(), row_major.rend(), 0);
    leaf.minor_to_major = row_major;
    if (in_.accept("{")) {
      const Shape order = numbers_in(in_.balanced(":"));
      leaf.minor_to_major.assign(order.begin(), order.end());
      if (in_.accept(":")) read_layout_details(leaf);
      in_.expect("}");
    }
    if (leaf.sizes.size() >= kMaxRank || !std::ranges::is_permutation(leaf.minor_to_major, row_major) ||
        std::ranges::any_of(leaf.sizes, [](int64_t size) { return size < 0; }))
      bad_input(loc, "a shape needs fewer than {} sizes, none negative, and a layout that lists each axis once",
                kMaxRank);
    if (located_at(loc, [&] { return element_count(leaf.sizes); }) > kMaxElements / 2)
      leaf.unsupported_form = "a size this large";
    return leaf;
  }

  /// "E(4)" packs the elements, and "S(1)" repeats the colour that the buffer assignment gives.
  void read_layout_details(Leaf& leaf) {
    if (in_.accept("E(")) {
      const int64_t bits = in_.number("a number of bits");
      in_.expect(")");
      if (leaf.width == 1 && (bits == 1 || bits == 2 || bits == 4)) leaf.packed_bits = bits;
      if (leaf.packed_bits == 0 && bits != 8 * leaf.width)
        leaf.unsupported_form = fmt::format("elements of {} bits", bits);
    }
    if (in_.accept("S(")) {
      in_.number("a memory space");
      in_.expect(")");
    }
    if (!in_.sees("}")) leaf.unsupported_form = fmt::format("the layout {}", in_.balanced(""));
  }

  Scanner in_;
  Module module_;
};

}  // namespace

Strides Leaf::strides() const {
  Strides strides(sizes.size());
  int64_t stride = 1;
  for (size_t axis : minor_to_major) {
    strides[axis] = stride;
    stride = checked_mul(stride, sizes[axis]);
  }
  return strides;
}

std::string_view Instruction::attribute(std::string_view key) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? std::string_view() : found->second;
}

bool Instruction::is_configured_with(std::string_view text) const {
  return attribute("backend_config").find(text) != std::string_view::npos;
}

std::vector<const Computation*> Module::called(const Instruction& instruction, std::string_view key) const {
  std::vector<const Computation*> found;
  std::string_view rest = instruction.attribute(key);
  constexpr std::string_view kBetween = "{}%, ";
  while (rest.find_first_not_of(kBetween) != std::string_view::npos) {
    rest.remove_prefix(rest.find_first_not_of(kBetween));
    const std::string_view name = rest.substr(0, rest.find_first_of(kBetween));
    const auto computation = computations.find(name);
    // Requiring the callee to come first also rules out recursion.
    if (computation == computations.end() || computation->second.instructions.back().loc.line >= instruction.loc.line)
      bad_input(instruction.loc, "%{} calls %{}, which is not defined before it", instruction.name, name);
    found.push_back(&computation->second);
    rest.remove_prefix(name.size());
  }
  if (found.empty()) bad_input(instruction.loc, "%{} lacks its attribute '{}'", instruction.name, key);
  return found;
}

Module parse_hlo(std::string_view text) { return HloParser(text).run(); }

std::vector<Alias> parse_aliases(std::string_view text, SourceLoc loc) {
  std::vector<Alias> aliases;
  Scanner in(text);
  const auto path = [&] {
    in.expect("{");
    Shape numbers = numbers_in(in.balanced(""));
    in.expect("}");
    return numbers;
  };
  try {
    for (in.accept("{"); in.sees("{"); in.accept(",")) {
      Alias& alias = aliases.emplace_back(Alias{path(), 0, {}});
      in.expect(":");
      in.expect("(");
      alias.source = static_cast<size_t>(in.number("a number"));
      in.expect(",");
      alias.source_path = path();
      in.balanced("");
      in.expect(")");
    }
    if (!text.empty()) in.expect("}");
  } catch (const Error&) {
    bad_input(loc, "expected aliases such as {{ {{0}}: (1, {{}}) }}, not {}", text);
  }
  return aliases;
}

Shape numbers_in(std::string_view text) {
  Shape numbers;
  bool is_in_number = false;
  for (char c : text) {
    const bool is_digit = c >= '0' && c <= '9';
    if (is_digit && !is_in_number) numbers.push_back(0);
    if (is_digit) numbers.back() = std::min((numbers.back() * 10) + (c - '0'), kMaxElements);
    is_in_number = is_digit;
  }
  return numbers;
}

std::string name_of(std::string_view instruction, const Shape& path) {
  return path.empty() ? std::string(instruction) : fmt::format("{}{{{}}}", instruction, fmt::join(path, ","));
}

}  // namespace fuseproof::xla
