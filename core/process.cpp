#include "core/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <system_error>

#include "core/error.h"

namespace systola {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

// Gives 0, or the error's number.
int spawn(const ProcessRequest& request, int output_descriptor, pid_t& child) {
  std::vector<std::string> words = request.arguments;
  words.insert(words.begin(), request.program.string());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (request.input_descriptor >= 0) {
    ::posix_spawn_file_actions_adddup2(&actions, request.input_descriptor, STDIN_FILENO);
  } else {
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  ::posix_spawn_file_actions_adddup2(&actions, output_descriptor, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, output_descriptor, STDERR_FILENO);
  ::posix_spawn_file_actions_addchdir_np(&actions, request.directory.c_str());

  // We may ignore SIGPIPE, but a child that outlives us should stop at its next message.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGPIPE);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  const int error = ::posix_spawn(&child, argv[0], &actions, &attributes, argv.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

std::optional<fs::path> find_program(const std::string& name) {
  if (name.find('/') != name.npos) {
    return is_program(name) ? std::optional(fs::absolute(name)) : std::nullopt;
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_program(fs::path(folder) / name)) return fs::absolute(fs::path(folder) / name);
  }
  return std::nullopt;
}

ProcessResult run_process(const ProcessRequest& request) {
  std::array<int, 2> ends{-1, -1};
  pid_t child = 0;
  const int error = ::pipe2(ends.data(), O_CLOEXEC) != 0 ? errno : spawn(request, ends[1], child);
  ::close(ends[1]);
  if (error != 0) {
    ::close(ends[0]);
    refuse("{}: cannot run: {}", request.program.string(), std::generic_category().message(error));
  }
  ProcessResult result;
  std::array<char, 4096> chunk;
  for (ssize_t size = 0; (size = ::read(ends[0], chunk.data(), chunk.size())) != 0;) {
    if (size > 0) result.output.append(chunk.data(), size);
    if (size < 0 && errno != EINTR) break;
  }
  ::close(ends[0]);
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  result.succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
  return result;
}

}  // namespace systola
