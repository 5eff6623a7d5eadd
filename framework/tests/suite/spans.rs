//! A user's `tracing` spans in the profile.

use tracing_subscriber::prelude::*;

use crate::rig::*;

fn update(task: &mut Task<Script<0>>, _: &mut Memory) {
    let _span = tracing::info_span!("thinking").entered();
    task.each::<()>().par_for_each(|_, (), _| drop(tracing::debug_span!("deciding").entered()));
}

/// How often each of the two spans is in a trace of five clocks.
fn zones(threads: usize) -> [usize; 2] {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let rig = Rig::on(Scene::new().object(ObjectDef::new().with("a").count(30)));
    let rig = rig.script::<0>(|setup| setup, update);
    rig.builder().threads(threads).headless().clocks(5).trace(&path).run().unwrap();
    let trace = std::fs::read_to_string(path).unwrap();
    ["thinking", "deciding"].map(|name| trace.matches(&format!("\"{name}\"")).count())
}

#[test]
fn spans_in_tasks_and_loops_are_zones_with_no_subscriber_or_with_the_layer_in_ones_own() {
    for threads in [1, 4] {
        assert_eq!(zones(threads), [5, 150], "on {threads} threads");
    }
    let own = tracing_subscriber::registry().with(purlin::profile::Spans);
    assert_eq!(tracing::subscriber::with_default(own, || zones(1)), [5, 150]);
}
