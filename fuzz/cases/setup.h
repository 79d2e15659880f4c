#pragma once

// How a program is checked, and the flags that say so. The command line and a case's own options share this one table.

#include <functional>
#include <span>
#include <string>

#include "compiler/options.h"
#include "fuzz/builtin/backend.h"
#include "fuzz/cases/target_spec.h"

namespace fuseproof::fuzz {

struct Stages {
  bool prove = true;
  bool run = true;
};

struct Setup {
  Options options;
  BackendKind target = BackendKind::Sim;
  Stages stages = {};
  bool always_z3 = false;
  OutsideSpec outside = {};
  uint64_t spelling = 0;  ///< Picks among the ways in which a worker can write one program. 0 is the plainest.
  Batch batch = {};       ///< No flag gives it; it comes from the case's text.

  bool is_outside() const { return !outside.name.empty(); }
  /// As a case names it in an expectation. That of a worker is its file's stem.
  std::string target_name() const;
};

struct Flag {
  enum class Group : uint8_t { Compiler, Fault, Solver, Target, Checking };

  std::string name;
  Group group;
  std::string_view value_name;  ///< Empty for a switch.
  std::string help;
  /// Reports a value that the flag does not take as bad input.
  std::function<void(Setup&, std::string_view value)> apply;
};

std::span<const Flag> setup_flags();

/// Applies flags that are separated by white space, and perhaps quoted as `to_flags` does. Of two that disagree, the
/// later one wins.
Setup with_flags(Setup setup, std::string_view flags);

/// The flags that select this setup, each after a space, as a shell would read them.
std::string to_flags(const Setup& setup);

}  // namespace fuseproof::fuzz
