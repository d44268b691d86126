//! A run's status in Prometheus's text format.

use std::time::SystemTime;

use deciban::{NodeStatus, RunStatus};
use metrics::{counter, describe_counter, describe_gauge, gauge};
use metrics_exporter_prometheus::PrometheusBuilder;

type Labels = [(&'static str, String)];

/// Each scrape has a recorder of its own, so nothing is kept between scrapes and no series outlives its node.
pub(super) fn render(status: &RunStatus, is_ready: bool) -> String {
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || {
        status.nodes.iter().for_each(record_node);
        record_run(status, is_ready);
    });
    recorder.handle().render()
}

fn set(name: &'static str, help: &'static str, labels: &Labels, value: Option<f64>) {
    if let Some(value) = value {
        describe_gauge!(name, help);
        gauge!(name, labels).set(value);
    }
}

fn record_node(NodeStatus { node, tally, keys, outbox_bytes }: &NodeStatus) {
    // The exporter takes a backslash for the start of an escape.
    let labels = [
        ("node", node.name.replace('\\', "\\\\")),
        ("role", node.role.section().trim_end_matches('s').into()),
        ("type", node.type_name.clone()),
    ];
    for (name, help, count) in [
        ("deciban_events_total", "Events that a source gave, an operator read or a sink wrote.", tally.events),
        ("deciban_decisions_total", "Decisions made.", tally.decisions),
        ("deciban_missing_total", "Readings with a missing value.", tally.missing),
        ("deciban_rejected_total", "Records that could not be used.", tally.rejected),
        ("deciban_repeats_total", "Repeats that dedupe dropped.", tally.repeats),
    ] {
        describe_counter!(name, help);
        counter!(name, &labels).absolute(count);
    }
    set("deciban_keys", "Keys that have state.", &labels, keys.map(|keys| keys as f64));
    set("deciban_outbox_bytes", "Bytes that await delivery.", &labels, outbox_bytes.map(|bytes| bytes as f64));
}

fn record_run(status: &RunStatus, is_ready: bool) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let checkpoint = status.checkpoint;
    for (name, help, value) in [
        ("deciban_ready", "1 if the pipeline is taking input, else 0.", Some(f64::from(is_ready))),
        (
            "deciban_lag_seconds",
            "How far event time is behind the wall clock.",
            status.clock.map(|it| now - it.0 as f64 / 1e9),
        ),
        ("deciban_queue_depth", "Chunks and frames that are waiting or in flight.", Some(status.queued as f64)),
        ("deciban_journal_bytes", "Bytes journalled since the last checkpoint.", Some(status.journal_bytes as f64)),
        (
            "deciban_checkpoint_age_seconds",
            "Time since the last checkpoint.",
            checkpoint.map(|it| it.written.elapsed().as_secs_f64()),
        ),
        (
            "deciban_checkpoint_duration_seconds",
            "How long the last checkpoint took.",
            checkpoint.map(|it| it.took.as_secs_f64()),
        ),
        ("deciban_checkpoint_bytes", "The size of the last checkpoint.", checkpoint.map(|it| it.bytes as f64)),
    ] {
        set(name, help, &[], value);
    }
    for (quantile, latency) in &status.latencies {
        // Prometheus keeps the label `quantile` for summaries, which also have a sum and a count.
        let labels = [("percentile", ((quantile * 1e4).round() / 100.0).to_string())];
        let help = "Time from the arrival of input until its output is written, over the last minute or two.";
        set("deciban_latency_seconds", help, &labels, Some(latency.as_secs_f64()));
    }
    set("deciban_build_info", "The version, as a label.", &[("version", env!("CARGO_PKG_VERSION").into())], Some(1.0));
}
