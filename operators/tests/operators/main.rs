//! The distributions, statistics, sequential tests and rules, each driven without an engine.

mod ab_test;
mod anomaly;
mod bayes_test;
mod canary;
mod contract;
mod distribution;
mod evidence;
mod lattice;
mod moments;
mod rules;
mod sprt;
mod support;
