// An engine's instructions, in order. The first starts once the engine is ready for it and every
// engine has completed as many instructions as it needs.
module systola_queue
  import systola_isa_pkg::*;
  import systola_pkg::*;
#(
    parameter type fields_t = logic
) (
    input  logic           clk_i,
    input  logic           rst_ni,
    input  logic           push_i,
    input  fields_t        fields_i,
    input  engine_counts_t needs_i,
    output logic           full_o,
    input  engine_counts_t completed_i,
    input  logic           ready_i,
    output logic           start_o,
    output fields_t        fields_o
);
  typedef struct packed {
    fields_t        fields;
    engine_counts_t needs;
  } entry_t;

  entry_t head;
  logic valid;
  engine_mask_t met;

  systola_fifo #(.data_t(entry_t), .Depth(QueueDepth)) u_fifo (
      .clk_i, .rst_ni, .push_i,
      .data_i ({fields_i, needs_i}),
      .full_o,
      .pop_i  (start_o),
      .valid_o(valid),
      .data_o (head)
  );

  for (genvar e = 0; e < Engines; e++) begin : g_engine
    assign met[e] = completed_i[e] >= head.needs[e];
  end
  assign start_o  = valid && ready_i && &met;
  assign fields_o = head.fields;
endmodule
