//! Files, folders, S3 prefixes and standard input.
