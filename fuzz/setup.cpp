#include "fuzz/setup.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <sstream>

#include "compiler/ir/error.h"
#include "compiler/plan/kernel.h"

namespace fuseproof::fuzz {
namespace {

using enum Flag::Group;

/// "F01" is short for "F01-stale-clone".
bool abbreviates(std::string_view word, std::string_view name) {
  return word.size() == 3 && word[0] == 'F' && name.starts_with(word);
}

template <class Enum, size_t N, class Store>
Flag choice(const std::string& name, Flag::Group group, std::string help, const std::array<Named<Enum>, N>& table,
            Store store) {
  std::string names;
  for (const Named<Enum>& entry : table) {
    help += fmt::format("\n  {}: {}", entry.name, entry.meaning);
    names += fmt::format("{}{}", names.empty() ? "" : ", ", entry.name);
  }
  return {name, group, "NAME", help, [name, names, &table, store](Setup& setup, std::string_view word) {
            const auto is_meant = [&](const Named<Enum>& e) { return e.name == word || abbreviates(word, e.name); };
            const auto* found = std::ranges::find_if(table, is_meant);
            if (found == table.end()) bad_input({}, "{} takes one of {}, not '{}'", name, names, word);
            store(setup, found->value);
          }};
}

enum class Steps : uint8_t { Any, PowersOfTwo };

Flag limit(const std::string& name, const std::string& what, int64_t Target::* field, int64_t least, int64_t most,
           Steps steps) {
  const std::string range =
      fmt::format("{} from {} to {}", steps == Steps::Any ? "a number" : "a power of two", least, most);
  return {name, Compiler, "N", what + ": " + range, [=](Setup& setup, std::string_view word) {
            int64_t number = 0;
            const auto [end, status] = std::from_chars(word.begin(), word.end(), number);
            if (status != std::errc{} || end != word.end() || number < least || number > most ||
                (steps == Steps::PowersOfTwo && !std::has_single_bit(static_cast<uint64_t>(number))))
              bad_input({}, "{} takes {}, not '{}'", name, range, word);
            setup.options.target.*field = number;
          }};
}

Flag toggle(const std::string& name, Flag::Group group, const std::string& help, void (*set)(Setup&)) {
  return {name, group, "", help, [set](Setup& setup, std::string_view /*value*/) { set(setup); }};
}

}  // namespace

std::span<const Flag> setup_flags() {
  static const std::array flags = {
      limit("--max-threads", "Threads in a block", &Target::max_threads, 32, 1024, Steps::PowersOfTwo),
      limit("--vector-bytes", "Bytes in one access", &Target::vector_bytes, 1, 16, Steps::PowersOfTwo),
      limit("--shared-bytes", "Shared memory for a block", &Target::shared_bytes, 512, kernel::kMaxSharedBytes,
            Steps::Any),
      toggle("--keep-f32", Compiler, "Do not round f16 and bf16 intermediates inside a kernel",
             [](Setup& setup) { setup.options.keep_f32 = true; }),
      choice("--scheduler", Compiler, "The scheduler of reductions", kReductionSchedulers,
             [](Setup& setup, ReductionScheduler scheduler) { setup.options.scheduler = scheduler; }),
      choice("--disable", Compiler, "Switch a pass off", kPasses,
             [](Setup& setup, Pass pass) { setup.options.disabled.insert(pass); }),
      choice("--fault", Fault, "Plant a fault in the compiler; F01 is short for F01-stale-clone", kFaults,
             [](Setup& setup, fuseproof::Fault fault) { setup.options.fault = fault; }),
      toggle("--always-z3", Solver, "Ask Z3 even what is plain without it",
             [](Setup& setup) { setup.always_z3 = true; }),
      choice("--target", Checking, "Where to run (default sim)", kBackends,
             [](Setup& setup, BackendKind target) { setup.target = target; }),
      toggle("--no-prove", Checking, "Only run and compare", [](Setup& setup) { setup.stages = {false, true}; }),
      toggle("--no-run", Checking, "Only prove", [](Setup& setup) { setup.stages = {true, false}; }),
  };
  return flags;
}

Setup with_flags(Setup setup, std::string_view flags) {
  std::istringstream words{std::string(flags)};
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    const auto flag = std::ranges::find(setup_flags(), word.substr(0, equals), &Flag::name);
    if (flag == setup_flags().end()) bad_input({}, "'{}' is not an option of check", word);
    std::string value = equals == std::string::npos ? "" : word.substr(equals + 1);
    if (flag->value_name.empty() && equals != std::string::npos) bad_input({}, "{} takes no value", flag->name);
    if (!flag->value_name.empty() && value.empty() && !(words >> value)) bad_input({}, "{} needs a value", flag->name);
    flag->apply(setup, value);
  }
  return setup;
}

std::string to_flags(const Setup& setup) {
  std::string flags = to_flags(setup.options);
  if (setup.target != BackendKind::Sim) flags += fmt::format(" --target {}", name_of(setup.target));
  if (!setup.stages.prove) flags += " --no-prove";
  if (!setup.stages.run) flags += " --no-run";
  return flags + (setup.always_z3 ? " --always-z3" : "");
}

}  // namespace fuseproof::fuzz
