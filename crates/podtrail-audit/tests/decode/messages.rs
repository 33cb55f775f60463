//! Messages, as from Kafka.

use std::sync::Arc;

use podtrail_audit::Decoder;

use crate::shapes::{self, cri, pieces};
use crate::support::*;

fn decoder() -> Decoder {
    Decoder::new(Arc::new(whole()))
}

#[test]
fn a_message_may_have_any_shape_that_a_file_may() {
    let events = &events()[4..9];
    for (name, _, bytes) in shapes::all(events) {
        let mut entries = Vec::new();
        decoder().decode(&bytes, 41, &mut entries);
        assert!(events_of(&entries) == expected(events) && rejects_of(&entries).is_empty(), "{name}");
        assert!(entries.iter().all(|entry| entry.position == 41), "{name}");
    }
}

#[test]
fn pieces_span_messages_and_hold_their_first_offset() {
    let event = [pod().parse().unwrap()];
    let (mut decoder, mut entries) = (decoder(), Vec::new());
    for (offset, piece) in (7..).zip(pieces(&event)) {
        decoder.decode(cri(&piece).as_bytes(), offset, &mut entries);
        assert_eq!(decoder.held(), (!piece.1).then_some(7));
    }
    assert_eq!((events_of(&entries), entries[0].position), (expected(&event), 7));
}

#[test]
fn a_piece_whose_rest_never_comes_is_given_up() {
    let stump = cri(&(pod()[..900].into(), false));
    let next_line = cri(&(pod().into(), true));
    for (offset, next) in [(6, Some(next_line.as_str())), (20_000, Some(pod())), (6, None)] {
        let (mut decoder, mut entries) = (decoder(), Vec::new());
        decoder.decode(stump.as_bytes(), 5, &mut entries);
        match next {
            Some(next) => decoder.decode(next.as_bytes(), offset, &mut entries),
            None => decoder.finish(&mut entries),
        }
        assert_one_reject(&entries, 5, "cut short");
        assert_eq!((decoder.held(), events_of(&entries).len()), (None, next.iter().count()));
    }
}

#[test]
fn a_binary_message_is_one_reject() {
    let mut entries = Vec::new();
    decoder().decode(b"\n\xc3\x01\n\x00\x12\xbe\n\x81", 3, &mut entries);
    assert_one_reject(&entries, 3, "binary data");
}
