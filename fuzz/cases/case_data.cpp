#include "fuzz/cases/case_data.h"

#include <algorithm>
#include <map>

#include "compiler/ir/lexer.h"
#include "compiler/ir/names.h"
#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "fuzz/cases/case_file.h"
#include "fuzz/cases/safetensors.h"

namespace fuseproof::fuzz {
namespace {

namespace fs = std::filesystem;

/// Visits them in text order.
template <class ProgramType, class Visit>
void for_each_load(ProgramType& program, const Visit& visit) {
  for (auto& call : program.calls) {
    for_each_node(call.body, [&](auto& node) {
      if (node.op == Op::Load) visit(node);
    });
  }
}

const std::string& file_of(const Node& load) { return load.arg("file").as<std::string>(); }
const std::string& tensor_of(const Node& load) { return load.arg("name").as<std::string>(); }
DType dtype_of(const Node& load) { return load.arg("dtype").dtype_or(DType::F32); }

/// Links are followed, both to the case and to its data, so that no link leads out of the folder.
fs::path find_data(const std::string& name, const fs::path& case_file) {
  std::error_code error;
  if (case_file == "-" || !fs::is_regular_file(case_file, error))
    bad_input({}, "{} is looked for in the case's folder, so the case must be given as a file", name);
  const fs::path folder = fs::canonical(case_file).parent_path();
  const auto leaves = [](const fs::path& path) { return path.is_absolute() || std::ranges::count(path, "..") > 0; };
  if (leaves(name) || name.find('\0') != std::string::npos)
    bad_input({}, "a case can load only files in its own folder, by a relative name without '..', unlike {}", name);
  fs::path path = fs::canonical(folder / name, error);
  if (error) bad_input({}, "cannot read {} in the case's folder, {}: {}", name, folder.string(), error.message());
  if (leaves(path.lexically_relative(folder)))
    bad_input({}, "a case can load only files in its own folder, and {} is a link that leads out of it", name);
  return path;
}

/// It lies beside the file that `to` leads to, since that is where it will be looked for.
fs::path data_file_for(const fs::path& to) {
  std::error_code error;
  if (fs::exists(to, error) && !fs::is_regular_file(to, error))
    bad_input({}, "the case needs a file of data beside it, so {} must be a regular file", to.string());
  const fs::path real = fs::is_symlink(to, error) ? fs::weakly_canonical(to, error) : to;
  // A string of the language cannot hold these.
  std::string stem = real.stem();
  std::ranges::replace_if(stem, [](char c) { return c == '"' || c == '\n' || c == '\r'; }, '_');
  fs::path data = real.parent_path() / (stem + ".safetensors");
  if (data == real) bad_input({}, "{} is the name of the case's data; give the case another", to.string());
  return data;
}

bool is_ours(const fs::path& data_file) {
  try {
    return SafetensorsFile(data_file, data_file).is_ours();
  } catch (const Error&) {
    return false;
  }
}

/// Puts these in the places of the `load(...)` calls, and keeps the rest of the text with its comments.
std::string with_loads(std::string_view text, const std::vector<std::string>& calls) {
  std::string result;
  size_t copied = 0;
  const auto offset_of = [text](const Token& token) { return static_cast<size_t>(token.text.data() - text.data()); };
  Lexer lexer(text);
  auto call = calls.begin();
  for (Token token = lexer.next(); token.kind != TokenKind::End && call != calls.end(); token = lexer.next()) {
    if (token.kind != TokenKind::Word || (token.text != "load" && token.text != "aten::load")) continue;
    result.append(text, copied, offset_of(token) - copied).append(*call++);
    while (token.kind != TokenKind::Punctuation || token.text != ")") token = lexer.next();
    copied = offset_of(token) + 1;
  }
  return result.append(text, copied);
}

}  // namespace

Program read_case(std::string_view text, const fs::path& file) {
  Program program = read_program(text);
  std::map<std::string, std::shared_ptr<const SafetensorsFile>> opened;
  for_each_load(program, [&](Node& load) {
    located_at(load.loc, [&] {
      std::shared_ptr<const SafetensorsFile>& data = opened[file_of(load)];
      if (!data) data = std::make_shared<const SafetensorsFile>(find_data(file_of(load), file), file_of(load));
      data->require(tensor_of(load), dtype_of(load), load.arg("size").integers());
      load.read_data = std::make_shared<const DataReader>([data, name = tensor_of(load)] { return data->read(name); });
    });
  });
  return program;
}

int64_t loaded_elements(std::string_view text) {
  // Nearly every case is spared a second parse.
  if (text.find("load") == std::string_view::npos) return 0;
  try {
    const Program program = read_program(text);
    int64_t elements = 0;
    for_each_load(program, [&](const Node& load) { elements += element_count(load.arg("size").integers()); });
    return elements;
  } catch (const Error&) {
    return 0;
  }
}

std::set<std::string> data_files_of(const Program& program) {
  std::set<std::string> names;
  for_each_load(program, [&](const Node& load) { names.insert(file_of(load)); });
  return names;
}

MovedCase moved_case(const std::string& text, const fs::path& from, const fs::path& to) {
  Program program = read_case(text, from);
  if (data_files_of(program).empty()) return {to, text};
  const fs::path data_file = data_file_for(to);
  std::vector<NamedTensor> tensors;
  std::vector<std::string> calls;
  // Two files may use one name for different tensors.
  NamePool pool;
  std::map<std::pair<std::string, std::string>, std::string> names;
  for_each_load(program, [&](Node& load) {
    const auto [entry, is_new] = names.try_emplace({file_of(load), tensor_of(load)});
    if (is_new) {
      entry->second = pool.claim(tensor_of(load));
      tensors.push_back({entry->second, dtype_of(load), load.arg("size").integers(), (*load.read_data)()});
    }
    load.args[0] = {data_file.filename().string()};
    load.args[1] = {entry->second};
    calls.push_back(print_call({}, load));
  });
  return {to, with_loads(text, calls), data_file, as_safetensors(tensors)};
}

void require_room_for_data(const Program& program, const fs::path& from, const fs::path& to) {
  const std::set<std::string> names = data_files_of(program);
  if (names.empty()) return;
  const fs::path data_file = data_file_for(to);
  for (const std::string& name : names) {
    if (is_same_file(find_data(name, from), data_file) || is_same_file(find_data(name, from), to))
      bad_input({}, "the case loads {}, which would be overwritten; name another file", name);
  }
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(data_file, ignored)) && !is_ours(data_file))
    bad_input({}, "the case's data would overwrite {}, which fuseproof did not write; name another file",
              data_file.string());
}

void write_case(const MovedCase& moved) {
  if (moved.data_file.empty()) {
    write_file(moved.file, moved.text);
    return;
  }
  const fs::path kept = moved.data_file.parent_path() / ("." + moved.data_file.filename().string() + ".old");
  std::error_code had_none;
  fs::rename(moved.data_file, kept, had_none);
  std::error_code ignored;
  try {
    write_file(moved.data_file, moved.data);
    write_file(moved.file, moved.text);
  } catch (const Error&) {
    if (had_none) {
      fs::remove(moved.data_file, ignored);
    } else {
      fs::rename(kept, moved.data_file, ignored);
    }
    throw;
  }
  fs::remove(kept, ignored);
}

}  // namespace fuseproof::fuzz
