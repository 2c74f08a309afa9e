package face

// Session is a session.
type Session struct{ object }
