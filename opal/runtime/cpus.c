#include "opal/runtime/cpus.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number at an index in a file's first line, or 0. */
static double number_in(const char *folder, const char *name, int index)
{
    char text[PATH_MAX + 32];
    (void)snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    const char *word = fgets(text, sizeof text, file);
    (void)fclose(file);
    if (word && index)
        word = strchr(word, ' ');
    return word ? (double)strtoll(word, NULL, 10) : 0;
}

static double quota_of(const char *folder, bool unified)
{
    const double quota = number_in(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    const double period =
        quota > 0 ? number_in(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified) : 0;
    return period > 0 ? quota / period : INFINITY;
}

/* In a container the mount may show only the group itself, which the walk then ends at. */
static double tightest_above(const char *mount, char *group, bool unified)
{
    double tightest = INFINITY;
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        *cut = '\0';
        char folder[PATH_MAX];
        (void)snprintf(folder, sizeof folder, "%s%s%s", mount, unified ? "" : "/cpu", group);
        const double quota = quota_of(folder, unified);
        tightest = quota < tightest ? quota : tightest;
    }
    return tightest;
}

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

double tern_cpu_quota(const char *membership, const char *mount)
{
    double tightest = INFINITY;
    FILE *file = fopen(membership, "re");
    if (!file)
        return tightest;
    /* Each line is NUMBER:CONTROLLERS:GROUP, with no controllers for the unified hierarchy. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        const bool unified = group && !*controllers;
        const double quota = unified || (group && lists_cpu(controllers))
                                 ? tightest_above(mount, group, unified)
                                 : INFINITY;
        tightest = quota < tightest ? quota : tightest;
    }
    (void)fclose(file);
    return tightest;
}
