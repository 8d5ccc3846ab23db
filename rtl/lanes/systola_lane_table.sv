// The table functions, in three cycles. They share an interpolator and a rounder, and there are
// ROMs only for those in `Ops`.
module systola_lane_table
  import systola_float_pkg::*;
  import systola_lane_pkg::*;
  import systola_rom_pkg::*;
  import systola_table_pkg::*;
#(
    parameter op_mask_t Ops = '1
) (
    input  logic   clk_i,
    input  logic   run_i,
    input  op_t    op_i,
    input  float_t a_i,
    output float_t result_o
);
  float_t interpolating_q, rounding_q;  // the argument, as it passes those stages
  reduced_t reduced_q;
  power_t power_q;
  logic [29:0] value_q;

  always_ff @(posedge clk_i) begin
    if (run_i && op_i != OpNone) begin : stages
      op_mask_t op;
      float_t   argument;
      segment_t segment;
      op       = Ops & op_bit(op_i);
      argument = a_i;
      segment  = read_rom(curve_of(op, reduced_q.power[0]), reduced_q.position[23:17]);

      result_o <= reconstruct(op, rounding_q, power_q, value_q);

      rounding_q <= interpolating_q;
      power_q    <= reduced_q.power;
      value_q    <= interpolate(segment, reduced_q.position[16:0]);

      interpolating_q <= argument;
      reduced_q       <= reduce_argument(op, argument);
    end
  end
endmodule
