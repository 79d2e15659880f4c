#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fuseproof::fuzz {

/// A compiler that is not ours, and how it is to be used.
struct OutsideSpec {
  std::string name;  ///< "torch", "torch:BACKEND", or the path of a worker. Empty for our own compiler.
  std::map<std::string, std::string> options = {};

  bool is_torch() const { return name == "torch" || name.starts_with("torch:"); }
  bool is_path() const { return !is_torch() && name.find('/') != std::string::npos; }
  /// Whether a program costs so much that a campaign should choose them with care and compile many at once.
  bool is_slow() const { return is_torch() && name != "torch:eager" && name != "torch:script"; }

  auto operator<=>(const OutsideSpec&) const = default;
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

/// The folder of the Python package that came with this program.
std::string python_package_folder();

/// The program and arguments that start its worker.
std::vector<std::string> command_of(const OutsideSpec& spec);

}  // namespace fuseproof::fuzz
