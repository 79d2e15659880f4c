#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "compiler/alias/alias_db.h"
#include "compiler/types/verifier.h"
#include "oracle/reference/layout.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

Region draw_region(fuzz::Choices& choices) {
  TensorType type{choices.one_of({DType::U8, DType::F16, DType::F32, DType::F32}), {}, {}};
  for (int64_t rank = choices.between(0, 3); rank > 0; --rank) {
    type.shape.push_back(choices.between(1, 4));
    type.strides.push_back(choices.one_of<int64_t>({0, 1, 1, 2, 3, 4, 8, 12}));
  }
  return {{}, choices.between(0, 9), type};
}

std::vector<int64_t> offsets_in(const Region& region) {
  return reference::offsets_of({0, region.offset.value_or(0), region.type});
}

std::set<int64_t> bytes_of(const Region& region) {
  std::set<int64_t> bytes;
  for (int64_t offset : offsets_in(region)) {
    for (int64_t byte = 0; byte < size_of(region.type.dtype); ++byte)
      bytes.insert((offset * size_of(region.type.dtype)) + byte);
  }
  return bytes;
}

TEST(Regions, OverlapIsExactAndCoverIsSound) {
  fuzz::Choices choices(1);
  int covered = 0;
  for (int round = 0; round < 20'000; ++round) {
    const Region a = draw_region(choices);
    const Region b = draw_region(choices);
    const std::set<int64_t> of_a = bytes_of(a);
    const std::set<int64_t> of_b = bytes_of(b);
    ASSERT_EQ(may_overlap(a, b), std::ranges::any_of(of_b, [&](int64_t byte) { return of_a.contains(byte); })) << round;
    const std::optional<Region> part = same_part_of(a, a, b);
    if (!part) continue;
    ++covered;
    ASSERT_TRUE(std::ranges::includes(of_a, of_b)) << round;
    ASSERT_EQ(offsets_in(*part), offsets_in(b)) << round;
  }
  EXPECT_GT(covered, 200);
}

class Analysed {
 public:
  explicit Analysed(const std::string& text)
      : program_(program_of(text)), graph_{program_.graph, reference::signature_of(program_, 0), {}} {
    graph_.types = verify_function(graph_.function, graph_.signature.types());
    aliases_ = analyse_aliases(graph_);
  }

  bool may_alias(const std::string& a, const std::string& b) const { return aliases_.may_alias(named(a), named(b)); }

  /// Of two statements of the outermost block.
  bool can_swap(size_t a, size_t b) const {
    const std::vector<Node>& nodes = graph_.function.body.nodes;
    return fuseproof::can_swap(aliases_.effects_of(nodes[a]), aliases_.effects_of(nodes[b]));
  }

 private:
  ValueId named(const std::string& name) const {
    const auto& values = graph_.function.values;
    return static_cast<ValueId>(std::ranges::find(values, name, &ValueInfo::name) - values.begin());
  }

  Program program_;
  TypedGraph graph_;
  AliasDb aliases_;
};

TEST(Aliases, DisjointSlicesDoNotBlockEachOther) {
  const Analysed analysed(R"(graph(%x: f32[4096, 1024]) {
    %even = slice(%x, 1, 0, none, 2)  %odd = slice(%x, 1, 1, none, 2)  %row = select(%x, 0, 7)
    neg_(%even)  %a = exp(%odd)  %b = exp(%row)  neg_(%odd)
    return })");
  EXPECT_FALSE(analysed.may_alias("even", "odd"));
  EXPECT_TRUE(analysed.can_swap(3, 4));
  EXPECT_TRUE(analysed.can_swap(3, 6));
  EXPECT_FALSE(analysed.can_swap(3, 5));
  EXPECT_FALSE(analysed.can_swap(4, 6));
}

TEST(Aliases, ALoopReachesAFixedPointOverItsBackEdge) {
  const Analysed analysed(R"(graph(%a: f32[2], %b: f32[2], %c: f32[2], %d: f32[2]) {
    %r, %s, %t = for %i in 9 with (%p = %a, %q = %b, %u = %b) { neg_(%p)  yield %q, %u, %c }
    %n = neg(%c)  %m = neg(%d)
    return })");
  EXPECT_TRUE(analysed.may_alias("p", "c"));
  EXPECT_FALSE(analysed.may_alias("q", "a"));
  EXPECT_FALSE(analysed.can_swap(0, 1));
  EXPECT_TRUE(analysed.can_swap(0, 2));
}

TEST(Aliases, ALoopWithNoIterationReturnsItsInitialValue) {
  const Analysed analysed("graph(%a: f32[2], %b: f32[2]) { %r = for %i in 0 with (%p = %a) { yield %b } return }");
  EXPECT_TRUE(analysed.may_alias("r", "a"));
}

TEST(Aliases, ACustomOperatorIsKnownByItsDeclarationAlone) {
  const auto declared = [](const std::string& schema) {
    return Analysed("op t::f" + schema + R"( { %r = neg(%x) return %r }
      graph(%in: f32[2]) { %a = neg(%in) %b = neg(%in) %r = t::f(%a, %b) %c = exp(%a) %d = exp(%b) print(%in) return })");
  };
  // Whether the result may be %a, %b or %in; whether the call may pass a read of %a, a read of %b, or a print.
  const std::vector<std::pair<std::string, std::vector<bool>>> cases = {
      {"(Tensor %x, Tensor %y) -> Tensor", {true, true, true, false, false, false}},
      {"(Tensor %x, Tensor %y) -> Tensor alias=inputs", {true, true, false, false, false, true}},
      {"(Tensor(a) %x, Tensor(b!) %y) -> Tensor(a) alias=schema", {true, false, false, true, false, true}},
      {"(Tensor(a) %x, Tensor(b) %y) -> Tensor(a|b) alias=schema", {true, true, false, true, true, true}},
      {"(Tensor %x, Tensor %y) -> Tensor(*) alias=schema", {true, true, true, true, true, true}},
      {"(Tensor %x, Tensor %y) -> Tensor alias=pure", {false, false, false, true, true, true}},
  };
  for (const auto& [schema, expected] : cases) {
    const Analysed a = declared(schema);
    EXPECT_EQ(std::vector({a.may_alias("r", "a"), a.may_alias("r", "b"), a.may_alias("r", "in"), a.can_swap(2, 3),
                           a.can_swap(2, 4), a.can_swap(2, 5)}),
              expected)
        << schema;
  }
}

}  // namespace
}  // namespace fuseproof::test
