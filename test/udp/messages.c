#include "test/udp/messages.h"

enum {
    BODY_STARTS = 4096
};

static const char *noise(void)
{
    static uint64_t words[(TERN_MAX_RECORD_BODY + BODY_STARTS) / sizeof(uint64_t) + 1];
    uint64_t state = 1;
    if (!words[0])
        for (size_t i = 0; i < TERN_COUNT(words); i++)
            words[i] = tern_random(&state);
    return (const char *)words;
}

message_t series_message(const series_t *series, uint64_t number)
{
    uint64_t state = number;
    /* Each order of magnitude is as likely as any other. */
    size_t spread = series->most_bytes - series->least_bytes;
    spread >>= tern_random(&state) % (tern_log2_ceil(spread) + 1);
    return (message_t){
        /* Each field stays the same for a few messages, as in a real program. */
        .header = {number / 3 * UINT64_C(0x100000001), (uint32_t)(number / 5), number % 256},
        .bytes = series->least_bytes + tern_random(&state) % (spread + 1),
        .body = noise() + number % BODY_STARTS,
    };
}

bool series_receive(void *owner, tern_header_t header, const void *body, size_t bytes)
{
    series_t *series = owner;
    assert_true(series->received < series->sent);
    message_t expected = series_message(series, series->received++);
    assert_int_equal(header.word, expected.header.word);
    assert_int_equal(header.id, expected.header.id);
    assert_int_equal(header.handler, expected.header.handler);
    assert_int_equal(bytes, expected.bytes);
    assert_int_equal(memcmp(body, expected.body, bytes), 0);
    series->received_bytes += bytes;
    return true;
}
