// One field's dependence on an argument register. The multiplier takes a digit of the scale in each
// cycle, which is slow but small: dispatch holds such an instruction for AffineCycles.
module systola_affine
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic       clk_i,
    input  logic [6:0] phase_i,  // one bit for each of the first cycles of the hold
    input  arguments_t arguments_i,
    input  affine_t    affine_i,
    input  amount_t    field_i,  // as the instruction has it
    output amount_t    field_o,
    output logic       skips_o   // in the last phase
);
  logic [$bits(argument_value_t):0] difference_q;
  logic [15:0] digits_q;
  amount_t amount_q, field_q, moved_q;
  logic is_less_q, is_idle_q, moves;

  assign moves   = affine_i.sets == AffineFieldDramAddress;
  assign skips_o = is_idle_q && !moves && affine_i.sets != AffineFieldNone;

  always_ff @(posedge clk_i) begin
    if (phase_i[0]) begin
      difference_q <= {1'b0, arguments_i[affine_i.argument]} - {1'b0, affine_i.from};
      digits_q     <= 16'(affine_i.scale);
      amount_q     <= '0;
    end
    if (phase_i[4:1] != '0) begin
      amount_q  <= (amount_q << 4) + amount_t'(argument_value_t'(difference_q)) * digits_q[15:12];
      digits_q  <= digits_q << 4;
      field_q   <= field_i;
      is_idle_q <= difference_q[$bits(argument_value_t)] || difference_q == '0;
    end
    if (phase_i[5]) {moved_q, is_less_q} <= {field_q + amount_q, amount_q < field_q};
    if (phase_i[6]) field_o <= moves ? moved_q : is_less_q ? amount_q : field_q;
  end
endmodule
