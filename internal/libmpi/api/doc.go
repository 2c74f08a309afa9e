// Package api is the table of MPI's C interface: its functions, and its constants in three binary
// interfaces. The headers, the fronts and the Go glue are generated from it.
//
// # Functions
//
// A row of table/*.txt is a name without MPI_, some flags, a colon, and the parameters. It goes on in
// lines that are indented. The Go method that does the work has the name in camel case. It takes the
// inputs, and returns the outputs and an error. Outputs are stored even after an error.
//
//	c          there is also a large-count form, with the same method
//	large      the method first takes a bool that says which of the two was called
//	i, init    there is also a nonblocking, or a persistent form. The method first takes a face.Form,
//	           and returns a request. With info, the persistent form has an info.
//	quick      the front first tries its quick_NAME, which returns whether it has done the call
//	quicki     so does the nonblocking form
//	partly     the front may have done part of the call. The method first takes a face.Occasion, in place of any
//	           Form, which has the front's note of that; quick_NAME takes the note's address.
//	replay     it is a collective, which the front may repeat from a script. This implies partly.
//	local      the front's local_NAME is the whole function
//	tool       an error is returned, and goes to no handler
//	hidden     our mpi.h leaves it out
//	=Method    the method, if it is not named after the function
//	>type      the C type of the result, for a local function that returns no error code
//	@abi,abi   only these interfaces have it
//
// A parameter is [name:][mode]kind[need][length], and is named after its kind if it has no name.
// kind.go lists the kinds. A C type in braces, or {plain|large} for two, reaches the method as a face.Address.
//
//	mode    >    an output
//	        =    both; requests then reach the method as a face.Requests
//	        -    a handle that the call frees, and sets to null
//	        *    an input that is passed by its address
//	need    ?    a null handle reaches the method as nil
//	        ~    so does a wrong one, since the call may not use it
//	length  [n]  an array as long as a parameter says, or a string as long as a constant allows
//	        []   an array whose length only the method knows, and which it reads through a view
package api
