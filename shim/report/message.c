#include "shim/report/message.h"

#include "shim/report/message_memory.h"
#include "shim/report/message_other.h"

static void add_what_failed(const struct draft *draft)
{
    const struct failure *failure = &draft->facts->failure;
    if (failure->refused) {
        text_format(draft->text, "the job was refused %s: ", SIZE(failure->allocation_bytes));
        return;
    }
    text_add(draft->text, failure->call);
    if (failure->driver_call && failure->library != LIBRARY_NONE)
        text_format(draft->text, " in %s", library_name(failure->library));
    text_format(draft->text, " failed with %s: ", draft->diagnosis->status.name);
}

void message_of_failure(struct explanation *explanation, const struct facts *facts)
{
    const struct failure *failure = &facts->failure;
    struct diagnosis diagnosis = diagnosis_of(facts);
    *explanation = (struct explanation){
        .ms = failure->card.ms,
        .call = failure->refused ? NULL : failure->call,
        .status = failure->refused ? 0 : failure->status,
        .ordinal = failure->card.ordinal,
        .uuid = snapshot_uuid(&failure->card),
        .cause = diagnosis.cause,
        .reason = diagnosis.reason,
        .memory = diagnosis.memory,
        .curable = diagnosis.curable,
        .remedy = diagnosis.remedy,
        .count = 1,
    };

    struct text text = text_over(explanation->message, sizeof explanation->message);
    const struct draft draft = {&text, facts, &diagnosis};
    add_what_failed(&draft);
    if (diagnosis.memory)
        message_memory(&draft);
    else
        message_other(&draft);
}
