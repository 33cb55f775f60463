//! `podtrail notify`, against receivers on loopback.
