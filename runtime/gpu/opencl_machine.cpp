// The launch interface on any OpenCL device: one queue, and a kernel object for each call.
#include <functional>

#include "core/text.h"
#include "runtime/gpu/machine.h"
#include "runtime/gpu/opencl_driver.h"

namespace systola::runtime {
namespace {

using opencl::device_fact;

// OpenCL has no addresses, so ours are a buffer's number above an offset.
constexpr int kOffsetBits = 40;
constexpr size_t kMostLogBytes = 2000;

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

#define SYSTOLA_OPENCL_MAKE(create, release, ...)                    \
  [&] {                                                              \
    cl_int result = CL_SUCCESS;                                      \
    auto* handle = SYSTOLA_OPENCL(create)(__VA_ARGS__, &result);     \
    opencl::check(result, #create);                                  \
    return Owned<decltype(handle)>(handle, SYSTOLA_OPENCL(release)); \
  }()

class OpenClMachine : public GpuMachine {
 public:
  explicit OpenClMachine(const std::string& source)
      : device_(opencl::find_device()),
        context_(SYSTOLA_OPENCL_MAKE(clCreateContext, clReleaseContext, nullptr, 1, &device_.id,
                                     nullptr, nullptr)),
        queue_(SYSTOLA_OPENCL_MAKE(clCreateCommandQueue, clReleaseCommandQueue, context_.get(),
                                   device_.id, CL_QUEUE_PROFILING_ENABLE)),
        program_(build(source.c_str())) {}

  bool is_simulated() const override { return false; }

  uint64_t allocate(int64_t size_bytes) override {
    const auto most = std::min(device_fact<cl_ulong>(device_.id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                               cl_ulong{1} << kOffsetBits);
    require(size_bytes, most, "bytes in one buffer");
    buffers_.push_back(SYSTOLA_OPENCL_MAKE(clCreateBuffer, clReleaseMemObject, context_.get(),
                                           CL_MEM_READ_WRITE, size_bytes, nullptr));
    return (buffers_.size() - 1) << kOffsetBits;
  }

  void upload(uint64_t address, std::span<const std::byte> bytes) override {
    SYSTOLA_OPENCL_CALL(clEnqueueWriteBuffer, queue_.get(), buffer_of(address), CL_TRUE,
                        offset_of(address), bytes.size(), bytes.data(), 0, nullptr, nullptr);
  }

  void download(uint64_t address, std::span<std::byte> bytes) override {
    SYSTOLA_OPENCL_CALL(clEnqueueReadBuffer, queue_.get(), buffer_of(address), CL_TRUE,
                        offset_of(address), bytes.size(), bytes.data(), 0, nullptr, nullptr);
  }

  size_t record(std::vector<KernelCall> calls) override {
    std::vector<BoundCall> bound;
    for (const KernelCall& call : calls)
      bound.push_back(within("kernel " + call.symbol, [&] { return bind(call); }));
    recordings_.push_back(std::move(bound));
    return recordings_.size() - 1;
  }

  Replay replay(size_t recording, bool time_each_call) override {
    std::vector<Owned<cl_event>> events;
    for (const auto& [kernel, all_threads, block_threads] : recordings_[recording]) {
      cl_event event = nullptr;
      SYSTOLA_OPENCL_CALL(clEnqueueNDRangeKernel, queue_.get(), kernel.get(), 1, nullptr,
                          &all_threads, &block_threads, 0, nullptr, &event);
      events.emplace_back(event, SYSTOLA_OPENCL(clReleaseEvent));
    }
    SYSTOLA_OPENCL_CALL(clFinish, queue_.get());
    Replay replay{seconds_between(events.front().get(), events.back().get())};
    for (size_t i = 0; time_each_call && i < events.size(); ++i)
      replay.call_seconds.push_back(seconds_between(events[i].get(), events[i].get()));
    return replay;
  }

 private:
  struct BoundCall {
    Owned<cl_kernel> kernel;
    size_t all_threads = 0;
    size_t block_threads = 0;
  };

  cl_mem buffer_of(uint64_t address) const { return buffers_.at(address >> kOffsetBits).get(); }
  static cl_ulong offset_of(uint64_t address) {
    return address & ((uint64_t{1} << kOffsetBits) - 1);
  }

  void require(uint64_t wanted, uint64_t limit, std::string_view what) const {
    if (wanted <= limit) return;
    refuse("the program needs {} {}, and {} allows {}", with_commas(static_cast<int64_t>(wanted)),
           what, device_.text, with_commas(static_cast<int64_t>(limit)));
  }

  Owned<cl_program> build(const char* source) const {
    Owned<cl_program> program = SYSTOLA_OPENCL_MAKE(clCreateProgramWithSource, clReleaseProgram,
                                                    context_.get(), 1, &source, nullptr);
    const bool can_round =
        (device_fact<cl_device_fp_config>(device_.id, CL_DEVICE_SINGLE_FP_CONFIG) &
         CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    const char* options = can_round ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    const cl_int result =
        SYSTOLA_OPENCL(clBuildProgram)(program.get(), 1, &device_.id, options, nullptr, nullptr);
    if (result == CL_SUCCESS) return program;
    const std::string log = opencl::text_from(std::bind_front(
        SYSTOLA_OPENCL(clGetProgramBuildInfo), program.get(), device_.id, CL_PROGRAM_BUILD_LOG));
    refuse("{} cannot build the kernels, with OpenCL's error {}\n{}", device_.text, result,
           log.substr(0, kMostLogBytes));
  }

  BoundCall bind(const KernelCall& call) const {
    Owned<cl_kernel> kernel =
        SYSTOLA_OPENCL_MAKE(clCreateKernel, clReleaseKernel, program_.get(), call.symbol.c_str());
    require(call.threads, device_fact<size_t>(device_.id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
            "threads in a block");
    cl_uint index = 0;
    for (const uint64_t address : call.parameters) {
      cl_mem buffer = buffer_of(address);
      const cl_ulong offset = offset_of(address);
      SYSTOLA_OPENCL_CALL(clSetKernelArg, kernel.get(), index++, sizeof(cl_mem),
                          static_cast<const void*>(&buffer));
      SYSTOLA_OPENCL_CALL(clSetKernelArg, kernel.get(), index++, sizeof(offset), &offset);
    }
    return {std::move(kernel), static_cast<size_t>(call.blocks * call.threads),
            static_cast<size_t>(call.threads)};
  }

  static double seconds_between(cl_event first, cl_event last) {
    const auto nanoseconds = [](cl_event event, cl_profiling_info which) {
      cl_ulong time = 0;
      SYSTOLA_OPENCL_CALL(clGetEventProfilingInfo, event, which, sizeof(time), &time, nullptr);
      return time;
    };
    return 1e-9 * static_cast<double>(nanoseconds(last, CL_PROFILING_COMMAND_END) -
                                      nanoseconds(first, CL_PROFILING_COMMAND_START));
  }

  opencl::Device device_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  Owned<cl_program> program_;
  std::vector<Owned<cl_mem>> buffers_;
  std::vector<std::vector<BoundCall>> recordings_;
};

}  // namespace

std::string opencl_device_text() {
  return opencl::find_device().text;
}

std::unique_ptr<GpuMachine> open_opencl_machine(const std::string& source) {
  return std::make_unique<OpenClMachine>(source);
}

}  // namespace systola::runtime
