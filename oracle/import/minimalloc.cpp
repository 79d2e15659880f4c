#include "oracle/import/minimalloc.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <map>
#include <span>
#include <sstream>
#include <tuple>

#include "compiler/ir/text.h"
#include "compiler/plan/validate.h"

namespace fuseproof::minimalloc {
namespace {

constexpr int64_t kMostBytes = kMaxElements;
constexpr int64_t kMostTime = int64_t{1} << 62;

constexpr auto kColumns =
    std::to_array<std::string_view>({"id", "lower", "upper", "size", "alignment", "gaps", "offset"});

bool is_blank(const csv::Row& row) {
  return std::ranges::all_of(row, [](const csv::Cell& cell) { return cell.text.empty(); });
}

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

std::string_view canonical(std::string_view column) {
  if (column == "buffer" || column == "buffer_id") return "id";
  if (column == "start" || column == "begin") return "lower";
  return column == "end" ? "upper" : column;
}

/// Recognises a mistyped column, such as "align", "ofset" or "alignment (bytes)". If it were ignored, a rule would go
/// unchecked.
bool is_meant_for(std::string_view name, std::string_view column) {
  if (name.ends_with("_bytes")) name.remove_suffix(6);
  name = name.substr(0, name.find_first_of("(["));
  name = name.substr(0, name.find_last_not_of(' ') + 1);
  const bool is_alike = !did_you_mean(name, std::array{std::string(column)}).empty();
  return is_alike && name.starts_with(column.substr(0, column.size() > 4 ? 1 : 3));
}

/// Takes a number from the front of `text`.
std::optional<int64_t> take_number(std::string_view& text, std::string_view before = "") {
  int64_t number = 0;
  if (!text.starts_with(before)) return std::nullopt;
  const auto [end, status] = std::from_chars(text.begin() + before.size(), text.end(), number);
  if (status != std::errc{} || number <= -kMostTime || number >= kMostTime) return std::nullopt;
  text = {end, text.end()};
  return number;
}

class ProblemReader {
 public:
  Problem run(std::vector<csv::Row> rows) && {
    std::erase_if(rows, is_blank);
    if (rows.empty()) bad_input({1, 1}, "the file is empty; expected a header such as id,lower,upper,size");
    require_header_first(rows);
    read_header(rows[0]);
    if (rows.size() == 1) bad_input(rows[0][0].loc, "the table has a header, but no buffer; is the file truncated?");
    for (csv::Row& row : std::span(rows).subspan(1)) {
      problem_.buffers.push_back(read_buffer(row));
      problem_.rows.push_back(std::move(row));
    }
    require_no_total();
    return std::move(problem_);
  }

 private:
  static void require_header_first(const std::vector<csv::Row>& rows) {
    const auto header = std::ranges::find_if(rows, [](const csv::Row& row) {
      return std::ranges::any_of(row, [](const csv::Cell& cell) { return in_lower_case(cell.text) == "size"; });
    });
    if (header != rows.begin() && header != rows.end())
      bad_input(rows[0][0].loc, "the header must come first, but is on line {}; delete what is above it",
                header->front().loc.line);
  }

  /// A spreadsheet's row of sums would pass for one more buffer.
  void require_no_total() const {
    const Buffer& last = problem_.buffers.back();
    const std::string id = in_lower_case(last.id);
    if (!id.empty() && id != "sum" && id.find("total") == std::string::npos) return;
    int64_t bytes = 0;
    for (const Buffer& buffer : problem_.buffers) bytes = checked_add(bytes, buffer.bytes);
    if (problem_.buffers.size() > 2 && bytes == 2 * last.bytes)
      bad_input({last.line, 1},
                "this row looks like the total of the others; delete it, or give the buffer another id");
  }

  void read_header(const csv::Row& header) {
    for (const csv::Cell& cell : header) {
      const std::string& name = problem_.columns.emplace_back(in_lower_case(cell.text));
      end_is_included_ |= name == "end";
      if (!columns_.emplace(canonical(name), problem_.columns.size() - 1).second && !name.empty())
        bad_input(cell.loc, "there are two columns for '{}'", canonical(name));
    }
    for (const char* name : {"id", "lower", "upper", "size"}) {
      if (!columns_.contains(name))
        bad_input(header[0].loc, "this is no MiniMalloc table: its header has no column '{}'", name);
    }
    for (size_t i = 0; i < header.size(); ++i) {
      const std::string& name = problem_.columns[i];
      if (name.empty() || std::ranges::count(kColumns, canonical(name)) > 0) continue;
      for (std::string_view known : kColumns) {
        if (!columns_.contains(std::string(known)) && is_meant_for(name, known))
          bad_input(header[i].loc, "the column '{}' would be ignored; name it '{}', or else nothing like that",
                    header[i].text, known);
      }
      problem_.ignored_columns.push_back(name);
    }
  }

  const csv::Cell* cell_of(const csv::Row& row, const std::string& column) const {
    const auto found = columns_.find(column);
    return found == columns_.end() || row[found->second].text.empty() ? nullptr : &row[found->second];
  }

  int64_t number(const csv::Row& row, const std::string& column, int64_t least, int64_t most) const {
    const csv::Cell& cell = row[columns_.at(column)];
    const std::string& name = problem_.columns[columns_.at(column)];
    std::string_view rest = cell.text;
    const std::optional<int64_t> found = take_number(rest);
    // A spreadsheet may add ".0".
    if (!found || !(rest.empty() || rest == ".0"))
      bad_input(cell.loc, "'{}' must be a whole number, not '{}'", name, cell.text);
    if (*found < least) bad_input(cell.loc, "'{}' must be at least {}", name, least);
    if (*found > most) bad_input(cell.loc, "'{}' must be at most {}", name, most);
    return *found;
  }

  Buffer read_buffer(const csv::Row& row) {
    if (row.size() != problem_.columns.size()) {
      bad_input(row.back().loc, "this row has {} cells, but the header has {}{}", row.size(), problem_.columns.size(),
                row.size() < problem_.columns.size() ? "; is the file truncated?" : "");
    }
    const csv::Cell& id = row[columns_.at("id")];
    Buffer buffer{id.text, row[0].loc.line, number(row, "size", 0, kMostBytes)};
    const int64_t extra = end_is_included_ ? 1 : 0;
    const int64_t lower = number(row, "lower", -kMostTime, kMostTime);
    const int64_t upper = number(row, "upper", lower - extra, kMostTime) + extra;
    if (cell_of(row, "alignment") != nullptr) buffer.alignment = number(row, "alignment", 1, kMostBytes);
    if (cell_of(row, "offset") != nullptr) buffer.offset = number(row, "offset", -kMostBytes, kMostBytes * 1024);

    int64_t time = lower;
    for (const Use& gap : read_gaps(cell_of(row, "gaps"), {lower, upper, 0, buffer.bytes})) {
      buffer.uses.insert(buffer.uses.end(), {{time, gap.begin, 0, buffer.bytes}, gap});
      time = gap.end;
    }
    buffer.uses.push_back({time, upper, 0, buffer.bytes});
    std::erase_if(buffer.uses, [](const Use& use) { return use.begin == use.end || use.low == use.high; });
    return buffer;
  }

  /// Reads gaps such as "3-5 8-9@0:64".
  std::vector<Use> read_gaps(const csv::Cell* cell, const Use& whole) const {
    if (cell == nullptr) return {};
    std::vector<Use> gaps;
    std::istringstream words(cell->text);
    for (std::string word; words >> word;) {
      std::string_view rest = word;
      const auto begin = take_number(rest);
      const auto end = take_number(rest, "-");
      const bool has_window = !rest.empty();
      const auto low = has_window ? take_number(rest, "@") : 0;
      const auto high = has_window ? take_number(rest, ":") : 0;
      if (!begin || !end || !low || !high || !rest.empty())
        bad_input(cell->loc, "a gap is written 3-5 or 3-5@0:64, not '{}'", word);
      const Use gap{*begin, *end + (end_is_included_ ? 1 : 0), *low, *high};
      if (gap.begin < whole.begin || gap.end < gap.begin || gap.end > whole.end || gap.low < 0 || gap.high < gap.low ||
          gap.high > whole.high)
        bad_input(cell->loc, "the gap {} is not within the buffer's lifetime and size", word);
      gaps.push_back(gap);
    }
    std::ranges::sort(gaps, {}, [](const Use& gap) { return std::pair(gap.begin, gap.end); });
    if (std::ranges::adjacent_find(gaps, [](const Use& a, const Use& b) { return a.end > b.begin; }) != gaps.end())
      bad_input(cell->loc, "two gaps overlap");
    return gaps;
  }

  Problem problem_;
  std::map<std::string, size_t> columns_;
  bool end_is_included_ = false;
};

std::optional<checker::Witness> objection_to(const Buffer& buffer, int64_t offset, int64_t capacity) {
  const std::string where = fmt::format("buffer {} (line {}) is at offset {}", buffer.id, buffer.line, offset);
  if (offset < 0 || offset + buffer.bytes > capacity) {
    return checker::Witness{
        offset < 0 ? checker::Hazard::OutOfBounds : checker::Hazard::OverCapacity,
        fmt::format("{}, so its {} bytes are not within the capacity of {}", where, buffer.bytes, capacity),
        {},
        "arena",
        offset < 0 ? offset : offset + buffer.bytes - 1,
        {},
        buffer.id};
  }
  if (offset % buffer.alignment == 0) return std::nullopt;
  return checker::Witness{checker::Hazard::Misaligned,
                          fmt::format("{}, which is no multiple of {}", where, buffer.alignment),
                          {},
                          "arena",
                          offset,
                          {},
                          buffer.id};
}

}  // namespace

Problem read_problem(std::string_view text) { return ProblemReader().run(csv::read_rows(text)); }

std::string write_solution(const Problem& problem) {
  std::vector<std::string> columns = problem.columns;
  const auto column = static_cast<size_t>(std::ranges::find(columns, "offset") - columns.begin());
  if (column == columns.size()) columns.emplace_back("offset");
  std::string text = csv::write_row(columns);
  for (size_t i = 0; i < problem.rows.size(); ++i) {
    std::vector<std::string> cells(columns.size());
    std::ranges::transform(problem.rows[i], cells.begin(), &csv::Cell::text);
    if (const std::optional<int64_t>& offset = problem.buffers[i].offset) cells[column] = std::to_string(*offset);
    text += csv::write_row(cells);
  }
  return text;
}

ImportedPlan plan_of(const Problem& problem, std::optional<int64_t> capacity) {
  ImportedPlan imported;
  plan::Plan& plan = imported.plan;
  int64_t height = 0;
  for (const Buffer& buffer : problem.buffers) height = std::max(height, buffer.offset.value_or(0) + buffer.bytes);
  const plan::SpaceId arena = plan.spaces.add({.name = "arena", .bytes = capacity.value_or(height), .data = {}});

  // Each event has its time, whether it is the write, and the value.
  std::vector<std::tuple<int64_t, bool, plan::ValueId>> events;
  std::map<std::string, int> names;
  for (const Buffer& buffer : problem.buffers) {
    if (!buffer.offset)
      bad_input({buffer.line, 1}, "buffer {} has no offset; 'fuseproof pack' solves such a file", buffer.id);
    const int64_t offset = *buffer.offset;
    if (!imported.objection) imported.objection = objection_to(buffer, offset, plan.spaces[arena].bytes);
    for (const Use& use : buffer.uses) {
      const int number = ++names[buffer.id];
      const plan::ValueId value =
          plan.values.add({number == 1 ? buffer.id : fmt::format("{}#{}", buffer.id, number), buffer.line, arena,
                           offset + use.low, TensorType::contiguous(DType::U8, {use.high - use.low})});
      events.insert(events.end(), {{use.begin, true, value}, {use.end - 1, false, value}});
    }
  }
  std::ranges::sort(events, {}, [](const auto& event) {
    return std::tuple(std::get<0>(event), !std::get<1>(event), std::get<2>(event));
  });
  for (const auto& [time, is_write, value] : events) {
    plan::Step step{fmt::format("time {}", time), {}, {}, 0, {}, {}, {}};
    (is_write ? step.writes : step.reads).push_back({value, std::nullopt, std::nullopt});
    plan.body.push_back({std::move(step)});
  }
  plan::validate(plan);
  return imported;
}

}  // namespace fuseproof::minimalloc
