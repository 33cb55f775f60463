//! What a replay tells a person at its end.
