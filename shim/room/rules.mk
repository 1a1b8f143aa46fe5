# The compiler's list of dependencies leaves out what the assembler includes.
$(BUILD)/obj/shim/room/python_interpreter.c.o: shim/room/reclaim.py
# Link-time optimisation could put that text and its user in different units.
$(BUILD)/obj/shim/room/python_interpreter.c.o: ALL_CFLAGS += -fno-lto
