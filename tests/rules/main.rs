//! Pod Security and policies, through the binary.
