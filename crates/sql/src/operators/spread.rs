//! The total of a variance.

use super::Total;
use crate::rows::Key;

/// Sums of the values less `origin`, which is one of them. Plain sums of squares would lose a small spread of large values.
#[derive(Clone, Copy, Default)]
pub(super) struct Spread {
    pub(super) count: f64,
    origin: f64,
    sum: f64,
    squares: f64,
}

impl Spread {
    pub(super) fn of_value(value: f64) -> Self {
        // What is not finite must show in the sums.
        let origin = if value.is_finite() { value } else { 0.0 };
        Self { count: 1.0, origin, sum: value - origin, squares: (value - origin).powi(2) }
    }

    /// The variants of `Total` are fixed by stored checkpoints, so it lies in one as bytes. Plain sums have the origin 0.
    pub(super) fn of(total: &Total) -> Option<Self> {
        match total {
            &Total::Approximate(count, sum, squares) => {
                Some(Self { count: count as f64, origin: 0.0, sum, squares })
            }
            Total::Pick(Some(bytes)) => {
                let [count, origin, sum, squares] =
                    <[_; 4]>::try_from(bytes.as_chunks().0).ok()?.map(f64::from_le_bytes);
                Some(Self { count, origin, sum, squares })
            }
            _ => None,
        }
    }

    pub(super) fn into_total(self) -> Total {
        let numbers = [self.count, self.origin, self.sum, self.squares];
        Total::Pick(Some(Key::new(numbers.map(f64::to_le_bytes).as_flattened())))
    }

    /// With the values of `other` so many more `times`.
    pub(super) fn plus(self, other: Self, times: f64) -> Self {
        let is_empty = [self.count, self.sum, self.squares] == [0.0; 3];
        let origin = if is_empty { other.origin } else { self.origin };
        let shift = other.origin - origin;
        Self {
            count: self.count + times * other.count,
            origin,
            sum: self.sum + times * (other.sum + other.count * shift),
            squares: self.squares
                + times * (other.squares + shift * (2.0 * other.sum + other.count * shift)),
        }
    }

    /// The sum of the squares of the values.
    pub(super) fn magnitude(self) -> f64 {
        self.squares + self.origin * (2.0 * self.sum + self.count * self.origin)
    }

    pub(super) fn variance(self, of_sample: bool) -> Option<f64> {
        let divisor = Some(self.count - f64::from(of_sample)).filter(|it| *it > 0.0)?;
        Some((self.squares - self.sum * self.sum / self.count).clamp(0.0, f64::INFINITY) / divisor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_sums_from_a_checkpoint_go_on() {
        let stored = Spread::of(&Total::Approximate(2, 1.0 + 3.0, 1.0 + 9.0)).unwrap();
        let total = stored.plus(Spread::of_value(5.0), 1.0).into_total();
        assert_eq!(Spread::of(&total).unwrap().variance(true), Some(4.0));
    }
}
