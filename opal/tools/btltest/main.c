/* tern-btltest: checks and times Tern's transports, with no MPI. */
#include "opal/runtime/clock.h"
#include "opal/tools/btltest/job.h"
#include "opal/tools/btltest/lanes.h"
#include "opal/tools/btltest/plan.h"
#include "opal/tools/btltest/settings.h"

#include <stdio.h>
#include <stdlib.h>

#define RESULTS_KEY "tern.btltest.results"

enum {
    EXIT_USAGE = 2
};

static void print_totals(const options_t *options)
{
    results_t sum = {0};
    for (unsigned rank = 0; rank < job.size; rank++) {
        results_t part;
        job_fetch(rank, RESULTS_KEY, &part, sizeof part);
        results_add(&sum, &part);
    }
    results_print(&sum, options);
}

int main(int argc, char **argv)
{
    static options_t options;
    static results_t results;
    tern_reason_t why = {0};
    if (!options_parse(&options, argc, argv, &why)) {
        fprintf(stderr, "tern-btltest: %s\n", why.text);
        return EXIT_USAGE;
    }
    if (options.wants_help) {
        fputs(options_help, stdout);
        return EXIT_SUCCESS;
    }
    job_join();
    if (job.size < 2)
        job_fail("there is nobody to talk to; start at least 2 ranks");
    job.log.verbosity = settings_verbosity();
    contents_init();
    lanes_open(&options, &results);
    job_meet(NULL);

    const uint64_t start_ns = tern_now_ns();
    lanes_connect();
    lanes_run();
    results.elapsed_ns = tern_now_ns() - start_ns;
    job_meet(lanes_serve);
    lanes_close();

    job_share(RESULTS_KEY, &results, sizeof results);
    job_meet(NULL);
    if (!job.log.rank)
        print_totals(&options);
    job_leave();
    return EXIT_SUCCESS;
}
