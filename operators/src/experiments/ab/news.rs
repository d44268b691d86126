//! The events by which the stage of units tells an experiment of a change.

use super::split::PhaseId;

/// An event's first numbers: its [`News`] with the phase in which the unit entered, and the step at which it did.
pub(super) const HEAD: [&str; 2] = ["_news", "_step"];

/// Its first text. The fields of the experiment's key follow.
pub(super) const ARM: &str = "_arm";

/// Its numbers for one slot: the old and the new.
pub(super) fn slot_names(slot: usize) -> [String; 2] {
    [format!("_old_{slot}"), format!("_new_{slot}")]
}

/// What has happened to a unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum News {
    Entered,
    Revised,
    InSecondArm,
    /// One of its events was rejected.
    Rejected,
    /// An outcome was blank, in each slot whose new number is 1.
    Blank,
}

impl News {
    /// Both as one number, since every number of an event takes time to pass on.
    #[inline]
    pub fn in_phase(self, phase: PhaseId) -> f64 {
        (phase << 3 | self as u64) as i64 as f64
    }

    #[inline]
    pub fn read(number: f64) -> (Self, PhaseId) {
        let both = number as i64 as u64;
        let all = [Self::Entered, Self::Revised, Self::InSecondArm, Self::Rejected, Self::Blank];
        (all[(both & 7).min(4) as usize], both >> 3)
    }
}
