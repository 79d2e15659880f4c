#include "fuzz/reduce/reduce.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "fuzz/reduce/complexity.h"
#include "fuzz/reduce/edits.h"
#include "fuzz/reduce/traits.h"

namespace fuseproof::fuzz {
namespace {

using Edit = bool (*)(Candidate&);

/// Those that remove much for few checks come first, and sizes come early because they decide what a check costs.
constexpr auto kEdits = std::to_array<Edit>({
    keep_one_call,    declare_inputs,    keep_one_output,   remove_unused,    remove_many,   shrink_size,
    drop_call,        drop_output,       inline_call,       remove_statement, flatten_block, bypass_statement,
    feed_from_caller, drop_yield,        trim_custom_op,    drop_parameter,   detach_input,  drop_axis,
    simplify_dtype,   simplify_operator, simplify_argument, make_constant,    simplify_data,
});

bool is_same_failure(const std::vector<Alarm>& original, const std::vector<Alarm>& other) {
  const auto symptom = [](const Alarm& alarm) { return std::tie(alarm.oracle, alarm.kind, alarm.pass); };
  const auto still_objects = [&](const Alarm& alarm) {
    return std::ranges::count(other, alarm.oracle, &Alarm::oracle) > 0;
  };
  return !other.empty() && symptom(other[0]) == symptom(original[0]) && std::ranges::all_of(original, still_objects);
}

/// Each is the setup with one option back at its default. The target, the stages and the fault say what is being
/// tested, and so they stay.
std::vector<Setup> plainer_setups(const Setup& setup) {
  std::vector<Setup> all;
  const auto reset = [&](const auto& change) {
    Setup plainer = setup;
    change(plainer.options);
    if (to_flags(plainer) != to_flags(setup)) all.push_back(std::move(plainer));
  };
  for (const auto field : {&Target::max_threads, &Target::vector_bytes, &Target::shared_bytes, &Target::register_bytes,
                           &Target::multiprocessors, &Target::l1_bytes})
    reset([&](Options& options) { options.target.*field = Target{}.*field; });
  reset([](Options& options) { options.scheduler = ReductionScheduler::Auto; });
  reset([](Options& options) { options.keep_f32 = false; });
  reset([](Options& options) { options.policy = Policy::Auto; });
  for (Pass pass : setup.options.disabled) reset([&](Options& options) { options.disabled.erase(pass); });
  if (setup.spelling != 0) all.emplace_back(setup).spelling = 0;
  for (const auto& [key, value] : setup.outside.options) all.emplace_back(setup).outside.options.erase(key);
  return all;
}

/// Each is the setup with fewer companions, most of them first, or with the plainest program in the place of one.
std::vector<Setup> plainer_batches(const Setup& setup) {
  const Companion plainest{"graph(%x: i64[1]) {\n  %y = neg(%x)\n  return %y\n}\n"};
  std::vector<Setup> all;
  if (!setup.batch.empty()) all.emplace_back(setup).batch = {};
  for (const auto side : {&Batch::before, &Batch::after}) {
    const auto size = std::ssize(setup.batch.*side);
    for (ptrdiff_t count = size; count > 0; count /= 2) {
      for (ptrdiff_t first = 0; first < size; first += count) {
        std::vector<Companion>& kept = all.emplace_back(setup).batch.*side;
        kept.erase(kept.begin() + first, kept.begin() + std::min(first + count, size));
      }
    }
  }
  for (const auto side : {&Batch::before, &Batch::after}) {
    for (size_t i = 0; i < (setup.batch.*side).size(); ++i) {
      if ((setup.batch.*side)[i] != plainest) (all.emplace_back(setup).batch.*side)[i] = plainest;
    }
  }
  return all;
}

std::string cause_of(const Failure& failure) {
  return fmt::format("{}{}{}{}", symptom_of(failure.alarms.at(0)), failure.guilty_pass.empty() ? "" : ", in ",
                     failure.guilty_pass, failure.setup.batch.empty() ? "" : ", in a batch");
}

/// A wrong number from inside a kernel, or from an outside compiler, has only the operators to tell one bug from
/// another.
std::string suspects_of(const Failure& failure) {
  if (failure.setup.is_outside()) {
    const Traits traits = telling_traits_of(parse_program(failure.text));
    return traits.empty() ? "" : fmt::format(", with {}", fmt::join(traits, " "));
  }
  const bool is_in_a_kernel = failure.guilty_pass.empty() || failure.guilty_pass == name_of(Pass::Fuse);
  if (failure.alarms[0].oracle != Oracle::Comparison || !is_in_a_kernel) return "";
  std::set<std::string> computing;
  for (const std::string& name : operators_of(parse_program(failure.text))) {
    const auto op = std::ranges::find(all_ops(), name, &OpInfo::name);
    if (op == all_ops().end() || (op->family != Family::Create && op->family != Family::View)) computing.insert(name);
  }
  return computing.empty() ? "" : fmt::format(", with {}", fmt::join(computing, " "));
}

bool has_empty_tensor(const Program& program) {
  const TypeTable types = infer_types(program.graph, reference::signature_of(program, 0).types());
  return std::ranges::any_of(types, [](const TensorType& type) { return element_count(type.shape) == 0; });
}

class Reducer {
 public:
  Reducer(std::string text, Setup setup, const std::vector<Alarm>& alarms, const Judge& judge, Seconds time)
      : judge_(judge),
        original_(alarms),
        time_(time),
        text_(std::move(text)),
        setup_(std::move(setup)),
        alarms_(alarms) {}

  Reduction run() {
    // Printing drops the comments and changes the lines, so the alarms are asked for again.
    const Program program = parse_program(text_);
    complexity_ = complexity_of(program);
    adopt(print_program(program), setup_);

    for (bool has_shrunk = true; has_shrunk && !is_late();) {
      has_shrunk = false;
      // Companions make every check slow, so they go first.
      while (adopt_any(plainer_batches(setup_))) has_shrunk = true;
      for (const Edit edit : kEdits) has_shrunk = exhaust(edit) || has_shrunk;
      // Options go last of all, since a small target lets the shapes be small.
      has_shrunk = has_shrunk || adopt_any(plainer_setups(setup_));
    }
    const bool ran_out_of_time = is_late();

    Candidate renamed(text_, 0);
    rename_values(renamed);
    if (!ran_out_of_time) adopt(print_program(renamed.program()), setup_);

    Failure failure = unreduced(text_, setup_, alarms_);
    failure.script = script_;
    if (!setup_.is_outside()) blame(failure);
    failure.cause = cause_of(failure) + suspects_of(failure);
    return {std::move(failure), checks_, ran_out_of_time};
  }

 private:
  bool is_late(double share = 1) const { return Clock::now() - start_ > time_ * share; }

  Judgement ask(const std::string& text, const Setup& setup) {
    ++checks_;
    return judge_(text, setup);
  }

  /// Makes this the current case if it still fails.
  bool adopt(const std::string& program, const Setup& setup) {
    std::string text = options_directive(setup) + program + batch_directives(setup.batch);
    if (!tried_.insert(text).second) return false;
    Judgement judgement = ask(text, setup);
    if (!is_same_failure(original_, judgement.alarms)) return false;
    text_ = std::move(text);
    setup_ = setup;
    alarms_ = std::move(judgement.alarms);
    script_ = std::move(judgement.script);
    return true;
  }

  bool adopt_if_simpler(const Program& edited) {
    const Complexity complexity = complexity_of(edited);
    if (complexity >= complexity_) return false;
    const std::string text = print_program(edited);
    try {
      // To another compiler's maintainers, an empty tensor makes a common bug look like a corner case.
      if (const Program valid = read_program(text);
          setup_.is_outside() && has_empty_tensor(valid) && !has_empty_tensor(parse_program(text_)))
        return false;
    } catch (const Error&) {
      return false;
    }
    if (!adopt(text, setup_)) return false;
    complexity_ = complexity;
    return true;
  }

  /// After a change is adopted, the next one has its number.
  bool exhaust(Edit edit) {
    bool has_shrunk = false;
    for (size_t choice = 0; !is_late();) {
      Candidate candidate(text_, choice);
      if (!edit(candidate)) break;
      const bool is_adopted = adopt_if_simpler(candidate.program());
      has_shrunk = has_shrunk || is_adopted;
      choice += is_adopted ? 0 : 1;
    }
    return has_shrunk;
  }

  bool adopt_any(const std::vector<Setup>& setups) {
    if (setups.empty()) return false;
    const std::string program = print_program(parse_program(text_));
    return std::ranges::any_of(setups, [&](const Setup& plainer) { return !is_late() && adopt(program, plainer); });
  }

  bool passes_with(const Setup& setup) { return !is_late(2) && ask(text_, setup).result == Result::Pass; }

  void blame(Failure& failure) {
    for (const Named<Pass>& pass : kPasses) {
      Setup without = setup_;
      if (without.options.disabled.insert(pass.value).second && passes_with(without))
        failure.cures.emplace_back(pass.name);
    }
    // An earlier pass that the failure needs has only set the stage for the last.
    if (failure.guilty_pass.empty() && !failure.cures.empty()) failure.guilty_pass = failure.cures.back();

    // Where several passes can each cause it, the first to do so is found by going back from the end.
    Setup without = setup_;
    for (auto pass = kPasses.rbegin(); pass != kPasses.rend() && failure.guilty_pass.empty(); ++pass) {
      if (without.options.disabled.insert(pass->value).second && passes_with(without)) failure.guilty_pass = pass->name;
    }
  }

  const Judge& judge_;
  const std::vector<Alarm>& original_;
  Seconds time_;
  Clock::time_point start_ = Clock::now();
  int64_t checks_ = 0;
  std::set<std::string> tried_;

  // The simplest case so far.
  std::string text_;
  Setup setup_;
  std::vector<Alarm> alarms_;
  Script script_;
  Complexity complexity_;
};

}  // namespace

std::string symptom_of(const Alarm& alarm) {
  return fmt::format("{}{}{}", name_of(alarm.oracle), alarm.kind.empty() ? "" : ": ", alarm.kind);
}

Failure unreduced(std::string text, const Setup& setup, std::vector<Alarm> alarms) {
  Failure failure{std::move(text), setup, std::move(alarms)};
  if (!failure.text.empty()) failure.operators = std::ssize(operators_of(parse_program(failure.text)));
  failure.guilty_pass = failure.alarms.at(0).pass;
  failure.cause = cause_of(failure);
  return failure;
}

Reduction reduce(const std::string& text, const Setup& setup, const std::vector<Alarm>& alarms, const Judge& judge,
                 Seconds time) {
  return Reducer(text, setup, alarms, judge, time).run();
}

std::string explain(const Failure& failure) {
  std::string text;
  for (const Alarm& alarm : failure.alarms) text += fmt::format("{}: {}\n", name_of(alarm.oracle), alarm.message);
  if (failure.guilty_pass.empty()) return text;
  text += (failure.setup.is_outside() ? "first wrong stage: " : "guilty pass: ") + failure.guilty_pass;
  if (!failure.cures.empty())
    text += fmt::format("; the case passes with --disable {}", fmt::join(failure.cures, " or --disable "));
  return text + "\n";
}

}  // namespace fuseproof::fuzz
