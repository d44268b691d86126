//! Decimal numbers with more digits than an `f64` holds.

use std::cmp::Ordering;

/// A number exactly as a text spells it.
pub(crate) struct Decimal<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i32,
}

impl<'a> Decimal<'a> {
    /// Digits with an optional sign, point and exponent.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let digits = |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (whole, rest) = digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
        let exponent = if rest.is_empty() { 0 } else { rest.strip_prefix(['e', 'E'])?.parse().ok()? };
        let (negative, whole, fraction) = (text.starts_with('-'), whole.as_bytes(), fraction.as_bytes());
        (whole.len() + fraction.len() > 0).then_some(Self { negative, whole, fraction, exponent })
    }

    /// Whether it starts with a needless zero, as `007` does.
    pub(crate) fn is_padded(&self) -> bool {
        matches!(self.whole, [b'0', _, ..])
    }

    /// This number times ten to the `power`, without its fraction, if that fits.
    pub(crate) fn scaled(&self, power: u32) -> Option<i128> {
        let Some((places, mut digits)) = self.significant() else { return Some(0) };
        let places = Some(places + i64::from(power)).filter(|places| *places <= 38)?;
        let size = (0..places).fold(0, |size, _| size * 10 + i128::from(digits.next().unwrap_or(0)));
        Some(if self.negative { -size } else { size })
    }

    /// The order of the two values.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let signed = |order: Ordering, negative: bool| if negative { order.reverse() } else { order };
        match (self.significant(), other.significant()) {
            (None, None) => Ordering::Equal,
            (None, Some(_)) => signed(Ordering::Less, other.negative),
            (Some((places, digits)), Some((other_places, other_digits))) if self.negative == other.negative => {
                let length = [self, other].map(|number| number.whole.len() + number.fraction.len());
                let zeros = || std::iter::repeat(0);
                let by_digits = || {
                    let length = length[0].max(length[1]);
                    digits.chain(zeros()).take(length).cmp(other_digits.chain(zeros()).take(length))
                };
                signed(places.cmp(&other_places).then_with(by_digits), self.negative)
            }
            (Some(_), _) => signed(Ordering::Greater, self.negative),
        }
    }

    /// How many digits lie before the point, and the digits, both from the first that is not zero.
    fn significant(&self) -> Option<(i64, impl Iterator<Item = u8>)> {
        let digits = self.whole.iter().chain(self.fraction).map(|digit| digit - b'0');
        let zeros = digits.clone().position(|digit| digit != 0)?;
        Some((self.whole.len() as i64 - zeros as i64 + i64::from(self.exponent), digits.skip(zeros)))
    }
}
