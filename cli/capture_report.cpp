#include "cli/capture_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "cli/json_output.h"
#include "cli/text.h"

namespace fuseproof::cli {
namespace {

namespace traces = checker::traces;

constexpr size_t kMostLinesShown = 5;
constexpr size_t kMostPlacesShown = 3;

std::string place_of(const traces::SourceLine& line) { return fmt::format("{}:{}", line.file, line.number); }

std::vector<traces::SourceLine> lines_of(const ProvedCapture& proved, const traces::Lines& lines) {
  std::vector<traces::SourceLine> all;
  for (size_t line : lines) all.push_back(proved.capture.lines[line]);
  std::ranges::sort(all, {}, [](const traces::SourceLine& line) { return std::tie(line.file, line.number); });
  return all;
}

std::string places_of(const ProvedCapture& proved, const traces::Lines& lines) {
  std::vector<std::string> places;
  for (const traces::SourceLine& line : lines_of(proved, lines) | std::views::take(kMostPlacesShown))
    places.push_back(place_of(line));
  if (lines.size() > places.size()) places.push_back(fmt::format("and {} more", lines.size() - places.size()));
  return places.empty() ? "" : fmt::format(" ({})", fmt::join(places, ", "));
}

std::vector<std::string> assumptions_of(const ProvedCapture& proved) {
  std::vector<std::string> all = proved.capture.assumed;
  for (const auto& [rewrite, lines] : proved.findings.rewrites)
    all.push_back(
        fmt::format("a rewrite of arithmetic in {}: {}{}", rewrite.pass, rewrite.change, places_of(proved, lines)));
  for (const auto& [operation, lines] : proved.findings.lowerings)
    all.push_back(fmt::format("the lowering of {}{}", operation, places_of(proved, lines)));
  return all;
}

struct Counts {
  int64_t results = 0;
  int64_t arguments = 0;
  int64_t operators = 0;
};

Counts counts_of(const traces::Capture& capture) {
  Counts counts;
  for (const traces::Run& run : capture.runs) {
    counts.results += std::ranges::count_if(run.results, [](const auto& result) { return result.source.has_value(); });
    counts.arguments += std::ranges::count_if(run.storages, [](const auto& storage) { return !storage.input.empty(); });
    counts.operators += std::ssize(run.source.statements);
  }
  return counts;
}

std::string coverage_of(const ProvedCapture& proved, std::string_view obligation) {
  const checker::Tally& tally = proved.tally;
  const Counts counts = counts_of(proved.capture);
  if (obligation == traces::kMemory) {
    return fmt::format("{} with {} and {}, in {}", counted(tally.steps, "step"), counted(tally.reads, "read"),
                       counted(tally.writes, "write"), counted(tally.plans, "plan"));
  }
  if (obligation == traces::kValues) {
    const auto& [loops, views] = std::tie(proved.findings.loops, proved.findings.views);
    return fmt::format("{} of {}, and {} of {} that the caller or a library gets{}", loops.proved,
                       counted(loops.all, "loop"), views.proved, counted(views.all, "view"),
                       proved.findings.lowerings.empty() ? "" : "; the rest is assumed");
  }
  if (obligation == traces::kResults) return "the types and sharing of " + counted(counts.results, "result");
  return fmt::format("{} and {}, through {}", counted(counts.results, "result"), counted(counts.arguments, "argument"),
                     counted(counts.operators, "operation"));
}

const traces::Objection* objection_to(const ProvedCapture& proved, std::string_view obligation) {
  const traces::Objection* telling = proved.findings.most_telling();
  if (telling != nullptr && telling->obligation == obligation) return telling;
  const auto found = std::ranges::find_if(proved.findings.objections, [&](const traces::Objection& each) {
    return each.obligation == obligation && each.verdict == proved.findings.verdict(obligation);
  });
  return found == proved.findings.objections.end() ? nullptr : &*found;
}

std::string text_of(const ProvedCapture& proved, const traces::Objection& objection) {
  std::string text = objection.run.empty() ? "" : fmt::format("in {}, ", objection.run);
  if (objection.verdict == Verdict::Fail && objection.witness) {
    text += fmt::format("{}: {}\n", name_of(objection.witness->hazard), objection.witness->explanation);
    if (!objection.witness->counterexample.empty())
      text += fmt::format("{}{}\n", objection.witness->hazard == checker::Hazard::WrongValue ? "" : "seen: ",
                          objection.witness->counterexample);
    if (!objection.witness->pass.empty()) text += fmt::format("pass: {}\n", objection.witness->pass);
  } else {
    text += objection.reason + "\n";
  }
  for (const traces::SourceLine& line : lines_of(proved, objection.lines) | std::views::take(kMostLinesShown))
    text += fmt::format("{}{}{}\n", place_of(line), line.text.empty() ? "" : ": ", line.text);
  return text;
}

Json witness_as_json(const ProvedCapture& proved, const traces::Objection& objection, const checker::Witness& witness) {
  Json lines = Json::array();
  for (const traces::SourceLine& line : lines_of(proved, objection.lines))
    lines.push_back({{"file", line.file}, {"line", line.number}, {"text", line.text}});
  return {{"obligation", objection.obligation},
          {"hazard", name_of(witness.hazard)},
          {"explanation", witness.explanation},
          {"where", objection.run},
          {"pass", witness.pass},
          {"lines", lines},
          {"buffers", objection.buffers},
          {"element", objection.element ? Json(*objection.element) : Json()},
          {"counterexample", witness.counterexample.empty() ? Json() : Json(witness.counterexample)}};
}

Json as_json(const ProvedCapture& proved, const traces::Objection* objection) {
  Json json = {{"verdict", name_of_proof(objection == nullptr ? Verdict::Pass : objection->verdict)}};
  if (objection == nullptr) return json;
  if (objection->verdict == Verdict::Unknown) json["reason"] = objection->reason;
  if (objection->witness) {
    json[objection->verdict == Verdict::Fail ? "witness" : "suspicion"] =
        witness_as_json(proved, *objection, *objection->witness);
  }
  return json;
}

}  // namespace

std::string text_of(const ProvedCapture& proved) {
  std::string text = fmt::format("{}\n", name_of_proof(proved.findings.verdict()));
  const traces::Objection* previous = nullptr;
  for (std::string_view obligation : traces::kObligations) {
    text += fmt::format("  {}: {}", obligation, name_of_proof(proved.findings.verdict(obligation)));
    const traces::Objection* objection = objection_to(proved, obligation);
    if (objection == nullptr) {
      text += fmt::format(", for {}\n", coverage_of(proved, obligation));
    } else if (previous != nullptr && !objection->witness && previous->reason == objection->reason) {
      text += ", for the same reason\n";
    } else {
      text += "\n" + indented(text_of(proved, *objection), "    ");
    }
    previous = objection;
  }
  for (const traces::Objection& objection : proved.findings.objections) {
    if (std::ranges::count(traces::kObligations, objection.obligation) == 0)
      text += fmt::format("  {}: {}\n", objection.obligation, objection.reason);
  }
  // No assumption can make a witness false, and the witness is what the reader needs.
  if (proved.findings.verdict() == Verdict::Fail) return text;
  text += "  assumed:\n";
  for (const std::string& assumption : assumptions_of(proved)) text += fmt::format("    {}\n", assumption);
  return text;
}

void print_as_json(const ProvedCapture& proved) {
  Json json = as_json(proved, proved.findings.most_telling());
  for (std::string_view obligation : traces::kObligations)
    json["obligations"][obligation] = as_json(proved, objection_to(proved, obligation));
  const Counts counts = counts_of(proved.capture);
  const checker::Tally& tally = proved.tally;
  json.update({{"assumed", assumptions_of(proved)},
               {"checked",
                {{"graphs", proved.capture.runs.size()},
                 {"plans", tally.plans},
                 {"steps", tally.steps},
                 {"reads", tally.reads},
                 {"writes", tally.writes},
                 {"results", counts.results},
                 {"arguments", counts.arguments},
                 {"operations", counts.operators},
                 {"loops", proved.findings.loops.all},
                 {"loops_with_values", proved.findings.loops.proved}}},
               {"queries", proved.queries},
               {"seconds", proved.seconds},
               {"text", text_of(proved)}});
  print_json(json);
}

}  // namespace fuseproof::cli
