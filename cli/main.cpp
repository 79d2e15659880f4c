// The command line's grammar. The commands themselves are in the other files, so that only this one compiles CLI11.

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "compiler/ir/text.h"
#include "fuzz/system/files.h"

namespace fuseproof::cli {
namespace {

using Group = fuzz::Flag::Group;

constexpr int64_t kMostCapacity = int64_t{1} << 50;

/// An option whose values are the names in `table`.
template <class Enum, size_t N, class Target>
void add_choice(CLI::App& command, const std::string& flag, std::string help, const std::array<Named<Enum>, N>& table,
                Target& target) {
  std::vector<std::string> names;
  for (const Named<Enum>& entry : table) {
    names.emplace_back(entry.name);
    help += fmt::format("\n  {}: {}", entry.name, entry.meaning);
  }
  const auto store = [&, flag, names](const std::string& name) {
    const auto* found = std::ranges::find(table, name, &Named<Enum>::name);
    if (found == table.end())
      bad_input({}, "{} takes one of {}, not '{}'{}", flag, fmt::join(names, ", "), name, did_you_mean(name, names));
    target = found->value;
  };
  command.add_option_function<std::string>(flag, store, help)
      ->type_name("NAME")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

template <class Count>
void add_count(CLI::App& command, const std::string& flag, Count& target, const std::string& help, int64_t least = 1,
               int64_t most = 1'000'000'000'000) {
  command.add_option_function<int64_t>(
             flag, [&target](int64_t count) { target = count; }, help)
      ->check(CLI::Range(least, most).description(""))
      ->type_name("N");
}

template <class Duration>
void add_duration(CLI::App& command, const std::string& flag, Duration& target, const std::string& help) {
  const auto store = [&target, flag](const std::string& text) { target = parse_duration(flag, text); };
  command.add_option_function<std::string>(flag, store, help)->type_name("TIME");
}

class Grammar {
 public:
  explicit Grammar(Request& request) : request_(request), settings_(request.settings) {
    app_.set_version_flag("--version", "fuseproof " FUSEPROOF_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Exit status: 0 fine, 1 a finding, 2 bad input or usage, 3 unknown, unsupported or a missing back end.");

    add_choice(file_command("run", "Run a program's first call and print the result", run_command), "--backend",
               "Where to run (default sim)", fuzz::kBackends, request_.backend);
    add_emit(file_command("compile", "Show a stage of the compiler, or the plan's figures", compile_command));
    add_verify(file_command(
        "verify", "Prove a plan safe: that of a .fuse program, a .json plan, an XLA dump folder or a MiniMalloc .csv",
        verify_command));
    CLI::App& check = file_command("check", "Compile, prove, run and compare with the reference", check_command);
    add_solver(check);
    add_setup_flags(check, {Group::Target, Group::Checking});
    add_limits(check, "For an outside compiler: ");
    add_gen(command("gen", "Print a random program", gen_command));
    add_campaign(command("fuzz", "Generate and check many programs, and reduce those that fail", fuzz_command));
    add_merge(command("merge", "Join the folders of campaigns", merge_command));
    add_reduce(file_command("reduce", "Shrink a failing program, and name the guilty pass", reduce_command));
    add_replay(command("replay", "Check every case of a corpus", replay_command));
    add_addition(command("add", "Add a finding or a case to a corpus", add_command));
    add_pack(command("pack", "Give offsets to the buffers of a MiniMalloc .csv", pack_command));
    command("faults", "List the faults that --fault plants in the compiler", faults_command);
  }

  ExitStatus run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ExtrasError&) {
      request_.path.clear();
      refuse(app_.remaining(true).front());
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? ExitStatus::Fine : ExitStatus::BadInput;
    }
    if (chosen_ == nullptr) {
      fmt::print(stderr, "{}", app_.help());
      return ExitStatus::BadInput;
    }
    const bool is_dump = chosen_ == verify_command && is_folder(request_.path);
    if (!request_.path.empty() && !is_dump) request_.text = read_input(request_.path);
    return chosen_(request_);
  }

 private:
  using Command = ExitStatus (*)(const Request&);

  [[noreturn]] void refuse(const std::string& word) {
    std::vector<std::string> names;
    if (app_.get_subcommands().empty()) {
      for (const CLI::App* known : app_.get_subcommands(nullptr)) names.push_back(known->get_name());
      bad_input({}, "'{}' is not a command{}\n  --help lists them", word, did_you_mean(word, names));
    }
    CLI::App& chosen = *app_.get_subcommands().front();
    if (!word.starts_with('-')) bad_input({}, "'{}' is one argument too many for {}", word, chosen.get_name());
    for (const CLI::Option* option : chosen.get_options()) names.push_back(option->get_name());
    bad_input({}, "'{}' is not an option of {}{}\n  --help lists them", word, chosen.get_name(),
              did_you_mean(word.substr(0, word.find('=')), names));
  }

  CLI::App& command(const std::string& name, const std::string& help, Command function) {
    CLI::App& added = *app_.add_subcommand(name, help);
    added.callback([this, function] { chosen_ = function; });
    added.add_flag("--json", request_.json, "Print the result as JSON");
    return added;
  }

  CLI::App& file_command(const std::string& name, const std::string& help, Command function) {
    CLI::App& added = command(name, help, function);
    added.add_option("FILE", request_.path, "The file, or - for standard input")->required()->type_name("");
    add_setup_flags(added, {Group::Compiler, Group::Fault});
    return added;
  }

  /// These are kept as text, because they apply on top of the options that a case carries.
  void add_setup_flags(CLI::App& to, const std::set<Group>& groups) {
    for (const fuzz::Flag& flag : fuzz::setup_flags()) {
      if (!groups.contains(flag.group)) continue;
      const auto store = [this, &flag](const std::vector<std::string>& values) {
        for (const std::string& value : values) {
          fuzz::Setup trial;
          flag.apply(trial, value);
          request_.flags += fmt::format(" {} {}", flag.name, value.empty() ? "" : fuzz::shell_quoted(value));
        }
      };
      CLI::Option* option = flag.value_name.empty()
                                ? to.add_flag_callback(
                                      flag.name, [store] { store({""}); }, flag.help)
                                : to.add_option_function<std::vector<std::string>>(flag.name, store, flag.help)
                                      ->type_name(std::string(flag.value_name))
                                      ->allow_extra_args(false);
      if (flag.group == Group::Compiler || flag.group == Group::Fault) option->group("Compiler options");
    }
    if (groups.contains(Group::Checking)) to.get_option("--no-run")->excludes("--no-prove");
  }

  void add_emit(CLI::App& to) {
    add_choice(to, "--emit", "The stage to show", kStages, request_.emit);
    add_setup_flags(to, {Group::Target});
    to.add_flag("--explain", request_.explain, "With --emit graph: the alias sets, and each rewrite made or refused");
    const auto store = [this](const std::string& name) { request_.architecture = std::stoi(name.substr(3)); };
    to.add_option_function<std::string>("--arch", store, "The architecture for --emit ptx (default sm_90)")
        ->check(CLI::IsMember({"sm_80", "sm_86", "sm_87", "sm_89", "sm_90", "sm_100", "sm_120"}));
  }

  void add_solver(CLI::App& to) {
    add_setup_flags(to, {Group::Solver});
    to.add_option("--dump-smt", request_.dump_folder, "Write each query to this folder as SMT-LIB")->type_name("DIR");
  }

  void add_verify(CLI::App& to) {
    add_solver(to);
    to.add_option("--html", request_.output, "Draw the plan in this file")->type_name("FILE");
    add_count(to, "--capacity", request_.capacity, "For a .csv: the bytes that its buffers must lie within", 0,
              kMostCapacity);
    to.add_option("--module", request_.module, "For an XLA dump: only the modules whose names contain this")
        ->type_name("NAME");
  }

  void add_pack(CLI::App& to) {
    to.add_option("FILE", request_.path, "The .csv, or - for standard input")->required()->type_name("");
    add_count(to, "--capacity", request_.capacity,
              "Stop as soon as all lie within this many bytes (default: pack tightly)", 0, kMostCapacity);
    to.add_option("-o,--out", request_.output, "Write the table with its offsets here (default: standard output)")
        ->type_name("FILE");
    add_duration(to, "--time", request_.pack_time, "Stop searching after this long (default 45s)");
  }

  void add_generator(CLI::App& to) {
    to.add_option("--seed", settings_.seed, "One seed gives the same programs everywhere (default 1)")->type_name("N");
    add_count(to, "--ops", settings_.statements, "Statements in a program (default: 2 to 16)");
    add_count(to, "--elements", settings_.elements,
              "About how many elements the first input has (default: 0 to 16,400)", 1, 4096);
    add_choice(to, "--focus", "What programs are made of (default all, but aliasing for a slow outside compiler)",
               fuzz::kFocuses, request_.focus);
  }

  void add_gen(CLI::App& to) {
    add_generator(to);
    to.add_option("--bytes", request_.path, "Print the case that an input or a crash file of fuzz_pipeline stands for")
        ->type_name("FILE")
        ->excludes("--seed", "--ops", "--elements", "--focus");
  }

  void add_limits(CLI::App& to, const std::string& scope) {
    add_duration(to, "--case-time", settings_.limits.time, scope + "A check that takes longer is a hang (default 60s)");
    add_count(to, "--case-memory", settings_.limits.memory_mib,
              scope + "The MiB that a worker may hold (default 4096)");
  }

  /// For the commands that check programs in worker processes.
  void add_workers(CLI::App& to) {
    add_setup_flags(to, {Group::Target, Group::Checking, Group::Solver});
    add_limits(to, "");
  }

  void add_jobs(CLI::App& to) {
    add_count(to, "--jobs", request_.jobs,
              "Cases checked at once (default: one for each usable core, and at most 4 on a GPU)", 1, 1024);
  }

  void add_reduce_time(CLI::App& to) {
    add_duration(to, "--reduce-time", settings_.reduce_time, "Stop shrinking a case after this long (default 2m)");
  }

  /// For the commands that sum up findings.
  void add_verdict(CLI::App& to) {
    const auto store = [this](const std::string& file) {
      settings_.known = fuzz::KnownList(fuzz::read_file(file));
      settings_.known_file = file;
    };
    to.add_option_function<std::string>("--known", store,
                                        "Findings that do not make the exit status 1, as in groups.txt")
        ->type_name("FILE");
    add_count(to, "--max-unknown", request_.max_unknown, "Exit 3 if more cases than this are unknown", 0);
  }

  void add_campaign(CLI::App& to) {
    add_generator(to);
    add_count(to, "--cases", settings_.cases, "Stop after this many cases (default 1000, unless --time is given)");
    add_duration(to, "--time", settings_.time, "Stop after this long, such as 20s, 10m or 2h");
    add_count(to, "--max-findings", settings_.max_findings, "Stop after this many findings that are not known");
    add_verdict(to);
    add_jobs(to);
    const auto store_shard = [this](const std::string& text) {
      std::tie(settings_.shard, settings_.shards) = parse_shard(text);
    };
    to.add_option_function<std::string>("--shard", store_shard, "Take only the I-th of every N cases, counting from 0")
        ->type_name("I/N");
    to.add_option("--out", settings_.out,
                  "Keep findings and progress here, and resume from it (default: only findings, in ./findings)")
        ->type_name("DIR");
    to.add_flag_callback("--no-reduce", [this] { settings_.reduces = false; }, "Save failing cases as they are");
    to.add_flag("--reduce-all", settings_.reduces_lookalikes,
                "For an outside compiler: also reduce the failures that look like an earlier one");
    add_count(to, "--batch", request_.batch,
              "For an outside compiler: cases that it is given at once (default 16 for torch.compile, else 1)", 1,
              1024);
    add_reduce_time(to);
    add_workers(to);
    add_setup_flags(to, {Group::Fault});
  }

  void add_merge(CLI::App& to) {
    to.add_option("DIR", request_.folders, "The --out folders of campaigns")->required()->type_name("");
    to.add_option("--out", settings_.out, "The folder that they are added to")->required()->type_name("DIR");
    add_verdict(to);
  }

  void add_reduce(CLI::App& to) {
    to.add_option("-o,--out", request_.output, "Also write the reduced case here")->type_name("FILE");
    add_reduce_time(to);
    add_workers(to);
  }

  void add_replay(CLI::App& to) {
    request_.folders = {"corpus"};
    to.add_option("PATH", request_.folders, "Folders and .fuse files (default corpus)")->type_name("");
    to.add_option("--junit", request_.output, "Write the results here as JUnit XML")->type_name("FILE");
    to.add_flag("--allow-skipped", request_.allows_skipped,
                "Exit 0 although this machine lacks the target of some cases");
    add_jobs(to);
    add_workers(to);
    add_setup_flags(to, {Group::Compiler, Group::Fault});
  }

  void add_addition(CLI::App& to) {
    fuzz::Addition& addition = request_.addition;
    to.add_option("FINDING", addition.source, "A finding's folder, or a .fuse file")->required()->type_name("");
    to.add_option("--corpus", addition.corpus, "The folder to add it to (default corpus/regressions)")
        ->type_name("DIR");
    to.add_option("--name", addition.name, "The file's name (default: from the cause)")->type_name("NAME");
    to.add_option("--fails-on", addition.fails_on, "Mark it as an expected failure on this target")
        ->type_name("TARGET")
        ->allow_extra_args(false);
  }

  CLI::App app_{"Finds and rules out silent wrong results in tensor compilers.", "fuseproof"};
  Request& request_;
  fuzz::CampaignSettings& settings_;
  Command chosen_ = nullptr;
};

ExitStatus status_of(ErrorKind kind) {
  if (kind == ErrorKind::BadInput) return ExitStatus::BadInput;
  return kind == ErrorKind::Unsupported ? ExitStatus::Unknown : ExitStatus::Finding;
}

ExitStatus run(int argc, char** argv) {
  Request request;
  try {
    const ExitStatus status = Grammar(request).run(argc, argv);
    if (std::fflush(stdout) != 0) bad_input({}, "cannot write the result to standard output");
    return status;
  } catch (const Error& error) {
    std::fputs(format_error(error, request.path, request.text).c_str(), stderr);
    return status_of(error.kind());
  } catch (const FileError& error) {
    std::fputs(error.what(), stderr);
    return ExitStatus::BadInput;
  }
}

}  // namespace
}  // namespace fuseproof::cli

int main(int argc, char** argv) {
  using fuseproof::cli::ExitStatus;

  try {
    return static_cast<int>(fuseproof::cli::run(argc, argv));
  } catch (const std::bad_alloc&) {
    std::fputs("fuseproof: unsupported: this needs more memory than the machine has\n", stderr);
    return static_cast<int>(ExitStatus::Unknown);
  } catch (const std::system_error& error) {
    std::fprintf(stderr, "fuseproof: error: %s\n", error.what());
    return static_cast<int>(ExitStatus::BadInput);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fuseproof: internal error: %s\n", error.what());
    return static_cast<int>(ExitStatus::Finding);
  }
}
