/* Lists a thread's frames, so that --check can tell which variable a buffer is. */
#define _GNU_SOURCE
#include "guest.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unwind.h>

/* DWARF's number for the frame pointer. */
#ifdef __aarch64__
#define FRAME_POINTER 29
#else
#define FRAME_POINTER 6
#endif

/* The unwinder is loaded on demand, as glibc's backtrace does, so that no other program pays for it. */
static __typeof__(_Unwind_Backtrace) *walk;
static __typeof__(_Unwind_GetIP) *ip;
static __typeof__(_Unwind_GetCFA) *sp;
static __typeof__(_Unwind_GetGR) *value;

static void load_unwinder(void) {
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    *(void **)&walk = dlsym(library, "_Unwind_Backtrace");
    *(void **)&ip = dlsym(library, "_Unwind_GetIP");
    *(void **)&sp = dlsym(library, "_Unwind_GetCFA");
    *(void **)&value = dlsym(library, "_Unwind_GetGR");
}

struct list {
    struct muster_frame *next, *end;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *to) {
    struct list *list = to;
    if (list->next == list->end || !ip(context))
        return _URC_END_OF_STACK;
    *list->next++ = (struct muster_frame){ip(context), sp(context), value(context, FRAME_POINTER)};
    return _URC_NO_REASON;
}

uintptr_t muster_frames(struct muster_frame *frames, uintptr_t room) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct list list = {frames, frames + room};
    pthread_once(&once, load_unwinder);
    if (walk && ip && sp && value)
        walk(add_frame, &list);
    return (uintptr_t)(list.next - frames);
}
