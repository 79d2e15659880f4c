#pragma once

// The tensors that a case loads from files in its folder.

#include <filesystem>
#include <set>
#include <string>

#include "compiler/ir/graph.h"

namespace fuseproof::fuzz {

/// Parsed and verified, with each `load` checked against its file and able to read it. `file` is where the text came
/// from. It may be empty or "-", and the case then cannot load anything.
Program read_case(std::string_view text, const std::filesystem::path& file);

/// How many elements the case loads. It is 0 for a text that does not parse.
int64_t loaded_elements(std::string_view text);

/// The names of the files that the program loads from.
std::set<std::string> data_files_of(const Program& program);

/// A case as it is saved under another name, which must not depend on the files of the old one.
struct MovedCase {
  std::filesystem::path file;
  std::string text;
  std::filesystem::path data_file = {};  ///< It is empty if the case loads nothing.
  std::string data = {};
};

/// The case then loads from STEM.safetensors beside `to`, which holds only the tensors that it uses.
MovedCase moved_case(const std::string& text, const std::filesystem::path& from, const std::filesystem::path& to);

/// Reports a `to` whose data file would replace one that `from` loads, or one that fuseproof did not write.
void require_room_for_data(const Program& program, const std::filesystem::path& from, const std::filesystem::path& to);

/// Writes both files. If that fails, neither has changed.
void write_case(const MovedCase& moved);

}  // namespace fuseproof::fuzz
