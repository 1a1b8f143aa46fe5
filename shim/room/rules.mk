# The compiler's list of dependencies leaves out what the assembler includes.
$(BUILD)/obj/shim/room/python_interpreter.c.o: shim/room/reclaim.py
