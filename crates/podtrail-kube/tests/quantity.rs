//! Quantities against the forms that a server stores, and against integer arithmetic.

use podtrail_kube::Quantity;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn parse(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn canonical_forms() {
    for (text, stored) in [
        ("1.5", "1500m"),
        ("1.5Gi", "1536Mi"),
        ("0Mi", "0"),
        ("1000", "1k"),
        ("1E", "1E"),
        ("1E3", "1e3"),
        ("129e6", "129e6"),
        ("1e0", "1"),
        ("0.5Ki", "512"),
        ("1.1Gi", "1181116006400m"),
        (" +.5 ", "500m"),
        ("-2.", "-2"),
        ("1e-12", "1e-9"),
        ("9Ei", "9223372036854775807"),
    ] {
        assert_eq!(parse(text).to_string(), stored, "{text}");
    }
    for text in ["", "1K", "1MB", "Mi", ".", "1.2.3", "1e", "1e1.5", "--1", "1 Gi", "١"] {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

#[test]
fn reads_round_away_from_zero() {
    assert_eq!([parse("0.1m").millis(), parse("400m").units(), parse("-1.5").units()], [1, 1, -2]);
    assert!(parse("1e2147483647") > parse("8Ei"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn printing_keeps_the_value(text in "[+-]?[0-9]{1,9}(\\.[0-9]{0,12})?(|n|u|m|k|M|G|T|Ki|Mi|Gi|e-?[0-9])") {
        let printed = parse(&text).to_string();
        prop_assert_eq!(parse(&printed), parse(&text));
    }

    #[test]
    fn sums_and_order_are_exact(a in 0..1_i128 << 40, b in 0..1_i128 << 40) {
        let (x, y) = (parse(&format!("{a}m")), parse(&format!("{b}Ki")));
        prop_assert_eq!((x + y).millis(), a + b * 1024 * 1000);
        prop_assert_eq!(x.cmp(&y), a.cmp(&(b * 1024 * 1000)));
    }

    #[test]
    fn any_text_is_read_or_refused(text in "[-+.0-9eEKMGim é]{0,60}") {
        if let Ok(quantity) = text.parse::<Quantity>() {
            prop_assert!((quantity + quantity).to_string().parse::<Quantity>().is_ok());
        }
    }
}
