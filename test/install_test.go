package test

import "testing"

// TestAnInstallationCanBeMoved lays one out as `make install` does, from what the tests have built already.
func TestAnInstallationCanBeMoved(t *testing.T) {
	s := librarySandbox(t)
	s.run(`"$ROOT/tools/dist/stage" "$(command -v muster)" ` + s.needLibrary() + ` first && mv first "my tools"`).
		succeeds()
	s.env = append(s.env, "MUSTER_CACHE=/dev/null", "P="+s.dir+"/my tools")
	s.run(`"$P/bin/muster" cc "$ROOT/test/testdata/c/whose.c" && "$P/bin/muster" run --libmpi muster -n 2 ./a.out`).
		succeeds().prints(onOurs(2)...)

	needCommand(t, "pkg-config", "pkgconf")
	for name, dir := range map[string]string{"muster": "lib/pkgconfig", "mpi-c": "lib/muster/pkgconfig"} {
		s.run(`ln -sfn "$P" p; flags=$(PKG_CONFIG_PATH=$PWD/p/` + dir + ` pkg-config --cflags --libs ` + name + `)
			cc "$ROOT/test/testdata/c/whose.c" $flags && ./a.out`).succeeds().prints(onOurs(1)...)
	}

	needCommand(t, "cmake", "cmake")
	s.write("CMakeLists.txt", `cmake_minimum_required(VERSION 3.16)
project(whose C)
find_package(MPI 5.0 REQUIRED)
add_executable(whose $ENV{ROOT}/test/testdata/c/whose.c)
target_link_libraries(whose MPI::MPI_C)
enable_testing()
add_test(NAME whose COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:whose>)
`)
	s.run(`cmake -B build -DMPI_HOME="$P/lib/muster" && cmake --build build && ctest --test-dir build --verbose`).
		exits(0).shows(`Test command: .*my.* tools/lib/muster/bin/mpiexec`).shows(`1 of 2: muster$`)

	// A library from other sources is not this binary's, and is passed over.
	s.run(`echo other >"$P/lib/muster/sources.sum"; "$P/bin/muster" cc --showme:libdirs`).
		exits(125).saysOnly("cannot build the C library")
}
