package comm

import "testing"

func TestTheWordsOfASwitch(t *testing.T) {
	for value, want := range map[string]bool{"0": false, "Off": false, "no": false, "1": true, "on": true} {
		c := Config{Getenv: func(string) string { return value }}
		if on, set := c.yieldWhenIdle(); on != want || !set {
			t.Errorf("%s gave %t, %t", value, on, set)
		}
	}
}
