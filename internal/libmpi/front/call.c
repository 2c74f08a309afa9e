/* The way from a function of the front into the core, and back. */
#include "front.h"

struct muster_shared muster_shared;

typedef int callback(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

intptr_t muster_call(int function, const uintptr_t *words, const void *caller) {
    struct muster_call call;
    call.function = function;
    call.code = MPI_SUCCESS;
    call.args = (uintptr_t)words;
    call.caller = (uintptr_t)caller;
    for (;;) {
        call.callback = 0;
        muster_enter(&call);
        if (!call.callback)
            return call.code;
        const uintptr_t *a = call.callback_args;
        const intptr_t given = (intptr_t)call.results[1];
        int result = ((callback *)call.callback)(a[0], a[1], a[2], a[3], a[4], a[5]);
        if (!call.ticket) /* an error handler, which may have changed the code that the call returns */
            return given == call.code ? (int)call.results[1] : call.code;
        call.function = MUSTER_RESUME;
        call.code = result;
    }
}
