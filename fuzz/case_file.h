#pragma once

// A case is a `.fuse` program that says, in comments, how it is checked and what comes of it:
//
//   # fuseproof options: --disable fuse --target cuda-host
//   # fuseproof expects: fail on torch

#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "fuzz/setup.h"

namespace fuseproof::fuzz {

/// What `check` makes of a file, in the order of its exit statuses.
enum class Result : uint8_t { Pass, Fail, Error, Unknown };

std::string_view name_of(Result result);

struct Expectation {
  Result result = Result::Pass;
  std::string target;  ///< Empty for all of them.
};

struct Directives {
  std::string flags;
  std::vector<Expectation> expectations;

  /// An expectation that names the target wins over one that names none. Without either, a case passes.
  Result expected_on(std::string_view target) const;
};

/// A directive that makes no sense is bad input, at its line.
Directives read_directives(std::string_view text);

/// Also takes a first line such as "# exit 2: --no-run", which states both directives in a corpus.
Directives read_corpus_directives(std::string_view text);

/// The line that carries the setup, or "" for the usual one. A planted fault is left out: it stands for a bug in the
/// compiler, and a case must pass once that is gone. So is the path of a worker: opening a case must not run a program
/// that the case chooses.
std::string options_directive(Setup setup);

/// The line that marks an expected failure. The target must be one word.
std::string failure_directive(const std::string& target);

/// Parsed and verified.
Program read_program(std::string_view text);

}  // namespace fuseproof::fuzz
