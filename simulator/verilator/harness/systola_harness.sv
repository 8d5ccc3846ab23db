// The top of a simulation, and no part of the design: the NPU, with its engines' write ports brought
// out so that a wrong value can be traced to its instruction.
module systola_harness
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic clk_i, rst_ni,
    output logic irq_o,

    input  logic [ 7:0] control_awaddr_i, control_araddr_i,
    input  logic [31:0] control_wdata_i,
    output logic [31:0] control_rdata_o,
    input  logic        control_awvalid_i, control_wvalid_i, control_arvalid_i,
    output logic        control_awready_o, control_wready_o, control_arready_o,
    output logic        control_bvalid_o, control_rvalid_o,

    output logic [Cores-1:0][63:0] fetch_araddr_o, data_araddr_o, data_awaddr_o,
    output logic [Cores-1:0][ 7:0] fetch_arlen_o, data_arlen_o, data_awlen_o,
    output logic [Cores-1:0][ 2:0] fetch_arsize_o, data_arsize_o, data_awsize_o,
    output logic [Cores-1:0][ 1:0] fetch_arburst_o, data_arburst_o, data_awburst_o,
    output logic [Cores-1:0]       fetch_arvalid_o, data_arvalid_o, data_awvalid_o,
    input  logic [Cores-1:0]       fetch_arready_i, data_arready_i, data_awready_i,

    input  logic [Cores-1:0][8*BusBytes-1:0] fetch_rdata_i, data_rdata_i,
    input  logic [Cores-1:0][           1:0] fetch_rresp_i, data_rresp_i, data_bresp_i,
    input  logic [Cores-1:0]                 fetch_rlast_i, data_rlast_i,
    input  logic [Cores-1:0]                 fetch_rvalid_i, data_rvalid_i, data_bvalid_i,
    output logic [Cores-1:0]                 fetch_rready_o, data_rready_o, data_bready_o,
    output logic [Cores-1:0][8*BusBytes-1:0] data_wdata_o,
    output logic [Cores-1:0][  BusBytes-1:0] data_wstrb_o,
    output logic [Cores-1:0]                 data_wlast_o, data_wvalid_o,
    input  logic [Cores-1:0]                 data_wready_i,

    output logic                     trace_running_o,
    output engine_mask_t [Cores-1:0] trace_queued_o, trace_start_o, trace_issued_o, trace_end_o,

    // `size` bytes of the data, from byte `first`, are written at `address`.
    output logic [Cores-1:0][31:0]           load_address_o, load_first_o, load_size_o,
    output logic [Cores-1:0][8*BusBytes-1:0] load_data_o,
    output logic [Cores-1:0][31:0]           matrix_address_o, matrix_size_o,
    output accumulator_data_t [Cores-1:0]    matrix_data_o,
    output logic [Cores-1:0][31:0]           vector_address_o, vector_first_o, vector_size_o,
    output vector_data_t [Cores-1:0]         vector_data_o
);
  systola_npu u_npu (
      .control_wstrb_i('1), .control_bready_i(1'b1), .control_rready_i(1'b1),
      .control_bresp_o(), .control_rresp_o(),
      .fetch_arid_o(), .fetch_arcache_o(), .fetch_arprot_o(), .fetch_rid_i('1),
      .data_arid_o(), .data_arcache_o(), .data_arprot_o(), .data_rid_i('0),
      .data_awid_o(), .data_awcache_o(), .data_awprot_o(), .data_bid_i('0), .*);

  function automatic logic [95:0] place_of(access_t access);
    bytes_t address = access.address + bytes_t'(access.first);
    span_t  size = access.valid && access.limit > access.first ? access.limit - access.first : '0;
    return {32'(address), 32'(access.first), 32'(size)};
  endfunction

  for (genvar c = 0; c < Cores; c++) begin : g_probes
    assign {load_address_o[c], load_first_o[c], load_size_o[c]} =
        place_of(u_npu.g_core[c].u_core.u_load.write_o);
    assign load_data_o[c] = u_npu.g_core[c].u_core.u_load.write_data_o;

    assign {vector_address_o[c], vector_first_o[c], vector_size_o[c]} =
        place_of(u_npu.g_core[c].u_core.u_vector.write_o);
    assign vector_data_o[c] = u_npu.g_core[c].u_core.u_vector.write_data_o;

    row_access_t row;
    assign row = u_npu.g_core[c].u_core.u_accumulator.write_q;
    assign matrix_address_o[c] = 32'(row.row) * 4 * Cols;
    assign matrix_size_o[c] = row.valid ? 4 * Cols : 0;
    assign matrix_data_o[c] = u_npu.g_core[c].u_core.u_accumulator.after_sums;
  end
endmodule
