#include "test/unit/sim/history.h"

static bool is_cancelled(const sim_call_t *call)
{
    return call->op->result.state == TERN_CANCELLED;
}

static bool accepts(const sim_call_t *receive, const sim_call_t *send)
{
    return send->peer == (int)receive->rank && send->context == receive->context &&
           (receive->peer == TERN_ANY || receive->peer == (int)send->rank) &&
           (receive->tag == TERN_ANY ? send->tag >= 0 : receive->tag == send->tag);
}

/* Earlier receives have taken theirs, so only one message from each source can be this one's. */
static sim_call_t *first_left_for(sim_history_t *history, const sim_call_t *receive, int source)
{
    for (size_t i = 0; i < history->send_count; i++) {
        sim_call_t *send = &history->sends[i];
        if (!send->partner && !is_cancelled(send) && accepts(receive, send) &&
            (source == TERN_ANY || source == (int)send->rank))
            return send;
    }
    return NULL;
}

static void judge_receive(sim_t *sim, sim_history_t *history, sim_call_t *receive)
{
    if (is_cancelled(receive)) {
        REQUIRE(is_all_guard(receive->op->content, receive->op->capacity),
                "a cancelled receive is written");
        REQUIRE(receive->cancel_asked || !first_left_for(history, receive, TERN_ANY),
                "a posted receive was passed over");
        return;
    }
    sim_call_t *send = first_left_for(history, receive, receive->op->result.source);
    REQUIRE(send, "rank %u received what nobody sent; the log says \"%s\"", receive->rank,
            sim->ranks[receive->rank].last_line);
    REQUIRE(send->tag == receive->op->result.tag, "a message was overtaken");
    sim_expect_transfer(sim, receive->op, send->op);
    REQUIRE(!send->synchronous || send->op->finished_at > receive->op->started_at,
            "a synchronous send finished before its receive began");
    send->partner = receive;
    receive->partner = send;
}

void sim_judge(sim_t *sim, sim_history_t *history)
{
    for (size_t i = 0; i < history->receive_count; i++)
        judge_receive(sim, history, &history->receives[i]);
    for (size_t i = 0; i < history->send_count; i++) {
        const sim_call_t *send = &history->sends[i];
        REQUIRE(is_cancelled(send) ? send->cancel_asked : send->partner != NULL,
                "rank %u's message of %zu bytes is lost", send->rank, send->op->capacity);
    }
}
