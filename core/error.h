// The three kinds of failure, one for each failing exit status of the command line.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace systola {

// Bad usage or input. The message names the file, line or node, and the cause.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An NPU program that is out of bounds, races or faults. The message names the instruction.
struct ProgramFault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A bug of ours.
struct InternalError : std::logic_error {
  using std::logic_error::logic_error;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

// Runs `f`, and puts `place` (a file or a node) in front of any refusal.
template <class F>
decltype(auto) within(const std::string& place, F&& f) {
  try {
    return f();
  } catch (const InputError& error) {
    refuse("{}: {}", place, error.what());
  }
}

[[noreturn]] void fail_assertion(const char* condition, const char* file, int line);

}  // namespace systola

// Checks an invariant of ours, in every build. Never use it on users' input.
#define SYSTOLA_ASSERT(condition) \
  ((condition) ? void() : ::systola::fail_assertion(#condition, __FILE__, __LINE__))
