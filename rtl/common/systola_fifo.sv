// A queue. What is pushed can be popped from the next cycle, and a popped place is free from the
// next.
module systola_fifo
  import systola_pkg::*;
#(
    parameter type data_t = logic,
    parameter int  Depth  = 2
) (
    input  logic  clk_i,
    input  logic  rst_ni,
    input  logic  push_i,
    input  data_t data_i,
    output logic  full_o,
    input  logic  pop_i,
    output logic  valid_o,
    output data_t data_o
);
  typedef logic [index_bits(Depth)-1:0] pointer_t;
  typedef logic [$clog2(Depth+1)-1:0] level_t;

  data_t entries_q[Depth];
  pointer_t head_q, tail_q;
  level_t level_q;

  function automatic pointer_t next(pointer_t pointer);
    return pointer == pointer_t'(Depth - 1) ? '0 : pointer + 1'b1;
  endfunction

  assign full_o  = level_q == level_t'(Depth);
  assign valid_o = level_q != '0;
  assign data_o  = entries_q[head_q];

  always_ff @(posedge clk_i) begin
    if (push_i) entries_q[tail_q] <= data_i;
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      head_q  <= '0;
      tail_q  <= '0;
      level_q <= '0;
    end else begin
      if (push_i) tail_q <= next(tail_q);
      if (pop_i) head_q <= next(head_q);
      level_q <= level_q + level_t'(push_i) - level_t'(pop_i);
    end
  end

`ifndef SYNTHESIS
  NoOverflow : assert property (@(posedge clk_i) disable iff (!rst_ni) push_i |-> !full_o);
  NoUnderflow : assert property (@(posedge clk_i) disable iff (!rst_ni) pop_i |-> valid_o);
`endif
endmodule
