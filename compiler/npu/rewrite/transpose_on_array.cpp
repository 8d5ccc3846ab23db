// Two products move bytes without changing them:
//
//   turning:       the bytes are transposed weights, and the data is an identity matrix
//   interleaving:  a few runs of bytes are the taps, and the weights send each byte to its place
//
// Wider elements are turned as bytes, and their bytes are then interleaved again.
#include <algorithm>
#include <cmath>

#include "compiler/npu/lower/nest.h"
#include "compiler/npu/rewrite/rewrites.h"
#include "compiler/passes/views.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// Runs that together are no longer than this are read as one line of a window.
constexpr int64_t kShortLine = 1024;
constexpr int64_t kMostRuns = 8;

// Both have any outer axes and then [across, along]. `from` is contiguous along the first of those,
// and `to` along the second.
struct Transposition {
  Operand from;
  Operand to;

  int64_t across() const { return to.layout.shape.end()[-2]; }
  int64_t along() const { return to.layout.shape.back(); }
  double matrices() const {
    const int64_t count = element_count(to.layout.shape) / across() / along();
    return static_cast<double>(count);
  }
  Transposition part(int from_end, int64_t first, int64_t count) const {
    Box box = box_of(to.layout.shape);
    box.origin.end()[-from_end] = first;
    box.extent.end()[-from_end] = count;
    return {from.box(box.origin, box.extent), to.box(box.origin, box.extent)};
  }
};

std::optional<Transposition> as_transposition(Operand from, Operand to) {
  const Dims to_order = passes::order_in_memory(to.layout);
  std::vector<Layout> both{from.layout.permuted(to_order), to.layout.permuted(to_order)};
  collapse_axes(both);
  const Dims& strides = both[0].strides;
  const auto across = std::ranges::find(strides, 1) - strides.begin();
  if (across + 1 >= std::ssize(strides) || both[1].strides.back() != 1 || strides.back() < 1)
    return std::nullopt;
  Dims order = passes::identity_order(static_cast<int>(strides.size()));
  std::rotate(order.begin() + across, order.begin() + across + 1, order.end() - 1);
  from.layout = both[0].permuted(order);
  to.layout = both[1].permuted(order);
  return Transposition{from, to};
}

// Its strides and offset count bytes, and its axes still elements.
Operand in_bytes(const Operand& operand) {
  Operand bytes{operand.buffer, DType::u8, operand.layout};
  for (int64_t& stride : bytes.layout.strides) stride *= size_bytes(operand.type);
  bytes.layout.offset *= size_bytes(operand.type);
  return bytes;
}

// With other axes in place of its last two.
Operand with_last_axes(Operand operand, const Dims& shape, const Dims& strides) {
  for (auto [dims, last] :
       {std::pair(&operand.layout.shape, &shape), std::pair(&operand.layout.strides, &strides)}) {
    dims->resize(dims->size() - 2);
    dims->insert(dims->end(), last->begin(), last->end());
  }
  return operand;
}

class Transposer {
 public:
  Transposer(const Target& target, const KernelList& list, int64_t k)
      : edit{{k, k + 1}},
        target_(target),
        config_(target.config),
        list_(list),
        kernel_(list.kernels[k]) {}

  Edit edit;

  // By the array, with an estimate. Infinite if that cannot do it.
  double cycles(const Transposition& t) const {
    const int64_t size = size_bytes(t.to.type);
    if (size == 1) return std::min(turning_cycles(t, 1), interleaving_cycles(t));
    return turning_cycles(t, size) +
           t.matrices() * static_cast<double>(t.across()) *
               run_cycles(size, round_up(t.along(), block_for(size)), block_for(size));
  }

  double dma_cycles(const Transposition& t) const {
    return target_.run_cycles(element_count(t.to.layout.shape), size_bytes(t.to.type), true);
  }

  bool pays(const Transposition& t) const {
    return !list_.buffers[t.from.buffer].constant &&
           cycles(t) + 4 * target_.dma_latency_cycles < 0.8 * dma_cycles(t);
  }

  void add(const Transposition& t) {
    const int64_t size = size_bytes(t.to.type);
    const Transposition bytes{in_bytes(t.from), in_bytes(t.to)};
    if (size > 1) return add_wide(bytes, size);
    if (turning_cycles(t, 1) <= interleaving_cycles(t)) return turn(bytes);
    interleave(bytes, block_within(t));
  }

 private:
  // Two tiles of depth make runs that keep DRAM busy.
  int64_t turning_block() const { return 2 * config_.rows; }
  // Of each run, the bytes in one position of the product.
  int64_t block_for(int64_t runs) const { return std::max<int64_t>(config_.cols / runs, 1); }
  double tile_overhead_cycles() const {
    return 4 * std::max(target_.fetch_cycles(),
                        target_.dma_latency_cycles / static_cast<double>(config_.fetch_depth));
  }

  double turning_cycles(const Transposition& t, int64_t size) const {
    if (target_.hardware.find(isa::Semantics::matmul_t) == nullptr) return HUGE_VAL;
    const int64_t block = std::min(turning_block(), t.across() * size);
    const int64_t tiles = ceil_div(t.along(), config_.cols) * ceil_div(block, config_.rows);
    const double each = std::max(
        {static_cast<double>(tiles * std::max(block, config_.cols)),
         target_.run_cycles(t.along(), block, false) + target_.run_cycles(block, t.along(), false),
         tile_overhead_cycles()});
    return t.matrices() * static_cast<double>(ceil_div(t.across() * size, block)) * each;
  }

  // To interleave runs of this length.
  double run_cycles(int64_t runs, int64_t length, int64_t block) const {
    const int64_t blocks = length / block * runs;
    return static_cast<double>(blocks * ceil_div(block, config_.rows) *
                               ceil_div(block * runs, config_.cols));
  }

  // The best of those that divide the runs and the distance between them.
  int64_t block_within(const Transposition& t) const {
    int64_t best = 1;
    for (int64_t block = 2; block <= 2 * config_.rows; ++block) {
      if (t.across() % block == 0 && t.from.layout.strides.back() % block == 0 &&
          run_cycles(t.along(), t.across(), block) < run_cycles(t.along(), t.across(), best)) {
        best = block;
      }
    }
    return best;
  }

  double interleaving_cycles(const Transposition& t) const {
    if (t.along() > kMostRuns || t.to.layout.strides.end()[-2] != t.along()) return HUGE_VAL;
    return t.matrices() * run_cycles(t.along(), t.across(), block_within(t));
  }

  void add_product(Operand source, Operand weights, Operand result,
                   const std::vector<graph::WindowAxis>& last_windows) {
    Nest nest{.source = std::move(source),
              .weights = std::move(weights),
              .results = {{Expr::input(0), std::move(result)}}};
    nest.window.resize(nest.rank());
    std::ranges::copy_backward(last_windows, nest.window.end() - 1);
    edit.kernels.push_back({kernel_.layer, MatrixKernel{std::move(nest)}});
  }

  // A constant for the last axes, which repeats along the outer axes of `like`.
  Operand selection(const Operand& like, const Dims& shape, const Layout& ones) {
    Tensor value(DType::u8, shape);
    const std::byte one{1};
    copy_elements(&one, {ones.shape, Dims(ones.shape.size(), 0)}, value.data(), ones, 1);
    Operand operand{edit.add_constant(list_, "selection", std::move(value)), DType::u8,
                    like.layout};
    operand.layout.offset = 0;
    std::ranges::fill(operand.layout.strides, 0);
    return with_last_axes(operand, shape, dense_strides(shape));
  }

  void turn(const Transposition& t) {
    const int64_t whole = t.across() / turning_block() * turning_block();
    for (const Transposition& part : {t.part(2, 0, whole), t.part(2, whole, t.across() - whole)}) {
      if (part.across() == 0) continue;
      const int64_t block = std::min(turning_block(), part.across());
      const int64_t blocks = part.across() / block;
      const int64_t stride = t.to.layout.strides.end()[-2];
      Operand identity = selection(t.to, {1, block, block}, {{block}, {block + 1}});
      identity.layout.shape.end()[-3] = blocks;
      identity.layout.strides.end()[-3] = 0;
      add_product(identity,
                  with_last_axes(part.from, {blocks, block, block, t.along()},
                                 {block, 0, 1, t.from.layout.strides.back()}),
                  with_last_axes(part.to, {blocks, block, t.along()}, {block * stride, stride, 1}),
                  {});
    }
  }

  // Short runs are taps across, so that one instruction takes many of their outer positions.
  void interleave(const Transposition& t, int64_t block) {
    const int64_t runs = t.along();
    const int64_t blocks = t.across() / block;
    const int64_t distance = t.from.layout.strides.back();
    const int64_t width = block * runs;
    const Layout ones{{runs, block}, {block * width + 1, width + runs}};
    if (distance * runs <= kShortLine) {
      const graph::WindowAxis taps{.size = runs, .dilation = distance / block};
      return add_product(with_last_axes(t.from, {reach(taps, blocks, runs), block}, {block, 1}),
                         selection(t.to, {runs, block, width}, ones),
                         with_last_axes(t.to, {blocks, width}, {width, 1}), {taps});
    }
    Operand weights = selection(t.to, {runs, 1, block, width}, ones);
    weights.layout.strides.end()[-3] = 0;
    add_product(with_last_axes(t.from, {runs, blocks, block}, {distance, block, 1}), weights,
                with_last_axes(t.to, {1, blocks, width}, {0, width, 1}), {{.size = runs}, {}});
  }

  void add_wide(const Transposition& t, int64_t size) {
    const int64_t block = block_for(size);
    const int64_t pitch = round_up(t.along(), block);
    Dims shape = t.to.layout.shape;
    shape.end()[-2] *= size;
    shape.back() = pitch;
    Operand planes{edit.add_buffer(list_, {"planes", {element_count(shape)}}), DType::u8,
                   Layout::dense(shape)};
    planes.layout.shape.back() = t.along();
    turn({with_last_axes(t.from, {t.across() * size, t.along()}, {1, t.from.layout.strides.back()}),
          planes});
    const Dims elements{t.across(), t.along(), size};
    const Transposition rest{
        with_last_axes(planes, elements, {size * pitch, 1, pitch}),
        with_last_axes(t.to, elements, {t.to.layout.strides.end()[-2], size, 1})};
    const int64_t whole = t.along() / block * block;
    if (whole > 0) interleave(rest.part(2, 0, whole), block);
    if (whole < t.along()) interleave(rest.part(2, whole, t.along() - whole), 1);
  }

  const Target& target_;
  const isa::Config& config_;
  const KernelList& list_;
  const Kernel& kernel_;
};

// Those of a nest's inputs that it reads along its channels.
std::vector<Operand*> streams_of(Kernel& kernel) {
  Nest& nest = *kernel.nest();
  std::vector<Operand*> streams;
  if (kernel.is_product()) streams.push_back(&*nest.source);
  for (Operand& side : nest.sides) streams.push_back(&side);
  return streams;
}

}  // namespace

std::optional<Edit> transpose_on_array(const Target& target, KernelList& list, int64_t k) {
  Transposer transposer(target, list, k);
  Edit& edit = transposer.edit;
  Kernel rest = list.kernels[k];
  if (auto* copy = std::get_if<CopyKernel>(&rest.work); copy != nullptr && !copy->shift) {
    std::erase_if(copy->pieces, [&](const CopyKernel::Piece& piece) {
      const std::optional<Transposition> t = as_transposition(piece.from, piece.to);
      if (!t || !piece.arguments.empty() || !transposer.pays(*t)) return false;
      transposer.add(*t);
      return true;
    });
    if (copy->pieces.empty() && !edit.kernels.empty()) return std::move(edit);
  } else if (const Nest* nest = rest.nest();
             nest != nullptr && nest->arguments.empty() && (rest.is_product() || !nest->source)) {
    // An input that lies the other way round is first copied into the result's order.
    const Dims order = rest.is_product() || !nest->row_reductions.empty()
                           ? passes::identity_order(nest->rank())
                           : passes::order_in_memory(nest->result().layout);
    for (Operand* stream : streams_of(rest)) {
      Operand from = *stream;
      from.layout = passes::without_repeats(from.layout);
      Operand to = from;
      to.buffer = static_cast<int>(list.buffers.size() + edit.buffers.size());
      to.layout = Layout::dense(passes::permute(from.layout.shape, order))
                      .permuted(passes::inverse_order(order));
      const std::optional<Transposition> t = as_transposition(from, to);
      const bool varies_by_channel = !order.empty() && from.layout.shape[order.back()] > 1;
      if (!t || !varies_by_channel || !transposer.pays(*t)) continue;
      edit.add_buffer(list, {"transposed", {TensorType{to.type, to.layout.shape}.size_bytes()}});
      transposer.add(*t);
      to.layout = to.layout.broadcast(stream->layout.shape);
      *stream = to;
    }
  }
  if (edit.kernels.empty()) return std::nullopt;
  edit.kernels.push_back(std::move(rest));
  return std::move(edit);
}

}  // namespace systola::npu
