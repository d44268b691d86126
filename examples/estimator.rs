//! Updates an estimator on plain numbers, with no pipeline, keys or threads.

use deciban::operators::statistics::Moments;
use deciban::{Estimator, json};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut latency = Estimator::<Moments>::new(json!({ "value": "ms", "window": 3 }))?;
    for ms in [90.0, 10.0, 20.0, 30.0] {
        latency.update(&[ms])?;
        println!("after {ms}: mean {:?}, sd {:?}", latency.estimate("mean"), latency.estimate("sd"));
    }
    assert_eq!(latency.estimate("max"), Some(30.0));
    assert!(latency.estimate("mean").is_some_and(|mean| (mean - 20.0).abs() < 1e-9));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
