package finding

import (
	"strings"
	"testing"
)

func TestASymptomIsShownOnlyWithoutItsCause(t *testing.T) {
	at := func(call string) []Side { return []Side{{Call: call}} }
	symptom := Finding{Problem: "calls differ", Sides: at("Wait"), Symptom: true}
	cause := Finding{Problem: "ops differ", Sides: at("Iallreduce"), Causes: symptom.Problem}
	alike := Finding{Problem: symptom.Problem, Sides: at("Ibcast")}
	other := Finding{Problem: "a tag is invalid", Sides: at("Send")}
	for _, c := range []struct {
		found []Finding
		want  []string
	}{
		{[]Finding{symptom}, []string{"Wait"}},
		{[]Finding{cause, symptom}, []string{"Iallreduce"}},
		{[]Finding{symptom, cause}, []string{"Iallreduce"}},
		{[]Finding{symptom, alike}, []string{"Ibcast"}},
		{[]Finding{other, symptom}, []string{"Send", "Wait"}},
	} {
		var d Folder
		for _, f := range c.found {
			d.Add(f)
		}
		texts := d.Take()
		if len(texts) != len(c.want) || d.Errors() != len(c.want) {
			t.Errorf("got %v and %d errors, want %q", texts, d.Errors(), c.want)
			continue
		}
		for i, call := range c.want {
			if !strings.Contains(texts[i].Lines, call) {
				t.Errorf("got %q, want the finding of %s", texts[i].Lines, call)
			}
		}
	}
}
