/* Messages whose size fits neither a signed nor an unsigned 32-bit integer. */
#include "../harness/buffer.h"
#include "../harness/harness.h"

static MPI_Datatype type_of_size(size_t size)
{
    MPI_Datatype mebibyte;
    MPI_Datatype whole;
    MPI_Type_contiguous(MIB, MPI_BYTE, &mebibyte);
    MPI_Type_create_struct(2, (int[]){(int)(size / MIB), (int)(size % MIB)},
                           (MPI_Aint[]){0, (MPI_Aint)(size - size % MIB)},
                           (MPI_Datatype[]){mebibyte, MPI_BYTE}, &whole);
    MPI_Type_commit(&whole);
    MPI_Type_free(&mebibyte);
    return whole;
}

static void check_size(const MPI_Status *status, size_t size)
{
    MPI_Count bytes;
    MPI_Get_elements_x(status, MPI_BYTE, &bytes);
    CHECK_EQUAL(bytes, (MPI_Count)size);
}

static void carry_huge(const struct test *t, size_t size)
{
    MPI_Datatype type = type_of_size(size);
    struct buffer buffer = buffer_create(size, 1);
    if (t->sends) {
        buffer_fill(&buffer, size);
        MPI_Send(buffer.data, 1, type, t->peer, 0, t->comm);
    } else {
        MPI_Status status;
        MPI_Probe(t->peer, 0, t->comm, &status);
        check_size(&status, size);
        MPI_Recv(buffer.data, 1, type, t->peer, 0, t->comm, &status);
        check_size(&status, size);
        ptrdiff_t wrong;
        if (!buffer_holds(&buffer, size, size, &wrong)) {
            FAIL("byte %td is wrong", wrong);
        }
    }
    buffer_destroy(&buffer);
    MPI_Type_free(&type);
}

static void over_2_gib(const struct test *t)
{
    carry_huge(t, ((size_t)2 << 30) + 100);
}

static void over_4_gib(const struct test *t)
{
    carry_huge(t, ((size_t)4 << 30) + 1);
}

const struct test_case huge_cases[] = {
    CASE(over_2_gib, PAIR),
    CASE(over_4_gib, PAIR),
    {0},
};
