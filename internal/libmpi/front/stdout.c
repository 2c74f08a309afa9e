/* Under a launcher, standard output is often a pipe. stdio would then hold whole lines back, and lose them in a crash,
 * which the peers' libraries do not let happen. This runs before main, so a program's own setvbuf prevails. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void pass_lines_on(void) {
    if (!getenv("PMI_RANK") && !getenv("PMIX_RANK"))
        return;
    /* Open MPI's setting, under its names in 4.1 and 5.0. */
    static const char *const names[] = {"OMPI_MCA_ess_base_stream_buffering", "OMPI_MCA_ompi_stream_buffering"};
    int mode = _IOLBF;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value && strcmp(value, "0") == 0)
            mode = _IONBF;
        else if (value && strcmp(value, "2") == 0)
            mode = _IOFBF;
    }
    (void)setvbuf(stdout, NULL, mode, 0); /* if it fails, lines only come later */
}
