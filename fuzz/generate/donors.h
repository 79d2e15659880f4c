#pragma once

#include <filesystem>
#include <memory>

#include "compiler/ir/graph.h"

namespace fuseproof::fuzz {

/// The cases of a corpus, from which the generator splices runs of statements into its own programs.
struct Donors {
  struct Donor {
    Function graph;  ///< This is the graph of the first call.
    TypeTable types;
  };

  std::filesystem::path folder;
  std::vector<Donor> all;
  uint64_t digest = 0;  ///< A campaign resumes only with the same cases.
};

/// Reads the `.fuse` files under a folder, in the order of their paths. One that is invalid is bad input.
std::shared_ptr<const Donors> read_donors(const std::filesystem::path& folder);

}  // namespace fuseproof::fuzz
