// Goes ahead of Verilator's run-time library, which would otherwise print and abort on a failure.
#pragma once

#define VL_USER_STOP
#define VL_USER_FATAL
#define VL_PRINTF systola_rtl_print

int systola_rtl_print(const char* format, ...);
