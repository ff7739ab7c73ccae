//! What `helm template` does, byte for byte, as a library without I/O.
