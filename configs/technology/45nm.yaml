# The default table. docs/energy-and-area.md says how each entry is used.
#
# The figures of Horowitz (ISSCC 2014) are second-hand: they are as other sources quote them, and
# the paper itself was not opened. Sources differ several-fold.
version: 1

int8_multiply_pj: {value: 0.2, source: "Horowitz, ISSCC 2014, quoted second-hand"}
int32_add_pj: {value: 0.1, source: "Horowitz, ISSCC 2014, quoted second-hand"}
float32_multiply_pj: {value: 3.7, source: "Horowitz, ISSCC 2014, quoted second-hand"}
float32_add_pj: {value: 0.9, source: "Horowitz, ISSCC 2014, quoted second-hand"}
float32_compare_pj: {value: 0.1, source: "Our assumption: one int32 add"}
float32_convert_pj: {value: 0.9, source: "Our assumption: one float32 add, which also shifts and rounds"}
float32_table_pj: {value: 9.2, source: "Our assumption: two float32 multiplies and two adds"}
register_bit_pj: {value: 0.009, source: "Aladdin's 40 nm library, not scaled"}
lane_bit_pj: {value: 0.009, source: "Our assumption: as any other register"}
control_bit_pj: {value: 0.0044, source: "Fitted to netlists on osu018, scaled to 45 nm"}

# To read or write 64 bits, in an array of that size.
sram_8kib_pj: {value: 10, source: "Horowitz, ISSCC 2014, quoted second-hand"}
sram_32kib_pj: {value: 20, source: "Horowitz, ISSCC 2014, quoted second-hand"}
sram_1mib_pj: {value: 100, source: "Horowitz, ISSCC 2014, quoted second-hand"}
dram_bit_pj: {value: 8, source: "LPDDR4 in Accelergy's CACTI plug-in, which has 3.9 for HBM2"}

leakage_mw_per_mm2: {value: 10, source: "Our assumption: a round figure, from no measurement"}

register_bit_um2: {value: 4.522, source: "Nangate45's DFF_X1, quoted second-hand"}
gate_um2:
  value: 0.9
  source: "Derived: a cell of the array, mapped for speed, takes 1,720 um2 on Nangate45"
sram_bit_um2:
  value: 0.76
  source: "Derived: CACTI 7's 0.38 with one port, times the 2.0 of OpenRAM's two-port bit cell"

max_clock_mhz: {value: 1000, source: "The presets' netlists on osu018, 4.1 times faster, before layout"}
sram_access_ns: {value: 0.305, source: "A model of a 45 nm macro"}
