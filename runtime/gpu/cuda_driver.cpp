#include "runtime/gpu/cuda_driver.h"

#include <dlfcn.h>

#include "core/error.h"

namespace systola::runtime::cuda {
namespace {

void* load_library() {
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) refuse("no NVIDIA driver ({})", ::dlerror());
  return library;
}

}  // namespace

void* find_symbol(const char* name) {
  static void* const library = load_library();
  void* address = ::dlsym(library, name);
  if (address == nullptr) refuse("the NVIDIA driver lacks {}, so it is older than CUDA 11", name);
  return address;
}

void fail(std::string_view call, Result result, std::string_view detail) {
  const auto describe = [&](const auto& function, const char* otherwise) {
    const char* text = nullptr;
    return function.unchecked(result, &text) == kSuccess && text != nullptr ? text : otherwise;
  };
  const std::string message =
      fmt::format("{} failed with {} ({}): {}{}", call, describe(driver().error_name, "an error"),
                  result, describe(driver().error_text, "the driver has no text for it"), detail);
  if (result == kIllegalAddress || (result >= kHardwareStackError && result <= kLaunchFailed)) {
    throw ProgramFault(message + "; --on ptx-sim may name the kernel and the line");
  }
  throw InputError(message);
}

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

}  // namespace systola::runtime::cuda
