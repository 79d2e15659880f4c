#include "cli/effects_picture.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/plan_picture.h"
#include "fuzz/system/markup.h"

namespace fuseproof::cli {
namespace {

namespace traces = checker::traces;
using fuzz::escaped;

constexpr size_t kMostColumns = 24;
constexpr int kLabelWidth = 220;
constexpr int kColumn = 100;
constexpr int kRow = 26;

constexpr std::string_view kKey = R"(<p><span class="key"><i class="fresh"></i>is read</span>
<span class="key"><i class="in-place"></i>is written</span>
<span class="key"><i class="collides"></i>is written on a line of the witness</span></p>
<p class="note">Each row is a storage, and time runs to the right. Only the operations near the witness are drawn.</p>
)";

/// One trace, as a grid of storages and operations. The last column has the results.
class Grid {
 public:
  Grid(const traces::Run& run, const traces::Trace& trace, const traces::Objection& objection, bool is_source)
      : run_(run), objection_(objection) {
    std::set<size_t> near;
    for (const traces::Result& result : run.results) {
      const std::optional<traces::View>& view = is_source ? result.source : result.compiled;
      if (!view || std::ranges::count(objection.buffers, result.name) == 0) continue;
      near.insert(view->storage);
      results_.emplace_back(result.name, *view);
    }
    for (const traces::Statement& statement : run.source.statements) note_storages_if_named(statement, near);
    for (const traces::Statement& statement : trace.statements) note_storages_if_named(statement, near);
    const auto is_near = [&](const traces::View& view) { return near.contains(view.storage); };
    for (const traces::Statement& statement : trace.statements) {
      if (std::ranges::any_of(statement.writes, is_near) && columns_.size() < kMostColumns)
        columns_.push_back(&statement);
    }
  }

  std::string draw(std::string_view heading) && {
    for (const traces::Statement* statement : columns_) {
      for (const traces::View& view : statement->reads) cell(view, "fresh", 0);
      for (const traces::View& view : statement->writes) cell(view, is_named(*statement) ? "collides" : "in-place", 1);
      label(statement->name);
    }
    for (const auto& [name, view] : results_) {
      cell(view, "fresh", 0);
      label(name);
    }
    return fmt::format(R"(<h2>{}</h2><div class="panel"><svg viewBox="0 0 {} {}" role="img">{}</svg></div>)", heading,
                       std::max(kLabelWidth + (kColumn * column_), 1240), kRow * (std::ssize(rows_) + 1), svg_);
  }

 private:
  bool is_named(const traces::Statement& statement) const {
    return std::ranges::any_of(statement.lines, [&](size_t line) { return objection_.lines.contains(line); });
  }

  void note_storages_if_named(const traces::Statement& statement, std::set<size_t>& storages) const {
    if (!is_named(statement)) return;
    for (const auto* views : {&statement.reads, &statement.writes}) {
      for (const traces::View& view : *views) storages.insert(view.storage);
    }
  }

  void text(int left, int base, std::string_view words) {
    svg_ += fmt::format(R"(<text x="{}" y="{}">{}</text>)", left, base, escaped(words));
  }

  void label(const std::string& name) { text(kLabelWidth + (kColumn * column_++), kRow - 8, name); }

  /// A read takes the left half of its column, and a write the right.
  void cell(const traces::View& view, std::string_view style, int half) {
    const auto [row, is_new] = rows_.try_emplace(view.storage, static_cast<int>(rows_.size()) + 1);
    const int top = kRow * row->second;
    if (is_new) {
      const std::string& input = run_.storages[view.storage].input;
      text(0, top + 15, input.empty() ? fmt::format("storage {}", view.storage) : input);
      svg_ += fmt::format(R"(<line class="grid" x1="0" x2="100%" y1="{0}" y2="{0}"/>)", top - 2);
    }
    svg_ += fmt::format(
        R"(<rect class="{}" x="{}" y="{}" width="{}" height="{}"><title>{}{} with strides {} at byte {}</title></rect>)",
        style, kLabelWidth + (kColumn * column_) + (half * kColumn * 2 / 5), top, kColumn * 2 / 5, kRow - 4,
        escaped(view.dtype), to_string(view.shape), to_string(view.strides), view.offset);
  }

  const traces::Run& run_;
  const traces::Objection& objection_;
  std::vector<const traces::Statement*> columns_;
  std::vector<std::pair<std::string, traces::View>> results_;
  std::map<size_t, int> rows_;
  int column_ = 0;
  std::string svg_;
};

}  // namespace

std::string effects_picture_of(const traces::Capture& capture, const traces::Objection& objection,
                               const std::string& title, const std::string& report) {
  const traces::Run& run = *std::ranges::find(capture.runs, objection.run, &traces::Run::name);
  std::string body = std::string(kKey) + Grid(run, run.source, objection, true).draw("The source");
  if (!run.stages.empty()) body += Grid(run, run.stages.back(), objection, false).draw("The compiled code");
  return page_of(title, objection.verdict, report, body);
}

}  // namespace fuseproof::cli
