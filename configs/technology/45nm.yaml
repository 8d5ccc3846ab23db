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
register_bit_pj:
  value: 0.0022
  source: "Our assumption: an int32 add's energy for its area, 0.1 pJ x 5.98 um2 / 278 um2"

# To read or write 64 bits, in an array of that size.
sram_8kib_pj: {value: 10, source: "Horowitz, ISSCC 2014, quoted second-hand"}
sram_32kib_pj: {value: 20, source: "Horowitz, ISSCC 2014, quoted second-hand"}
sram_1mib_pj: {value: 100, source: "Horowitz, ISSCC 2014, quoted second-hand"}
dram_bit_pj: {value: 8, source: "LPDDR4 in Accelergy's CACTI plug-in, which has 3.9 for HBM2"}

leakage_mw_per_mm2: {value: 10, source: "Our assumption: a round figure, from no measurement"}

register_bit_um2: {value: 5.98, source: "Aladdin's 40 nm library, not scaled"}
gate_um2:
  value: 1.0
  source: "Our assumption: a NAND gate's 4 transistors against that register bit's 24"
sram_bit_um2:
  value: 0.38
  source: "CACTI 7 at 45 nm with one port: the middle of 0.36 to 0.40, from 8 KB to 1 MB"
