//! Resource quantities, without floating point.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_with::SerializeDisplay;

use crate::Tree;

const UNIT: i128 = 1_000_000_000;
const MILLI: i128 = 1_000_000;
/// Far beyond any real amount, and small enough to add up. Larger quantities saturate.
const CEILING: i128 = 10_i128.pow(33);
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// An amount of a resource, to a billionth. Quantities compare by value, and print as a server would store them.
#[derive(Clone, Copy, Debug, Default, SerializeDisplay)]
pub struct Quantity {
    nanos: i128,
    family: Family,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Family {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// Text that a server would not take as a quantity.
#[derive(Debug, thiserror::Error)]
#[error("expected a quantity such as 250m or 64Mi")]
pub struct BadQuantity;

impl Quantity {
    /// A whole number.
    pub const fn whole(units: i64) -> Self {
        Self { nanos: units as i128 * UNIT, family: Family::Decimal }
    }

    /// Whether it is zero, which Kubernetes takes as unset.
    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    /// Whether it has no fraction.
    pub fn is_whole(self) -> bool {
        self.nanos % UNIT == 0
    }

    /// In whole units, rounded away from zero.
    pub fn units(self) -> i128 {
        self.in_steps_of(UNIT)
    }

    /// In billionths, which is exact.
    pub fn nanos(self) -> i128 {
        self.nanos
    }

    /// In thousandths, rounded away from zero.
    pub fn millis(self) -> i128 {
        self.in_steps_of(MILLI)
    }

    /// Rounded up to a thousandth, as API defaulting does.
    pub(crate) fn rounded(self) -> Self {
        Self { nanos: self.millis() * MILLI, ..self }
    }

    /// A small whole number with a common suffix, as nearly all are, which needs no long multiplication.
    fn plain(number: &str, suffix: &str) -> Option<Self> {
        let (step, family) = match suffix {
            "" => (UNIT, Family::Decimal),
            "m" => (MILLI, Family::Decimal),
            "Mi" => (UNIT << 20, Family::Binary),
            "Gi" => (UNIT << 30, Family::Binary),
            _ => return None,
        };
        Some(Self { nanos: i128::from(number.parse::<u32>().ok()?) * step, family })
    }

    fn in_steps_of(self, step: i128) -> i128 {
        self.nanos.signum() * ((self.nanos.abs() + step - 1) / step)
    }
}

impl FromStr for Quantity {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        if let Some(plain) = Self::plain(number, suffix).filter(|_| unsigned.len() == text.len()) {
            return Ok(plain);
        }
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(BadQuantity);
        }
        let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0').collect();
        let (family, exponent) = if let Some(index) = DECIMAL.iter().position(|known| *known == suffix) {
            (Family::Decimal, 3 * index as i64 - 9)
        } else if let Some(power) = BINARY.iter().position(|known| *known == suffix) {
            (0..power).for_each(|_| multiply(&mut digits, 1024));
            (Family::Binary, 0)
        } else {
            let exponent = suffix.strip_prefix(['e', 'E']).and_then(|power| power.parse::<i32>().ok());
            (Family::Exponent, exponent.ok_or(BadQuantity)?.into())
        };
        let ceiling = if family == Family::Binary { i128::from(i64::MAX) * UNIT } else { CEILING };
        let nanos = shifted(&digits, exponent + 9 - fraction.len() as i64).min(ceiling);
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, family })
    }
}

fn multiply(digits: &mut Vec<u8>, factor: u32) {
    digits.splice(..0, [0; 4]);
    let mut carry = 0;
    for digit in digits.iter_mut().rev() {
        carry += u32::from(*digit) * factor;
        (*digit, carry) = ((carry % 10) as u8, carry / 10);
    }
}

/// The digits times ten to the `shift`, rounded up.
fn shifted(digits: &[u8], shift: i64) -> i128 {
    let (kept, dropped) = digits.split_at((digits.len() as i64 + shift.min(0)).max(0) as usize);
    let zeros = std::iter::repeat_n(&0, shift.clamp(0, 40) as usize);
    let value = kept.iter().chain(zeros).fold(0, |value, digit| (value * 10 + i128::from(*digit)).min(CEILING));
    value + i128::from(dropped.iter().any(|digit| *digit != 0))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduce = |mut value: i128, base: i128, most: usize| {
            let mut steps = 0;
            while steps < most && value % base == 0 {
                (value, steps) = (value / base, steps + 1);
            }
            (value, steps)
        };
        if self.is_zero() {
            return f.write_str("0");
        }
        if self.family == Family::Binary && self.is_whole() && self.units().abs() >= 1024 {
            let (value, steps) = reduce(self.units(), 1024, BINARY.len() - 1);
            return write!(f, "{value}{}", BINARY[steps]);
        }
        let (value, steps) = reduce(self.nanos, 1000, DECIMAL.len() - 1);
        match 3 * steps as i32 - 9 {
            exponent if self.family == Family::Exponent && exponent != 0 => write!(f, "{value}e{exponent}"),
            _ => write!(f, "{value}{}", DECIMAL[steps]),
        }
    }
}

impl TryFrom<&Tree<'_>> for Quantity {
    type Error = BadQuantity;

    fn try_from(value: &Tree<'_>) -> Result<Self, BadQuantity> {
        match value {
            Tree::Null => Ok(Self::default()),
            Tree::Text(text) => text.parse(),
            Tree::Number(number) => number.to_string().parse(),
            _ => Err(BadQuantity),
        }
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(&Tree::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let family = if self.is_zero() { other.family } else { self.family };
        Self { nanos: (self.nanos + other.nanos).clamp(-CEILING, CEILING), family }
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1
    }
}

impl Mul<i64> for Quantity {
    type Output = Self;

    fn mul(self, times: i64) -> Self {
        Self { nanos: self.nanos.saturating_mul(times.into()).clamp(-CEILING, CEILING), ..self }
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Quantity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.nanos.hash(state);
    }
}
