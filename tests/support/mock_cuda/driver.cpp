// A stand-in for libcuda.so.1 on the PTX simulator. Work waits in its stream until that is
// synchronised, every kernel takes 1 ms, and a misuse or a leak ends the process with status 99.
//
//   MOCK_CUDA_FAIL=NAME:N:RESULT   the N-th call of that function gives RESULT
//   MOCK_CUDA_LOG=FILE             lists the calls
//   MOCK_CUDA_ARCH, _DEVICES, _MEMORY, _BLOCKS, _THREADS, _SHARED, _PTX   the device's limits
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "core/error.h"
#include "simulator/ptx/ptx.h"

namespace {

using Pointer = unsigned long long;
using Work = std::vector<std::function<void()>>;

struct Kernel {
  std::string name;
  size_t parameters = 0;
};
struct Module {
  std::string ptx;
  std::map<std::string, Kernel> kernels;
};
struct Stream {
  Work pending;
  std::optional<Work> captured;
};
struct Graph {
  Work work;
};
struct ExecutableGraph {
  Work work;
};
struct Event {
  std::optional<float> ms;
};

int64_t setting(const char* name, int64_t otherwise) {
  const char* text = std::getenv((std::string("MOCK_CUDA_") + name).c_str());
  return text != nullptr ? std::stoll(text) : otherwise;
}

void require(bool holds, std::string_view rule) {
  if (holds) return;
  std::fprintf(stderr, "mock driver: %.*s\n", static_cast<int>(rule.size()), rule.data());
  std::_Exit(99);
}

// The simulator has a memory for each module, so an allocation belongs to the latest one loaded,
// and its address carries that module's number.
constexpr int kModuleShift = 56;
constexpr Pointer kOffsetMask = (Pointer{1} << kModuleShift) - 1;

struct Driver {
  ~Driver() {
    if (release_failed) return;
    require(retained == 0, "the context is still retained");
    require(handles.empty() && allocations.empty(), "something was never released");
  }

  std::mutex mutex;
  bool initialised = false;
  bool release_failed = false;
  int retained = 0;
  int sticky_error = 0;
  float clock_ms = 0;
  std::map<std::string, int> calls;
  std::set<const void*> handles;
  std::map<Pointer, size_t> allocations;
  std::vector<std::unique_ptr<systola::sim::ptx::Machine>> machines;
} state;

thread_local int pushed = 0;
thread_local bool capturing = false;

enum class Needs : uint8_t { nothing, init, context, no_capture };

int injected(const std::string& name) {
  const std::string call = name + ':' + std::to_string(++state.calls[name]) + ':';
  const char* failure = std::getenv("MOCK_CUDA_FAIL");
  if (failure == nullptr || !std::string_view(failure).starts_with(call)) return 0;
  // A caller can do no more about these.
  for (const char* word : {"Destroy", "Free", "Unload", "Release", "Push", "Pop", "EndCapture"}) {
    state.release_failed |= name.find(word) != name.npos;
  }
  return std::stoi(failure + call.size());
}

// `body` gives nothing, or a result.
template <class Body>
int call(const char* name, Needs needs, Body body) {
  const std::lock_guard lock(state.mutex);
  if (const char* log = std::getenv("MOCK_CUDA_LOG")) {
    std::ofstream(log, std::ios::app) << name << '\n';
  }
  require(needs < Needs::init || state.initialised, std::string(name) + " before cuInit");
  require(needs < Needs::context || pushed > 0, std::string(name) + " without a current context");
  require(needs < Needs::no_capture || !capturing, std::string(name) + " during a capture");
  if (const int result = injected(name)) return result;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return 0;
  } else {
    return body();
  }
}

template <class T>
void create(T** handle, T value = {}) {
  state.handles.insert(*handle = new T(std::move(value)));
}

template <class T>
T& live(T* handle) {
  require(state.handles.contains(handle), "a handle is not valid");
  return *handle;
}

template <class T>
int destroy(const char* name, T* handle) {
  return call(name, Needs::no_capture, [&] {
    live(handle);
    state.handles.erase(handle);
    delete handle;
  });
}

systola::sim::ptx::Machine& machine_of(Pointer address) {
  return *state.machines.at((address >> kModuleShift) - 1);
}

std::byte* memory(Pointer address, size_t size) {
  require(size > 0, "a copy is empty");
  return machine_of(address).memory(address & kOffsetMask, static_cast<int64_t>(size)).data();
}

size_t free_bytes() {
  size_t bytes = setting("MEMORY", int64_t{16} << 30);
  for (const auto& [address, size] : state.allocations) bytes -= size;
  return bytes;
}

int describe(int result, const char** text, const char* out_of_memory, const char* other) {
  *text = result == 2 ? out_of_memory : result == 12345 ? nullptr : other;
  return *text == nullptr ? 1 : 0;
}

}  // namespace

extern "C" {

int cuGetErrorName(int result, const char** text) {
  return describe(result, text, "CUDA_ERROR_OUT_OF_MEMORY", "CUDA_ERROR_MOCK");
}
int cuGetErrorString(int result, const char** text) {
  return describe(result, text, "out of memory", "the mock's text");
}
int cuInit(unsigned flags) {
  return call(__func__, Needs::nothing, [&] {
    require(flags == 0, "cuInit takes no flags");
    state.initialised = true;
  });
}
int cuDriverGetVersion(int* version) {
  return call(__func__, Needs::nothing, [&] { *version = 12040; });
}
int cuDeviceGetCount(int* count) {
  return call(__func__, Needs::init, [&] { *count = static_cast<int>(setting("DEVICES", 1)); });
}
int cuDeviceGet(int* device, int ordinal) {
  return call(__func__, Needs::init, [&] {
    require(ordinal < setting("DEVICES", 1), "there is no such device");
    *device = ordinal;
  });
}
int cuDeviceGetName(char* name, int size, int /*device*/) {
  return call(__func__, Needs::init, [&] { std::snprintf(name, size, "Mock GPU"); });
}
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  return call(__func__, Needs::init, [&] {
    const std::map<int, int64_t> values{{5, setting("BLOCKS", 0x7fffffff)},
                                        {8, 48 << 10},
                                        {75, setting("ARCH", 80) / 10},
                                        {76, setting("ARCH", 80) % 10}};
    *value = static_cast<int>(values.at(attribute));
  });
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  return call(__func__, Needs::init, [&] {
    ++state.retained;
    *context = &state;
  });
}
int cuDevicePrimaryCtxRelease_v2(int /*device*/) {
  return call(__func__, Needs::init, [&] {
    require(state.retained-- > 0, "the context is not retained");
    require(pushed == 0 || state.release_failed, "the context is left current");
  });
}
int cuCtxPushCurrent_v2(void* context) {
  return call(__func__, Needs::init, [&] {
    require(context == &state && state.retained > 0, "the context is not valid");
    ++pushed;
  });
}
int cuCtxPopCurrent_v2(void** context) {
  return call(__func__, Needs::context, [&] {
    --pushed;
    *context = &state;
  });
}

int cuModuleLoadDataEx(Module** module, const void* image, unsigned count, const int* options,
                       void** values) {
  return call(__func__, Needs::no_capture, [&] {
    std::map<int, void*> given;
    for (unsigned i = 0; i < count; ++i) given[options[i]] = values[i];
    const auto refuse = [&](int result, const char* text) {
      std::snprintf(static_cast<char*>(given.at(5)), reinterpret_cast<size_t>(given.at(6)), "%s",
                    text);
      return result;
    };
    const std::string ptx = static_cast<const char*>(image);
    const auto number_after = [&](std::string_view word) {
      return std::stod(ptx.substr(ptx.find(word) + word.size(), 8));
    };
    if (10 * number_after(".version ") > static_cast<double>(setting("PTX", 84))) {
      return refuse(222, "Unsupported .version");
    }
    require(number_after(".target sm_") <= static_cast<double>(setting("ARCH", 80)),
            "the PTX is for a later GPU");
    try {
      state.machines.push_back(std::make_unique<systola::sim::ptx::Machine>(ptx));
    } catch (const std::runtime_error& error) {
      return refuse(218, error.what());
    }
    create(module, {ptx});
    return 0;
  });
}
int cuModuleUnload(Module* module) {
  return destroy(__func__, module);
}
int cuModuleGetFunction(Kernel** kernel, Module* module, const char* name) {
  return call(__func__, Needs::no_capture, [&] {
    const std::string& ptx = live(module).ptx;
    const size_t start = ptx.find(std::string(".entry ") + name + '(');
    if (start == ptx.npos) return 500;
    const std::string list = ptx.substr(start, ptx.find(')', start) - start);
    *kernel =
        &(module->kernels[name] = {name, 1 + static_cast<size_t>(std::ranges::count(list, ','))});
    return 0;
  });
}
int cuFuncGetAttribute(int* value, int attribute, Kernel* /*kernel*/) {
  return call(__func__, Needs::context, [&] {
    const std::map<int, int64_t> values{{0, setting("THREADS", 1024)}, {1, setting("SHARED", 0)}};
    *value = static_cast<int>(values.at(attribute));
  });
}
int cuLaunchKernel(Kernel* kernel, unsigned blocks, unsigned grid_y, unsigned grid_z,
                   unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   Stream* stream, void** parameters, void** extra) {
  return call(__func__, Needs::context, [&] {
    require(blocks > 0 && threads > 0 && grid_y * grid_z * block_y * block_z == 1 &&
                shared_bytes == 0 && extra == nullptr,
            "a launch has the wrong shape");
    std::vector<uint64_t> values(kernel->parameters);
    for (size_t i = 0; i < values.size(); ++i) std::memcpy(&values[i], parameters[i], 8);
    auto* machine = &machine_of(values.back());
    for (uint64_t& value : values) value &= kOffsetMask;
    (live(stream).captured ? *stream->captured : stream->pending).emplace_back([=] {
      machine->launch(kernel->name, blocks, static_cast<int>(threads), values);
      state.clock_ms += 1;
    });
  });
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  return call(__func__, Needs::context, [&] {
    *free = free_bytes();
    *total = setting("MEMORY", int64_t{16} << 30);
  });
}
int cuMemAlloc_v2(Pointer* address, size_t size) {
  return call(__func__, Needs::no_capture, [&] {
    require(size > 0, "an allocation is empty");
    if (size > free_bytes()) return 2;
    *address = state.machines.back()->allocate(static_cast<int64_t>(size)) |
               Pointer{state.machines.size()} << kModuleShift;
    std::memset(memory(*address, size), 0xa5, size);
    state.allocations[*address] = size;
    return 0;
  });
}
int cuMemFree_v2(Pointer address) {
  return call(__func__, Needs::no_capture,
              [&] { require(state.allocations.erase(address) == 1, "it is no allocation"); });
}
int cuMemcpyHtoDAsync_v2(Pointer target, const void* source, size_t size, Stream* stream) {
  return call(__func__, Needs::no_capture, [&] {
    live(stream).pending.emplace_back([=] { std::memcpy(memory(target, size), source, size); });
  });
}
int cuMemcpyDtoHAsync_v2(void* target, Pointer source, size_t size, Stream* stream) {
  return call(__func__, Needs::no_capture, [&] {
    live(stream).pending.emplace_back([=] { std::memcpy(target, memory(source, size), size); });
  });
}

int cuStreamCreate(Stream** stream, unsigned /*flags*/) {
  return call(__func__, Needs::no_capture, [&] { create(stream); });
}
int cuStreamDestroy_v2(Stream* stream) {
  return destroy(__func__, stream);
}
int cuStreamSynchronize(Stream* stream) {
  return call(__func__, Needs::no_capture, [&] {
    try {
      for (const auto& work : std::exchange(live(stream).pending, {})) work();
    } catch (const systola::ProgramFault&) {
      state.sticky_error = 700;
    }
    return state.sticky_error;
  });
}
int cuEventCreate(Event** event, unsigned flags) {
  return call(__func__, Needs::no_capture, [&] {
    require(flags == 0, "an event may be unable to time");
    create(event);
  });
}
int cuEventDestroy_v2(Event* event) {
  return destroy(__func__, event);
}
int cuEventRecord(Event* event, Stream* stream) {
  return call(__func__, Needs::no_capture, [&] {
    live(event).ms.reset();
    live(stream).pending.emplace_back([event] { event->ms = state.clock_ms; });
  });
}
int cuEventElapsedTime(float* ms, Event* start, Event* end) {
  return call(__func__, Needs::no_capture, [&] {
    require(live(start).ms && live(end).ms, "an event is not complete");
    *ms = *end->ms - *start->ms;
  });
}

int cuStreamBeginCapture_v2(Stream* stream, int mode) {
  return call(__func__, Needs::no_capture, [&] {
    require(mode == 1, "a capture would disturb other threads");
    live(stream).captured.emplace();
    capturing = true;
  });
}
int cuStreamEndCapture(Stream* stream, Graph** graph) {
  const bool was_capturing = std::exchange(capturing, false);
  return call(__func__, Needs::context, [&] {
    require(was_capturing, "there is no capture");
    create(graph, {*std::exchange(live(stream).captured, {})});
  });
}
int cuGraphDestroy(Graph* graph) {
  return destroy(__func__, graph);
}
int cuGraphInstantiate_v2(ExecutableGraph** executable, Graph* graph, void** /*node*/,
                          char* /*log*/, size_t /*size*/) {
  return call(__func__, Needs::no_capture, [&] { create(executable, {live(graph).work}); });
}
int cuGraphExecDestroy(ExecutableGraph* executable) {
  return destroy(__func__, executable);
}
int cuGraphLaunch(ExecutableGraph* executable, Stream* stream) {
  return call(__func__, Needs::no_capture, [&] {
    std::ranges::copy(live(executable).work, std::back_inserter(live(stream).pending));
  });
}
}
