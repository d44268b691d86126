//! End-to-end tests: the real binary as a process, and the library as a dependent sees it.

mod describe;
pub mod harness;
mod simulate;
