// The targets whose workers come with the Python package. All that is known of them here is read from
// python/fuseproof/targets.json, so another one needs no C++.

#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace fuseproof::fuzz {

/// `--target NAME` and `--target NAME:VARIANT` both select it, and its worker is told which.
struct PackagedTarget {
  std::string name;
  std::string module;  ///< The `main` of this Python module is the worker.
  std::vector<std::string> help;
  std::map<std::string, std::string> aliases;
  std::string baseline;  ///< If it has variants, this one compiles nothing, and is the first stage of all.
  std::string script;    ///< This says what `compile --emit NAME` prints.
  std::string remedy;    ///< This is advice for a user whose worker does not start.
  std::vector<std::string> variables;  ///< Environment variables that start so change what the compiler does.
  std::vector<std::string> caches;     ///< A library whose path has one of these was built by the compiler.
};

std::span<const PackagedTarget> packaged_targets();

/// The folder of the Python package that came with this program, if that is installed apart from any Python.
std::string python_package_folder();

/// The program and arguments that call `main` of a module in our Python package.
std::vector<std::string> python_command(std::string_view module);

}  // namespace fuseproof::fuzz
