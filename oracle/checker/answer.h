#pragma once

#include <cstdint>
#include <vector>

namespace fuseproof::checker {

struct Answer {
  /// A solver that gives up has proved nothing, so this is not a bool.
  enum class Status : uint8_t { Impossible, Possible, Unknown };

  Status status = Status::Unknown;
  std::vector<int64_t> point = {};  ///< If the hazard is possible, this gives every variable a value.
};

}  // namespace fuseproof::checker
