// How Python calls the library: without the GIL, with Ctrl-C heard, and with warnings and
// failures turned into Python's.
#pragma once

#include <nanobind/nanobind.h>
#include <systola/systola.h>

#include <mutex>
#include <system_error>
#include <utility>

#include "runtime/api/internals.h"

namespace systola::python {

// Names from a model need not be UTF-8.
nanobind::str text_of(std::string_view bytes);

inline nanobind::bytes bytes_of(const std::string& text) {
  return nanobind::bytes(text.data(), text.size());
}

// The library warns while it holds locks, so Python takes the warnings once a call has ended.
class Warnings {
 public:
  void add(const std::string& text);
  nanobind::list take();

 private:
  std::mutex mutex_;
  std::vector<std::string> texts_;
};

// With the callbacks that every call from Python has.
struct Options : systola_v1::SessionOptions {
  Options();
  systola_v1::UpdateOptions for_update() const {
    return {calibrate, calibrate_images, calibration, calibration_tokens, on_warning, on_progress};
  }

  std::shared_ptr<Warnings> warnings = std::make_shared<Warnings>();
};

// What a run gives beside its outputs.
struct Wanted {
  bool figures = false;
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> report;

  using Text = std::function<std::string()>;
  void write(const std::filesystem::path& model, runtime::DeviceKind device, const Text& trace_text,
             const Text& report_text) const;
};

// Without the GIL. On the main thread, it now and then runs Python's signal handlers, and throws
// what they raise.
void check_signals();

// Gives the library's failures, public or not, the classes of `systola._errors`.
void translate_errors();

// Releases the GIL for its lifetime. Unlike nanobind's, it does not abort the process if a daemon
// thread returns while Python exits.
class Unlock {
 public:
  Unlock() = default;
  Unlock(const Unlock&) = delete;
  Unlock& operator=(const Unlock&) = delete;
  ~Unlock();

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Runs `f` without the GIL. Stray exceptions are sorted as the command line sorts them.
template <class F>
decltype(auto) unlocked(F&& f) {
  const Unlock released;
  try {
    return api::guarded(f);
  } catch (const std::system_error& error) {
    throw systola_v1::InputError(error.what());
  } catch (const std::logic_error& error) {
    throw systola_v1::InternalError(error.what());
  }
}

}  // namespace systola::python
