#include "simulator/systemc/bus.h"

#include <cstring>

#include "simulator/memory/bursts.h"

namespace systola::sim {

BusPort::BusPort(const Kernel& kernel, tlm::tlm_command command)
    : kernel_(kernel), acceptance_(new Acceptance) {
  payload_.set_command(command);
  payload_.set_extension(acceptance_);
}

BusPort::Reply BusPort::transfer(int64_t address, std::byte* data, int64_t size_bytes) {
  payload_.set_address(address);
  payload_.set_data_ptr(reinterpret_cast<unsigned char*>(data));
  payload_.set_data_length(size_bytes);
  payload_.set_streaming_width(size_bytes);
  payload_.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
  sc_core::sc_time delay;
  socket->b_transport(payload_, delay);
  SYSTOLA_ASSERT(payload_.is_response_ok());
  return {acceptance_->cycle, kernel_.cycle() + cycles_in(delay)};
}

DramModule::DramModule(const sc_core::sc_module_name& name, const Kernel& kernel,
                       const isa::Config& config, Dram* contents)
    : sc_module(name),
      kernel_(kernel),
      bus_bytes_(config.bus_bytes),
      timing_(config),
      contents_(contents) {
  for (auto* socket : {&fetch_socket, &load_socket, &store_socket}) {
    socket->register_b_transport(this, &DramModule::transport);
  }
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
  const BurstGrant grant = timing_.request({.presented = kernel_.cycle() + cycles_in(delay),
                                            .beats = beats_touched(address, size_bytes, bus_bytes_),
                                            .writes = payload.is_write()});
  payload.get_extension<Acceptance>()->cycle = grant.accepted;
  delay = duration_of(grant.answered - kernel_.cycle());
  payload.set_response_status(tlm::TLM_OK_RESPONSE);
}

}  // namespace systola::sim
