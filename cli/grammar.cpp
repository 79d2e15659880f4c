// The command line's grammar. The commands themselves are in the other files, so that only this one compiles CLI11.

#include "cli/grammar.h"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include "cli/commands.h"
#include "compiler/ir/text.h"
#include "fuzz/system/files.h"

namespace fuseproof::cli {
namespace {

using CLI::App;
using Group = fuzz::Flag::Group;

constexpr int64_t kMostCapacity = int64_t{1} << 50;

/// An option whose values are the names in `table`.
template <class Table, class Field>
void add_choice(App& to, const std::string& flag, std::string help, const Table& table, Field& field) {
  std::vector<std::string> names;
  for (const auto& entry : table) {
    names.emplace_back(entry.name);
    help += fmt::format("\n  {}: {}", entry.name, entry.meaning);
  }
  const auto store = [&field, table, flag, names](const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      bad_input({}, "{} takes one of {}, not '{}'{}", flag, fmt::join(names, ", "), name, did_you_mean(name, names));
    field = table.at(static_cast<size_t>(found - names.begin())).value;
  };
  to.add_option_function<std::string>(flag, store, help)
      ->type_name("NAME")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

template <class Count>
void add_count(App& to, const std::string& flag, Count& field, const std::string& help, int64_t least = 1,
               int64_t most = 1'000'000'000'000) {
  const auto store = [&field](int64_t count) { field = count; };
  to.add_option_function<int64_t>(flag, store, help)->check(CLI::Range(least, most).description(""))->type_name("N");
}

template <class Duration>
void add_duration(App& to, const std::string& flag, Duration& field, const std::string& help) {
  const auto store = [&field, flag](const std::string& text) { field = parse_duration(flag, text); };
  to.add_option_function<std::string>(flag, store, help)->type_name("TIME");
}

/// These are the flags that a case can carry too.
void add_setup_flags(App& to, fuzz::Flags& flags, const std::set<Group>& groups) {
  for (const fuzz::Flag& flag : fuzz::setup_flags()) {
    if (!groups.contains(flag.group)) continue;
    const auto store = [&flags, &flag](const std::vector<std::string>& values) {
      for (const std::string& value : values) flags.add(flag, value);
    };
    const auto switch_on = [store] { store({""}); };
    CLI::Option* option = flag.value_name.empty()
                              ? to.add_flag_callback(flag.name, switch_on, flag.help)
                              : to.add_option_function<std::vector<std::string>>(flag.name, store, flag.help)
                                    ->type_name(std::string(flag.value_name))
                                    ->allow_extra_args(false);
    if (flag.group == Group::Compiler || flag.group == Group::Fault) option->group("Compiler options");
  }
  if (groups.contains(Group::Checking)) to.get_option("--no-run")->excludes("--no-prove");
}

void add_solver(App& to, fuzz::Flags& flags, std::filesystem::path& dump_folder) {
  add_setup_flags(to, flags, {Group::Solver});
  to.add_option("--dump-smt", dump_folder, "Write each query to this folder as SMT-LIB")->type_name("DIR");
}

void add_limits(App& to, fuzz::Limits& limits, const std::string& scope) {
  add_duration(to, "--case-time", limits.time, scope + "A check that takes longer is a hang (default 60s)");
  add_count(to, "--case-memory", limits.memory_mib, scope + "The MiB that a check may hold (default 4096)");
}

/// For the commands that check programs in child processes.
void add_sandbox(App& to, fuzz::Flags& flags, fuzz::Limits& limits) {
  add_setup_flags(to, flags, {Group::Target, Group::Checking, Group::Solver});
  add_limits(to, limits, "");
}

void add_jobs(App& to, std::optional<int64_t>& jobs) {
  add_count(to, "--jobs", jobs, "Cases checked at once (default: one for each usable core, and at most 4 on a GPU)", 1,
            1024);
}

void add_reduce_time(App& to, fuzz::Seconds& time) {
  add_duration(to, "--reduce-time", time, "Stop shrinking a case after this long (default 2m)");
}

void add_generator(App& to, GeneratorOptions& options) {
  to.add_option("--seed", options.seed, "One seed gives the same programs everywhere (default 1)")->type_name("N");
  add_count(to, "--ops", options.statements, "Statements in a program (default: 2 to 16)");
  add_count(to, "--elements", options.elements, "About how many elements the first input has (default: 0 to 16,400)", 1,
            4096);
  add_choice(to, "--focus", "What programs are made of (default all, but mixed for a slow target)", fuzz::kFocuses,
             options.focus);
  to.add_option("--splice", options.splice,
                "Splice runs of statements from the .fuse files under this folder into the programs")
      ->type_name("DIR");
}

/// For the commands that sum up findings.
void add_tolerated(App& to, fuzz::CampaignSettings& campaign, std::optional<int64_t>& max_unknown) {
  const auto store = [&campaign](const std::string& file) {
    campaign.known = fuzz::KnownList(fuzz::read_file(file));
    campaign.known_file = file;
  };
  to.add_option_function<std::string>("--known", store, "Findings that do not make the exit status 1, as in groups.txt")
      ->type_name("FILE");
  add_count(to, "--max-unknown", max_unknown, "Exit 3 if more cases than this are unknown", 0);
}

void declare(App& to, RunOptions& options) {
  add_choice(to, "--backend", "Where to run (default sim)", fuzz::kBackends, options.backend);
}

void declare(App& to, CompileOptions& options) {
  std::vector<Named<Emitted>> forms;
  forms.reserve(kForms.size() + fuzz::packaged_targets().size());
  for (const auto& [form, name, meaning] : kForms) forms.push_back({form, name, meaning});
  for (const fuzz::PackagedTarget& target : fuzz::packaged_targets())
    forms.push_back({&target, target.name, target.script});
  add_choice(to, "--emit", "The form to show", forms, options.emit);
  add_setup_flags(to, options.flags, {Group::Target});
  to.add_flag("--explain", options.explain, "With --emit graph: the alias sets, and each rewrite made or refused");
  const auto store = [&options](const std::string& name) { options.architecture = std::stoi(name.substr(3)); };
  to.add_option_function<std::string>("--arch", store, "The architecture for --emit ptx (default sm_90)")
      ->check(CLI::IsMember({"sm_80", "sm_86", "sm_87", "sm_89", "sm_90", "sm_100", "sm_120"}));
}

void declare(App& to, VerifyOptions& options) {
  add_setup_flags(to, options.flags, {Group::Target});
  add_limits(to, options.limits, "With --target: ");
  add_solver(to, options.flags, options.dump_folder);
  to.add_option("--html", options.picture, "Draw the plan in this file")->type_name("FILE");
  add_count(to, "--capacity", options.capacity, "For a .csv: the bytes that its buffers must lie within", 0,
            kMostCapacity);
  to.add_option("--module", options.module, "For an XLA dump: only the modules whose names contain this")
      ->type_name("NAME");
}

void declare(App& to, CheckOptions& options) {
  add_solver(to, options.flags, options.dump_folder);
  add_setup_flags(to, options.flags, {Group::Target, Group::Checking});
  add_limits(to, options.limits, "For an external compiler: ");
}

void declare(App& to, ReduceOptions& options) {
  to.add_option("-o,--out", options.output, "Also write the reduced case here")->type_name("FILE");
  add_reduce_time(to, options.time);
  add_sandbox(to, options.flags, options.limits);
}

void declare(App& to, PackOptions& options) {
  add_count(to, "--capacity", options.capacity,
            "Stop as soon as all lie within this many bytes (default: pack tightly)", 0, kMostCapacity);
  to.add_option("-o,--out", options.output, "Write the table with its offsets here (default: standard output)")
      ->type_name("FILE");
  add_duration(to, "--time", options.time, "Stop searching after this long (default 45s)");
}

void declare(App& to, GeneratorOptions& options) {
  add_generator(to, options);
  add_setup_flags(to, options.flags, {Group::Target});
}

void declare(App& to, FuzzOptions& options) {
  fuzz::CampaignSettings& campaign = options.campaign;
  add_generator(to, options);
  add_count(to, "--cases", campaign.cases, "Stop after this many cases (default 1000, unless --time is given)");
  add_duration(to, "--time", campaign.time, "Stop after this long, such as 20s, 10m or 2h");
  add_count(to, "--max-findings", campaign.max_findings, "Stop after this many findings that are not known");
  add_tolerated(to, campaign, options.max_unknown);
  add_jobs(to, options.jobs);
  const auto store_shard = [&campaign](const std::string& text) {
    std::tie(campaign.shard, campaign.shards) = parse_shard(text);
  };
  to.add_option_function<std::string>("--shard", store_shard, "Take only the I-th of every N cases, counting from 0")
      ->type_name("I/N");
  to.add_option("--out", campaign.out,
                "Keep findings and progress here, and resume from it (default: only findings, in ./findings)")
      ->type_name("DIR");
  to.add_flag_callback("--no-reduce", [&campaign] { campaign.reduces = false; }, "Save failing cases as they are");
  to.add_flag("--reduce-all", campaign.reduces_lookalikes,
              "For an external compiler: also reduce the failures that look like an earlier one");
  add_count(to, "--batch", options.batch,
            "Cases that are compiled at once (default 32 for cuda-host, 16 for a slow external compiler, else 1)", 1,
            1024);
  add_reduce_time(to, campaign.reduce_time);
  add_sandbox(to, options.flags, campaign.limits);
  add_setup_flags(to, options.flags, {Group::Fault});
}

void declare(App& to, MergeOptions& options) {
  to.add_option("DIR", options.folders, "The --out folders of campaigns")->required()->type_name("");
  to.add_option("--out", options.campaign.out, "The folder that they are added to")->required()->type_name("DIR");
  add_tolerated(to, options.campaign, options.max_unknown);
}

void declare(App& to, ReplayOptions& options) {
  to.add_option("PATH", options.paths, "Folders and .fuse files (default corpus)")->type_name("");
  to.add_option("--junit", options.junit, "Write the results here as JUnit XML")->type_name("FILE");
  to.add_flag("--allow-skipped", options.allows_skipped, "Exit 0 although this machine lacks the target of some cases");
  add_jobs(to, options.jobs);
  add_sandbox(to, options.flags, options.limits);
}

void declare(App& to, AddOptions& options) {
  to.add_option("FINDING", options.source, "A finding's folder, or a .fuse file")->required()->type_name("");
  to.add_option("--corpus", options.corpus, "The folder to add it to (default corpus/regressions)")->type_name("DIR");
  to.add_option("--name", options.name, "The file's name (default: from the cause)")->type_name("NAME");
  to.add_option("--fails-on", options.fails_on, "Mark it as an expected failure on this target")
      ->type_name("TARGET")
      ->allow_extra_args(false);
}

void declare(App& to, WatchOptions& options) {
  add_count(to, "--calls", options.calls, "Check this many first calls of each function (default 4)", 1, 1'000'000);
  to.add_option("--out", options.out, "Write the summary here as JSON")->type_name("FILE");
  to.add_option("--reduce", options.repro_folder, "Reduce each failure to a script in this folder")->type_name("DIR");
  to.add_flag("--no-prove", options.skips_proofs, "Only compare the calls with eager mode");
  to.add_flag("-m", options.is_module, "Run a module, as python -m does");
  to.footer("The script follows these options, and all that follows it is passed on to it.");
  // The words from the script on are the program's, whatever they look like.
  to.prefix_command();
  to.parse_complete_callback([&to, &options] { options.program = to.remaining(); });
}

void declare(App& /*to*/, FaultsOptions& /*options*/) {}

class Grammar {
 public:
  explicit Grammar(SourceFile& input) : input_(input) {
    app_.set_version_flag("--version", "fuseproof " FUSEPROOF_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Exit status: 0 fine, 1 a finding, 2 bad input or usage, 3 unknown, unsupported or a missing back end.");

    add_case_command("run", "Run a program's first call and print the result", run_command);
    add_case_command("compile", "Show a form of the compiled program, or the plan's statistics", compile_command);
    verify_ = &add_case_command(
        "verify",
        "Prove a compilation safe: of a .fuse program, or a .json plan, an XLA dump folder or a MiniMalloc .csv",
        verify_command);
    add_case_command("check", "Compile, prove, run and compare with the reference", check_command);
    add<GeneratorOptions>("gen", "Print a random program", with_input(gen_command))
        .add_option("--bytes", input_.path, "Print the case that an input or a crash file of fuzz_pipeline stands for")
        ->type_name("FILE")
        ->excludes("--seed", "--ops", "--elements", "--focus", "--splice", "--target");
    add<FuzzOptions>("fuzz", "Generate and check many programs, and reduce those that fail", fuzz_command);
    add<MergeOptions>("merge", "Join the folders of campaigns", merge_command);
    add_case_command("reduce", "Shrink a failing program, and name the guilty pass", reduce_command);
    add<ReplayOptions>("replay", "Check every case of a corpus", replay_command);
    add<AddOptions>("add", "Add a finding or a case to a corpus", add_command);
    add_file(add<PackOptions>("pack", "Give offsets to the buffers of a MiniMalloc .csv", with_input(pack_command)),
             "The .csv");
    add<WatchOptions>("watch", "Run a Python program, and check the functions that it gives to torch.compile",
                      watch_command);
    add<FaultsOptions>("faults", "List the faults that --fault plants in the compiler", faults_command);
  }

  Verdict run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ExtrasError&) {
      input_.path.clear();
      refuse(app_.remaining(true).front());
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? Verdict::Pass : Verdict::Error;
    }
    if (!chosen_) {
      fmt::print(stderr, "{}", app_.help());
      return Verdict::Error;
    }
    const bool is_dump = verify_->parsed() && is_folder(input_.path);
    if (!input_.path.empty() && !is_dump) input_.text = read_input(input_.path);
    return chosen_();
  }

 private:
  template <class Options>
  using Command = std::function<Verdict(const Options&)>;

  template <class Options>
  Command<Options> with_input(Verdict (*command)(const SourceFile&, const Options&)) {
    return [this, command](const Options& options) { return command(input_, options); };
  }

  template <class Options>
  App& add(const std::string& name, const std::string& help, const Command<Options>& command) {
    App& added = *app_.add_subcommand(name, help);
    const auto options = std::make_shared<Options>();
    added.callback([this, command, options] { chosen_ = [command, options] { return command(*options); }; });
    // The standard output of `watch` is the program's.
    if constexpr (!std::same_as<Options, WatchOptions>)
      added.add_flag("--json", options->json, "Print the result as JSON");
    declare(added, *options);
    if constexpr (std::derived_from<Options, CaseOptions>)
      add_setup_flags(added, options->flags, {Group::Compiler, Group::Fault});
    return added;
  }

  App& add_file(App& to, const std::string& what) {
    to.add_option("FILE", input_.path, what + ", or - for standard input")->required()->type_name("");
    return to;
  }

  template <class Options>
  App& add_case_command(const std::string& name, const std::string& help,
                        Verdict (*command)(const SourceFile&, const Options&)) {
    return add_file(add<Options>(name, help, with_input(command)), "The file");
  }

  [[noreturn]] void refuse(const std::string& word) {
    std::vector<std::string> names;
    if (app_.get_subcommands().empty()) {
      for (const App* known : app_.get_subcommands(nullptr)) names.push_back(known->get_name());
      bad_input({}, "'{}' is not a command{}\n  --help lists them", word, did_you_mean(word, names));
    }
    App& chosen = *app_.get_subcommands().front();
    if (!word.starts_with('-')) bad_input({}, "'{}' is one argument too many for {}", word, chosen.get_name());
    for (const CLI::Option* option : chosen.get_options()) names.push_back(option->get_name());
    bad_input({}, "'{}' is not an option of {}{}\n  --help lists them", word, chosen.get_name(),
              did_you_mean(word.substr(0, word.find('=')), names));
  }

  App app_{"Finds and rules out silent wrong results in tensor compilers.", "fuseproof"};
  SourceFile& input_;
  const App* verify_ = nullptr;
  std::function<Verdict()> chosen_;
};

}  // namespace

Verdict run_command_line(int argc, char** argv, SourceFile& input) { return Grammar(input).run(argc, argv); }

}  // namespace fuseproof::cli
