version: "2"
run:
  allow-parallel-runners: true
  build-tags: [fabric]
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    staticcheck:
      checks: [all, -QF1008] # naming an embedded field is often clearer
    depguard:
      # Dependencies point one way; docs/architecture.md draws them.
      rules:
        plan:
          files: ["**/internal/plan/**"]
          list-mode: lax
          allow: [github.com/muster-mpi/muster/internal/plan]
          deny:
            - pkg: github.com/muster-mpi/muster
              desc: planning starts nothing, and knows of nothing that does
        launcher:
          files: ["**/internal/run/**"]
          list-mode: lax
          allow:
            - github.com/muster-mpi/muster/internal$ # the C library's sources, as text
            - github.com/muster-mpi/muster/internal/run
            - github.com/muster-mpi/muster/internal/plan
            - github.com/muster-mpi/muster/internal/pulse
            - github.com/muster-mpi/muster/internal/site
            - github.com/muster-mpi/muster/internal/wireup
          deny:
            - pkg: github.com/muster-mpi/muster
              desc: the launcher serves any MPI alike, and knows no command
        wireup:
          files: ["**/internal/wireup/**"]
          list-mode: lax
          allow: [github.com/muster-mpi/muster/internal/site, github.com/muster-mpi/muster/internal/wireup]
          deny:
            - pkg: github.com/muster-mpi/muster
              desc: the launcher and the library both stand on wire-up
        engine:
          files: ["**/internal/comm/**", "**/internal/datatype/**", "!$test"]
          deny:
            - pkg: github.com/muster-mpi/muster/internal/core
              desc: the core stands on the engine
            - pkg: github.com/muster-mpi/muster/mpi
              desc: the faces stand on the core
        core:
          files: ["**/internal/core/**", "!$test"]
          deny:
            - pkg: github.com/muster-mpi/muster/mpi
              desc: the faces stand on the core
        library:
          files:
            - "${base-path}/mpi/**"
            - "**/internal/libmpi/face/**"
            - "**/internal/libmpi/core/**"
            - "**/internal/core/**"
            - "**/internal/check/**"
            - "**/internal/comm/**"
            - "**/internal/datatype/**"
            - "**/internal/wireup/**"
            - "!**/transporttest/**"
            - "!$test"
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/sys
            - github.com/ebitengine/purego # only with the tag fabric, and without cgo
            - github.com/muster-mpi/muster/mpi
            - github.com/muster-mpi/muster/internal/check
            - github.com/muster-mpi/muster/internal/core
            - github.com/muster-mpi/muster/internal/comm
            - github.com/muster-mpi/muster/internal/datatype
            - github.com/muster-mpi/muster/internal/errclass
            - github.com/muster-mpi/muster/internal/libmpi
            - github.com/muster-mpi/muster/internal/pulse
            - github.com/muster-mpi/muster/internal/site
            - github.com/muster-mpi/muster/internal/wireup
  exclusions:
    rules:
      - linters: [errcheck]
        text: "Close` is not checked" # a close that can lose data is checked by hand
formatters:
  enable:
    - gofmt
