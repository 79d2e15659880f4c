#pragma once

// How a plan that carries its graph names things, so that the checker can match the two. Statements are numbered
// from 0 in text order, a control statement before those in its blocks.

#include <string>

namespace fuseproof::plan {

/// A storage is named after its first value, "%t". This is its content after a statement has written it.
inline std::string name_after(const std::string& storage, size_t statement) {
  return storage + "@" + std::to_string(statement);
}

/// Names a storage's content as an iteration of a loop begins.
inline std::string name_in_loop(const std::string& storage, size_t loop) { return name_after(storage, loop) + ":trip"; }

/// Names the numbers of the `tensor(...)` statement that fills a storage.
inline std::string name_of_literal(const std::string& storage) { return storage + ":data"; }

/// One of the arrays in which a step leaves the partial results of its blocks, for the next step to combine.
inline std::string name_of_partials(const std::string& step, size_t number) {
  return step + ":partials" + std::to_string(number);
}

inline std::string name_of_control(size_t statement) { return "@" + std::to_string(statement); }

}  // namespace fuseproof::plan
