//! Tells receivers of the violations that open and are resolved.
