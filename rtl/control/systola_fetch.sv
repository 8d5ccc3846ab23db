// Reads the program ahead of dispatch, an instruction per burst.
module systola_fetch
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic        clk_i,
    input  logic        rst_ni,
    input  logic        clear_i,    // a program begins in the next cycle
    input  logic        enable_i,
    input  logic [63:0] address_i,  // of its first instruction
    input  logic [31:0] count_i,
    output logic        idle_o,     // nothing is in flight, and nothing more will be
    output logic        error_o,

    output axi_read_request_t axi_o,
    input  axi_read_reply_t   axi_i,

    output logic         valid_o,
    output instruction_t instruction_o,
    output engine_mask_t target_o,  // its engine, or none for an unknown opcode
    output logic         uses_arguments_o,
    output logic         awaits_o,
    input  logic         take_i
);
  localparam int Beats = InstructionBytes / BusBytes;
  typedef logic [$clog2(FetchDepth+1)-1:0] level_t;

  logic [31:0] left_q;  // to request
  logic [63:0] address_q;
  level_t in_flight_q;  // requested and not yet taken
  logic requesting_q, accepted, has_more, has_room, unused_full;
  instruction_t arriving;

  assign axi_o.ar = '{valid: requesting_q, len: 8'(Beats - 1), addr: address_q};
  assign axi_o.rready = 1'b1;  // room is reserved before it is asked for
  assign accepted = requesting_q && axi_i.arready;
  assign has_more = left_q != 32'(accepted);
  assign has_room = take_i || in_flight_q != level_t'(accepted ? FetchDepth - 1 : FetchDepth);
  assign idle_o = !requesting_q && in_flight_q == '0;
  assign error_o = axi_i.rvalid && axi_i.rresp != AxiOkay;

  always_ff @(posedge clk_i) begin
    // AXI does not let a request be withdrawn, even when the program is being stopped.
    requesting_q <= (requesting_q && !accepted) || (enable_i && has_more && has_room);
    if (accepted != take_i) in_flight_q <= accepted ? in_flight_q + 1'b1 : in_flight_q - 1'b1;
    if (accepted) begin
      left_q    <= left_q - 1'b1;
      address_q <= address_q + 64'(InstructionBytes);
    end
    if (clear_i) begin
      left_q       <= count_i;
      address_q    <= address_i;
      requesting_q <= count_i != '0;
    end
    if (!rst_ni) {requesting_q, in_flight_q} <= '0;
  end

  if (Beats == 1) begin : g_one_beat
    assign arriving = axi_i.rdata;
  end else begin : g_beats
    logic [8*BusBytes*(Beats-1)-1:0] earlier_q;
    assign arriving = {axi_i.rdata, earlier_q};
    always_ff @(posedge clk_i) begin
      if (axi_i.rvalid) earlier_q <= arriving[8*InstructionBytes-1:8*BusBytes];
    end
  end

  opcode_t opcode;
  logic awaits;
  engine_mask_t target;
  /* verilator lint_off UNUSEDSIGNAL */
  affines_t affines;
  /* verilator lint_on UNUSEDSIGNAL */
  assign affines = affines_of(arriving[$bits(header_t)-1:0]);

  assign opcode = arriving[$bits(opcode_t)-1:0];
  assign target = engine_mask_t'(semantics_of(opcode) != SemanticsNone) << engine_of(opcode);

  assign awaits_o = HasAwait && awaits;

  typedef logic [Engines+8*InstructionBytes+1:0] entry_t;

  systola_fifo #(.data_t(entry_t), .Depth(FetchDepth)) u_buffer (
      .clk_i, .rst_ni,
      .push_i(axi_i.rvalid && axi_i.rlast),
      .data_i({affines[0].sets != AffineFieldNone || affines[1].sets != AffineFieldNone,
               HasAwait && semantics_of(opcode) == SemanticsAwait, target, arriving}),
      .full_o(unused_full),
      .pop_i (take_i),
      .valid_o,
      .data_o({uses_arguments_o, awaits, target_o, instruction_o})
  );
endmodule
