// Delays a value by a fixed number of cycles, which may be none. It has no reset.
module systola_delay #(
    parameter int Bits   = 1,
    parameter int Cycles = 1
) (
    input  logic            clk_i,
    input  logic [Bits-1:0] data_i,
    output logic [Bits-1:0] data_o
);
  if (Cycles == 0) begin : g_wire
    logic unused_clk;
    assign unused_clk = clk_i;
    assign data_o = data_i;
  end else if (Cycles == 1) begin : g_register
    always_ff @(posedge clk_i) data_o <= data_i;
  end else begin : g_chain
    logic [Cycles-1:0][Bits-1:0] stages_q;
    always_ff @(posedge clk_i) stages_q <= {stages_q[Cycles-2:0], data_i};
    assign data_o = stages_q[Cycles-1];
  end
endmodule
