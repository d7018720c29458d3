/* The test program: checks that Tern is the PML, then runs the cases named on the command line. */
#include "harness.h"
#include "process.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define SUBJECTS(X) \
    X(modes) X(matching) X(probe) X(cancel) X(freeing) X(datatypes) X(truncation) \
    X(completion) X(queues) X(floods) X(absence) X(communicators) X(spawn) X(traffic) \
    X(collectives) X(io) X(windows) X(threads) X(crowd) X(huge) X(confinement) X(exhaustion) \
    X(variables) X(endless) X(idle) X(footprint)
/* clang-format on */

#define DECLARE(subject) extern const struct test_case subject##_cases[];
SUBJECTS(DECLARE)

#define ROW(subject) {#subject, subject##_cases},
static const struct subject {
    const char *name;
    const struct test_case *cases;
} subjects[] = {SUBJECTS(ROW)};

enum {
    NAME_SIZE = 100,
    USAGE_STATUS = 2
};

static _Noreturn void usage(void)
{
    fputs("usage: ternrun -n RANKS suite [--threads] [--deny-kernel-copy] [--max-size BYTES] "
          "SUBJECT[/CASE]...\n"
          "RANKS is at least 2. The subjects are:",
          stderr);
    for (int i = 0; i < LENGTH(subjects); i++) {
        fprintf(stderr, " %s", subjects[i].name);
    }
    fputs("\n", stderr);
    exit(USAGE_STATUS);
}

/* Open MPI unloads every PML but the one that it selects. */
static void check_that_tern_is_selected(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) {
        FAIL("cannot read /proc/self/maps");
    }
    bool mapped = false;
    char line[4096];
    while (!mapped && fgets(line, sizeof line, maps)) {
        mapped = strstr(line, "/mca_pml_tern.so") != NULL;
    }
    fclose(maps);
    if (!mapped) {
        FAIL("Tern is not the selected PML; start this program with ternrun");
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature */
static void fail_on_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(*code, text, &length);
    FAIL("an MPI call returned %s", text);
}

static void run_between(struct test t, const struct test_case *test_case, int sender, int receiver)
{
    t.sends = t.rank == sender;
    t.receives = t.rank == receiver;
    t.peer = t.sends ? receiver : sender;
    MPI_Comm_dup(MPI_COMM_WORLD, &t.comm);
    if (test_case->cast == EVERY_RANK || t.sends || t.receives) {
        test_case->run(&t);
    }
    MPI_Barrier(t.comm);
    int stray_message;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, t.comm, &stray_message, MPI_STATUS_IGNORE);
    CHECK(!stray_message);
    MPI_Comm_free(&t.comm);
}

static void run_case(const struct test *t, const struct test_case *test_case, const char *name)
{
    static char title[2 * NAME_SIZE];
    for (int to_self = 0; to_self <= (test_case->cast == PAIR_AND_SELF); to_self++) {
        snprintf(title, sizeof title, "%s%s", name, to_self ? " (to self)" : "");
        begin_case(title, t->rank);
        if (t->rank == 0) {
            printf("%7.3f s  %s\n", MPI_Wtime(), title);
            fflush(stdout);
        }
        run_between(*t, test_case, 0, to_self ? 0 : t->ranks - 1);
    }
}

static void run_selection(const struct test *t, const char *selection)
{
    bool known = false;
    for (const struct subject *subject = subjects; subject < subjects + LENGTH(subjects);
         subject++) {
        for (const struct test_case *test_case = subject->cases; test_case->name; test_case++) {
            char name[NAME_SIZE];
            snprintf(name, sizeof name, "%s/%s", subject->name, test_case->name);
            if (strcmp(selection, subject->name) == 0 || strcmp(selection, name) == 0) {
                run_case(t, test_case, name);
                known = true;
            }
        }
    }
    if (!known) {
        fprintf(stderr, "there is no subject or case '%s'\n", selection);
        usage();
    }
}

static void parse_options(int argc, char **argv, int *thread_level, size_t *max_size)
{
    static const struct option options[] = {{"threads", no_argument, NULL, 't'},
                                            {"max-size", required_argument, NULL, 's'},
                                            {"deny-kernel-copy", no_argument, NULL, 'd'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = NULL;
        if (option == 't') {
            *thread_level = MPI_THREAD_MULTIPLE;
        } else if (option == 'd') {
            deny_kernel_copy();
        } else if (option == 's') {
            *max_size = strtoul(optarg, &end, 10);
        }
        if (option == '?' || (end && (*end || end == optarg))) {
            usage();
        }
    }
}

int main(int argc, char **argv)
{
    struct test t = {.max_size = (size_t)4 * MIB};
    int thread_level = MPI_THREAD_SINGLE;
    parse_options(argc, argv, &thread_level, &t.max_size);

    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &t.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &t.ranks);
    if (optind == argc || t.ranks < 2) {
        usage();
    }
    begin_case("start-up", t.rank);
    CHECK_EQUAL(provided, thread_level);
    check_that_tern_is_selected();

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(fail_on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &t.control);
    for (int i = optind; i < argc; i++) {
        run_selection(&t, argv[i]);
    }
    MPI_Comm_free(&t.control);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
