// Reuse and barriers in loop nests that are written out by hand.

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "compiler/kernel/make_kernel.h"
#include "compiler/plan/validate.h"
#include "oracle/sim/simulator.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using kernel::BufferKind;
using kernel::BufferRef;

/// A kernel that touches nothing but its own buffers.
class Nest {
 public:
  Nest() : thread_(builder.thread_number("thread", 64)) {}

  BufferRef local(int64_t elements, DType dtype = DType::F32) {
    return builder.buffer(BufferKind::Local, dtype, elements, "a test");
  }
  BufferRef shared(int64_t elements) { return builder.buffer(BufferKind::Shared, DType::F32, elements, "a test"); }
  void write(BufferRef buffer, const Affine& index) {
    builder.store(buffer, index, {builder.zero(builder.kernel().buffer(buffer).dtype)});
  }
  void read(BufferRef buffer, const Affine& index) { builder.load(buffer, index, 1); }
  void each(BufferRef buffer, const std::function<void(const Affine&)>& inside) {
    builder.loop("i", builder.kernel().buffer(buffer).elements, inside);
  }
  void fill(BufferRef buffer) {
    each(buffer, [&](const Affine& i) { write(buffer, i); });
  }
  void drain(BufferRef buffer) {
    each(buffer, [&](const Affine& i) { read(buffer, i); });
  }

  /// Each of the first threads writes an element, and then reads its own or that of another.
  void pass_through(BufferRef buffer, bool between_threads) {
    const int64_t count = builder.kernel().buffer(buffer).elements;
    const auto in_first_threads = [&](const std::function<void()>& inside) {
      builder.split(thread_, {builder.variable("t", count)}, inside);
    };
    in_first_threads([&] { write(buffer, thread_); });
    in_first_threads([&] { read(buffer, between_threads ? Affine(count - 1) - thread_ : thread_); });
  }

  /// The verdict of the checker, with which the simulator must agree.
  std::string finish(const Options& options = {}) {
    std::vector<std::string> lines;
    const Planting planting(options.fault);
    made = finish_kernel(std::move(builder).finish(), options, lines);
    notes = fmt::format("{}", fmt::join(lines, "\n"));
    plan::Plan plan;
    plan.body = {{plan::Step{"k", {}, {}, 0, {}, {}, made}}};
    plan::validate(plan);
    checker::Solver solver;
    const checker::Report report = checker::check_plan(plan, solver);
    EXPECT_EQ(error_of(ErrorKind::Execution, [&] { sim::simulate(plan, {}); }).empty(), !report.witness);
    return std::string(report.witness ? name_of(report.witness->hazard) : name_of_proof(report.verdict));
  }
  size_t barriers() { return statements_of<kernel::Barrier>(made).size(); }

  KernelBuilder builder;
  kernel::Kernel made;
  std::string notes;

 private:
  Affine thread_;
};

Options with(const std::string& flags) { return fuzz::with_flags({}, flags).options; }

// nvFuser's test_smem_reuse.cpp has 5 floats and then 6. It takes 148 bytes, or 24 with a block reduction between.
TEST(SharedReuse, FiveFloatsAndThenSix) {
  const auto bytes = [](bool between_threads, bool has_reduction, const Options& options, size_t barriers) {
    Nest nest;
    nest.pass_through(nest.shared(5), between_threads);
    if (has_reduction) nest.pass_through(nest.shared(2), true);
    nest.pass_through(nest.shared(6), between_threads);
    EXPECT_EQ(nest.finish(options), "safe");
    EXPECT_EQ(nest.barriers(), barriers);
    return std::pair(nest.made.shared.bytes, nest.made.shared.buffers.front().offset);
  };
  EXPECT_EQ(bytes(false, false, {}, 0).first, 24);
  EXPECT_EQ(bytes(false, false, with("--disable chip-reuse"), 0).first, 52);
  EXPECT_EQ(bytes(true, false, {}, 2).first, 52);
  // The two share their 24 bytes. The reduction's own scratch, which nvFuser counts apart, follows at 32.
  EXPECT_EQ(bytes(true, true, {}, 3), std::pair(int64_t{40}, int64_t{0}));
}

TEST(SharedReuse, ABarrierIsAddedWhereItFreesEnough) {
  const auto verdict = [](const std::string& flags, int64_t bytes, size_t barriers) {
    Nest nest;
    nest.pass_through(nest.shared(64), true);
    nest.pass_through(nest.shared(40), true);
    std::string result = nest.finish(with(flags));
    EXPECT_EQ(nest.made.shared.bytes, bytes);
    EXPECT_EQ(nest.barriers(), barriers);
    return result;
  };
  EXPECT_EQ(verdict("", 416, 2), "safe");
  EXPECT_EQ(verdict("--shared-bytes 512", 256, 3), "safe");
  EXPECT_EQ(verdict("--shared-bytes 512 --fault F24", 256, 2), "race");
}

TEST(Barriers, ALoopNeedsOneOnItsBackEdge) {
  for (const auto& [flags, verdict] : {std::pair("", "safe"), {"--fault F25", "race"}, {"--fault F26", "race"}}) {
    Nest nest;
    nest.builder.loop("step", 3, [&](const Affine& /*step*/) { nest.pass_through(nest.shared(64), true); });
    EXPECT_EQ(nest.finish(with(flags)), verdict) << flags;
  }
}

TEST(Barriers, TwoBuffersInALoopShieldEachOther) {
  Nest nest;
  nest.builder.loop("step", 3, [&](const Affine& /*step*/) {
    nest.pass_through(nest.shared(8), true);
    nest.pass_through(nest.shared(8), true);
  });
  EXPECT_EQ(nest.finish(), "safe");
  EXPECT_EQ(nest.barriers(), 2);
}

TEST(RegisterReuse, AChainOfMapsTakesOneBuffer) {
  Nest nest;
  const std::array buffers = {nest.local(4), nest.local(4, DType::I32), nest.local(4), nest.local(4)};
  nest.each(buffers[0], [&](const Affine& i) {
    nest.write(buffers[0], i);
    for (size_t next : {1, 2}) {
      nest.read(buffers.at(next - 1), i);
      nest.write(buffers.at(next), i);
    }
  });
  nest.drain(buffers[2]);
  nest.fill(buffers[3]);
  nest.drain(buffers[3]);
  EXPECT_EQ(nest.finish(), "safe");
  EXPECT_EQ(nest.made.local.bytes, 16);
}

TEST(RegisterReuse, SmallBuffersFillTheHoleOfALargeOne) {
  Nest nest;
  const std::array buffers = {nest.local(8), nest.local(2), nest.local(3), nest.local(4)};
  nest.fill(buffers[0]);
  nest.fill(buffers[1]);
  nest.drain(buffers[0]);
  nest.fill(buffers[2]);
  nest.fill(buffers[3]);
  for (size_t i : {1, 2, 3}) nest.drain(buffers.at(i));
  EXPECT_EQ(nest.finish(), "safe");
  EXPECT_EQ(nest.made.local.bytes, 40);
}

/// The nest is safe as compiled, for the given reason, and unsafe with the historical bug.
void expect_bug(const std::string& fault, const std::string& reason,
                const std::function<void(Nest&, BufferRef, BufferRef)>& build) {
  for (const bool has_fault : {false, true}) {
    Nest nest;
    const std::array buffers = {nest.local(4), nest.local(4)};
    nest.fill(buffers[0]);
    build(nest, buffers[0], buffers[1]);
    EXPECT_EQ(nest.finish(with(has_fault ? "--fault " + fault : "")), has_fault ? "overwritten" : "safe");
    EXPECT_EQ(contains(nest.notes, "does not reuse local0: " + reason), !has_fault) << nest.notes;
  }
}

TEST(NvFuser, Bug1785ASerialLoopReadsTheBufferAgain) {
  expect_bug("nvfuser-1785", "the next iteration of 'j' uses the same elements again",
             [](Nest& nest, BufferRef a, BufferRef b) {
               nest.builder.loop("j", 3, [&](const Affine& /*j*/) {
                 nest.drain(a);
                 nest.fill(b);
                 nest.drain(b);
               });
             });
}

TEST(NvFuser, Bug2163TheLoopIsNotTheReadersOwn) {
  expect_bug("nvfuser-2163", "the next iteration of 'j' uses the same elements again",
             [](Nest& nest, BufferRef a, BufferRef b) {
               nest.builder.loop("j", 3, [&](const Affine& /*j*/) {
                 nest.each(a, [&](const Affine& k) {
                   nest.read(a, k);
                   nest.write(b, k);
                 });
                 nest.drain(b);
               });
             });
}

TEST(NvFuser, Bug5346AnotherLoopIndexesTheRecipient) {
  expect_bug("nvfuser-5346", "one iteration of 'i' writes elements that another uses",
             [](Nest& nest, BufferRef a, BufferRef b) {
               nest.each(a, [&](const Affine& i) {
                 nest.read(a, i);
                 nest.fill(b);
                 nest.drain(b);
               });
             });
}

}  // namespace
}  // namespace fuseproof::test
