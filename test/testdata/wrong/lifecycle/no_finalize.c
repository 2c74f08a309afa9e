/* The program just returns.
 * Ranks: 2. Error: a rank exits without MPI_Finalize. */
#define OWN_MAIN
#include "../wrong.h"

int main(void) {
    MPI_Init(NULL, NULL); /* here */
    return 0;
}
