#include "oracle/import/buffer_assignment.h"

#include <set>

#include "oracle/import/hlo.h"
#include "oracle/import/scanner.h"

namespace fuseproof::xla {
namespace {

// allocation 0: size 16384, parameter 0, shape |f32[64,64]| at ShapeIndex {}, maybe-live-out:
Allocation read_allocation(Scanner& in) {
  Allocation allocation{in.number("the allocation's number")};
  in.expect(":");
  // Older releases print an address here.
  if (in.sees("0x")) {
    in.balanced(",\n");
    in.expect(",");
  }
  in.expect("size");
  allocation.bytes = in.number("a size");
  if (allocation.bytes < 0) bad_input(in.loc(), "a size cannot be negative");
  const std::string_view flags = in.rest_of_line();
  if (!flags.substr(0, flags.find_last_not_of(" \t\r") + 1).ends_with(':')) in.fail("':'");
  const auto has = [&](std::string_view flag) { return flags.find(flag) != std::string_view::npos; };
  const auto number_after = [&](std::string_view flag) -> std::optional<int64_t> {
    const size_t at = flags.find(fmt::format(", {} ", flag));
    if (at == std::string_view::npos) return std::nullopt;
    const Shape numbers = numbers_in(flags.substr(at, flags.find(',', at + 1) - at));
    if (numbers.empty()) bad_input(in.loc(), "expected a number after '{}'", flag);
    return numbers[0];
  };
  allocation.parameter = number_after("parameter");
  allocation.colour = number_after("color").value_or(0);
  allocation.is_constant = has(", constant");
  allocation.is_thread_local = has(", thread-local");
  allocation.may_live_out = has(", maybe-live-out");
  return allocation;
}

//  value: <32 arg_tuple.3{1} (phi) @0> (size=4096,offset=0): f32[32,32]{1,0}
void read_slot(Scanner& in, BufferAssignment& assignment) {
  const SourceLoc loc = in.loc();
  if (assignment.allocations.empty()) bad_input(loc, "a value must follow an allocation");
  in.expect("<");
  in.number("the value's number");
  std::string name(in.name("an instruction's name"));
  if (in.accept("{")) {
    name = name_of(name, numbers_in(in.balanced("")));
    in.expect("}");
  }
  in.accept("(phi)");
  Slot slot{assignment.allocations.size() - 1};
  if (in.accept("@")) slot.colour = in.number("a colour");
  in.expect(">");
  in.expect("(size=");
  slot.bytes = in.number("a size");
  in.expect(",offset=");
  slot.offset = in.number("an offset");
  in.expect("):");
  if (in.balanced("\n").empty()) in.fail("a shape");
  if (!assignment.slots.emplace(name, slot).second) bad_input(loc, "{} has a slot already", name);
}

}  // namespace

BufferAssignment parse_buffer_assignment(std::string_view text) {
  Scanner in(text);
  in.skip_empty_lines();
  if (!in.accept("BufferAssignment:"))
    bad_input(in.loc(), "this is not a buffer assignment, which starts with 'BufferAssignment:'");
  BufferAssignment assignment{{}, {}, in.loc()};
  std::set<int64_t> numbers;
  for (in.skip_empty_lines(); !in.at_end() && !in.sees("Total bytes used"); in.skip_empty_lines()) {
    if (in.accept("allocation")) {
      const SourceLoc loc = in.loc();
      const int64_t number = assignment.allocations.emplace_back(read_allocation(in)).number;
      if (!numbers.insert(number).second) bad_input(loc, "allocation {} is listed twice", number);
    } else if (in.accept("value:")) {
      read_slot(in, assignment);
    } else {
      in.fail("'allocation' or 'value:'");
    }
    assignment.end = in.loc();
  }
  return assignment;
}

}  // namespace fuseproof::xla
