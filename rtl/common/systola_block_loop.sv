// A loop with its offset, as `systola_loop` and `systola_offset` are, that can go back to a step
// which it has marked.
module systola_block_loop #(
    parameter int Bits       = 16,
    parameter int OffsetBits = 16
) (
    input  logic                  clk_i,
    input  logic                  load_i,        // between two passes
    input  logic [      Bits-1:0] load_count_i,
    input  logic [      Bits-1:0] count_i,       // the same, from the next cycle on
    input  logic [OffsetBits-1:0] stride_i,
    input  logic                  advance_i,
    input  logic                  mark_i,        // the step that it is at after this cycle
    input  logic                  rewind_i,
    output logic                  last_o,
    output logic [OffsetBits-1:0] offset_o
);
  typedef struct packed {
    logic                  last;
    logic [Bits-1:0]       next_step;  // from 2
    logic [OffsetBits-1:0] offset;
  } state_t;

  state_t state_q, marked_q, stepped, advanced;
  logic single_q;

  assign {last_o, offset_o} = {state_q.last, state_q.offset};
  assign stepped = {state_q.next_step == count_i, state_q.next_step + 1'b1, offset_o + stride_i};
  assign advanced = !advance_i ? state_q : last_o ? {single_q, Bits'(2), OffsetBits'(0)} : stepped;

  always_ff @(posedge clk_i) begin
    state_q <= rewind_i ? marked_q : advanced;
    if (mark_i) marked_q <= advanced;
    if (load_i) begin
      single_q            <= load_count_i == Bits'(1);
      {state_q, marked_q} <= {2{load_count_i == Bits'(1), Bits'(2), OffsetBits'(0)}};
    end
  end
endmodule
