#include "fuzz/cases/case_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iomanip>
#include <iterator>
#include <sstream>

#include "compiler/ir/parser.h"
#include "compiler/ir/text.h"
#include "compiler/types/verifier.h"
#include "fuzz/cases/alarm.h"
#include "fuzz/cases/directive_line.h"
#include "fuzz/system/files.h"

namespace fuseproof::fuzz {
namespace {

constexpr std::string_view kCompanionLine = "#|";

std::vector<std::string> words_of(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

void add_flags(Directives& directives, const std::string& text) {
  directives.flags += Flags(fmt::format("{}", fmt::join(words_of(text), " ")));
  if (directives.flags.applied_to({}).target.is_path())
    bad_input({}, "a case cannot name a program to run; give this --target on the command line");
}

/// Takes `with ORACLE` or `with "ORACLE: KIND"` out of "fail with ... on ...".
std::string take_symptom(std::string& text) {
  std::istringstream stream(text);
  std::string result;
  std::string with;
  std::string symptom;
  if (!(stream >> result >> with) || result != "fail" || with != "with") return "";
  stream >> std::quoted(symptom);
  if (!oracle_named(symptom.substr(0, symptom.find(": "))))
    bad_input({}, "a case fails with one of {}, not '{}'", fmt::join(names_in(kOracles), ", "), symptom);
  std::string targets;
  std::getline(stream, targets);
  text = result + targets;
  return symptom;
}

void add_expectations(Directives& directives, std::string text) {
  const std::string symptom = take_symptom(text);
  std::vector<std::string> words = words_of(text);
  const std::optional<Verdict> result = words.empty() ? std::nullopt : value_in(kVerdicts, words[0]);
  if (!result || (words.size() > 1 && (words[1] != "on" || words.size() == 2)))
    bad_input({}, "a case expects pass, fail, error or unknown, perhaps on some targets, as in 'fail on cuda'");
  if (words.size() == 1) directives.expectations.push_back({*result, "", symptom});
  for (size_t i = 2; i < words.size(); ++i)
    directives.expectations.push_back({*result, canonical_target_name(words[i]), symptom});
}

/// Its program is in the lines that follow the directive.
Companion read_companion(const std::string& spelling, std::span<const std::string_view> following) {
  Companion companion{"", with_flags({}, "--spelling " + shell_quoted(spelling)).spelling};
  for (size_t i = 0; i < following.size() && following[i].starts_with(kCompanionLine); ++i) {
    const std::string_view line = following[i].substr(kCompanionLine.size());
    companion.text += fmt::format("{}\n", line.substr(line.starts_with(' ') ? 1 : 0));
  }
  try {
    read_program(companion.text);
  } catch (const Error& error) {
    bad_input({}, "in line {} of the case that follows: {}", error.loc().line, error.what());
  }
  return companion;
}

std::optional<StatusLine> status_line_of(std::string_view text) {
  text = without_byte_order_mark(text);
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  const size_t hash = line.find_first_not_of(" \t");
  if (hash == std::string_view::npos || line[hash] != '#') return std::nullopt;
  return located_at({1, 1}, [&] { return read_status_line(line.substr(hash + 1)); });
}

}  // namespace

std::vector<Expectation> Directives::expected_on(std::string_view target) const {
  std::vector<Expectation> found;
  for (const std::string_view name : {target, std::string_view()}) {
    std::ranges::copy_if(expectations, std::back_inserter(found), [&](const Expectation& expectation) {
      return expectation.target == name && (found.empty() || found[0].verdict == expectation.verdict);
    });
    if (!found.empty()) return found;
  }
  return {Expectation{}};
}

Directives read_directives(std::string_view text) {
  Directives directives;
  const std::vector<std::string_view> lines = lines_of(text);
  for (size_t i = 0; i < lines.size(); ++i) {
    const size_t hash = lines[i].find('#');
    if (hash == std::string_view::npos) continue;
    located_at({static_cast<int>(i) + 1, static_cast<int>(hash) + 1}, [&] {
      const std::optional<DirectiveLine> line = read_directive_line(lines[i].substr(hash + 1));
      if (!line) return;
      const auto companion = [&] { return read_companion(line->rest, std::span(lines).subspan(i + 1)); };
      switch (line->kind) {
        case DirectiveLine::Kind::Options: add_flags(directives, line->rest); break;
        case DirectiveLine::Kind::Expects: add_expectations(directives, line->rest); break;
        case DirectiveLine::Kind::Before: directives.batch.before.push_back(companion()); break;
        case DirectiveLine::Kind::After: directives.batch.after.push_back(companion()); break;
      }
    });
  }
  if (const auto line = status_line_of(text); line && line->rest.starts_with("--"))
    located_at({1, 1}, [&] { add_flags(directives, line->rest); });
  return directives;
}

Directives read_corpus_directives(std::string_view text) {
  Directives directives = read_directives(text);
  if (const auto line = status_line_of(text)) {
    located_at({1, 1}, [&] { add_flags(directives, line->rest); });
    directives.expectations.push_back({static_cast<Verdict>(line->status)});
  }
  return directives;
}

std::string options_directive(Setup setup) {
  setup.options.fault = Fault::None;
  std::string flags = to_flags(setup);
  if (setup.target.is_path()) {
    // Its options stay, for the worker that the command line will name.
    const std::string path = to_flags(TargetSpec{setup.target.name});
    flags.erase(flags.find(path), path.size());
  }
  return flags.empty() ? "" : fmt::format("# fuseproof options:{}\n", flags);
}

std::string batch_directives(const Batch& batch) {
  std::string text;
  for (const auto& [keyword, side] : {std::pair{"before", &batch.before}, {"after", &batch.after}}) {
    for (const Companion& companion : *side) {
      text += fmt::format("# fuseproof {}: {}\n", keyword, companion.spelling);
      for (const std::string_view line : lines_of(companion.text))
        text += fmt::format("{}{}{}\n", kCompanionLine, line.empty() ? "" : " ", line);
    }
  }
  return text;
}

std::string failure_directive(const std::string& target, const std::string& symptom) {
  if (target.empty() || target.find_first_of(" \t\r\n\v\f,") != std::string::npos)
    bad_input({}, "a target is one word, such as cuda, not '{}'", target);
  std::ostringstream with;
  if (!symptom.empty()) with << " with " << std::quoted(symptom);
  return fmt::format("# fuseproof expects: fail{} on {}\n", with.str(), target);
}

Setup setup_of(std::string_view text, const Flags& flags) {
  Directives directives = read_directives(text);
  Setup setup = flags.applied_to(directives.flags.applied_to({}));
  setup.batch = std::move(directives.batch);
  return setup;
}

Program read_program(std::string_view text) {
  Program program = parse_program(text);
  verify_program(program);
  return program;
}

}  // namespace fuseproof::fuzz
