// `add` and `sub`, in two cycles.
module systola_lane_adder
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
  unrounded_t sum_q;

  always_ff @(posedge clk_i) begin
    if (run_i && op_i != OpNone) begin
      result_o <= round_sum(sum_q);
      sum_q    <= align_and_add(Ops[OpSub] && op_i == OpSub, a_i, b_i);
    end
  end
endmodule
