#include "cli/plan_picture.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "cli/plan_timeline.h"
#include "cli/text.h"
#include "compiler/plan/printer.h"
#include "fuzz/check/outcome.h"
#include "fuzz/system/markup.h"

namespace fuseproof::cli {
namespace {

using fuzz::escaped;
using Stay = PlanTimeline::Stay;

constexpr std::string_view kHead =
#include "plan_picture.html.inc"
    ;

constexpr std::string_view kKey = R"(<p><span class="key"><i class="fresh"></i>first in its bytes</span>
<span class="key"><i class="reused"></i>reuses bytes</span>
<span class="key"><i class="in-place"></i>takes the place of the value before it</span>
<span class="key"><i class="collides"></i>collides</span> <span class="key">&#9473; live bytes</span>
<label class="key">zoom <input type="range" min="1" max="16" value="1"
oninput='document.body.style.setProperty("--zoom", this.value)'></label></p>
<p class="note">Time runs to the right, and addresses upwards. Point at a value for its details.</p>
)";

constexpr double kFullWidth = 1240;
constexpr double kLeft = 80;
constexpr double kRight = kFullWidth - 20;
constexpr double kRow = 16;
constexpr double kLetterWidth = 6.4;

std::string in_units(int64_t bytes) {
  if (bytes != 0 && bytes % (1 << 20) == 0) return fmt::format("{} MiB", bytes >> 20);
  return bytes != 0 && bytes % 1024 == 0 ? fmt::format("{} KiB", bytes / 1024) : fmt::format("{} B", bytes);
}

/// One drawing, of spaces that are stacked on each other.
class Panel {
 public:
  Panel(const plan::Plan& plan, const PlanTimeline& timeline, const std::optional<checker::Witness>& witness,
        const std::vector<plan::SpaceId>& spaces)
      : plan_(plan), timeline_(timeline), witness_(witness), live_(timeline.ticks.size()) {
    for (plan::SpaceId space : spaces) {
      bases_[space] = bytes_;
      int64_t bytes = plan.spaces[space].bytes;
      for (const Stay& stay : timeline.stays[space]) bytes = std::max(bytes, stay.high);
      bytes_ += bytes;
      std::ranges::transform(live_, timeline.live_bytes(space), live_.begin(), std::plus{});
    }
    const plan::Space& first = plan.spaces[spaces[0]];
    if (spaces.size() == 1 && first.bytes < bytes_) limit_ = first.bytes;
    if (spaces.size() == 1 && first.tier == Tier::L1 && plan.capacities.contains(Tier::L1))
      limit_ = plan.capacities.at(Tier::L1);
    scale_ = std::max({bytes_, std::ranges::max(live_), std::min(limit_.value_or(0), 2 * bytes_), int64_t{1}});
    for (const PlanTimeline::Control& control : timeline.controls) top_ = std::max(top_, kRow * (control.depth + 2));
    bottom_ = top_ + (timeline.ticks.size() > 40 ? 420 : 220);
  }

  std::string draw(const std::string& heading) && {
    const auto peak = std::ranges::max_element(live_);
    const auto peak_tick = static_cast<size_t>(peak - live_.begin());
    add(R"(<h2>{}</h2><p class="note">{} bytes{}. At most {} are live, at {}.</p>)", escaped(heading), bytes_,
        limit_ ? fmt::format(", and room for {}", *limit_) : "", *peak, escaped(timeline_.ticks[peak_tick]));
    add(R"(<div class="panel"><svg viewBox="0 0 {} {}" role="img">)", kFullWidth, bottom_ + 24);
    draw_axes();
    for (const auto& [space, base] : bases_) {
      for (const Stay& stay : timeline_.stays[space]) draw(stay, space, base, false);
    }
    for (const auto& [space, base] : bases_) {
      for (const Stay& stay : timeline_.stays[space]) draw(stay, space, base, true);
      draw_collision(space, base);
    }
    draw_live_bytes(peak_tick);
    if (limit_ && *limit_ <= scale_) line("limit", kLeft, y(*limit_), kRight, y(*limit_));
    return std::move(html_) + "</svg></div>\n";
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    html_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  double x(size_t tick, double part = 0) const {
    return kLeft + ((kRight - kLeft) * (static_cast<double>(tick) + part) / static_cast<double>(live_.size()));
  }
  double y(int64_t byte) const {
    return bottom_ - ((bottom_ - top_) * static_cast<double>(byte) / static_cast<double>(scale_));
  }

  void line(std::string_view style, double x1, double y1, double x2, double y2) {
    add(R"(<line class="{}" x1="{:.2f}" y1="{:.2f}" x2="{:.2f}" y2="{:.2f}"/>)", style, x1, y1, x2, y2);
  }

  void text(std::string_view anchor, double left, double base, std::string_view words) {
    add(R"(<text text-anchor="{}" x="{:.1f}" y="{:.1f}">{}</text>)", anchor, left, base, escaped(words));
  }

  /// The label is shown if it fits.
  void box(std::string_view style, double left, double right, double top, double bottom, std::string_view label,
           std::string_view details) {
    add(R"(<rect class="{}" x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}"><title>{}</title></rect>)", style,
        left, std::min(top, bottom - 1), std::max(right - left, 0.5), std::max(bottom - top, 1.0), escaped(details));
    if (bottom - top >= 12 && right - left >= (kLetterWidth * static_cast<double>(label.size())) + 6)
      text("start", left + 3, ((top + bottom) / 2) + 4, label);
  }

  void draw_axes() {
    const auto step = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(scale_, 8))));
    for (int64_t byte = 0; byte <= scale_; byte += step) {
      line("grid", kLeft, y(byte), kRight, y(byte));
      text("end", kLeft - 6, y(byte) + 4, in_units(byte));
    }
    double free_from = 0;
    for (size_t tick = 0; tick < live_.size(); ++tick) {
      const std::string& name = timeline_.ticks[tick];
      const double half = (kLetterWidth * static_cast<double>(name.size()) / 2) + 8;
      if (x(tick, 0.5) - half < free_from || x(tick, 0.5) + half > kFullWidth) continue;
      line("grid", x(tick, 0.5), top_, x(tick, 0.5), bottom_ + 4);
      text("middle", x(tick, 0.5), bottom_ + 16, name);
      free_from = x(tick, 0.5) + half;
    }
    for (const auto& [name, first, last, depth] : timeline_.controls)
      box("control", x(first), x(last, 1), kRow * depth, (kRow * depth) + 14, name, name);
  }

  void draw(const Stay& stay, plan::SpaceId space, int64_t base, bool draws_colliding) {
    constexpr std::array kStyles = {"fresh", "reused", "in-place"};
    const plan::Value& value = plan_.values[stay.value];
    const bool collides = witness_ && (value.name == witness_->writer || value.name == witness_->victim);
    if (collides != draws_colliding) return;
    const std::string details =
        fmt::format("{}\n{} bytes at {}+{}\nfrom {} to {}", describe(value), stay.high - stay.low,
                    plan_.spaces[space].name, stay.low, timeline_.ticks[stay.first], timeline_.ticks[stay.last]);
    box(collides ? "collides" : kStyles.at(index_of(stay.origin)),
        x(stay.first, stay.origin == PlanTimeline::Origin::InPlace ? 0.5 : 0),
        x(stay.last, stay.is_taken_over ? 0.5 : 1), y(base + stay.high), y(base + stay.low), value.name, details);
  }

  /// A ring, since the two values may be too small to see.
  void draw_collision(plan::SpaceId space, int64_t base) {
    if (!witness_ || !witness_->byte || witness_->space != plan_.spaces[space].name) return;
    auto tick = static_cast<size_t>(std::ranges::find(timeline_.ticks, witness_->step) - timeline_.ticks.begin());
    for (const Stay& stay : timeline_.stays[space]) {
      if (plan_.values[stay.value].name == witness_->writer) tick = std::min(tick, stay.first);
    }
    if (tick < live_.size())
      add(R"(<circle class="spot" cx="{:.2f}" cy="{:.2f}" r="13"/>)", x(tick, 0.5), y(base + *witness_->byte));
  }

  void draw_live_bytes(size_t peak) {
    std::string path = fmt::format("M{:.2f} {:.2f}", x(0), y(live_[0]));
    for (size_t tick = 1; tick < live_.size(); ++tick) {
      if (live_[tick] != live_[tick - 1]) path += fmt::format("H{:.2f}V{:.2f}", x(tick), y(live_[tick]));
    }
    add(R"(<path class="live" d="{}H{:.2f}"/>)", path, kRight);
    line("peak", x(peak, 0.5), top_ - 2, x(peak, 0.5), bottom_);
    text("middle", x(peak, 0.5), top_ - 5, "peak");
  }

  const plan::Plan& plan_;
  const PlanTimeline& timeline_;
  const std::optional<checker::Witness>& witness_;
  std::map<plan::SpaceId, int64_t> bases_;
  std::vector<int64_t> live_;
  int64_t bytes_ = 0;
  std::optional<int64_t> limit_;
  int64_t scale_ = 1;  ///< The bytes that the height stands for.
  double top_ = kRow;
  double bottom_ = 0;
  std::string html_;
};

}  // namespace

std::string page_of(const std::string& title, Verdict verdict, std::string_view report, const std::string& body) {
  const std::string_view name = name_of_proof(verdict);
  return fmt::format("{0}<title>{1}</title>\n<h1>{1}</h1>\n<p class=\"verdict {2}\"><b>{2}</b>{3}</p>\n{4}</html>\n",
                     kHead, escaped(title), name, escaped(report.substr(name.size())), body);
}

std::string panels_of(const plan::Plan& plan, const std::optional<checker::Witness>& witness) {
  std::string html(kKey);
  const PlanTimeline timeline = timeline_of(plan);
  std::vector<plan::SpaceId> alone;
  std::vector<plan::SpaceId> others;
  for (plan::SpaceId id : plan.spaces.ids()) {
    const plan::Space& space = plan.spaces[id];
    const bool is_guilty = witness && witness->space == space.name;
    if (timeline.stays[id].empty()) continue;
    if (is_guilty) alone.insert(alone.begin(), id);
    if (!is_guilty) (space.kind == plan::SpaceKind::Arena ? alone : others).push_back(id);
  }
  for (plan::SpaceId id : alone)
    html += Panel(plan, timeline, witness, {id})
                .draw(fmt::format("{}, in {}", plan.spaces[id].name, plan.spaces[id].tier == Tier::L1 ? "L1" : "DRAM"));
  if (!others.empty())
    html += Panel(plan, timeline, witness, others)
                .draw(fmt::format("Inputs, outputs and constants: {}, stacked", counted(std::ssize(others), "space")));
  return html;
}

std::string picture_of(const plan::Plan& plan, const checker::Report& report, const std::string& title) {
  const std::string why = report.witness ? fuzz::describe(*report.witness) : report.unknown_because;
  return page_of(title, report.verdict, fmt::format("{} {}", name_of_proof(report.verdict), why),
                 panels_of(plan, report.witness));
}

}  // namespace fuseproof::cli
