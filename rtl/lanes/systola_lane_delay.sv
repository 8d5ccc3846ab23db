// Keeps a value in step with a longer path through a lane's operators.
module systola_lane_delay
  import systola_float_pkg::*;
#(
    parameter int Cycles = 1
) (
    input  logic   clk_i,
    input  logic   run_i,
    input  float_t data_i,
    output float_t data_o
);
  localparam int Bits = 32 * Cycles;

  logic [Bits-1:0] stages_q;

  always_ff @(posedge clk_i) begin
    if (run_i) stages_q <= Bits'({stages_q, data_i});
  end

  assign data_o = stages_q[Bits-1-:32];
endmodule
