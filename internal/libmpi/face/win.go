package face

// Win is a window.
type Win struct{ object }
