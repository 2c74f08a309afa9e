/* muster-probe asks libfabric on behalf of `muster info`, whose static binary can load no library. */

int muster_probe(int transfer);

int main(int argc, char **argv) {
    (void)argv;
    return muster_probe(argc > 1);
}
