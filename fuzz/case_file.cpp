#include "fuzz/case_file.h"

#include <algorithm>
#include <sstream>

#include "compiler/ir/parser.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verifier.h"
#include "fuzz/files.h"

namespace fuseproof::fuzz {
namespace {

constexpr std::array<std::string_view, 4> kResultNames = {"pass", "fail", "error", "unknown"};

/// The words of a line that is only a comment.
std::vector<std::string> comment_words(std::string line) {
  const size_t hash = line.find_first_not_of(" \t");
  if (hash == std::string::npos || line[hash] != '#') return {};
  std::ranges::replace(line, ',', ' ');
  std::istringstream stream(line.substr(hash + 1));
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

void add_flags(Directives& directives, std::span<const std::string> words) {
  for (const std::string& word : words) directives.flags += " " + word;
  if (with_flags({}, directives.flags).outside.is_path())
    bad_input({}, "a case cannot name a program to run; give this --target on the command line");
}

void add_expectations(Directives& directives, std::span<const std::string> words) {
  const auto* name = words.empty() ? kResultNames.end() : std::ranges::find(kResultNames, words[0]);
  if (name == kResultNames.end() || (words.size() > 1 && (words[1] != "on" || words.size() == 2)))
    bad_input({}, "a case expects pass, fail, error or unknown, perhaps on some targets, as in 'fail on cuda'");
  const auto result = static_cast<Result>(name - kResultNames.begin());
  if (words.size() == 1) directives.expectations.push_back({result, ""});
  for (size_t i = 2; i < words.size(); ++i) directives.expectations.push_back({result, words[i]});
}

}  // namespace

std::string_view name_of(Result result) { return kResultNames.at(index_of(result)); }

Result Directives::expected_on(std::string_view target) const {
  auto found = std::ranges::find(expectations, target, &Expectation::target);
  if (found == expectations.end()) found = std::ranges::find(expectations, "", &Expectation::target);
  return found == expectations.end() ? Result::Pass : found->result;
}

Directives read_directives(std::string_view text) {
  Directives directives;

  int number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    const std::vector<std::string> words = comment_words(std::string(line));
    if (words.size() < 2 || words[0] != "fuseproof") continue;
    located_at({number, static_cast<int>(line.find('#')) + 1}, [&] {
      if (words[1] == "options:") add_flags(directives, std::span(words).subspan(2));
      if (words[1] == "expects:") add_expectations(directives, std::span(words).subspan(2));
    });
  }
  return directives;
}

Directives read_corpus_directives(std::string_view text) {
  Directives directives = read_directives(text);
  const std::vector<std::string_view> lines = lines_of(text);
  const std::vector<std::string> words = comment_words(lines.empty() ? "" : std::string(lines[0]));
  for (size_t status = 0; status < kResultNames.size(); ++status) {
    if (words.size() < 2 || words[0] != "exit" || words[1] != fmt::format("{}:", status)) continue;
    located_at({1, 1}, [&] { add_flags(directives, std::span(words).subspan(2)); });
    directives.expectations.push_back({static_cast<Result>(status), ""});
  }
  return directives;
}

std::string options_directive(Setup setup) {
  setup.options.fault = Fault::None;
  std::string flags = to_flags(setup);
  if (setup.outside.is_path()) {
    const std::string target = " --target " + shell_quoted(setup.outside.name);
    flags.erase(flags.find(target), target.size());
  }
  return flags.empty() ? "" : fmt::format("# fuseproof options:{}\n", flags);
}

std::string failure_directive(const std::string& target) {
  if (target.empty() || target.find_first_of(" \t\r\n\v\f,") != std::string::npos)
    bad_input({}, "a target is one word, such as cuda, not '{}'", target);
  return fmt::format("# fuseproof expects: fail on {}\n", target);
}

Program read_program(std::string_view text) {
  Program program = parse_program(text);
  verify_program(program);
  return program;
}

}  // namespace fuseproof::fuzz
