// Hands instructions to their engines' queues, in order, and turns each wait from a distance into
// the number of completions that it still needs.
module systola_dispatch
  import systola_isa_pkg::*;
  import systola_pkg::*;
#(
    parameter type pending_t = logic  // holds all that an engine has yet to complete
) (
    input  logic clk_i,
    input  logic rst_ni,
    input  logic clear_i,
    // After a fault the remaining instructions are dropped. Those that are queued wait only for one
    // another, so they still finish.
    input  logic halt_i,
    output logic idle_o,

    input  logic         valid_i,
    input  engine_mask_t target_i,
    input  waits_t       waits_i,
    input  engine_mask_t drains_i,  // it waits for all before it on its engine
    output logic         take_o,
    output logic         illegal_o,
    output logic [31:0]  index_o,  // of that instruction in the program

    input  engine_mask_t           full_i,
    output engine_mask_t           push_o,
    input  engine_mask_t           done_i,
    output pending_t [Engines-1:0] needs_o,  // after those of this cycle
    output logic                   met_o
);
  engine_mask_t too_far, met, idle;
  wait_t waits[Engines];
  logic legal;

  assign waits[EngineLoad]   = waits_i.load;
  assign waits[EngineMatrix] = waits_i.matrix;
  assign waits[EngineVector] = waits_i.vector;
  assign waits[EngineStore]  = waits_i.store;

  for (genvar e = 0; e < Engines; e++) begin : g_engine
    localparam int Bits = 2 + ($bits(wait_t) > $bits(pending_t) ? $bits(wait_t) : $bits(pending_t));
    wait_t dispatched_q;  // up to the longest wait
    logic [Bits-1:0] next_q;  // the instructions that have yet to complete, and the next one
    logic [Bits-1:0] needs;
    wait_t distance;

    assign distance   = drains_i[e] ? wait_t'(1) : waits[e];
    assign needs      = next_q + ~Bits'(distance) + Bits'(!done_i[e]);
    assign met[e]     = distance == '0 || needs[Bits-1] || needs == '0;
    assign needs_o[e] = distance == '0 || needs[Bits-1] ? '0 : pending_t'(needs);
    assign too_far[e] = waits[e] > dispatched_q;
    assign idle[e]    = next_q == Bits'(1);

    always_ff @(posedge clk_i) begin
      if (push_o[e] && dispatched_q != '1) dispatched_q <= dispatched_q + 1'b1;
      if (push_o[e] != done_i[e]) next_q <= done_i[e] ? next_q - 1'b1 : next_q + 1'b1;
      if (!rst_ni || clear_i) {dispatched_q, next_q} <= {wait_t'(0), Bits'(1)};
    end
  end

  assign met_o     = &met;
  assign legal     = target_i != '0 && too_far == '0;
  assign illegal_o = valid_i && !halt_i && !legal;
  assign push_o    = valid_i && !halt_i && legal ? target_i & ~full_i : '0;
  assign take_o    = valid_i && (halt_i || (target_i & ~full_i) != '0);
  assign idle_o    = &idle;

  always_ff @(posedge clk_i) begin
    if (!rst_ni || clear_i) index_o <= '0;
    else if (take_o) index_o <= index_o + 1'b1;
  end
endmodule
