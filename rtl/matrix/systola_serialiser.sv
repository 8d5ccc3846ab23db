// Takes a line of operands at once, and gives the first in that cycle, the others in the cycles
// after it, and then zeros. Several that load in turn transpose a tile, and skew it too.
module systola_serialiser
  import systola_pkg::*;
#(
    parameter int Length = 2
) (
    input  logic                         clk_i,
    input  logic                         load_i,
    input  array_operand_t [Length-1:0] line_i,
    output array_operand_t               operand_o
);
  array_operand_t [Length-2:0] rest_q;
  array_operand_t [Length-1:0] line;

  assign line      = load_i ? line_i : {array_operand_t'(0), rest_q};
  assign operand_o = line[0];
  always_ff @(posedge clk_i) rest_q <= line[Length-1:1];
endmodule
