package tune

import (
	"math"
	"slices"
)

// Two candidates are compared by their difference within each round, so a machine that drifts slows both alike. Since
// the order in a round is random, two equals are as likely to differ by d as by -d, whatever the noise is like.
//
// evidence weighs such differences. It is an e-value: the wealth of a gambler who starts with 1 and bets, round by
// round, that they lie above zero. If they do not, the chance that it ever reaches 1/p is at most p (Ville's
// inequality), so it may be looked at after every round. Half of the stake is on the signs alone, which no outlier
// can sway and which assumes nothing more. The other half is on the t statistic, which decides a clear case in a few
// rounds, and assumes noise that is about normal.
func evidence(differences []float64) float64 {
	return (bySigns(differences) + byT(differences)) / 2
}

// bySigns averages the likelihood ratios of some biased coins to a fair one.
func bySigns(differences []float64) (e float64) {
	biases := []float64{0.75, 0.87, 0.97}
	for _, p := range biases {
		ratio := 1.0
		for _, d := range differences {
			if d > 0 {
				ratio *= 2 * p
			} else if d < 0 {
				ratio *= 2 * (1 - p)
			}
		}
		e += ratio / float64(len(biases))
	}
	return e
}

// byT is the Bayes factor of the t-test, with a normal prior on the effect, averaged over some widths of that prior.
func byT(differences []float64) (e float64) {
	var sum, squares float64
	for _, d := range differences {
		sum, squares = sum+d, squares+d*d
	}
	if sum <= 0 {
		return 0
	}
	n, widths := float64(len(differences)), []float64{1, 5, 40} // in standard deviations
	for _, width := range widths {
		prior := 1 / (width * width)
		unexplained := 1 - sum*sum/((n+prior)*squares)
		e += math.Sqrt(prior/(n+prior)) * math.Pow(unexplained, -n/2) / float64(len(widths))
	}
	return e
}

// relative returns how far a lies above b, as a part of their mean size. Unlike a logarithm it takes any figure.
func relative(a, b float64) float64 {
	if a == b {
		return 0
	}
	return 2 * (a - b) / (math.Abs(a) + math.Abs(b))
}

// median returns 0 for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
