/* Strings, which Fortran pads with blanks and C ends with a NUL. */
#include "fortran.h"

#include <string.h>

/* length_of returns that of each string in an argument. Before version 8, gfortran passed only 32 bits. */
static size_t length_of(const struct muster_call *call, int i) {
    return (uint32_t)(uintptr_t)call->given[call->plan->arguments[i].other];
}

static size_t trimmed(const char *text, size_t length) {
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return length;
}

/* to_c stores a string in room for one more than its length, which is all zeros. */
static char *to_c(char *room, const char *text, size_t length, bool keep_leading) {
    for (length = trimmed(text, length); !keep_leading && length > 0 && *text == ' '; length--)
        text++;
    return memcpy(room, text, length);
}

/* until_blank counts the strings, some bytes apart, before one that is blank. */
static size_t until_blank(const char *first, size_t length, size_t apart) {
    size_t n = 0;
    while (trimmed(first + n * apart, length) > 0)
        n++;
    return n;
}

static size_t list_size(size_t n, size_t length) {
    return ((n + 1) * sizeof(char *) + n * (length + 1) + sizeof(char *) - 1) / sizeof(char *) * sizeof(char *);
}

/* list_to_c stores pointers to n strings, a null one, and the strings, in list_size bytes that are zero. */
static char **list_to_c(void *room, const char *first, size_t n, size_t length, size_t apart, bool keep_leading) {
    char **list = room, *texts = (char *)(list + n + 1);
    for (size_t j = 0; j < n; j++)
        list[j] = to_c(texts + j * (length + 1), first + j * apart, length, keep_leading);
    return list;
}

static char **list(const char *first, size_t n, size_t length, bool keep_leading) {
    return list_to_c(muster_allocate(list_size(n, length)), first, n, length, length, keep_leading);
}

/* lists takes a matrix that has a row for each of n commands. */
static char ***lists(const char *matrix, size_t n, size_t length, bool keep_leading) {
    size_t size = n * sizeof(char **), apart = n * length;
    for (size_t j = 0; j < n; j++)
        size += list_size(until_blank(matrix + j * length, length, apart), length);
    char ***all = muster_allocate(size), *room = (char *)(all + n);
    for (size_t j = 0; j < n; j++) {
        size_t words = until_blank(matrix + j * length, length, apart);
        all[j] = list_to_c(room, matrix + j * length, words, length, apart, keep_leading);
        room += list_size(words, length);
    }
    return all;
}

/* No function stores a longer string, with its NUL. */
enum { LONGEST = MPI_MAX_LIBRARY_VERSION_STRING + MPI_MAX_INFO_VAL + MPI_MAX_PORT_NAME };

void muster_text_before(struct muster_call *call, int i) {
    const struct muster_argument a = call->plan->arguments[i];
    const char *given = call->given[i];
    if (a.passing == MUSTER_TEXT_ROOM) {
        MPI_Fint room = *(const MPI_Fint *)given;
        call->cells[i] = (uint32_t)(room > 0 && room < INT32_MAX ? room + 1 : room);
        call->words[i] = (uintptr_t)&call->cells[i];
        return;
    }
    size_t length = length_of(call, i), commands = (MPI_Fint)call->words[0] > 0 ? call->words[0] : 0;
    /* The standard strips the leading blanks of a command's arguments, but neither peer's mpi_f08 does. */
    const bool keep_leading = call->style != MUSTER_OLD;
    if (a.passing == MUSTER_TEXT_IN)
        call->owned[i] = to_c(muster_allocate(length + 1), given, length, a.detail);
    else if (a.passing == MUSTER_TEXT_OUT)
        call->owned[i] = memset(muster_allocate(LONGEST), ' ', LONGEST);
    else if (MUSTER_IS(ARGV_NULL, given) || MUSTER_IS(ARGVS_NULL, given) || !muster_is_root(call))
        call->owned[i] = NULL;
    else if (a.passing == MUSTER_ARGVS)
        call->owned[i] = lists(given, commands, length, keep_leading);
    else if (a.passing == MUSTER_ARGV)
        call->owned[i] = list(given, until_blank(given, length, length), length, keep_leading);
    else
        call->owned[i] = list(given, commands, length, false);
    call->words[i] = (uintptr_t)call->owned[i];
}

void muster_text_after(struct muster_call *call, int i) {
    if (call->plan->arguments[i].passing == MUSTER_TEXT_ROOM) {
        MPI_Fint needed = (MPI_Fint)call->cells[i];
        *(MPI_Fint *)call->given[i] = needed - (needed > 0);
        return;
    }
    const char *text = call->owned[i], *end = memchr(text, 0, LONGEST);
    if (!end)
        return; /* the function has stored nothing, as for a key that is not there */
    size_t room = length_of(call, i), length = (size_t)(end - text) < room ? (size_t)(end - text) : room;
    memcpy(memset(call->given[i], ' ', room), text, length);
}
