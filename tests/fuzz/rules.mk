FUZZ_CC ?= clang
FUZZ_SECONDS ?= 20
FUZZ_SOURCES := tests/fuzz/settings.c tests/unit/settings_properties.c \
                $(addprefix shim/base/,settings_parse.c settings_table.c duration.c number.c size.c spelling.c text.c)

$(BUILD)/fuzz/settings: $(FUZZ_SOURCES) $(wildcard shim/base/*.h)
	@mkdir -p $@.corpus
	$(call brief,CC,$@) $(FUZZ_CC) -std=c11 -D_GNU_SOURCE -I. -O1 -g -fno-sanitize-recover=all \
	    -fsanitize=fuzzer,address,undefined $(FUZZ_SOURCES) -o $@

# Inputs may be longer than a path. The corpus grows from run to run; a failing input lands by it.
.PHONY: fuzz
fuzz: $(BUILD)/fuzz/settings ## Fuzz the settings parser for FUZZ_SECONDS (20); needs clang
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=6000 -verbosity=0 -print_final_stats=1 \
	    -artifact_prefix=$<- $<.corpus
