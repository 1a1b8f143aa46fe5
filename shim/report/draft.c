#include "shim/report/draft.h"

void draft_name_card(struct text *text, const struct snapshot *card)
{
    if (card->ordinal < 0) {
        text_add(text, "the GPU");
        return;
    }
    text_format(text, "GPU %d", card->ordinal);
    if (*card->name) {
        text_add(text, " (");
        text_add_printable(text, card->name);
        text_add(text, ")");
    }
}

void draft_card(const struct draft *draft)
{
    draft_name_card(draft->text, &draft->facts->failure.card);
}

void draft_settings(const struct draft *draft)
{
    const struct remedy *remedy = &draft->diagnosis->remedy;
    for (size_t i = 0; i < remedy->count; i++) {
        text_format(draft->text, "%s%s=", i ? " " : "", remedy->settings[i].variable);
        text_add_printable(draft->text, remedy->settings[i].value);
    }
}

void draft_list_neighbours(struct text *text, const struct neighbours *neighbours)
{
    for (size_t i = 0; i < neighbours->count && i < NEIGHBOURS_NAMED; i++) {
        const struct neighbour *neighbour = &neighbours->largest[i];
        text_format(text, LINE "  pid %u", neighbour->pid);
        if (*neighbour->name) {
            text_add(text, " ");
            text_add_printable(text, neighbour->name);
        }
        if (*neighbour->user) {
            text_add(text, ", user ");
            text_add_printable(text, neighbour->user);
        }
        if (neighbour->bytes)
            text_format(text, ": %s", SIZE(neighbour->bytes));
    }
    if (neighbours->count > NEIGHBOURS_NAMED)
        text_format(text, LINE "  and %zu more", neighbours->count - NEIGHBOURS_NAMED);
}

void draft_neighbours(const struct draft *draft)
{
    draft_list_neighbours(draft->text, &draft->facts->neighbours);
}

void draft_other_card(const struct draft *draft)
{
    const struct other_card *other = &draft->facts->neighbours.roomiest;
    if (!draft->diagnosis->other_card) {
        text_add(draft->text, "use another card");
        return;
    }
    /* By its UUID, since CUDA may number the cards differently. */
    text_format(draft->text, "use nvidia-smi's card %u, which has %s free: set ", other->index,
                SIZE(other->free));
    draft_settings(draft);
}
