//! Same input, same output, over random graphs. `DECIBAN_SEEDS=100..600` tries others.

use std::ops::Range;

use rand::prelude::*;

use crate::case::{Case, Outputs, assert_same, hot, operator, stats};
use crate::driver::Driver;
use crate::generate::{EVENTS, graph};

fn seeds() -> Range<u64> {
    let range = std::env::var("DECIBAN_SEEDS").unwrap_or("0..24".into());
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// Runs `test` on each graph, with what one thread makes of one event at a time.
fn for_each_graph(test: impl Fn(&Case, &mut StdRng, &dyn Fn(Result<Outputs, String>, &str))) {
    let (mut written, mut finished) = (String::new(), 0);
    for seed in seeds() {
        let (case, text) = graph(seed);
        let expected = Driver::new(&case, 1, 1).finish();
        let compare = |got, how: &str| assert_same(&got, &expected, &format!("seed {seed}, {how}\n{text}"));
        test(&case, &mut StdRng::seed_from_u64(seed), &compare);
        finished += usize::from(expected.is_ok());
        written.extend(expected.into_iter().flat_map(|outputs| outputs.into_values()));
    }
    assert!(finished * 4 >= seeds().count() * 3, "only {finished} ran to their end");
    let signs = [
        "has held for",
        "no longer holds",
        "`expire_after`",
        "`max_keys`",
        "late:",
        "accept_h",
        "outlier",
        "has no value",
        "\"labels\"",
        "\"event\"",
        "\"key\":{}",
        "\"key\":{\"node\"",
        "\"key\":{\"decision\"",
        "_sum",
        "\"start\"",
        "\"low\"",
        "has not reported for",
        "It is expected",
    ];
    for sign in signs {
        assert!(written.contains(sign), "no graph wrote {sign}");
    }
}

#[test]
fn threads_and_batch_sizes_never_show() {
    for_each_graph(|case, rng, compare| {
        let mut sizes = [16, rng.random_range(100..3000), 1 << 18];
        sizes.shuffle(rng);
        for (threads, chunk_bytes) in [1, 2, 7].into_iter().zip(sizes) {
            compare(case.run(threads, chunk_bytes), &format!("{threads} threads, {chunk_bytes} bytes"));
        }
    });
}

#[test]
fn a_save_made_while_input_goes_on_restores_to_the_same_output() {
    for_each_graph(|case, rng, compare| {
        let records = *[1, 3, 10].choose(rng).unwrap();
        let mut driver = Driver::new(case, rng.random_range(1..4), records);
        // The second save is of a state that was itself restored.
        let mut save_and_restore = |driver: &mut Driver| {
            (0..rng.random_range(0..EVENTS / records)).try_for_each(|_| driver.step().map(drop))?;
            let mut save = driver.begin_save();
            while driver.step().and_then(|_| driver.step()).map(|_| driver.save_more(&mut save, 1))? {}
            compare(Ok(driver.finish()?), "while saving");
            driver.restore(case, &save, rng.random_range(1..8));
            Ok(())
        };
        let outputs = (0..2).try_for_each(|_| save_and_restore(&mut driver)).and_then(|()| driver.finish());
        compare(outputs, "restored");
    });
}

#[test]
fn summaries_of_more_keys_than_a_page_holds_feed_operators_alike() {
    let data: String = (0..5000).map(|n| format!("\n{},{}", n * 7919 % 4999, n % 10)).collect();
    let pooled = operator("all", "threshold", "stats.summary", "key = [] | when = 'mean > 8'");
    let ports = ("stats.summary all.decisions hot.summary", "");
    let case = Case::of("key = 'k'", &(stats("") + &pooled + &hot("")), ports, &format!("k,x{data}"));
    let expected = Driver::new(&case, 1, 1000).finish();
    assert!(expected.as_ref().unwrap()["out"].lines().count() > 2 * 4999 + 900);
    assert_same(&case.run(2, 9000), &expected, "2 threads");
}
