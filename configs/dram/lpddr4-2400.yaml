# A 32-bit channel, 9.64 GB/s. The timings are those of DRAMsim3's LPDDR4_8Gb_x16_2400, which is no
# data sheet: real LPDDR4 has no bank groups, and takes longer to open and close a row.
version: 1
clock_ns: 0.83
access_bytes: 64
row_bytes: 4096
bank_groups: 2
banks_per_group: 4
address_order: [column, group, bank]
controller_ns: 60  # our assumption
queue_depth: 32

# In clocks.
tBURST: 8
CL: 17
CWL: 14
tRCD: 15
tRP: 15
tRAS: 32
tCCD_S: 4
tCCD_L: 6
tRRD_S: 8
tRRD_L: 8
tFAW: 32
tWR: 30
tRTP: 12
tWTR_S: 8
tWTR_L: 16
tRTRS: 1
tRFC: 392
tREFI: 8660

bit_pj: 8  # Accelergy's CACTI plug-in
# Our assumption: those of two 16-bit channels of lpddr5-6400.
activate_pj: 1680
standby_mw: 73
