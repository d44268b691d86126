//! End-to-end tests: the real binary as a process, and the library as a dependent sees it.

pub mod harness;
