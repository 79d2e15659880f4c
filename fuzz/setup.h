#pragma once

// How a program is checked, and the flags that say so. The command line and a case's own options share this one table.

#include <functional>
#include <span>
#include <string>

#include "compiler/options.h"
#include "fuzz/backend.h"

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
};

struct Flag {
  enum class Group : uint8_t { Compiler, Fault, Solver, Checking };

  std::string name;
  Group group;
  std::string_view value_name;  ///< Empty for a switch.
  std::string help;
  /// Reports a value that the flag does not take as bad input.
  std::function<void(Setup&, std::string_view value)> apply;
};

std::span<const Flag> setup_flags();

/// Applies flags that are separated by white space. Of two that disagree, the later one wins.
Setup with_flags(Setup setup, std::string_view flags);

/// The flags that select this setup, each after a space.
std::string to_flags(const Setup& setup);

}  // namespace fuseproof::fuzz
