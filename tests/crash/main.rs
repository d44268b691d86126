//! The real binary under kills, power cuts and faults of the disk and the network.

#![cfg(target_os = "linux")]

mod disk;
mod examples;
mod faults;
mod feeders;
mod format_1;
#[allow(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../e2e/harness.rs"]
mod harness;
mod kills;
mod peers;
mod process;
mod workload;

type Random = rand::rngs::Xoshiro256PlusPlus;

fn seeded() -> Random {
    rand::SeedableRng::seed_from_u64(1)
}
