#include "shim/report/holders_json.h"

#include <errno.h>

static void write_frame(struct json *json, const struct frame *frame)
{
    bool is_program = frame->code && !*frame->file;
    json_open(json, NULL, '{', JSON_FLAT);
    json_string(json, "function", *frame->function ? frame->function : NULL);
    json_string(json, "file", is_program ? program_invocation_name : frame->file);
    json_unsigned(json, frame->code ? "offset" : "line", frame->place);
    json_close(json, '}');
}

static void write_holder(struct json *json, const struct listed_holder *holder)
{
    const struct requester *requester = &holder->requester;
    json_open(json, NULL, '{', JSON_FLAT);
    json_unsigned(json, "bytes", holder->now.bytes);
    json_unsigned(json, "blocks", holder->now.blocks);
    json_unsigned(json, "peak_bytes", holder->at_peak.bytes);
    json_unsigned(json, "peak_blocks", holder->at_peak.blocks);
    json_string(json, "library", requester->library ? library_name(requester->library) : NULL);
    json_string(json, "framework", requester->library ? NULL : caller_name(requester->caller));
    json_open(json, "stack", '[', JSON_FLAT);
    for (size_t i = requester->stack->depth; i-- > 0;)
        json_unsigned(json, NULL, requester->stack->frames[i]->index);
    json_close(json, ']');
    json_close(json, '}');
}

/* Writes each frame of the list's stacks once, and leaves its index in it. */
static void write_frames(struct json *json, const struct holder_list *list)
{
    static uint64_t listing;
    listing++;
    uint64_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct stack *stack = list->holders[i].requester.stack;
        for (size_t depth = stack->depth; depth-- > 0;) {
            struct frame *frame = stack->frames[depth];
            if (frame->listing == listing)
                continue;
            frame->listing = listing;
            frame->index = count++;
            write_frame(json, frame);
        }
    }
}

void holders_json(struct json *json, const struct holder_list *list)
{
    json_open(json, "frames", '[', JSON_LINES);
    write_frames(json, list);
    json_close(json, ']');

    json_open(json, "holders", '[', JSON_LINES);
    for (size_t i = 0; i < list->count; i++)
        write_holder(json, &list->holders[i]);
    json_close(json, ']');
}
