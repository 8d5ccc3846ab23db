// The table functions, in fourteen cycles. They share an interpolator and a rounder, and there are
// ROMs only for those in `Ops`. A product takes a cycle for its parts, and one for their sum.
// Its factors are unsigned: what a sign bit weighs is taken from the addend instead.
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
  // Each register's number is that of the cycle in which it shows.
  float_t argument1_q, argument2_q;
  logic [39:0] low2_q, high2_q;
  scaled_t scaled3_q;
  logic [23:0] position4_q;
  segment_t segment5_q;
  logic [16:0] offsets_q[5:7];
  logic [29:0] bases_q[6:8];
  slope_t gradient6_q, slope7_q;
  logic [C2Bits+7:0] low6_q, high6_q;
  logic [C1Bits+8:0] low8_q, high8_q;
  logic [29:0] value9_q;
  logic [35:0] whole9_q;
  logic signed [37:0] logarithm10_q;
  logic [37:0] parts10_q[3];
  logic [53:0] magnitude11_q;
  logic negative11_q;
  scale_t scale11_q;
  unrounded_t window12_q;
  normal_t normal13_q;
  note_t notes_q[3:13];

  always_ff @(posedge clk_i) begin
    if (run_i && op_i != OpNone) begin : stages
      op_mask_t op;
      logic [32:0] position;
      note_t note;
      op       = Ops & op_bit(op_i);
      position = position_of(scaled3_q);
      note     = note_of(op, argument2_q);

      result_o <= result_of(op, notes_q[13], normal13_q);
      normal13_q <= normalise_window(window12_q);
      window12_q <= to_window(negative11_q, 96'(magnitude11_q), scale11_q);
      magnitude11_q <= op[OpLog] ? {16'b0, logarithm10_q < 0 ? -logarithm10_q : logarithm10_q}
          : 54'(parts10_q[0]) + 54'({parts10_q[1], 8'b0}) + {parts10_q[2], 16'b0};
      negative11_q <= (op[OpLog] && logarithm10_q < 0) || notes_q[10].sign;
      scale11_q <= scale_of_result(op, notes_q[10].power);
      logarithm10_q <=
          38'(whole9_q) + 38'(value9_q) + (notes_q[9].power < 0 ? -(38'(Ln2) << 8) : '0);
      whole9_q <= 36'(notes_q[8].power[7:0]) * 36'(Ln2);
      value9_q <= 30'(({bases_q[8], 17'b0} + 47'(low8_q) + 47'({high8_q, 9'b0})) >> 17);
      low8_q <= slope7_q[C1Bits-1:0] * $bits(low8_q)'(offsets_q[7][8:0]);
      high8_q <= slope7_q[C1Bits-1:0] * $bits(high8_q)'(offsets_q[7][16:9]);
      slope7_q <= slope_t'(
          (48'({gradient6_q, 17'b0}) + 48'(low6_q) + 48'({high6_q, 9'b0})) >> 17);
      low6_q <= segment5_q.c2[C2Bits-2:0] * $bits(low6_q)'(offsets_q[5][8:0]);
      high6_q <= segment5_q.c2[C2Bits-2:0] * $bits(high6_q)'(offsets_q[5][16:9]);
      gradient6_q <= slope_t'(segment5_q.c1) -
          (segment5_q.c2 < 0 ? slope_t'(offsets_q[5]) << (C2Bits - 18) : '0);
      segment5_q <= read_rom(curve_of(op, notes_q[4].power[0]), position4_q[23:17]);
      position4_q <= position[23:0];
      scaled3_q <= scale_argument(op, argument2_q, 32'(({high2_q, 16'b0} + 56'(low2_q)) >> 24));
      low2_q <= 40'({1'b1, argument1_q.fraction}) * 40'(Log2E[15:0]);
      high2_q <= 40'({1'b1, argument1_q.fraction}) * 40'(Log2E[31:16]);

      // Arrays come last: version 5.032 of Verilator loses a write to one if a call follows it.
      for (int i = 0; i < 3; i++) parts10_q[i] <= 38'(value9_q) * 38'(notes_q[9].factor[8*i+:8]);
      bases_q[8]   <= bases_q[7] - (slope7_q < 0 ? 30'(offsets_q[7]) << (C1Bits - 17) : '0);
      bases_q[7]   <= bases_q[6];
      bases_q[6]   <= segment5_q.c0;
      offsets_q[7] <= offsets_q[6];
      offsets_q[6] <= offsets_q[5];
      offsets_q[5] <= position4_q[16:0];
      for (int i = 13; i > 3; i--) notes_q[i] <= notes_q[i-1];
      if (op[OpExp]) notes_q[4].power <= position[32:24];
      notes_q[3]  <= note;
      argument2_q <= argument1_q;
      argument1_q <= a_i;
    end
  end
endmodule
