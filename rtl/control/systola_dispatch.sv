// Hands instructions to their engines' queues, in order, and turns each wait from a distance into
// a count of completions.
module systola_dispatch
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic clk_i,
    input  logic rst_ni,
    input  logic clear_i,
    // After a fault the remaining instructions are dropped. Those that are queued wait only for one
    // another, so they still finish.
    input  logic halt_i,
    output logic idle_o,

    input  logic        valid_i,
    input  header_t     header_i,
    output logic        take_o,
    output logic        illegal_o,
    output logic [31:0] index_o,  // of that instruction in the program

    input  engine_mask_t   full_i,
    output engine_mask_t   push_o,
    output engine_counts_t needs_o,
    input  engine_mask_t   done_i,
    output engine_counts_t completed_o
);
  engine_counts_t dispatched_q;
  engine_mask_t target, too_far;
  wait_t waits[Engines];
  logic legal;

  assign waits[EngineLoad]   = header_i.waits.load;
  assign waits[EngineMatrix] = header_i.waits.matrix;
  assign waits[EngineVector] = header_i.waits.vector;
  assign waits[EngineStore]  = header_i.waits.store;

  for (genvar e = 0; e < Engines; e++) begin : g_engine
    assign needs_o[e] = waits[e] == '0 ? '0 : dispatched_q[e] - 32'(waits[e]) + 1;
    assign too_far[e] = 32'(waits[e]) > dispatched_q[e];

    always_ff @(posedge clk_i) begin
      if (!rst_ni || clear_i) begin
        dispatched_q[e] <= '0;
        completed_o[e]  <= '0;
      end else begin
        dispatched_q[e] <= dispatched_q[e] + 32'(push_o[e]);
        completed_o[e]  <= completed_o[e] + 32'(done_i[e]);
      end
    end
  end

  assign target    = engine_mask_t'(1) << engine_of(header_i.opcode);
  assign legal     = semantics_of(header_i.opcode) != SemanticsNone && too_far == '0;
  assign illegal_o = valid_i && !halt_i && !legal;
  assign push_o    = valid_i && !halt_i && legal ? target & ~full_i : '0;
  assign take_o    = valid_i && (halt_i || push_o != '0);
  assign idle_o    = dispatched_q == completed_o;

  always_ff @(posedge clk_i) begin
    if (!rst_ni || clear_i) index_o <= '0;
    else index_o <= index_o + 32'(take_o);
  end
endmodule
