#pragma once

// How a program is checked, and the flags that say so. The command line and a case's own options share this one table.

#include <functional>
#include <span>
#include <string>

#include "compiler/options.h"
#include "fuzz/cases/target_spec.h"

namespace fuseproof::fuzz {

/// A case is proved and run, unless `--no-prove` or `--no-run` leaves one out.
struct Checks {
  bool prove = true;
  bool run = true;
};

/// Another case of the request in which a case is sent.
struct Companion {
  std::string text;
  uint64_t spelling = 0;

  bool operator==(const Companion&) const = default;
};

/// For a case that fails only beside others. They are run with it, and are not judged.
struct Batch {
  std::vector<Companion> before = {};
  std::vector<Companion> after = {};

  bool empty() const { return before.empty() && after.empty(); }
  bool operator==(const Batch&) const = default;
};

/// When the answer of a worker's screen, which is quicker than the target, stands for the target's.
enum class Screened : uint8_t {
  Never,
  IfRight,  ///< A campaign passes most cases so.
  Only,     ///< A campaign reduces so, and has the target confirm what comes of it.
};

struct Setup {
  Options options;  ///< These are for our own compiler.
  TargetSpec target = {};
  Checks checks = {};
  bool always_z3 = false;
  bool proves_values = true;
  uint64_t spelling = 0;  ///< This picks among the ways in which a worker can write one program. 0 is the plainest.
  Batch batch = {};       ///< No flag gives this; it comes from the case's text.
  Screened screened = Screened::Never;  ///< No flag gives this either.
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

/// Flags that have been read and checked. They are kept apart from a `Setup`, because those of a command apply on top
/// of those that each case carries.
class Flags {
 public:
  Flags() = default;
  /// They are separated by white space, and perhaps quoted as `to_flags` does.
  explicit Flags(std::string_view text);

  /// Reports a value that the flag does not take as bad input.
  void add(const Flag& flag, std::string value);
  Flags& operator+=(const Flags& later);

  bool has(const Flag& flag) const;
  /// Of two flags that disagree, the later one wins.
  Setup applied_to(Setup setup) const;

 private:
  std::vector<std::pair<const Flag*, std::string>> given_;
};

inline Setup with_flags(Setup setup, std::string_view flags) { return Flags(flags).applied_to(std::move(setup)); }

/// Reports flags that are only for our compiler, if the target is another.
void require_fitting_flags(const Setup& setup);

/// The flags that select this setup, each after a space, as a shell would read them.
std::string to_flags(const Setup& setup);

}  // namespace fuseproof::fuzz
