// Compiles only if our declarations of the driver's API are those of NVIDIA's headers, where
// those are installed.
#if __has_include(<cudaTypedefs.h>)
#define __CUDA_API_VERSION_INTERNAL  // shows the versions that CUDA 11 has
#include <cudaTypedefs.h>

#include <type_traits>

#include "runtime/gpu/cuda_driver.h"

namespace systola::runtime::cuda {
namespace {

// We pass an enumeration as an int.
template <class T>
struct Plain {
  using Type = T;
};
template <class T>
  requires(std::is_enum_v<T> && sizeof(T) == sizeof(int))
struct Plain<T> {
  using Type = int;
};
template <class T>
struct Plain<T*> {
  using Type = typename Plain<T>::Type*;
};
template <class Value, class... Args>
struct Plain<Value (*)(Args...)> {
  using Type = typename Plain<Value>::Type (*)(typename Plain<Args>::Type...);
};

// Here cuda.h renames nothing, so `symbol` is the very function that the driver exports.
#define MATCHES(member, symbol, version)                             \
  static_assert(decltype(Driver::member)::kName == #symbol);         \
  static_assert(std::is_same_v<decltype(&::symbol), PFN_##version>); \
  static_assert(std::is_same_v<decltype(Driver::member)::Address, Plain<PFN_##version>::Type>)

MATCHES(error_name, cuGetErrorName, cuGetErrorName_v6000);
MATCHES(error_text, cuGetErrorString, cuGetErrorString_v6000);
MATCHES(init, cuInit, cuInit_v2000);
MATCHES(version, cuDriverGetVersion, cuDriverGetVersion_v2020);
MATCHES(device_count, cuDeviceGetCount, cuDeviceGetCount_v2000);
MATCHES(device, cuDeviceGet, cuDeviceGet_v2000);
MATCHES(device_name, cuDeviceGetName, cuDeviceGetName_v2000);
MATCHES(device_attribute, cuDeviceGetAttribute, cuDeviceGetAttribute_v2000);
MATCHES(retain_context, cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain_v7000);
MATCHES(release_context, cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease_v11000);
MATCHES(push_context, cuCtxPushCurrent_v2, cuCtxPushCurrent_v4000);
MATCHES(pop_context, cuCtxPopCurrent_v2, cuCtxPopCurrent_v4000);
MATCHES(load_module, cuModuleLoadDataEx, cuModuleLoadDataEx_v2010);
MATCHES(unload_module, cuModuleUnload, cuModuleUnload_v2000);
MATCHES(find_kernel, cuModuleGetFunction, cuModuleGetFunction_v2000);
MATCHES(kernel_attribute, cuFuncGetAttribute, cuFuncGetAttribute_v2020);
MATCHES(launch, cuLaunchKernel, cuLaunchKernel_v4000);
MATCHES(memory_info, cuMemGetInfo_v2, cuMemGetInfo_v3020);
MATCHES(allocate, cuMemAlloc_v2, cuMemAlloc_v3020);
MATCHES(free, cuMemFree_v2, cuMemFree_v3020);
MATCHES(upload, cuMemcpyHtoDAsync_v2, cuMemcpyHtoDAsync_v3020);
MATCHES(download, cuMemcpyDtoHAsync_v2, cuMemcpyDtoHAsync_v3020);
MATCHES(create_stream, cuStreamCreate, cuStreamCreate_v2000);
MATCHES(destroy_stream, cuStreamDestroy_v2, cuStreamDestroy_v4000);
MATCHES(synchronize, cuStreamSynchronize, cuStreamSynchronize_v2000);
MATCHES(create_event, cuEventCreate, cuEventCreate_v2000);
MATCHES(destroy_event, cuEventDestroy_v2, cuEventDestroy_v4000);
MATCHES(record_event, cuEventRecord, cuEventRecord_v2000);
MATCHES(elapsed_ms, cuEventElapsedTime, cuEventElapsedTime_v2000);
MATCHES(begin_capture, cuStreamBeginCapture_v2, cuStreamBeginCapture_v10010);
MATCHES(end_capture, cuStreamEndCapture, cuStreamEndCapture_v10000);
MATCHES(destroy_graph, cuGraphDestroy, cuGraphDestroy_v10000);
MATCHES(instantiate, cuGraphInstantiate_v2, cuGraphInstantiate_v11000);
MATCHES(destroy_executable, cuGraphExecDestroy, cuGraphExecDestroy_v10000);
MATCHES(launch_graph, cuGraphLaunch, cuGraphLaunch_v10000);
static_assert(sizeof(Driver) == 35 * sizeof(void*), "each function needs a line above");

static_assert(kSuccess == CUDA_SUCCESS);
static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(kUnsupportedPtxVersion == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(kIllegalAddress == CUDA_ERROR_ILLEGAL_ADDRESS);
static_assert(kHardwareStackError == CUDA_ERROR_HARDWARE_STACK_ERROR);
static_assert(kLaunchFailed == CUDA_ERROR_LAUNCH_FAILED);
static_assert(kDeviceMostBlocksX == CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
static_assert(kDeviceSharedBytesPerBlock == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
static_assert(kDeviceMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(kDeviceMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(kKernelMostThreads == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
static_assert(kKernelSharedBytes == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
static_assert(kJitErrorLog == CU_JIT_ERROR_LOG_BUFFER);
static_assert(kJitErrorLogBytes == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
static_assert(kStreamNonBlocking == CU_STREAM_NON_BLOCKING);
static_assert(kCaptureThreadLocal == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);

}  // namespace
}  // namespace systola::runtime::cuda
#endif
