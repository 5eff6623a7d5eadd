//! The table and the chart.

use std::fmt::Write;

use crate::suite::{Row, VARIANTS};

fn duration(nanos: u64) -> String {
    match nanos as f64 {
        ..1e3 => format!("{nanos} ns"),
        nanos @ ..1e6 => format!("{:.2} µs", nanos / 1e3),
        nanos => format!("{:.2} ms", nanos / 1e6),
    }
}

/// The fastest peer in the same run as one of Purlin's rows.
fn best_peer<'a>(ours: &Row, rows: &'a [Row]) -> Option<&'a Row> {
    let counts_variants = crate::gameplay::WORKLOADS.contains(&&*ours.workload);
    let is_peer = |row: &&Row| {
        !["purlin", "serial", "no_session"].contains(&row.implementation)
            && (counts_variants || !VARIANTS.contains(&row.implementation))
    };
    rows.iter()
        .filter(|row| row.workload == ours.workload && row.threads == ours.threads)
        .filter(is_peer)
        .min_by_key(|row| row.median_ns)
}

fn lead(ours: &Row, other: &Row) -> f64 {
    other.median_ns as f64 / ours.median_ns.max(1) as f64
}

pub const HEADING: &str = "workload            threads  implementation       median    CPU  Purlin's lead";

pub fn print(rows: &[Row]) {
    for row @ Row { workload, threads, implementation, .. } in rows {
        let ours = rows
            .iter()
            .find(|ours| ours.implementation == "purlin" && ours.threads == *threads)
            .filter(|_| *implementation != "purlin");
        let lead = ours.map(|ours| format!("{:>8.2}×", lead(ours, row))).unwrap_or_default();
        println!(
            "{workload:19} {threads:>7}  {implementation:16} {:>10} {:>5.1}% {lead}",
            duration(row.median_ns),
            row.cpu_percent
        );
    }
}

/// Bars of Purlin's lead over the best peer, on a logarithmic scale from ¼ to 64.
pub fn chart(rows: &[Row]) -> String {
    let ours = rows.iter().filter(|row| row.implementation == "purlin" && row.workload != "frame_cap");
    let bars: Vec<_> = ours.filter_map(|ours| Some((ours, best_peer(ours, rows)?))).collect();
    let (height, x) = (70 + 22 * bars.len(), |lead: f64| 300.0 + 55.0 * lead.clamp(0.25, 64.0).log2());
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}" font-family="sans-serif" font-size="13">"#
    );
    let mut add = |element: std::fmt::Arguments| write!(svg, "\n{element}").expect("a string takes any text");
    add(format_args!(r#"<rect width="100%" height="100%" fill="white"/>"#));
    add(format_args!(
        r#"<text x="10" y="20" font-weight="bold">Purlin's speed, as a multiple of the best peer's</text>"#
    ));
    for tick in (-2..=6).map(|power| 2.0_f64.powi(power)) {
        let (at, color) = (x(tick), if tick == 1.0 { "black" } else { "lightgray" });
        add(format_args!(
            r#"<path d="M{at} 50V{}" stroke="{color}"/><text x="{at}" y="44" text-anchor="middle">{tick}×</text>"#,
            height - 10
        ));
    }
    for ((ours, peer), y) in bars.into_iter().zip((56..).step_by(22)) {
        let lead = lead(ours, peer);
        let (from, to, color) =
            (x(lead.min(1.0)), x(lead.max(1.0)), if lead < 1.0 { "darkorange" } else { "steelblue" });
        add(format_args!(r#"<text x="10" y="{}">{} ({} threads)</text>"#, y + 12, ours.workload, ours.threads));
        add(format_args!(r#"<rect x="{from:.1}" y="{y}" width="{:.1}" height="15" fill="{color}"/>"#, to - from));
        add(format_args!(r#"<text x="{:.1}" y="{}">{lead:.2}× {}</text>"#, to + 6.0, y + 12, peer.implementation));
    }
    svg + "\n</svg>\n"
}
