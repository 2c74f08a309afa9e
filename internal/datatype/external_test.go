package datatype

import "testing"

func TestExternalReversesEachNumber(t *testing.T) {
	const packed = "0123456789abcdef"
	for b, want := range map[Basic]string{
		Int16: "1032547698badcfe", Int32: "32107654ba98fedc", Complex64: "32107654ba98fedc",
		Float64: "76543210fedcba98", Complex128: "76543210fedcba98",
	} {
		scalar, external, back := Scalar(b), make([]byte, len(packed)), make([]byte, len(packed))
		scalar.ToExternal(external, []byte(packed), len(packed)/scalar.Size())
		scalar.FromExternal(back, external, len(packed)/scalar.Size())
		if string(external) != want || string(back) != packed {
			t.Errorf("%v became %q and then %q, want %q", b, external, back, want)
		}
	}
}
