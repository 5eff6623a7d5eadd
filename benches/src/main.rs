//! Purlin's benchmarks. `docs/performance.md` describes the workloads and the method.
#![allow(clippy::disallowed_methods, reason = "they only lay out charts")]

mod bodies;
mod by_hand;
mod gameplay;
mod kernels;
mod loading;
mod motes;
mod ours;
mod pacing;
#[cfg(feature = "peers")]
mod peers;
mod pools;
mod protocol;
mod rapier;
mod show;
mod snapshots;
mod suite;
mod worlds;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use purlin::{Error, Result, TaskManager};

use protocol::Order;
use suite::{POOL_WORKLOADS, Suite};

/// Measures Purlin and bare rapier and, with the `peers` feature, rayon, chili, Bevy and oneTBB
#[derive(Parser)]
struct Arguments {
    /// Workloads, or groups such as `changes_100k` [default: all]
    names: Vec<String>,
    /// Workloads or groups to leave out
    #[arg(long, value_name = "NAME,NAME…", value_delimiter = ',')]
    without: Vec<String>,
    /// Thread counts to sweep [default: one for each core]
    #[arg(long, value_name = "N,N…", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Vec<u16>,
    /// Rounds for each implementation
    #[arg(long, value_name = "N", default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Write a row for each workload and implementation
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Draw Purlin's lead over the best peer
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    /// Be one implementation's process
    #[arg(long, hide = true, num_args = 3)]
    serve: Vec<String>,
}

fn serve(order: &Order) -> Result<()> {
    let is_for_pools = POOL_WORKLOADS.contains(&&*order.workload);
    match &*order.implementation {
        _ if ["frame_cap", "empty_60fps"].contains(&&*order.workload) => pacing::run(order)?,
        _ if order.workload == "load" => loading::run(order),
        "purlin" if is_for_pools => pools::run(&TaskManager::new(order.threads)?, &order.workload),
        "purlin" | "no_session" => ours::run_engine(order)?,
        "serial" if is_for_pools => pools::run(&pools::Serial, &order.workload),
        "serial" if by_hand::WORKLOADS.contains(&&*order.workload) => by_hand::run(&order.workload),
        "serial" => worlds::by_hand(&order.workload),
        "rapier" => rapier::run(order)?,
        #[cfg(feature = "peers")]
        _ => peers::run(order)?,
        #[cfg(not(feature = "peers"))]
        peer => return Err(Error::new(format!("`{peer}` needs the `peers` feature"))),
    }
    Ok(())
}

fn measure(arguments: &Arguments) -> Result<()> {
    let mut workloads = suite::workloads();
    let is_in = |workload: &str, name: &String| {
        workload.strip_prefix(&**name).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
    };
    let mut names = arguments.names.iter().chain(&arguments.without);
    if let Some(name) = names.find(|name| !workloads.iter().any(|workload| is_in(workload, name))) {
        return Err(
            Error::new(format!("unknown workload `{name}`")).help(format!("there are {}", workloads.join(", ")))
        );
    }
    workloads.retain(|workload| arguments.names.is_empty() || arguments.names.iter().any(|name| is_in(workload, name)));
    workloads.retain(|workload| !arguments.without.iter().any(|name| is_in(workload, name)));
    let mut threads: Vec<usize> = arguments.threads.iter().map(|&count| count.into()).collect();
    if threads.is_empty() {
        threads.push(std::thread::available_parallelism()?.get());
    }

    let (mut suite, mut rows) = (Suite::default(), Vec::new());
    println!("{}", show::HEADING);
    for workload in workloads {
        let measured =
            suite.measure(&workload, &threads, arguments.rounds.into()).map_err(|error| error.context(&workload))?;
        show::print(&measured);
        rows.extend(measured);
    }
    for (path, text) in
        [(&arguments.json, serde_json::to_string_pretty(&rows)?), (&arguments.chart, show::chart(&rows))]
    {
        path.iter()
            .try_for_each(|path| std::fs::write(path, &text).map_err(|error| Error::cannot_write(path, error)))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let result = match &arguments.serve[..] {
        [implementation, workload, threads] => {
            let order = |threads| Order { workload: workload.clone(), implementation: implementation.clone(), threads };
            threads.parse().map_err(Error::from).and_then(|threads| serve(&order(threads)))
        }
        _ => measure(&arguments),
    };
    result.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
