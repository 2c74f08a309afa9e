name: muster
arch: ${GOARCH}
version: ${VERSION}
maintainer: The muster authors
description: Places, binds and launches MPI programs; a drop-in mpirun, and an MPI library
homepage: https://github.com/muster-mpi/muster
license: Apache-2.0
section: science
# No mpirun, mpicc or libmpi in the usual places: those names belong to the system's MPI.
# Ours are under /usr/lib/muster.
contents:
  - {src: dist/tree/bin/muster, dst: /usr/bin/muster}
  - {src: dist/tree/lib/muster, dst: /usr/lib/muster, type: tree}
  - {src: dist/tree/include/muster, dst: /usr/include/muster, type: tree}
  - {src: dist/tree/lib/pkgconfig/muster.pc, dst: /usr/lib/pkgconfig/muster.pc}
  - {src: dist/tree/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: dist/tree/share/bash-completion/completions/muster, dst: /usr/share/bash-completion/completions/muster}
  - {src: dist/tree/share/zsh/vendor-completions/_muster, dst: /usr/share/zsh/vendor-completions/_muster, packager: deb}
  - {src: dist/tree/share/zsh/vendor-completions/_muster, dst: /usr/share/zsh/site-functions/_muster, packager: rpm}
  - {src: dist/tree/share/fish/vendor_completions.d/muster.fish, dst: /usr/share/fish/vendor_completions.d/muster.fish}
  - {src: "*.md", dst: /usr/share/doc/muster/}
  - {src: docs/*, dst: /usr/share/doc/muster/docs/}
  - {src: dist/tree/THIRD-PARTY, dst: /usr/share/doc/muster/THIRD-PARTY}
  - {src: LICENSE, dst: /usr/share/doc/muster/copyright}
