// The Systola NPU. It has one clock and a synchronous reset, an AXI-Lite slave for control, and
// for each core a read-only AXI4 master for instructions and an AXI4 master for data. Each master
// uses one ID, and so gets its responses in order.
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

    // Each has core 0's signal in its low bits, and the other cores' above it.
    output logic [    Cores*IdBits-1:0] fetch_arid_o,
    output logic [        Cores*64-1:0] fetch_araddr_o,
    output logic [         Cores*8-1:0] fetch_arlen_o,
    output logic [         Cores*3-1:0] fetch_arsize_o,
    output logic [         Cores*2-1:0] fetch_arburst_o,
    output logic [         Cores*4-1:0] fetch_arcache_o,
    output logic [         Cores*3-1:0] fetch_arprot_o,
    output logic [           Cores-1:0] fetch_arvalid_o,
    input  logic [           Cores-1:0] fetch_arready_i,
    input  logic [    Cores*IdBits-1:0] fetch_rid_i,
    input  logic [Cores*8*BusBytes-1:0] fetch_rdata_i,
    input  logic [         Cores*2-1:0] fetch_rresp_i,
    input  logic [           Cores-1:0] fetch_rlast_i,
    input  logic [           Cores-1:0] fetch_rvalid_i,
    output logic [           Cores-1:0] fetch_rready_o,

    output logic [    Cores*IdBits-1:0] data_arid_o,
    output logic [        Cores*64-1:0] data_araddr_o,
    output logic [         Cores*8-1:0] data_arlen_o,
    output logic [         Cores*3-1:0] data_arsize_o,
    output logic [         Cores*2-1:0] data_arburst_o,
    output logic [         Cores*4-1:0] data_arcache_o,
    output logic [         Cores*3-1:0] data_arprot_o,
    output logic [           Cores-1:0] data_arvalid_o,
    input  logic [           Cores-1:0] data_arready_i,
    input  logic [    Cores*IdBits-1:0] data_rid_i,
    input  logic [Cores*8*BusBytes-1:0] data_rdata_i,
    input  logic [         Cores*2-1:0] data_rresp_i,
    input  logic [           Cores-1:0] data_rlast_i,
    input  logic [           Cores-1:0] data_rvalid_i,
    output logic [           Cores-1:0] data_rready_o,
    output logic [    Cores*IdBits-1:0] data_awid_o,
    output logic [        Cores*64-1:0] data_awaddr_o,
    output logic [         Cores*8-1:0] data_awlen_o,
    output logic [         Cores*3-1:0] data_awsize_o,
    output logic [         Cores*2-1:0] data_awburst_o,
    output logic [         Cores*4-1:0] data_awcache_o,
    output logic [         Cores*3-1:0] data_awprot_o,
    output logic [           Cores-1:0] data_awvalid_o,
    input  logic [           Cores-1:0] data_awready_i,
    output logic [Cores*8*BusBytes-1:0] data_wdata_o,
    output logic [  Cores*BusBytes-1:0] data_wstrb_o,
    output logic [           Cores-1:0] data_wlast_o,
    output logic [           Cores-1:0] data_wvalid_o,
    input  logic [           Cores-1:0] data_wready_i,
    input  logic [    Cores*IdBits-1:0] data_bid_i,
    input  logic [         Cores*2-1:0] data_bresp_i,
    input  logic [           Cores-1:0] data_bvalid_i,
    output logic [           Cores-1:0] data_bready_o,

    // For tracing; they may be left open. `trace_running_o` rises in a program's cycle 0. The
    // others have a bit per engine, which is set in the cycle of that name for its next
    // instruction.
    output logic                     trace_running_o,
    output logic [Cores*Engines-1:0] trace_queued_o,
    output logic [Cores*Engines-1:0] trace_start_o,
    output logic [Cores*Engines-1:0] trace_issued_o,
    output logic [Cores*Engines-1:0] trace_end_o
);
  localparam logic [2:0] BeatSize = 3'($clog2(BusBytes));

  logic [3:0] cache;
  logic [1:0] protection;
  logic unused_ids;

  assign {fetch_arid_o, data_arid_o, data_awid_o} = {{Cores{FetchId}}, {2 * Cores{DataId}}};
  assign unused_ids = ^{fetch_rid_i, data_rid_i, data_bid_i};
  assign {fetch_arcache_o, data_arcache_o, data_awcache_o} = {3 * Cores{cache}};
  assign fetch_arprot_o = {Cores{1'b1, protection}};
  assign {data_arprot_o, data_awprot_o} = {2 * Cores{1'b0, protection}};
  assign {control_bresp_o, control_rresp_o} = {2{AxiOkay}};
  assign {fetch_arsize_o, data_arsize_o, data_awsize_o} = {3 * Cores{BeatSize}};
  assign {fetch_arburst_o, data_arburst_o, data_awburst_o} = {3 * Cores{AxiIncrementing}};
  // Room for a response is reserved before it is asked for.
  assign data_bready_o = '1;

  typedef struct packed {
    fault_t      code;
    logic [3:0]  core;
    logic [31:0] instruction;
  } failure_t;

  logic clear, halt, aborting;
  arguments_t arguments;
  logic [63:0] base, code;
  logic [Cores:0][31:0] starts;  // the last is the number of instructions
  logic [Cores-1:0] idle;
  engine_mask_t [Cores-1:0] busy;
  progress_t [Cores-1:0] progress;
  failure_t failures[Cores], failure;

  always_comb begin
    failure = failures[Cores-1];
    for (int c = Cores - 2; c >= 0; c--) begin
      if (failures[c].code != FaultNone) failure = failures[c];
    end
  end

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
      .count_o            (starts[Cores]),
      .arguments_o        (arguments),
      .core_starts_o      (starts[Cores-1:0]),
      .idle_i             (&idle),
      .fault_i            (failure.code),
      .fault_core_i       (failure.core),
      .fault_instruction_i(failure.instruction),
      .busy_i             (busy)
  );

  for (genvar c = 0; c < Cores; c++) begin : g_core
    axi_read_request_t fetch_request, load_request;
    axi_read_reply_t fetch_reply, load_reply;
    axi_write_request_t store_request;
    axi_write_reply_t store_reply;

    assign {fetch_rready_o[c], fetch_arvalid_o[c], fetch_arlen_o[8*c+:8], fetch_araddr_o[64*c+:64]} =
        fetch_request;
    assign {data_rready_o[c], data_arvalid_o[c], data_arlen_o[8*c+:8], data_araddr_o[64*c+:64]} =
        load_request;
    assign {data_awvalid_o[c], data_awlen_o[8*c+:8], data_awaddr_o[64*c+:64], data_wvalid_o[c],
            data_wlast_o[c], data_wstrb_o[BusBytes*c+:BusBytes],
            data_wdata_o[8*BusBytes*c+:8*BusBytes]} = store_request;
    assign fetch_reply = {fetch_arready_i[c], fetch_rvalid_i[c], fetch_rlast_i[c],
                          fetch_rresp_i[2*c+:2], fetch_rdata_i[8*BusBytes*c+:8*BusBytes]};
    assign load_reply = {data_arready_i[c], data_rvalid_i[c], data_rlast_i[c],
                         data_rresp_i[2*c+:2], data_rdata_i[8*BusBytes*c+:8*BusBytes]};
    assign store_reply =
        {data_awready_i[c], data_wready_i[c], data_bvalid_i[c], data_bresp_i[2*c+:2]};

    logic fetch_idle, fetch_error, core_idle, fetched, take, uses_arguments, awaits;
    logic [63:0] address;
    logic [31:0] count, fault_instruction;
    fault_t core_fault;
    instruction_t instruction;
    engine_mask_t target, dispatch, dispatch_q, issued, issued_q, done, done_q;

    // The host takes longer than a cycle from one register to the next, so a start finds these
    // settled.
    systola_delay #(.Bits(96), .Cycles(c == 0 ? 0 : 1)) u_code (
        .clk_i,
        .data_i({base + code + 64'(starts[c]) * 64'(InstructionBytes), starts[c+1] - starts[c]}),
        .data_o({address, count})
    );

    systola_fetch u_fetch (
        .clk_i, .rst_ni,
        .clear_i         (clear),
        .enable_i        (trace_running_o && !halt),
        .address_i       (address),
        .count_i         (count),
        .idle_o          (fetch_idle),
        .error_o         (fetch_error),
        .axi_o           (fetch_request),
        .axi_i           (fetch_reply),
        .valid_o         (fetched),
        .instruction_o   (instruction),
        .target_o        (target),
        .uses_arguments_o(uses_arguments),
        .awaits_o        (awaits),
        .take_i          (take)
    );

    systola_core u_core (
        .clk_i, .rst_ni,
        .clear_i            (clear),
        .halt_i             (halt),
        .abort_i            (aborting),
        .idle_o             (core_idle),
        .fault_o            (core_fault),
        .fault_instruction_o(fault_instruction),
        .valid_i            (fetched),
        .instruction_i      (instruction),
        .target_i           (target),
        .uses_arguments_i   (uses_arguments),
        .awaits_i           (awaits),
        .arguments_i        (arguments),
        .take_o             (take),
        .dispatch_o         (dispatch),
        .start_o            (trace_start_o[Engines*c+:Engines]),
        .issued_o           (issued),
        .done_o             (done),
        .busy_o             (busy[c]),
        .progress_o         (progress[c]),
        .progress_i         (progress),
        .base_i             (base),
        .load_axi_o         (load_request),
        .load_axi_i         (load_reply),
        .store_axi_o        (store_request),
        .store_axi_i        (store_reply)
    );

    assign idle[c] = fetch_idle && core_idle;
    assign failures[c] = '{fetch_error ? FaultFetch : core_fault, 4'(c), fault_instruction};

    always_ff @(posedge clk_i) begin
      {dispatch_q, issued_q, done_q} <= rst_ni ? {dispatch, issued, done} : '0;
    end
    assign trace_queued_o[Engines*c+:Engines] = dispatch_q;
    assign trace_issued_o[Engines*c+:Engines] = issued_q & DmaEngines | issued & ~DmaEngines;
    assign trace_end_o[Engines*c+:Engines] = done_q;
  end
endmodule
