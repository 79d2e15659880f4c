#include "compiler/plan/printer.h"

#include <fmt/format.h>

#include "compiler/ir/printer.h"

namespace fuseproof::plan {
namespace {

class Lines {
 public:
  void add(const std::string& line) {
    std::string margin(depth_ * 2, ' ');
    if (numbered_from_ > 0 && depth_ >= numbered_from_) margin.replace(0, 4, fmt::format("{:<4}", ++number_));
    text_ += margin + line + "\n";
  }
  /// Numbers the lines within the blocks that `inside` opens.
  template <class Inside>
  void numbered(const Inside& inside) {
    numbered_from_ = depth_ + 1;
    number_ = 0;
    inside();
    numbered_from_ = 0;
  }
  template <class Inside>
  void block(const std::string& heading, const Inside& inside) {
    add(heading + " {");
    ++depth_;
    inside();
    --depth_;
    add("}");
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t depth_ = 0;
  size_t numbered_from_ = 0;  ///< Lines are numbered from this depth on, or not at all if it is 0.
  size_t number_ = 0;
};

struct KernelPrinter {
  const kernel::Kernel& kernel;
  Lines& lines;

  static std::string uses(const std::vector<kernel::RegId>& registers) {
    std::string text;
    for (kernel::RegId reg : registers) text += fmt::format("{}r{}", text.empty() ? "" : ", ", index_of(reg));
    return text;
  }
  std::string assigns(const std::vector<kernel::RegId>& registers) const {
    return fmt::format("{}: {} =", uses(registers), name_of(kernel.registers[registers[0]]));
  }
  std::string index(const Affine& affine) const {
    return affine.to_string([&](VarId var) { return kernel.variables[var].name; });
  }
  std::string ranges(const std::vector<VarId>& vars) const {
    std::string text;
    for (VarId var : vars) {
      text +=
          fmt::format("{}{} < {}", text.empty() ? "" : ", ", kernel.variables[var].name, kernel.variables[var].extent);
    }
    return text;
  }
  void block(const std::string& heading, const kernel::Body& body) const {
    lines.block(heading, [&] {
      for (const kernel::Statement& statement : body) std::visit(*this, statement.content);
    });
  }

  void operator()(const kernel::Transfer& s) const {
    const std::string place = fmt::format(
        "{} {}[{}]{}", s.vector_width > 1 ? fmt::format(".v{}", s.vector_width) : "", name_of(s.buffer), index(s.index),
        s.lanes.size() > 1 && s.lane_stride != 1 ? fmt::format(" step {}", s.lane_stride) : "");
    lines.add(s.is_store ? fmt::format("store{} {}= {}", place, s.adds ? "+" : "", uses(s.lanes))
                         : fmt::format("{} load{}", assigns(s.lanes), place));
  }
  void operator()(const kernel::Compute& s) const {
    lines.add(fmt::format("{} {} {}", assigns({s.result}), name_of(s.op), uses(s.operands)));
  }
  void operator()(const kernel::Constant& s) const {
    lines.add(assigns({s.result}) + " " +
              (is_float(kernel.registers[s.result]) ? print_real(s.real) : std::to_string(s.integer)));
  }
  void operator()(const kernel::IndexValue& s) const { lines.add(assigns({s.result}) + " " + index(s.index)); }
  void operator()(const kernel::Shuffle& s) const {
    lines.add(fmt::format("{} shuffle {} xor {}", assigns({s.result}), uses({s.source}), s.lane_mask));
  }
  void operator()(const kernel::Barrier& /*s*/) const { lines.add("barrier"); }
  void operator()(const kernel::For& s) const { block("for " + ranges({s.var}), s.body); }
  void operator()(const kernel::Lookup& s) const {
    block(fmt::format("lookup {} -> ({})", uses({s.source}), ranges({s.var})), s.body);
  }

  void operator()(const kernel::Split& s) const {
    block(s.coordinates.empty() ? fmt::format("if {} == 0", index(s.flat))
                                : fmt::format("split {} -> ({})", index(s.flat), ranges(s.coordinates)),
          s.body);
  }
};

struct PlanPrinter {
  const Plan& plan;
  const KernelNotes& notes;
  Lines& lines;

  void block(const std::string& heading, const Sequence& sequence) const {
    lines.block(heading, [&] { print(sequence); });
  }
  void print(const Sequence& sequence) const {
    for (const Item& item : sequence) std::visit(*this, item.content);
  }
  void print(std::string_view role, const std::vector<Access>& accesses) const {
    for (size_t i = 0; i < accesses.size(); ++i) {
      const Value& value = plan.values[accesses[i].value];
      lines.add(fmt::format("{}{} = {}: {} at {}+{}", role, i, value.name, to_string(value.type),
                            plan.spaces[value.space].name, value.offset));
    }
  }
  void print(const kernel::Kernel& kernel) const {
    for (kernel::BufferKind kind : kernel::kOnChipKinds) {
      size_t number = 0;
      for (const kernel::OnChipBuffer& buffer : kernel.memory(kind).buffers) {
        lines.add(fmt::format("{0}{1} = {2}[{3}] at {0}+{4}", name_of(kind), number++, name_of(buffer.dtype),
                              buffer.elements, buffer.offset));
      }
    }
    const KernelPrinter printer{kernel, lines};
    lines.numbered([&] {
      printer.block(fmt::format("{} grid({}) threads({})", kernel.scheduler, printer.ranges(kernel.block_vars),
                                printer.ranges(kernel.thread_vars)),
                    kernel.body);
    });
  }

  void operator()(const Step& step) const {
    lines.block(describe(step), [&] {
      print("read", step.reads);
      print("write", step.writes);
      if (step.kernel) print(*step.kernel);
      if (!notes.contains(step.name)) return;
      for (const std::string& note : notes.at(step.name)) lines.add("# " + note);
    });
  }
  void operator()(const Branch& branch) const {
    block("if " + (branch.condition ? plan.values[*branch.condition].name : branch.name), branch.then_body);
    if (!branch.else_body.empty()) block("else", branch.else_body);
  }
  void operator()(const Print& print) const { lines.add("print " + plan.values[print.tensor.value].name); }

  void operator()(const Loop& loop) const { block(fmt::format("repeat {} times", loop.trip_count), loop.body); }
};

}  // namespace

std::string print_kernels(const Plan& plan, const KernelNotes& notes) {
  Lines lines;
  PlanPrinter{plan, notes, lines}.print(plan.body);
  return lines.text();
}

std::string describe(const Step& step) {
  if (step.lines.empty()) return step.name;
  return fmt::format("{} (line{} {})", step.name, step.lines.size() > 1 ? "s" : "", fmt::join(step.lines, ", "));
}

std::string describe(const Value& value) {
  return value.line == 0 ? value.name : fmt::format("{} (line {})", value.name, value.line);
}

}  // namespace fuseproof::plan
