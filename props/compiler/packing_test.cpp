#include "fuzz/check/packing.h"

#include <algorithm>

#include "props/matchers.h"
#include "props/property.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using minimalloc::Buffer;

std::string random_table(uint64_t seed) {
  fuzz::Choices choices(seed);
  std::string table = "id,lower,upper,size,alignment,gaps,offset\n";
  for (int64_t id = choices.between(2, 6); id > 0; --id) {
    const int64_t lower = choices.between(0, 5);
    const int64_t upper = lower + choices.between(1, 5);
    const int64_t size = choices.between(1, 4);
    const int64_t alignment = choices.one_of({1, 1, 1, 2, 4});
    const int64_t pause = choices.between(lower, upper - 1);
    const std::string window = choices.percent(50) ? fmt::format("@{}:{}", choices.between(0, size), size) : "";
    const std::string gap = choices.percent(30) ? fmt::format("{}-{}{}", pause, pause + 1, window) : "";
    const std::string offset = id == 1 && choices.percent(25) ? std::to_string(alignment) : "";
    table += fmt::format("{},{},{},{},{},{},{}\n", id, lower, upper, size, alignment, gap, offset);
  }
  return table;
}

bool ever_reaches_above(const Buffer& a, int64_t at_a, const Buffer& b, int64_t at_b) {
  return std::ranges::any_of(a.uses, [&](const minimalloc::Use& x) {
    return std::ranges::any_of(b.uses, [&](const minimalloc::Use& y) {
      return x.begin < y.end && y.begin < x.end && at_a + x.high > at_b + y.low;
    });
  });
}

/// As for MiniMalloc's validator, one of the two must stay below the other.
bool collide(const Buffer& one, int64_t at_one, const Buffer& other, int64_t at_other) {
  return ever_reaches_above(one, at_one, other, at_other) && ever_reaches_above(other, at_other, one, at_one);
}

/// Tries every offset of each buffer that has none yet.
bool can_fit(const std::vector<Buffer>& buffers, int64_t capacity, std::vector<int64_t> offsets = {}) {
  if (offsets.size() == buffers.size()) return true;
  const Buffer& next = buffers[offsets.size()];
  for (int64_t offset = 0; offset + next.bytes <= capacity; offset += next.alignment) {
    bool is_free = next.offset.value_or(offset) == offset;
    for (size_t i = 0; i < offsets.size(); ++i) is_free &= !collide(buffers[i], offsets[i], next, offset);
    offsets.push_back(offset);
    if (is_free && can_fit(buffers, capacity, offsets)) return true;
    offsets.pop_back();
  }
  return false;
}

TEST(Packing, NeverClaimsThatAPossiblePackingIsImpossibleAndNearlyAlwaysFindsTheTightest) {
  int tables = 0;
  int loose = 0;
  const bool is_complete = for_all_seeds([&](uint64_t seed) {
    const minimalloc::Problem given = minimalloc::read_problem(random_table(seed));
    minimalloc::Problem solved = given;
    const Packing packing = fuzz::pack_table(solved, 0, {1'000'000});
    for (size_t i = 0; i < given.buffers.size(); ++i) {
      if (given.buffers[i].offset.value_or(packing.offsets[i]) != packing.offsets[i])
        falsified("a fixed buffer moved:\n{}", random_table(seed));
    }
    if (!can_fit(solved.buffers, packing.bytes)) falsified("this is no packing:\n{}", write_solution(solved));
    if (can_fit(given.buffers, packing.least - 1))
      falsified("this fits in less than {}:\n{}", packing.least, random_table(seed));
    ++tables;
    loose += can_fit(given.buffers, packing.bytes - 1) ? 1 : 0;
  });
  if (is_complete) {
    EXPECT_LE(loose, tables / 50);
  }
}

TEST(Packing, ABufferStaysOnOneSideOfAnother) {
  // At one offset, the two would only trade halves.
  minimalloc::Problem problem =
      minimalloc::read_problem("id,lower,upper,size,gaps\na,0,2,8,0-1@0:4 1-2@4:8\nb,0,2,8,0-1@4:8 1-2@0:4\n");
  EXPECT_EQ(fuzz::pack_table(problem, 0, {1'000'000}).bytes, 16);
}

TEST(Packing, ALargeProblemIsPackedSoundlyWhenTheTimeIsUpAlready) {
  fuzz::Choices choices(1);
  std::string table = "id,lower,upper,size,alignment,offset\nfixed,0,3000,10,1,7\n";
  for (int id = 0; id < 3000; ++id) {
    const int64_t upper = id + choices.between(1, 50);
    const int64_t size = choices.between(1, 100);
    table += fmt::format("{},{},{},{},{},\n", id, id, upper, size, choices.one_of({1, 4, 64}));
  }
  minimalloc::Problem late = minimalloc::read_problem(table);
  minimalloc::Problem in_time = late;
  const auto now = std::chrono::steady_clock::now();
  // Each packing is proved. The second is tighter, since only it has had time to place the largest buffers first.
  EXPECT_GT(fuzz::pack_table(late, 0, {1, now}).bytes,
            fuzz::pack_table(in_time, 0, {1, now + std::chrono::hours(1)}).bytes);
  EXPECT_EQ(late.buffers[0].offset, 7);
}

/// Cuts a rectangle of time and addresses into buffers, so a packing without any waste exists.
void cut_up(fuzz::Choices& choices, int64_t begin, int64_t end, int64_t bytes, int depth,
            std::vector<Allocation>& into) {
  if (depth == 0 || bytes < 2 || end - begin < 2) {
    into.push_back({bytes, 1, {{begin, end, 0, bytes}}});
  } else if (choices.percent(50)) {
    const int64_t time = choices.between(begin + 1, end - 1);
    cut_up(choices, begin, time, bytes, depth - 1, into);
    cut_up(choices, time, end, bytes, depth - 1, into);
  } else {
    const int64_t part = choices.between(1, bytes - 1);
    cut_up(choices, begin, end, part, depth - 1, into);
    cut_up(choices, begin, end, bytes - part, depth - 1, into);
  }
}

TEST(Packing, TheSearchFindsPerfectPackingsThatGreedMisses) {
  int missed = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    fuzz::Choices choices(seed);
    std::vector<Allocation> buffers;
    cut_up(choices, 0, 1000, 1024, 6, buffers);
    missed += pack_arena(buffers, 0, {}).bytes > 1024 ? 1 : 0;
    EXPECT_EQ(pack_arena(buffers, 0, {1'000'000'000}).bytes, 1024) << seed;
  }
  EXPECT_GE(missed, 10);
}

}  // namespace
}  // namespace fuseproof::test
