// Text order is the order of execution. Tuples, bitcasts and calls only pass values on, a fusion is one step, and
// XLA's phis are the plan's. No live range is read: the checker derives them all.

#include "oracle/import/xla_plan.h"

#include <algorithm>
#include <set>
#include <span>

#include "compiler/plan/validate.h"
#include "oracle/import/asynchronous.h"
#include "oracle/import/opcodes.h"
#include "oracle/import/xla_collisions.h"
#include "oracle/import/xla_step.h"

namespace fuseproof::xla {
namespace {

/// This stands for any number of iterations, since the checker runs a loop to a fixed point.
constexpr int64_t kAnyIterations = 1'000'000;
constexpr int kDeepestNest = 100;
constexpr size_t kMostInstructions = 2'000'000;

Leaves tuple_of(const std::vector<const Leaves*>& parts) {
  Leaves tuple;
  for (size_t i = 0; i < parts.size(); ++i) {
    for (const auto& [path, value] : *parts[i]) {
      Shape longer = {static_cast<int64_t>(i)};
      longer.insert(longer.end(), path.begin(), path.end());
      tuple[longer] = value;
    }
  }
  return tuple;
}

plan::Item reading(const Instruction& instruction, const std::vector<plan::ValueId>& needed) {
  plan::Step step{instruction.name, {instruction.loc.line}, {}, 0, {}, {}, {}};
  for (plan::ValueId value : needed) step.reads.push_back({value, std::nullopt, std::nullopt});
  return {std::move(step)};
}

plan::Item reading(const Instruction& instruction, const Leaves& needed) {
  std::vector<plan::ValueId> values;
  for (const auto& [path, value] : needed) values.push_back(value);
  return reading(instruction, values);
}

const Instruction& parameter_of(const Computation& computation, const Instruction& caller) {
  const auto found = std::ranges::find(computation.instructions, "parameter", &Instruction::opcode);
  if (found == computation.instructions.end())
    bad_input(caller.loc, "%{} calls a computation without a parameter", caller.name);
  return *found;
}

/// Whether the result has the very bytes of the one operand.
bool copies_bytes(const Module& module, const Computation& computation, const Instruction& instruction) {
  if (instruction.operands.size() != 1 || instruction.is_tuple) return false;
  const auto keeps_layout = [](const Computation& within, const Instruction& copy) {
    return copy.opcode == "copy" && copy.operands.size() == 1 &&
           within.instructions[copy.operands[0]].leaves == copy.leaves;
  };
  if (instruction.opcode != "fusion") return keeps_layout(computation, instruction);
  const Computation& fused = *module.called(instruction, "calls")[0];
  return std::ranges::all_of(fused.instructions, [&](const Instruction& inner) {
    return inner.opcode == "parameter" || inner.opcode == "bitcast" || keeps_layout(fused, inner);
  });
}

struct Constant {
  const Instruction* instruction;
  plan::ValueId value;
};

/// An asynchronous operation that has not ended.
struct Running {
  Leaves results;
  std::vector<plan::ValueId> busy;
};

std::vector<Leaves> arguments_of(const std::vector<const Leaves*>& operands) {
  std::vector<Leaves> arguments;
  arguments.reserve(operands.size());
  for (const Leaves* operand : operands) arguments.push_back(*operand);
  return arguments;
}

class Lowering {
 public:
  Lowering(const std::shared_ptr<const Module>& module, const BufferAssignment& assignment)
      : module_(*module), values_(assignment, imported_), collisions_(module) {}

  ImportedPlan run() && {
    if (!module_.is_scheduled) unsupported({1, 1}, "the module is not scheduled, so its order is not known");
    const Computation& entry = module_.computations.at(module_.entry);
    std::vector<Leaves> arguments(entry.instructions.size());
    for (const Instruction& instruction : entry.instructions) {
      if (instruction.opcode != "parameter") continue;
      if (instruction.parameter >= arguments.size()) bad_input(instruction.loc, "the parameter's number is too large");
      require_plain_shape(instruction);
      arguments[instruction.parameter] = add_parameter(instruction);
    }
    add_exit(arguments, lower(entry, arguments, imported_.plan.body));
    plan::validate(imported_.plan);
    imported_.confirm = std::move(collisions_);
    return std::move(imported_);
  }

 private:
  static void require_plain_shape(const Instruction& instruction) {
    for (const Leaf& leaf : instruction.leaves) {
      if (!leaf.unsupported_form.empty())
        unsupported(instruction.loc, "%{} has {}", instruction.name, leaf.unsupported_form);
    }
  }

  Leaves add_parameter(const Instruction& instruction) {
    Leaves leaves = values_.add_all(instruction);
    for (const auto& [path, value] : leaves) {
      imported_.plan.at_entry.push_back(value);
      const Allocation& allocation = values_.allocation_of(value);
      if (allocation.parameter == static_cast<int64_t>(instruction.parameter) && values_[value].offset == 0) continue;
      values_.object(fmt::format("{} is parameter {}, but the caller does not put that at allocation {}+{}",
                                 values_[value].name, instruction.parameter, allocation.number, values_[value].offset));
    }
    return leaves;
  }

  /// Its computation may be called many times, and equal constants may have one place. Either way there is one value.
  Leaves add_constant(const Instruction& instruction) {
    Leaves leaves = values_.add_all(instruction);
    for (auto& [path, value] : leaves) {
      if (const Allocation& allocation = values_.allocation_of(value); !allocation.is_constant)
        values_.object(
            fmt::format("{} is a constant, but allocation {} holds none", values_[value].name, allocation.number));
      const auto [found, is_new] =
          constants_.try_emplace({values_[value].space, values_[value].offset}, Constant{&instruction, value});
      if (!is_new && are_equal(*found->second.instruction, instruction)) {
        value = found->second.value;
      } else {
        imported_.plan.at_entry.push_back(value);
      }
    }
    return leaves;
  }

  static bool are_equal(const Instruction& a, const Instruction& b) {
    if (&a == &b) return true;
    if (a.is_tuple || a.leaves != b.leaves || a.literal != b.literal) return false;
    if (a.literal.find("...") != std::string::npos)
      unsupported(b.loc, "the constants %{} and %{} have one place, and the dump leaves out their elements", a.name,
                  b.name);
    return true;
  }

  /// Constants, results and the parameters that are not donated stay live to the end.
  void add_exit(const std::vector<Leaves>& arguments, const Leaves& results) {
    std::set<plan::ValueId> kept(imported_.plan.at_entry.begin(), imported_.plan.at_entry.end());
    for (const auto& [result_path, parameter, path] : module_.donations) {
      if (parameter >= arguments.size() || arguments[parameter].contains(path) != results.contains(result_path))
        bad_input({1, 1}, "input_output_alias names a parameter or a result that the module does not have");
      if (!results.contains(result_path)) continue;
      const plan::ValueId donated = arguments[parameter].at(path);
      kept.erase(donated);
      if (!values_.have_one_place(donated, results.at(result_path)))
        values_.object(fmt::format("{} is donated to the result {}, but they lie apart", values_[donated].name,
                                   values_[results.at(result_path)].name));
    }
    for (const auto& [path, value] : results) {
      kept.insert(value);
      if (!values_.allocation_of(value).may_live_out)
        values_.object(
            fmt::format("the result {} is in an allocation that does not outlive the call", values_[value].name));
    }
    imported_.plan.at_exit.assign(kept.begin(), kept.end());
  }

  Leaves lower(const Computation& computation, const std::vector<Leaves>& arguments, plan::Sequence& steps) {
    count_ += computation.instructions.size();
    if (++depth_ > kDeepestNest || count_ > kMostInstructions)
      unsupported(computation.instructions[0].loc, "calls nest more than {} deep, or reach more than {} instructions",
                  kDeepestNest, kMostInstructions);
    std::vector<Leaves> results(computation.instructions.size());
    std::map<size_t, Running> running;
    for (size_t i = 0; i < results.size(); ++i) {
      const Instruction& instruction = computation.instructions[i];
      require_plain_shape(instruction);
      std::vector<const Leaves*> operands;
      for (size_t operand : instruction.operands) operands.push_back(&results[operand]);
      if (instruction.opcode == "parameter" && instruction.parameter >= arguments.size())
        bad_input(instruction.loc, "nothing is passed for the parameter %{}", instruction.name);
      if (std::optional<Running> operation = start(computation, instruction, operands, steps)) {
        running.emplace(i, std::move(*operation));
        continue;
      }
      if (ends_an_operation(instruction)) {
        results[i] = end(instruction, running, steps);
      } else {
        if (std::ranges::any_of(instruction.operands, [&](size_t operand) { return running.contains(operand); }))
          unsupported(instruction.loc, "%{} uses an asynchronous operation that has not ended", instruction.name);
        results[i] = instruction.opcode == "parameter" ? arguments[instruction.parameter]
                                                       : lower(computation, instruction, operands, steps);
      }
      require_same_arrays(instruction, results[i]);
    }
    if (!running.empty()) {
      const Instruction& open = computation.instructions[running.begin()->first];
      unsupported(open.loc, "%{} does not end in the computation in which it starts", open.name);
    }
    --depth_;
    return std::move(results[computation.root]);
  }

  Leaves add_step(const Computation& computation, const Instruction& instruction,
                  const std::vector<const Leaves*>& operands, Leaves results, plan::Sequence& steps) {
    plan::Step step = step_of(module_, computation, instruction, operands, results, values_);
    collisions_.add(step, computation, instruction, operands, results);
    steps.push_back({std::move(step)});
    return results;
  }

  /// Returns nothing for an instruction that starts no asynchronous operation.
  std::optional<Running> start(const Computation& computation, const Instruction& instruction,
                               const std::vector<const Leaves*>& operands, plan::Sequence& steps) {
    const size_t first = steps.size();
    Leaves results;
    if (instruction.opcode == "async-start") {
      results = lower(*module_.called(instruction, "calls")[0], arguments_of(operands), steps);
    } else if (const std::optional<Started> started = started_by(instruction)) {
      for (const Leaf& leaf : instruction.leaves) {
        if (leaf.bytes() > 0 && (!started->part || (!leaf.path.empty() && leaf.path[0] == started->part)))
          results[leaf.path] = values_.add(instruction, leaf);
      }
      const Leaves own = started->part ? part_of(results, *started->part) : results;
      add_step(computation, started->operation, operands, own, steps);
      // The end of a `recv` gives a tuple of the data and a token.
      if (instruction.opcode != "recv") results = own;
    } else {
      return std::nullopt;
    }
    return Running{std::move(results), busy_values(instruction, std::span(steps).subspan(first), values_)};
  }

  static Leaves end(const Instruction& instruction, std::map<size_t, Running>& running, plan::Sequence& steps) {
    if (instruction.operands.empty() || !running.contains(instruction.operands[0]))
      unsupported(instruction.loc, "%{} ends an operation that does not start in its computation", instruction.name);
    Running operation = std::move(running.extract(instruction.operands[0]).mapped());
    steps.push_back(reading(instruction, operation.busy));
    return std::move(operation.results);
  }

  /// From here on, an instruction's shape can be trusted to describe its values.
  void require_same_arrays(const Instruction& instruction, const Leaves& leaves) const {
    size_t count = 0;
    for (const Leaf& leaf : instruction.leaves) {
      const auto found = leaves.find(leaf.path);
      if (leaf.bytes() != (found == leaves.end() ? 0 : elements_in(values_[found->second], DType::U8)))
        count = leaves.size() + 1;
      count += leaf.bytes() > 0 ? 1 : 0;
    }
    if (count != leaves.size())
      bad_input(instruction.loc, "the shape of %{} does not have the bytes that it is given", instruction.name);
  }

  Leaves lower(const Computation& computation, const Instruction& instruction,
               const std::vector<const Leaves*>& operands, plan::Sequence& steps) {
    const std::string& opcode = instruction.opcode;
    if (opcode == "constant") return add_constant(instruction);
    if (opcode == "tuple") return tuple_of(operands);
    if (opcode == "after-all") return {};
    if (is_plain_step(opcode)) {
      Leaves results = values_.add_all(instruction);
      // A copy onto its own source changes no byte, so the source may still be read after it.
      if (copies_bytes(module_, computation, instruction) && results.size() == 1 && operands[0]->size() == 1 &&
          values_.have_one_place(results.begin()->second, operands[0]->begin()->second))
        return *operands[0];
      return add_step(computation, instruction, operands, std::move(results), steps);
    }
    if (opcode == "call") return lower(*module_.called(instruction, "to_apply")[0], arguments_of(operands), steps);
    if (!operands.empty()) {
      if (opcode == "bitcast" || opcode == "opt-barrier" || opcode == "add-dependency") return *operands[0];
      if (const Shape index = numbers_in(instruction.attribute("index"));
          opcode == "get-tuple-element" && index.size() == 1)
        return part_of(*operands[0], index[0]);
      if (opcode == "while") return lower_while(instruction, *operands[0], steps);
      if (opcode == "conditional") return lower_conditional(instruction, operands, steps);
    }
    unsupported(instruction.loc, "%{} has the opcode {}, which is not understood", instruction.name, opcode);
  }

  void require_joinable(const Instruction& instruction, plan::ValueId a, plan::ValueId b) const {
    if (values_.have_one_place(a, b) && values_[a].type != values_[b].type)
      unsupported(instruction.loc, "%{} passes on {} through a bitcast to another width", instruction.name,
                  values_[b].name);
  }

  // loop { the condition; a step that reads its result; branch { the body } or { nothing } }
  Leaves lower_while(const Instruction& instruction, const Leaves& initial, plan::Sequence& steps) {
    const Computation& condition = *module_.called(instruction, "condition")[0];
    const Computation& body = *module_.called(instruction, "body")[0];
    require_same_arrays(instruction, initial);
    plan::Loop loop{instruction.name, kAnyIterations, std::nullopt, {}, {}};
    Leaves params = initial;
    Leaves results = initial;
    for (const Leaf& leaf : instruction.leaves) {
      if (!values_.has_slot(instruction, leaf)) continue;
      params[leaf.path] = values_.add(parameter_of(condition, instruction), leaf);
      results[leaf.path] = values_.add(instruction, leaf);
    }
    const Leaves test = lower(condition, {params}, loop.body);
    loop.body.push_back(reading(instruction, test));

    plan::Branch branch{"the body of " + instruction.name, std::nullopt, 0, {}, {}, {}};
    const Leaves next = lower(body, {params}, branch.then_body);
    require_same_arrays(instruction, next);
    for (const Leaf& leaf : instruction.leaves) {
      if (leaf.bytes() == 0) continue;
      const plan::ValueId param = params.at(leaf.path);
      // What the body returns unchanged is the initial value itself. Anything else needs a slot.
      if (!values_.has_slot(instruction, leaf) && next.at(leaf.path) == param) continue;
      if (!values_.has_slot(instruction, leaf)) values_.report_missing_slot(instruction, leaf);
      require_joinable(instruction, param, initial.at(leaf.path));
      require_joinable(instruction, param, next.at(leaf.path));
      branch.phis.push_back({values_.add(parameter_of(body, instruction), leaf), next.at(leaf.path), param});
      loop.carried.push_back({initial.at(leaf.path), param, branch.phis.back().result, results.at(leaf.path)});
    }
    loop.body.push_back({std::move(branch)});
    steps.push_back({std::move(loop)});
    return results;
  }

  Leaves lower_conditional(const Instruction& instruction, const std::vector<const Leaves*>& operands,
                           plan::Sequence& steps) {
    const std::vector<const Computation*> arms = instruction.attribute("true_computation").empty()
                                                     ? module_.called(instruction, "branch_computations")
                                                     : std::vector{module_.called(instruction, "true_computation")[0],
                                                                   module_.called(instruction, "false_computation")[0]};
    if (operands.size() != arms.size() + 1)
      bad_input(instruction.loc, "%{} needs an operand for each branch", instruction.name);
    steps.push_back(reading(instruction, *operands[0]));
    return lower_arms(instruction, arms, std::span(operands).subspan(1), 0, steps);
  }

  /// A choice among many is a balanced tree of choices between two.
  Leaves lower_arms(const Instruction& instruction, std::span<const Computation* const> arms,
                    std::span<const Leaves* const> operands, size_t first, plan::Sequence& steps) {
    if (arms.size() == 1) {
      Leaves results = lower(*arms[0], {*operands[0]}, steps);
      require_same_arrays(instruction, results);
      return results;
    }
    const size_t half = arms.size() / 2;
    const bool is_outermost = arms.size() + 1 == instruction.operands.size();
    plan::Branch branch{
        half == 1 ? fmt::format("branch {} of {}", first, instruction.name)
                  : fmt::format("one of the branches {} to {} of {}", first, first + half - 1, instruction.name),
        std::nullopt,
        0,
        {},
        {},
        {}};
    Leaves results = lower_arms(instruction, arms.first(half), operands, first, branch.then_body);
    const Leaves others =
        lower_arms(instruction, arms.subspan(half), operands.subspan(half), first + half, branch.else_body);
    for (const Leaf& leaf : instruction.leaves) {
      if (leaf.bytes() == 0) continue;
      plan::ValueId& result = results.at(leaf.path);
      if (!values_.has_slot(instruction, leaf) && result == others.at(leaf.path)) continue;
      branch.phis.push_back(
          {values_.add(instruction, leaf, is_outermost ? "" : " from " + branch.name), result, others.at(leaf.path)});
      require_joinable(instruction, branch.phis.back().result, result);
      require_joinable(instruction, branch.phis.back().result, others.at(leaf.path));
      result = branch.phis.back().result;
    }
    steps.push_back({std::move(branch)});
    return results;
  }

  const Module& module_;
  ImportedPlan imported_;
  Values values_;
  Collisions collisions_;
  /// The key is a constant's space and offset.
  std::map<std::pair<plan::SpaceId, int64_t>, Constant> constants_;
  int depth_ = 0;
  size_t count_ = 0;
};

}  // namespace

ImportedPlan plan_of(Module module, const BufferAssignment& assignment) {
  return Lowering(std::make_shared<const Module>(std::move(module)), assignment).run();
}

}  // namespace fuseproof::xla
