#include "python/native/calls.h"

#include <cxxabi.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "core/io/files.h"
#include "runtime/workload.h"

namespace systola::python {
namespace {

namespace nb = nanobind;
namespace v1 = systola_v1;

// Each check waits for the GIL, which a busy thread keeps for 5 ms.
constexpr std::chrono::milliseconds kSignalPeriod{100};

void raise(const char* kind, const std::exception& error) {
  const nb::object type = nb::module_::import_("systola._errors").attr(kind);
  PyErr_SetObject(type.ptr(), text_of(error.what()).ptr());
}

}  // namespace

nb::str text_of(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

void Warnings::add(const std::string& text) {
  const std::lock_guard lock(mutex_);
  texts_.push_back(text);
}

nb::list Warnings::take() {
  std::unique_lock lock(mutex_);
  const std::vector<std::string> texts = std::exchange(texts_, {});
  lock.unlock();
  nb::list all;
  for (const std::string& text : texts) all.append(text_of(text));
  return all;
}

Options::Options() {
  on_warning = [list = warnings](const std::string& text) { list->add(text); };
  on_wait = [](const std::string& text) { std::fprintf(stderr, "systola: %s\n", text.c_str()); };
  on_progress = [](std::string_view, int64_t, int64_t) { check_signals(); };
}

void Wanted::write(const std::filesystem::path& model, runtime::DeviceKind device,
                   const Text& trace_text, const Text& report_text) const {
  for (const auto& [file, option, text] :
       {std::tuple(trace, "--trace", trace_text), std::tuple(report, "--report", report_text)}) {
    if (!file) continue;
    runtime::require_cycles(device, option);
    std::error_code ignored;
    if (std::filesystem::equivalent(*file, model, ignored)) {
      refuse("{}: the output would replace the input", file->string());
    }
    write_file(*file, text());
  }
}

Unlock::~Unlock() {
  try {
    PyEval_RestoreThread(state_);
  } catch (const abi::__forced_unwind&) {
    // Python ends the thread by unwinding it, which no destructor allows.
    for (;;) ::pause();
  }
}

void check_signals() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point next;
  if (Clock::now() < next) return;
  next = Clock::now() + kSignalPeriod;
  if (::gettid() != ::getpid()) return;
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& failure, void*) {
    try {
      api::guarded([&] { std::rethrow_exception(failure); });
    } catch (const v1::InputError& error) {
      raise("InputError", error);
    } catch (const v1::ProgramFault& error) {
      raise("ProgramFault", error);
    } catch (const v1::InternalError& error) {
      raise("InternalError", error);
    }
  });
}

}  // namespace systola::python
