#include "fuzz/reduce/reduce.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <ranges>
#include <sstream>

#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "fuzz/reduce/complexity.h"
#include "fuzz/reduce/edits.h"
#include "fuzz/reduce/needs.h"

namespace fuseproof::fuzz {
namespace {

constexpr std::string_view kWith = ", with ";

/// The edits that remove much for few checks come first. Sizes come early because they decide what a check costs.
constexpr auto kEdits = std::to_array<Edit>({
    keep_one_call,  declare_inputs,    keep_one_output,   remove_unused, remove_many,      shrink_size,      drop_call,
    drop_output,    inline_call,       remove_statement,  flatten_block, bypass_statement, feed_from_caller, drop_yield,
    trim_custom_op, drop_parameter,    detach_input,      drop_axis,     fix_number,       shorten_lists,    drop_out,
    simplify_dtype, simplify_operator, simplify_argument, make_constant, simplify_data,
});

/// Each is the setup with one option back at its default. The target, the stages and the fault say what is being
/// tested, and so they stay.
std::vector<Setup> plainer_setups(const Setup& setup) {
  std::vector<Setup> all;
  const auto reset = [&](const auto& change) {
    Setup plainer = setup;
    change(plainer.options);
    if (to_flags(plainer) != to_flags(setup)) all.push_back(std::move(plainer));
  };
  for (const auto field : {&DeviceLimits::max_threads, &DeviceLimits::vector_bytes, &DeviceLimits::shared_bytes,
                           &DeviceLimits::register_bytes, &DeviceLimits::multiprocessors, &DeviceLimits::l1_bytes})
    reset([&](Options& options) { options.device.*field = DeviceLimits{}.*field; });
  reset([](Options& options) { options.scheduler = ReductionScheduler::Auto; });
  reset([](Options& options) { options.keep_f32 = false; });
  reset([](Options& options) { options.policy = Policy::Auto; });
  for (Pass pass : setup.options.disabled) reset([&](Options& options) { options.disabled.erase(pass); });
  if (setup.spelling != 0) all.emplace_back(setup).spelling = 0;
  for (const auto& [key, value] : setup.target.options) all.emplace_back(setup).target.options.erase(key);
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

/// A wrong number from inside a kernel has only the operators to tell one bug from another.
std::vector<std::string> suspects_of(const Failure& failure) {
  const bool is_in_a_kernel = failure.guilty_pass.empty() || failure.guilty_pass == name_of(Pass::Fuse);
  if (failure.alarms[0].oracle != Oracle::Comparison || !is_in_a_kernel) return {};
  std::set<std::string> computing;
  for (const std::string& name : operators_of(parse_program(failure.text))) {
    const auto op = std::ranges::find(all_ops(), name, &OpInfo::name);
    if (op == all_ops().end() || (op->family != Family::Create && op->family != Family::View)) computing.insert(name);
  }
  return {computing.begin(), computing.end()};
}

class Reducer {
 public:
  Reducer(std::string text, Setup setup, const std::vector<Alarm>& alarms, const Judge& judge, Seconds time)
      : judge_(judge), original_(alarms), time_(time), now_{std::move(text), std::move(setup), alarms} {}

  Reduction run() {
    // Printing drops the comments and changes the lines, so the alarms are asked for again.
    const Program program = parse_program(now_.text);
    now_.complexity = complexity_of(program);
    if (is_external()) now_.words = words_of(traits_of(now_.text));
    adopt(print_program(program), now_.setup);

    std::vector<std::string> needs;
    bool ran_out_of_time = false;
    do {
      shrink();
      ran_out_of_time = is_late();
      if (is_external()) needs = find_needs(now_.text, [&](const Program& other) { return still_fails(other); });
    } while (take_back_step_to(needs));

    Candidate renamed(now_.text, 0);
    rename_values(renamed);
    if (!ran_out_of_time) adopt(print_program(renamed.program()), now_.setup);

    Failure failure = unreduced(now_.text, now_.setup, now_.alarms);
    failure.script = now_.script;
    if (!is_external()) blame(failure);
    failure.cause = cause_with(cause_of(failure), is_external() ? needs : suspects_of(failure));
    return {std::move(failure), checks_, ran_out_of_time};
  }

 private:
  /// A case that has the failure.
  struct State {
    std::string text;
    Setup setup;
    std::vector<Alarm> alarms;
    Script script = {};
    Complexity complexity = {};
    Words words = {};  ///< For an external compiler, these are the names of its traits.
  };

  bool is_external() const { return now_.setup.target.is_external(); }
  bool is_late(double share = 1) const { return Clock::now() - start_ > time_ * share; }

  const Judgement& ask(const std::string& text, const Setup& setup) {
    const std::string key = to_flags(setup) + '\n' + text;
    if (!answers_.contains(key)) {
      ++checks_;
      answers_[key] = judge_(text, setup);
    }
    return answers_[key];
  }

  static std::string case_text(const std::string& program, const Setup& setup) {
    return options_directive(setup) + program + batch_directives(setup.batch);
  }

  void shrink() {
    for (bool has_shrunk = true; has_shrunk && !is_late();) {
      has_shrunk = false;
      // Companions make every check slow, so they go first.
      while (adopt_any(plainer_batches(now_.setup))) has_shrunk = true;
      for (const Edit edit : kEdits) has_shrunk = exhaust(edit) || has_shrunk;
      // Options go last of all, since small device limits let the shapes be small.
      has_shrunk = has_shrunk || adopt_any(plainer_setups(now_.setup));
    }
  }

  std::optional<bool> still_fails(const Program& program) {
    if (is_late(2)) return std::nullopt;
    const Judgement& judgement = ask(case_text(print_program(program), now_.setup), now_.setup);
    if (judgement.verdict == Verdict::Pass) return false;
    return is_same_failure(original_, judgement.alarms) ? std::optional(true) : std::nullopt;
  }

  /// If a step brought in one of these needs, goes back to the latest case without it, and bars it from coming back.
  /// Returns whether it went back.
  bool take_back_step_to(const std::vector<std::string>& needs) {
    for (const std::string& need : needs) {
      const auto lacks_it = [&](const State& state) { return !state.words.contains(need); };
      const auto before = std::ranges::find_if(std::views::reverse(earlier_), lacks_it);
      if (before == earlier_.rend()) continue;
      barred_.insert(need);
      now_ = *before;
      earlier_.erase(before.base() - 1, earlier_.end());
      return true;
    }
    return false;
  }

  /// A number in the place of a tensor takes another path through most compilers, and would always be taken back.
  bool brings_in_barred(const Words& words) const {
    return std::ranges::any_of(words, [&](const std::string& word) {
      return !now_.words.contains(word) && (barred_.contains(word) || word.ends_with("=number"));
    });
  }

  /// Makes this the current case if it still fails.
  bool adopt(const std::string& program, const Setup& setup, Words words = {}) {
    std::string text = case_text(program, setup);
    const Judgement& judgement = ask(text, setup);
    if (!is_same_failure(original_, judgement.alarms)) return false;
    if (is_external()) earlier_.push_back(now_);
    now_ = {std::move(text),  setup,           judgement.alarms,
            judgement.script, now_.complexity, words.empty() ? now_.words : std::move(words)};
    return true;
  }

  bool adopt_if_simpler(const Program& edited) {
    const Complexity complexity = complexity_of(edited);
    if (complexity >= now_.complexity) return false;
    const std::string text = print_program(edited);
    Words words;
    try {
      read_program(text);
      if (is_external()) words = words_of(traits_of(text));
    } catch (const Error&) {
      return false;
    }
    if (brings_in_barred(words) || !adopt(text, now_.setup, std::move(words))) return false;
    now_.complexity = complexity;
    return true;
  }

  /// Tries each change of one edit. After a change is adopted, the next one takes over its number.
  bool exhaust(Edit edit) {
    bool has_shrunk = false;
    for (size_t choice = 0; !is_late();) {
      Candidate candidate(now_.text, choice);
      if (!edit(candidate)) break;
      const bool is_adopted = adopt_if_simpler(candidate.program());
      has_shrunk = has_shrunk || is_adopted;
      choice += is_adopted ? 0 : 1;
    }
    return has_shrunk;
  }

  bool adopt_any(const std::vector<Setup>& setups) {
    if (setups.empty()) return false;
    const std::string program = print_program(parse_program(now_.text));
    return std::ranges::any_of(setups, [&](const Setup& plainer) { return !is_late() && adopt(program, plainer); });
  }

  /// A wrong value is cured once it is inside the bound that it broke, although other elements may be undecided.
  bool passes_with(const Setup& setup) {
    if (is_late(2)) return false;
    const Judgement& judgement = ask(now_.text, setup);
    return judgement.verdict == Verdict::Pass || (original_[0].oracle == Oracle::Comparison && judgement.elements > 0);
  }

  void blame(Failure& failure) {
    for (const Named<Pass>& pass : kPasses) {
      Setup without = now_.setup;
      if (without.options.disabled.insert(pass.value).second && passes_with(without))
        failure.cures.emplace_back(pass.name);
    }
    // An earlier pass that the failure needs has only set the stage for the last.
    if (failure.guilty_pass.empty() && !failure.cures.empty()) failure.guilty_pass = failure.cures.back();

    // Where several passes can each cause it, the first to do so is found by going back from the end.
    Setup without = now_.setup;
    for (auto pass = kPasses.rbegin(); pass != kPasses.rend() && failure.guilty_pass.empty(); ++pass) {
      if (without.options.disabled.insert(pass->value).second && passes_with(without)) failure.guilty_pass = pass->name;
    }
  }

  const Judge& judge_;
  const std::vector<Alarm>& original_;
  Seconds time_;
  Clock::time_point start_ = Clock::now();
  int64_t checks_ = 0;
  std::map<std::string, Judgement> answers_;
  State now_;  ///< This is the simplest case so far.
  /// For an external compiler, the earlier cases are kept so that a step can be taken back.
  std::vector<State> earlier_;
  /// To an external compiler's maintainers, an empty tensor makes a common bug look like a corner case.
  Words barred_ = {"empty"};
};

}  // namespace

bool is_same_failure(const std::vector<Alarm>& original, const std::vector<Alarm>& other) {
  const auto symptom = [](const Alarm& alarm) { return std::tie(alarm.oracle, alarm.kind, alarm.pass); };
  const auto still_objects = [&](const Alarm& alarm) {
    return std::ranges::count(other, alarm.oracle, &Alarm::oracle) > 0;
  };
  return !other.empty() && symptom(other[0]) == symptom(original[0]) && std::ranges::all_of(original, still_objects);
}

std::string cause_with(const std::string& head, const std::vector<std::string>& needs) {
  return needs.empty() ? head : fmt::format("{}{}{}", head, kWith, fmt::join(needs, " "));
}

std::string head_of(const std::string& cause) { return cause.substr(0, cause.rfind(kWith)); }

Words needs_in(const std::string& cause) {
  std::istringstream words(cause.substr(std::min(head_of(cause).size() + kWith.size(), cause.size())));
  return {std::istream_iterator<std::string>(words), {}};
}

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
  text += (failure.setup.target.is_external() ? "first wrong stage: " : "guilty pass: ") + failure.guilty_pass;
  if (!failure.cures.empty())
    text += fmt::format("; the case passes with --disable {}", fmt::join(failure.cures, " or --disable "));
  return text + "\n";
}

}  // namespace fuseproof::fuzz
