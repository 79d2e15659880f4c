// The low five bits of the thread's number are variables of their own, so a shuffle is the substitution b := 1 - b. To
// combine a term with its own shuffle is to fold over that bit, which keeps a butterfly as small as one of its leaves.

#include "oracle/checker/values/thread_run.h"

#include <algorithm>
#include <ranges>

#include "oracle/checker/values/contests.h"
#include "oracle/checker/values/kernel_survey.h"
#include "oracle/checker/values/loops.h"
#include "oracle/checker/values/walk.h"

namespace fuseproof::checker::values {
namespace {

using kernel::BufferKind;
using kernel::RegId;

constexpr size_t kLaneBits = 5;
/// Unrolled loops may repeat a statement this often.
constexpr int64_t kMostRepeats = 256;

class Runner {
 public:
  Runner(Terms& terms, const kernel::Kernel& kernel, const std::vector<Operand>& reads)
      : terms_(terms),
        indices_(terms.indices),
        kernel_(kernel),
        reads_(reads),
        survey_(kernel),
        variables_(kernel.variables.size()),
        registers_(kernel.registers.size()),
        log_(terms, declare_numbers()) {}

  ThreadRun run() && {
    run(kernel_.body);
    result_.stores = std::move(log_).global_stores();
    result_.uses_every_lookup = uses_every_lookup();
    return std::move(result_);
  }

 private:
  /// The register holds `term` as the thread has it whose lane is ours xor `mask`.
  struct Held {
    std::optional<TermId> term;
    int64_t mask = 0;
    bool operator==(const Held&) const = default;
  };

  std::vector<AtomId> declare_numbers() {
    const auto declare = [&](std::vector<AtomId>& list, const std::string& name, int64_t extent) {
      if (extent == 1) return Index();
      scope_ |= indices_[list.emplace_back(indices_.variable(name, extent))].free;
      return Index::of(list.back());
    };
    for (VarId var : kernel_.block_vars)
      variables_[index_of(var)] =
          declare(result_.block_variables, kernel_.variables[var].name, kernel_.variables[var].extent);
    bool takes_bits = survey_.has_shuffles();
    for (VarId var : std::views::reverse(kernel_.thread_vars)) {
      auto [name, extent] = kernel_.variables[var];
      Index& index = variables_[index_of(var)];
      int64_t weight = 1;
      for (; takes_bits && bits_.size() < kLaneBits && extent % 2 == 0; extent /= 2, weight *= 2) {
        index.add(declare(result_.thread_variables, fmt::format("bit{}", bits_.size()), 2), weight);
        bits_.push_back(result_.thread_variables.back());
      }
      takes_bits &= extent == 1;
      index.add(declare(result_.thread_variables, name, extent), weight);
    }
    return result_.thread_variables;
  }

  Index index(const Affine& affine) const { return index_of(affine, variables_); }
  void assign(RegId reg, TermId term) { registers_[reg] = {term}; }

  TermId value_of(const Held& held) {
    if (!held.term) return terms_.unknown("a register has no value");
    if (held.mask == 0) return *held.term;
    if (held.mask >> bits_.size() != 0)
      return terms_.unknown("the lanes of a warp are not bits of the thread's numbers");
    Bindings flips;
    for (size_t bit = 0; bit < bits_.size(); ++bit) {
      if ((held.mask >> bit) % 2 == 1) flips.emplace_back(bits_[bit], Index(1) - Index::of(bits_[bit]));
    }
    return Substitution(terms_, flips)(*held.term);
  }
  TermId read(RegId reg) { return value_of(registers_[reg]); }

  /// Returns the bit in which the two registers' threads differ, if they hold one term.
  std::optional<AtomId> butterfly(RegId a, RegId b) const {
    const auto mask = static_cast<uint64_t>(registers_[a].mask ^ registers_[b].mask);
    if (registers_[a].term != registers_[b].term || !std::has_single_bit(mask) || mask >> bits_.size() != 0)
      return std::nullopt;
    return bits_[static_cast<size_t>(std::countr_zero(mask))];
  }
  RegId unshuffled(RegId a, RegId b) const { return registers_[a].mask == 0 ? a : b; }

  void run(const kernel::Body& body) {
    for (size_t at = 0; at < body.size(); ++at) {
      if (const std::optional<Contest> contest = contest_at(kernel_, body, at)) {
        run(*contest);
        ++at;
      } else {
        std::visit([&](const auto& statement) { run(statement); }, body[at].content);
      }
    }
  }

  void run(const Contest& contest) {
    const auto& [op, challenger, holder, winner] = contest;
    const auto pair_in = [&](const std::array<RegId, 2>& regs) { return terms_.pair(read(regs[0]), read(regs[1])); };
    const std::optional<AtomId> bit = butterfly(challenger[0], holder[0]);
    const bool is_butterfly =
        bit && bit == butterfly(challenger[1], holder[1]) && registers_[holder[0]].mask == registers_[holder[1]].mask;
    const TermId best = is_butterfly ? terms_.fold(op, *bit, pair_in(holder))
                                     : terms_.apply(op, {pair_in(holder), pair_in(challenger)});
    for (size_t field = 0; field < 2; ++field) assign(winner.at(field), terms_.field(best, field));
    partners_[winner[0]] = winner[1];
  }

  void run(const kernel::Compute& compute) {
    const auto& [result, op, sources] = compute;
    const Identities* row = identities_of(op);
    if (const auto bit = row != nullptr && row->neutral != nullptr ? butterfly(sources[0], sources[1]) : std::nullopt) {
      assign(result, terms_.fold(op, *bit, read(unshuffled(sources[0], sources[1]))));
      return;
    }
    std::array<TermId, 3> operands{};
    std::ranges::transform(sources, operands.begin(), [&](RegId reg) { return read(reg); });
    assign(result, term_of(terms_, op, kernel_.registers[result], std::span(operands).first(sources.size())));
  }

  void run(const kernel::Transfer& transfer) {
    Index first = index(transfer.index);
    for (const auto& [var, check] : checks_) {
      if (transfer.index.stride(var) == 0) first.add(check);
    }
    if (transfer.is_store) {
      Store store{&transfer, first, {}, guards_};
      for (RegId lane : transfer.lanes) store.lanes.push_back(read(lane));
      log_.add(std::move(store));
      return;
    }
    const auto [kind, number] = transfer.buffer;
    for (size_t lane = 0; lane < transfer.lanes.size(); ++lane) {
      Index element = first + (transfer.lane_stride * static_cast<int64_t>(lane));
      assign(transfer.lanes[lane], kind == BufferKind::Read
                                       ? terms_.element(reads_[number].source, reads_[number].dtype, std::move(element))
                                       : log_.load(transfer.buffer, element, guards_));
    }
  }

  void run(const kernel::Constant& constant) {
    assign(constant.result, term_of(terms_, constant, kernel_.registers[constant.result]));
  }
  void run(const kernel::IndexValue& value) { assign(value.result, terms_.position(index(value.index))); }
  void run(const kernel::Barrier& /*barrier*/) {}

  void run(const kernel::Shuffle& shuffle) {
    const Held source = registers_[shuffle.source];
    registers_[shuffle.result] = {source.term, source.mask ^ shuffle.lane_mask};
  }

  void run(const kernel::Lookup& lookup) {
    const int64_t extent = kernel_.variables[lookup.var].extent;
    const TermId source = read(lookup.source);
    variables_[index_of(lookup.var)] = terms_.looked_up(source, extent, 1, ++lookups_so_far_);
    checks_.emplace_back(lookup.var, terms_.looked_up(source, extent, 0, lookups_so_far_));
    run(lookup.body);
    checks_.pop_back();
  }

  /// An index is compared with the graph's only as a part of what is stored. Any other could fail where the graph does
  /// not.
  bool uses_every_lookup() {
    if (lookups_so_far_ == 0) return true;
    std::vector<TermId> stored;
    for (const Store& store : result_.stores) {
      for (TermId lane : store.lanes) stored.push_back(terms_.update(store.index, lane));
    }
    std::set<size_t> used;
    for (AtomId datum : data_under(terms_, stored)) used.insert(indices_[datum].origin);
    return used.size() == lookups_so_far_;
  }

  void run(const kernel::Split& split) {
    const Range range{index(split.flat), kernel_.count(split.coordinates)};
    if (range.index.is_constant() && (range.index.offset() < 0 || range.index.offset() >= range.count)) return;
    Shape shape;
    for (VarId var : split.coordinates) shape.push_back(kernel_.variables[var].extent);
    terms_.splits.insert(shape);
    const std::vector<Index> point = indices_.coordinates(range.index, shape);
    for (size_t axis = 0; axis < point.size(); ++axis) variables_[index_of(split.coordinates[axis])] = point[axis];

    const IdVector<RegId, Held> before = registers_;
    guards_.push_back(range);
    run(split.body);
    guards_.pop_back();
    for (size_t number = 0; number < registers_.size(); ++number) {
      const auto reg = static_cast<RegId>(number);
      if (registers_[reg] == before[reg]) continue;
      registers_[reg] = before[reg].term ? Held{terms_.guarded(range, read(reg), value_of(before[reg]))} : Held{};
    }
  }

  void run(const kernel::For& loop) {
    const auto& [name, extent] = kernel_.variables[loop.var];
    const bool is_unrolled = extent <= 1 || (survey_.picks_registers(loop) && extent <= kMostRepeats / repeats_);
    if (!is_unrolled) {
      sum_up(loop, indices_.variable(name, extent));
      return;
    }
    repeats_ *= extent;
    for (int64_t iteration = 0; iteration < extent; ++iteration) {
      variables_[index_of(loop.var)] = Index(iteration);
      run(loop.body);
    }
    repeats_ /= extent;
  }

  void sum_up(const kernel::For& loop, AtomId variable) {
    variables_[index_of(loop.var)] = Index::of(variable);
    const Variables marker = indices_[indices_.variable("", 1)].free;
    const Variables outer_scope = std::exchange(scope_, scope_ | indices_[variable].free);
    std::map<RegId, Carried> open;
    for (RegId reg : survey_.assigned_in(loop)) {
      if (!registers_[reg].term) continue;
      const TermId placeholder = terms_.carried(placeholders_++, kernel_.registers[reg], scope_ | marker);
      open[reg] = {{placeholder}, read(reg)};
      assign(reg, placeholder);
    }
    const size_t mark = log_.start_loop(loop);
    run(loop.body);
    scope_ = outer_scope;

    std::vector<std::vector<RegId>> groups;
    std::vector<Carried> carried;
    for (auto& [reg, each] : open) each.next = read(reg);
    for (const auto& [value, position] : partners_) {
      if (!open.contains(value) || !open.contains(position)) continue;
      const Carried a = open.extract(value).mapped();
      const Carried b = open.extract(position).mapped();
      groups.push_back({value, position});
      carried.push_back(
          {{a.placeholders[0], b.placeholders[0]}, terms_.pair(a.initial, b.initial), terms_.pair(a.next, b.next)});
    }
    for (auto& [reg, each] : open) {
      groups.push_back({reg});
      carried.push_back(std::move(each));
    }
    Substitution close = close_loop(terms_, variable, marker, carried);
    log_.end_loop(mark, variable, close);
    keep_last_values(loop, variable, close, groups);
    for (size_t i = 0; i < groups.size(); ++i) {
      for (size_t field = 0; field < groups[i].size(); ++field)
        assign(groups[i][field], groups[i].size() == 1 ? carried[i].result : terms_.field(carried[i].result, field));
    }
  }

  /// A register that the loop does not carry has what the last iteration left in it.
  void keep_last_values(const kernel::For& loop, AtomId variable, Substitution& close,
                        const std::vector<std::vector<RegId>>& carried) {
    for (RegId reg : std::views::join(carried)) registers_[reg] = {};
    Substitution at_the_end(terms_, {{variable, Index(indices_[variable].extent - 1)}});
    for (RegId reg : survey_.assigned_in(loop)) {
      const bool is_needed = registers_[reg].term && survey_.is_read_after(reg, loop);
      registers_[reg] = is_needed ? Held{at_the_end(close(read(reg)))} : Held{};
    }
  }

  Terms& terms_;
  Indices& indices_;
  const kernel::Kernel& kernel_;
  const std::vector<Operand>& reads_;
  KernelSurvey survey_;
  ThreadRun result_;
  std::vector<AtomId> bits_;
  Variables scope_;  ///< These are the numbers of the block, of the thread and of the iterations that are running.
  std::vector<Index> variables_;
  IdVector<RegId, Held> registers_;
  StoreLog log_;
  std::vector<Range> guards_;
  std::vector<std::pair<VarId, Index>> checks_;  ///< There is one for each lookup around the current statement.
  size_t lookups_so_far_ = 0;
  std::map<RegId, RegId> partners_;  ///< A register that holds the value of a pair has that of its position here.
  int64_t placeholders_ = 0;
  int64_t repeats_ = 1;
};

}  // namespace

ThreadRun run_any_thread(Terms& terms, const kernel::Kernel& kernel, const std::vector<Operand>& reads) {
  return Runner(terms, kernel, reads).run();
}

TermId term_of(Terms& terms, const kernel::Constant& constant, DType dtype) {
  const TermId term = terms.constant(dtype, {constant.integer, constant.real});
  const bool fits = term == terms.constant(dtype, reference::convert({constant.integer, constant.real}, dtype, dtype));
  return fits ? term : terms.unknown(fmt::format("a constant is no {}", name_of(dtype)));
}

TermId term_of(Terms& terms, kernel::ScalarOp op, DType dtype, std::span<const TermId> operands) {
  return op == ScalarOp::Move || op == ScalarOp::Cast ? terms.cast(operands[0], dtype) : terms.apply(op, operands);
}

}  // namespace fuseproof::checker::values
