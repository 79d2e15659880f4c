#include "compiler/cuda/emit.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <set>

#include "compiler/ir/printer.h"

namespace fuseproof::cuda {
namespace {

using kernel::BufferKind;
using kernel::RegId;
using kernel::ScalarOp;

constexpr std::string_view kPrelude =
#include "prelude.cuh.inc"
    ;

/// A bool is a byte that holds 0 or 1.
std::string_view type_name(DType dtype) { return name_of(dtype == DType::Bool ? DType::U8 : dtype); }

std::string cast_expression(std::string value, DType from, DType to) {
  if (from == to) return value;
  if (is_half(from)) return cast_expression(fmt::format("{}_to_f32({})", name_of(from), value), DType::F32, to);
  if (is_half(to)) return fmt::format("f32_to_{}({})", name_of(to), cast_expression(value, from, DType::F32));
  if (from == DType::F64 && to == DType::F32) return fmt::format("f64_to_f32({})", value);
  return to == DType::Bool ? value + " != 0" : fmt::format("({}){}", name_of(to), value);
}

/// {0}, {1} and {2} are the operands, and {3} is the unsigned type in which integers wrap.
std::string pattern_of(ScalarOp op, DType dtype) {
  const bool real = is_float(dtype);
  const auto call = [&](std::string_view name, std::string_view arguments = "({0})") {
    return fmt::format("{}{}{}", name, dtype == DType::F32 ? "f" : "", arguments);
  };
  const auto wrapping = [&](std::string_view sign) {
    return fmt::format(fmt::runtime(real ? "{{0}} {} {{1}}" : "({{3}}){{0}} {} ({{3}}){{1}}"), sign);
  };
  const auto helper = [&] { return fmt::format("{}_{}({{0}}, {{1}})", real ? "float" : "int", name_of(op)); };
  switch (op) {
    case ScalarOp::Move:
    case ScalarOp::Cast: return "{0}";
    case ScalarOp::Neg: return real ? "-{0}" : "0 - ({3}){0}";
    case ScalarOp::Abs: return real ? call("fabs") : "{0} < 0 ? 0 - ({3}){0} : ({3}){0}";
    case ScalarOp::Not: return dtype == DType::Bool ? "!{0}" : "~{0}";
    case ScalarOp::Round: return call("rint");
    case ScalarOp::Add: return wrapping("+");
    case ScalarOp::Sub: return wrapping("-");
    case ScalarOp::Mul: return wrapping("*");
    case ScalarOp::Div: return real ? "{0} / {1}" : helper();
    case ScalarOp::FloorDiv:
    case ScalarOp::Remainder: return helper();
    case ScalarOp::Pow: return real ? call("pow", "({0}, {1})") : helper();
    case ScalarOp::Max: return "nan_max({0}, {1})";
    case ScalarOp::Min: return "nan_min({0}, {1})";
    case ScalarOp::And: return "{0} & {1}";
    case ScalarOp::Or: return "{0} | {1}";
    case ScalarOp::Xor: return "{0} ^ {1}";
    case ScalarOp::Eq: return "{0} == {1}";
    case ScalarOp::Ne: return "{0} != {1}";
    case ScalarOp::Lt: return "{0} < {1}";
    case ScalarOp::Le: return "{0} <= {1}";
    case ScalarOp::Select: return "{0} ? {1} : {2}";
    default: return call(name_of(op));
  }
}

std::string expression(ScalarOp op, DType dtype, const std::string& a, const std::string& b, const std::string& c) {
  return fmt::format(fmt::runtime(pattern_of(op, dtype)), a, b, c, dtype == DType::I64 ? "u64" : "unsigned");
}

std::string literal(const kernel::Constant& constant, DType dtype) {
  if (!is_float(dtype)) {
    return constant.integer == std::numeric_limits<int64_t>::min() ? "(i64)0x8000000000000000ULL"
                                                                   : fmt::format("{}LL", constant.integer);
  }
  if (!std::isfinite(constant.real))
    return fmt::format("__uint_as_float({:#x}U)", std::bit_cast<uint32_t>(static_cast<float>(constant.real)));
  return print_real(constant.real) + (dtype == DType::F32 ? "f" : "");
}

/// Whether every index of the body, and every partial sum of one, fits in 31 bits.
bool has_narrow_indices(const kernel::Body& body, const kernel::Kernel& kernel) {
  const Shape extents = kernel.extents();
  const auto fits = [&](const Affine& index, int64_t more) {
    return std::abs(index.offset()) + index.highest(extents) - index.lowest(extents) + std::abs(more) <
           std::numeric_limits<int32_t>::max();
  };
  return std::ranges::all_of(body, [&](const kernel::Statement& statement) {
    if (const auto* s = std::get_if<kernel::Transfer>(&statement.content))
      return fits(s->index, s->lane_stride * std::ssize(s->lanes));
    if (const auto* s = std::get_if<kernel::IndexValue>(&statement.content)) return fits(s->index, 0);
    if (const auto* s = std::get_if<kernel::For>(&statement.content))
      return fits(Affine::of(s->var), 0) && has_narrow_indices(s->body, kernel);
    if (const auto* s = std::get_if<kernel::Lookup>(&statement.content))
      return fits(Affine::of(s->var), 0) && has_narrow_indices(s->body, kernel);
    const auto* s = std::get_if<kernel::Split>(&statement.content);
    return s == nullptr || (fits(s->flat, kernel.count(s->coordinates)) && has_narrow_indices(s->body, kernel));
  });
}

bool has_barrier(const kernel::Body& body) {
  return std::ranges::any_of(body, [](const auto& s) { return std::holds_alternative<kernel::Barrier>(s.content); });
}

/// Whether no other access of the step has a byte of this one's value, unless both are reads.
bool stands_alone(const plan::Plan& plan, const plan::Step& step, kernel::BufferRef buffer) {
  const plan::Access& access = step.access(buffer);
  const auto overlaps = [&](const plan::Access& other) {
    const plan::Value& a = plan.values[access.value];
    const plan::Value& b = plan.values[other.value];
    return &other != &access && a.space == b.space && a.offset < b.offset + elements_in(b, DType::U8) &&
           b.offset < a.offset + elements_in(a, DType::U8);
  };
  return std::ranges::none_of(step.writes, overlaps) &&
         (buffer.kind == BufferKind::Read || std::ranges::none_of(step.reads, overlaps));
}

class KernelEmitter {
 public:
  KernelEmitter(const plan::Plan& plan, const plan::Step& step, const kernel::Kernel& kernel, std::string& text)
      : plan_(plan), step_(step), kernel_(kernel), text_(text), is_narrow_(has_narrow_indices(kernel.body, kernel)) {}

  void emit(const std::string& name) {
    std::vector<std::string> parameters;
    for (size_t i = 0; i < step_.reads.size(); ++i) parameters.push_back("const " + parameter({BufferKind::Read, i}));
    for (size_t i = 0; i < step_.writes.size(); ++i) parameters.push_back(parameter({BufferKind::Write, i}));
    if (has_lookups(step_)) parameters.emplace_back("i32* failed_line");
    line("\n// Source lines {}.", fmt::join(step_.lines, ", "));
    block(fmt::format("extern \"C\" __global__ void __launch_bounds__({}) {}({})", kernel_.threads(), name,
                      fmt::join(parameters, ", ")),
          [&] {
            declare_memory();
            bind(kernel_.block_vars, "blockIdx.x");
            bind(kernel_.thread_vars, "threadIdx.x");
            body(kernel_.body);
          });
  }

  void operator()(const kernel::Transfer& s) {
    for (size_t first = 0; first < s.lanes.size(); first += static_cast<size_t>(s.vector_width)) {
      const Affine position = s.index + (static_cast<int64_t>(first) * s.lane_stride);
      const std::string element = fmt::format("{}[{}]", name(s.buffer), index(position));
      if (s.buffer.kind == BufferKind::Local) {
        local_transfer(s, s.lanes[first], position);
      } else if (s.vector_width > 1) {
        vector_transfer(s, first, element);
      } else if (s.adds) {
        const DType dtype = kernel_.registers[s.lanes[first]];
        line("{} = {};", element,
             expression(dtype == DType::Bool ? ScalarOp::Or : ScalarOp::Add, dtype, element, name(s.lanes[first]), ""));
      } else if (s.is_store) {
        line("{} = {};", element, name(s.lanes[first]));
      } else {
        line("{} = {};", name(s.lanes[first]), element);
      }
    }
  }

  void operator()(const kernel::Compute& s) {
    const DType dtype = kernel_.registers[s.operands.back()];
    const auto operand = [&](size_t i) { return i < s.operands.size() ? name(s.operands[i]) : ""; };
    line("{} = {};", name(s.result),
         s.op == ScalarOp::Cast ? cast_expression(operand(0), dtype, kernel_.registers[s.result])
                                : expression(s.op, dtype, operand(0), operand(1), operand(2)));
  }

  void operator()(const kernel::Constant& s) {
    line("{} = {};", name(s.result), literal(s, kernel_.registers[s.result]));
  }
  void operator()(const kernel::IndexValue& s) { line("{} = {};", name(s.result), index(s.index)); }
  void operator()(const kernel::Barrier& /*s*/) { line("__syncthreads();"); }

  void operator()(const kernel::Shuffle& s) {
    line("{} = __shfl_xor_sync(0xffffffffU, {}{}, {});", name(s.result),
         size_of(kernel_.registers[s.source]) < 4 ? "(i32)" : "", name(s.source), s.lane_mask);
  }

  void operator()(const kernel::For& s) {
    // An array stays in registers only if every index into it ends up a constant.
    bool indexes_registers = false;
    for_each_transfer(s.body, [&](const kernel::Transfer& transfer) {
      indexes_registers |= transfer.buffer.kind == BufferKind::Local && transfer.index.stride(s.var) != 0;
    });
    const int64_t trip_count = kernel_.variables[s.var].extent;
    const int64_t usual = has_barrier(s.body) ? 1 : 4;
    line("#pragma unroll {}", indexes_registers ? trip_count : usual);
    block(fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", index_type(), name(s.var), trip_count),
          [&] { body(s.body); });
  }

  void operator()(const kernel::Lookup& s) {
    line("if ((u64){} >= {}) *failed_line = {};", name(s.source), kernel_.variables[s.var].extent, s.line);
    block("else", [&] {
      line("const {0} {1} = ({0}){2};", index_type(), name(s.var), name(s.source));
      body(s.body);
    });
  }

  // As an unsigned number a negative position fails the test too, and divides faster.
  void operator()(const kernel::Split& s) {
    const std::string flat = fmt::format("({})({})", is_narrow_ ? "unsigned" : "u64", index(s.flat));
    const int64_t count = kernel_.count(s.coordinates);
    const bool always = s.flat.lowest(kernel_.extents()) >= 0 && s.flat.highest(kernel_.extents()) < count;
    block(always ? "/* always */" : fmt::format("if ({} < {})", flat, count), [&] {
      bind(s.coordinates, flat);
      body(s.body);
    });
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(depth_ * 2, ' ');
    text_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  template <class Inside>
  void block(const std::string& heading, const Inside& inside) {
    line("{} {{", heading);
    ++depth_;
    inside();
    --depth_;
    line("}}");
  }

  void body(const kernel::Body& statements) {
    for (const kernel::Statement& statement : statements) std::visit(*this, statement.content);
  }

  static std::string name(RegId reg) { return fmt::format("r{}", index_of(reg)); }
  static std::string name(VarId var) { return fmt::format("v{}", index_of(var)); }
  static std::string name(kernel::BufferRef buffer) {
    constexpr std::array kPrefixes = {"in", "out", "shared", "local"};
    return fmt::format("{}{}", kPrefixes.at(index_of(buffer.kind)), buffer.index);
  }
  std::string_view type_of(kernel::BufferRef buffer) const {
    return type_name(dtype_of(plan_, step_, kernel_, buffer));
  }
  std::string parameter(kernel::BufferRef buffer) const {
    return fmt::format("{}* {}{}", type_of(buffer), stands_alone(plan_, step_, buffer) ? "__restrict__ " : "",
                       name(buffer));
  }
  std::string_view index_type() const { return is_narrow_ ? "i32" : "i64"; }
  static std::string index(const Affine& affine) {
    return affine.to_string([](VarId var) { return name(var); });
  }

  void declare_memory() {
    if (kernel_.shared.bytes > 0) line("__shared__ Vector<u8, 16> shared[{}];", ceil_div(kernel_.shared.bytes, 16));
    for (size_t i = 0; i < kernel_.shared.buffers.size(); ++i) {
      const kernel::BufferRef buffer{BufferKind::Shared, i};
      line("{0}* {1} = ({0}*)((u8*)shared + {2});", type_of(buffer), name(buffer), kernel_.buffer(buffer).offset);
    }
    std::set<int64_t> widths;
    for (const kernel::OnChipBuffer& buffer : kernel_.local.buffers) widths.insert(size_of(buffer.dtype));
    for (int64_t width : widths) line("u{0} local{0}[{1}];", 8 * width, kernel_.local.bytes / width);
    for (DType dtype : kAllDTypes) {
      std::vector<std::string> names;
      for (RegId reg : kernel_.registers.ids()) {
        if (kernel_.registers[reg] == dtype) names.push_back(name(reg));
      }
      if (!names.empty()) line("{} {};", type_name(dtype), fmt::join(names, ", "));
    }
  }

  void bind(const std::vector<VarId>& vars, const std::string& flat) {
    int64_t inner = kernel_.count(vars);
    for (VarId var : vars) {
      const int64_t extent = kernel_.variables[var].extent;
      inner /= extent;
      line("const {} {} = {}{}{};", index_type(), name(var), flat, inner > 1 ? fmt::format(" / {}", inner) : "",
           var == vars.front() ? "" : fmt::format(" % {}", extent));
    }
  }

  /// Local buffers of one width are parts of one array, whatever their dtypes.
  void local_transfer(const kernel::Transfer& s, RegId lane, const Affine& position) {
    const kernel::OnChipBuffer& buffer = kernel_.buffer(s.buffer);
    const int64_t width = size_of(buffer.dtype);
    const std::string element = fmt::format("local{}[{}]", 8 * width, index(position + (buffer.offset / width)));
    if (s.is_store) {
      line("{} = bits_as<u{}>({});", element, 8 * width, name(lane));
    } else {
      line("{} = bits_as<{}>({});", name(lane), type_of(s.buffer), element);
    }
  }

  void vector_transfer(const kernel::Transfer& s, size_t first, const std::string& element) {
    const std::string type = fmt::format("Vector<{}, {}>", type_of(s.buffer), s.vector_width);
    std::vector<std::string> parts;
    for (int64_t lane = 0; lane < s.vector_width; ++lane) {
      parts.push_back(name(s.lanes[first + lane]) + (s.is_store ? "" : fmt::format(" = v.lane[{}];", lane)));
    }
    if (s.is_store) {
      line("*({0}*)&{1} = {0}{{{{{2}}}}};", type, element, fmt::join(parts, ", "));
    } else {
      line("{{ const {0} v = *(const {0}*)&{1}; {2} }}", type, element, fmt::join(parts, " "));
    }
  }

  const plan::Plan& plan_;
  const plan::Step& step_;
  const kernel::Kernel& kernel_;
  std::string& text_;
  bool is_narrow_;
  size_t depth_ = 0;
};

}  // namespace

std::string kernel_name(size_t number) { return fmt::format("kernel{}", number); }

std::string emit_source(const plan::Plan& plan) {
  std::string text(kPrelude);
  size_t number = 0;
  plan::for_each_step(plan.body, [&](const plan::Step& step) {
    if (!step.kernel) unsupported({}, "the step '{}' has no kernel to run", step.name);
    KernelEmitter(plan, step, *step.kernel, text).emit(kernel_name(number++));
  });
  return text;
}

}  // namespace fuseproof::cuda
