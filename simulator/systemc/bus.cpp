#include "simulator/systemc/bus.h"

#include <cstring>

#include "simulator/memory/bursts.h"

namespace systola::sim {

BusPort::BusPort(const Kernel& kernel, int core, Master master)
    : kernel_(kernel), handshake_(new Handshake) {
  handshake_->request = {.master = master, .core = core};
  payload_.set_command(master == Master::store ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND);
  payload_.set_extension(handshake_);
}

BusPort::Reply BusPort::transfer(int64_t address, std::byte* data, int64_t size_bytes,
                                 bool is_indexed) {
  handshake_->request.is_indexed = is_indexed;
  payload_.set_address(address);
  payload_.set_data_ptr(reinterpret_cast<unsigned char*>(data));
  payload_.set_data_length(size_bytes);
  payload_.set_streaming_width(size_bytes);
  payload_.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
  sc_core::sc_time delay;
  socket->b_transport(payload_, delay);
  SYSTOLA_ASSERT(payload_.is_response_ok());
  return {handshake_->accepted, kernel_.cycle() + cycles_in(delay)};
}

DramModule::DramModule(const sc_core::sc_module_name& name, const Kernel& kernel,
                       const isa::Config& config, Dram* contents)
    : sc_module(name),
      kernel_(kernel),
      bus_bytes_(config.bus_bytes),
      timing_(config),
      contents_(contents) {
  while (std::ssize(sockets_) < config.cores * kMasterCount) {
    sockets_.emplace_back(fmt::format("socket{}", sockets_.size()).c_str())
        .register_b_transport(this, &DramModule::transport);
  }
}

void DramModule::connect(BusPort& port) {
  port.socket.bind(sockets_.at(connected_++));
}

void DramModule::transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  const auto address = static_cast<int64_t>(payload.get_address());
  const int64_t size_bytes = payload.get_data_length();
  if (contents_ != nullptr) {
    if (address < 0 || size_bytes > std::ssize(contents_->bytes()) - address) {
      payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
      return;
    }
    // The program is free of races, so moving the data early changes no value.
    std::byte* stored = contents_->bytes().data() + address;
    if (payload.is_write()) {
      std::memcpy(stored, payload.get_data_ptr(), size_bytes);
    } else {
      std::memcpy(payload.get_data_ptr(), stored, size_bytes);
    }
  }
  Handshake& handshake = *payload.get_extension<Handshake>();
  BurstRequest& request = handshake.request;
  request.presented = kernel_.cycle() + cycles_in(delay);
  request.beats = beats_touched(address, size_bytes, bus_bytes_);
  request.address = address & -bus_bytes_;
  const BurstGrant grant = timing_.request(request);
  handshake.accepted = grant.accepted;
  delay = duration_of(grant.answered - kernel_.cycle());
  payload.set_response_status(tlm::TLM_OK_RESPONSE);
}

}  // namespace systola::sim
