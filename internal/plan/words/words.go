// Package words shapes the text of messages: counts, suggestions for typos, and
// quoting that keeps a user's text from acting on a shell or a terminal.
package words

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Count returns "1 core" or "2 cores".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// List joins names with commas, and sums up all past the first few.
func List(names []string) string {
	const shown = 6
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:shown-1], ", ") + " and " + strconv.Itoa(len(names)-shown+1) + " more"
}

// Nearest returns the candidate that word is most likely a typo of, or "".
func Nearest(word string, candidates []string) string {
	best, limit := "", min(2, len(word)/3)
	var cells []int
	for _, c := range candidates {
		if len(c) > len(word)+limit || len(word) > len(c)+limit {
			continue
		}
		lower := strings.ToLower(c)
		cells = slices.Grow(cells, 3*(len(lower)+1))
		if d := distance(strings.ToLower(word), lower, limit, cells); d <= limit {
			best, limit = c, d-1
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps between a and b, and stops once they exceed limit.
// cells has room for the last three rows of the usual table.
func distance(a, b string, limit int, cells []int) int {
	width := len(b) + 1
	older, old, row := cells[:width], cells[width:2*width], cells[2*width:3*width]
	for i := range len(a) + 1 {
		older, old, row = old, row, older
		for j := range row {
			if i == 0 || j == 0 {
				row[j] = i + j
				continue
			}
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			row[j] = min(old[j]+1, row[j-1]+1, old[j-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		if slices.Min(row) > limit {
			return limit + 1
		}
	}
	return row[len(b)]
}

// Shell returns a command line that a POSIX shell splits into exactly args.
func Shell(args ...string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		plain := arg != "" && !strings.ContainsFunc(arg, func(r rune) bool {
			return r >= utf8.RuneSelf ||
				!unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+=:,./@%", r)
		})
		if quoted[i] = arg; !plain {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Printable spells out control characters other than line ends and tabs.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
