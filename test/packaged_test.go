package test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var appRounds = flag.Int("apps", 0, "run each large application so many times on each library; see `make apps`")

// application is one of Debian's that is too large to install for every change.
type application struct {
	name, packages string
	needs          []string // files
	prepare        string   // a script, which has $RANKS and the folder $INPUTS
	job            string   // what the ranks run; its output goes to the file log
	figures        string   // a script that prints the results as numbers
	count          int      // of those
	tolerance      float64  // relative to a figure, or to 1 if that is more
}

const cavity = "/usr/share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity"

var applications = []application{
	{
		name: "GROMACS", packages: "gromacs", needs: []string{"/usr/bin/gmx_mpi_d"},
		prepare: `cp "$INPUTS"/water.* . && gmx_d solvate -cs spc216 -box 3.6 -o water.gro -p water.top &&
			gmx_d grompp -f water.mdp -c water.gro -p water.top -o water.tpr`,
		job: "gmx_mpi_d -nobackup mdrun -deffnm water -ntomp 1 -pin off -reprod",
		figures: `printf '%s\n' Potential Kinetic-En. Pressure | gmx_d -nobackup energy -dp -f water.edr >/dev/null &&
			grep -v '^[#@]' energy.xvg`,
		count: 16, tolerance: 1e-6,
	},
	{
		name: "Quantum ESPRESSO", packages: "quantum-espresso and quantum-espresso-data",
		needs:   []string{"/usr/bin/pw.x", "/usr/share/espresso/pseudo/Si.pz-vbc.UPF"},
		prepare: `cp "$INPUTS/silicon.in" .`,
		job:     "pw.x -in silicon.in",
		figures: `awk '/^! +total energy/ {print $5} /atom .* force =/ {print $7, $8, $9}' log`,
		count:   7, tolerance: 1e-7,
	},
	{
		name: "PETSc", packages: "libpetsc-real-dev", needs: []string{"/usr/lib/petsc/include/petsc.h"},
		prepare: `mpicc.openmpi -O2 "$INPUTS/petsc.c" $(pkg-config --cflags --libs PETSc) -o solve`,
		job:     "./solve -ksp_type cg -pc_type gamg -ksp_rtol 1e-12 -ksp_error_if_not_converged",
		figures: "cat log",
		count:   4, tolerance: 1e-10,
	},
	{
		name: "OpenFOAM", packages: "openfoam and openfoam-examples", needs: []string{"/usr/bin/icoFoam", cavity},
		// The tutorial's lid-driven cavity, on a finer mesh.
		prepare: `cp -r ` + cavity + `/. . && cp "$INPUTS/decomposeParDict" system &&
			sed -i 's/(20 20 1)/(120 120 1)/' system/blockMeshDict &&
			sed -i -E 's/^(deltaT).*/\1 0.0005;/; s/^(endTime).*/\1 0.015;/; s/^(writeInterval).*/\1 30;/
				s/^(writePrecision).*/\1 12;/' system/controlDict && blockMesh && decomposePar`,
		job:     "icoFoam -parallel",
		figures: `reconstructPar >/dev/null && sed -n 's/^(\(.*\))$/\1/p' 0.015/U && rm -r {.,processor*}/0.015`,
		count:   3 * 120 * 120, tolerance: 1e-6,
	},
}

// runOn returns an application's figures on a library, and its seconds.
func (a application) runOn(s *sandbox, library, flags string, bed []string) (figures []float64, seconds float64) {
	r := s.run(fmt.Sprintf("TIMEFORMAT='took %%R'; time mpirun --libmpi %s %s %s >log || { tail -20 log; exit 1; }\n%s",
		library, flags, a.job, a.figures), bed...).exits(0)
	for word := range strings.FieldsSeq(r.stdout) {
		if figure, err := strconv.ParseFloat(word, 64); err == nil {
			figures = append(figures, figure)
		}
	}
	took := regexp.MustCompile(`(?m)^took ([\d.]+)$`).FindStringSubmatch(r.stderr)
	if len(figures) != a.count || took == nil {
		r.fail("want %d figures and a time, and got %d figures", a.count, len(figures))
		s.FailNow()
	}
	seconds, _ = strconv.ParseFloat(took[1], 64)
	return figures, seconds
}

// compare runs the two libraries in turn. It prints their median times, and asserts nothing of those.
func (a application) compare(s *sandbox, ranks int, flags string, bed []string) {
	s.needLibrary()
	inputs, err := filepath.Abs("testdata/apps")
	if err != nil {
		s.Fatal(err)
	}
	s.env = append(s.env, "INPUTS="+inputs, fmt.Sprint("RANKS=", ranks), "OMP_NUM_THREADS=1", "LC_ALL=C",
		"WM_PROJECT_DIR=/usr/share/openfoam")
	s.run(a.prepare).exits(0)
	var theirs, ours []float64
	worst := 0.0
	for range *appRounds {
		want, own := a.runOn(s, "own", flags, bed)
		got, switched := a.runOn(s, "muster", flags, bed)
		theirs, ours = append(theirs, own), append(ours, switched)
		for i := range want {
			off := math.Abs(got[i]-want[i]) / max(math.Abs(want[i]), 1)
			if worst = max(worst, off); !(off <= a.tolerance) {
				s.Fatalf("figure %d is %v, and %v on its own library", i, got[i], want[i])
			}
		}
	}
	median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
	s.Logf("%.2f s on Open MPI, %.2f s on muster, ratio %.2f; the results differ by %.1g",
		median(theirs), median(ours), median(ours)/median(theirs), worst)
	s.leavesNothing()
}

func TestApplications(t *testing.T) {
	if *appRounds < 1 {
		t.Skip("takes minutes; run `make apps`")
	}
	for _, a := range applications {
		t.Run(a.name, func(t *testing.T) {
			for _, path := range a.needs {
				_, err := os.Stat(path)
				need(t, err == nil, "Debian's "+a.packages)
			}
			t.Run("one host", func(t *testing.T) {
				s := appSandbox(t, nil)
				s.needTwoCores()
				s.env = append(s.env, "OMPI_MCA_mpi_yield_when_idle=0") // each rank has a core
				a.compare(s, 2, "-n 2", nil)
			})
			t.Run("three hosts", func(t *testing.T) {
				hosts := bed(t, "with-hosts", "3")
				a.compare(appSandbox(t, hosts), 4, "-H node1:2,node2:1,node3:1 --bind-to none", hosts)
			})
		})
	}
}
