#include "fuzz/system/subprocess.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "fuzz/system/cores.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using fuzz::Termination;

std::string obey(const std::string& request) {
  if (request == "abort") {
    std::fputs("first words\nlast words\n", stderr);
    std::abort();
  }
  if (request == "exit") _exit(7);
  if (request == "throw") throw std::out_of_range("no such value");
  if (request == "refuse") unsupported({}, "no GPU here");
  for (std::vector<std::string> hoard; request == "hang" || request == "grow";) {
    if (request == "grow" && hoard.size() < 100) hoard.emplace_back(size_t{20} << 20, 'x');
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return request == "pid" ? std::to_string(getpid()) : request + request;
}

std::string answer_of(fuzz::Subprocess& worker, const std::string& request) {
  const fuzz::Subprocess::Reply reply = worker.ask(request);
  const auto* ending = std::get_if<Termination>(&reply);
  return ending != nullptr ? fmt::format("{}: {}", index_of(ending->kind), ending->message)
                           : std::get<std::string>(reply);
}

TEST(Subprocess, OneProcessAnswersRequestsOfAnySize) {
  fuzz::Subprocess worker(obey, {});
  const std::string pid = answer_of(worker, "pid");
  EXPECT_NE(pid, std::to_string(getpid()));
  EXPECT_EQ(answer_of(worker, ""), "");
  EXPECT_EQ(answer_of(worker, std::string(3'000'000, '\0')), std::string(6'000'000, '\0'));
  EXPECT_EQ(answer_of(worker, "pid"), pid);
}

TEST(Subprocess, ADeathIsAReplyAndTheNextRequestIsServed) {
  fuzz::Subprocess worker(obey, {.memory_mib = 500});
  const std::vector<std::pair<std::string, std::string>> deaths = {
      {"abort", "0: the process ended with SIGABRT: last words"},
      {"exit", "0: the process ended with exit status 7"},
      {"throw", "0: nothing caught this error: no such value"},
      {"grow", "2: the process grew past 500 MiB"},
  };
  for (const auto& [request, reply] : deaths) {
    EXPECT_EQ(answer_of(worker, request), reply);
    EXPECT_EQ(answer_of(worker, "a"), "aa");
  }
}

TEST(Subprocess, AHangEndsAtTheLimit) {
  fuzz::Subprocess worker(obey, {.time = fuzz::Seconds(0.2)});
  EXPECT_EQ(answer_of(worker, "hang"), "1: no answer in 0.2 s");
}

TEST(Subprocess, ARefusalIsThrownInTheParent) {
  fuzz::Subprocess worker(obey, {});
  EXPECT_TRUE(contains(error_of(ErrorKind::Unsupported, [&] { worker.ask("refuse"); }), "no GPU here"));
}

TEST(Subprocess, ASchedulersSignalIsNoCrash) {
  fuzz::Subprocess worker(obey, {});
  const std::string pid = answer_of(worker, "pid");
  kill(std::stoi(pid), SIGTERM);
  EXPECT_EQ(answer_of(worker, "pid"), pid);
}

TEST(Jobs, AreAsManyAsTheAffinityAllows) {
  const auto on_one_core = [](const std::string& /*request*/) {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    return std::to_string(fuzz::default_jobs({}));
  };
  fuzz::Subprocess worker(on_one_core, {});
  EXPECT_EQ(answer_of(worker, ""), "1");
}

TEST(Jobs, AreLimitedByEveryControlGroupAbove) {
  const ScratchFolder root;
  const auto write = [&](const std::filesystem::path& file, const std::string& text) {
    fuzz::make_folder((root.path() / file).parent_path());
    fuzz::write_file(root.path() / file, text);
  };
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  EXPECT_EQ(fuzz::cgroup_cores(root.path()), std::nullopt);
  write("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  EXPECT_EQ(fuzz::cgroup_cores(root.path()), 3);
  write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(fuzz::cgroup_cores(root.path()), 2);
}

}  // namespace
}  // namespace fuseproof::test
