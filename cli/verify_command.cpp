// `verify`: our own programs and other compilers' plans all end in the same checker.

#include <algorithm>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/json_output.h"
#include "cli/plan_picture.h"
#include "compiler/pipeline.h"
#include "compiler/plan/json.h"
#include "fuzz/files.h"
#include "oracle/import/minimalloc.h"
#include "oracle/import/xla_dump.h"
#include "oracle/import/xla_plan.h"

namespace fuseproof::cli {
namespace {

using checker::Report;
using checker::Verdict;

struct Verified {
  std::string module;  ///< Of an XLA dump.
  Report report = {};
  std::optional<plan::Plan> plan = {};  ///< If there is one to draw.
};

enum class Format : uint8_t { Program, Plan, Table, XlaDump };

Format format_of(const Request& request) {
  if (is_folder(request.path)) return Format::XlaDump;
  std::string extension = std::filesystem::path(request.path).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  const std::string_view text =
      std::string_view(request.text)
          .substr(std::min(request.text.find_first_not_of("\xEF\xBB\xBF \t\r\n"), request.text.size()));
  if (text.starts_with("HloModule") || text.starts_with("BufferAssignment:"))
    bad_input({1, 1}, "this is one file of an XLA dump; give the folder that it is in");
  if (extension == ".csv" || extension == ".tsv" || (request.path == "-" && text.starts_with("id,")))
    return Format::Table;
  return extension == ".json" || text.starts_with('{') ? Format::Plan : Format::Program;
}

template <class Prove>
Verified verified(const Request& request, const std::string& module, const Prove& prove) {
  Verified result{module};
  try {
    prove(result);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    result.report = {Verdict::Unknown, std::nullopt,
                     (error.loc().line != 0 ? fmt::format("line {}: ", error.loc().line) : "") + error.what()};
  }
  if (request.output.empty()) result.plan.reset();
  return result;
}

void prove_imported(ImportedPlan imported, checker::Solver& solver, Verified& result) {
  result.report = check_imported(imported, solver);
  result.plan = std::move(imported.plan);
}

ImportedPlan import_module(const xla::DumpedModule& dumped) {
  const SourceFile hlo{dumped.hlo, fuzz::read_file(dumped.hlo)};
  const SourceFile slots{dumped.assignment, fuzz::read_file(dumped.assignment)};
  const xla::Module module = hlo.blame([&] { return xla::parse_hlo(hlo.text); });
  const xla::BufferAssignment assignment = slots.blame([&] { return xla::parse_buffer_assignment(slots.text); });
  return hlo.blame([&] {
    try {
      return xla::plan_of(module, assignment);
    } catch (const xla::MissingSlot& error) {
      slots.report(error);
    }
  });
}

std::vector<Verified> prove_dump(const Request& request, checker::Solver& solver) {
  std::vector<Verified> all;
  for (const xla::DumpedModule& module : xla::modules_in(request.path)) {
    if (module.name.find(request.module) == std::string::npos) continue;
    all.push_back(verified(request, module.name,
                           [&](Verified& result) { prove_imported(import_module(module), solver, result); }));
  }
  if (all.empty()) bad_input({}, "no module's name contains '{}'", request.module);
  return all;
}

void prove_file(const Request& request, Format format, checker::Solver& solver, Verified& result) {
  if (format == Format::Table) {
    prove_imported(minimalloc::plan_of(read_table(request), request.capacity), solver, result);
  } else if (format == Format::Plan) {
    prove_imported({plan::read_json(request.text)}, solver, result);
  } else {
    const Program program = fuzz::read_program(request.text);
    result.report = fuzz::prove_program(program, request.setup().options, solver);
    if (!request.output.empty())
      result.plan = compile(program.graph, reference::signature_of(program, 0), request.setup().options).plan;
  }
}

/// The first that is unsafe, or else unknown, or else the largest.
const Verified& most_telling(const std::vector<Verified>& all) {
  return *std::ranges::max_element(all, {}, [](const Verified& one) {
    const bool is_safe = one.report.verdict == Verdict::Safe;
    return std::tuple(one.report.verdict == Verdict::Unsafe, !is_safe,
                      is_safe && one.plan ? one.plan->values.size() : 0);
  });
}

Json as_json(const Report& report) {
  Json json = {{"verdict", name_of(report.verdict)}};
  if (report.verdict == Verdict::Unknown) json["reason"] = report.unknown_because;
  if (!report.witness) return json;
  const checker::Witness& witness = *report.witness;
  Json& fields = json["witness"] = {{"obligation", obligation_of(witness.hazard)},
                                    {"hazard", name_of(witness.hazard)},
                                    {"explanation", witness.explanation}};
  for (const auto& [key, text] : {std::pair("step", &witness.step),
                                  {"pass", &witness.pass},
                                  {"writer", &witness.writer},
                                  {"victim", &witness.victim}}) {
    if (!text->empty()) fields[key] = *text;
  }
  if (witness.byte) {
    fields["space"] = witness.space;
    fields["byte"] = *witness.byte;
  }
  return json;
}

void print_reasons(const std::vector<Verified>& all) {
  for (const Verified& one : all) {
    const Report& report = one.report;
    if (report.verdict == Verdict::Safe) continue;
    fmt::print("  {}{}\n", one.module.empty() || one.module == "module" ? "" : one.module + ": ",
               report.witness ? fuzz::describe(*report.witness) : report.unknown_because);
  }
  const auto safe = std::ranges::count_if(all, [](const Verified& one) { return one.report.verdict == Verdict::Safe; });
  if (all.size() > 1) fmt::print("  {} of {} modules are safe\n", safe, all.size());
}

}  // namespace

ExitStatus verify_command(const Request& request) {
  const Format format = format_of(request);
  if (request.capacity && format != Format::Table) bad_input({}, "--capacity goes with a .csv file");
  if (!request.module.empty() && format != Format::XlaDump) bad_input({}, "--module goes with an XLA dump");
  checker::Solver solver = request.solver();
  const auto start = std::chrono::steady_clock::now();
  const std::vector<Verified> all =
      format == Format::XlaDump
          ? prove_dump(request, solver)
          : std::vector{verified(request, "", [&](Verified& result) { prove_file(request, format, solver, result); })};
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

  const Verified& chosen = most_telling(all);
  if (request.json) {
    Json json = as_json(chosen.report);
    json.update({{"queries", solver.queries()}, {"seconds", taken.count()}});
    for (size_t i = 0; format == Format::XlaDump && i < all.size(); ++i) {
      json["modules"][i] = {{"name", all[i].module}};
      json["modules"][i].update(as_json(all[i].report));
    }
    print_json(json);
  } else {
    fmt::print("{}\n", name_of(chosen.report.verdict));
    print_reasons(all);
  }
  if (!request.output.empty()) {
    const std::string title = all.size() > 1 ? chosen.module : request.path;
    fuzz::write_file(request.output, picture_of(chosen.plan.value_or(plan::Plan{}), chosen.report, title));
  }
  return status_of(chosen.report.witness.has_value(), chosen.report.verdict == Verdict::Unknown);
}

}  // namespace fuseproof::cli
