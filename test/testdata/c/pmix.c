/* Talks to the PMIx server as an MPI library would.
 *
 *   pmix map        prints the map of ranks to hosts that MPICH asks for
 *   pmix put BYTES  commits a value of that size, and reads the next rank's
 */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(pmix_status_t status)
{
    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "%s\n", PMIx_Error_string(status));
        exit(1);
    }
}

int main(int argc, char **argv)
{
    pmix_proc_t self, other;
    pmix_value_t *got;
    check(PMIx_Init(&self, NULL, 0));
    other = self;
    if (strcmp(argv[1], "map") == 0) {
        other.rank = PMIX_RANK_WILDCARD;
        check(PMIx_Get(&other, PMIX_ANL_MAP, NULL, 0, &got));
        puts(got->data.string);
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
