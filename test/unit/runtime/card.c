/* Choosing a transport from a peer's card. */
#include "opal/mca/btl/card.h"
#include "test/unit/harness/harness.h"

#include <stdio.h>

enum {
    LANES = 3,
    PROCESS = 42
};

typedef struct toy_port {
    tern_port_t base;
    bool refuses;
    tern_endpoint_t endpoint;
    tern_name_t peer; /* and the address, from the last connect */
    char address[32];
} toy_port_t;

static tern_endpoint_t *connect_toy(tern_port_t *base, const tern_name_t *peer, const void *address,
                                    size_t address_bytes, tern_reason_t *why)
{
    toy_port_t *port = TERN_CONTAINER(base, toy_port_t, base);
    port->peer = *peer;
    (void)snprintf(port->address, sizeof port->address, "%.*s", (int)address_bytes,
                   (const char *)address);
    if (port->refuses)
        tern_reason_add(why, "too far");
    return port->refuses ? NULL : &port->endpoint;
}

static toy_port_t toy(const char *transport)
{
    return (toy_port_t){.base = {.connect = connect_toy, .transport = transport}};
}

/* Each address is the transport's name and the lane's number. */
static tern_card_t write_card(void)
{
    tern_card_t card = {0};
    assert_true(tern_card_begin(&card, LANES));
    for (unsigned i = 0; i < 2 * LANES; i++) {
        char address[16];
        tern_port_t port = {.transport = i % 2 ? "near" : "far", .address = address};
        port.address_bytes = (size_t)sprintf(address, "%s%u", port.transport, i / 2);
        assert_true(tern_card_add(&card, i / 2, &port));
    }
    return card;
}

static void the_first_port_that_reaches_the_lane_is_chosen(TERN_UNUSED void **state)
{
    const tern_card_t card = write_card();
    toy_port_t absent = toy("nea");
    toy_port_t near = toy("near");
    toy_port_t far = toy("far");
    tern_port_t *ports[] = {&absent.base, &near.base, &far.base};
    tern_reason_t why = {0};

    assert_ptr_equal(tern_card_connect(&card, PROCESS, 7, ports, 3, &why), &near.endpoint);
    assert_string_equal(near.address, "near1");
    assert_true(near.peer.process == PROCESS && near.peer.lane == 1 &&
                near.peer.lane_count == LANES);
    near.refuses = true;
    assert_ptr_equal(tern_card_connect(&card, PROCESS, 2, ports, 3, &why), &far.endpoint);
    assert_string_equal(far.address, "far2");

    far.refuses = true;
    why = (tern_reason_t){0};
    assert_null(tern_card_connect(&card, PROCESS, 0, ports, 3, &why));
    assert_contains(why.text, "nea: it does not run this transport; near: too far; far: too far; ");
    assert_contains(why.text, "--mca btl");
    free(card.bytes);
}

static void another_wire_version_is_refused(TERN_UNUSED void **state)
{
    const tern_card_t card = write_card();
    card.bytes[0] ^= 0x40;
    toy_port_t near = toy("near");
    tern_reason_t why = {0};
    assert_null(tern_card_connect(&card, PROCESS, 0, (tern_port_t *[]){&near.base}, 1, &why));
    assert_contains(why.text, "install the same release");
    free(card.bytes);
}

static void a_card_cut_anywhere_loses_its_last_port(TERN_UNUSED void **state)
{
    const tern_card_t whole = write_card();
    toy_port_t near = toy("near");
    for (size_t size = 1; size < whole.size; size++) {
        /* Of exactly that size, for AddressSanitizer. */
        const tern_card_t cut = {malloc(size), size};
        REQUIRE(cut.bytes, "out of memory");
        memcpy(cut.bytes, whole.bytes, size);
        tern_reason_t why = {0};
        assert_null(
            tern_card_connect(&cut, PROCESS, LANES - 1, (tern_port_t *[]){&near.base}, 1, &why));
        assert_true(why.text[0]);
        free(cut.bytes);
    }
    free(whole.bytes);
}

SUBJECT(card, CASE(the_first_port_that_reaches_the_lane_is_chosen),
        CASE(another_wire_version_is_refused), CASE(a_card_cut_anywhere_loses_its_last_port))
