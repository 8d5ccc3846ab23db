#include "simulator/gates/gate_npu.h"

#include <cstring>

#include "simulator/verilator/rtl_model.h"

namespace systola::sim::gates {
namespace {

// Joins the circuit's ports to the members of `Pins`, whose lowest byte comes first.
class GateNpu {
 public:
  GateNpu(const Netlist& netlist, size_t cores) : circuit_(netlist), cores_(cores) {
    ControlPort& control = pins_.control;
    for (const char* name : {"control_wstrb_i", "control_bready_i", "control_rready_i"}) {
      for (const int net : circuit_.port(name)) circuit_.drive(net, true);
    }
    link("rst_ni", running_);
    link("irq_o", pins_.irq);
    link("control_awaddr_i", control.address);
    link("control_araddr_i", control.address);
    link("control_wdata_i", control.write_data);
    link("control_rdata_o", control.read_data);
    link("control_awvalid_i", control.awvalid);
    link("control_awready_o", control.awready);
    link("control_wvalid_i", control.wvalid);
    link("control_wready_o", control.wready);
    link("control_bvalid_o", control.bvalid);
    link("control_arvalid_i", control.arvalid);
    link("control_arready_o", control.arready);
    link("control_rvalid_o", control.rvalid);
    link("trace_running_o", pins_.running);
    for (size_t c = 0; c < cores; ++c) link_core(c);
  }

  void tick(Pins& pins) {
    pins_ = pins;
    running_ = !pins.reset;
    for (const auto& [nets, bytes] : inputs_) {
      for (size_t i = 0; i < nets.size(); ++i)
        circuit_.drive(nets[i], (bytes[i / 8] >> i % 8 & 1) != 0);
    }
    circuit_.tick();
    for (const auto& [nets, bytes] : outputs_) {
      std::memset(bytes, 0, (nets.size() + 7) / 8);
      for (size_t i = 0; i < nets.size(); ++i)
        bytes[i / 8] |= (circuit_.value(nets[i]) ? 1 : 0) << i % 8;
    }
    if (pins_.running && !pins.running) circuit_.forget_transitions();
    if (!pins_.running && pins.running) energy_ = circuit_.energy();
    pins = pins_;
  }

  const Energy& energy() const { return energy_; }

 private:
  struct Link {
    std::vector<int> nets;
    uint8_t* bytes = nullptr;
  };

  // Of the whole port, or of one core's share of it.
  void link(const std::string& port, auto& member, std::optional<size_t> core = {}) {
    const std::vector<int> all = circuit_.port(port);
    const size_t count = all.size() / (core ? cores_ : 1);
    const auto nets = std::span(all).subspan(core.value_or(0) * count, count);
    (port.ends_with('i') ? inputs_ : outputs_)
        .push_back({{nets.begin(), nets.end()}, reinterpret_cast<uint8_t*>(&member)});
  }

  void link_address(const std::string& channel, AddressChannel& own, size_t core) {
    link(channel + "addr_o", own.address, core);
    link(channel + "len_o", own.length, core);
    link(channel + "size_o", own.size, core);
    link(channel + "burst_o", own.burst, core);
    link(channel + "valid_o", own.valid, core);
    link(channel + "ready_i", own.ready, core);
  }

  void link_read(const std::string& channel, ReadChannel& own, size_t core) {
    link(channel + "data_i", own.data, core);
    link(channel + "resp_i", own.response, core);
    link(channel + "last_i", own.last, core);
    link(channel + "valid_i", own.valid, core);
    link(channel + "ready_o", own.ready, core);
  }

  void link_core(size_t core) {
    CorePins& own = pins_.cores[core];
    link_address("fetch_ar", own.fetch_ar, core);
    link_address("data_ar", own.data_ar, core);
    link_address("data_aw", own.data_aw, core);
    link_read("fetch_r", own.fetch_r, core);
    link_read("data_r", own.data_r, core);
    link("data_wdata_o", own.data_w.data, core);
    link("data_wstrb_o", own.data_w.strobes, core);
    link("data_wlast_o", own.data_w.last, core);
    link("data_wvalid_o", own.data_w.valid, core);
    link("data_wready_i", own.data_w.ready, core);
    link("data_bresp_i", own.data_b.response, core);
    link("data_bvalid_i", own.data_b.valid, core);
    link("data_bready_o", own.data_b.ready, core);
    link("trace_queued_o", own.trace.queued, core);
    link("trace_start_o", own.trace.start, core);
    link("trace_issued_o", own.trace.issued, core);
    link("trace_end_o", own.trace.end, core);
  }

  Circuit circuit_;
  size_t cores_;
  Pins pins_;
  bool running_ = false;
  std::vector<Link> inputs_;
  std::vector<Link> outputs_;
  Energy energy_;
};

}  // namespace

GateRun run_gates(const Netlist& netlist, const isa::Program& program, Dram& dram,
                  const Progress& progress) {
  static constexpr RtlFunctions kFunctions{
      .pins_bytes = sizeof(Pins),
      .create = [](void**, const char*, int) -> const char* { return nullptr; },
      .tick = [](void* npu, Pins* pins) -> const char* {
        static_cast<GateNpu*>(npu)->tick(*pins);
        return nullptr;
      },
      .destroy = [](void*) {}};
  GateNpu npu(netlist, program.hardware.config().cores);
  const RtlOptions options{.progress = progress};
  Timeline timeline = RtlNpu(kFunctions, options, &npu).run(program, dram, options);
  return {std::move(timeline), npu.energy()};
}

}  // namespace systola::sim::gates
