/* Asks the interpreter which line of a script is running. It uses only Python's stable interface, from 3.10 on. */
#define _GNU_SOURCE
#include "guest.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static struct {
    bool found;
    int (*initialized)(void), (*lock)(void), (*line)(void *frame);
    void (*unlock)(int state), (*keep)(void *object), (*drop)(void *object);
    void *(*frame)(void), *(*attribute)(void *object, const char *name), *(*encode)(void *text);
    char *(*bytes)(void *object);
    void (*fetch_error)(void **, void **, void **), (*restore_error)(void *, void *, void *);
} py;

static void *find(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    py.found = py.found && function;
    return function;
}

static void find_interpreter(void) {
    py.found = true;
    py.initialized = find("Py_IsInitialized");
    py.lock = find("PyGILState_Ensure");
    py.unlock = find("PyGILState_Release");
    py.frame = find("PyEval_GetFrame");
    py.line = find("PyFrame_GetLineNumber");
    py.keep = find("Py_IncRef");
    py.drop = find("Py_DecRef");
    py.attribute = find("PyObject_GetAttrString");
    py.encode = find("PyUnicode_EncodeFSDefault");
    py.bytes = find("PyBytes_AsString");
    py.fetch_error = find("PyErr_Fetch");
    py.restore_error = find("PyErr_Restore");
}

/* number_script returns a file's place in muster_shared.scripts, or -1 if that is full. */
static int number_script(const char *path) {
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    uintptr_t *scripts = muster_shared.scripts;
    int i = 0;
    pthread_mutex_lock(&adding);
    while (i < MUSTER_NUM_SCRIPTS && scripts[i] && strcmp((const char *)scripts[i], path) != 0)
        i++;
    if (i < MUSTER_NUM_SCRIPTS && !scripts[i])
        scripts[i] = (uintptr_t)strdup(path);
    pthread_mutex_unlock(&adding);
    return i < MUSTER_NUM_SCRIPTS && scripts[i] ? i : -1;
}

/* script_of returns -1 also for a frame of mpi4py or of the importer, and for the None above the outermost. */
static int script_of(void *frame) {
    void *code = py.attribute(frame, "f_code");
    void *name = code ? py.attribute(code, "co_filename") : NULL;
    void *path = name ? py.encode(name) : NULL;
    const char *text = path ? py.bytes(path) : NULL;
    int script = text && !strstr(text, "/mpi4py/") && !strstr(text, "<frozen ") ? number_script(text) : -1;
    py.drop(path);
    py.drop(name);
    py.drop(code);
    return script;
}

uintptr_t muster_python_line(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_interpreter);
    if (!py.found || !py.initialized())
        return 0;
    uintptr_t word = 0;
    int state = py.lock();
    void *error[3]; /* the call may come from a destructor, while an exception is on its way */
    py.fetch_error(&error[0], &error[1], &error[2]);
    void *frame = py.frame();
    py.keep(frame);
    while (frame) {
        int script = script_of(frame);
        if (script >= 0)
            word = MUSTER_SCRIPT_MARK | (uintptr_t)script << 32 | (uint32_t)py.line(frame);
        void *outer = word ? NULL : py.attribute(frame, "f_back");
        py.drop(frame);
        frame = outer;
    }
    py.restore_error(error[0], error[1], error[2]);
    py.unlock(state);
    return word;
}
