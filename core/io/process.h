// Finds and runs other programs. No shell interprets their arguments.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace systola {

// Looks in the folders of PATH, unless the name has a slash.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct ProcessRequest {
  std::filesystem::path program;
  std::vector<std::string> arguments;
  std::filesystem::path directory = ".";
};

struct ProcessResult {
  bool succeeded = false;
  std::string output;  // standard output and standard error
};

// Waits for it to end.
ProcessResult run_process(const ProcessRequest& request);

// A program that answers each line of its input with a line. Its standard error is ours. It is
// expected to end when its input does, and `request.directory` is not used.
class Coprocess {
 public:
  explicit Coprocess(const ProcessRequest& request);
  Coprocess(const Coprocess&) = delete;
  Coprocess& operator=(const Coprocess&) = delete;
  ~Coprocess();

  // Both are without their ends. The answer is empty if the program has ended.
  std::string exchange(const std::string& line);

 private:
  int socket_ = -1;
  int id_ = 0;
};

}  // namespace systola
