// An engine's instructions, in order. The first starts once the engine is ready for it and every
// engine has completed as many instructions as it needs. A skipped one never reaches the engine,
// and is done in the next cycle.
module systola_queue
  import systola_isa_pkg::*;
  import systola_pkg::*;
#(
    parameter type fields_t  = logic,
    parameter type pending_t = logic
) (
    input  logic                   clk_i,
    input  logic                   rst_ni,
    input  logic                   push_i,
    input  fields_t                fields_i,
    input  logic                   skips_i,
    // The completions that it needs after this cycle's, and whether those are none.
    input  pending_t [Engines-1:0] needs_i,
    input  logic                   met_i,
    output logic                   full_o,
    input  engine_mask_t           done_i,
    input  logic                   ready_i,
    output logic                   start_o,
    output logic                   taken_o,    // it starts, or is skipped
    output logic                   skipped_o,  // in the cycle before
    output fields_t                fields_o
);
  typedef logic [QueueDepth-1:0] places_t;

  places_t head_q, tail_q, met_q;  // the first two have one bit set
  logic valid, skips;

  typedef logic [$bits(fields_t):0] entry_t;
  systola_fifo #(.data_t(entry_t), .Depth(QueueDepth)) u_fifo (
      .clk_i, .rst_ni, .push_i, .data_i({skips_i, fields_i}), .full_o, .pop_i(taken_o),
      .valid_o(valid), .data_o({skips, fields_o}));

  assign taken_o = valid && !skipped_o && ready_i && (met_q & head_q) != '0;
  assign start_o = valid && !skipped_o && !skips && ready_i && (met_q & head_q) != '0;
  always_ff @(posedge clk_i) skipped_o <= rst_ni && taken_o && skips;

  // Every place counts its own needs down, so that the next can start right behind the head.
  // The next free place takes whatever is offered, since `push_i` comes late in the cycle.
  pending_t [Engines-1:0] needs_q[QueueDepth];

  for (genvar i = 0; i < QueueDepth; i++) begin : g_place
    always_ff @(posedge clk_i) begin
      if (!full_o && tail_q[i]) begin
        needs_q[i] <= needs_i;
        met_q[i]   <= met_i;
      end else if (done_i != '0 && !met_q[i]) begin : count_down
        logic met;
        met = 1'b1;
        for (int e = 0; e < Engines; e++) begin
          if (done_i[e] && needs_q[i][e] != '0) needs_q[i][e] <= needs_q[i][e] - 1'b1;
          met = met && needs_q[i][e] <= pending_t'(done_i[e]);
        end
        met_q[i] <= met;
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (taken_o) head_q <= head_q << 1 | head_q >> (QueueDepth - 1);
    if (push_i) tail_q <= tail_q << 1 | tail_q >> (QueueDepth - 1);
    if (!rst_ni) {head_q, tail_q} <= {2{places_t'(1)}};
  end
endmodule
