//! Task graphs that are built once and run many times.

use super::disjoint::Disjoint;
use super::{Dag, TaskManager};
use crate::error::{Error, Result};

/// A task in a [`TaskGraph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node(u32);

/// Named tasks and the edges that order them. The longest path starts first.
///
/// ```
/// use std::sync::Mutex;
/// use purlin::{TaskGraph, TaskManager};
///
/// let log = Mutex::new(Vec::new());
/// let mut graph = TaskGraph::new();
/// let draw = graph.add_on_main("draw", || log.lock().unwrap().push("draw"));
/// let cull = graph.add("cull", || log.lock().unwrap().push("cull"));
/// graph.edge(cull, draw);
/// graph.run(&TaskManager::new(2)?)?;
/// assert_eq!(*log.lock().unwrap(), ["cull", "draw"]);
/// # Ok::<(), purlin::Error>(())
/// ```
///
/// A task cannot hold what must stay on its thread:
///
/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(1);
/// purlin::TaskGraph::new().add("count", move || drop(shared.clone()));
/// ```
#[derive(Default)]
pub struct TaskGraph<'a> {
    tasks: Vec<Box<dyn FnMut() + Send + 'a>>,
    names: Vec<String>,
    on_main: Vec<bool>,
    edges: Vec<(u32, u32)>,
    dag: Dag,
    compiled: bool,
}

impl<'a> TaskGraph<'a> {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a task that any thread may run.
    pub fn add(&mut self, name: impl Into<String>, task: impl FnMut() + Send + 'a) -> Node {
        self.tasks.push(Box::new(task));
        self.names.push(name.into());
        self.on_main.push(false);
        self.compiled = false;
        Node(self.tasks.len() as u32 - 1)
    }

    /// Adds a task that only the thread that calls [`run`](Self::run) may run.
    pub fn add_on_main(&mut self, name: impl Into<String>, task: impl FnMut() + Send + 'a) -> Node {
        let node = self.add(name, task);
        self.on_main[node.0 as usize] = true;
        node
    }

    /// Has `after` start only once `before` has ended.
    ///
    /// # Panics
    /// If a node is not of this graph.
    pub fn edge(&mut self, before: Node, after: Node) {
        assert!((before.0.max(after.0) as usize) < self.tasks.len(), "the node belongs to another graph");
        self.edges.push((before.0, after.0));
        self.compiled = false;
    }

    /// Runs every task once. After a panic, tasks that have not started are skipped.
    ///
    /// # Errors
    /// If the edges form a cycle. Nothing runs then.
    pub fn run(&mut self, tasks: &TaskManager) -> Result<()> {
        if !self.compiled {
            let compiled = self.dag.compile(self.tasks.len(), &mut self.edges, |_| 1, |node| self.on_main[node]);
            compiled.map_err(|cycle| Error::cycle("tasks", cycle.iter().map(|&node| &*self.names[node as usize])))?;
            self.compiled = true;
        }
        let nodes = Disjoint::new(&mut self.tasks);
        self.dag.run(tasks, &|node| {
            let _zone = crate::profile::zone(&self.names[node]);
            // SAFETY: a run visits each node once.
            (unsafe { nodes.item(node) })();
        });
        Ok(())
    }
}
