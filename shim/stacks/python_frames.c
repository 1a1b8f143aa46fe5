#include "shim/stacks/python_frames.h"

#include "shim/base/clock.h"
#include "shim/base/loader.h"
#include "shim/base/size.h"
#include "shim/base/text.h"
#include "shim/stacks/python_layout.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    LOOK_AGAIN_MS = 1000, /* a program may load Python at any time */
    STEPS_MAX = 1024,     /* freed frames could form a circle */
    NAME_MAX_BYTES = 512, /* a longer path or name is cut */
    HEAD_BYTES = 240,     /* holds every field that a layout names */
    TAG_BITS = 7,         /* from 3.14, a frame marks its reference to the code in these */
    OWNED_BY_C = 3,       /* a frame with this owner or a later one only marks a call from C */
};
#define LINE_TABLE_MAX (1 * MiB)

/* Threads race to the same values, and the layout is set last. */
static struct {
    void *(*_Atomic this_thread)(void);
    _Atomic uintptr_t code_type;
    const struct python_layout *_Atomic layout;
} python;

static const struct python_layout *find_python(void)
{
    static _Atomic uint64_t next_look;
    if (python.layout || clock_ms() < next_look)
        return python.layout;
    const char *(*version)(void) = loader_symbol(RTLD_DEFAULT, "Py_GetVersion");
    python.this_thread = loader_symbol(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    python.code_type = (uintptr_t)loader_symbol(RTLD_DEFAULT, "PyCode_Type");
    if (version && python.this_thread && python.code_type)
        python.layout = python_layout(version(), loader_symbol(RTLD_DEFAULT, "_Py_DecRefShared"));
    next_look = clock_ms() + LOOK_AGAIN_MS;
    return python.layout;
}

struct walk {
    const struct python_layout *layout;
    pid_t pid;
};

/* Copies what is mapped of a range, up to its first gap, and says how much that was. */
static size_t copy(const struct walk *walk, void *to, uintptr_t from, size_t size)
{
    /* Only whole pieces are promised, and a short object may end with its page. */
    size_t first = min(size, 4 * KiB - from % (4 * KiB));
    struct iovec pieces[] = {{(void *)from, first}, {(void *)(from + first), size - first}};
    ssize_t copied = process_vm_readv(walk->pid, &(struct iovec){to, size}, 1, pieces, 2, 0);
    return copied < 0 ? 0 : (size_t)copied;
}

/* The start of a struct of Python's. What could not be read is zero. */
struct head {
    unsigned char bytes[HEAD_BYTES];
};

static struct head head_at(const struct walk *walk, uintptr_t address)
{
    struct head head = {0};
    copy(walk, head.bytes, address, sizeof head.bytes);
    return head;
}

static uintptr_t word_of(const struct head *head, size_t offset)
{
    uintptr_t word;
    memcpy(&word, head->bytes + offset, sizeof word);
    return word;
}

static int int_of(const struct head *head, size_t offset)
{
    int value;
    memcpy(&value, head->bytes + offset, sizeof value);
    return value;
}

static uintptr_t word_at(const struct walk *walk, uintptr_t address)
{
    uintptr_t word = 0;
    copy(walk, &word, address, sizeof word);
    return word;
}

/* As UTF-8. A surrogate stands for a byte of a path that was not UTF-8, and becomes that again. */
static void add_character(struct text *text, uint32_t c)
{
    if (c < 0x80 || (c >= 0xdc80 && c <= 0xdcff)) {
        text_add_bytes(text, &(char){(char)c}, 1);
        return;
    }
    size_t length = c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
    char bytes[4];
    for (size_t i = length - 1; i > 0; i--, c >>= 6)
        bytes[i] = (char)(0x80 | (c & 0x3f));
    bytes[0] = (char)(0xf00 >> length | c);
    text_add_bytes(text, bytes, length);
}

static void add_string(const struct walk *walk, struct text *text, uintptr_t string)
{
    enum { WIDTH = 7, COMPACT = 8, ASCII = 16 };
    const struct python_layout *layout = walk->layout;
    struct head head = head_at(walk, string);
    unsigned state = (unsigned)int_of(&head, layout->string.state) >> layout->string.state_shift;
    size_t width = state & WIDTH;
    if (!(state & COMPACT) || (width != 1 && width != 2 && width != 4))
        return;

    size_t start = state & ASCII ? layout->string.ascii : layout->string.wide;
    size_t size = min(word_of(&head, layout->size), NAME_MAX_BYTES) * width;
    unsigned char rest[NAME_MAX_BYTES * sizeof(uint32_t)];
    const unsigned char *characters = head.bytes + start;
    if (start + size > sizeof head.bytes) {
        size = copy(walk, rest, string + start, size);
        characters = rest;
    }
    if (state & ASCII) {
        text_add_bytes(text, (const char *)characters, size);
        return;
    }
    for (size_t i = 0; i + width <= size; i += width) {
        uint32_t character = 0;
        memcpy(&character, characters + i, width);
        add_character(text, character);
    }
}

/* How many bytes into its code a frame has got. */
static size_t position_of(const struct walk *walk, const struct head *frame, uintptr_t code,
                          const struct head *code_head)
{
    const struct python_layout *layout = walk->layout;
    if (!layout->code.instructions)
        return (size_t)int_of(frame, layout->frame.position) * layout->frame.position_unit;
    uintptr_t start = code + layout->code.instructions;
    if (layout->code.copies) {
        size_t index = (size_t)int_of(frame, layout->frame.copy);
        start = word_at(walk, word_of(code_head, layout->code.copies) + (1 + index) * sizeof start);
    }
    return word_of(frame, layout->frame.position) - start;
}

static int line_of(const struct walk *walk, const struct head *code, size_t position)
{
    const struct python_layout *layout = walk->layout;
    uintptr_t object = word_of(code, layout->code.line_table);
    size_t size = min(word_at(walk, object + layout->size), LINE_TABLE_MAX);
    unsigned char *bytes = malloc(size + 1);
    if (!bytes)
        return 0;
    struct line_table table = {bytes, copy(walk, bytes, object + layout->bytes, size),
                               int_of(code, layout->code.first_line)};
    int line = layout->line_at(&table, position);
    free(bytes);
    return line;
}

static bool visit_frame(const struct walk *walk, const struct head *frame,
                        python_frame_visitor *visit, void *context)
{
    const struct python_layout *layout = walk->layout;
    if (layout->frame.owner && frame->bytes[layout->frame.owner] >= OWNED_BY_C)
        return true;
    uintptr_t address = word_of(frame, layout->frame.code) & ~(uintptr_t)TAG_BITS;
    struct head code = head_at(walk, address);
    if (word_of(&code, layout->type) != python.code_type)
        return false;
    int line = line_of(walk, &code, position_of(walk, frame, address, &code));
    if (line <= 0) /* the interpreter's own glue */
        return true;
    struct text file = TEXT_ON_STACK(NAME_MAX_BYTES);
    struct text function = TEXT_ON_STACK(NAME_MAX_BYTES);
    add_string(walk, &file, word_of(&code, layout->code.file));
    add_string(walk, &function, word_of(&code, layout->code.name));
    return visit(context, file.data, function.data, line);
}

const void *python_frames_each(python_frame_visitor *visit, void *context)
{
    const struct python_layout *layout = find_python();
    /* This only reads thread-local storage. */
    uintptr_t thread = layout ? (uintptr_t)python.this_thread() : 0;
    if (!thread)
        return NULL;
    struct walk walk = {layout, getpid()};
    uintptr_t address = word_at(&walk, thread + layout->thread.frame);
    if (layout->thread.is_indirect)
        address = word_at(&walk, address + layout->thread.inner);
    for (int step = 0; address && step < STEPS_MAX; step++) {
        struct head frame = head_at(&walk, address);
        if (!visit_frame(&walk, &frame, visit, context))
            break;
        address = word_of(&frame, layout->frame.caller);
    }
    return (const void *)python.this_thread;
}
