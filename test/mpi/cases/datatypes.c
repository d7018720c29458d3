/* Derived datatypes. A transfer must leave what a local MPI_Pack and MPI_Unpack would. */
#include "../harness/transfer.h"

#include <stdlib.h>
#include <string.h>

/* Every shape lays out a multiple of UNIT elements, so that any two have the same signature. */
enum {
    UNIT = 12
};
enum shape {
    PLAIN,
    VECTOR,
    INDEXED,
    SUBARRAY,
    RESIZED,
    BACKWARDS,
    SHIFTED,
    NESTED,
    ABSOLUTE,
    SHAPES
};

struct layout {
    MPI_Datatype type;
    int count;
    struct buffer memory;
    void *origin; /* what MPI is given: outside `memory` when the lower bound is not zero */
};

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower;
    MPI_Aint extent;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

static MPI_Datatype nested_type(MPI_Datatype element)
{
    MPI_Datatype type;
    MPI_Type_vector(3, 1, 2, element, &type);
    for (int depth = 0; depth < 8; depth++) {
        MPI_Datatype inner = type;
        MPI_Type_create_hvector(depth % 4 ? 1 : 2, 1, extent_of(inner) + 3, inner, &type);
        MPI_Type_free(&inner);
    }
    return type;
}

/* Returns the type, and how many of it hold `units` times UNIT elements. */
static MPI_Datatype shaped_type(enum shape shape, MPI_Datatype element, int units, int *count)
{
    MPI_Aint extent = extent_of(element);
    MPI_Datatype type;
    *count = units;
    switch (shape) {
    case VECTOR:
    case ABSOLUTE:
        MPI_Type_vector(4 * units, 3, 5, element, &type);
        *count = 1;
        break;
    case INDEXED:
        MPI_Type_indexed(4, (int[]){5, 0, 1, 6}, (int[]){9, 3, 0, 2}, element, &type);
        break;
    case SUBARRAY:
        MPI_Type_create_subarray(3, (int[]){3, 3, 4}, (int[]){2, 2, 3}, (int[]){1, 0, 1},
                                 MPI_ORDER_C, element, &type);
        break;
    case RESIZED:
        MPI_Type_create_resized(element, -5, extent + 7, &type);
        *count = units * UNIT;
        break;
    case BACKWARDS:
        MPI_Type_vector(2 * units, UNIT / 2, -UNIT, element, &type);
        *count = 1;
        break;
    case SHIFTED: /* without gaps, but not where the pointer points */
        MPI_Type_create_hindexed(1, (int[]){UNIT}, (MPI_Aint[]){-1000}, element, &type);
        break;
    case NESTED:
        type = nested_type(element);
        break;
    default:
        MPI_Type_contiguous(UNIT, element, &type);
    }
    return type;
}

static struct layout layout_create(enum shape shape, MPI_Datatype element, int units)
{
    struct layout layout;
    layout.type = shaped_type(shape, element, units, &layout.count);
    MPI_Aint lower;
    MPI_Aint span;
    MPI_Type_get_true_extent(layout.type, &lower, &span);
    layout.memory = buffer_create(span + (layout.count - 1) * extent_of(layout.type), 1);
    layout.origin = layout.memory.data - lower;
    if (shape == ABSOLUTE) {
        MPI_Aint address;
        MPI_Datatype relative = layout.type;
        MPI_Get_address(layout.origin, &address);
        MPI_Type_create_hindexed_block(1, 1, &address, relative, &layout.type);
        MPI_Type_free(&relative);
        layout.origin = MPI_BOTTOM;
    }
    MPI_Type_commit(&layout.type);
    return layout;
}

static void layout_destroy(struct layout *layout)
{
    MPI_Type_free(&layout->type);
    buffer_destroy(&layout->memory);
}

static void copy_locally(const struct layout *from, struct layout *to)
{
    int size;
    MPI_Pack_size(from->count, from->type, MPI_COMM_SELF, &size);
    void *packed = allocate(size, 1);
    MPI_Pack(from->origin, from->count, from->type, packed, size, &(int){0}, MPI_COMM_SELF);
    MPI_Unpack(packed, size, &(int){0}, to->origin, to->count, to->type, MPI_COMM_SELF);
    free(packed);
}

static MPI_Status move(const struct test *t, const struct layout *from, struct layout *to, int turn)
{
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Request receive = MPI_REQUEST_NULL;
    bool expected = turn % 2;
    if (t->receives && expected) {
        MPI_Irecv(to->origin, to->count, to->type, t->peer, 0, t->comm, &receive);
    }
    receiver_first(t);
    if (t->sends) {
        call_send((struct operands){from->origin, from->count, from->type, t->peer, 0, t->comm},
                  turn / 2 % 2 ? SYNCHRONOUS : STANDARD, NONBLOCKING, &send);
    }
    if (t->receives && !expected) {
        MPI_Probe(t->peer, 0, t->comm, MPI_STATUS_IGNORE);
        MPI_Irecv(to->origin, to->count, to->type, t->peer, 0, t->comm, &receive);
    }
    MPI_Status status;
    MPI_Wait(&receive, &status);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    return status;
}

static void check_same_memory(const struct layout *found, const struct layout *wanted)
{
    enum {
        MARGIN = 64
    };
    CHECK(memcmp(found->memory.data - MARGIN, wanted->memory.data - MARGIN,
                 found->memory.size + MARGIN + MARGIN) == 0);
}

static void convert(const struct test *t, MPI_Datatype element, enum shape sent,
                    enum shape received, int units, int turn)
{
    note("shape %d to shape %d, %d units, turn %d", sent, received, units, turn);
    struct layout from = layout_create(sent, element, units);
    struct layout to = layout_create(received, element, units);
    /* A type's first two short messages may go through the convertor, and later ones do not. */
    for (int use = 0; use < (from.memory.size < 100000 ? 3 : 1); use++) {
        buffer_fill(&from.memory, turn + use);
        MPI_Status status = move(t, &from, &to, turn);
        if (t->receives) {
            int count;
            MPI_Get_count(&status, to.type, &count);
            CHECK_EQUAL(count, to.count);
            struct layout wanted = layout_create(received, element, units);
            copy_locally(&from, &wanted);
            check_same_memory(&to, &wanted);
            layout_destroy(&wanted);
        }
    }
    layout_destroy(&from);
    layout_destroy(&to);
}

/* Small messages go between all pairs of shapes, and large ones between a few for each shape. */
static void convert_between_shapes(const struct test *t, MPI_Datatype element)
{
    static const size_t sizes[] = {1, 700, 9000, 70000, 600000};
    int element_size;
    MPI_Type_size(element, &element_size);
    int turn = 0;
    for (int i = 0; i < LENGTH(sizes) && sizes[i] <= t->max_size; i++) {
        int units = (int)sizes[i] / (UNIT * element_size) + 1;
        for (int pair = 0; pair < SHAPES * SHAPES; pair++) {
            int sent = pair / SHAPES;
            int received = pair % SHAPES;
            if (i < 2 || sent == PLAIN || received == PLAIN || received == (sent + i) % SHAPES) {
                convert(t, element, sent, received, units, turn++);
            }
        }
    }
}

static void chars(const struct test *t)
{
    convert_between_shapes(t, MPI_CHAR);
}

static void doubles(const struct test *t)
{
    convert_between_shapes(t, MPI_DOUBLE);
}

static void long_doubles(const struct test *t)
{
    convert_between_shapes(t, MPI_LONG_DOUBLE);
}

static void predefined_pairs_with_padding(const struct test *t)
{
    convert_between_shapes(t, MPI_SHORT_INT);
}

/* An odd size makes fragments end inside every kind of member. */
static MPI_Datatype record_type(void)
{
    MPI_Datatype record;
    MPI_Type_create_struct(4, (int[]){1, 1, 3, 1}, (MPI_Aint[]){0, 8, 18, 32},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT, MPI_LONG_DOUBLE},
                           &record);
    return record;
}

static void structs(const struct test *t)
{
    MPI_Datatype record = record_type();
    convert_between_shapes(t, record);
    MPI_Type_free(&record);
}

/* With 13 loops or more, Tern leaves a type to Open MPI's convertor. */
static void very_deep_types(const struct test *t)
{
    MPI_Datatype type = record_type();
    for (int depth = 1; depth <= 13; depth++) {
        MPI_Datatype inner = type;
        MPI_Type_create_hvector(2, 1, extent_of(inner) + depth, inner, &type);
        MPI_Type_free(&inner);
        for (int turn = 0; turn < 2 && depth >= 12; turn++) {
            convert(t, type, turn ? PLAIN : RESIZED, turn ? INDEXED : PLAIN, 1, turn);
        }
    }
    MPI_Type_free(&type);
}

/* Wraps a type in a random constructor, so that nothing overlaps. */
static MPI_Datatype wrapped(MPI_Datatype inner, uint64_t *dice)
{
    enum {
        MOST_BLOCKS = 24
    };
    const int count = 1 + random_below(dice, random_below(dice, 3) ? 4 : MOST_BLOCKS);
    const int length = 1 + random_below(dice, 3);
    const bool mixed = random_below(dice, 2);
    int lengths[MOST_BLOCKS];
    MPI_Aint places[MOST_BLOCKS];
    MPI_Datatype types[MOST_BLOCKS];
    MPI_Aint end = 0;
    for (int i = 0; i < count; i++) {
        types[i] = mixed && i % 2 ? MPI_SHORT : inner;
        lengths[i] = i && mixed ? random_below(dice, 4) : length;
        places[i] = end + random_below(dice, 2) * random_below(dice, 20);
        end = places[i] + lengths[i] * extent_of(types[i]);
    }
    MPI_Datatype type;
    switch (random_below(dice, 4)) {
    case 0:
        MPI_Type_vector(count, length, length + random_below(dice, 3), inner, &type);
        break;
    case 1:
        MPI_Type_create_subarray(2, (int[]){count + 1, length + 1}, (int[]){count, length},
                                 (int[]){1, random_below(dice, 2)}, MPI_ORDER_FORTRAN, inner,
                                 &type);
        break;
    default: {
        MPI_Datatype fields;
        MPI_Type_create_struct(count, lengths, places, types, &fields);
        MPI_Type_create_resized(fields, 0, end + random_below(dice, 9), &type);
        MPI_Type_free(&fields);
    }
    }
    return type;
}

static void random_types(const struct test *t)
{
    for (int seed = 0; seed < 300; seed++) {
        uint64_t *dice = &(uint64_t){seed};
        MPI_Datatype type;
        MPI_Type_dup(seed % 3 ? MPI_DOUBLE : MPI_CHAR, &type);
        int size = 1;
        for (int depth = 1 + random_below(dice, 4); depth && size < 500; depth--) {
            MPI_Datatype inner = type;
            type = wrapped(inner, dice);
            MPI_Type_free(&inner);
            MPI_Type_size(type, &size);
        }
        const int units = 1 + random_below(dice, seed % 4 ? 3 : 1 + 10000 / size);
        convert(t, type, seed % 2 ? RESIZED : random_below(dice, SHAPES),
                random_below(dice, SHAPES), units, seed);
        MPI_Type_free(&type);
    }
}

static void replace_by_copy(MPI_Datatype *type)
{
    MPI_Datatype original = *type;
    MPI_Type_dup(original, type);
    MPI_Type_free(&original);
}

/* What Tern keeps with a type must last until its messages are done, and not pass to a copy. */
static void types_copied_and_freed_while_in_use(const struct test *t)
{
    for (int turn = 0; turn < 8; turn++) {
        struct layout from = layout_create(INDEXED, MPI_INT, 1 << 2 * turn);
        struct layout to = layout_create(SUBARRAY, MPI_INT, 1 << 2 * turn);
        struct layout wanted = layout_create(SUBARRAY, MPI_INT, 1 << 2 * turn);
        MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        buffer_fill(&from.memory, turn);
        copy_locally(&from, &wanted);
        if (t->receives) {
            MPI_Irecv(to.origin, to.count, to.type, t->peer, 0, t->comm, &requests[0]);
        }
        if (t->sends) {
            MPI_Issend(from.origin, from.count, from.type, t->peer, 0, t->comm, &requests[1]);
        }
        replace_by_copy(&from.type);
        replace_by_copy(&to.type);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int again = 0; again < 2; again++) {
            if (t->receives) {
                check_same_memory(&to, &wanted);
            }
            buffer_fill(&from.memory, turn + again + 1);
            copy_locally(&from, &wanted);
            move(t, &from, &to, again);
        }
        layout_destroy(&from);
        layout_destroy(&to);
        layout_destroy(&wanted);
    }
}

static void message_ends_inside_the_receive_type(const struct test *t)
{
    for (int turn = 0; turn < 2 * TYPICAL_SIZES; turn++) {
        int elements = (int)(typical_size(turn / 2) / sizeof(int)) / UNIT * UNIT + 5;
        int units = elements / UNIT + 2;
        note("%d elements", elements);
        struct layout from = layout_create(PLAIN, MPI_INT, units);
        struct layout to = layout_create(VECTOR, MPI_INT, units);
        struct layout wanted = layout_create(VECTOR, MPI_INT, units);
        buffer_fill(&from.memory, turn);
        for (size_t i = 0; i < (size_t)elements; i++) {
            memcpy(wanted.memory.data + (i / 3 * 5 + i % 3) * sizeof(int),
                   from.memory.data + i * sizeof(int), sizeof(int));
        }
        struct layout prefix = {.type = MPI_INT, .count = elements, .origin = from.origin};
        MPI_Status status = move(t, &prefix, &to, turn);
        if (t->receives) {
            int count;
            MPI_Get_elements(&status, to.type, &count);
            CHECK_EQUAL(count, elements);
            check_same_memory(&to, &wanted);
        }
        layout_destroy(&from);
        layout_destroy(&to);
        layout_destroy(&wanted);
    }
}

static void empty_types_and_counts(const struct test *t)
{
    MPI_Datatype empty;
    MPI_Type_vector(0, 1, 2, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    struct layout roomy = layout_create(INDEXED, MPI_INT, 1);
    struct layout kinds[] = {{.type = empty, .count = 1000, .origin = roomy.origin},
                             {.type = roomy.type, .count = 0},
                             {.type = MPI_INT, .count = 0},
                             roomy};
    for (int turn = 0; turn < 4 * 3 * LENGTH(kinds); turn++) {
        note("turn %d", turn);
        MPI_Status status = move(t, &kinds[turn / 4 % 3], &kinds[turn / 12], turn);
        CHECK(!t->receives || (status.MPI_SOURCE == t->peer && bytes_in(&status) == 0));
    }
    CHECK(buffer_holds(&roomy.memory, 0, 0, &(ptrdiff_t){0}));
    layout_destroy(&roomy);
    MPI_Type_free(&empty);
}

const struct test_case datatypes_cases[] = {
    CASE(chars, PAIR_AND_SELF),
    CASE(doubles, PAIR),
    CASE(long_doubles, PAIR),
    CASE(predefined_pairs_with_padding, PAIR),
    CASE(structs, PAIR_AND_SELF),
    CASE(very_deep_types, PAIR),
    CASE(random_types, PAIR),
    CASE(types_copied_and_freed_while_in_use, PAIR_AND_SELF),
    CASE(message_ends_inside_the_receive_type, PAIR_AND_SELF),
    CASE(empty_types_and_counts, PAIR_AND_SELF),
    {0},
};
