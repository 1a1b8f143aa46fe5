/* The store of stacks, and the table of holders against a model that copies all at each peak. */
#include "shim/stacks/holders.h"
#include "shim/stacks/python_lines.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

static const struct stack *stack_at_line(uint64_t line)
{
    struct frame *frame = frame_of_python("train.py", "step", line);
    return frame ? stack_of(&frame, 1) : &stack_unrecorded;
}

TEST(the_store_stops_at_its_budget_and_still_knows_what_it_has)
{
    const struct stack *first = stack_at_line(0);
    uint64_t stored = 1;
    while (stored < STACKS_BUDGET / 100 && stack_at_line(stored) != &stack_unrecorded)
        stored++;
    ck_assert_uint_gt(stored, STACKS_BUDGET / 300);
    ck_assert_uint_lt(stored, STACKS_BUDGET / 100);
    ck_assert_ptr_eq(stack_at_line(0), first);
    ck_assert_ptr_null(frame_of_code((const void *)stack_at_line));
}

enum { LINES = HOLDERS_LISTED + 200, BLOCKS = 2000, STEPS = 10000 };

struct model {
    uint64_t now[LINES], at_peak[LINES];
    uint64_t job, peak;
};

static bool is_library(size_t line)
{
    return line % 10 == 0;
}

static void model_change(struct model *model, size_t line, uint64_t bytes)
{
    model->now[line] += bytes;
    model->job += is_library(line) ? 0 : bytes;
    if (model->job >= model->peak) {
        model->peak = model->job;
        memcpy(model->at_peak, model->now, sizeof model->now);
    }
}

static void assert_same(const struct holders *holders, struct model model)
{
    static struct holder_list list;
    holders_list(holders, &list);
    uint64_t least = UINT64_MAX;
    uint64_t folded[2][2] = {0};
    for (const struct listed_holder *h = list.holders; h < list.holders + list.count; h++) {
        if (!h->requester.stack->depth) {
            folded[h->requester.library != LIBRARY_NONE][0] += h->now.bytes;
            folded[h->requester.library != LIBRARY_NONE][1] += h->at_peak.bytes;
            continue;
        }
        size_t line = h->requester.stack->frames[0]->place;
        ck_assert_uint_eq(h->now.bytes, model.now[line]);
        ck_assert_uint_eq(h->at_peak.bytes, model.at_peak[line]);
        ck_assert_uint_le(max(h->now.bytes, h->at_peak.bytes), least);
        least = max(h->now.bytes, h->at_peak.bytes);
        model.now[line] = model.at_peak[line] = 0;
    }
    for (size_t line = 0; line < LINES; line++) {
        ck_assert_uint_le(max(model.now[line], model.at_peak[line]), least);
        folded[is_library(line)][0] -= model.now[line];
        folded[is_library(line)][1] -= model.at_peak[line];
    }
    ck_assert(!folded[0][0] && !folded[0][1] && !folded[1][0] && !folded[1][1]);
}

TEST_LOOP(the_list_has_the_largest_holders_as_they_were_at_the_last_peak, 4)
{
    static struct holders holders;
    static struct model model;
    static struct block {
        struct holder *holder;
        size_t line, bytes;
    } blocks[BLOCKS];
    unsigned seed = (unsigned)_i;
    for (int step = 1; step <= STEPS; step++) {
        struct block *block = &blocks[rand_r(&seed) % BLOCKS];
        if (block->holder) {
            holders_remove(&holders, block->holder, block->bytes);
            model_change(&model, block->line, -block->bytes);
            block->holder = NULL;
        } else {
            block->line = (size_t)rand_r(&seed) % LINES;
            block->bytes = 1 + (size_t)rand_r(&seed) % 8;
            struct requester requester = {stack_at_line(block->line),
                                          is_library(block->line) ? LIBRARY_CUDNN : LIBRARY_NONE,
                                          CALLER_OTHER};
            block->holder = holders_add(&holders, &requester, block->bytes);
            model_change(&model, block->line, block->bytes);
        }
        if (step % 500 == 0)
            assert_same(&holders, model);
    }
}

TEST(a_line_table_that_is_cut_short_gives_no_line_past_its_end)
{
    /* Two instructions 100 lines on, and then a number that never ends. */
    static const unsigned char bytes[] = {0xe9, 0x48, 0x03, 0xe8, 0x7f, 0x7f, 0x7f,
                                          0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f};
    for (size_t size = 3; size <= sizeof bytes; size++) {
        struct line_table table = {bytes, size, 1};
        ck_assert_int_eq(line_from_3_11(&table, 2), 101);
        ck_assert_int_eq(line_from_3_11(&table, 6), 0);
    }
}
