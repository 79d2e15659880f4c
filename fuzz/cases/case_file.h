#pragma once

// A case is a `.fuse` program that says, in comments, how it is checked and what comes of it:
//
//   # fuseproof options: --disable fuse --target cuda-host
//   # fuseproof expects: fail on torch
//
// One that fails only in a batch carries the other cases too, each after its spelling:
//
//   # fuseproof before: 7
//   #| graph(%x: f32[]) { ... }

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "fuzz/cases/setup.h"
#include "oracle/verdict.h"

namespace fuseproof::fuzz {

struct Expectation {
  Verdict verdict = Verdict::Pass;
  std::string target = {};   ///< Empty for all of them.
  std::string symptom = {};  ///< Of a failure, if the mark says: an oracle, or "ORACLE: KIND".
};

struct Directives {
  Flags flags;
  std::vector<Expectation> expectations;
  Batch batch;

  /// Expectations that name the target win over those that name none. Without either, a case passes. There are several
  /// if it may fail in several ways.
  std::vector<Expectation> expected_on(std::string_view target) const;
};

/// A directive that makes no sense is bad input, at its line. A first line such as "# exit 2: --no-run" gives its
/// flags.
Directives read_directives(std::string_view text);

/// In a corpus that line also says what the case expects, and what follows its colon must be flags.
Directives read_corpus_directives(std::string_view text);

/// The line that carries the setup, or "" for the usual one. A planted fault is left out: it stands for a bug in the
/// compiler, and a case must pass once that is gone. So is the path of a worker: opening a case must not run a program
/// that the case chooses.
std::string options_directive(Setup setup);

/// The lines that carry the other cases of a batch.
std::string batch_directives(const Batch& batch);

/// The line that marks an expected failure. The target must be one word.
std::string failure_directive(const std::string& target, const std::string& symptom = "");

/// The options that a case carries and then these flags, with its batch.
Setup setup_of(std::string_view text, const Flags& flags = {});

/// Parsed and verified.
Program read_program(std::string_view text);

}  // namespace fuseproof::fuzz
