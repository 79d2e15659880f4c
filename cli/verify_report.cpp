#include "cli/verify_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/json_output.h"
#include "cli/text.h"
#include "compiler/ir/printer.h"

namespace fuseproof::cli {
namespace {

using checker::Report;
using checker::Tally;

/// docs/outside-plans.md gives the reasons.
constexpr auto kAssumedOfXla = std::to_array<std::string_view>({
    "each kernel, library call and collective computes its instruction, and touches only its own buffers",
    "outside asynchronous pairs, the runtime overlaps two instructions only if neither writes a buffer of the other",
});

bool is_safe(const Verified& part) { return part.report.verdict == Verdict::Pass; }

Tally tally_of_safe_parts(const Verification& verification) {
  Tally sum;
  for (const Verified& part : verification.parts) {
    if (is_safe(part)) sum += part.tally;
  }
  return sum;
}

std::vector<std::string_view> obligations_of(const Verification& verification) {
  if (verification.format == Format::Table) return {"provenance", "placement"};
  std::vector<std::string_view> obligations = {"provenance", "races", "placement"};
  if (verification.format == Format::Program) obligations.insert(obligations.begin(), "rewrites");
  const Tally tally = tally_of_safe_parts(verification);
  if (verification.proves_values && tally.graphs > 0 && tally.kernels_with_values == tally.steps)
    obligations.emplace_back("values");
  return obligations;
}

/// Says why values are not among the obligations. A table or a dump has a list of what it assumes instead.
std::string values_left_out(const Verification& verification) {
  const Tally tally = tally_of_safe_parts(verification);
  if (verification.format == Format::Table || verification.format == Format::XlaDump) return "";
  if (tally.graphs == 0) return "values are not proved, since the plan carries no graph";
  if (!verification.proves_values) return "--no-values leaves values unproved";
  const int64_t others = tally.steps - tally.kernels_with_values;
  return others == 0 ? "" : fmt::format("values are not proved for {} without a kernel", counted(others, "step"));
}

Json as_json(const checker::values::Filling& filling) {
  // A float is text, as it is in a plan, since JSON has no infinity, NaN or -0.
  const auto number = [&](reference::Scalar scalar) {
    return is_float(filling.dtype) ? Json(print_real(scalar.real)) : Json(scalar.integer);
  };
  Json json = {{"value", filling.name},
               {"dtype", name_of(filling.dtype)},
               {"cycle", Json::array()},
               {"exceptions", Json::array()}};
  for (reference::Scalar scalar : filling.cycle) json["cycle"].push_back(number(scalar));
  for (const auto& [element, scalar] : filling.exceptions)
    json["exceptions"].push_back(Json::array({element, number(scalar)}));
  return json;
}

Json as_json(const Tally& tally) {
  return {{"plans", tally.plans},
          {"graphs", tally.graphs},
          {"steps", tally.steps},
          {"kernels", tally.kernels},
          {"kernels_with_values", tally.kernels_with_values},
          {"reads", tally.reads},
          {"writes", tally.writes},
          {"values", tally.values},
          {"spaces", tally.spaces},
          {"at_entry", tally.at_entry},
          {"at_exit", tally.at_exit},
          {"capacities", tally.capacities}};
}

Json as_json(const Report& report) {
  Json json = {{"verdict", name_of_proof(report.verdict)}};
  if (report.verdict == Verdict::Unknown) json["reason"] = report.unknown_because;
  if (!report.witness) return json;
  const checker::Witness& witness = *report.witness;
  Json& fields = json["witness"] = {{"obligation", obligation_of(witness.hazard)},
                                    {"hazard", name_of(witness.hazard)},
                                    {"explanation", witness.explanation}};
  for (const auto& [key, text] : {std::pair("step", &witness.step),
                                  {"pass", &witness.pass},
                                  {"writer", &witness.writer},
                                  {"victim", &witness.victim},
                                  {"counterexample", &witness.counterexample}}) {
    if (!text->empty()) fields[key] = *text;
  }
  for (const checker::values::Filling& filling : witness.data) fields["data"].push_back(as_json(filling));
  if (witness.byte) {
    fields["space"] = witness.space;
    fields["byte"] = *witness.byte;
  }
  return json;
}

Json checked_as_json(const Verification& verification) {
  Json json = {{"obligations", obligations_of(verification)}};
  if (const std::string why = values_left_out(verification); !why.empty()) json["left_out"] = why;
  if (verification.format == Format::Table) {
    json.update({{"buffers", verification.buffers},
                 {"capacity", verification.capacity ? Json(*verification.capacity) : Json()},
                 {"ignored_columns", verification.ignored_columns}});
    return json;
  }
  if (verification.format == Format::Program) json["calls"] = verification.calls;
  if (verification.format == Format::XlaDump) json["modules"] = std::ranges::count_if(verification.parts, is_safe);
  json.update(as_json(tally_of_safe_parts(verification)));
  return json;
}

void print_checked_table(const Verification& table) {
  fmt::print("  checked {} for overlap and alignment, {}\n", counted(table.buffers, "buffer"),
             table.capacity ? "within " + counted(*table.capacity, "byte") : "but against no --capacity");
  if (!table.ignored_columns.empty()) fmt::print("  ignored the columns: {}\n", fmt::join(table.ignored_columns, ", "));
}

void print_checked_plans(const Verification& verification) {
  const Tally tally = tally_of_safe_parts(verification);
  std::string subject = tally.graphs > 0 ? "the plan, which matches its graph" : "the plan";
  if (verification.format == Format::XlaDump)
    subject = counted(std::ranges::count_if(verification.parts, is_safe), "module");
  if (verification.format == Format::Program)
    subject = fmt::format("{} in {}", counted(verification.calls, "call"), counted(tally.plans, "plan"));
  const std::string left_out = values_left_out(verification);
  fmt::print("  proved {} for {}{}{}\n", fmt::join(obligations_of(verification), ", "), subject,
             left_out.empty() ? "" : "; ", left_out);
  fmt::print("  checked {} ({} with a kernel), {} and {}; {} in {}, {} at entry and {} at exit{}\n",
             counted(tally.steps, "step"), tally.kernels, counted(tally.reads, "read"), counted(tally.writes, "write"),
             counted(tally.values, "value"), counted(tally.spaces, "space"), tally.at_entry, tally.at_exit,
             tally.capacities > 0 ? "; the capacity of " + counted(tally.capacities, "tier") : "");
}

}  // namespace

const Verified& Verification::most_telling() const {
  return *std::ranges::max_element(parts, {}, [](const Verified& part) {
    return std::tuple(part.report.verdict == Verdict::Fail, !is_safe(part), is_safe(part) ? part.tally.values : 0);
  });
}

void print_as_text(const Verification& verification) {
  fmt::print("{}\n", name_of_proof(verification.most_telling().report.verdict));
  for (const Verified& part : verification.parts) {
    const Report& report = part.report;
    if (is_safe(part)) continue;
    fmt::print("  {}{}\n", part.module.empty() || part.module == "module" ? "" : part.module + ": ",
               report.witness ? fuzz::describe(*report.witness) : report.unknown_because);
  }
  const auto safe = std::ranges::count_if(verification.parts, is_safe);
  if (verification.parts.size() > 1) fmt::print("  {} of {} modules are safe\n", safe, verification.parts.size());
  if (safe > 0) (verification.format == Format::Table ? print_checked_table : print_checked_plans)(verification);
  if (safe > 0 && verification.format == Format::XlaDump)
    fmt::print("  assumed: {}\n", fmt::join(kAssumedOfXla, "\n  assumed: "));
  if (verification.unselected_modules > 0)
    fmt::print("  --module leaves {} unchecked\n", counted(verification.unselected_modules, "other module"));
}

void print_as_json(const Verification& verification) {
  Json json = as_json(verification.most_telling().report);
  if (std::ranges::any_of(verification.parts, is_safe)) json["checked"] = checked_as_json(verification);
  json.update({{"queries", verification.queries}, {"seconds", verification.seconds}});
  if (verification.format == Format::XlaDump) {
    for (const Verified& part : verification.parts) {
      Json module = {{"name", part.module}};
      module.update(as_json(part.report));
      if (is_safe(part)) module["checked"] = as_json(part.tally);
      json["modules"].push_back(std::move(module));
    }
    json["assumed"] = kAssumedOfXla;
    json["unselected_modules"] = verification.unselected_modules;
  }
  print_json(json);
}

}  // namespace fuseproof::cli
