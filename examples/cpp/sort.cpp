// Sorts keys that are spread over the ranks, by sample sort.
//
//     muster run -n 4 examples/cpp/sort.cpp
//
// The keys are a permutation of 0 to N-1, so in the end each must equal its place in the whole.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <mpi.h>
#include <numeric>
#include <vector>

namespace {

using Keys = std::vector<std::int64_t>;

constexpr std::int64_t total = 1 << 20;
constexpr std::int64_t stride = 648061; // odd, so its multiples visit every key

// Returns the keys that divide the whole into a part for each rank, judging by even samples of each rank's own.
Keys splitters(const Keys &sorted, int ranks) {
    Keys own, all(ranks * ranks), chosen;
    for (int i = 0; i < ranks; i++)
        own.push_back(sorted[sorted.size() * i / ranks]);
    MPI_Allgather(own.data(), ranks, MPI_INT64_T, all.data(), ranks, MPI_INT64_T, MPI_COMM_WORLD);
    std::sort(all.begin(), all.end());
    for (int i = 1; i < ranks; i++)
        chosen.push_back(all[i * ranks + ranks / 2]);
    return chosen;
}

Keys sort(Keys keys, int ranks) {
    std::sort(keys.begin(), keys.end());
    std::vector<int> starts{0}, counts, incoming(ranks), places(ranks + 1);
    for (std::int64_t splitter : splitters(keys, ranks))
        starts.push_back(static_cast<int>(std::lower_bound(keys.begin(), keys.end(), splitter) - keys.begin()));
    starts.push_back(static_cast<int>(keys.size()));
    counts.reserve(ranks);
    for (int i = 0; i < ranks; i++)
        counts.push_back(starts[i + 1] - starts[i]);

    MPI_Alltoall(counts.data(), 1, MPI_INT, incoming.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::partial_sum(incoming.begin(), incoming.end(), places.begin() + 1);
    Keys part(places.back());
    MPI_Alltoallv(keys.data(), counts.data(), starts.data(), MPI_INT64_T, part.data(), incoming.data(), places.data(),
                  MPI_INT64_T, MPI_COMM_WORLD);
    std::sort(part.begin(), part.end());
    return part;
}

// Counts the keys, on all ranks, that are in their places.
std::int64_t in_place(const Keys &part) {
    std::int64_t length = static_cast<std::int64_t>(part.size()), end = 0, right = 0;
    MPI_Scan(&length, &end, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    for (std::int64_t i = 0; i < length; i++)
        right += part[i] == end - length + i;
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    return right;
}

} // namespace

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    Keys keys;
    for (std::int64_t i = total * rank / ranks; i < total * (rank + 1) / ranks; i++)
        keys.push_back(i * stride % total);
    const std::int64_t right = in_place(sort(std::move(keys), ranks));
    if (rank == 0)
        std::cout << "sort: " << right << " of " << total << " keys in place: " << (right == total ? "ok" : "wrong")
                  << '\n';
    MPI_Finalize();
    return right == total ? 0 : 1;
}
