#pragma once

// The messages of the target protocol (docs/target-protocol.md), each one line of JSON. A reply that does not keep to
// the protocol is reported as an execution error.

#include <memory>
#include <span>

#include "compiler/plan/plan.h"
#include "fuzz/check/target.h"
#include "oracle/checker/traces/capture.h"
#include "oracle/reference/interpreter.h"

namespace fuseproof::fuzz::protocol {

inline constexpr int kVersion = 1;

struct Stage {
  std::string name;
  reference::Profile profile;
};

/// A cheap stand-in for the last stage, whose answers come with a capture to prove.
struct Screen {
  Stage stage;
  size_t real_every = 1;  ///< A campaign sends one batch in this many to the last stage all the same.
};

/// What a worker says of itself.
struct Handshake {
  std::string description;
  /// Each does all that the one before it does, and more. The last is the target.
  std::vector<Stage> stages;
  bool has_baseline = false;  ///< The first stage compiles nothing, and has to agree with the reference.
  std::string script_name;    ///< This is empty if the worker writes no scripts.
  Declaration declaration = {};
  std::optional<Screen> screen = {};
  /// This is set if it takes functional forms, and has the derived operators that stay whole in them.
  std::optional<std::set<Op>> functional = {};
};

/// The two files of one module of an XLA dump.
struct XlaModule {
  std::string hlo;
  std::string assignment;
};

/// What the worker's compiler made, as far as it tells.
struct Evidence {
  std::optional<std::string> graph;
  std::optional<plan::Plan> plan;
  std::optional<size_t> call = {};  ///< Without one, it is for every call.
  std::optional<XlaModule> xla = {};
};

struct Answer {
  /// `Invalid` says that the program is wrong, and `Refused` that it is beyond this stage.
  enum class Status : uint8_t { Ran, Refused, Invalid };

  Status status = Status::Ran;
  std::string message = {};
  std::vector<CallData> calls = {};
  std::vector<Evidence> evidence = {};
  /// Cases that were compiled together share one.
  std::shared_ptr<const checker::traces::Capture> capture = {};
  std::string file = {};  ///< The capture's lines in this file are this case's.
};

/// A program with the data of its calls.
struct Case {
  std::string json;
  std::vector<CallData> calls;
  int64_t statements = 0;
};

Bytes bytes_of(const std::string& hex);

Case case_of(const Program& program, uint64_t spelling, const TargetOptions& options);

/// A worker that will not run programs need not load its compiler.
std::string hello(const TargetSpec& spec, bool will_run, bool only_proves = false);
/// A worker that cannot run here is "unsupported", and one that does not take the options is bad input.
Handshake read_handshake(const std::string& line);

std::string run(int64_t id, const std::string& stage, std::span<const Case* const> cases);
std::vector<Answer> read_answers(const std::string& line, int64_t id, std::span<const Case* const> cases);

/// Whose results a script holds the target to.
enum class HeldTo : uint8_t { Baseline, Reference };

std::string script(int64_t id, const Case& program, const std::vector<reference::Call>& expected, HeldTo held_to);
std::string read_script(const std::string& line, int64_t id);

}  // namespace fuseproof::fuzz::protocol
