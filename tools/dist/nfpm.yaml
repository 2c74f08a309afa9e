name: muster
arch: ${GOARCH}
version: ${VERSION}
maintainer: The muster authors
description: Places, binds and launches MPI programs; a drop-in mpirun
homepage: https://github.com/muster-mpi/muster
license: Apache-2.0
section: science
# No mpirun: that name belongs to the system's MPI. `muster link DIR` makes it elsewhere.
contents:
  - {src: dist/tree/bin/muster, dst: /usr/bin/muster}
  - {src: dist/tree/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: dist/tree/share/bash-completion/completions/muster, dst: /usr/share/bash-completion/completions/muster}
  - {src: dist/tree/share/zsh/vendor-completions/_muster, dst: /usr/share/zsh/vendor-completions/_muster, packager: deb}
  - {src: dist/tree/share/zsh/vendor-completions/_muster, dst: /usr/share/zsh/site-functions/_muster, packager: rpm}
  - {src: dist/tree/share/fish/vendor_completions.d/muster.fish, dst: /usr/share/fish/vendor_completions.d/muster.fish}
  - {src: "*.md", dst: /usr/share/doc/muster/}
  - {src: docs/*, dst: /usr/share/doc/muster/docs/}
  - {src: dist/tree/THIRD-PARTY, dst: /usr/share/doc/muster/THIRD-PARTY}
  - {src: LICENSE, dst: /usr/share/doc/muster/copyright}
