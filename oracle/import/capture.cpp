#include "oracle/import/capture.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "compiler/ir/error.h"
#include "compiler/ir/named.h"
#include "compiler/plan/json.h"
#include "compiler/plan/json_structure.h"
#include "oracle/checker/traces/prove.h"
#include "oracle/import/capture_lowering.h"

namespace fuseproof {
namespace {

using Json = nlohmann::json;
using checker::traces::Capture;
using checker::traces::Gap;
using checker::traces::Lines;
using checker::traces::Run;
using checker::traces::Schedule;
using checker::traces::Statement;
using checker::traces::Trace;
using checker::traces::View;

constexpr auto kKinds = std::to_array<Named<Statement::Kind>>({{Statement::Kind::Apply, "apply"},
                                                               {Statement::Kind::Constant, "constant"},
                                                               {Statement::Kind::Copy, "copy"},
                                                               {Statement::Kind::Pass, "pass"}});

void require(bool condition, std::string_view rule) {
  if (!condition) bad_input({}, "the capture is invalid: {}", rule);
}

class CaptureReader {
 public:
  Capture read(const Json& json) && {
    require(json.at("format") == kCaptureFormat, "it has another format");
    for (const Json& line : json.at("lines")) capture_.lines.push_back({line.at(0), line.at(1), line.at(2)});
    capture_.title = json.at("title");
    capture_.assumed = json.at("assumed");
    capture_.gaps = gaps(json);
    capture_.counterexample = json.at("counterexample");
    for (const Json& each : json.at("runs")) read_run(each, capture_.runs.emplace_back());
    return std::move(capture_);
  }

 private:
  Lines lines(const Json& json) const {
    Lines all = json;
    require(all.empty() || *all.rbegin() < capture_.lines.size(), "a line is unknown");
    return all;
  }

  std::vector<Gap> gaps(const Json& json) const {
    std::vector<Gap> all;
    for (const Json& gap : json.at("gaps")) {
      const std::string obligation = gap.at("obligation");
      require(obligation.empty() || std::ranges::count(checker::traces::kObligations, obligation) > 0,
              "a gap is in no obligation");
      all.push_back({obligation, gap.at("reason"), lines(gap.at("lines"))});
    }
    return all;
  }

  static View view(const Json& json, const Run& run) {
    View view{json.at(0), json.at(1), json.at(2), json.at(3), json.at(4), json.at(5)};
    require(view.storage < run.storages.size() && view.element_bytes > 0 && view.shape.size() == view.strides.size() &&
                std::ranges::all_of(view.shape, [](int64_t size) { return size >= 0; }) &&
                std::ranges::all_of(view.strides, [](int64_t stride) { return stride >= 0; }),
            "a view is malformed");
    const Affine address = Affine(0, view.strides) * view.element_bytes + view.offset;
    require(
        element_count(view.shape) == 0 ||
            (view.offset >= 0 && address.highest(view.shape) <= run.storages[view.storage].bytes - view.element_bytes),
        "a view lies outside its storage");
    return view;
  }

  Statement statement(const Json& json, const Run& run) const {
    const std::optional<Statement::Kind> kind = value_in(kKinds, json.at(0).get<std::string>());
    if (!kind) bad_input({}, "the capture is invalid: a statement is of no known kind");
    Statement read{*kind, json.at(1), json.at(2), lines(json.at(3)), {}, {}};
    for (const Json& each : json.at(4)) read.reads.push_back(view(each, run));
    for (const Json& each : json.at(5)) read.writes.push_back(view(each, run));
    if (kind == Statement::Kind::Copy || kind == Statement::Kind::Pass) {
      require(read.reads.size() == 1 && read.writes.size() == 1 && read.reads[0].shape == read.writes[0].shape &&
                  read.reads[0].element_bytes == read.writes[0].element_bytes,
              "the two sides of a copy differ");
    }
    return read;
  }

  Trace trace(const Json& json, const Run& run) const {
    Trace read{json.at("pass"), json.at("pass_if_shared"), json.at("may_rewrite"), {}, json.at("sensitive")};
    for (const Json& each : json.at("statements")) read.statements.push_back(statement(each, run));
    return read;
  }

  Schedule schedule(const Json& json) const {
    Schedule read{json.at("name"), plan::read_json(json.at("plan").get<std::string>()), {}};
    require(read.plan.graph.empty(), "a plan has a graph");
    for (const auto& [step, note] : json.at("notes").items()) {
      read.notes[step] = {lines(note.at("lines")), {}, note.at("placed_by"), note.at("overlap_by"), note.at("remark"),
                          note.at("is_inexact")};
      for (const auto& [buffer, its] : note.at("readers").items()) read.notes[step].readers[buffer] = lines(its);
    }
    return read;
  }

  void read_run(const Json& json, Run& run) const {
    run.name = json.at("name");
    run.gaps = gaps(json);
    run.is_final = json.at("is_final");
    for (const Json& each : json.at("storages")) run.storages.push_back({each.at(0), each.at(1), each.at(2)});
    const auto view_or_none = [&](const Json& each) {
      return each.is_null() ? std::nullopt : std::optional(view(each, run));
    };
    for (const Json& each : json.at("results"))
      run.results.push_back({each.at(0), each.at(1), view_or_none(each.at(2)), view_or_none(each.at(3)), each.at(4)});
    run.source = trace(json.at("source"), run);
    for (const Json& each : json.at("stages")) run.stages.push_back(trace(each, run));
    for (const Json& each : json.at("schedules")) run.schedules.push_back(schedule(each));
    for (const Json& each : json.at("lowerings"))
      run.lowerings.push_back(read_lowering(each.get<std::string>(), capture_.lines.size()));
    const auto has_gap = [&](std::string_view obligation) {
      return std::ranges::any_of(
          run.gaps, [&](const Gap& gap) { return gap.obligation.empty() || gap.obligation == obligation; });
    };
    require(!run.stages.empty() || has_gap(checker::traces::kEffects),
            "a run has neither stages nor a reason for that");
  }

  Capture capture_;
};

}  // namespace

Capture read_capture(std::string_view text) {
  plan::require_plain_structure(text, "capture");
  try {
    return CaptureReader().read(Json::parse(text));
  } catch (const Json::exception& error) {
    bad_input({}, "the capture is invalid: {}", error.what());
  }
}

}  // namespace fuseproof
