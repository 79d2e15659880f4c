#include "fuzz/campaign/records.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "fuzz/campaign/investigate.h"
#include "fuzz/cases/alarm_json.h"

namespace fuseproof::fuzz {

using Json = nlohmann::json;

// The library finds these by their names, in the namespace of their types.

void to_json(Json& json, const Setup& setup) { json = to_flags(setup).erase(0, 1); }

void from_json(const Json& json, Setup& setup) { setup = with_flags({}, json.get<std::string>()); }

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mean, total, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UnknownCase, seed, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Totals, cases, checked, unknown_reasons, unknown, undecided, cases_by_scheduler,
                                   cases_by_feature, cases_by_recipe, rewrites, refusals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CaseReport, totals, alarms, script, batch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Precedent, cause, seed, takes_lookalikes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, identity, seconds, totals, findings, unfinished)

namespace {

/// A message may quote a user's bytes, which need not be UTF-8.
std::string dumped(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string stored(Json json, std::string_view format) {
  json["format"] = format;
  json["version"] = kCampaignFormatVersion;
  return dumped(json, 2);
}

template <class Read>
auto read_stored(const std::string& text, const std::string& format, const Read& read) {
  try {
    const Json json = Json::parse(text);
    if (json.at("format") != format) bad_input({}, "its format is not \"{}\"", format);
    if (json.at("version") != kCampaignFormatVersion)
      bad_input({}, "it has version {}, and this fuseproof reads {}", json["version"].dump(), kCampaignFormatVersion);
    return read(json);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    bad_input({}, "{}", what.substr(what.find("] ") + 2));
  }
}

}  // namespace

std::string encode(const CaseReport& report) { return dumped(report); }

CaseReport decode_case_report(const std::string& text) { return Json::parse(text); }

std::string encode(const Inquiry& inquiry) {
  return dumped(Json::array({encode(inquiry.finding), inquiry.batch, inquiry.precedents}));
}

Inquiry decode_inquiry(const std::string& text) {
  const Json json = Json::parse(text);
  return {decode_finding(json.at(0)), json.at(1), json.at(2)};
}

std::string encode(const Finding& finding) {
  const Failure& failure = finding.failure;
  return stored({{"case", finding.number},
                 {"seed", finding.seed},
                 {"program", failure.text},
                 {"flags", failure.setup},
                 {"alarms", failure.alarms},
                 {"operators", failure.operators},
                 {"guilty_pass", failure.guilty_pass},
                 {"cures", failure.cures},
                 {"cause", failure.cause},
                 {"script", failure.script},
                 {"original", finding.original},
                 {"note", finding.note}},
                "fuseproof-finding");
}

Finding decode_finding(const std::string& text) {
  return read_stored(text, "fuseproof-finding", [](const Json& json) {
    if (json.at("alarms").empty()) bad_input({}, "it has no alarm");
    const Script script = json.at("script");
    if (!script.name.empty() && !is_script_name(script.name)) bad_input({}, "its script has a bad name");
    return Finding{json.at("case"),
                   json.at("seed"),
                   {json.at("program"), json.at("flags"), json.at("alarms"), json.at("operators"),
                    json.at("guilty_pass"), json.at("cures"), json.at("cause"), script},
                   json.at("original"),
                   json.at("note")};
  });
}

std::string encode(const Progress& progress) { return stored(progress, "fuseproof-progress"); }

Progress decode_progress(const std::string& text) {
  return read_stored(text, "fuseproof-progress", [](Json json) {
    Json& stored_totals = json.at("totals");
    // Release 0.1 did not store these counts. It listed every unknown case, and so they follow from it.
    const bool lacks_counts = stored_totals.emplace("checked", 0).second;
    stored_totals.emplace("unknown_reasons", Json::object());
    json.emplace("unfinished", Json::array());
    auto progress = json.get<Progress>();
    if (Totals& totals = progress.totals; lacks_counts) {
      for (const UnknownCase& one : totals.unknown) ++totals.unknown_reasons[gist_of_unknown(one.reason)];
      totals.checked = totals.cases - totals.unknown_count() - totals.refused();
    }
    if (progress.totals.cases < 0) bad_input({}, "its count of cases is negative");
    const auto is_path = [](const std::string& name) { return name.find('/') != std::string::npos; };
    if (std::ranges::any_of(progress.findings, is_path) || std::ranges::any_of(progress.unfinished, is_path))
      bad_input({}, "a finding's name has a '/'");
    return progress;
  });
}

}  // namespace fuseproof::fuzz
