package face

// File is a file.
type File struct{ object }
