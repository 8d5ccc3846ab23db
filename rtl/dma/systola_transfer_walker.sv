// Walks a transfer's runs in pieces that end at multiples of PieceBytes in DRAM: bursts on the
// address side of a DMA engine, and beats on its data side.
module systola_transfer_walker
  import systola_isa_pkg::*;
#(
    parameter int PieceBytes = 4
) (
    input  logic      clk_i,
    input  logic      rst_ni,
    input  logic      load_i,  // when it is not busy, or as it leaves its last piece
    input  transfer_t transfer_i,
    output logic      busy_o,

    // If set, `index_offset_i` replaces the outermost loop's offset in DRAM.
    input logic          indexed_i,
    input dram_address_t index_offset_i,

    output dram_address_t               dram_address_o,
    output bytes_t                      scratchpad_address_o,
    output logic [$clog2(PieceBytes):0] size_o,
    output logic                        ends_run_o,
    output logic                        ends_step_o,  // of the outermost loop
    output logic                        last_o,
    input  logic                        advance_i
);
  localparam int PieceBits = $clog2(PieceBytes);
  localparam int Loops = 3;

  transfer_t transfer_q;
  byte_count_t done_bytes_q;  // of this run
  dram_address_t dram_offsets[Loops];
  bytes_t scratchpad_offsets[Loops];
  logic [Loops-1:0] last_step, unused_last_step, advance;
  logic [31:0] left_bytes, room_bytes;

  assign advance = advance_i ? {ends_step_o, ends_run_o && last_step[0], ends_run_o} : '0;

  for (genvar i = 0; i < Loops; i++) begin : g_loop
    systola_loop #(
        .CountBits ($bits(count_t)),
        .OffsetBits($bits(dram_address_t))
    ) u_dram (
        .clk_i, .rst_ni,
        .count_i  (transfer_q.loops[i].count),
        .stride_i (dram_address_t'(transfer_q.loops[i].dram_stride)),
        .advance_i(advance[i]),
        .last_o   (last_step[i]),
        .offset_o (dram_offsets[i])
    );
    systola_loop #(.CountBits($bits(count_t)), .OffsetBits($bits(bytes_t))) u_scratchpad (
        .clk_i, .rst_ni,
        .count_i  (transfer_q.loops[i].count),
        .stride_i (transfer_q.loops[i].scratchpad_stride),
        .advance_i(advance[i]),
        .last_o   (unused_last_step[i]),
        .offset_o (scratchpad_offsets[i])
    );
  end

  assign dram_address_o = transfer_q.dram_address + dram_address_t'(done_bytes_q) +
      dram_offsets[0] + dram_offsets[1] + (indexed_i ? index_offset_i : dram_offsets[2]);
  assign scratchpad_address_o = transfer_q.scratchpad_address + done_bytes_q +
      scratchpad_offsets[0] + scratchpad_offsets[1] + scratchpad_offsets[2];

  assign left_bytes  = 32'(transfer_q.run_bytes) - 32'(done_bytes_q);
  assign room_bytes  = PieceBytes - 32'(dram_address_o[PieceBits-1:0]);
  assign ends_run_o  = left_bytes <= room_bytes;
  assign size_o      = ends_run_o ? left_bytes[PieceBits:0] : room_bytes[PieceBits:0];
  assign ends_step_o = ends_run_o && last_step[0] && last_step[1];
  assign last_o      = ends_step_o && last_step[2];

  always_ff @(posedge clk_i) begin
    if (load_i) transfer_q <= transfer_i;
    if (!rst_ni) begin
      busy_o       <= 1'b0;
      done_bytes_q <= '0;
    end else begin
      busy_o <= load_i || (busy_o && !(advance_i && last_o));
      if (advance_i) done_bytes_q <= ends_run_o ? '0 : done_bytes_q + byte_count_t'(size_o);
    end
  end

`ifndef SYNTHESIS
  AdvancesWhenBusy : assert property (@(posedge clk_i) disable iff (!rst_ni) advance_i |-> busy_o);
`endif
endmodule
