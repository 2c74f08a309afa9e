version: "2"
run:
  allow-parallel-runners: true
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
          deny:
            - pkg: github.com/muster-mpi/muster/internal/run
              desc: planning starts nothing
            - pkg: github.com/muster-mpi/muster/internal/wireup
              desc: planning starts nothing
            - pkg: github.com/muster-mpi/muster/internal/comm
              desc: planning starts nothing
        launcher:
          files: ["**/internal/run/**"]
          deny:
            - pkg: github.com/muster-mpi/muster/internal/cli
              desc: commands use the launcher, not the other way round
            - pkg: github.com/muster-mpi/muster/internal/comm
              desc: the launcher serves any MPI alike
        library:
          files: ["${base-path}/mpi/**", "**/internal/comm/**", "**/internal/wireup/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/sys
            - github.com/muster-mpi/muster/mpi
            - github.com/muster-mpi/muster/internal/comm
            - github.com/muster-mpi/muster/internal/wireup
  exclusions:
    rules:
      - linters: [errcheck]
        text: "Close` is not checked" # a close that can lose data is checked by hand
formatters:
  enable:
    - gofmt
