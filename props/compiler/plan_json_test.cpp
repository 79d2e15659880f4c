#include <set>

#include "compiler/cuda/emit.h"
#include "compiler/plan/json.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

TEST(PlanJson, GeneratedPlansReadBackTheSame) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const plan::Plan plan = plan_of(case_of(seed));
    const std::string text = plan::write_json(plan);
    const plan::Plan read = plan::read_json(text);
    ASSERT_EQ(plan::write_json(read), text);
    ASSERT_EQ(cuda::emit_source(read), cuda::emit_source(plan));
  }
}

TEST(PlanJson, DamageIsNamed) {
  const std::string good = plan::write_json(compile_text("graph(%x: f32[64]) { %y = neg(%x) return %y }").plan);
  const std::vector<std::array<std::string, 3>> cases = {
      {R"("version": 1)", R"("version": 2)", "format version 2, but this fuseproof reads version 1"},
      {R"("version": 1)", R"("version": )", "3:14: invalid JSON"},
      {"fuseproof-plan", "other", "this is not a plan"},
      {R"("reads")", R"("raeds")", R"(plan.body[0]: unknown key "raeds")"},
      {R"("space":"in0")", R"("space":"nowhere")", R"(plan.values[0].space: "nowhere" is not declared)"},
      {R"("bytes":256)", R"("bytes":"many")", "plan.spaces[0].bytes: expected a 64-bit integer"},
      {R"("operands":[0])", R"("operands":[99])", "a register is read where it may not have been written"},
      {R"("writes": [{"value":"%y")", R"("writes": [{"value":"%x")", "the value '%x' is defined twice"},
  };
  for (const auto& [from, to, message] : cases) {
    std::string text = good;
    ASSERT_TRUE(contains(text, from));
    text.replace(text.find(from), from.size(), to);
    EXPECT_TRUE(contains(error_of(ErrorKind::BadInput, [&] { plan::read_json(text); }), message));
  }
}

TEST(PlanJson, NoObjectTakesAnUnknownKeyOrOneKeyTwice) {
  std::set<std::string> tried;  // How the objects start.
  for (uint64_t seed = 0; seed < 60; ++seed) {
    plan::Plan plan = plan_of(case_of(seed));
    plan.graph.clear();
    const std::string good = plan::write_json(plan);
    for (size_t open = good.find('{'); open != std::string::npos; open = good.find('{', open + 1)) {
      const size_t start = good.find('"', open);
      const std::string key = good.substr(start, good.find(':', start) - start);
      // The first key and the second tell the kinds of object apart, but for statements.
      const size_t comma = std::min(good.find(',', start), good.size() - 1);
      const std::string kind = key == R"("kind")" ? good.substr(start, comma - start)
                                                  : key + good.substr(comma, good.find(':', comma) - comma);
      if (!tried.insert(kind).second) continue;
      const auto error_with = [&](const std::string& added) {
        return error_of(ErrorKind::BadInput, [&] { plan::read_json(std::string(good).insert(start, added + ": 0,")); });
      };
      EXPECT_TRUE(contains(error_with(R"("extra")"), R"(unknown key "extra")")) << kind;
      EXPECT_TRUE(contains(error_with(key), "the key " + key + " is given twice")) << kind;
    }
  }
  EXPECT_GE(tried.size(), 25);
}

}  // namespace
}  // namespace fuseproof::test
