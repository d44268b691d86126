//! Checking a pipeline file writes nothing, and gives the same verdict each time. Nothing is run.
#![no_main]

use deciban::Pipeline;

/// Whether no path in the settings can lead out of the working folder, which `fuzz/run` makes empty.
fn stays_inside(pipeline: &Pipeline) -> bool {
    let settings = serde_json::to_string(pipeline.settings()).unwrap();
    let rest = ["http://", "application/", "text/"].iter().fold(settings, |text, word| text.replace(word, "_"));
    !rest.contains('/') && !rest.contains("..")
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let pipeline = match Pipeline::from_toml(text) {
        Ok(pipeline) if stays_inside(&pipeline) => pipeline,
        Ok(_) => return,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let verdict = || pipeline.check().map(|checked| checked.nodes().len()).map_err(|error| error.to_string());
    assert_eq!(verdict(), verdict());
    assert_eq!(std::fs::read_dir(".").unwrap().count(), 0, "the check wrote a file");
});
