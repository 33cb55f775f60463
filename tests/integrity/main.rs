//! Damaged lakes, through the binary.
