#include "core/io/process.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "core/error.h"

namespace systola {

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const auto path = llvm::sys::findProgramByName(name);
  if (!path || !llvm::sys::fs::can_execute(*path)) return std::nullopt;
  return std::filesystem::absolute(*path);
}

ProcessResult run_process(const ProcessRequest& request) {
  // LLVM cannot choose a child's folder.
  std::vector<llvm::StringRef> words{"sh", "-c", R"(cd -- "$0" && exec "$@")",
                                     request.directory.native(), request.program.native()};
  words.insert(words.end(), request.arguments.begin(), request.arguments.end());
  const int log = ::memfd_create("output", MFD_CLOEXEC);
  const std::string log_file = fmt::format("/proc/self/fd/{}", log);
  std::string failure;
  const int status = llvm::sys::ExecuteAndWait("/bin/sh", words, std::nullopt,
                                               {{"", log_file, log_file}}, 0, 0, &failure);
  std::ostringstream output;
  output << std::ifstream(log_file).rdbuf();
  ::close(log);
  return {status == 0, output.str() + failure};
}

Coprocess::Coprocess(const ProcessRequest& request) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    refuse("cannot start {}: too many files are open", request.program.string());
  }
  std::vector<char*> words{const_cast<char*>(request.program.c_str())};
  for (const std::string& word : request.arguments)
    words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const int own : {STDIN_FILENO, STDOUT_FILENO}) {
    ::posix_spawn_file_actions_adddup2(&actions, ends[1], own);
  }
  const int error = ::posix_spawn(&id_, words[0], &actions, nullptr, words.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  socket_ = ends[0];
  if (error == 0) return;
  ::close(socket_);
  refuse("cannot start {}: {}", words[0], std::generic_category().message(error));
}

Coprocess::~Coprocess() {
  ::close(socket_);
  ::waitpid(id_, nullptr, 0);
}

std::string Coprocess::exchange(const std::string& line) {
  const std::string whole = line + '\n';
  if (::send(socket_, whole.data(), whole.size(), MSG_NOSIGNAL) != std::ssize(whole)) return {};
  std::string answer;
  for (char c = 0; ::recv(socket_, &c, 1, 0) == 1 && c != '\n';) answer += c;
  return answer;
}

}  // namespace systola
