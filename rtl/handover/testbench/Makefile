# `make` builds the testbench with Verilator and runs it. `make SAMPLES=2` runs only the first two.
VERILATOR ?= verilator
JOBS ?= 0

package := $(abspath ..)
sources := $(wildcard $(package)/testbench/*.cc $(package)/driver/*.c $(package)/program/*.c)

.PHONY: run build clean
run: build
	obj_dir/testbench ../program $(SAMPLES)

build:
	$(VERILATOR) --cc --exe --build -j $(JOBS) --assert --top-module systola_npu -F ../files.f \
	  -CFLAGS "-I$(package)/driver -I$(package)/program" -MAKEFLAGS "-s $(OPTIMIZE:%=OPT_FAST=%)" \
	  -o testbench $(sources)

clean:
	rm -rf obj_dir
