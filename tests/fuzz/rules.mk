FUZZ_CC ?= clang
FUZZ_SECONDS ?= 20
FUZZ_TARGETS := settings config
FUZZ_SOURCES := tests/fuzz/settings.c tests/unit/settings_properties.c \
                $(addprefix shim/base/,config_parse.c config_section.c settings_parse.c \
                    settings_table.c duration.c number.c size.c span.c spelling.c text.c)

$(FUZZ_TARGETS:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: $(FUZZ_SOURCES) $(wildcard shim/base/*.h)
	@mkdir -p $@.corpus
	$(call brief,CC,$@) $(FUZZ_CC) -std=c11 -D_GNU_SOURCE -I. -O1 -g -fno-sanitize-recover=all \
	    -DPROPERTIES=$*_broken_property -fsanitize=fuzzer,address,undefined $(FUZZ_SOURCES) -o $@

lint/tests/fuzz/settings.c: ALL_CFLAGS += -DPROPERTIES=settings_broken_property

.PHONY: fuzz $(FUZZ_TARGETS:%=fuzz-%)
fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## Fuzz the variables' parser and the settings file's, each for FUZZ_SECONDS (20); needs clang

# Inputs may be longer than a path. The corpus grows from run to run; a failing input lands by it.
$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=6000 -verbosity=0 -print_final_stats=1 \
	    -dict=tests/fuzz/settings.dict -artifact_prefix=$<- $<.corpus
