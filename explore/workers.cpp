#include "explore/workers.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <list>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "core/error.h"

namespace systola::explore {
namespace {

constexpr int kPollMilliseconds = 100;

[[noreturn]] void refuse_start(int error) {
  refuse("cannot start a worker: {}; try fewer --jobs", std::generic_category().message(error));
}

// These are false if the other end has gone.
bool send_all(int socket, const void* bytes, size_t size) {
  for (size_t sent = 0; sent < size;) {
    const ssize_t count =
        ::send(socket, static_cast<const char*>(bytes) + sent, size - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) sent += count;
  }
  return true;
}

bool receive_all(int socket, void* bytes, size_t size) {
  for (size_t received = 0; received < size;) {
    const ssize_t count = ::recv(socket, static_cast<char*>(bytes) + received, size - received, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) received += count;
  }
  return true;
}

// No exception and no exit handler may run the parent's code a second time.
[[noreturn]] void serve(int socket, pid_t parent, const Jobs& jobs) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(0);
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  try {
    for (size_t job = 0; receive_all(socket, &job, sizeof job);) {
      const std::string result = jobs.work(job);
      const size_t size = result.size();
      if (!send_all(socket, &size, sizeof size) || !send_all(socket, result.data(), size)) break;
    }
  } catch (...) {
    ::_exit(1);
  }
  ::_exit(0);
}

class Worker {
 public:
  explicit Worker(const Jobs& jobs) {
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) refuse_start(errno);
    const pid_t parent = ::getpid();
    process_ = ::fork();
    const int error = errno;
    ::close(ends[process_ == 0 ? 0 : 1]);
    if (process_ == 0) serve(ends[1], parent, jobs);
    socket_ = ends[0];
    if (process_ > 0) return;
    ::close(socket_);
    refuse_start(error);
  }
  ~Worker() {
    if (process_ > 0) end();
    ::close(socket_);
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  int socket() const { return socket_; }
  size_t job() const { return job_; }
  int attempt() const { return attempt_; }

  // If the worker has died, that shows when its result is read.
  void start(size_t job, int attempt) {
    job_ = job;
    attempt_ = attempt;
    send_all(socket_, &job, sizeof job);
  }

  std::optional<std::string> result() const {
    size_t size = 0;
    if (!receive_all(socket_, &size, sizeof size)) return std::nullopt;
    std::string text(size, '\0');
    if (!receive_all(socket_, text.data(), size)) return std::nullopt;
    return text;
  }

  // Gives the cause, for a worker that has died by itself.
  std::string end() {
    const pid_t process = std::exchange(process_, 0);
    ::kill(process, SIGKILL);
    int status = 0;
    while (::waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
    if (!WIFSIGNALED(status)) return fmt::format("exit status {}", WEXITSTATUS(status));
    return fmt::format("signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
  }

 private:
  pid_t process_ = 0;
  int socket_ = -1;
  size_t job_ = 0;
  int attempt_ = 0;
};

}  // namespace

void run_in_workers(const Jobs& jobs, int workers) {
  std::list<Worker> busy;
  size_t next = 0;
  while ((next < jobs.count || !busy.empty()) && !jobs.should_stop()) {
    while (std::ssize(busy) < workers && next < jobs.count)
      busy.emplace_back(jobs).start(next++, 1);
    std::vector<pollfd> sockets;
    for (const Worker& worker : busy) sockets.push_back({worker.socket(), POLLIN, 0});
    ::poll(sockets.data(), sockets.size(), kPollMilliseconds);

    auto following = busy.begin();
    for (const pollfd& socket : sockets) {
      const auto worker = following++;
      if (socket.revents == 0) continue;
      const size_t job = worker->job();
      const int attempt = worker->attempt();
      if (const std::optional<std::string> result = worker->result()) {
        if (next < jobs.count) {
          worker->start(next++, 1);
        } else {
          busy.erase(worker);
        }
        jobs.done(job, *result);
        continue;
      }
      const std::string cause = worker->end();
      busy.erase(worker);
      // Ctrl-C reaches the workers too, and is not their job's fault.
      if (jobs.should_stop()) continue;
      if (attempt < kAttempts) {
        busy.emplace_back(jobs).start(job, attempt + 1);
      } else {
        jobs.lost(job, fmt::format("{} workers died on it, the last of {}", kAttempts, cause));
      }
    }
  }
}

}  // namespace systola::explore
