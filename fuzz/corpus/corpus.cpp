#include "fuzz/corpus/corpus.h"

#include <algorithm>
#include <cctype>
#include <fstream>

#include "compiler/ir/text.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/cases/case_data.h"

namespace fuseproof::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCauseLine = "# It failed with \"";

void add_cases_under(const fs::path& folder, std::set<fs::path>& cases, std::set<fs::path>& visited) {
  std::error_code error;
  // A link may lead back to a folder above it.
  if (!visited.insert(fs::weakly_canonical(folder, error)).second) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || (name == "original.fuse" && is_finding(folder))) continue;
    std::error_code ignored;
    if (entry.is_directory(ignored)) {
      add_cases_under(entry.path(), cases, visited);
    } else if (name.ends_with(".fuse")) {
      cases.insert(entry.path());
    }
  }
  if (error) bad_input({}, "cannot read the folder {}: {}", folder.string(), error.message());
}

bool is_case_of_finding(const fs::path& file) {
  return file.filename() == "case.fuse" && is_finding(file.parent_path());
}

/// Whether the files already hold just this. The data may be too large for `read_file`.
bool is_saved(const MovedCase& moved) {
  if (read_file(moved.file) != moved.text) return false;
  if (moved.data_file.empty()) return true;
  std::ifstream stream(moved.data_file, std::ios::binary);
  return std::equal(moved.data.begin(), moved.data.end(), std::istreambuf_iterator<char>(stream), {});
}

/// "checker: race, in fuse" gives "checker-race-in-fuse".
std::string slug_of(std::string_view text) {
  constexpr size_t kLongest = 60;
  std::string slug;
  for (const char c : text.substr(0, kLongest)) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      slug += c;
    } else if (!slug.empty() && slug.back() != '-') {
      slug += '-';
    }
  }
  return slug;
}

}  // namespace

std::vector<fs::path> find_cases(const std::vector<fs::path>& paths) {
  std::set<fs::path> cases;
  for (const fs::path& path : paths) {
    std::error_code error;
    const bool is_folder = fs::is_directory(path, error);
    if (error) bad_input({}, "cannot read {}: {}", path.string(), error.message());
    std::set<fs::path> found;
    std::set<fs::path> visited;
    if (is_folder) add_cases_under(path, found, visited);
    if (!is_folder) found.insert(path);
    if (found.empty()) bad_input({}, "there is no .fuse file under {}", path.string());
    cases.merge(found);
  }
  return {cases.begin(), cases.end()};
}

std::string recorded_cause_of(std::string_view text) {
  for (const std::string_view line : lines_of(text)) {
    if (line.starts_with(kCauseLine)) return std::string(line.substr(kCauseLine.size()));
  }
  return "";
}

fs::path add_to_corpus(const Addition& addition) {
  const fs::path source = is_finding(addition.source) ? addition.source / "case.fuse" : addition.source;
  std::string text = read_file(source);
  Program program;
  try {
    const std::vector<Expectation> marks = read_corpus_directives(text).expectations;
    if (std::ranges::count(marks, Verdict::Error, &Expectation::verdict) == 0) program = read_case(text, source);
    for (const Expectation& mark : marks) {
      if (mark.verdict != Verdict::Fail && std::ranges::count(addition.fails_on, mark.target) > 0)
        bad_input({}, "it already expects '{}' on {}", name_of(mark.verdict), mark.target);
    }
  } catch (const Error& error) {
    bad_input({}, "{}:{}:{}: {}", source.string(), error.loc().line, error.loc().column, error.what());
  }

  std::string name = source.stem();
  std::map<std::string, std::string> symptoms;
  if (is_case_of_finding(source)) {
    const Finding finding = load_finding(source.parent_path());
    name = slug_of(finding.failure.cause) + fmt::format("-{}", finding.seed);
    symptoms[finding.failure.setup.target.short_name()] = symptom_of(finding.failure.alarms[0]);
    text.insert(
        0, fmt::format("{}{}\".\n", kCauseLine, finding.failure.cause.substr(0, finding.failure.cause.find('\n'))));
  }
  if (!text.ends_with('\n')) text += '\n';
  for (const std::string& target : addition.fails_on) text += failure_directive(target, symptoms[target]);

  if (!addition.name.empty()) name = addition.name;
  if (name.find('/') != std::string::npos || name.starts_with('.'))
    bad_input({}, "a case's name has no '/' and does not start with '.', unlike '{}'", name);
  fs::path file = addition.corpus / (name.ends_with(".fuse") ? name : name + ".fuse");
  make_folder(addition.corpus);
  const MovedCase moved = data_files_of(program).empty() ? MovedCase{file, text} : moved_case(text, source, file);
  if (fs::exists(file) && !is_saved(moved)) bad_input({}, "{} is another case; choose another --name", file.string());
  if (fs::exists(file)) return file;
  require_room_for_data(program, source, file);
  write_case(moved);
  return file;
}

}  // namespace fuseproof::fuzz
