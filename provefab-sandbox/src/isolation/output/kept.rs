//! Keeps the head and the tail of a stream of any length.

use std::{
    collections::VecDeque,
    io::{self, Write},
};

use provefab_core::text::cut_mark;

/// Writes at most a limit to `W`: the head as it arrives, and the tail at the end.
pub struct Kept<W: Write> {
    to: W,
    head_room: usize,
    tail: VecDeque<u8>,
    tail_room: usize,
    cut: u64,
}

impl<W: Write> Kept<W> {
    /// Of `limit` bytes, `tail` go to the tail and the mark of the cut.
    pub fn new(to: W, limit: usize, tail: usize) -> Self {
        Self { to, head_room: limit - tail, tail: VecDeque::new(), tail_room: tail, cut: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_room));
        self.head_room -= head.len();
        self.tail.extend(rest);
        self.cut_to(self.tail_room);
        self.to.write_all(head)
    }

    pub fn finish(&mut self) -> io::Result<&W> {
        if self.cut > 0 {
            self.cut_to(self.tail_room.saturating_sub(cut_mark(u64::MAX).len()));
            self.to.write_all(cut_mark(std::mem::take(&mut self.cut)).as_bytes())?;
        }
        self.to.write_all(std::mem::take(&mut self.tail).make_contiguous())?;
        Ok(&self.to)
    }

    fn cut_to(&mut self, room: usize) {
        let excess = self.tail.len().saturating_sub(room);
        self.tail.drain(..excess);
        self.cut += excess as u64;
    }
}

/// A cancelled command's log still gets its tail.
impl<W: Write> Drop for Kept<W> {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_byte_is_kept_or_counted(text in "[a-z]{0,400}", step in 1..50_usize) {
            let mut kept = Kept::new(Vec::new(), 200, 150);
            text.as_bytes().chunks(step).for_each(|chunk| kept.push(chunk).unwrap());
            let shown = String::from_utf8(kept.finish().unwrap().clone()).unwrap();
            if text.len() <= 200 {
                prop_assert_eq!(shown, text);
            } else {
                let (head, tail) = (shown.lines().next().unwrap(), shown.lines().last().unwrap());
                let mark = cut_mark((text.len() - head.len() - tail.len()) as u64);
                prop_assert!(text.starts_with(head) && text.ends_with(tail) && shown.len() <= 200);
                prop_assert_eq!(&shown, &format!("{head}{mark}{tail}"));
            }
        }
    }
}
