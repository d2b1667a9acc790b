//! Dollars, and what tokens cost.

use std::{fmt, iter::Sum, ops::Add};

use serde::{Deserialize, Serialize};

use crate::ports::worker::Usage;

/// US dollars, to a millionth. It reads and writes as a plain number.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(try_from = "f64", into = "f64")]
#[schemars(with = "f64")]
pub struct Usd(u64);

const MILLION: u64 = 1_000_000;

impl Usd {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// That many whole dollars.
    pub const fn dollars(count: u32) -> Self {
        Self(count as u64 * MILLION)
    }

    /// That many millionths of a dollar.
    pub const fn from_micros(count: u64) -> Self {
        Self(count)
    }

    /// In millionths of a dollar.
    pub const fn micros(self) -> u64 {
        self.0
    }

    /// What is left of it after `spent`.
    pub const fn less(self, spent: Self) -> Self {
        Self(self.0.saturating_sub(spent.0))
    }
}

/// No amount is larger, so that sums of them fit any store's integers.
const MOST: u64 = 1_000_000_000 * MILLION;

impl TryFrom<f64> for Usd {
    type Error = String;

    fn try_from(dollars: f64) -> Result<Self, String> {
        let micros = (dollars * MILLION as f64).round();
        if (0.0..=MOST as f64).contains(&micros) {
            Ok(Self(micros as u64))
        } else {
            Err(format!("{dollars} is not an amount of dollars from 0 to a billion"))
        }
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.0 as f64 / MILLION as f64
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self(self.0.saturating_add(more.0).min(MOST))
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if (1..MILLION / 100).contains(&self.0) { 4 } else { 2 };
        f.pad(&format!("${:.digits$}", f64::from(*self)))
    }
}

/// What a million tokens of each kind cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    /// Input that no cache serves or stores.
    pub input: Usd,
    /// Output.
    pub output: Usd,
    /// Input read from a cache.
    pub cache_read: Usd,
    /// Input written to a cache.
    pub cache_write: Usd,
}

impl Price {
    /// A price whose cache rates, where they are not given, are the input's.
    pub fn new(input: Usd, output: Usd, cache_read: Option<Usd>, cache_write: Option<Usd>) -> Self {
        Self {
            input,
            output,
            cache_read: cache_read.unwrap_or(input),
            cache_write: cache_write.unwrap_or(input),
        }
    }

    /// What `usage` costs, rounded up.
    pub fn of(&self, usage: &Usage) -> Usd {
        let parts = [
            (usage.input, self.input),
            (usage.output, self.output),
            (usage.cache_read, self.cache_read),
            (usage.cache_write, self.cache_write),
        ];
        let total: u128 =
            parts.iter().map(|(tokens, rate)| u128::from(*tokens) * u128::from(rate.0)).sum();
        Usd(total.div_ceil(MILLION.into()).min(MOST.into()) as u64)
    }

    /// The one figure by which prices are compared: a million tokens in and a million out.
    pub fn rank(&self) -> Usd {
        self.input + self.output
    }
}
