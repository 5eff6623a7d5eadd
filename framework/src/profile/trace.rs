//! The profile as a file in Chrome's trace format, which Perfetto opens. It is written as the run goes.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Record, What};
use crate::error::{Error, Result};

/// Real threads are numbered from 1.
const GPU: (usize, &str) = (0, "GPU");

pub(crate) struct Trace {
    file: BufWriter<File>,
    path: PathBuf,
    start: Instant,
    named: BTreeSet<usize>,
}

impl Trace {
    pub fn create(path: &Path, start: Instant) -> Result<Self> {
        let mut file = BufWriter::new(File::create(path).map_err(|error| Error::cannot_write(path, error))?);
        let process = json!({ "ph": "M", "pid": 1, "name": "process_name", "args": { "name": "purlin" } });
        write!(file, "{{\"traceEvents\":[\n{process}").map_err(|error| Error::cannot_write(path, error))?;
        Ok(Self { file, path: path.into(), start, named: BTreeSet::new() })
    }

    pub fn write(&mut self, records: &[Record]) -> Result<()> {
        records
            .iter()
            .try_for_each(|record| self.write_one(record))
            .map_err(|error| Error::cannot_write(&self.path, error))
    }

    fn write_one(&mut self, Record { thread, name, at, what }: &Record) -> std::io::Result<()> {
        let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
        let (id, thread) = if matches!(what, What::GpuZone(_)) { GPU } else { (thread.0, &*thread.1) };
        if self.named.insert(id) {
            let event = json!({ "ph": "M", "pid": 1, "tid": id, "name": "thread_name", "args": { "name": thread } });
            write!(self.file, ",\n{event}")?;
        }
        let (name, at) = (json!(name), micros(at.saturating_duration_since(self.start)));
        write!(self.file, ",\n{{\"pid\":1,\"tid\":{id},\"name\":{name},\"ts\":{at},")?;
        match *what {
            What::Zone(length) | What::GpuZone(length) => write!(self.file, r#""ph":"X","dur":{}}}"#, micros(length)),
            What::Plot(value) => write!(self.file, r#""ph":"C","args":{{"value":{}}}}}"#, json!(value)),
            What::Message => write!(self.file, r#""ph":"i","s":"t"}}"#),
        }
    }

    pub fn close(mut self) -> Result<()> {
        let closed = writeln!(self.file, "\n]}}").and_then(|()| self.file.flush());
        closed.map_err(|error| Error::cannot_write(&self.path, error))
    }
}
