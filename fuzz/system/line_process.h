#pragma once

#include <variant>
#include <vector>

#include "fuzz/system/child.h"

namespace fuseproof::fuzz {

/// Another program, which answers each line on its standard input with one on its standard output.
class LineProcess {
 public:
  using Reply = std::variant<std::string, Termination>;

  /// No shell reads the command. If it cannot be run, the first reply says so.
  explicit LineProcess(const std::vector<std::string>& command);
  LineProcess(const LineProcess&) = delete;
  LineProcess& operator=(const LineProcess&) = delete;
  ~LineProcess();

  /// Once the process has died, this object is of no more use.
  Reply ask(const std::string& line, const Limits& limits);

  Child& child() { return child_; }

 private:
  /// Returns false at the end of the process's output.
  bool receive();

  Child child_;
  Descriptor to_child_;
  Descriptor from_child_;
  std::string received_;
};

}  // namespace fuseproof::fuzz
