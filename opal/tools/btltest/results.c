#include "opal/tools/btltest/results.h"

#include "opal/mca/btl/registry.h"
#include "opal/runtime/clock.h"
#include "opal/tools/btltest/job.h"

#include <inttypes.h>
#include <stdio.h>

void tally_add(tally_t *sum, const tally_t *part)
{
    if (part->operations && (!sum->operations || part->least_ns < sum->least_ns))
        sum->least_ns = part->least_ns;
    sum->most_ns = tern_max(sum->most_ns, part->most_ns);
    sum->operations += part->operations;
    sum->segments += part->segments;
    sum->bytes += part->bytes;
    sum->declined += part->declined;
    sum->failed += part->failed;
    sum->total_ns += part->total_ns;
}

void results_add(results_t *sum, const results_t *part)
{
    sum->elapsed_ns = tern_max(sum->elapsed_ns, part->elapsed_ns);
    for (unsigned transport = 0; transport < MAX_TRANSPORTS; transport++) {
        sum->endpoints[transport] += part->endpoints[transport];
        for (unsigned entry = 0; entry < MAX_MIX_ENTRIES; entry++)
            tally_add(&sum->tallies[transport][entry], &part->tallies[transport][entry]);
    }
}

static double microseconds(uint64_t ns)
{
    return (double)ns / TERN_MICROSECOND;
}

static void print_row(const char *name, const tally_t *tally, uint64_t elapsed_ns)
{
    printf("%-20s %10" PRIu64 " %8" PRIu64 " %10" PRIu64 " %9.1f %9.2f %9.2f %10.2f\n", name,
           tally->operations, tally->declined, tally->segments,
           (double)tally->bytes / microseconds(elapsed_ns), microseconds(tally->least_ns),
           microseconds(tally->total_ns / tern_max(tally->operations, 1)),
           microseconds(tally->most_ns));
}

/* The default mix may hold kinds that a sound transport turns down from the start. */
static void require_success(const results_t *results, const options_t *options, unsigned transport)
{
    for (unsigned entry = 0; entry < options->mix_count; entry++) {
        const tally_t *tally = &results->tallies[transport][entry];
        if (!tally->operations && (options->mix_is_default ? tally->failed : tally->declined))
            job_fail("%s completed no %s: it declined %" PRIu64 ", and %" PRIu64
                     " failed under way. Check ulimit -l; --mca pml_tern_verbose 2 may say more",
                     tern_transports[transport]->component, options->mix[entry].text,
                     tally->declined - tally->failed, tally->failed);
    }
}

void results_print(const results_t *results, const options_t *options)
{
    tally_t whole = {0};
    for (unsigned transport = 0; tern_transports[transport]; transport++) {
        if (!results->endpoints[transport])
            continue;
        printf("%s: %" PRIu64 " endpoints\n", tern_transports[transport]->component,
               results->endpoints[transport]);
        printf("%-20s %10s %8s %10s %9s %9s %9s %10s\n", "operation", "completed", "declined",
               "segments", "MB/s", "least us", "mean us", "most us");
        tally_t all = {0};
        for (unsigned entry = 0; entry < options->mix_count; entry++) {
            const tally_t *tally = &results->tallies[transport][entry];
            if (tally->operations || tally->declined)
                print_row(options->mix[entry].text, tally, results->elapsed_ns);
            tally_add(&all, tally);
        }
        print_row("all", &all, results->elapsed_ns);
        fflush(stdout);
        require_success(results, options, transport);
        tally_add(&whole, &all);
    }
    printf("PASSED: %" PRIu64 " operations completed once each, %" PRIu64 " declined; %" PRIu64
           " bytes checked in %.3f s\n",
           whole.operations, whole.declined, whole.bytes,
           (double)results->elapsed_ns / TERN_SECOND);
    fflush(stdout);
}
