#include "fuzz/cases/setup.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>

#include "compiler/ir/error.h"
#include "compiler/ir/text.h"
#include "compiler/plan/kernel.h"

namespace fuseproof::fuzz {
namespace {

/// "F01" is short for "F01-stale-clone".
bool abbreviates(std::string_view word, std::string_view name) {
  return word.size() == 3 && word[0] == 'F' && name.starts_with(word);
}

template <class Enum, size_t N, class Store>
Flag choice(const std::string& name, Flag::Group group, std::string help, const std::array<Named<Enum>, N>& table,
            Store store) {
  std::vector<std::string> names;
  for (const Named<Enum>& entry : table) {
    help += fmt::format("\n  {}: {}", entry.name, entry.meaning);
    names.emplace_back(entry.name);
  }
  return {name, group, "NAME", help, [name, names, &table, store](Setup& setup, std::string_view word) {
            const auto is_meant = [&](const Named<Enum>& e) { return e.name == word || abbreviates(word, e.name); };
            const auto* found = std::ranges::find_if(table, is_meant);
            if (found == table.end())
              bad_input({}, "{} takes one of {}, not '{}'{}", name, fmt::join(names, ", "), word,
                        did_you_mean(word, names));
            store(setup, found->value);
          }};
}

enum class Steps : uint8_t { Any, PowersOfTwo };

Flag limit(const std::string& name, const std::string& what, int64_t DeviceLimits::* field, int64_t least, int64_t most,
           Steps steps) {
  const std::string range =
      fmt::format("{} from {} to {}", steps == Steps::Any ? "a number" : "a power of two", least, most);
  return {name, Flag::Group::Compiler, "N", what + ": " + range, [=](Setup& setup, std::string_view word) {
            int64_t number = 0;
            const auto [end, status] = std::from_chars(word.begin(), word.end(), number);
            if (status != std::errc{} || end != word.end() || number < least || number > most ||
                (steps == Steps::PowersOfTwo && !std::has_single_bit(static_cast<uint64_t>(number))))
              bad_input({}, "{} takes {}, not '{}'", name, range, word);
            setup.options.device.*field = number;
          }};
}

Flag toggle(const std::string& name, Flag::Group group, const std::string& help, void (*set)(Setup&)) {
  return {name, group, "", help, [set](Setup& setup, std::string_view /*value*/) { set(setup); }};
}

/// A case may carry these words, and they end up in commands and scripts.
bool is_plain(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  });
}

bool names_external_target(const TargetSpec& target) {
  const size_t colon = target.name.find(':');
  return target.is_path() ||
         (target.packaged() != nullptr && (colon == std::string::npos || is_plain(target.name.substr(colon + 1))));
}

Flag target_flag() {
  const Flag backend = choice("--target", Flag::Group::Target, "The compiler to test, or where ours runs (default sim)",
                              kBackends, [](Setup& setup, BackendKind kind) { setup.target.name = name_of(kind); });
  Flag flag = backend;
  std::string names;
  for (const PackagedTarget& packaged : packaged_targets()) {
    flag.help += fmt::format("\n  {}", fmt::join(packaged.help, "\n  "));
    names += packaged.name + (packaged.baseline.empty() ? ", " : fmt::format(", {}:BACKEND, ", packaged.name));
  }
  flag.help += "\n  ./PATH: a worker that speaks the target protocol";
  flag.apply = [=](Setup& setup, std::string_view word) {
    setup.target.name = canonical_target_name(std::string(word));
    if (names_external_target(setup.target)) return;
    try {
      backend.apply(setup, word);
    } catch (const Error& error) {
      bad_input({}, "{}\n  An external compiler is {}or a path such as ./worker", error.what(), names);
    }
  };
  return flag;
}

void set_target_option(Setup& setup, std::string_view word) {
  const size_t equals = std::min(word.find('='), word.size());
  const std::string_view value = word.substr(std::min(equals + 1, word.size()));
  if (!is_plain(word.substr(0, equals)) || word.starts_with('-') || !is_plain(value))
    bad_input({}, "--target-option takes KEY=VALUE, of letters, digits, '_', '.' and '-', not '{}'", word);
  setup.target.options[std::string(word.substr(0, equals))] = value;
}

/// "%a" or "a" before the separator, and likewise after it. Two empty words if that is not so.
std::pair<std::string, std::string> names_round(char separator, std::string_view word) {
  const size_t at = word.find(separator);
  const auto bare = [](std::string_view name) { return std::string(name.substr(name.starts_with('%') ? 1 : 0)); };
  if (at == std::string_view::npos || !is_plain(bare(word.substr(0, at))) || !is_plain(bare(word.substr(at + 1))))
    return {};
  return {bare(word.substr(0, at)), bare(word.substr(at + 1))};
}

void add_pin(Setup& setup, std::string_view word) {
  const auto [value, tier] = names_round('=', word);
  const auto* found = std::ranges::find(kTierNames, tier);
  if (found == kTierNames.end()) bad_input({}, "--pin takes %VALUE=l1 or %VALUE=dram, not '{}'", word);
  setup.options.pins[value] = static_cast<Tier>(found - kTierNames.begin());
}

void add_copy(Setup& setup, std::string_view word) {
  const auto edge = names_round(':', word);
  if (edge.first.empty()) bad_input({}, "--copy takes %VALUE:%USER or %VALUE:LINE, not '{}'", word);
  setup.options.copies.insert(edge);
}

void set_spelling(Setup& setup, std::string_view word) {
  const auto [end, status] = std::from_chars(word.begin(), word.end(), setup.spelling);
  if (status != std::errc{} || end != word.end()) bad_input({}, "--spelling takes a number from 0 up, not '{}'", word);
}

/// Undoes `shell_quoted`.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words = {""};
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\'') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && std::isspace(static_cast<unsigned char>(text[i])) != 0) {
      words.emplace_back();
    } else {
      words.back() += !is_quoted && text.substr(i).starts_with("\\'") ? text[++i] : text[i];
    }
  }
  std::erase(words, "");
  return words;
}

}  // namespace

std::span<const Flag> setup_flags() {
  static const std::array flags = {
      limit("--max-threads", "Threads in a block", &DeviceLimits::max_threads, 32, 1024, Steps::PowersOfTwo),
      limit("--vector-bytes", "Bytes in one access", &DeviceLimits::vector_bytes, 1, 16, Steps::PowersOfTwo),
      limit("--shared-bytes", "Shared memory for a block", &DeviceLimits::shared_bytes, 512, kernel::kMaxSharedBytes,
            Steps::Any),
      limit("--register-bytes", "Registers in which a thread may keep rows", &DeviceLimits::register_bytes, 0, 512,
            Steps::Any),
      limit("--multiprocessors", "Multiprocessors to keep busy", &DeviceLimits::multiprocessors, 1, 1024, Steps::Any),
      limit("--l1", "Bytes of the fast tier", &DeviceLimits::l1_bytes, 0, int64_t{1} << 40, Steps::Any),
      choice("--policy", Flag::Group::Compiler, "What goes to the fast tier (default auto)", kPolicies,
             [](Setup& setup, Policy policy) { setup.options.policy = policy; }),
      Flag{"--pin", Flag::Group::Compiler, "%VALUE=TIER", "Keep a value in l1 or dram; may be repeated", add_pin},
      Flag{"--copy", Flag::Group::Compiler, "%VALUE:%USER",
           "Give one statement, named by its result or its line, a copy of the value in the other tier", add_copy},
      toggle("--keep-f32", Flag::Group::Compiler, "Do not round f16 and bf16 intermediates inside a kernel",
             [](Setup& setup) { setup.options.keep_f32 = true; }),
      choice("--scheduler", Flag::Group::Compiler, "Force a scheduler where it applies", kReductionSchedulers,
             [](Setup& setup, ReductionScheduler scheduler) { setup.options.scheduler = scheduler; }),
      choice("--disable", Flag::Group::Compiler, "Switch a pass off", kPasses,
             [](Setup& setup, Pass pass) { setup.options.disabled.insert(pass); }),
      choice("--fault", Flag::Group::Fault, "Plant a fault in the compiler; F01 is short for F01-stale-clone", kFaults,
             [](Setup& setup, Fault fault) { setup.options.fault = fault; }),
      toggle("--always-z3", Flag::Group::Solver, "Ask Z3 even what is plain without it",
             [](Setup& setup) { setup.always_z3 = true; }),
      toggle("--no-values", Flag::Group::Solver, "Do not prove which values the kernels compute",
             [](Setup& setup) { setup.proves_values = false; }),
      target_flag(),
      Flag{"--target-option", Flag::Group::Target, "KEY=VALUE",
           "For an external compiler, such as device=cuda, dynamic=true or inductor.max_fusion_size=1",
           set_target_option},
      Flag{"--spelling", Flag::Group::Target, "N",
           "Which of the ways to write the program for an external compiler (default 0, the plainest)", set_spelling},
      toggle("--no-prove", Flag::Group::Checking, "Only run and compare",
             [](Setup& setup) { setup.checks = {false, true}; }),
      toggle("--no-run", Flag::Group::Checking, "Only prove", [](Setup& setup) { setup.checks = {true, false}; }),
  };
  return flags;
}

Flags::Flags(std::string_view text) {
  const std::vector<std::string> words = words_of(text);
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const size_t equals = word.find('=');
    const auto flag = std::ranges::find(setup_flags(), word.substr(0, equals), &Flag::name);
    if (flag == setup_flags().end()) {
      std::vector<std::string> names;
      std::ranges::transform(setup_flags(), std::back_inserter(names), &Flag::name);
      bad_input({}, "'{}' is not an option of check{}", word, did_you_mean(word.substr(0, equals), names));
    }
    std::string value = equals == std::string::npos ? "" : word.substr(equals + 1);
    if (flag->value_name.empty() && equals != std::string::npos) bad_input({}, "{} takes no value", flag->name);
    if (!flag->value_name.empty() && value.empty()) {
      if (++i == words.size()) bad_input({}, "{} needs a value", flag->name);
      value = words[i];
    }
    add(*flag, std::move(value));
  }
}

void Flags::add(const Flag& flag, std::string value) {
  Setup trial;
  flag.apply(trial, value);
  given_.emplace_back(&flag, std::move(value));
}

Flags& Flags::operator+=(const Flags& later) {
  given_.insert(given_.end(), later.given_.begin(), later.given_.end());
  return *this;
}

bool Flags::has(const Flag& flag) const {
  return std::ranges::any_of(given_, [&](const auto& entry) { return entry.first == &flag; });
}

Setup Flags::applied_to(Setup setup) const {
  for (const auto& [flag, value] : given_) flag->apply(setup, value);
  return setup;
}

void require_fitting_flags(const Setup& setup) {
  if (!setup.target.is_external()) return;
  if (setup.options.fault != Fault::None)
    bad_input({}, "--fault plants a bug in our own compiler, not in {}", setup.target.name);
  if (!setup.checks.run)
    bad_input({}, "{} gives a plan only by running, so --no-run leaves nothing to do", setup.target.name);
}

std::string to_flags(const Setup& setup) {
  std::string flags = to_flags(setup.options) + to_flags(setup.target);
  if (setup.target.is_external() && setup.spelling != 0) flags += fmt::format(" --spelling {}", setup.spelling);
  if (!setup.checks.prove) flags += " --no-prove";
  if (!setup.checks.run) flags += " --no-run";
  if (!setup.proves_values) flags += " --no-values";
  return flags + (setup.always_z3 ? " --always-z3" : "");
}

}  // namespace fuseproof::fuzz
