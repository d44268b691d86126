//! An open alert, and the evidence that it is over.

use libm::log;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Line, Stretch};
use super::learned::Gathering;
use super::shifts::{self, PerShift, SHIFTS, Shift};

/// In natural logarithms: the evidence of a return that ends an incident, which a lasting shift gives by chance
/// once in some 50,000 readings; and the most that one reading can give of it.
const PROOF: f64 = 9.0;
const MOST_A_READING: f64 = 2.5;

/// In standard deviations: a distance from the baseline that noise does not explain.
pub const PLAIN: f64 = 4.0;

/// How one shift has fared, in log likelihood ratios.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Standing {
    /// The evidence for it at its height.
    height: f32,
    /// How far that has fallen since: a CUSUM for the return.
    fall: f32,
    /// The evidence for the next gentler shift in the same readings.
    for_gentler: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    /// The shift that raised the alert.
    pub shift: Shift,
    pub stretch: Stretch,
    /// The time for which readings have kept coming since the alert.
    pub seconds: f64,
    /// What the next baseline would start from.
    pub gathering: Gathering,
    /// For a shift that dwarfs a moving baseline's own movement: the level to come back to, once the baseline is
    /// too old to be carried on.
    pub landmark: Option<f64>,
    standings: [Standing; SHIFTS],
}

/// What a reading says of an incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    Continues,
    Wanes,
    IsOver,
}

impl Incident {
    pub fn new(shift: Shift, evidence: &Evidence) -> Self {
        let standings = std::array::from_fn(|other| {
            // A swing to the other side ends the incident, and so must not keep it going.
            let is_opposite =
                shifts::is_spread(other) == shifts::is_spread(shift) && shifts::is_up(other) != shifts::is_up(shift);
            let height = log(evidence.peaks[other].max(1.0) * shifts::prior(other)) as f32;
            Standing { height: if is_opposite { f32::MIN } else { height }, fall: 0.0, for_gentler: 0.0 }
        });
        Self {
            shift,
            stretch: evidence.stretch(shift),
            seconds: 0.0,
            gathering: Gathering::default(),
            landmark: None,
            standings,
        }
    }

    /// Sets the landmark, if the shift is plain beside noise of `sd` and a baseline trusted for `horizon` steps.
    pub fn mark(&mut self, sd: f64, horizon: f64, has_season: bool) {
        let (Line { level, slope }, size) = (self.stretch.expected, self.stretch.mean_excess());
        if horizon.is_finite() && !shifts::is_spread(self.shift) && size.abs() > PLAIN * sd + slope.abs() * horizon {
            // An undeclared cycle may never regain the old level, so half the way has to do.
            self.landmark = Some(level + if has_season { 0.0 } else { 0.5 * size });
        }
    }

    /// What readings are now compared with.
    pub fn held(&self, horizon: f64) -> Line {
        let landmark = self.landmark.filter(|_| self.stretch.readings > horizon);
        landmark.map_or(self.stretch.expected, |level| Line { level, slope: 0.0 })
    }

    /// Weighs a reading that is worth `weight` independent ones, for a key with `readings` between false alarms.
    pub fn weigh(&mut self, ratios: &PerShift, weight: f64, readings: f64) -> Course {
        let nats = ratios.map(|ratio| (weight * log(ratio)).max(-MOST_A_READING) as f32);
        for (shift, standing) in self.standings.iter_mut().enumerate() {
            standing.fall -= nats[shift];
            standing.for_gentler += nats[shifts::gentler(shift)];
            if standing.fall <= 0.0 {
                *standing = Standing { height: standing.height - standing.fall, fall: 0.0, for_gentler: 0.0 };
            }
        }
        let leader = shifts::best(|shift| self.standings[shift].height.into());
        let Standing { height, fall, for_gentler } = self.standings[leader];
        let proof = PROOF.min(log(readings));
        if f64::from(fall) < proof {
            return if fall == 0.0 { Course::Continues } else { Course::Wanes };
        }
        if for_gentler <= 0.0 {
            // After a leap from a constant, a gentle shift is all but impossible to rule out.
            let was_leap = shifts::is_largest(leader) && f64::from(height) > 3.0 * PROOF;
            let is_ruled_out = was_leap || f64::from(for_gentler) <= -proof / 2.0;
            return if is_ruled_out { Course::IsOver } else { Course::Wanes };
        }
        // The shift seems only to have shrunk. The very gentlest would take long to see it end, so must earn the lead.
        let gentler = shifts::gentler(leader);
        self.standings[leader] = Standing { height: height - PROOF as f32, fall: 0.0, for_gentler: 0.0 };
        if shifts::gentler(gentler) != gentler {
            self.standings[gentler].height = self.standings[gentler].height.max(height);
        }
        Course::Wanes
    }
}
