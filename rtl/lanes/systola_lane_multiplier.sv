// `mul`, in two cycles.
module systola_lane_multiplier
  import systola_float_pkg::*;
  import systola_lane_pkg::*;
  import systola_operator_pkg::*;
#(
    parameter op_mask_t Ops = '1
) (
    input  logic   clk_i,
    input  logic   run_i,
    input  op_t    op_i,
    input  float_t a_i,
    input  float_t b_i,
    output float_t result_o
);
  unrounded_t product_q;

  always_ff @(posedge clk_i) begin
    if (run_i && Ops[OpMul] && op_i == OpMul) begin
      result_o  <= round_product(product_q);
      product_q <= multiply(a_i, b_i);
    end
  end
endmodule
