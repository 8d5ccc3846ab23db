// The part of NVIDIA's driver API that we call, loaded at run time so that building needs no CUDA.
// Each symbol is the version that CUDA 11.0 has, whose signature later drivers keep.
#pragma once

#include <cstddef>
#include <string_view>

// NVIDIA's own tags, so that a test can hold these declarations against cuda.h.
struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;
struct CUevent_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;

namespace systola::runtime::cuda {

using Result = int;
using Device = int;
using Pointer = unsigned long long;
using Context = CUctx_st*;
using Module = CUmod_st*;
using Kernel = CUfunc_st*;
using Stream = CUstream_st*;
using Event = CUevent_st*;
using Graph = CUgraph_st*;
using ExecutableGraph = CUgraphExec_st*;

constexpr Result kSuccess = 0;
constexpr Result kOutOfMemory = 2;
constexpr Result kUnsupportedPtxVersion = 222;
constexpr Result kIllegalAddress = 700;
constexpr Result kHardwareStackError = 714;  // from here to kLaunchFailed, a kernel broke a rule
constexpr Result kLaunchFailed = 719;

constexpr int kDeviceMostBlocksX = 5;
constexpr int kDeviceSharedBytesPerBlock = 8;
constexpr int kDeviceMajor = 75;
constexpr int kDeviceMinor = 76;
constexpr int kKernelMostThreads = 0;
constexpr int kKernelSharedBytes = 1;
constexpr int kJitErrorLog = 5;
constexpr int kJitErrorLogBytes = 6;
constexpr unsigned kStreamNonBlocking = 1;
constexpr int kCaptureThreadLocal = 1;

// Refuses if there is no driver, or it lacks the symbol.
void* find_symbol(const char* name);
// A kernel's fault is a ProgramFault, and any other failure a refusal. `detail` ends the message.
[[noreturn]] void fail(std::string_view call, Result result, std::string_view detail = {});

template <size_t Size>
struct Symbol {
  constexpr Symbol(const char (&literal)[Size]) {
    for (size_t i = 0; i < Size; ++i) text[i] = literal[i];
  }
  char text[Size]{};
};

template <Symbol Name, class... Args>
struct Function {
  static constexpr std::string_view kName = Name.text;
  using Address = Result (*)(Args...);

  void operator()(Args... args) const { check(unchecked(args...)); }
  static void check(Result result, std::string_view detail = {}) {
    if (result != kSuccess) fail(kName, result, detail);
  }

  Address unchecked = reinterpret_cast<Address>(find_symbol(Name.text));
};

struct Driver {
  Function<"cuGetErrorName", Result, const char**> error_name;
  Function<"cuGetErrorString", Result, const char**> error_text;
  Function<"cuInit", unsigned> init;
  Function<"cuDriverGetVersion", int*> version;
  Function<"cuDeviceGetCount", int*> device_count;
  Function<"cuDeviceGet", Device*, int> device;
  Function<"cuDeviceGetName", char*, int, Device> device_name;
  Function<"cuDeviceGetAttribute", int*, int, Device> device_attribute;

  Function<"cuDevicePrimaryCtxRetain", Context*, Device> retain_context;
  Function<"cuDevicePrimaryCtxRelease_v2", Device> release_context;
  Function<"cuCtxPushCurrent_v2", Context> push_context;
  Function<"cuCtxPopCurrent_v2", Context*> pop_context;

  Function<"cuModuleLoadDataEx", Module*, const void*, unsigned, int*, void**> load_module;
  Function<"cuModuleUnload", Module> unload_module;
  Function<"cuModuleGetFunction", Kernel*, Module, const char*> find_kernel;
  Function<"cuFuncGetAttribute", int*, int, Kernel> kernel_attribute;
  // The grid's x, y and z, the block's, and the bytes of dynamic shared memory.
  Function<"cuLaunchKernel", Kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
           unsigned, Stream, void**, void**>
      launch;

  Function<"cuMemGetInfo_v2", size_t*, size_t*> memory_info;
  Function<"cuMemAlloc_v2", Pointer*, size_t> allocate;
  Function<"cuMemFree_v2", Pointer> free;
  Function<"cuMemcpyHtoDAsync_v2", Pointer, const void*, size_t, Stream> upload;
  Function<"cuMemcpyDtoHAsync_v2", void*, Pointer, size_t, Stream> download;

  Function<"cuStreamCreate", Stream*, unsigned> create_stream;
  Function<"cuStreamDestroy_v2", Stream> destroy_stream;
  Function<"cuStreamSynchronize", Stream> synchronize;
  Function<"cuEventCreate", Event*, unsigned> create_event;
  Function<"cuEventDestroy_v2", Event> destroy_event;
  Function<"cuEventRecord", Event, Stream> record_event;
  Function<"cuEventElapsedTime", float*, Event, Event> elapsed_ms;

  Function<"cuStreamBeginCapture_v2", Stream, int> begin_capture;
  Function<"cuStreamEndCapture", Stream, Graph*> end_capture;
  Function<"cuGraphDestroy", Graph> destroy_graph;
  Function<"cuGraphInstantiate_v2", ExecutableGraph*, Graph, CUgraphNode_st**, char*, size_t>
      instantiate;
  Function<"cuGraphExecDestroy", ExecutableGraph> destroy_executable;
  Function<"cuGraphLaunch", ExecutableGraph, Stream> launch_graph;
};

// Loaded on first use, and never unloaded, since the driver starts threads of its own.
const Driver& driver();

}  // namespace systola::runtime::cuda
