// `verify`: our own programs and other compilers' plans all end in the same checker.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/plan_picture.h"
#include "cli/verify_capture.h"
#include "cli/verify_report.h"
#include "compiler/pipeline.h"
#include "fuzz/builtin/builtin_target.h"
#include "fuzz/cases/case_data.h"
#include "fuzz/check/prove.h"
#include "fuzz/system/files.h"
#include "oracle/import/minimalloc.h"
#include "oracle/import/xla_dump.h"
#include "oracle/import/xla_plan.h"

namespace fuseproof::cli {
namespace {

Format format_of(const SourceFile& file) {
  if (is_folder(file.path)) return Format::XlaDump;
  std::string extension = std::filesystem::path(file.path).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  const std::string_view text = std::string_view(file.text).substr(
      std::min(file.text.find_first_not_of("\xEF\xBB\xBF \t\r\n"), file.text.size()));
  if (text.starts_with("HloModule") || text.starts_with("BufferAssignment:"))
    bad_input({1, 1}, "this is one file of an XLA dump; give the folder that it is in");
  if (extension == ".csv" || extension == ".tsv" || (file.path == "-" && text.starts_with("id,"))) return Format::Table;
  return extension == ".json" || text.starts_with('{') ? Format::Plan : Format::Program;
}

/// A flag that has no effect must not look as if it had been checked.
void require_fitting_flags(const VerifyOptions& options, Format format) {
  if (options.capacity && format != Format::Table) bad_input({}, "--capacity goes with a .csv file");
  if (!options.module.empty() && format != Format::XlaDump) bad_input({}, "--module goes with an XLA dump");
  for (const fuzz::Flag& flag : fuzz::setup_flags()) {
    if (format != Format::Program && flag.group != fuzz::Flag::Group::Solver && options.flags.has(flag))
      bad_input({}, "{} goes with a .fuse program, since this plan is compiled already", flag.name);
  }
}

void require_spared(const VerifyOptions& options, const std::filesystem::path& input) {
  if (is_same_file(input, options.picture))
    bad_input({}, "--html {} would overwrite the input; name another file", options.picture.string());
  if (input.extension() == ".smt2" && is_same_file(absolute(input).parent_path(), options.dump_folder))
    bad_input({}, "--dump-smt {} could overwrite the input; name another folder", options.dump_folder.string());
}

Verified unknown(std::string module, std::string reason) {
  return {std::move(module), {Verdict::Unknown, std::nullopt, std::move(reason)}};
}

ImportedPlan import_module(const xla::DumpedModule& dumped) {
  for (const std::filesystem::path& file : {dumped.hlo, dumped.assignment}) {
    std::error_code ignored;
    if (!exists(file, ignored)) bad_input({}, "the dump is incomplete: it lacks {}", file.filename().string());
  }
  const SourceFile hlo{dumped.hlo, fuzz::read_file(dumped.hlo)};
  const SourceFile slots{dumped.assignment, fuzz::read_file(dumped.assignment)};
  xla::Module module = hlo.blame([&] { return xla::parse_hlo(hlo.text); });
  const xla::BufferAssignment assignment = slots.blame([&] { return xla::parse_buffer_assignment(slots.text); });
  return hlo.blame([&] {
    try {
      return xla::plan_of(std::move(module), assignment);
    } catch (const xla::MissingSlot& error) {
      slots.report(error);
    }
  });
}

class Verifier {
 public:
  Verifier(const SourceFile& file, const VerifyOptions& options, Format format)
      : file_(file),
        options_(options),
        // Only a program carries options of its own.
        setup_(fuzz::setup_of(format == Format::Program ? file.text : "", options.flags)),
        solver_(fuzz::solver_options(setup_, options.dump_folder)),
        done_{format} {}

  Verification run() && {
    const auto start = std::chrono::steady_clock::now();
    if (done_.format == Format::XlaDump) {
      prove_dump();
    } else {
      done_.parts.push_back(proved("", [&](Verified& part) { prove_file(part); }));
    }
    done_.proves_values = setup_.proves_values;
    done_.queries = solver_.queries();
    done_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return std::move(done_);
  }

 private:
  template <class Prove>
  Verified proved(const std::string& module, const Prove& prove) {
    Verified part{module};
    solver_.tally() = {};
    try {
      prove(part);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      return unknown(module, (error.loc().line != 0 ? fmt::format("line {}: ", error.loc().line) : "") + error.what());
    }
    part.tally = solver_.tally();
    if (options_.picture.empty()) part.plan.reset();
    return part;
  }

  /// One module of several may rightly do nothing.
  void prove(ImportedPlan imported, Verified& part) {
    const bool is_module = done_.format == Format::XlaDump;
    part.report = is_module ? check_imported(imported, solver_) : check_standalone(imported, solver_);
    part.plan = std::move(imported.plan);
  }

  void prove_file(Verified& part) {
    if (done_.format == Format::Table) {
      const minimalloc::Problem problem = minimalloc::read_problem(file_.text);
      done_.buffers = std::ssize(problem.buffers);
      done_.capacity = options_.capacity;
      done_.ignored_columns = problem.ignored_columns;
      prove(minimalloc::plan_of(problem, options_.capacity), part);
    } else if (done_.format == Format::Plan) {
      prove({fuzz::read_plan(file_.text)}, part);
    } else {
      const Program program = fuzz::read_case(file_.text, file_.path);
      done_.calls = static_cast<int64_t>(reference::call_count(program));
      part.report = fuzz::prove_program(program, setup_.options, solver_);
      if (!options_.picture.empty())
        part.plan = compile(program.graph, reference::signature_of(program, 0), setup_.options).plan;
    }
  }

  /// A module that cannot be read is unknown, and stops no other.
  Verified prove_module(const xla::DumpedModule& module) {
    if (module.hlo.empty()) {
      return unknown(module.name,
                     "it was skipped: the dump has files of it, but neither its *after_optimizations.txt nor "
                     "the buffer assignment of that");
    }
    std::string cause;
    try {
      return proved(module.name, [&](Verified& part) { prove(import_module(module), part); });
    } catch (const FileError& error) {
      cause = error.what();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::BadInput) throw;
      cause = format_error(error, file_.path, "");
    }
    unreadable_.push_back(cause);
    return unknown(module.name, "it cannot be read: " + cause.substr(0, cause.find('\n')));
  }

  void prove_dump() {
    const xla::Dump dump = xla::list_dump(file_.path);
    for (const std::filesystem::path& file : dump.files) require_spared(options_, file);
    std::vector<Verified>& parts = done_.parts;
    for (const xla::DumpedModule& module : dump.modules) {
      if (module.name.find(options_.module) != std::string::npos) parts.push_back(prove_module(module));
    }
    done_.unselected_modules = std::ssize(dump.modules) - std::ssize(parts);
    if (parts.empty()) bad_input({}, "no module's name contains '{}'", options_.module);
    if (unreadable_.size() == parts.size()) throw FileError(fmt::format("{}", fmt::join(unreadable_, "")));
    const auto is_empty = [](const Verified& part) {
      return part.report.verdict == Verdict::Pass && part.tally.values == 0;
    };
    if (!std::ranges::all_of(parts, is_empty)) return;
    for (Verified& part : parts) part = unknown(part.module, "there is nothing to prove: the module has no array");
  }

  const SourceFile& file_;
  const VerifyOptions& options_;
  fuzz::Setup setup_;
  checker::Solver solver_;
  Verification done_;
  std::vector<std::string> unreadable_;  ///< The whole message for each such module.
};

}  // namespace

Verdict verify_command(const SourceFile& file, const VerifyOptions& options) {
  const Format format = format_of(file);
  require_fitting_flags(options, format);
  if (format != Format::XlaDump) require_spared(options, file.path);
  if (format == Format::Plan && is_capture(file.text)) return verify_capture(file, options);
  // Only the command line can choose an external compiler, since a case that names one is still ours to compile.
  if (format == Format::Program && fuzz::setup_of("", options.flags).target.is_external())
    return verify_on_target(file, options);
  const Verification verification = Verifier(file, options, format).run();
  (options.json ? print_as_json : print_as_text)(verification);
  const Verified& chosen = verification.most_telling();
  if (!options.picture.empty()) {
    const std::string title = verification.parts.size() > 1 ? chosen.module : file.path;
    fuzz::write_file(options.picture, picture_of(chosen.plan.value_or(plan::Plan{}), chosen.report, title));
  }
  return chosen.report.verdict;
}

}  // namespace fuseproof::cli
