// A signal's past: bit i is that of i cycles ago.
module systola_wave #(
    parameter int Steps = 2
) (
    input  logic             clk_i,
    input  logic             rst_ni,
    input  logic             now_i,
    output logic [Steps-1:0] past_o
);
  logic [Steps-2:0] past_q;

  assign past_o = {past_q, now_i};
  always_ff @(posedge clk_i) past_q <= rst_ni ? past_o[Steps-2:0] : '0;
endmodule
