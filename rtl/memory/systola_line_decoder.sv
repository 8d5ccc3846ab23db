// Finds the even and the odd line that an access touches. It is at most a line long, so it needs at
// most one of each.
module systola_line_decoder
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  access_t access_i,
    output logic    enable_o[2],
    output pair_t   pair_o  [2]
);
  logic [$bits(pair_t):0] low, high;

  assign low  = $bits(low)'((access_i.address + bytes_t'(access_i.first)) >> LineBits);
  assign high = $bits(high)'((access_i.address + bytes_t'(access_i.limit) - 1'b1) >> LineBits);

  for (genvar half = 0; half < 2; half++) begin : g_half
    assign enable_o[half] = access_i.valid && (low[0] == 1'(half) || high[0] == 1'(half));
    assign pair_o[half]   = low[0] == 1'(half) ? low[$bits(pair_t):1] : high[$bits(pair_t):1];
  end
endmodule
