// The Emitter's AMX instructions. Registers 0 to 3 hold the sums, 4 and 5 the data, and 6 and 7 the
// weights.
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <array>

#include "compiler/loops/llvm/emitter.h"

namespace systola::loops {
namespace {

constexpr int kFirstData = 4;
constexpr int kFirstWeights = 6;
constexpr int64_t kTileRowBytes = 64;

std::array<uint8_t, 64> tile_configuration(const TileStep& step) {
  constexpr int kRowBytesAt = 16;
  constexpr int kRowsAt = 48;
  std::array<uint8_t, 64> bytes{1};  // the palette
  for (int tile = 0; tile < 8; ++tile) {
    const bool is_data = tile >= kFirstData && tile < kFirstWeights;
    bytes.at(kRowBytesAt + 2 * tile) = is_data ? step.depth : kTileRowBytes;
    bytes.at(kRowsAt + tile) = tile >= kFirstWeights ? step.depth / 4 : step.rows;
  }
  return bytes;
}

}  // namespace

// Linux lets a process use the registers once it has asked, which a C program will not have done.
void Emitter::open_tiles(const TileStep& step) {
  constexpr int64_t kArchPrctl = 158;
  llvm::Type* byte = builder_.getInt8Ty();
  llvm::GlobalVariable* asked = module_.getNamedGlobal("asked_for_tiles");
  if (asked == nullptr) {
    asked = new llvm::GlobalVariable(module_, byte, false, llvm::GlobalValue::PrivateLinkage,
                                     builder_.getInt8(0), "asked_for_tiles");
  }
  emit_branch(builder_.CreateIsNull(builder_.CreateLoad(byte, asked, true)), [&] {
    llvm::Type* word = builder_.getInt64Ty();
    const llvm::FunctionCallee system_call =
        module_.getOrInsertFunction("syscall", llvm::FunctionType::get(word, {word}, true));
    builder_.CreateCall(system_call,
                        {builder_.getInt64(kArchPrctl), builder_.getInt64(kRequestState),
                         builder_.getInt64(kTileState)});
    builder_.CreateStore(builder_.getInt8(1), asked, true);
  });
  const std::array bytes = tile_configuration(step);
  llvm::Constant* contents =
      llvm::ConstantDataArray::get(module_.getContext(), llvm::ArrayRef(bytes));
  auto* configuration = new llvm::GlobalVariable(
      module_, contents->getType(), true, llvm::GlobalValue::PrivateLinkage, contents, "tiles");
  builder_.CreateIntrinsic(builder_.getVoidTy(), llvm::Intrinsic::x86_ldtilecfg, {configuration});
}

void Emitter::operator()(const TileStep& step) {
  const auto call = [&](llvm::Intrinsic::ID id, llvm::ArrayRef<llvm::Value*> operands) {
    builder_.CreateIntrinsic(builder_.getVoidTy(), id, operands);
  };
  const auto move = [&](llvm::Intrinsic::ID id, int tile, const Access& at, int64_t offset,
                        int64_t stride_bytes) {
    call(id, {builder_.getInt8(tile), address_of({at.buffer, at.index + offset}),
              builder_.getInt64(stride_bytes)});
  };
  if (step.kind == TileStep::open) return open_tiles(step);
  if (step.kind == TileStep::close) return call(llvm::Intrinsic::x86_tilerelease, {});
  for (int sums = 0; sums < kFirstData; ++sums) {
    const int down = sums / 2;
    const int across = sums % 2;
    if (step.kind == TileStep::clear) {
      call(llvm::Intrinsic::x86_tilezero, {builder_.getInt8(sums)});
    } else if (step.kind == TileStep::store) {
      const int64_t first = down * step.rows * TileStep::kColumns + across * TileStep::kColumns / 2;
      move(llvm::Intrinsic::x86_tilestored64, sums, step.at[0], first, 2 * kTileRowBytes);
    } else {
      if (across == 0)
        move(llvm::Intrinsic::x86_tileloadd64, kFirstData + down, step.at[down], 0,
             step.row_stride);
      if (down == 0)
        move(llvm::Intrinsic::x86_tileloadd64, kFirstWeights + across, step.at[2],
             across * kTileRowBytes, 2 * kTileRowBytes);
      call(llvm::Intrinsic::x86_tdpbusd,
           {builder_.getInt8(sums), builder_.getInt8(kFirstData + down),
            builder_.getInt8(kFirstWeights + across)});
    }
  }
}

}  // namespace systola::loops
