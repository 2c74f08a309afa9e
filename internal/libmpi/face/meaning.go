package face

import "strings"

// meanings has a line for each error class.
const meanings = `
SUCCESS no error
ERR_ABI the binary interface does not allow this
ERR_ACCESS permission is denied
ERR_AMODE the access mode is invalid
ERR_ARG an argument is invalid
ERR_ASSERT the assertion is invalid
ERR_BAD_FILE the file name is invalid
ERR_BASE the base address is invalid
ERR_BUFFER a buffer is invalid
ERR_COMM the communicator is invalid
ERR_CONVERSION a conversion of data has failed
ERR_COUNT a count is invalid
ERR_DIMS the dimensions are invalid
ERR_DISP the displacement is invalid
ERR_DUP_DATAREP the data representation exists already
ERR_ERRHANDLER the error handler is invalid
ERR_FILE the file handle is invalid
ERR_FILE_EXISTS the file exists
ERR_FILE_IN_USE the file is in use
ERR_GROUP a group is invalid
ERR_INFO the info object is invalid
ERR_INFO_KEY the info key is invalid
ERR_INFO_NOKEY the info object lacks the key
ERR_INFO_VALUE the info value is invalid
ERR_INTERN the library has a fault
ERR_IN_STATUS the statuses hold the errors
ERR_IO input or output has failed
ERR_KEYVAL the attribute's key is invalid
ERR_LASTCODE this is the last of the predefined codes
ERR_LOCKTYPE the kind of lock is invalid
ERR_NAME the service has not been published
ERR_NOT_SAME the ranks have made different collective calls
ERR_NO_MEM memory has run out
ERR_NO_SPACE there is no space left
ERR_NO_SUCH_FILE the file does not exist
ERR_OP the op is invalid
ERR_OTHER an error that no other class describes
ERR_PENDING the request is still pending
ERR_PORT the port is invalid
ERR_PROC_ABORTED a peer has been lost
ERR_PROC_FAILED a peer has failed
ERR_PROC_FAILED_PENDING a peer that might have sent has failed
ERR_QUOTA the quota is used up
ERR_RANK a rank is invalid
ERR_READ_ONLY the file can only be read
ERR_REQUEST a request is invalid
ERR_REVOKED the communicator has been revoked
ERR_RMA_ATTACH the memory cannot be attached
ERR_RMA_CONFLICT accesses to a window conflict
ERR_RMA_FLAVOR the window has the wrong flavor
ERR_RMA_RANGE the access is outside the window
ERR_RMA_SHARED the memory cannot be shared
ERR_RMA_SYNC the window is not synchronized for this
ERR_ROOT the root is invalid
ERR_SERVICE the service cannot be published or withdrawn
ERR_SESSION the session is invalid
ERR_SIZE the size is invalid
ERR_SPAWN the processes could not be started
ERR_TAG a tag is invalid
ERR_TOPOLOGY the topology is invalid
ERR_TRUNCATE a message is longer than its buffer, and has been truncated
ERR_TYPE a datatype is invalid
ERR_UNKNOWN the error is unknown
ERR_UNSUPPORTED_DATAREP the data representation is not supported
ERR_UNSUPPORTED_OPERATION the operation is not supported
ERR_VALUE_TOO_LARGE a value is too large to be stored
ERR_WIN the window is invalid
`

// meaning explains a class, whose name lacks MPI_.
func meaning(name string) string {
	_, rest, found := strings.Cut(meanings, "\n"+name+" ")
	if !found {
		return "a call of the tool interface has failed"
	}
	line, _, _ := strings.Cut(rest, "\n")
	return line
}
