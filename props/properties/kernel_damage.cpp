#include "props/properties/kernel_damage.h"

#include <algorithm>

#include "props/support.h"

namespace fuseproof::test {
namespace {

using fuzz::Choices;
using kernel::Compute;
using kernel::RegId;
using kernel::ScalarOp;
using kernel::Transfer;

class Damager {
 public:
  Damager(kernel::Kernel& kernel, Choices& choices) : kernel_(kernel), choices_(choices) {}

  /// Returns false if the kernel has nothing of the kind that was drawn.
  bool damage() {
    switch (choices_.between(0, 15)) {
      case 0:
      case 1: return change_one<Compute>([&](Compute& s) { s.op = other_operation(s.op); });
      case 2:
        return change_one<Compute>(
            [&](Compute& s) { std::swap(s.operands.back(), s.operands[s.operands.size() / 3]); });
      case 3:
        return change_one<Compute>([&](Compute& s) { replace(s.operands[choices_.index_below(s.operands.size())]); });
      case 4: return change_one<Compute>([&](Compute& s) { replace(s.result); });
      case 5: return change_one<kernel::Constant>([&](kernel::Constant& s) { change(s); });
      case 6:
        return change_one<kernel::Shuffle>(
            [&](kernel::Shuffle& s) { s.lane_mask = choices_.one_of<int64_t>({0, 1, 2, 3, 4, 8, 16, 31}); });
      case 7: return change_one<kernel::IndexValue>([&](kernel::IndexValue& s) { s.index = rearranged(s.index); });
      case 8: return change_one<Transfer>([&](Transfer& s) { change_lanes(s); });
      case 9: return change_one<Transfer>([&](Transfer& s) { s.index = rearranged(s.index); });
      case 10: return change_one<Transfer>([&](Transfer& s) { change_buffer(s); });
      case 11: return change_one<kernel::Split>([&](kernel::Split& s) { change(s); });
      case 12:
        return change_one<kernel::For>(
            [&](kernel::For& s) { kernel_.variables[s.var].extent += choices_.one_of<int64_t>({-1, 1}); });
      case 13: return round_somewhere();
      default: return move_a_statement();
    }
  }

 private:
  template <class Statement, class Change>
  bool change_one(const Change& change) {
    const std::vector<Statement*> all = statements_of<Statement>(kernel_);
    if (!all.empty()) change(*choices_.one_of(all));
    return !all.empty();
  }

  ScalarOp other_operation(ScalarOp op) {
    std::vector<ScalarOp> alike = {op};
    for (size_t number = 0; number < kernel::kScalarOpCount; ++number) {
      const auto other = static_cast<ScalarOp>(number);
      if (other != op && arity_of(other) == arity_of(op) && is_comparison(other) == is_comparison(op))
        alike.push_back(other);
    }
    return choices_.one_of(alike);
  }

  /// Registers with near numbers are most often assigned by now.
  void replace(RegId& reg) {
    std::vector<RegId> alike;
    for (RegId other : kernel_.registers.ids()) {
      const int64_t distance = static_cast<int64_t>(reg) - static_cast<int64_t>(other);
      if (kernel_.registers[other] == kernel_.registers[reg] && other != reg && distance > -3 && distance < 24)
        alike.push_back(other);
    }
    if (!alike.empty()) reg = choices_.one_of(alike);
  }

  void change(kernel::Constant& constant) {
    if (is_float(kernel_.registers[constant.result])) {
      constant.real = choices_.one_of<double>({0, -0.0, 1, -1, -constant.real, constant.real * 2, HUGE_VAL, -HUGE_VAL});
    } else {
      constant.integer = choices_.one_of<int64_t>({0, 1, constant.integer ^ 1, constant.integer / 2});
    }
  }

  /// Runs a variable backwards or exchanges two, which tends to keep the elements that are touched.
  Affine rearranged(const Affine& index) {
    if (index.is_constant() || choices_.percent(15)) return index + choices_.one_of<int64_t>({-1, 1});
    const VarId a = choices_.one_of(index.variables());
    const VarId b = choices_.one_of(index.variables());
    if (a == b)
      return index + Affine::of(a, -2 * index.stride(a)) + (index.stride(a) * (kernel_.variables[a].extent - 1));
    return index + Affine::of(a, index.stride(b) - index.stride(a)) + Affine::of(b, index.stride(a) - index.stride(b));
  }

  void change_lanes(Transfer& transfer) {
    RegId& lane = transfer.lanes[choices_.index_below(transfer.lanes.size())];
    if (transfer.lanes.size() == 1 || choices_.percent(30)) {
      replace(lane);
    } else {
      std::swap(lane, transfer.lanes[choices_.index_below(transfer.lanes.size())]);
    }
  }

  void change_buffer(Transfer& transfer) {
    Transfer& other = *choices_.one_of(statements_of<Transfer>(kernel_));
    if (other.buffer.kind == transfer.buffer.kind) std::swap(other.buffer, transfer.buffer);
    if (&other == &transfer) transfer.adds = !transfer.adds;
  }

  void change(kernel::Split& split) {
    if (split.coordinates.size() > 1 && choices_.percent(50)) {
      std::swap(split.coordinates.front(), split.coordinates.back());
    } else {
      split.flat = rearranged(split.flat);
    }
  }

  bool round_somewhere() {
    kernel::Body& body = *choices_.one_of(bodies_of(kernel_));
    const auto at = body.begin() + static_cast<ptrdiff_t>(choices_.index_below(body.size() + 1));
    const auto* compute = at == body.end() ? nullptr : std::get_if<Compute>(&at->content);
    if (compute == nullptr) return false;
    const RegId reg = compute->result;
    const RegId narrow = kernel_.registers.add(is_float(kernel_.registers[reg])
                                                   ? choices_.one_of({DType::F16, DType::BF16, DType::F32, DType::F64})
                                                   : DType::I8);
    body.insert(at + 1, {{Compute{narrow, ScalarOp::Cast, {reg}}}, {Compute{reg, ScalarOp::Cast, {narrow}}}});
    return true;
  }

  bool move_a_statement() {
    kernel::Body& body = *choices_.one_of(bodies_of(kernel_));
    if (body.size() < 2) return false;
    const auto at = body.begin() + static_cast<ptrdiff_t>(choices_.index_below(body.size() - 1));
    const int64_t way = choices_.between(0, 2);
    if (way == 0) body.erase(at);
    if (way == 1) body.insert(at, kernel::Statement(*at));
    if (way == 2) std::iter_swap(at, at + 1);
    return true;
  }

  kernel::Kernel& kernel_;
  Choices& choices_;
};

}  // namespace

void damage_values(kernel::Kernel& kernel, Choices& choices) {
  constexpr int kMostDraws = 20;
  for (int draw = 0; draw < kMostDraws && !Damager(kernel, choices).damage(); ++draw) continue;
}

}  // namespace fuseproof::test
