// The NPU's RTL with a clock, a memory and an AXI-Lite master, as the C driver sees a board.
#pragma once

#include "Vsystola_npu.h"
#include "axi_memory.hh"
#include "systola.h"

class Board {
 public:
  // The memory lies above 4 GiB and starts as rubbish, so that a lost address bit or a byte that
  // the driver should have cleared shows.
  explicit Board(size_t memory_bytes)
      : memory_{0x180001000, std::vector<uint8_t>(memory_bytes, 0xa5)} {
    for (uint64_t core = 0; core < kCores; ++core) connect(core);
    npu_.control_awvalid_i = npu_.control_wvalid_i = npu_.control_arvalid_i = 0;
    npu_.control_bready_i = npu_.control_rready_i = 1;
    npu_.control_wstrb_i = 0xf;
    npu_.rst_ni = 0;
    tick();
    npu_.rst_ni = 1;
  }
  ~Board() { npu_.final(); }

  systola_device device() {
    return {[](void* board, uint32_t offset) { return static_cast<Board*>(board)->read(offset); },
            [](void* board, uint32_t offset, uint32_t value) {
              static_cast<Board*>(board)->write(offset, value);
            },
            this,
            memory_.bytes.data(),
            memory_.bytes.size(),
            memory_.base,
            nullptr};
  }

  bool interrupt() const { return npu_.irq_o; }

  void tick() {
    for (ReadPort& port : reads_) port.drive(memory_);
    for (WritePort& port : writes_) port.drive(memory_);
    npu_.clk_i = 0;
    npu_.eval();
    if (npu_.rst_ni) {
      for (ReadPort& port : reads_) port.sample(memory_);
      for (WritePort& port : writes_) port.sample(memory_);
    }
    npu_.clk_i = 1;
    npu_.eval();
    ++memory_.cycle;
  }

 private:
  static constexpr uint64_t kCores = sizeof(Vsystola_npu::fetch_araddr_o) / 8;

  void connect(uint64_t core) {
    constexpr uint64_t kBeatBits = 8 * kBeatBytes;
    // An input may power up with bits set beyond its width.
    const auto pin = [core](auto& port, uint64_t bits = 1) {
      if (core == 0) std::memset(static_cast<void*>(&port), 0, sizeof port);
      return Pin(port, core, bits);
    };
    reads_.push_back({pin(npu_.fetch_araddr_o, 64), pin(npu_.fetch_arlen_o, 8),
                      pin(npu_.fetch_arvalid_o), pin(npu_.fetch_arready_i),
                      pin(npu_.fetch_rdata_i, kBeatBits), pin(npu_.fetch_rresp_i, 2),
                      pin(npu_.fetch_rlast_i), pin(npu_.fetch_rvalid_i), pin(npu_.fetch_rready_o)});
    reads_.push_back({pin(npu_.data_araddr_o, 64), pin(npu_.data_arlen_o, 8),
                      pin(npu_.data_arvalid_o), pin(npu_.data_arready_i),
                      pin(npu_.data_rdata_i, kBeatBits), pin(npu_.data_rresp_i, 2),
                      pin(npu_.data_rlast_i), pin(npu_.data_rvalid_i), pin(npu_.data_rready_o)});
    writes_.push_back({pin(npu_.data_awaddr_o, 64), pin(npu_.data_awlen_o, 8),
                       pin(npu_.data_awvalid_o), pin(npu_.data_awready_i),
                       pin(npu_.data_wdata_o, kBeatBits), pin(npu_.data_wstrb_o, kBeatBytes),
                       pin(npu_.data_wlast_o), pin(npu_.data_wvalid_o), pin(npu_.data_wready_i),
                       pin(npu_.data_bresp_i, 2), pin(npu_.data_bvalid_i),
                       pin(npu_.data_bready_o)});
  }

  // Runs through the edge at which a handshake happens. No control output follows an input within
  // a cycle, so each can be read before the tick.
  void pass(const uint8_t& signal) {
    wait_for(signal);
    tick();
  }

  void wait_for(const uint8_t& signal) {
    for (int cycles = 0; !signal; ++cycles) {
      if (cycles == 100) throw std::runtime_error("the control port does not answer");
      tick();
    }
  }

  uint32_t read(uint32_t offset) {
    npu_.control_araddr_i = static_cast<uint8_t>(offset);
    npu_.control_arvalid_i = 1;
    pass(npu_.control_arready_o);
    npu_.control_arvalid_i = 0;
    wait_for(npu_.control_rvalid_o);
    const uint32_t value = npu_.control_rdata_o;
    tick();
    return value;
  }

  // The NPU takes a write's address and data in the same cycle.
  void write(uint32_t offset, uint32_t value) {
    npu_.control_awaddr_i = static_cast<uint8_t>(offset);
    npu_.control_wdata_i = value;
    npu_.control_awvalid_i = npu_.control_wvalid_i = 1;
    pass(npu_.control_awready_o);
    npu_.control_awvalid_i = npu_.control_wvalid_i = 0;
    pass(npu_.control_bvalid_o);
  }

  Vsystola_npu npu_;
  Memory memory_;
  std::vector<ReadPort> reads_;
  std::vector<WritePort> writes_;
};
