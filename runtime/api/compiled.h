// One of a session's programs: for one list of tensors, and one shape of each input.
#pragma once

#include <mutex>

#include "runtime/api/hand_written.h"
#include "runtime/api/internals.h"
#include "runtime/streams.h"
#include "runtime/workload.h"
#include "simulator/cost/cost.h"

namespace systola::api {

// What one call asks for. The tensors are settled, and in a timing-only run some may be absent.
struct Request {
  std::vector<std::string> fetch;
  std::vector<runtime::GivenTensor> given;
  std::optional<int64_t> bound;  // if the call has outgrown an earlier program's
};

// Safe from any thread. It keeps nothing of the source but the weights that it runs on.
class Compiled {
 public:
  Compiled(const runtime::Source& source, runtime::GivenOptions options, const Request& request,
           const HandWritten::Provider& provider);

  bool serves(const Request& request) const;
  const Request& request() const { return first_; }
  const runtime::Workload& workload() const { return workload_; }
  bool is_stream() const { return runtime::is_stream(workload_.backend()); }
  void reset() const;
  systola_v1::Result run(const Request& request, const Observer& observer) const;

 private:
  runtime::GivenOptions with_kernels(runtime::GivenOptions options,
                                     const HandWritten::Provider& provider);
  runtime::RunResult infer(const std::vector<Tensor>& tensors) const;

  HandWritten kernels_;
  Request first_;
  runtime::Workload workload_;
  std::vector<runtime::InputSpec> inputs_;
  std::optional<sim::Technology> technology_;
  std::unique_ptr<runtime::Device> device_;
  systola_v1::Figures figures_;
  mutable std::mutex turn_;
};

}  // namespace systola::api
