/* Ping-pong of non-contiguous data: `window` blocks of `size` bytes, with gaps between them. */
#include "mpibench.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    SUBARRAY_ROWS = 4, /* in each plane, which has one more that is not sent */
    STRUCT_FIELDS = 2,
    MOST_SLOTS_A_BLOCK = 4
};

struct layout {
    MPI_Datatype type;
    int count;
    int *offsets; /* of each block, in bytes */
    char *outgoing;
    char *incoming;
    char *packed;
};

/* Where a block starts, in units of its size. */
static inline int slot_of(enum shape shape, int block)
{
    switch (shape) {
    case VECTOR:
        return 2 * block;
    case SUBARRAY:
        return 2 * (block + block / SUBARRAY_ROWS);
    case INDEXED:
        return 3 * block + (int)((unsigned)block * 2654435761U >> 31);
    default:
        return 5 * (block / STRUCT_FIELDS) + 2 * (block % STRUCT_FIELDS);
    }
}

/* An array of records, of which a field of doubles and one of ints are sent. */
static MPI_Datatype record_type(int size)
{
    MPI_Datatype fields;
    MPI_Datatype record;
    MPI_Type_create_struct(STRUCT_FIELDS,
                           (int[]){size / (int)sizeof(double), size / (int)sizeof(int)},
                           (MPI_Aint[]){0, (MPI_Aint)slot_of(STRUCT, 1) * size},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, (MPI_Aint)slot_of(STRUCT, STRUCT_FIELDS) * size, &record);
    MPI_Type_free(&fields);
    return record;
}

static MPI_Datatype indexed_type(const struct run *run, int doubles)
{
    MPI_Datatype type;
    int *lengths = allocate((size_t)run->window, sizeof *lengths);
    int *places = allocate((size_t)run->window, sizeof *places);
    for (int block = 0; block < run->window; block++) {
        lengths[block] = doubles;
        places[block] = slot_of(INDEXED, block) * doubles;
    }
    MPI_Type_indexed(run->window, lengths, places, MPI_DOUBLE, &type);
    free(lengths);
    free(places);
    return type;
}

static MPI_Datatype make_type(const struct run *run)
{
    MPI_Datatype type;
    int doubles = run->size / (int)sizeof(double);
    int planes = run->window / SUBARRAY_ROWS;
    if (run->variant == VECTOR)
        MPI_Type_vector(run->window, doubles, 2 * doubles, MPI_DOUBLE, &type);
    else if (run->variant == SUBARRAY)
        MPI_Type_create_subarray(3, (int[]){planes, SUBARRAY_ROWS + 1, 2 * doubles},
                                 (int[]){planes, SUBARRAY_ROWS, doubles}, (int[]){0, 0, 0},
                                 MPI_ORDER_C, MPI_DOUBLE, &type);
    else
        type = run->variant == INDEXED ? indexed_type(run, doubles) : record_type(run->size);
    MPI_Type_commit(&type);
    return type;
}

static struct layout make_layout(const struct run *run)
{
    if (run->size == 0 || run->size % (int)sizeof(double) || run->window % SUBARRAY_ROWS)
        fail("a datatype needs blocks of a multiple of 8 bytes, and a multiple of 4 blocks");
    int slots = MOST_SLOTS_A_BLOCK * run->window;
    struct layout layout = {
        .type = make_type(run),
        .count = run->variant == STRUCT ? run->window / STRUCT_FIELDS : 1,
        .offsets = allocate((size_t)run->window, sizeof(int)),
        .outgoing = make_messages(run, slots),
        .incoming = allocate((size_t)slots, (size_t)run->size),
        .packed = allocate((size_t)run->window, (size_t)run->size),
    };
    for (int block = 0; block < run->window; block++)
        layout.offsets[block] = slot_of(run->variant, block) * run->size;
    return layout;
}

static void check_and_free(const struct run *run, struct layout *layout)
{
    for (int block = 0; block < run->window; block++)
        check_bytes(run, layout->incoming, (size_t)layout->offsets[block], (size_t)run->size);
    MPI_Type_free(&layout->type);
    free(layout->offsets);
    free(layout->outgoing);
    free(layout->incoming);
    free(layout->packed);
}

static inline __attribute__((always_inline)) void copy_blocks(const struct layout *layout,
                                                              int blocks, size_t size, bool packs)
{
    const int *offsets = layout->offsets;
    char *spread = packs ? layout->outgoing : layout->incoming;
    char *packed = layout->packed;
    if (packs)
        for (int block = 0; block < blocks; block++, packed += size)
            memcpy(packed, spread + offsets[block], size);
    else
        for (int block = 0; block < blocks; block++, packed += size)
            memcpy(spread + offsets[block], packed, size);
}

/* A programmer's own loop knows the size of a block when it is compiled. */
static void copy_by_hand(const struct run *run, const struct layout *layout, bool packs)
{
#define WITH_SIZE(size)                                \
    case size:                                         \
        copy_blocks(layout, run->window, size, packs); \
        break
    switch (run->size) {
        WITH_SIZE(8);
        WITH_SIZE(16);
        WITH_SIZE(32);
        WITH_SIZE(64);
        WITH_SIZE(128);
        WITH_SIZE(256);
    default:
        copy_blocks(layout, run->window, (size_t)run->size, packs);
    }
}

static void move_by_hand(const struct run *run, void *state, bool sends)
{
    const struct layout *layout = state;
    if (sends)
        copy_by_hand(run, layout, true);
    move(run, sends, layout->packed, run->size * run->window, MPI_BYTE);
    if (!sends)
        copy_by_hand(run, layout, false);
}

static void move_typed(const struct run *run, void *state, bool sends)
{
    const struct layout *layout = state;
    move(run, sends, sends ? layout->outgoing : layout->incoming, layout->count, layout->type);
}

static double one_way_with(const struct run *run, half_trip *way)
{
    struct layout layout = make_layout(run);
    double microseconds = one_way_microseconds(run, way, &layout);
    check_and_free(run, &layout);
    return microseconds;
}

struct result measure_datatype(const struct run *run)
{
    return (struct result){.value = one_way_with(run, move_typed)};
}

struct result measure_against_hand(const struct run *run)
{
    double typed = one_way_with(run, move_typed);
    return (struct result){.value = typed / one_way_with(run, move_by_hand)};
}
