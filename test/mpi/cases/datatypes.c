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

/* Deep enough that Open MPI's convertor allocates its stack. */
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
    buffer_fill(&from.memory, turn);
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
static void structs(const struct test *t)
{
    MPI_Datatype record;
    MPI_Type_create_struct(4, (int[]){1, 1, 3, 1}, (MPI_Aint[]){0, 8, 18, 32},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT, MPI_LONG_DOUBLE},
                           &record);
    convert_between_shapes(t, record);
    MPI_Type_free(&record);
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
    CASE(message_ends_inside_the_receive_type, PAIR_AND_SELF),
    CASE(empty_types_and_counts, PAIR_AND_SELF),
    {0},
};
