// `watch` becomes the Python that runs the user's program, which so gets this process's streams and signals.

#include <unistd.h>

#include <cstring>

#include "cli/commands.h"

namespace fuseproof::cli {

Verdict watch_command(const WatchOptions& options) {
  if (options.program.empty()) bad_input({}, "watch needs a script, as in: fuseproof watch train.py --epochs 1");
  const std::string& script = options.program.front();
  if (script.starts_with('-')) bad_input({}, "'{}' is not an option of watch\n  --help lists them", script);
  if (!options.is_module && !std::filesystem::is_regular_file(script)) {
    bad_input({}, "there is no script '{}'\n  name it without 'python', or name a module after -m", script);
  }
  if (!options.out.empty() && !std::filesystem::is_directory(std::filesystem::absolute(options.out).parent_path()))
    bad_input({}, "cannot write '{}', since its folder does not exist", options.out.string());

  std::vector<std::string> words = fuzz::python_command("fuseproof.watching.command");
  words.insert(words.end(), {std::to_string(options.calls), options.out, options.repro_folder,
                             options.skips_proofs ? "check" : "prove", options.is_module ? "module" : "script"});
  words.insert(words.end(), options.program.begin(), options.program.end());
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  unsupported({}, "cannot start '{}': {}\n  FUSEPROOF_PYTHON names the Python to use", words.front(),
              std::strerror(errno));
}

}  // namespace fuseproof::cli
