//! Go's `text/template` with the Sprig functions, as a library without I/O.
