/* CPU quotas, from control-group files of the test's own. */
#include "opal/runtime/cpus.h"
#include "test/unit/harness/harness.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct file {
    const char *path;
    const char *text;
} file_t;

static void write_file(const char *root, file_t file)
{
    char path[256];
    (void)snprintf(path, sizeof path, "%s/%s", root, file.path);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *stream = fopen(path, "we");
    assert_non_null(stream);
    assert_true(fputs(file.text, stream) >= 0);
    assert_int_equal(fclose(stream), 0);
}

static int remove_entry(const char *path, TERN_UNUSED const struct stat *status,
                        TERN_UNUSED int kind, TERN_UNUSED struct FTW *walk)
{
    return remove(path);
}

/* `files` ends with an empty one. */
static double quota_with(const char *membership, const file_t *files)
{
    char root[] = "/tmp/tern-cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    write_file(root, (file_t){"self", membership});
    for (; files->path; files++)
        write_file(root, *files);
    char self[64];
    (void)snprintf(self, sizeof self, "%s/self", root);
    const double quota = tern_cpu_quota(self, root);
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    return quota;
}

static void the_tightest_ancestor_counts(TERN_UNUSED void **state)
{
    const file_t files[] = {{"jobs/cpu.max", "150000 100000\n"},
                            {"jobs/7/cpu.max", "400000 100000\n"},
                            {"jobs/7/step/cpu.max", "max 100000\n"},
                            {0}};
    assert_true(quota_with("0::/jobs/7/step\n", files) == 1.5);
}

static void a_container_sees_only_its_own_group(TERN_UNUSED void **state)
{
    const file_t files[] = {
        {"cpu/cpu.cfs_quota_us", "50000\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}, {0}};
    assert_true(quota_with("4:cpuset:/other\n3:cpuacct,cpu:/docker/1f\n0::/\n", files) == 0.5);
    assert_true(isinf(quota_with("4:cpuset:/other\n", files)));
}

static void no_quota_is_infinite(TERN_UNUSED void **state)
{
    const file_t files[] = {{"cpu.max", "max 100000\n"},
                            {"cpu/cpu.cfs_quota_us", "-1\n"},
                            {"cpu/cpu.cfs_period_us", "100000\n"},
                            {0}};
    assert_true(isinf(quota_with("1:cpu:/\nmalformed\n0::/\n", files)));
    assert_true(isinf(tern_cpu_quota("/nonexistent", "/nonexistent")));
}

SUBJECT(cpus, CASE(the_tightest_ancestor_counts), CASE(a_container_sees_only_its_own_group),
        CASE(no_quota_is_infinite))
