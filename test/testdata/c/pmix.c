/* Talks to the PMIx server as an MPI library would.
 *
 *   pmix map        prints the map of ranks to hosts that MPICH asks for
 *   pmix put BYTES  commits a value of that size, and reads the next rank's
 *   pmix group      forms a group as Open MPI 6 does, and prints the number that the next rank gave to it
 *   pmix abort WHY  aborts with code 42 and that message
 */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(pmix_status_t status) {
    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "%s\n", PMIx_Error_string(status));
        exit(1);
    }
}

/* It runs on libpmix 6, whose structures are those of older headers; its newer names are spelled out. */
static void group(pmix_proc_t self) {
    enum { QUALIFIER = 8 };
    pmix_proc_t all = self, other = self;
    pmix_info_t number = {.key = "pmix.grp.lclid", .value = {.type = PMIX_SIZE, .data.size = 100 + self.rank}},
                *results;
    pmix_data_array_t own = {PMIX_INFO, 1, &number};
    pmix_info_t given[] = {
        {.key = PMIX_GROUP_ASSIGN_CONTEXT_ID, .value = {.type = PMIX_BOOL, .data.flag = true}},
        {.key = "pmix.grp.info", .value = {.type = PMIX_DATA_ARRAY, .data.darray = &own}},
    };
    pmix_info_t context = {.key = PMIX_GROUP_CONTEXT_ID, .flags = QUALIFIER};
    pmix_value_t *got;
    size_t count;
    all.rank = PMIX_RANK_WILDCARD;
    other.rank = 1 - self.rank;
    check(PMIx_Group_construct("group", &all, 1, given, 2, &results, &count));
    for (size_t i = 0; i < count; i++)
        if (strcmp(results[i].key, context.key) == 0)
            context.value = results[i].value;
    check(PMIx_Get(&other, number.key, &context, 1, &got));
    printf("%u got %zu\n", self.rank, got->data.size);
}

int main(int argc, char **argv) {
    pmix_proc_t self, other;
    pmix_value_t *got;
    if (argc < 2)
        return 2;
    check(PMIx_Init(&self, NULL, 0));
    other = self;
    if (strcmp(argv[1], "map") == 0) {
        other.rank = PMIX_RANK_WILDCARD;
        check(PMIx_Get(&other, PMIX_ANL_MAP, NULL, 0, &got));
        puts(got->data.string);
    } else if (strcmp(argv[1], "group") == 0) {
        group(self);
    } else if (strcmp(argv[1], "abort") == 0) {
        check(PMIx_Abort(42, argv[2], NULL, 0));
    } else {
        pmix_value_t value = {.type = PMIX_BYTE_OBJECT};
        value.data.bo.size = atol(argv[2]);
        value.data.bo.bytes = calloc(1, value.data.bo.size);
        check(PMIx_Put(PMIX_GLOBAL, "value", &value));
        check(PMIx_Commit());
        check(PMIx_Fence(NULL, 0, NULL, 0));
        other.rank = 1 - self.rank;
        check(PMIx_Get(&other, "value", NULL, 0, &got));
        printf("%zu\n", got->data.bo.size);
        check(PMIx_Fence(NULL, 0, NULL, 0));
    }
    return PMIx_Finalize(NULL, 0);
}
