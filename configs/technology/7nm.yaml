# Only the energies of arithmetic and SRAM have a source at 7 nm. They are second-hand: Jouppi et
# al. (ISCA 2021, table 2) as other sources quote it, and the paper itself was not opened. Sources
# differ several-fold.
#
# Areas are derived from the sizes of a flip-flop and a bit cell. The RTL has not been timed at 7 nm,
# so the clock stays as in the base, and so does DRAM, which is off the chip.
version: 1
base: 45nm

int8_multiply_pj: {value: 0.07, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
int32_add_pj: {value: 0.03, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
float32_multiply_pj: {value: 1.31, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
float32_add_pj: {value: 0.38, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
float32_compare_pj: {value: 0.03, source: "Our assumption: one int32 add"}
float32_convert_pj: {value: 0.38, source: "Our assumption: one float32 add"}
float32_table_pj: {value: 3.38, source: "Our assumption: two float32 multiplies and two adds"}
register_bit_pj: {value: 0.0027, source: "Our assumption: 45 nm, scaled as the int32 add is"}
lane_bit_pj: {value: 0.0027, source: "Our assumption: as any other register"}
control_bit_pj: {value: 0.00132, source: "Our assumption: 45 nm, scaled as the int32 add is"}

sram_8kib_pj: {value: 7.5, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
sram_32kib_pj: {value: 8.5, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
sram_1mib_pj: {value: 14, source: "Jouppi et al., ISCA 2021, quoted second-hand"}

leakage_mw_per_mm2: {value: 50, source: "Our assumption: 45 nm, scaled by 5"}

register_bit_um2: {value: 0.2916, source: "ASAP7's DFFHQNx1, quoted second-hand"}
gate_um2: {value: 0.058, source: "Derived: 45 nm, scaled as the flip-flop is"}
sram_bit_um2:
  value: 0.0593
  source: "Derived: 45 nm, scaled from Intel's bit cell of 0.346 um2 to TSMC's of 0.027, second-hand"
