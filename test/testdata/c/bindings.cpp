// Uses each kind of callback of the C++ bindings that MPI 3.0 removed. Only the peers have those.
#include <mpi.h>

#include <cstdio>

#define CHECK(condition) (void)((condition) || std::printf("line %d: not so: %s\n", __LINE__, #condition))

namespace {

int state, copies, deletions, errors;

void subtract(const void *in, void *inout, int count, const MPI::Datatype &type) {
    CHECK(type == MPI::INT);
    for (int i = 0; i < count; i++)
        static_cast<int *>(inout)[i] = static_cast<const int *>(in)[i] - static_cast<int *>(inout)[i];
}

// The peers disagree on whether a type's attribute is const.
template <class Object, class Value> int copy(const Object &, int, void *given, Value *value, void *out, bool &copied) {
    CHECK(given == &state);
    *static_cast<const void **>(out) = static_cast<const int *>(value) + 1;
    copied = true;
    copies++;
    return MPI::SUCCESS;
}

template <class Object> int remove(Object &, int, void *, void *given) {
    CHECK(given == &state);
    deletions++;
    return MPI::SUCCESS;
}

int remove_from_grid(MPI::Comm &comm, int key, void *value, void *given) {
    CHECK(comm.Get_size() == 2 && dynamic_cast<MPI::Cartcomm *>(&comm));
    return remove(comm, key, value, given);
}

void on_comm(MPI::Comm &comm, int *code, ...) {
    CHECK(comm.Get_size() == 2 && MPI::Get_error_class(*code) == MPI::ERR_TAG);
    errors++;
}

void on_win(MPI::Win &win, int *code, ...) {
    MPI::Group group = win.Get_group();
    CHECK(group.Get_size() == 2 && *code == MPI::ERR_SIZE);
    group.Free();
    errors++;
}

void on_file(MPI::File &file, int *code, ...) {
    CHECK(file.Get_size() == 0 && *code == MPI::ERR_IO);
    errors++;
}

void attributes(MPI::Cartcomm &grid) {
    int values[2], *found = nullptr;
    int key = MPI::Comm::Create_keyval(copy<MPI::Comm>, remove_from_grid, &state);
    grid.Set_attr(key, values);
    MPI::Cartcomm twin = grid.Dup();
    CHECK(twin.Get_attr(key, &found) && found == values + 1);
    twin.Free();
    grid.Delete_attr(key);

    key = MPI::Comm::Create_keyval(MPI::Comm::NULL_COPY_FN, MPI::Comm::NULL_DELETE_FN, nullptr);
    grid.Set_attr(key, values);
    twin = grid.Dup();
    CHECK(!twin.Get_attr(key, &found));
    twin.Free();

    key = MPI::Datatype::Create_keyval(copy<MPI::Datatype>, remove<MPI::Datatype>, &state);
    MPI::Datatype pair = MPI::INT.Create_contiguous(2);
    pair.Set_attr(key, values);
    pair.Dup().Free();
    pair.Free();
    CHECK(copies == 2 && deletions == 4);
}

void handlers(MPI::Cartcomm &grid) {
    MPI::Errhandler handler = MPI::Comm::Create_errhandler(on_comm);
    grid.Set_errhandler(handler);
    MPI::Errhandler same = grid.Get_errhandler();
    CHECK(same == handler);
    same.Free(), handler.Free();
    MPI_Send(nullptr, 0, MPI_INT, 0, -7, grid);

    MPI::Win win = MPI::Win::Create(&state, sizeof state, 1, MPI::INFO_NULL, grid);
    win.Set_errhandler(MPI::Win::Create_errhandler(on_win));
    win.Call_errhandler(MPI::ERR_SIZE);
    win.Free();

    MPI::File file = MPI::File::Open(grid, "empty", MPI::MODE_CREATE | MPI::MODE_RDWR, MPI::INFO_NULL);
    file.Set_errhandler(MPI::File::Create_errhandler(on_file));
    file.Call_errhandler(MPI::ERR_IO);
    file.Close();
    CHECK(errors == 3);

    grid.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    int error_class = MPI::SUCCESS;
#if defined OPEN_MPI && !OMPI_HAVE_CXX_EXCEPTION_SUPPORT // as in Debian, where it complains, and sets a variable
    CHECK(std::freopen("/dev/null", "w", stderr));
    grid.Send(nullptr, 0, MPI::INT, 2, 0);
    error_class = MPI::Get_error_class(MPI::mpi_errno);
#else
    try {
        grid.Send(nullptr, 0, MPI::INT, 2, 0);
    } catch (MPI::Exception &e) {
        error_class = e.Get_error_class();
    }
#endif
    CHECK(error_class == MPI::ERR_RANK);
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape)
    MPI::Init();
    const int size = 2, own = 10 + 3 * MPI::COMM_WORLD.Get_rank();
    const bool periodic = true;
    MPI::Cartcomm grid = MPI::COMM_WORLD.Create_cart(1, &size, &periodic, false);
    MPI::Op op;
    op.Init(subtract, false);
    int difference = 0;
    grid.Allreduce(&own, &difference, 1, MPI::INT, op);
    op.Free();
    attributes(grid);
    handlers(grid);
    grid.Free();
    MPI::Finalize();
    std::printf("%d\n", difference);
}
