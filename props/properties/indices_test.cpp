// The arithmetic under the proof of values, against enumeration.

#include <gtest/gtest.h>

#include <ranges>

#include "fuzz/generate/choices.h"
#include "oracle/checker/values/evaluate.h"
#include "oracle/checker/values/substitution.h"
#include "oracle/checker/values/tiling.h"
#include "props/property.h"

namespace fuseproof::test {
namespace {

namespace values = checker::values;
using values::AtomId;
using values::Index;

class RandomIndices {
 public:
  /// An index as the checker has simplified it, and its value at each point by plain arithmetic.
  struct Drawn {
    Index index;
    std::vector<int64_t> values;
  };

  explicit RandomIndices(uint64_t seed) : choices(seed) {
    for (const char* name : {"a", "b", "c"}) {
      variables.push_back(terms.indices.variable(name, choices.one_of<int64_t>({2, 2, 3, 4, 4, 6, 8})));
      points *= terms.indices[variables.back()].extent;
    }
  }

  int64_t coordinate(size_t variable, int64_t point) const {
    for (size_t inner = 0; inner < variable; ++inner) point /= terms.indices[variables[inner]].extent;
    return point % terms.indices[variables[variable]].extent;
  }

  void go_to(int64_t point) {
    for (size_t i = 0; i < variables.size(); ++i) evaluate.bind(variables[i], coordinate(i, point));
  }

  Drawn draw(int depth) {
    Drawn sum{Index(choices.percent(50) ? 0 : choices.between(-5, 9)), {}};
    sum.values.assign(static_cast<size_t>(points), sum.index.offset());
    for (int64_t parts = choices.between(1, 3); parts > 0; --parts) {
      const Drawn part = draw_part(depth);
      const auto factor = choices.one_of<int64_t>({1, 1, 1, 2, 3, 4, 8, 12, -1, -4});
      sum.index.add(part.index, factor);
      for (size_t point = 0; point < sum.values.size(); ++point) sum.values[point] += part.values[point] * factor;
    }
    return sum;
  }

  fuzz::Choices choices;
  values::Terms terms;
  values::Facts facts{terms.indices};
  values::Evaluator evaluate{terms, nullptr};
  std::vector<AtomId> variables;
  int64_t points = 1;

 private:
  Drawn draw_part(int depth) {
    if (depth == 0 || choices.percent(40)) {
      const size_t variable = choices.index_below(variables.size());
      Drawn drawn{Index::of(variables[variable]), {}};
      for (int64_t point = 0; point < points; ++point) drawn.values.push_back(coordinate(variable, point));
      return drawn;
    }
    Drawn drawn = draw(depth - 1);
    const auto divisor = choices.one_of<int64_t>({1, 2, 3, 4, 6, 8});
    const auto modulus = choices.one_of<int64_t>({0, 2, 3, 4, 16});
    for (int64_t& value : drawn.values) {
      value = floor_div(value, divisor);
      if (modulus > 0) value -= floor_div(value, modulus) * modulus;
    }
    const Index quotient = terms.indices.quotient(drawn.index, divisor);
    if (modulus == 0) return {quotient, drawn.values};
    return {choices.percent(50) ? terms.indices.remainder(quotient, modulus)
                                : terms.indices.coordinate(drawn.index, divisor, modulus),
            drawn.values};
  }
};

TEST(IndexProperty, WhatIsSimplifiedBoundedOrImpliedIsTrueAtEveryPoint) {
  int implied = 0;
  const auto property = [&](uint64_t seed) {
    RandomIndices random(seed);
    const RandomIndices::Drawn given = random.draw(1);
    const values::Range fact{given.index, random.choices.between(1, 24)};
    const values::FactsId known = random.facts.with({}, fact);
    RandomIndices::Drawn asked = random.draw(2);
    if (random.choices.percent(50)) {
      asked.index.add(given.index);
      for (size_t point = 0; point < asked.values.size(); ++point) asked.values[point] += given.values[point];
    }
    const values::Range question{asked.index, random.choices.between(1, 90)};
    const auto [low, high] = random.terms.indices.bounds(asked.index);
    const bool is_implied = random.facts.implies(known, question);
    const bool is_excluded = random.facts.excludes(known, question);
    const Index expanded = random.facts.expanded(known, asked.index);
    implied += is_implied && (low < 0 || high >= question.count) ? 1 : 0;
    for (int64_t point = 0; point < random.points; ++point) {
      random.go_to(point);
      const int64_t value = asked.values[static_cast<size_t>(point)];
      if (random.evaluate(asked.index) != value || value < low || value > high)
        falsified("an index or its bounds are wrong");
      if (const int64_t other = given.values[static_cast<size_t>(point)]; other < 0 || other >= fact.count) continue;
      if (random.facts.are_contradictory(known) || random.evaluate(expanded) != value)
        falsified("the facts are misread");
      if (value >= 0 && value < question.count ? is_excluded : is_implied) falsified("a range is decided wrongly");
    }
  };
  if (for_all_seeds(property, 20)) {
    EXPECT_GT(implied, 200);
  }
}

TEST(IndexProperty, ContributionsThatAreSaidToTileARowDo) {
  int tiled = 0;
  int others = 0;
  const auto property = [&](uint64_t seed) {
    RandomIndices random(seed);
    fuzz::Choices& choices = random.choices;
    // The variables count through vectors of a row, and are then perhaps put wrong.
    const auto lanes = choices.one_of<int64_t>({1, 2, 4});
    const int64_t vectors = choices.between(1, random.points + 1);
    values::Contribution common;
    Index flat(choices.percent(90) ? 0 : choices.between(-1, 1));
    int64_t stride = 1;
    for (AtomId variable : random.variables) {
      const int64_t extent = random.terms.indices[variable].extent;
      flat.add(choices.percent(80) ? Index::of(variable) : Index(extent - 1) - Index::of(variable),
               choices.percent(90) ? stride : choices.between(0, 2 * stride));
      common.loops.push_back({variable, Index(extent)});
      stride *= extent;
    }
    common.guards = {{{flat, vectors}, random.facts.implies({}, {flat, vectors})}};
    std::vector<values::Contribution> all(static_cast<size_t>(lanes), common);
    const Index vector = choices.percent(50) ? flat : random.terms.indices.coordinate(flat, 1, vectors);
    for (size_t lane = 0; lane < all.size(); ++lane)
      all[lane].element =
          vector * lanes + (choices.percent(95) ? static_cast<int64_t>(lane) : choices.between(0, lanes));
    const int64_t tail = choices.between(0, 2);
    for (int64_t rest = 0; rest < tail; ++rest) all.push_back({{}, {}, Index((vectors * lanes) + rest)});
    const int64_t count = (vectors * lanes) + tail + (choices.percent(90) ? 0 : 1);

    std::vector<int64_t> taken;
    for (const values::Contribution& each : all) {
      for (int64_t point = 0; point < (each.loops.empty() ? 1 : random.points); ++point) {
        random.go_to(point);
        if (each.guards.empty() || (random.evaluate(flat) >= 0 && random.evaluate(flat) < vectors))
          taken.push_back(random.evaluate(each.element));
      }
    }
    std::ranges::sort(taken);
    const bool does_tile = std::ranges::equal(taken, std::views::iota(int64_t{0}, count));
    const bool is_said_to = values::tile(random.terms, random.facts, {}, all, Index(count), false);
    if (is_said_to && !does_tile) falsified("these do not tile the row");
    tiled += is_said_to ? 1 : 0;
    others += does_tile ? 0 : 1;
  };
  if (!for_all_seeds(property, 5)) return;
  EXPECT_GT(tiled, 1500);
  EXPECT_GT(others, 1000);
}

}  // namespace
}  // namespace fuseproof::test
