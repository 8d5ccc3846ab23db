# One of a stack's eight 128-bit channels, 32 GB/s. The timings are those of DRAMsim3's
# HBM2_8Gb_x128.
version: 1
clock_ns: 1
access_bytes: 64
row_bytes: 2048
bank_groups: 4
banks_per_group: 4
address_order: [column, bank, group]
controller_ns: 60  # our assumption
queue_depth: 32

# In clocks.
tBURST: 2
CL: 14
CWL: 4
tRCD: 14
tRP: 14
tRAS: 34
tCCD_S: 1
tCCD_L: 2
tRRD_S: 4
tRRD_L: 6
tFAW: 30
tWR: 16
tRTP: 5
tWTR_S: 6
tWTR_L: 8
tRTRS: 2
tRFC: 260
tREFI: 3900

# Derived from that file's currents. They leave out the I/O.
bit_pj: 1.6
activate_pj: 830
standby_mw: 82
