package cmdline

import "errors"

// Many is what the command line says about many jobs or tasks.
type Many struct {
	Ensemble string // the file of jobs
	Joblog   string
	Resume   bool
}

func taskOptions() []Option {
	return []Option{
		{Spellings: "--ensemble", Value: "FILE",
			Help: "Run many MPI jobs as cores come free. Each line of the file holds one's options and command.",
			set: func(p *parser, args []string) error {
				if p.Planning {
					return errors.New("an ensemble's jobs are placed as cores come free; plan one of its lines instead")
				}
				p.program().Args = args // so that none is missed; a program that follows takes its place
				return text(func(p *parser) *string { return &p.Many.Ensemble })(p, args)
			}},
		{Spellings: "--joblog", Value: "FILE",
			Help: "Add a line of JSON to the file for each job or staged task, as it ends.",
			set:  text(func(p *parser) *string { return &p.Many.Joblog })},
		{Spellings: "--resume", Help: "Skip the jobs or staged tasks that the `--joblog` records as succeeded.",
			set: toggle(func(p *parser) *bool { return &p.Many.Resume })},
		{Spellings: "--staged", Settings: "orte_staged_execution",
			Help: "Run independent tasks, more than there are slots: each starts on the cores that one has just freed.",
			set:  toggle(func(p *parser) *bool { return &p.Launch.Staged })},
		{Spellings: "--max-restarts", Value: "N", Settings: "orte_max_restarts prte_max_restarts",
			Help: "Start a failed task again, up to N times. A rank of an MPI job is not restarted.",
			set:  countFromZero(func(p *parser) *int { return &p.Launch.MaxRestarts })},
		{Value: "FILE", Settings: "rmaps_resilient_fault_grp_file",
			Help: "Hosts that fail together, a group on each line. Ranks are spread over the groups, " +
				"and a task restarts in another.",
			set: text(func(p *parser) *string { return &p.Hosts.FaultGroups })},
		{Spellings: "--enable-recovery --continuous", Settings: "orte_enable_recovery",
			Help: "Let the others go on when a task fails. The exit status is still the first failure's.",
			set:  toggle(func(p *parser) *bool { return &p.Launch.KeepGoing })},
		{Spellings: "--disable-recovery", Help: "End the job at the first failure. This is the default.",
			set: func(p *parser, _ []string) error {
				p.Launch.KeepGoing, p.Launch.MaxRestarts = false, 0
				return nil
			}},
		{Value: "0", Settings: "orte_abort_on_non_zero_status", set: setStatusIsFailure,
			Help: "A rank's exit status is no failure: it gets a warning, and the job can still give 0. " +
				"A signal or an abort still ends the job."},
		{Settings: "orte_allowed_exit_without_sync prte_allowed_exit_without_sync",
			Help: "A rank may exit without `MPI_Finalize`.",
			set:  toggle(func(p *parser) *bool { return &p.Launch.MayLeave })},
	}
}

func setStatusIsFailure(p *parser, args []string) error {
	isFailure, err := truth(args[0])
	p.Launch.AnyStatus = !isFailure
	return err
}
