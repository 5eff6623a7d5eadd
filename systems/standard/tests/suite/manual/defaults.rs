//! Checking the defaults that the manual gives.

/// Each row is a key, its default and another value. `outcome` is given lines of `key = value`: writing out the
/// defaults must change nothing, and each other value must change something.
#[track_caller]
pub fn assert_defaults<T: PartialEq>(rows: &[[&str; 3]], outcome: impl Fn(&str) -> T) {
    let (plain, line) = (outcome(""), |key: &str, value: &str| format!("{key} = {value}\n"));
    let defaults: Vec<String> = rows.iter().map(|[key, default, _]| line(key, default)).collect();
    assert!(
        outcome(&defaults.concat()) == plain,
        "these are not the defaults: {:?}",
        defaults.iter().filter(|line| outcome(line) != plain).collect::<Vec<_>>()
    );
    let idle: Vec<_> = rows.iter().map(|[key, _, other]| line(key, other)).filter(|it| outcome(it) == plain).collect();
    assert!(idle.is_empty(), "these change nothing: {idle:?}");
}
