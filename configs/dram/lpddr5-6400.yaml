# A 16-bit channel with bank groups and bursts of 32, 12.8 GB/s. The timings are those of gem5's
# LPDDR5_6400_1x16_BG_BL32, rounded up to clocks. As there, a write's latency is a read's.
version: 1
clock_ns: 1.25
access_bytes: 64
row_bytes: 2048
bank_groups: 4
banks_per_group: 4
address_order: [group, column, bank]
controller_ns: 60  # our assumption
queue_depth: 32

# In clocks.
tBURST: 4
CL: 17
CWL: 17
tRCD: 15
tRP: 15
tRAS: 34
tCCD_S: 4
tCCD_L: 8
tRRD_S: 4
tRRD_L: 4
tFAW: 16
tWR: 28
tRTP: 4
tWTR_S: 5
tWTR_L: 10
tRTRS: 1
tRFC: 168
tREFI: 3120

# Derived from the currents of Micron's Y31M, quoted second-hand. They leave out the I/O.
bit_pj: 3.6
activate_pj: 840
standby_mw: 37
