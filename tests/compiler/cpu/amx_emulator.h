// Runs AMX's instructions on a processor that lacks them, from the signal that each raises. It
// decodes the real machine code, and aborts at whatever Intel's manual says would fault.
#pragma once

#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace systola::cpu {

class AmxEmulator {
 public:
  AmxEmulator() {
    struct sigaction action = {};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGILL, &action, &before_);
  }
  ~AmxEmulator() { sigaction(SIGILL, &before_, nullptr); }
  AmxEmulator(const AmxEmulator&) = delete;
  AmxEmulator& operator=(const AmxEmulator&) = delete;

 private:
  struct Tile {
    int rows;
    int row_bytes;
    uint8_t bytes[16][64];
  };
  using Tiles = std::array<Tile, 8>;

  struct Operand {
    uint8_t* address = nullptr;
    int64_t stride = 0;
    int length = 5;  // of the instruction
  };

  static void require(bool holds) {
    if (!holds) std::abort();
  }

  static Operand decode_memory(const uint8_t* code, const greg_t* all) {
    constexpr std::array kRegisters{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    const int mode = code[4] >> 6;
    int base = code[4] & 7;
    Operand operand;
    const bool has_index = base == 4;
    if (has_index) {
      const int index = (code[5] >> 3 & 7) | (~code[1] >> 3 & 8);
      if (index != 4) operand.stride = all[kRegisters.at(index)] << (code[5] >> 6);
      base = code[operand.length++] & 7;
    }
    const bool has_base = mode != 0 || base != 5;
    int32_t displacement = 0;
    if (mode == 1) {
      displacement = int{static_cast<int8_t>(code[operand.length++])};
    } else if (mode == 2 || !has_base) {
      std::memcpy(&displacement, code + operand.length, 4);
      operand.length += 4;
    }
    const greg_t start = has_base    ? all[kRegisters.at(base | (~code[1] >> 2 & 8))]
                         : has_index ? 0
                                     : all[REG_RIP] + operand.length;
    operand.address =
        reinterpret_cast<uint8_t*>(start + displacement);  // NOLINT(performance-no-int-to-ptr)
    return operand;
  }

  static void configure(Tiles& tiles, const uint8_t* bytes) {
    require(bytes[0] == 1);
    for (int i = 1; i < 64; ++i)
      require(bytes[i] == 0 || (i >= 16 && i < 32) || (i >= 48 && i < 56));
    for (int t = 0; t < 8; ++t) {
      tiles.at(t) = {bytes[48 + t], bytes[16 + 2 * t] | bytes[17 + 2 * t] << 8};
      require(tiles.at(t).rows <= 16 && tiles.at(t).row_bytes <= 64);
    }
  }

  static void multiply(Tile& sums, const Tile& data, const Tile& weights) {
    require(&sums != &data && &sums != &weights && &data != &weights && sums.rows == data.rows &&
            sums.row_bytes == weights.row_bytes && data.row_bytes == 4 * weights.rows);
    for (int m = 0; m < sums.rows; ++m) {
      for (int n = 0; n < sums.row_bytes; n += 4) {
        uint32_t sum = 0;
        std::memcpy(&sum, &sums.bytes[m][n], 4);
        for (int k = 0; k < data.row_bytes; ++k)
          sum += data.bytes[m][k] * static_cast<int8_t>(weights.bytes[k / 4][n + k % 4]);
        std::memcpy(&sums.bytes[m][n], &sum, 4);
      }
    }
  }

  static void handle(int /*signal*/, siginfo_t* info, void* context) {
    enum Prefix : uint8_t { none, x66, xf3, xf2 };
    static thread_local Tiles tiles;
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const auto* code = static_cast<const uint8_t*>(info->si_addr);
    require(code[0] == 0xc4 && (code[1] & 0x1f) == 2);
    const int prefix = code[2] & 3;
    const bool has_memory = code[4] < 0xc0;
    const Operand operand = has_memory ? decode_memory(code, registers) : Operand();
    Tile& tile = tiles.at(code[4] >> 3 & 7);
    registers[REG_RIP] += operand.length;
    if (code[3] == 0x49 && prefix == none) {
      has_memory ? configure(tiles, operand.address + operand.stride) : tiles.fill({});
      return;
    }
    require(tile.rows > 0 && tile.row_bytes % 4 == 0);
    if (code[3] == 0x49 && prefix == xf2) {
      tile = {tile.rows, tile.row_bytes};
    } else if (code[3] == 0x5e && prefix == x66) {
      multiply(tile, tiles.at(code[4] & 7), tiles.at(~code[2] >> 3 & 15));
    } else {
      require(code[3] == 0x4b && has_memory && (prefix == xf2 || prefix == xf3));
      for (int r = 0; r < tile.rows; ++r) {
        uint8_t* row = operand.address + r * operand.stride;
        std::memcpy(prefix == xf2 ? tile.bytes[r] : row, prefix == xf2 ? row : tile.bytes[r],
                    tile.row_bytes);
      }
    }
  }

  struct sigaction before_ = {};
};

}  // namespace systola::cpu
