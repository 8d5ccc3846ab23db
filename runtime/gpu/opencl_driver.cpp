#include "runtime/gpu/opencl_driver.h"

#include <dlfcn.h>

#include <cstdlib>
#include <functional>
#include <mutex>
#include <vector>

#include "core/error.h"
#include "core/text.h"

namespace systola::runtime::opencl {
namespace {

// A function that lists things fails if there are none.
template <class T>
std::vector<T> list_of(const auto& query) {
  cl_uint count = 0;
  if (query(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<T> all(count);
  if (count > 0) check(query(count, all.data(), nullptr), "listing the devices");
  return all;
}

// These drivers use the system's Clang, whose inline code would bind to the LLVM that our program
// links to, of another version. Loaded first in this way, they keep to their own. Python keeps our
// LLVM out of their sight, and AddressSanitizer forbids the flag.
void isolate_drivers() {
  void* const program = ::dlopen(nullptr, RTLD_NOW);
  if (::dlsym(program, "LLVMContextCreate") == nullptr ||
      ::dlsym(program, "__asan_init") != nullptr)
    return;
  for (const char* name : {"libpocl.so.2", "libRusticlOpenCL.so.1", "libMesaOpenCL.so.1"})
    ::dlopen(name, RTLD_NOW | RTLD_DEEPBIND);
}

std::vector<Device> all_devices() {
  std::vector<Device> gpus;
  std::vector<Device> others;
  for (cl_platform_id platform : list_of<cl_platform_id>(SYSTOLA_OPENCL(clGetPlatformIDs))) {
    const std::string maker =
        text_from(std::bind_front(SYSTOLA_OPENCL(clGetPlatformInfo), platform, CL_PLATFORM_NAME));
    for (cl_device_id id : list_of<cl_device_id>(
             std::bind_front(SYSTOLA_OPENCL(clGetDeviceIDs), platform, CL_DEVICE_TYPE_ALL))) {
      const bool is_gpu = device_fact<cl_device_type>(id, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_GPU;
      const std::string name =
          text_from(std::bind_front(SYSTOLA_OPENCL(clGetDeviceInfo), id, CL_DEVICE_NAME));
      (is_gpu ? gpus : others)
          .push_back({id, fmt::format("{}, {} GPU, by {}", name, is_gpu ? "a" : "no", maker)});
    }
  }
  gpus.insert(gpus.end(), others.begin(), others.end());
  return gpus;
}

}  // namespace

void* find_symbol(const char* name) {
  static void* const library = [] {
    isolate_drivers();
    void* loaded = ::dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (loaded == nullptr) refuse("no OpenCL loader ({})", ::dlerror());
    return loaded;
  }();
  // A tool such as Oclgrind is preloaded in the loader's place.
  void* address = ::dlsym(RTLD_DEFAULT, name);
  if (address == nullptr) address = ::dlsym(library, name);
  if (address == nullptr) refuse("the OpenCL loader lacks {}, so it is older than 1.2", name);
  return address;
}

void check(cl_int result, std::string_view call, std::string_view detail) {
  if (result == CL_SUCCESS) return;
  const bool lacks_memory = result == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                            result == CL_OUT_OF_RESOURCES || result == CL_OUT_OF_HOST_MEMORY;
  refuse("{} failed with OpenCL's error {}{}{}", call, result,
         lacks_memory ? ", for lack of memory or resources" : "", detail);
}

Device find_device() {
  // Drivers start up at the first call, and some not safely from two threads.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const std::vector<Device> devices = all_devices();
  if (devices.empty()) refuse("OpenCL finds no device; Debian's pocl-opencl-icd makes the CPU one");
  const char* wanted = std::getenv("SYSTOLA_OPENCL_DEVICE");
  std::vector<std::string> texts;
  for (const Device& device : devices) {
    if (wanted == nullptr || device.text.find(wanted) != std::string::npos) return device;
    texts.push_back(device.text);
  }
  refuse("SYSTOLA_OPENCL_DEVICE is '{}', but the devices are: {}", wanted, join(texts, "; "));
}

}  // namespace systola::runtime::opencl
