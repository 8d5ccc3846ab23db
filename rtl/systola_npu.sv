// The Systola NPU. It has one clock and a synchronous reset, an AXI-Lite slave for control, a
// read-only AXI4 master for instructions and an AXI4 master for data. Each master uses one ID,
// and so gets its responses in order.
module systola_npu
  import systola_isa_pkg::*;
  import systola_pkg::*;
#(
    parameter int                IdBits  = 1,
    parameter logic [IdBits-1:0] FetchId = IdBits'(1),
    parameter logic [IdBits-1:0] DataId  = '0
) (
    input  logic clk_i,
    input  logic rst_ni,
    output logic irq_o,

    input  logic [ 7:0] control_awaddr_i,
    input  logic        control_awvalid_i,
    output logic        control_awready_o,
    input  logic [31:0] control_wdata_i,
    input  logic [ 3:0] control_wstrb_i,
    input  logic        control_wvalid_i,
    output logic        control_wready_o,
    output logic [ 1:0] control_bresp_o,
    output logic        control_bvalid_o,
    input  logic        control_bready_i,
    input  logic [ 7:0] control_araddr_i,
    input  logic        control_arvalid_i,
    output logic        control_arready_o,
    output logic [31:0] control_rdata_o,
    output logic [ 1:0] control_rresp_o,
    output logic        control_rvalid_o,
    input  logic        control_rready_i,

    output logic [    IdBits-1:0] fetch_arid_o,
    output logic [          63:0] fetch_araddr_o,
    output logic [           7:0] fetch_arlen_o,
    output logic [           2:0] fetch_arsize_o,
    output logic [           1:0] fetch_arburst_o,
    output logic [           3:0] fetch_arcache_o,
    output logic [           2:0] fetch_arprot_o,
    output logic                  fetch_arvalid_o,
    input  logic                  fetch_arready_i,
    input  logic [    IdBits-1:0] fetch_rid_i,
    input  logic [8*BusBytes-1:0] fetch_rdata_i,
    input  logic [           1:0] fetch_rresp_i,
    input  logic                  fetch_rlast_i,
    input  logic                  fetch_rvalid_i,
    output logic                  fetch_rready_o,

    output logic [    IdBits-1:0] data_arid_o,
    output logic [          63:0] data_araddr_o,
    output logic [           7:0] data_arlen_o,
    output logic [           2:0] data_arsize_o,
    output logic [           1:0] data_arburst_o,
    output logic [           3:0] data_arcache_o,
    output logic [           2:0] data_arprot_o,
    output logic                  data_arvalid_o,
    input  logic                  data_arready_i,
    input  logic [    IdBits-1:0] data_rid_i,
    input  logic [8*BusBytes-1:0] data_rdata_i,
    input  logic [           1:0] data_rresp_i,
    input  logic                  data_rlast_i,
    input  logic                  data_rvalid_i,
    output logic                  data_rready_o,
    output logic [    IdBits-1:0] data_awid_o,
    output logic [          63:0] data_awaddr_o,
    output logic [           7:0] data_awlen_o,
    output logic [           2:0] data_awsize_o,
    output logic [           1:0] data_awburst_o,
    output logic [           3:0] data_awcache_o,
    output logic [           2:0] data_awprot_o,
    output logic                  data_awvalid_o,
    input  logic                  data_awready_i,
    output logic [8*BusBytes-1:0] data_wdata_o,
    output logic [  BusBytes-1:0] data_wstrb_o,
    output logic                  data_wlast_o,
    output logic                  data_wvalid_o,
    input  logic                  data_wready_i,
    input  logic [    IdBits-1:0] data_bid_i,
    input  logic [           1:0] data_bresp_i,
    input  logic                  data_bvalid_i,
    output logic                  data_bready_o,

    // For tracing; they may be left open. `trace_running_o` rises in a program's cycle 0. The
    // others have a bit per engine, which is set in the cycle of that name for its next
    // instruction.
    output logic         trace_running_o,
    output engine_mask_t trace_queued_o,
    output engine_mask_t trace_start_o,
    output engine_mask_t trace_issued_o,
    output engine_mask_t trace_end_o
);
  localparam logic [2:0] BeatSize = 3'($clog2(BusBytes));

  logic [3:0] cache;
  logic [1:0] protection;
  logic unused_ids;

  assign {fetch_arid_o, data_arid_o, data_awid_o} = {FetchId, DataId, DataId};
  assign unused_ids = ^{fetch_rid_i, data_rid_i, data_bid_i};
  assign {fetch_arcache_o, data_arcache_o, data_awcache_o} = {3{cache}};
  assign {fetch_arprot_o, data_arprot_o, data_awprot_o} = {1'b1, protection, {2{1'b0, protection}}};
  assign {control_bresp_o, control_rresp_o} = {2{AxiOkay}};
  assign {fetch_arsize_o, data_arsize_o, data_awsize_o} = {3{BeatSize}};
  assign {fetch_arburst_o, data_arburst_o, data_awburst_o} = {3{AxiIncrementing}};
  // Room for a response is reserved before it is asked for.
  assign data_bready_o = 1'b1;

  axi_read_request_t fetch_request, load_request;
  axi_read_reply_t fetch_reply, load_reply;
  axi_write_request_t store_request;
  axi_write_reply_t store_reply;

  assign {fetch_rready_o, fetch_arvalid_o, fetch_arlen_o, fetch_araddr_o} = fetch_request;
  assign {data_rready_o, data_arvalid_o, data_arlen_o, data_araddr_o} = load_request;
  assign {data_awvalid_o, data_awlen_o, data_awaddr_o, data_wvalid_o, data_wlast_o, data_wstrb_o,
          data_wdata_o} = store_request;
  assign fetch_reply =
      {fetch_arready_i, fetch_rvalid_i, fetch_rlast_i, fetch_rresp_i, fetch_rdata_i};
  assign load_reply = {data_arready_i, data_rvalid_i, data_rlast_i, data_rresp_i, data_rdata_i};
  assign store_reply = {data_awready_i, data_wready_i, data_bvalid_i, data_bresp_i};

  logic clear, halt, aborting, fetch_idle, fetch_error, core_idle, valid, take, uses_arguments;
  arguments_t arguments;
  logic [63:0] base, code;
  logic [31:0] count, fault_instruction;
  fault_t core_fault;
  instruction_t instruction;
  engine_mask_t target, dispatch, issued, issued_q, done, busy;

  systola_registers u_registers (
      .clk_i, .rst_ni, .irq_o,
      .awaddr_i           (control_awaddr_i),
      .awvalid_i          (control_awvalid_i),
      .awready_o          (control_awready_o),
      .wdata_i            (control_wdata_i),
      .wstrb_i            (control_wstrb_i),
      .wvalid_i           (control_wvalid_i),
      .wready_o           (control_wready_o),
      .bvalid_o           (control_bvalid_o),
      .bready_i           (control_bready_i),
      .araddr_i           (control_araddr_i),
      .arvalid_i          (control_arvalid_i),
      .arready_o          (control_arready_o),
      .rdata_o            (control_rdata_o),
      .rvalid_o           (control_rvalid_o),
      .rready_i           (control_rready_i),
      .clear_o            (clear),
      .running_o          (trace_running_o),
      .halt_o             (halt),
      .abort_o            (aborting),
      .cache_o            (cache),
      .protection_o       (protection),
      .base_o             (base),
      .code_o             (code),
      .count_o            (count),
      .arguments_o        (arguments),
      .idle_i             (fetch_idle && core_idle),
      .fault_i            (fetch_error ? FaultFetch : core_fault),
      .fault_instruction_i(fault_instruction),
      .busy_i             (busy)
  );

  systola_fetch u_fetch (
      .clk_i, .rst_ni,
      .clear_i      (clear),
      .enable_i     (trace_running_o && !halt),
      .address_i    (base + code),
      .count_i      (count),
      .idle_o       (fetch_idle),
      .error_o      (fetch_error),
      .axi_o        (fetch_request),
      .axi_i        (fetch_reply),
      .valid_o      (valid),
      .instruction_o(instruction),
      .target_o     (target),
      .uses_arguments_o(uses_arguments),
      .take_i       (take)
  );

  systola_core u_core (
      .clk_i, .rst_ni,
      .clear_i            (clear),
      .halt_i             (halt),
      .abort_i            (aborting),
      .idle_o             (core_idle),
      .fault_o            (core_fault),
      .fault_instruction_o(fault_instruction),
      .valid_i            (valid),
      .instruction_i      (instruction),
      .target_i           (target),
      .uses_arguments_i   (uses_arguments),
      .arguments_i        (arguments),
      .take_o             (take),
      .dispatch_o         (dispatch),
      .start_o            (trace_start_o),
      .issued_o           (issued),
      .done_o             (done),
      .busy_o             (busy),
      .base_i             (base),
      .load_axi_o         (load_request),
      .load_axi_i         (load_reply),
      .store_axi_o        (store_request),
      .store_axi_i        (store_reply)
  );

  always_ff @(posedge clk_i) begin
    {trace_queued_o, issued_q, trace_end_o} <= rst_ni ? {dispatch, issued, done} : '0;
  end
  assign trace_issued_o = issued_q & DmaEngines | issued & ~DmaEngines;
endmodule
