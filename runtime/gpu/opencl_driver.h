// OpenCL's functions, from the loader of installed drivers, which is opened at the first use.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <string>
#include <string_view>

namespace systola::runtime::opencl {

// Refuses if there is no loader.
void* find_symbol(const char* name);
// A failure is a refusal. `detail` ends the message.
void check(cl_int result, std::string_view call, std::string_view detail = {});

#define SYSTOLA_OPENCL(name) \
  (reinterpret_cast<decltype(&(name))>(::systola::runtime::opencl::find_symbol(#name)))
#define SYSTOLA_OPENCL_CALL(name, ...) \
  ::systola::runtime::opencl::check(SYSTOLA_OPENCL(name)(__VA_ARGS__), #name)

struct Device {
  cl_device_id id = nullptr;
  std::string text;
};
// The first whose text holds SYSTOLA_OPENCL_DEVICE, with GPUs before all others.
Device find_device();

template <class T>
T device_fact(cl_device_id device, cl_device_info which) {
  T value{};
  SYSTOLA_OPENCL_CALL(clGetDeviceInfo, device, which, sizeof(T), &value, nullptr);
  return value;
}

// `query` takes the last three arguments of one of the functions that give text.
std::string text_from(const auto& query) {
  size_t size = 0;
  query(0, nullptr, &size);
  std::string text(size, '\0');
  query(size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

}  // namespace systola::runtime::opencl
