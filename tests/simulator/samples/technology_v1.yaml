# Version 1 of a technology table. Every later release must read it.
version: 1
base: 45nm
dram_bit_pj: {value: 3.9, source: "HBM2 in Accelergy's CACTI plug-in"}
leakage_mw_per_mm2: 0
