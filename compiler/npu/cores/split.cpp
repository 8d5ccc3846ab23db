#include "compiler/npu/cores/split.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/npu/cores/shares.h"
#include "compiler/npu/pipeline/slices.h"
#include "compiler/npu/pipeline/strip_plans.h"
#include "compiler/passes/views.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// A copy that DMA does in fewer latencies than this stays on one core.
constexpr double kShortCopyLatencies = 8;

std::vector<CopyKernel::Piece> cut_piece(const CopyKernel::Piece& piece, int64_t parts) {
  const Dims& shape = piece.to.layout.shape;
  const Dims axes = passes::order_in_memory(piece.to.layout);
  const auto axis = std::ranges::find_if(axes, [&](int64_t d) { return shape[d] >= parts; });
  if (parts < 2 || axis == axes.end() || !piece.arguments.empty()) return {piece};
  Dims tile = shape;
  tile[*axis] = ceil_div(shape[*axis], parts);
  std::vector<CopyKernel::Piece> pieces;
  for (const auto& [origin, extent] : cut(box_of(shape), tile))
    pieces.push_back({piece.from.box(origin, extent), piece.to.box(origin, extent)});
  return pieces;
}

// The pieces keep their order, since one may read or cover an earlier one.
std::vector<Kernel> split_copy(const Target& target, const Kernel& kernel) {
  const auto& copy = std::get<CopyKernel>(kernel.work);
  const int64_t cores = target.cores;
  int64_t all_bytes = 0;
  for (const CopyKernel::Piece& piece : copy.pieces) all_bytes += distinct_bytes(piece.to);
  if (copy.shift || all_bytes == 0 ||
      2 * target.run_cycles(1, all_bytes, true) < kShortCopyLatencies * target.dma_latency_cycles) {
    return {kernel};
  }
  Kernel empty = kernel;
  empty.work = CopyKernel{};
  std::vector<Kernel> parts;
  int64_t done_bytes = 0;
  for (const CopyKernel::Piece& whole : copy.pieces) {
    for (CopyKernel::Piece& piece :
         cut_piece(whole, ceil_div(distinct_bytes(whole.to) * cores, all_bytes))) {
      const int64_t bytes = distinct_bytes(piece.to);
      const auto core =
          static_cast<int>(std::min((done_bytes + bytes / 2) * cores / all_bytes, cores - 1));
      if (parts.empty() || parts.back().core != core) parts.emplace_back(empty).core = core;
      std::get<CopyKernel>(parts.back().work).pieces.push_back(std::move(piece));
      done_bytes += bytes;
    }
  }
  return parts;
}

class Splitter {
 public:
  Splitter(const Target& target, KernelList& list)
      : target_(target), list_(list), users_(list), parts_(list.kernels.size()) {
    for (Buffer& buffer : list.buffers) buffer.core.reset();
  }

  // From the last kernel to the first, so that each knows where its results are read.
  std::vector<std::vector<Kernel>> run() && {
    for (size_t k = parts_.size(); k-- > 0;) {
      const Kernel& kernel = list_.kernels[k];
      if (kernel.nest() != nullptr) {
        parts_[k] = split_nest(kernel);
      } else if (std::holds_alternative<CopyKernel>(kernel.work)) {
        parts_[k] = split_copy(target_, kernel);
      } else {
        parts_[k] = {kernel};
      }
    }
    return std::move(parts_);
  }

 private:
  // An input of a later kernel's part, in the coordinates of the result that it reads.
  struct Demand {
    Operand* input = nullptr;
    size_t result = 0;
    Reading reading;
  };
  using Demands = std::map<int, std::vector<Demand>>;  // by core

  bool may_be_private(const Operand& result) const {
    const int b = result.buffer;
    return users_.writers[b].size() == 1 && !users_.readers[b].empty() &&
           fills_buffer(list_, result) && !list_.buffers[b].is_state &&
           std::ranges::count(list_.outputs, b, &PortPlace::buffer) == 0;
  }

  bool add_demands(Kernel& reader, const Operand& written, size_t result, Demands& demands) {
    for (Operand* input : reader.inputs()) {
      if (input->buffer != written.buffer) continue;
      std::optional<Reading> reading = reading_of(input->layout, written.layout);
      if (!reading || size_bytes(input->type) != size_bytes(written.type) ||
          std::holds_alternative<GatherKernel>(reader.work)) {
        return false;
      }
      demands[reader.core].push_back({input, result, std::move(*reading)});
    }
    return true;
  }

  std::optional<Demands> demands_on(const Kernel& kernel) {
    Demands demands;
    for (size_t result = 0; const Operand* written : kernel.outputs()) {
      if (!may_be_private(*written) || written->layout.shape.empty()) return std::nullopt;
      const std::vector<int64_t>& readers = users_.readers[written->buffer];
      for (const int64_t k : std::set(readers.begin(), readers.end())) {
        for (Kernel& reader : parts_[k]) {
          if (!add_demands(reader, *written, result, demands)) return std::nullopt;
        }
      }
      ++result;
    }
    return demands;
  }

  std::optional<std::vector<Share>> shares_for(const Kernel& kernel, const Demands& demands) const {
    if (packs_whole_layer(target_, list_, kernel) || demands.empty()) return std::nullopt;
    std::vector<Share> shares;
    for (const auto& [core, own] : demands) {
      Box box = own.front().reading.box;
      for (const Demand& demand : own) box = box_around(box, demand.reading.box);
      std::optional<Share> share = share_of(kernel, widened(target_, list_, kernel, box), core);
      if (!share) return std::nullopt;
      shares.push_back(std::move(*share));
    }
    return shares;
  }

  void make_private(Share& share, const std::vector<Demand>& demands) {
    for (size_t result = 0; Operand * place : share.kernel.outputs()) {
      Buffer own = list_.buffers[place->buffer];
      own.core = share.kernel.core;
      own.lifetime.size_bytes = distinct_bytes(*place);
      place->buffer = static_cast<int>(list_.buffers.size());
      place->layout = dense_like(place->layout, share.box.extent);
      list_.buffers.push_back(std::move(own));
      for (const Demand& demand : demands) {
        if (demand.result != result) continue;
        demand.input->buffer = place->buffer;
        demand.input->layout = demand.reading.within(place->layout, share.box.origin);
      }
      ++result;
    }
  }

  std::vector<Kernel> split_nest(const Kernel& kernel) {
    std::vector<Share> shares = best_shares(target_, list_, kernel);
    const std::optional<Demands> demands = demands_on(kernel);
    std::optional<std::vector<Share>> own = demands ? shares_for(kernel, *demands) : std::nullopt;
    if (own && shares_cycles(target_, *own, true) <= shares_cycles(target_, shares, false)) {
      shares = std::move(*own);
      for (Share& share : shares) make_private(share, demands->at(share.kernel.core));
    }
    std::vector<Kernel> parts;
    for (Share& share : shares) parts.push_back(std::move(share.kernel));
    return parts;
  }

  const Target& target_;
  KernelList& list_;
  const BufferUsers users_;
  std::vector<std::vector<Kernel>> parts_;  // by kernel
};

// Gives the first kernel of each phase, and then their end.
Dims order_in_phases(std::vector<std::vector<Kernel>> kernels, KernelList& list) {
  list.kernels.clear();
  Dims starts{0};
  // By buffer, a bit for each core.
  std::map<int, uint32_t> readers;
  std::map<int, uint32_t> writers;
  const auto close_phase = [&] {
    std::ranges::stable_sort(std::span(list.kernels).subspan(starts.back()), {}, &Kernel::core);
    starts.push_back(std::ssize(list.kernels));
    readers.clear();
    writers.clear();
  };
  const auto meets_another_core = [&](const Kernel& part) {
    const uint32_t others = ~(1U << part.core);
    return std::ranges::any_of(part.inputs(),
                               [&](auto* in) { return (writers[in->buffer] & others) != 0; }) ||
           std::ranges::any_of(part.outputs(), [&](auto* out) {
             return ((writers[out->buffer] | readers[out->buffer]) & others) != 0;
           });
  };
  for (std::vector<Kernel>& parts : kernels) {
    if (std::ranges::any_of(parts, meets_another_core)) close_phase();
    for (Kernel& part : parts) {
      for (const Operand* input : part.inputs()) readers[input->buffer] |= 1U << part.core;
      for (const Operand* output : part.outputs()) writers[output->buffer] |= 1U << part.core;
      list.kernels.push_back(std::move(part));
    }
  }
  close_phase();
  return starts;
}

// A shared buffer lives for whole phases, and one more. By then its readers are known to be done.
void set_lifetimes(const Dims& phase_starts, KernelList& list) {
  const BufferUsers users(list);
  const int64_t end = std::ssize(list.kernels);
  const auto phase_of = [&](int64_t k) { return std::ranges::upper_bound(phase_starts, k) - 1; };
  for (int b = 0; b < std::ssize(list.buffers); ++b) {
    Buffer& buffer = list.buffers[b];
    auto& [size_bytes, first, last] = buffer.lifetime;
    Dims uses = users.writers[b];
    uses.insert(uses.end(), users.readers[b].begin(), users.readers[b].end());
    const bool is_input = std::ranges::count(list.inputs, b, &PortPlace::buffer) > 0;
    const bool is_port = is_input || std::ranges::count(list.outputs, b, &PortPlace::buffer) > 0;
    if (uses.empty() && !is_port && !buffer.constant && !buffer.is_state) size_bytes = 0;
    first = is_input || users.writers[b].empty() ? 0 : std::ranges::min(uses);
    last = is_port ? end : uses.empty() ? 0 : std::ranges::max(uses);
    if (buffer.core || uses.empty()) continue;
    first = *phase_of(first);
    if (!is_port) last = (phase_starts.end() - phase_of(last) > 2 ? phase_of(last)[2] : end) - 1;
  }
}

}  // namespace

void split_among_cores(const Target& target, KernelList& list) {
  set_lifetimes(order_in_phases(Splitter(target, list).run(), list), list);
  list.has_several_cores = true;
}

}  // namespace systola::npu
