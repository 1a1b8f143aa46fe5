# The stand-in libraries. Each embeds the stand-in runtime.

sim_objects = $(1:%=$(BUILD)/obj/tests/sim/libs/%.c.o)
SIM_EMBEDDED := $(call sim_objects,library) $(SIM_RUNTIME_ARCHIVE)
SIM_CUDNN_PARTS := $(addprefix cudnn/,handle descriptors convolution backend)
SIM_LIBRARIES := $(BUILD)/sim/libcudart.so $(SIM_RUNTIME_ARCHIVE) $(BUILD)/sim/libcudnn.so.8

# $(call stand_in,NAME,MAJOR,PARTS,EXPORTS,NEEDS)
define stand_in
$(BUILD)/sim/lib$(1).so.$(2): $(call sim_objects,$(3)) $(SIM_EMBEDDED) $(5)
	$$(call link_stand_in,$(4),$(5))
$(BUILD)/sim/lib$(1).so: $(BUILD)/sim/lib$(1).so.$(2)
	@ln -sf $$(<F) $$@
SIM_LIBRARIES += $(BUILD)/sim/lib$(1).so
endef

$(eval $(call stand_in,cublas,13,cublas,cublas*))
$(eval $(call stand_in,cublasLt,13,cublasLt,cublasLt*))
$(eval $(call stand_in,cusolver,12,cusolver,cusolver*,$(BUILD)/sim/libcublas.so.13))
$(eval $(call stand_in,cusparse,12,cusparse,cusparse*))
$(eval $(call stand_in,curand,10,curand,curand*))
$(eval $(call stand_in,cufft,12,cufft,cufft*))
$(eval $(call stand_in,nccl,2,nccl,nccl*))
$(eval $(call stand_in,cudnn_graph,9,$(SIM_CUDNN_PARTS) cudnn/version9,cudnn*))
$(BUILD)/sim/libnccl.so.2: private SYMBOL_VERSION :=

$(BUILD)/sim/libcudnn.so.9: $(call sim_objects,cudnn/dispatcher) | $(BUILD)/sim/libcudnn_graph.so.9
	$(call link_stand_in,cudnn*)

$(BUILD)/sim/libcudnn.so: $(BUILD)/sim/libcudnn.so.9
	@ln -sf $(<F) $@

$(BUILD)/sim/libcudnn.so.8: $(call sim_objects,$(SIM_CUDNN_PARTS) cudnn/version8) $(SIM_EMBEDDED)
	$(call link_stand_in,cudnn*)

SIM_LIBRARIES += $(BUILD)/sim/libcudnn.so
TEST_FIXTURES += $(SIM_LIBRARIES)

.PHONY: check-sim-api
sim: $(SIM_LIBRARIES)

check-sim-api: ## Hold the tests' library prototypes against a full toolkit's headers
	$(CC) $(ALL_CFLAGS) -DAPI_CHECK -fsyntax-only -x c -include tests/sim/libs/api.h /dev/null
