# Only the energies of arithmetic and SRAM have a source at 7 nm. They are second-hand: Jouppi et
# al. (ISCA 2021, table 2) as other sources quote it, and the paper itself was not opened. Sources
# differ several-fold.
#
# Areas and leakage are the 45 nm figures, scaled by round factors of our own. Replace them before
# you rely on an area. DRAM is off the chip, and stays as in the base.
version: 1
base: 45nm

int8_multiply_pj: {value: 0.07, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
int32_add_pj: {value: 0.03, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
float32_multiply_pj: {value: 1.31, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
float32_add_pj: {value: 0.38, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
float32_compare_pj: {value: 0.03, source: "Our assumption: one int32 add"}
float32_convert_pj: {value: 0.38, source: "Our assumption: one float32 add"}
float32_table_pj: {value: 3.38, source: "Our assumption: two float32 multiplies and two adds"}
register_bit_pj: {value: 0.00066, source: "Our assumption: 45 nm, scaled as the int32 add is"}

sram_8kib_pj: {value: 7.5, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
sram_32kib_pj: {value: 8.5, source: "Jouppi et al., ISCA 2021, quoted second-hand"}
sram_1mib_pj: {value: 14, source: "Jouppi et al., ISCA 2021, quoted second-hand"}

leakage_mw_per_mm2: {value: 50, source: "Our assumption: 45 nm, scaled by 5"}

register_bit_um2: {value: 0.299, source: "Our assumption: 45 nm, scaled by 1/20"}
gate_um2: {value: 0.05, source: "Our assumption: 45 nm, scaled by 1/20"}
sram_bit_um2: {value: 0.038, source: "Our assumption: 45 nm, scaled by 1/10"}
