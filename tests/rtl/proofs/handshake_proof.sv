// `broken_o` can never rise: on each of the six channels that the NPU drives, what is offered stays
// until it is taken, whatever the instructions, the bus and the host do. And a STORE that an
// abort may reset offers nothing.
module handshake_proof
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic              clk_i,
    input  logic [15:0]       any_i,
    input  logic [63:0]       word_i,
    input  indexed_transfer_t fields_i,
    input  axi_read_reply_t   read_i,
    input  axi_write_reply_t  write_i,
    output logic              broken_o
);
  logic awake_q = 1'b0, aborting_q = 1'b0;
  axi_read_request_t fetch, load;
  axi_write_request_t store;
  logic [31:0] rdata;
  logic fetch_idle, load_ready, store_ready, store_quiet, bvalid, rvalid;

  /* verilator lint_off PINMISSING */
  systola_fetch u_fetch (
      .clk_i, .rst_ni(awake_q), .clear_i(any_i[0] && fetch_idle), .enable_i(any_i[1]),
      .address_i(word_i), .count_i(word_i[31:0]), .idle_o(fetch_idle), .axi_o(fetch), .axi_i(read_i),
      .take_i(any_i[2]));
  systola_load u_load (
      .clk_i, .rst_ni(awake_q), .ready_o(load_ready), .start_i(any_i[3] && load_ready),
      .gather_i(any_i[4]), .fields_i, .abort_i(aborting_q), .base_i(word_i),
      .axi_o(load), .axi_i(read_i), .index_data_i(word_i[31:0]));
  systola_store u_store (
      .clk_i, .rst_ni(awake_q), .ready_o(store_ready), .start_i(any_i[5] && store_ready),
      .fields_i(fields_i.transfer), .abort_i(aborting_q), .quiet_o(store_quiet), .base_i(word_i),
      .axi_o(store), .axi_i(write_i), .read_data_i((8 * BusBytes)'(word_i)));
  systola_registers u_registers (
      .clk_i, .rst_ni(awake_q), .awaddr_i(word_i[7:0]), .awvalid_i(any_i[6]), .wdata_i(word_i[63:32]),
      .wstrb_i(word_i[11:8]), .wvalid_i(any_i[7]), .bvalid_o(bvalid), .bready_i(any_i[8]),
      .araddr_i(word_i[19:12]), .arvalid_i(any_i[9]), .rdata_o(rdata), .rvalid_o(rvalid),
      .rready_i(any_i[10]), .idle_i(any_i[11]), .fault_i(fault_t'(word_i[23:20])),
      .fault_core_i('0), .fault_instruction_i(word_i[31:0]), .busy_i(word_i[27:24]));
  /* verilator lint_on PINMISSING */

  localparam int Channels = 6;
  typedef logic [$bits(axi_write_request_t)-1:0] offer_t;  // with `valid` in its lowest bit

  offer_t offers[Channels], offers_q[Channels];
  logic [Channels-1:0] taken, stalled_q = '0, changed;

  assign offers = '{
      offer_t'({fetch.ar, fetch.ar.valid}), offer_t'({load.ar, load.ar.valid}),
      offer_t'({store.aw, store.aw.valid}),
      offer_t'({store.wdata, store.wstrb, store.wlast, store.wvalid}), offer_t'(bvalid),
      offer_t'({rdata, rvalid})};
  assign taken = {any_i[10], any_i[8], write_i.wready, write_i.awready, {2{read_i.arready}}};

  for (genvar c = 0; c < Channels; c++) begin : g_channel
    always_ff @(posedge clk_i) begin
      offers_q[c]  <= offers[c];
      stalled_q[c] <= awake_q && offers[c][0] && !taken[c];
    end
    assign changed[c] = stalled_q[c] && offers[c] != offers_q[c];
  end

  logic aborted_q = 1'b0;

  always_ff @(posedge clk_i) begin
    awake_q    <= 1'b1;
    aborting_q <= aborting_q || (awake_q && any_i[12]);
    aborted_q  <= aborting_q;
  end

  assign broken_o = changed != '0 || (aborted_q && store_quiet && (store.aw.valid || store.wvalid));
endmodule
