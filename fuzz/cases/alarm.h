#pragma once

#include <cstdint>
#include <string>

#include "compiler/ir/named.h"

namespace fuseproof::fuzz {

/// The test oracle that raised an alarm.
enum class Oracle : uint8_t {
  Checker,
  Simulator,
  Comparison,
  Backend,      ///< A build of the kernels or a call of the driver failed.
  Compiler,     ///< Our compiler met an internal error, or made IR that does not verify.
  Declaration,  ///< A custom operator broke its declaration, which is no fault of any compiler.
  Crash,
  Hang,
  Memory,
  Protocol,
  Baseline,  ///< An external target differs from the reference in the stage that compiles nothing.
};

inline constexpr auto kOracles = std::to_array<Named<Oracle>>({
    {Oracle::Checker, "checker"},
    {Oracle::Simulator, "simulator"},
    {Oracle::Comparison, "comparison"},
    {Oracle::Backend, "backend"},
    {Oracle::Compiler, "compiler"},
    {Oracle::Declaration, "declaration"},
    {Oracle::Crash, "crash"},
    {Oracle::Hang, "hang"},
    {Oracle::Memory, "memory"},
    {Oracle::Protocol, "protocol"},
    {Oracle::Baseline, "baseline"},
});

constexpr std::string_view name_of(Oracle oracle) { return name_in(kOracles, oracle); }
constexpr std::optional<Oracle> oracle_named(std::string_view name) { return value_in(kOracles, name); }

struct Alarm {
  Oracle oracle{};
  std::string message;
  /// What sort of thing went wrong, such as "race", without the lines, names and numbers of this case.
  std::string kind = {};
  std::string pass = {};  ///< This pass broke a rewrite. For an external compiler it is the first wrong stage.

  bool operator==(const Alarm&) const = default;
};

}  // namespace fuseproof::fuzz
