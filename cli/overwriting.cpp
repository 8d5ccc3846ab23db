#include "cli/overwriting.h"

#include <set>

namespace systola::cli {

void refuse_overwriting(const Arguments& arguments) {
  namespace fs = std::filesystem;
  std::vector<fs::path> read{arguments.file,
                             arguments.labels.value_or(""),
                             arguments.options.calibrate.value_or(""),
                             arguments.options.config.value_or(""),
                             arguments.options.technology.value_or(""),
                             arguments.options.tuning.value_or("")};
  read.insert(read.end(), arguments.suggest.models.begin(), arguments.suggest.models.end());
  for (const std::string& input : arguments.options.inputs) {
    // Both a name and a path may hold '='.
    for (size_t at = 0; at < input.size(); ++at) {
      if (at == 0 || input[at - 1] == '=') read.emplace_back(input.substr(at));
    }
  }
  std::set<fs::path> taken;
  for (const fs::path& written :
       {arguments.output, arguments.json.value_or(""), arguments.trace.value_or(""),
        arguments.report.value_or(""), arguments.options.waves.value_or("")}) {
    if (written == "-")
      refuse("'-' does not stand for standard output; name a file, or /dev/stdout");
    std::error_code ignored;
    if (written.empty() || fs::is_other(written, ignored)) continue;
    if (!taken.insert(fs::weakly_canonical(fs::absolute(written))).second) {
      refuse("{}: two outputs have this name", written.string());
    }
    for (const fs::path& path : read) {
      if (fs::equivalent(path, written, ignored)) {
        refuse("{}: the output would replace the input", written.string());
      }
    }
  }
}

}  // namespace systola::cli
