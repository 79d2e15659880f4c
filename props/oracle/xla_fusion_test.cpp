// Random fusions that write over their operand, judged by the checker and by following every element.

#include <algorithm>
#include <numeric>

#include "oracle/import/xla_plan.h"
#include "props/matchers.h"
#include "props/property.h"

namespace fuseproof::test {
namespace {

/// A matrix inside the fusion. For each element, row by row, `needs` has a bit for each element of the operand.
struct Matrix {
  size_t rows = 0;
  size_t columns = 0;
  bool is_by_rows = true;
  std::vector<unsigned> needs = {};
  std::string name = {};

  unsigned at(size_t row, size_t column) const { return needs[(row * columns) + column]; }
  size_t address(size_t row, size_t column) const {
    return is_by_rows ? (row * columns) + column : (column * rows) + row;
  }
  std::string type() const { return fmt::format("f32[{},{}]{{{}}}", rows, columns, is_by_rows ? "1,0" : "0,1"); }
};

class RandomFusion {
 public:
  explicit RandomFusion(uint64_t seed) : choices_(seed) {
    const size_t rows = 2 + choices_.index_below(2);
    const size_t columns = 2 + choices_.index_below(2);
    operand_ = emit(rows, columns, true, "parameter(0)", [&](size_t i, size_t j) { return 1U << ((i * columns) + j); });
    root_ = operand_;
    for (int64_t left = choices_.between(1, 4); left > 0; --left) root_ = moved(root_);
    root_ = reshaped(root_, rows, columns, true);
    if (choices_.percent(50)) {
      root_ = emit(rows, columns, true, fmt::format("add({}, {})", root_.name, operand_.name),
                   [&](size_t i, size_t j) { return root_.at(i, j) | operand_.at(i, j); });
    }
  }

  bool is_safe() const {
    return std::ranges::equal(root_.needs, operand_.needs,
                              [](unsigned needed, unsigned own) { return (needed & ~own) == 0; });
  }

  std::string module() const {
    return fmt::format(R"(HloModule m, is_scheduled=true, input_output_alias={{ {{}}: (0, {{}}, may-alias) }}
%fused (p: {0}) -> {0} {{
  %zero = f32[] constant(0)
{1}  ROOT %root = {0} negate({2})
}}
ENTRY %main (x: {0}) -> {0} {{
  %x = {0} parameter(0)
  ROOT %y = {0} fusion(%x), kind=kLoop, calls=%fused
}}
)",
                       operand_.type(), lines_, root_.name);
  }

  std::string assignment() const {
    return fmt::format(R"(BufferAssignment:
allocation 0: size {1}, parameter 0, shape |{0}| at ShapeIndex {{}}, maybe-live-out:
 value: <1 x @0> (size={1},offset=0): {0}
 value: <2 y @0> (size={1},offset=0): {0}
)",
                       operand_.type(), operand_.needs.size() * 4);
  }

 private:
  Matrix emit(size_t rows, size_t columns, bool is_by_rows, const std::string& text,
              const std::function<unsigned(size_t, size_t)>& needs) {
    Matrix result{rows, columns, is_by_rows, {}, fmt::format("%v{}", count_++)};
    for (size_t at = 0; at < rows * columns; ++at) result.needs.push_back(needs(at / columns, at % columns));
    lines_ += fmt::format("  {} = {} {}\n", result.name, result.type(), text);
    return result;
  }

  Matrix reshaped(const Matrix& x, size_t rows, size_t columns, bool is_by_rows) {
    if (choices_.percent(50))
      return emit(rows, columns, is_by_rows, fmt::format("reshape({})", x.name),
                  [&](size_t i, size_t j) { return x.needs[(i * columns) + j]; });
    std::vector<unsigned> memory(x.needs.size());
    for (size_t at = 0; at < memory.size(); ++at) memory[x.address(at / x.columns, at % x.columns)] = x.needs[at];
    const Matrix layout{rows, columns, is_by_rows};
    return emit(rows, columns, is_by_rows, fmt::format("bitcast({})", x.name),
                [&](size_t i, size_t j) { return memory[layout.address(i, j)]; });
  }

  Matrix rows_of(const Matrix& x, size_t first, size_t end) {
    return emit(end - first, x.columns, true,
                fmt::format("slice({}), slice={{[{}:{}], [0:{}]}}", x.name, first, end, x.columns),
                [&](size_t i, size_t j) { return x.at(first + i, j); });
  }

  Matrix moved(const Matrix& x) {
    const bool layout = choices_.percent(60);
    const size_t cut = 1 + choices_.index_below(x.rows - 1);
    switch (choices_.index_below(7)) {
      case 0:
        return emit(x.rows, x.columns, layout, fmt::format("copy({})", x.name),
                    [&](size_t i, size_t j) { return x.at(i, j); });
      case 1:
        return emit(x.columns, x.rows, layout, fmt::format("transpose({}), dimensions={{1,0}}", x.name),
                    [&](size_t i, size_t j) { return x.at(j, i); });
      case 2:
        return emit(x.rows, x.columns, layout, fmt::format("reverse({}), dimensions={{0}}", x.name),
                    [&](size_t i, size_t j) { return x.at(x.rows - 1 - i, j); });
      case 3: return reshaped(x, x.columns, x.rows, layout);
      case 4: return padded(rows_of(x, cut, x.rows), choices_.index_below(cut + 1), x.rows);
      case 5:
        if (choices_.percent(80)) return one_element_of(x);
        // The importer has only a bound for this index map.
        return emit(x.rows, x.columns, layout, fmt::format("reduce-window({}, %zero), window={{size=1x1}}", x.name),
                    [&](size_t i, size_t j) { return x.at(i, j); });
      default: {
        Matrix top = rows_of(x, 0, cut);
        Matrix bottom = rows_of(x, cut, x.rows);
        if (choices_.percent(30)) std::swap(top, bottom);
        return emit(x.rows, x.columns, layout,
                    fmt::format("concatenate({}, {}), dimensions={{0}}", top.name, bottom.name),
                    [&](size_t i, size_t j) { return i < top.rows ? top.at(i, j) : bottom.at(i - top.rows, j); });
      }
    }
  }

  /// Padded to the size that it came from, at its own place or another.
  Matrix one_element_of(const Matrix& x) {
    const size_t row = choices_.index_below(x.rows);
    const size_t column = choices_.index_below(x.columns);
    const size_t left = choices_.percent(70) ? column : choices_.index_below(x.columns);
    const Matrix one =
        emit(1, 1, true, fmt::format("slice({}), slice={{[{}:{}], [{}:{}]}}", x.name, row, row + 1, column, column + 1),
             [&](size_t /*i*/, size_t /*j*/) { return x.at(row, column); });
    return emit(
        x.rows, x.columns, true,
        fmt::format("pad({}, %zero), padding={}_{}x{}_{}", one.name, row, x.rows - row - 1, left, x.columns - left - 1),
        [&](size_t i, size_t j) { return i == row && j == left ? one.at(0, 0) : 0; });
  }

  Matrix padded(const Matrix& x, size_t above, size_t rows) {
    return emit(rows, x.columns, true,
                fmt::format("pad({}, %zero), padding={}_{}x0_0", x.name, above, rows - x.rows - above),
                [&](size_t i, size_t j) { return i >= above && i < above + x.rows ? x.at(i - above, j) : 0; });
  }

  fuzz::Choices choices_;
  std::string lines_;
  int count_ = 0;
  Matrix operand_;
  Matrix root_;
};

checker::Report verified(const RandomFusion& fusion, checker::Solver& solver) {
  try {
    return check_imported(
        xla::plan_of(xla::parse_hlo(fusion.module()), xla::parse_buffer_assignment(fusion.assignment())), solver);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return {Verdict::Unknown, std::nullopt, error.what()};
  }
}

TEST(XlaFusions, AnInPlaceFusionIsJudgedAsByFollowingEveryElement) {
  checker::Solver solver;
  std::map<Verdict, int> counts;
  const bool is_complete = for_all_seeds(
      [&](uint64_t seed) {
        const RandomFusion fusion(seed);
        const Verdict verdict = verified(fusion, solver).verdict;
        ++counts[verdict];
        if (verdict != Verdict::Unknown && (verdict == Verdict::Pass) != fusion.is_safe())
          falsified("this is wrongly called {}:\n{}", name_of(verdict), fusion.module());
      },
      2);
  if (!is_complete) return;
  EXPECT_GT(counts[Verdict::Pass], counts[Verdict::Unknown]);
  EXPECT_GT(counts[Verdict::Fail], counts[Verdict::Unknown]);
}

}  // namespace
}  // namespace fuseproof::test
